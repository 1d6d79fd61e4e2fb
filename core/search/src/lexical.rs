//! BM25F over several segments at once, so that how tools were sliced never shows in a score.

use crate::key::Key;
use crate::segment::{FIELDS, Posting, Segment, View, read_posting};

const SATURATION: f32 = 2.0;
const FIELD_WEIGHTS: [f32; FIELDS] = [2.0, 1.5, 1.0, 0.5];
/// How far a field's counts are divided by its relative length. Few tools have keywords, so theirs says nothing.
const LENGTH_EFFECTS: [f32; FIELDS] = [0.4, 0.0, 0.4, 0.4];

pub(crate) struct Index<'a> {
    /// Each with the position of its first tool.
    pub segments: Vec<(usize, View<'a>)>,
    pub tools: usize,
    mean_lengths: [f32; FIELDS],
}

/// The tools that have a key.
pub(crate) struct Matches<'a> {
    /// One for each segment.
    postings: Vec<&'a [Posting]>,
    /// Inverse document frequency.
    pub rarity: f32,
}

impl<'a> Index<'a> {
    pub fn new(all: &[&'a Segment<'_>]) -> Self {
        let (mut segments, mut tools, mut totals) = (Vec::with_capacity(all.len()), 0, [0_u32; FIELDS]);
        for view in all.iter().map(|segment| segment.view()) {
            for lengths in view.lengths {
                totals.iter_mut().zip(lengths).for_each(|(total, &length)| *total += u32::from(length));
            }
            let first = tools;
            tools += view.lengths.len();
            segments.push((first, view));
        }
        Self { segments, tools, mean_lengths: totals.map(|total| total.max(1) as f32 / tools.max(1) as f32) }
    }

    pub fn find(&self, key: Key) -> Matches<'a> {
        let postings: Vec<_> = self.segments.iter().map(|(_, view)| view.postings_of(key)).collect();
        let having = postings.iter().map(|postings| postings.len()).sum::<usize>() as f32;
        Matches { postings, rarity: ((self.tools as f32 + 1.0) / (having + 0.5)).ln() }
    }

    /// Visits the position of each matching tool, with its score.
    pub fn score(&self, matches: &Matches<'_>, mut visit: impl FnMut(usize, f32)) {
        for ((first, view), postings) in self.segments.iter().zip(&matches.postings) {
            for (tool, counts) in postings.iter().map(read_posting) {
                let Some(lengths) = view.lengths.get(tool) else { continue };
                let frequency = self.frequency(counts, *lengths);
                visit(first + tool, matches.rarity * frequency * (SATURATION + 1.0) / (frequency + SATURATION));
            }
        }
    }

    fn frequency(&self, counts: [u8; FIELDS], lengths: [u8; FIELDS]) -> f32 {
        let fields = counts.into_iter().zip(lengths).zip(self.mean_lengths).zip(FIELD_WEIGHTS).zip(LENGTH_EFFECTS);
        fields
            .map(|((((count, length), mean), weight), effect)| {
                weight * f32::from(count) * mean / ((1.0 - effect) * mean + effect * f32::from(length))
            })
            .sum()
    }
}
