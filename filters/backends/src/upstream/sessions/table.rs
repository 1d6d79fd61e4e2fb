//! The table of open sessions, in the memory that a proxy's workers share.
//!
//! Shared keys can never be deleted, so there is a fixed number of slots. Each caller may use only its own selection of
//! them, which caps its share with no counting.

use toolweir_mcp::{Field, Headers};
use toolweir_runtime::Host;
use toolweir_seal::Digest;

pub const SLOTS: u32 = 32_768;
/// How many of its share's slots a session may lie in. With this many, none fails until the table is two thirds full.
const CHOICES: u32 = 16;
/// A session may lose its slot after this long unused: longer than a call waits for its user.
const EVICTABLE_MS: u64 = 15 * 60_000;
const CLOSE_TIMEOUT_MS: u32 = 10_000;

/// Names a session, and says where it may lie.
#[derive(Clone, Copy)]
pub struct Key {
    pub id: Digest,
    /// Whose share it counts against.
    pub owner: Digest,
    /// How many slots the owner has. A power of two.
    pub share: u32,
}

/// A slot's content.
pub struct Entry {
    pub id: Digest,
    pub used_ms: u64,
    /// JSON.
    pub session: Vec<u8>,
    /// What a store has of it, sealed. Empty for a session that only this proxy knows.
    pub record: Vec<u8>,
    /// The request that closes the session: its cluster, then names and values, each ended by a zero byte.
    pub closing: Vec<u8>,
}

/// A slot as it was read.
pub struct Slot {
    pub number: u32,
    pub entry: Option<Entry>,
    version: Option<u32>,
}

impl Key {
    /// The slots that the session may lie in, read one by one.
    pub fn slots(self, host: &dyn Host) -> impl Iterator<Item = Slot> {
        // An odd step visits every residue of a power of two before it repeats one.
        let nth = |digest: Digest, n: u32| {
            let [a, b, c, d, ..] = digest.0;
            u32::from(u16::from_le_bytes([a, b])) + n * u32::from(u16::from_le_bytes([c, d]) | 1)
        };
        (0..CHOICES).map(move |choice| Slot::read(host, nth(self.owner, nth(self.id, choice) % self.share) % SLOTS))
    }

    pub fn find(self, host: &dyn Host) -> Option<Slot> {
        self.slots(host).find(|slot| slot.holds(self.id))
    }
}

impl Slot {
    pub fn read(host: &dyn Host, number: u32) -> Self {
        let (bytes, version) = host.shared_get(&shared_key(number)).unzip();
        Self { number, entry: bytes.as_deref().and_then(Entry::decode), version }
    }

    pub fn holds(&self, id: Digest) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.id == id)
    }

    pub fn used_ms(&self) -> Option<u64> {
        self.entry.as_ref().map(|entry| entry.used_ms)
    }

    pub fn is_free(&self, now_ms: u64) -> bool {
        self.used_ms().is_none_or(|used_ms| used_ms + EVICTABLE_MS <= now_ms)
    }

    /// Fails if another worker has written the slot since it was read.
    pub fn replace(&self, host: &dyn Host, entry: Option<&Entry>) -> bool {
        host.shared_swap(&shared_key(self.number), &entry.map(Entry::encode).unwrap_or_default(), self.version)
    }
}

impl Entry {
    pub fn closing_request(cluster: &str, headers: &Headers) -> Vec<u8> {
        let parts = [cluster.as_bytes()].into_iter().chain(headers.iter().flat_map(<[_; 2]>::from));
        parts.flat_map(|part| [part, b"\0"]).flatten().copied().collect()
    }

    /// Ends the session at its server, and does not wait for the reply.
    pub fn close(&self, host: &dyn Host) {
        let mut parts = self.closing.split(|&byte| byte == 0);
        let cluster = parts.next().and_then(|cluster| str::from_utf8(cluster).ok()).unwrap_or_default();
        let headers: Vec<Field<'_>> = std::iter::from_fn(|| parts.next().zip(parts.next())).collect();
        if !headers.is_empty() {
            host.call(cluster, &headers, b"", CLOSE_TIMEOUT_MS);
        }
    }

    fn encode(&self) -> Vec<u8> {
        [&self.id.0, &self.used_ms.to_le_bytes()[..], &self.session, b"\0", &self.record, b"\0", &self.closing].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (id, rest) = bytes.split_first_chunk()?;
        let (used_ms, rest) = rest.split_first_chunk()?;
        let mut parts = rest.splitn(3, |&byte| byte == 0).map(<[u8]>::to_vec);
        Some(Self {
            id: Digest(*id),
            used_ms: u64::from_le_bytes(*used_ms),
            session: parts.next()?,
            record: parts.next()?,
            closing: parts.next()?,
        })
    }
}

fn shared_key(number: u32) -> String {
    ["toolweir.sessions.", itoa::Buffer::new().format(number)].concat()
}
