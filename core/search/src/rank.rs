//! One ranking from words, meaning, clauses and exact matches.
//!
//! The constants here, in `lexical` and in `indexer` are one setting for every catalogue.
//! `toolweir search --eval` measures a change to them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use wildmatch::WildMatch;

use crate::key::{Key, Role};
use crate::lexical::Index;
use crate::query::{Literal, Query, is_identifier};
use crate::vector::{DIMENSIONS, Quantized, Vector, ZERO, dot};
use crate::words::{is_acronym, normalize, stem};
use crate::{Segment, Table};

/// BM25F is divided by the query's best plus this, so that one weak match does not count as a perfect one.
const LEXICAL_DAMPING: f32 = 20.0;
const LEXICAL_WEIGHT: f32 = 0.8;
/// The same for a clause, so that small talk does not get its best match to the top.
const CLAUSE_DAMPING: f32 = 0.5;
const WHOLE_QUERY_WEIGHT: f32 = 0.5;
/// A query that shares no word with any tool, and has no greater cosine than this, finds nothing.
const CHANCE_COSINE: f32 = 0.15;
/// Vectors that fit in the fastest cache.
const BLOCK: usize = 64;

// Words and meaning add up to less than 1.5, so each of these outranks them when it is the whole query.
const IS_TOOL_NAME: f32 = 16.0;
const QUOTES_TOOL_NAME: f32 = 4.0;
const QUOTES_LITERAL: f32 = 1.5;

/// Positions of tools, counted through the segments, best first. Ties go to the earlier tool.
///
/// It sorts as it is read: `filter` out what the caller may not see, then `take` the limit.
pub struct Ranking(BinaryHeap<(u32, Reverse<usize>)>);

impl Iterator for Ranking {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.0.pop().map(|(_, Reverse(tool))| tool)
    }
}

/// Ranks the tools of `segments`, which were indexed with this `table`.
pub fn rank(query: &str, table: Option<Table<'_>>, segments: &[&Segment<'_>]) -> Ranking {
    let text = normalize(query);
    let index = Index::new(segments);
    let query = Query::parse(&text);
    let mut scores = relevance(&index, table, &query);
    add_bonus(&index, Key::of_identifier(Role::ToolName, &text), IS_TOOL_NAME, &mut scores);
    for literal in &query.literals {
        add_literal_bonuses(&index, literal, &mut scores);
    }
    add_id_bonuses(&index, &query.literals, &mut scores);
    // The bits of positive floats sort as the floats do.
    let found = scores.iter().enumerate().filter(|(_, score)| **score > 0.0);
    Ranking(found.map(|(tool, score)| (score.to_bits(), Reverse(tool))).collect())
}

/// The whole query, or one of its clauses.
#[derive(Clone)]
struct Part {
    scores: Vec<f32>,
    meaning: Vector,
    words: usize,
    understood_words: usize,
    shares_a_word: bool,
    /// Gibberish breaks into small pieces, whose sum is close to some tool by chance.
    has_whole_word: bool,
}

/// A tool scores by the part that suits it best, so each of several requests gets its tools near the top.
fn relevance(index: &Index<'_>, table: Option<Table<'_>>, query: &Query<'_>) -> Vec<f32> {
    let mut parts = match_words(index, table, query);
    parts.iter_mut().for_each(Part::damp_lexical_scores);
    add_cosines(index, &mut parts);
    let mut parts = parts.into_iter().map(Part::into_scaled_scores);
    let whole = parts.next().unwrap_or_default();
    let mut best = whole.clone();
    for clause in parts {
        best.iter_mut().zip(clause).for_each(|(best, score)| *best = greater(*best, score));
    }
    best.iter_mut().zip(whole).for_each(|(best, whole)| *best += WHOLE_QUERY_WEIGHT * whole);
    best
}

/// The whole query and then its clauses, each with its BM25F scores and the sum of its word vectors.
fn match_words(index: &Index<'_>, table: Option<Table<'_>>, query: &Query<'_>) -> Vec<Part> {
    let empty = Part {
        scores: vec![0.0; index.tools],
        meaning: ZERO,
        words: 0,
        understood_words: 0,
        shares_a_word: false,
        has_whole_word: false,
    };
    let mut parts = vec![empty; 1 + query.clauses];
    let mut words: Vec<_> = query.words.iter().collect();
    words.sort_by_key(|word| word.stem);
    let mut ids = Vec::new();
    for same_stem in words.chunk_by(|a, b| a.stem == b.stem) {
        let Some(matches) = same_stem.first().map(|word| index.find(word.stem)) else { continue };
        let mut scores_to_raise = Vec::new();
        for (number, part) in parts.iter_mut().enumerate() {
            let before = part.words;
            for word in same_stem.iter().filter(|word| number == 0 || word.clause == Some(number - 1)) {
                let weight = matches.rarity.sqrt();
                let pieces = table.map_or(0, |table| table.add_word(&word.text, weight, &mut part.meaning, &mut ids));
                part.understood_words += usize::from(pieces > 0);
                part.has_whole_word |= pieces == 1;
                part.words += 1;
            }
            if part.words > before {
                scores_to_raise.push(&mut part.scores);
            }
        }
        index.score(&matches, |tool, score| scores_to_raise.iter_mut().for_each(|scores| raise(scores, tool, score)));
    }
    parts
}

/// Every part is compared with a block of vectors while that block is in the processor's cache.
fn add_cosines(index: &Index<'_>, parts: &mut [Part]) {
    let understood = parts.iter_mut().filter(|part| part.understood_words > 0);
    let mut probes: Vec<_> = understood.map(|part| (part.probe(), part.scores.iter_mut())).collect();
    for (_, view) in &index.segments {
        for (vectors, scales) in view.vectors.chunks(BLOCK).zip(view.scales.chunks(BLOCK)) {
            for ((levels, weight), scores) in &mut probes {
                for ((vector, scale), score) in vectors.iter().zip(scales).zip(scores) {
                    *score += *weight * f32::from_le_bytes(*scale) * dot(levels, vector) as f32;
                }
            }
        }
    }
}

impl Part {
    fn damp_lexical_scores(&mut self) {
        let best = greatest(&self.scores);
        self.shares_a_word = best > 0.0;
        self.scale_scores(LEXICAL_WEIGHT / (best + LEXICAL_DAMPING));
    }

    /// The levels of its meaning, and their weight: one English word must not speak for a whole Chinese query.
    fn probe(&self) -> ([i16; DIMENSIONS], f32) {
        let meaning = Quantized::new(&self.meaning);
        (meaning.levels.map(i16::from), meaning.scale * self.understood_words as f32 / self.words as f32)
    }

    fn into_scaled_scores(mut self) -> Vec<f32> {
        let best = greatest(&self.scores);
        let found = self.shares_a_word || (self.has_whole_word && best >= CHANCE_COSINE);
        self.scale_scores(if found { 1.0 / (best + CLAUSE_DAMPING) } else { 0.0 });
        self.scores
    }

    fn scale_scores(&mut self, by: f32) {
        self.scores.iter_mut().for_each(|score| *score *= by);
    }
}

/// In a long query, names and acronyms are mostly data, so their bonus shrinks with their share of it.
fn add_literal_bonuses(index: &Index<'_>, &Literal { text, share }: &Literal<'_>, scores: &mut [f32]) {
    let bonus = QUOTES_LITERAL * share * share;
    add_bonus(index, Key::of_identifier(Role::ParameterName, text), bonus, scores);
    if is_identifier(text) {
        add_bonus(index, Key::of_identifier(Role::ToolName, text), QUOTES_TOOL_NAME, scores);
    }
    if is_acronym(text) || !is_identifier(text) {
        add_bonus(index, stem(&text.to_lowercase()), bonus, scores);
    }
}

fn add_id_bonuses(index: &Index<'_>, literals: &[Literal<'_>], scores: &mut [f32]) {
    let ids = literals.iter().filter(|literal| is_identifier(literal.text));
    let ids: Vec<_> = ids.map(|id| (id.text.to_lowercase(), id.share)).collect();
    if ids.is_empty() {
        return;
    }
    let mut patterns: Vec<&str> = index.segments.iter().flat_map(|(_, view)| view.id_patterns.lines()).collect();
    patterns.sort_unstable();
    patterns.dedup();
    for pattern in patterns {
        let glob = WildMatch::new(pattern);
        if let Some((_, share)) = ids.iter().find(|(id, _)| glob.matches(id)) {
            add_bonus(index, Key::new(Role::IdPattern, pattern), QUOTES_LITERAL * share, scores);
        }
    }
}

fn add_bonus(index: &Index<'_>, key: Key, bonus: f32, scores: &mut [f32]) {
    index.score(&index.find(key), |tool, _| raise(scores, tool, bonus));
}

fn raise(scores: &mut [f32], tool: usize, by: f32) {
    if let Some(score) = scores.get_mut(tool) {
        *score += by;
    }
}

/// Zero if no score is positive. Comparing bits as integers lets the compiler use SIMD.
fn greatest(scores: &[f32]) -> f32 {
    f32::from_bits(scores.iter().fold(0, |best, score| score.to_bits().cast_signed().max(best)).cast_unsigned())
}

/// `f32::max` must handle NaN, which makes it a library call in wasm.
fn greater(a: f32, b: f32) -> f32 {
    if a < b { b } else { a }
}
