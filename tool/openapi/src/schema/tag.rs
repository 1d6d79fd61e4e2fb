//! Finds the property that tells the branches of a choice apart, whether or not a `discriminator` names it.

use toolweir_catalogue::{CheckId, ChoiceTag, TagValue};

use super::{Graph, Use};
use crate::document::{Map, Set};

/// Fewer are as quick to try in turn.
const LEAST_BRANCHES: usize = 3;

/// `checks` has the check of each branch, and may go on with those of other branches.
pub fn find(graph: &Graph<'_>, branches: &[Use<'_>], checks: &[CheckId]) -> Option<ChoiceTag> {
    if branches.len() < LEAST_BRANCHES {
        return None;
    }
    let mut candidates = Map::<&str, Map<&str, Vec<CheckId>>>::default();
    for (branch, &check) in branches.iter().zip(checks) {
        for (name, property) in &graph[branch.id].properties {
            let values = &graph[property.id].values;
            graph.document.budget().spend(1 + values.as_ref().map_or(0, Set::len) / 8).then_some(())?;
            for value in values.iter().flatten().filter(|value| value.starts_with('"')) {
                candidates.entry(name).or_default().entry(value).or_default().push(check);
            }
        }
    }
    // The best one leaves the fewest branches to try for any value.
    let ruled_out = |values: &Map<&str, Vec<CheckId>>| {
        let tagged: Set<_> = values.values().flatten().collect();
        tagged.len().saturating_sub(values.values().map(Vec::len).max().unwrap_or(0))
    };
    let (name, values) = candidates.into_iter().max_by_key(|(_, values)| ruled_out(values))?;
    if ruled_out(&values) == 0 {
        return None;
    }
    let tagged: Set<_> = values.values().flatten().collect();
    let untagged = checks.iter().filter(|check| !tagged.contains(check)).copied().collect();
    let values = values.into_iter().map(|(json, branches)| TagValue { name: json.to_owned(), branches });
    Some(ChoiceTag { name: name.to_owned(), values: values.collect(), untagged })
}
