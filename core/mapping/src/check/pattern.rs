//! The `pattern` keyword: runs the automata that the compiler built, in time linear in the text.

use toolweir_catalogue::{
    ArchivedAlphabet, ArchivedAutomaton as Automaton, ArchivedNfaNode as Node, ArchivedPattern, ArchivedPatternPart,
    FIRST_STATE, MATCHED,
};
use toolweir_json::Value;

use crate::steps::Steps;

/// The answer means nothing once the steps are spent.
pub(super) fn admits(pattern: &ArchivedPattern, string: Value<'_>, steps: &mut Steps) -> bool {
    let text = string.text();
    pattern.parts.iter().all(|part| matches(part, &text, steps, string.source()) != part.negated)
}

fn matches(part: &ArchivedPatternPart, text: &str, steps: &mut Steps, body: &str) -> bool {
    steps.add(text.len() / 4);
    if let Some(length) = part.length.as_ref()
        && !(length.0.to_native() as usize..=length.1.to_native() as usize).contains(&text.chars().count())
    {
        return false;
    }
    match &part.automaton {
        Automaton::Table { table, end_column } => {
            let next = |state: u16, column: u16| {
                table.get(usize::from(state) + usize::from(column)).map_or(0, |next| next.to_native())
            };
            let mut state = FIRST_STATE;
            for character in text.chars() {
                state = next(state, class_of(&part.alphabet, character).into());
                if state < FIRST_STATE {
                    return state == MATCHED;
                }
            }
            next(state, end_column.to_native()) == MATCHED
        }
        Automaton::Graph { nodes, start } => simulate(nodes, start.to_native(), &part.alphabet, text, steps, body),
    }
}

#[inline(always)]
fn class_of(alphabet: &ArchivedAlphabet, character: char) -> u8 {
    alphabet.ascii.get(character as usize).copied().unwrap_or_else(|| class_past_ascii(alphabet, character))
}

#[inline(never)]
fn class_past_ascii(alphabet: &ArchivedAlphabet, character: char) -> u8 {
    let after = alphabet.ranges.partition_point(|range| range.0.to_native() <= u32::from(character));
    alphabet.ranges.get(after.wrapping_sub(1)).map_or(0, |range| range.1)
}

/// Follows every path through an NFA at once, and visits a node at most once for each character.
#[inline(never)]
fn simulate(
    nodes: &[Node],
    start: u32,
    alphabet: &ArchivedAlphabet,
    text: &str,
    steps: &mut Steps,
    body: &str,
) -> bool {
    let is_word = |character: Option<char>| character.is_some_and(|one| one.is_ascii_alphanumeric() || one == '_');
    steps.add(nodes.len() / 32);
    let mut visited_at = vec![usize::MAX; nodes.len()];
    let mut here = vec![start];
    let mut ahead = Vec::new();
    let mut previous = None;
    for (position, character) in text.chars().map(Some).chain([None]).enumerate() {
        let class = character.map(|character| class_of(alphabet, character));
        while let Some(id) = here.pop() {
            steps.add(1);
            let (Some(node), Some(visited)) = (nodes.get(id as usize), visited_at.get_mut(id as usize)) else {
                return false;
            };
            if std::mem::replace(visited, position) == position {
                continue;
            }
            match node {
                Node::Match => return true,
                Node::Read(edges) => {
                    ahead.extend(edges.iter().find(|edge| Some(edge.0) == class).map(|edge| edge.1.to_native()));
                }
                Node::Fork(all) => here.extend(all.iter().map(|next| next.to_native())),
                Node::AtStart(next) if previous.is_none() => here.push(next.to_native()),
                Node::AtEnd(next) if character.is_none() => here.push(next.to_native()),
                Node::AtWordEdge(wanted, next) if *wanted == (is_word(previous) != is_word(character)) => {
                    here.push(next.to_native());
                }
                Node::AtStart(_) | Node::AtEnd(_) | Node::AtWordEdge(..) => {}
            }
        }
        if ahead.is_empty() || steps.are_spent(body) {
            break;
        }
        std::mem::swap(&mut here, &mut ahead);
        previous = character;
    }
    false
}
