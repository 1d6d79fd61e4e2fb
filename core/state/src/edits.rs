//! Replacing parts of a text, so that all the rest stays as it was written.

use std::ops::Range;

#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    pub fn replace(&mut self, span: Range<usize>, with: String) {
        self.0.push((span, with));
    }

    pub fn extend(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The part of `source` in `span`, edited. Of two edits at one place, the one made first holds.
    pub fn apply(mut self, source: &str, span: Range<usize>) -> String {
        self.0.sort_by_key(|(span, _)| span.start);
        let mut out = String::with_capacity(span.len());
        let mut done = span.start;
        for (span, with) in &self.0 {
            if let Some(unchanged) = source.get(done..span.start) {
                out.extend([unchanged, with]);
                done = span.end;
            }
        }
        out + source.get(done..span.end).unwrap_or_default()
    }
}
