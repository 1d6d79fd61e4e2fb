//! One entry of `handles`.

use std::collections::BTreeSet;
use std::time::Duration;

use toolweir_state::{self as state, Scalar, Settings, Spot};

use super::error::StateError;
use super::{Resolver, argument_type, milliseconds, named, no_such_argument, pointer};
use crate::config::Handle;

const DEFAULT_TTL: Duration = Duration::from_secs(3600);

impl Resolver<'_> {
    pub(super) fn add_handle(&self, settings: &mut Settings, name: &str, handle: &Handle) -> Result<(), StateError> {
        if self.project.config.identity.is_none() {
            return Err(StateError::HandleNeedsIdentity);
        }
        let (from, into, position) = (&*handle.from, &*handle.into, settings.handles.len());
        for issuer in from {
            self.any_tool(&issuer.tool)?;
            let spot = Spot { handle: position, at: pointer(&issuer.at)?, scalar: Scalar::Any };
            add(&mut settings.tools.entry(issuer.tool.clone()).or_default().seals, spot, &issuer.tool)?;
        }
        for taker in into {
            let at = if taker.argument.starts_with('/') { pointer(&taker.argument)? } else { named(&taker.argument) };
            let scalar = match self.any_tool(&taker.tool)? {
                Some(tool) => argument_type(tool, &at).ok_or_else(|| no_such_argument(tool, &taker.argument))?,
                None => Scalar::Any,
            };
            let spot = Spot { handle: position, at, scalar };
            add(&mut settings.tools.entry(taker.tool.clone()).or_default().opens, spot, &taker.tool)?;
        }
        let issuers: BTreeSet<_> = from.iter().map(|issuer| issuer.tool.as_str()).collect();
        settings.handles.push(state::Handle {
            name: name.to_owned(),
            version: handle.version.clone(),
            ttl_ms: milliseconds("ttl", handle.ttl, DEFAULT_TTL)?,
            issuers: Vec::from_iter(issuers).join(" or "),
        });
        Ok(())
    }
}

fn add(spots: &mut Vec<Spot>, spot: Spot, tool: &str) -> Result<(), StateError> {
    if spots.iter().any(|other| other.at == spot.at) {
        return Err(StateError::AlreadyAHandle { at: spot.at, tool: tool.into() });
    }
    spots.push(spot);
    Ok(())
}
