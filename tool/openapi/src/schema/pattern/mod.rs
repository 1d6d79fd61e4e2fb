//! Compiles the `pattern` keyword, so that the filter needs no engine for regular expressions.

mod alphabet;
mod automaton;
mod syntax;

use std::sync::Arc;

use regex_syntax::hir::{Hir, HirKind, Look, Repetition};
use toolweir_catalogue::PatternPart;

use self::alphabet::Classes;
use self::syntax::Unsupported;
use super::{Pattern, keywords};
use crate::document::{Document, Map, Node};

const MAX_PATTERN_BYTES: usize = 16 << 10;
/// The memory spent on all of a document's automata, after which its other patterns get an NFA.
const MAX_WORK_BYTES: usize = 64 << 20;

/// The patterns of one document, each compiled once.
#[derive(Default)]
pub struct Patterns<'a> {
    known: Map<&'a str, (Pattern<'a>, Option<Unsupported>)>,
    work: usize,
}

impl<'a> Patterns<'a> {
    /// Warns of a pattern that cannot be checked.
    pub fn read(&mut self, document: &Document<'_>, node: &'a Node) -> Option<Pattern<'a>> {
        let text = node.as_text()?;
        let (pattern, unsupported) = self.known.entry(text).or_insert_with(|| {
            let compiled = compile(document, text, &mut self.work);
            let unsupported = compiled.as_ref().err().copied();
            (Pattern { text, portable: keywords::is_portable(text), compiled: compiled.ok() }, unsupported)
        });
        if let Some(cause) = unsupported {
            document.warn(node, format!("this `pattern` is left to the service to check: {cause}"));
        }
        Some(pattern.clone())
    }
}

fn compile(
    document: &Document<'_>,
    text: &str,
    work: &mut usize,
) -> Result<Arc<toolweir_catalogue::Pattern>, Unsupported> {
    if text.len() > MAX_PATTERN_BYTES {
        return Err(Unsupported::TooLarge);
    }
    let mut parts = Vec::new();
    for part in syntax::translate(text)? {
        if document.budget().is_spent() {
            return Err(Unsupported::TooLarge);
        }
        let expression = regex_syntax::parse(&part.expression).map_err(|_| Unsupported::Syntax)?;
        let (expression, length) = without_count(expression);
        let classes = Classes::of(&expression)?;
        let nfa = automaton::nfa(&classes.rewrite(&expression));
        let nfa_bytes = nfa.as_ref().map_or(automaton::MAX_NFA_BYTES, |nfa| nfa.memory_usage());
        document.budget().spend_on_text(nfa_bytes + size_of_val(&*classes.alphabet.ranges));
        let nfa = nfa?;
        let table = if *work < MAX_WORK_BYTES { automaton::table(&nfa, &classes.bytes, work) } else { None };
        let automaton = table.map_or_else(|| automaton::graph(&nfa, &classes.bytes), Ok)?;
        parts.push(PatternPart { negated: part.negated, length, alphabet: classes.alphabet, automaton });
    }
    Ok(Arc::new(toolweir_catalogue::Pattern { source: text.to_owned(), parts }))
}

/// Turns `^[x]{m,n}$` into `^[x]*$` and a length, where the count is large enough for that to pay.
fn without_count(expression: Hir) -> (Hir, Option<(u32, u32)>) {
    if let HirKind::Concat(children) = expression.kind()
        && let [start, middle, end] = children.as_slice()
        && (start.kind(), end.kind()) == (&HirKind::Look(Look::Start), &HirKind::Look(Look::End))
        && let HirKind::Repetition(Repetition { min, max, sub, .. }) = middle.kind()
        && matches!(sub.kind(), HirKind::Class(_))
        && max.unwrap_or(*min) > 64
    {
        let any_count = Hir::repetition(Repetition { min: 0, max: None, greedy: true, sub: sub.clone() });
        return (Hir::concat(vec![start.clone(), any_count, end.clone()]), Some((*min, max.unwrap_or(u32::MAX))));
    }
    (expression, None)
}
