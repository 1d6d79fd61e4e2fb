//! Writing a catalogue.

use std::collections::{BTreeMap, BTreeSet};

use rkyv::rancor::Failure;

use crate::catalogue::{Contents, DIGEST_LEN, Definitions, FORMAT_VERSION, MAGIC};
use crate::{Checks, Tool};

/// A catalogue in the making.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    /// In the order of `tools/list`. Names must be distinct.
    pub tools: Vec<(Tool, Definition)>,
    /// The checks that each backend's plans refer to, by [`Tool::backend`].
    pub checks: BTreeMap<u32, Checks>,
    /// Stored for the search stage, and not read here.
    pub search_index: Vec<u8>,
}

/// A tool as `tools/list` gives it: one JSON object, as text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Definition {
    pub modern: String,
    /// Set if legacy clients need another form: they reject an `outputSchema` that is not of an object.
    pub legacy: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the catalogue is larger than 2 GiB; leave out some tools")]
pub struct TooLarge;

impl Draft {
    /// The bytes that [`Catalogue::open`](crate::Catalogue::open) reads. The same draft gives the same bytes.
    pub fn encode(mut self) -> Result<Vec<u8>, TooLarge> {
        let (tools, definitions): (Vec<_>, Vec<_>) = self.tools.into_iter().unzip();
        let modern = join(definitions.iter().map(|definition| &definition.modern))?;
        let differs = definitions.iter().any(|definition| definition.legacy.is_some());
        let legacy = definitions.iter().map(|definition| definition.legacy.as_ref().unwrap_or(&definition.modern));
        let legacy = differs.then(|| join(legacy)).transpose()?;
        drop(definitions);

        let backends = self.checks.last_key_value().map_or(0, |(last, _)| last + 1);
        let checks = (0..backends).map(|backend| self.checks.remove(&backend).unwrap_or_default()).collect();
        let secrets: BTreeSet<_> = tools.iter().flat_map(|tool| tool.plan.secrets()).collect();
        let secrets = secrets.into_iter().map(str::to_owned).collect();
        let contents =
            Contents { tools: tools.into(), modern, legacy, checks, secrets, search_index: self.search_index };
        let archive = rkyv::to_bytes::<Failure>(&contents).map_err(|_| TooLarge)?;
        drop(contents);
        let digest = blake3::hash(&archive).to_hex();
        let digest = digest.as_bytes().split_at(DIGEST_LEN).0;
        Ok([MAGIC, &FORMAT_VERSION.to_le_bytes()[..], digest, &archive].concat())
    }
}

fn join<'a>(definitions: impl Iterator<Item = &'a String> + Clone) -> Result<Definitions, TooLarge> {
    let mut text = String::with_capacity(definitions.clone().map(|definition| definition.len() + 1).sum());
    let mut starts = vec![0];
    for definition in definitions {
        text.push_str(definition);
        text.push(',');
        starts.push(u32::try_from(text.len()).map_err(|_| TooLarge)?);
    }
    Ok(Definitions { text, starts })
}
