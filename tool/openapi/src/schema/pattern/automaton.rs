//! Has `regex-automata` build an expression's automaton, and copies it into the catalogue's form.

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::{self, NFA, State, WhichCaptures};
use regex_automata::util::look::Look;
use regex_automata::util::start;
use regex_syntax::hir::Hir;
use toolweir_catalogue::{Automaton, FAILED, FIRST_STATE, MATCHED, NfaNode};

use super::Unsupported;
use crate::document::Set;

pub const MAX_NFA_BYTES: usize = 4 << 20;
/// The memory for building one DFA, which bounds the time too.
const MAX_DFA_WORK_BYTES: usize = 2 << 20;
const MAX_TABLE_CELLS: usize = 32 << 10;

pub fn nfa(expression: &Hir) -> Result<NFA, Unsupported> {
    let config = NFA::config().utf8(false).which_captures(WhichCaptures::None).nfa_size_limit(Some(MAX_NFA_BYTES));
    thompson::Compiler::new().configure(config).build_from_hir(expression).map_err(|_| Unsupported::TooLarge)
}

/// The DFA, unless it is too large. `bytes` stand for the classes, and `work` grows by the memory that it took.
pub fn table(nfa: &NFA, bytes: &[u8], work: &mut usize) -> Option<Automaton> {
    // A lazy DFA, so that no state past a match is made. It fails rather than forget the states that it has.
    let config = DFA::config().cache_capacity(MAX_DFA_WORK_BYTES).minimum_cache_clear_count(Some(0));
    let dfa = DFA::builder().configure(config).build_from_nfa(nfa.clone()).ok()?;
    let mut cache = dfa.create_cache();
    let table = walk(&dfa, &mut cache, bytes);
    *work += cache.memory_usage();
    Some(Automaton::Table { table: table?, end_column: bytes.len() as u16 })
}

fn walk(dfa: &DFA, cache: &mut Cache, bytes: &[u8]) -> Option<Vec<u16>> {
    let width = bytes.len() + 1;
    let mut states = Set::<LazyStateID>::default();
    states.insert(dfa.start_state(cache, &start::Config::new()).ok()?);
    let mut table = vec![FAILED; FIRST_STATE.into()];
    let mut row = 0;
    while let Some(&state) = states.get_index(row) {
        if states.len() * width > MAX_TABLE_CELLS {
            return None;
        }
        for &byte in bytes {
            table.push(match dfa.next_state(cache, state, byte).ok()? {
                next if next.is_match() => MATCHED,
                next if next.is_dead() => FAILED,
                next => FIRST_STATE + u16::try_from(states.insert_full(next).0 * width).ok()?,
            });
        }
        table.push(if dfa.next_eoi_state(cache, state).ok()?.is_match() { MATCHED } else { FAILED });
        row += 1;
    }
    Some(table)
}

pub fn graph(nfa: &NFA, bytes: &[u8]) -> Result<Automaton, Unsupported> {
    let read = |next: &dyn Fn(u8) -> Option<u32>| {
        NfaNode::Read((0..=u8::MAX).zip(bytes).filter_map(|(class, &byte)| Some((class, next(byte)?))).collect())
    };
    let node = |state: &State| {
        Ok(match state {
            State::ByteRange { trans } => read(&|byte| trans.matches_byte(byte).then_some(trans.next.as_u32())),
            State::Sparse(sparse) => read(&|byte| Some(sparse.matches_byte(byte)?.as_u32())),
            State::Dense(dense) => read(&|byte| Some(dense.matches_byte(byte)?.as_u32())),
            State::Look { look: Look::Start, next } => NfaNode::AtStart(next.as_u32()),
            State::Look { look: Look::End, next } => NfaNode::AtEnd(next.as_u32()),
            State::Look { look: Look::WordAscii, next } => NfaNode::AtWordEdge(true, next.as_u32()),
            State::Look { look: Look::WordAsciiNegate, next } => NfaNode::AtWordEdge(false, next.as_u32()),
            State::Look { .. } => return Err(Unsupported::Syntax),
            State::Union { alternates } => NfaNode::Fork(alternates.iter().map(|next| next.as_u32()).collect()),
            State::BinaryUnion { alt1, alt2 } => NfaNode::Fork(vec![alt1.as_u32(), alt2.as_u32()]),
            State::Capture { next, .. } => NfaNode::Fork(vec![next.as_u32()]),
            State::Fail => NfaNode::Fork(Vec::new()),
            State::Match { .. } => NfaNode::Match,
        })
    };
    let nodes = nfa.states().iter().map(node).collect::<Result<_, _>>()?;
    Ok(Automaton::Graph { nodes, start: nfa.start_unanchored().as_u32() })
}
