//! Digests that name a caller, a cache entry or a call.

/// The first 128 bits of a BLAKE3 hash. The default is the owner of a token that anyone may open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);

impl Digest {
    pub fn of(parts: &[&[u8]]) -> Self {
        parts.iter().fold(&mut Digester::default(), |digester, part| digester.add(part)).finish()
    }

    pub fn hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}

/// Hashes a list of parts. Moving a byte from one part to the next changes the digest.
#[derive(Default)]
pub struct Digester(Vec<u8>);

impl Digester {
    pub fn add(&mut self, part: &[u8]) -> &mut Self {
        self.0.reserve(part.len() + 256);
        self.0.extend((part.len() as u32).to_be_bytes());
        self.0.extend(part);
        self
    }

    pub fn finish(&self) -> Digest {
        Digest(blake3::hash(&self.0).as_bytes().first_chunk().copied().unwrap_or_default())
    }
}
