//! The `pattern` keyword, compiled to automata that read a text once.

use std::hash::{Hash, Hasher};

use rkyv::{Archive, Serialize};

#[derive(Archive, Serialize, Debug)]
pub struct Pattern {
    /// As the document has it.
    pub source: String,
    /// A text must pass all of these: one for each look-ahead at the start, and one for the rest.
    pub parts: Vec<PatternPart>,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Pattern {}

impl Hash for Pattern {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}

#[derive(Archive, Serialize, Debug)]
pub struct PatternPart {
    /// Whether a text passes by not matching.
    pub negated: bool,
    /// The least and most characters of a match. It saves `^x{1,4096}$` a state for each.
    pub length: Option<(u32, u32)>,
    pub alphabet: Alphabet,
    pub automaton: Automaton,
}

/// Gives one class to all the characters that a pattern treats alike, so a table has few columns and knows no UTF-8.
#[derive(Archive, Serialize, Debug)]
pub struct Alphabet {
    pub ascii: [u8; 128],
    /// From U+0080 up, the first character of each range and its class.
    pub ranges: Vec<(u32, u8)>,
}

#[derive(Archive, Serialize, Debug)]
pub enum Automaton {
    /// A DFA. A state is where its row starts in `table`. The row has the next state for each class, and then, at
    /// `end_column`, the state that the end of the text leads to. [`FAILED`] and [`MATCHED`] have no rows.
    Table { table: Vec<u16>, end_column: u16 },
    /// An NFA, for a pattern whose DFA would be too large.
    Graph { nodes: Vec<NfaNode>, start: u32 },
}

pub const FAILED: u16 = 0;
pub const MATCHED: u16 = 1;
pub const FIRST_STATE: u16 = 2;

/// Each `u32` is the position of another node.
#[derive(Archive, Serialize, Debug)]
pub enum NfaNode {
    /// Reads a character of one of these classes.
    Read(Vec<(u8, u32)>),
    Fork(Vec<u32>),
    AtStart(u32),
    AtEnd(u32),
    /// `\b`, or with `false`, `\B`.
    AtWordEdge(bool, u32),
    Match,
}
