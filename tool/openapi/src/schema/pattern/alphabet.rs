//! Sorts all characters into the classes that one expression tells apart.
//!
//! Each class gets a byte to stand for it, and the expression is rewritten over those bytes. So `\p{L}` costs an
//! automaton no more states than `a` does.

use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Repetition};
use toolweir_catalogue::Alphabet;

use super::Unsupported;
use crate::document::{Map, Set};

/// Ranges of characters, each with both its ends, in order.
type Ranges = Vec<(char, char)>;

const WORD: [(char, char); 4] = [('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')];
const MAX_SETS: usize = 256;

pub struct Classes {
    /// The first character of each class. The classes that have ASCII characters come first.
    firsts: Vec<char>,
    /// The byte for each class. Where it can, that is one of its characters, so `\b` keeps its meaning.
    pub bytes: Vec<u8>,
    pub alphabet: Alphabet,
}

impl Classes {
    pub fn of(expression: &Hir) -> Result<Self, Unsupported> {
        let mut sets = Set::default();
        collect_sets(expression, &mut sets);
        if sets.len() > MAX_SETS {
            return Err(Unsupported::TooLarge);
        }
        let edges = sets.iter().flatten().flat_map(|&(first, last)| [Some(first), (last..=char::MAX).nth(1)]);
        let mut starts: Vec<_> = edges.flatten().chain(['\0', '\u{80}']).collect();
        starts.sort_unstable();
        starts.dedup();

        let mut classes = Map::<Vec<bool>, u8>::default();
        let mut firsts = Vec::new();
        let mut alphabet = Alphabet { ascii: [0; 128], ranges: Vec::new() };
        for start in starts {
            let membership = sets.iter().map(|set| contains(set, start)).collect();
            let unused = u8::try_from(firsts.len()).map_err(|_| Unsupported::TooLarge)?;
            let class = *classes.entry(membership).or_insert(unused);
            if class == unused {
                firsts.push(start);
            }
            if start.is_ascii() {
                alphabet.ascii[start as usize..].fill(class);
            } else if alphabet.ranges.last().is_none_or(|&(_, previous)| previous != class) {
                alphabet.ranges.push((start.into(), class));
            }
        }
        let mut spare = 0x80..=0xFF;
        let bytes = firsts.iter().map(|&first| if first.is_ascii() { Some(first as u8) } else { spare.next() });
        let bytes = bytes.collect::<Option<_>>().ok_or(Unsupported::TooLarge)?;
        Ok(Self { firsts, bytes, alphabet })
    }

    /// The same expression over [`Self::bytes`].
    pub fn rewrite(&self, expression: &Hir) -> Hir {
        let all = |children: &[Hir]| children.iter().map(|child| self.rewrite(child)).collect();
        match expression.kind() {
            HirKind::Empty | HirKind::Look(_) => expression.clone(),
            HirKind::Literal(_) | HirKind::Class(_) => {
                Hir::concat(own_sets(expression).iter().map(|set| self.class_of(set)).collect())
            }
            HirKind::Repetition(repetition) => {
                Hir::repetition(Repetition { sub: self.rewrite(&repetition.sub).into(), ..*repetition })
            }
            HirKind::Capture(capture) => self.rewrite(&capture.sub),
            HirKind::Concat(children) => Hir::concat(all(children)),
            HirKind::Alternation(children) => Hir::alternation(all(children)),
        }
    }

    fn class_of(&self, set: &Ranges) -> Hir {
        let members = self.firsts.iter().zip(&self.bytes).filter(|(first, _)| contains(set, **first));
        Hir::class(Class::Bytes(ClassBytes::new(members.map(|(_, &byte)| ClassBytesRange::new(byte, byte)))))
    }
}

fn collect_sets(expression: &Hir, sets: &mut Set<Ranges>) {
    sets.extend(own_sets(expression));
    if expression.properties().look_set().contains_word() {
        sets.insert(WORD.into());
    }
    for child in expression.kind().subs() {
        collect_sets(child, sets);
    }
}

/// The set of a class, or one for each character of a literal.
fn own_sets(expression: &Hir) -> Vec<Ranges> {
    match expression.kind() {
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).chars().map(|one| vec![(one, one)]).collect(),
        HirKind::Class(Class::Unicode(class)) => vec![class.iter().map(|range| (range.start(), range.end())).collect()],
        HirKind::Class(Class::Bytes(class)) => {
            vec![class.iter().map(|range| (range.start().into(), range.end().into())).collect()]
        }
        _ => Vec::new(),
    }
}

fn contains(set: &Ranges, character: char) -> bool {
    set.get(set.partition_point(|&(_, last)| last < character)).is_some_and(|&(first, _)| first <= character)
}
