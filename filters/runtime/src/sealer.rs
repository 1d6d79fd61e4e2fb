//! Seals and opens tokens with the keys in the environment.

use toolweir_seal::{Binding, Digest, Keys, Nonce, TokenError};
use toolweir_settings::names::KEY_VARIABLE;

use crate::start_error::StartError;
use crate::worker::Worker;

pub struct Sealer(Keys);

impl Sealer {
    pub fn new(worker: &Worker) -> Result<Self, StartError> {
        Ok(Self(Keys::parse(worker.required_secret(KEY_VARIABLE)?)?))
    }

    /// For what must be sealed where there may be no key in the environment.
    pub fn derived(secret: Digest) -> Self {
        Self(Keys::derived(secret))
    }

    pub fn seal(&self, worker: &Worker, binding: Binding, lifetime_ms: u64, payload: &[u8]) -> String {
        let nonce: Nonce = worker.random();
        self.0.seal(binding, worker.now_ms() + lifetime_ms, nonce, payload)
    }

    pub fn open(&self, worker: &Worker, binding: Binding, token: &[u8]) -> Result<Vec<u8>, TokenError> {
        let count = |error: &TokenError| {
            worker.count("token_errors", &[("purpose", binding.purpose.name()), ("cause", error.name())])
        };
        self.0.open(binding, worker.now_ms(), token).inspect_err(count)
    }
}
