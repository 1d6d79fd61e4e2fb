//! Sealed tokens: state that a client carries and can neither read nor alter.
//!
//! A token is URL-safe base64 of `version (1) | nonce (24) | ciphertext | tag (16)` under
//! XChaCha20-Poly1305. The plaintext is `purpose (1) | expiry in ms (8, big-endian) | owner (16) |
//! payload`. Purpose and owner are inside so that a foreign token can be told from an altered one.
#![deny(clippy::panic, clippy::unwrap_used, clippy::expect_used, clippy::indexing_slicing)]

mod digest;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
pub use digest::{Digest, Digester};

const FORMAT_VERSION: u8 = 1;
pub const KEY_LENGTH: usize = 32;

/// Random bytes, fresh for every token.
pub type Nonce = [u8; 24];

/// What a token is for. The numbers are part of the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Session = 1,
    /// A call on a legacy server that waits for the client's input.
    SuspendedCall = 2,
    /// A task of one of a federation's MCP servers.
    BackendTask = 3,
    Confirmation = 4,
    Handle = 5,
    /// A REST service's 202.
    Task = 6,
    /// What the ledger holds for an idempotency key.
    Record = 7,
    /// Any task, with the tool that access rules judge it by.
    GuardedTask = 16,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::SuspendedCall => "suspended_call",
            Self::BackendTask => "backend_task",
            Self::Confirmation => "confirmation",
            Self::Handle => "handle",
            Self::Task => "task",
            Self::Record => "record",
            Self::GuardedTask => "guarded_task",
        }
    }
}

/// Who may open a token, and for what.
#[derive(Debug, Clone, Copy)]
pub struct Binding {
    pub purpose: Purpose,
    pub owner: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    #[error("it was altered, or sealed with an unknown key")]
    Altered,
    #[error("it has expired")]
    Expired,
    #[error("it was issued to another caller or for another use")]
    Foreign,
}

impl TokenError {
    pub fn name(self) -> &'static str {
        match self {
            Self::Altered => "altered",
            Self::Expired => "expired",
            Self::Foreign => "foreign",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("key {position} is not {KEY_LENGTH} bytes in base64; `toolweir key` makes one")]
pub struct KeyError {
    pub position: usize,
}

/// A key as [`Keys::parse`] reads it.
pub fn encode_key(key: &[u8; KEY_LENGTH]) -> String {
    STANDARD.encode(key)
}

/// The first key seals, and all of them open.
pub struct Keys {
    sealing: XChaCha20Poly1305,
    retired: Vec<XChaCha20Poly1305>,
}

impl Keys {
    /// Reads comma-separated base64 keys.
    pub fn parse(text: &str) -> Result<Self, KeyError> {
        let mut keys = text.split(',').zip(1..).map(|(key, position)| {
            let bytes = STANDARD.decode(key.trim()).map_err(|_| KeyError { position })?;
            XChaCha20Poly1305::new_from_slice(&bytes).map_err(|_| KeyError { position })
        });
        let sealing = keys.next().ok_or(KeyError { position: 1 })??;
        Ok(Self { sealing, retired: keys.collect::<Result<_, _>>()? })
    }

    /// The key that only someone who knows `secret` can make.
    pub fn derived(secret: Digest) -> Self {
        let key = blake3::derive_key("toolweir derived key 1", &secret.0);
        Self { sealing: XChaCha20Poly1305::new(&key.into()), retired: Vec::new() }
    }

    pub fn seal(&self, binding: Binding, expires_ms: u64, nonce: Nonce, payload: &[u8]) -> String {
        let plain = [&[binding.purpose as u8][..], &expires_ms.to_be_bytes(), &binding.owner.0, payload].concat();
        // Encryption fails only past 256 GiB, and what is left then never opens.
        let sealed = self.sealing.encrypt(&nonce.into(), Payload { msg: &plain, aad: &[FORMAT_VERSION] });
        URL_SAFE_NO_PAD.encode([&[FORMAT_VERSION][..], &nonce, &sealed.unwrap_or_default()].concat())
    }

    pub fn open(&self, binding: Binding, now_ms: u64, token: &[u8]) -> Result<Vec<u8>, TokenError> {
        let plain = self.decrypt(token).ok_or(TokenError::Altered)?;
        let (&purpose, rest) = plain.split_first().ok_or(TokenError::Altered)?;
        let (expiry, rest) = rest.split_first_chunk().ok_or(TokenError::Altered)?;
        let (owner, payload) = rest.split_first_chunk().ok_or(TokenError::Altered)?;
        if purpose != binding.purpose as u8 || Digest(*owner) != binding.owner {
            Err(TokenError::Foreign)
        } else if u64::from_be_bytes(*expiry) <= now_ms {
            Err(TokenError::Expired)
        } else {
            Ok(payload.to_vec())
        }
    }

    fn decrypt(&self, token: &[u8]) -> Option<Vec<u8>> {
        let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
        let (nonce, sealed): (&Nonce, _) = bytes.strip_prefix(&[FORMAT_VERSION])?.split_first_chunk()?;
        let mut keys = std::iter::once(&self.sealing).chain(&self.retired);
        keys.find_map(|key| key.decrypt(nonce.into(), Payload { msg: sealed, aad: &[FORMAT_VERSION] }).ok())
    }
}
