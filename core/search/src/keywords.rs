//! The keywords that a config gives to tools which it knows only by name.

use wildmatch::WildMatch;

#[derive(Default)]
pub struct Keywords(Vec<(WildMatch, Vec<String>)>);

impl Keywords {
    /// Each entry is a name or glob, and the keywords of the tools that it matches.
    pub fn new(entries: &[(String, Vec<String>)]) -> Self {
        Self(entries.iter().map(|(glob, words)| (WildMatch::new(glob), words.clone())).collect())
    }

    pub fn of<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(|(glob, _)| glob.matches(tool)).flat_map(|(_, words)| words).map(String::as_str)
    }
}
