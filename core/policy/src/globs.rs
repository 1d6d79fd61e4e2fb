//! Many globs, of which only those that begin or end as a name does are tried on it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wildmatch::WildMatch;

pub(crate) const WILDCARDS: [char; 2] = ['*', '?'];

/// Each glob has a number, which need not be its own.
#[derive(Default)]
pub struct Globs {
    exact: FxHashMap<String, Vec<usize>>,
    starts: Anchored,
    ends: Anchored,
}

/// Globs by their literal text at one end.
#[derive(Default)]
struct Anchored {
    lengths: BTreeSet<usize>,
    globs: FxHashMap<String, Vec<(WildMatch, usize)>>,
}

impl Globs {
    /// Numbered by their positions.
    pub fn of<'a>(globs: impl IntoIterator<Item = &'a String>) -> Self {
        let mut all = Self::default();
        globs.into_iter().enumerate().for_each(|(position, glob)| all.insert(glob, position));
        all
    }

    pub fn matches(&self, name: &str) -> bool {
        self.naming(name).chain(self.covering(name)).next().is_some()
    }

    pub fn insert(&mut self, glob: &str, number: usize) {
        let start = glob.split(WILDCARDS).next().unwrap_or_default();
        let end = glob.rsplit(WILDCARDS).next().unwrap_or_default();
        if start == glob {
            return self.exact.entry(glob.to_owned()).or_default().push(number);
        }
        let (side, literal) = if start.len() >= end.len() { (&mut self.starts, start) } else { (&mut self.ends, end) };
        side.lengths.insert(literal.len());
        side.globs.entry(literal.to_owned()).or_default().push((WildMatch::new(glob), number));
    }

    /// The numbers of all globs that match: those with wildcards from the lowest up, then the name itself.
    pub fn weakest_first(&self, name: &str) -> impl Iterator<Item = usize> {
        let mut numbers: Vec<_> = self.covering(name).collect();
        numbers.sort_unstable();
        numbers.into_iter().chain(self.naming(name))
    }

    /// The numbers of the globs that are the name itself.
    pub fn naming(&self, name: &str) -> impl DoubleEndedIterator<Item = usize> {
        self.exact.get(name).into_iter().flatten().copied()
    }

    /// The numbers of the globs with wildcards that match, in no order.
    pub fn covering(&self, name: &str) -> impl Iterator<Item = usize> {
        let starts = self.starts.lengths.iter().filter_map(|&length| self.starts.globs.get(name.get(..length)?));
        let ends = self
            .ends
            .lengths
            .iter()
            .filter_map(|&length| self.ends.globs.get(name.get(name.len().checked_sub(length)?..)?));
        starts.chain(ends).flatten().filter(move |(glob, _)| glob.matches(name)).map(|(_, number)| *number)
    }
}
