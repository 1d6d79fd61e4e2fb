//! Reading a query: its words, its clauses, and the names and ids that it quotes.

use crate::key::Key;
use crate::words::{for_each_word, is_acronym, is_unspaced, stem};

/// Each clause costs a pass over the tools. What follows the last one joins it.
const MAX_CLAUSES: usize = 8;
const MAX_LITERALS: usize = 32;

pub(crate) struct Word {
    pub text: String,
    pub stem: Key,
    pub clause: Option<usize>,
}

/// A stretch of the query that is written like a name or an id, not like prose.
pub(crate) struct Literal<'a> {
    pub text: &'a str,
    /// How much of the query it is, from 0 to 1.
    pub share: f32,
}

pub(crate) struct Query<'a> {
    pub words: Vec<Word>,
    /// Zero unless the query asks for several things.
    pub clauses: usize,
    pub literals: Vec<Literal<'a>>,
}

impl<'a> Query<'a> {
    /// `text` has been through [`normalize`](crate::words::normalize).
    pub fn parse(text: &'a str) -> Self {
        let mut words = Vec::new();
        let mut clauses = 0;
        for clause in split_clauses(text) {
            let start = words.len();
            for_each_word(clause, |word| words.push(Word { text: word.to_owned(), stem: stem(word), clause: None }));
            if let Some(own @ [_, _, ..]) = words.get_mut(start..) {
                clauses = MAX_CLAUSES.min(clauses + 1);
                own.iter_mut().for_each(|word| word.clause = Some(clauses - 1));
            }
        }
        if clauses == 1 {
            clauses = 0;
            words.iter_mut().for_each(|word| word.clause = None);
        }
        Self { literals: literals(text, words.len()), words, clauses }
    }
}

/// Cuts at the ends of sentences and lines, and at the words that chain requests.
fn split_clauses(text: &str) -> Vec<&str> {
    let mut clauses = Vec::new();
    for mut rest in text.split(['\n', '。']) {
        let mut end = 0;
        let mut after_comma = false;
        for chunk in rest.split_inclusive(' ') {
            end += chunk.len();
            let chunk = chunk.trim_end();
            let ends_sentence =
                chunk.strip_suffix(['.', '?', '!', ';']).is_some_and(|word| !word.ends_with(char::is_uppercase));
            let chains = matches!(chunk, "then" | "also" | "finally") || (after_comma && chunk == "and");
            after_comma = chunk.ends_with(',');
            if let Some((clause, after)) = rest.split_at_checked(end).filter(|_| ends_sentence || chains) {
                clauses.push(clause);
                (rest, end) = (after, 0);
            }
        }
        clauses.push(rest);
    }
    clauses
}

fn literals(text: &str, all_words: usize) -> Vec<Literal<'_>> {
    let is_separator = |c: char| c.is_whitespace() || is_unspaced(c) || ",;\"'`()[]{}<>=".contains(c);
    let chunks = text.split(is_separator).map(|chunk| chunk.trim_matches(|c: char| !c.is_alphanumeric()));
    let literal = |chunk| {
        let mut words = 0;
        for_each_word(chunk, |_| words += 1);
        let share = if chunk == text.trim() { 1.0 } else { words as f32 / all_words.max(1) as f32 };
        (share == 1.0 || is_acronym(chunk) || is_identifier(chunk)).then_some(Literal { text: chunk, share })
    };
    let mut literals: Vec<Literal<'_>> = chunks.filter_map(literal).take(MAX_LITERALS).collect();
    literals.sort_unstable_by_key(|literal| literal.text);
    literals.dedup_by_key(|literal| literal.text);
    literals
}

/// Whether `text` has a hump, a digit or punctuation inside.
pub(crate) fn is_identifier(text: &str) -> bool {
    text.contains(|c: char| !c.is_alphabetic())
        || (text.contains(char::is_lowercase) && text.chars().skip(1).any(char::is_uppercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_is_cut_where_another_request_starts() {
        let cases = [
            ("one request", "List open pull requests, newest first.", 0),
            ("sentences", "Book a flight. Reserve a hotel! Rent a car", 3),
            ("connectives", "book a flight and then reserve a hotel, and rent a car", 3),
            ("a greeting asks for nothing", "Hello! Book a flight.", 0),
            ("dots inside a word or after an initial", "fetch example.com for John F. Kennedy airport", 0),
            ("Chinese sentences", "查询天气。发送邮件", 2),
            ("the number is bounded", &"book flight. ".repeat(50), MAX_CLAUSES),
        ];
        for (why, text, clauses) in cases {
            assert_eq!(Query::parse(text).clauses, clauses, "{why}");
        }
    }
}
