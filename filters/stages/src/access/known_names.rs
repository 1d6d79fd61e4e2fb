//! Under access rules, only what a server lists exists.
//!
//! A server has its own words for a name that it lacks, by which a caller could tell that from a name that the rules
//! hide. So the gateway answers for both. It also keeps a lenient server from taking `Drop_all` for `drop_all`.

use std::cell::RefCell;

use rustc_hash::FxHashSet;
use toolweir_backends::{Backend, Backends, Presence};
use toolweir_policy::{Kind, Target};
use toolweir_runtime::{Failure, Request};
use toolweir_seal::Digest;

use crate::unknown::unknown;

const MAX_KNOWN: usize = 65_536;

#[derive(Default)]
pub struct KnownNames {
    /// The names that have been listed for each caller. One that is gone since needs no hiding, so none expires.
    known: RefCell<FxHashSet<Digest>>,
}

impl KnownNames {
    /// Refuses a name that its server does not list for this caller.
    pub async fn require(&self, request: &Request<'_>, backends: &Backends, target: Target<'_>) -> Result<(), Failure> {
        let is_tool = target.kind == Kind::Tool;
        if is_tool && backends.rest_tool(target.name).is_some() {
            return Ok(());
        }
        let caller = request.context.account().unwrap_or_default();
        let key = Digest::of(&[&caller.0, &[target.kind as u8], target.name.as_bytes()]);
        if !self.known.borrow().contains(&key) {
            if Box::pin(backends.presence(request, target.kind, target.name)).await? != Presence::Listed {
                return Err(unknown(target.kind, target.name).into());
            }
            let mut known = self.known.borrow_mut();
            if known.len() >= MAX_KNOWN {
                known.clear();
            }
            known.insert(key);
        }
        if is_tool {
            request.context.record().tool_is_listed();
        }
        Ok(())
    }

    /// Takes as long as [`KnownNames::require`] would, and fails as it would, if there were no such name.
    pub async fn look_up_as_missing(
        &self,
        request: &Request<'_>,
        backends: &Backends,
        target: Target<'_>,
    ) -> Result<(), Failure> {
        backends.presence(request, target.kind, &[target.name, "\0"].concat()).await.map(drop)
    }
}
