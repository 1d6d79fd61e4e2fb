//! The words that tools and queries are matched by.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use crate::key::{Key, Role};
use crate::vocabulary::fold;

/// Whether `c` is Chinese, Japanese or Korean, where spaces do not mark off the words.
pub fn is_unspaced(c: char) -> bool {
    is_ideograph(c) || matches!(c, '\u{1100}'..='\u{11FF}' | '々' | '\u{3040}'..='\u{30FF}' | '\u{AC00}'..='\u{D7AF}')
}

/// The blocks that BERT's tokenizer takes for Chinese.
pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2B81F
        | 0x2B920..=0x2CEAF | 0x2F800..=0x2FA1F)
}

/// Turns full-width letters, half-width kana and the like into their usual forms.
pub(crate) fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { Cow::Owned(text.nfkc().collect()) }
}

pub(crate) fn stem(word: &str) -> Key {
    Key::new(Role::Stem, &Stemmer::create(Algorithm::English).stem(word))
}

/// Visits the words of `text` in lower case, without accents or stop words. Identifiers are split
/// at their humps, and unspaced scripts into overlapping pairs, which needs no dictionary.
pub(crate) fn for_each_word(text: &str, mut visit: impl FnMut(&str)) {
    let text = normalize(text);
    let mut folded = String::new();
    for mut run in text.split(|c: char| !c.is_alphanumeric()) {
        while let Some((word, rest)) = split_first_word(run) {
            run = rest;
            if word.starts_with(is_unspaced) {
                visit_pairs(word, &mut visit);
                continue;
            }
            folded.clear();
            fold(word, &mut folded);
            if is_acronym(word) || !is_stop_word(&folded) {
                visit(&folded);
            }
        }
    }
}

pub(crate) fn is_acronym(word: &str) -> bool {
    word.len() > 1
        && word.starts_with(|c: char| c.is_ascii_uppercase())
        && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}

fn split_first_word(run: &str) -> Option<(&str, &str)> {
    let mut characters = run.char_indices();
    let (_, mut before) = characters.next()?;
    while let Some((at, c)) = characters.next() {
        // `HTTPServer` ends at its last capital, but `listIDs` has no word `Ds`.
        let starts_word = || characters.clone().take(2).filter(|(_, next)| next.is_lowercase()).count() == 2;
        let hump = c.is_uppercase() && (!before.is_uppercase() || starts_word());
        if hump || is_unspaced(c) != is_unspaced(before) {
            return run.split_at_checked(at);
        }
        before = c;
    }
    Some((run, ""))
}

/// An ideograph has a meaning of its own, so it is a word too; a single kana is not.
fn visit_pairs(run: &str, visit: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (at, c) in run.char_indices() {
        let end = at + c.len_utf8();
        let alone = (is_ideograph(c) || c.len_utf8() == run.len()).then_some(at);
        let starts = previous.replace(at).into_iter().chain(alone);
        starts.filter_map(|start| run.get(start..end)).for_each(&mut *visit);
    }
}

/// English words that say nothing about which tool is wanted.
#[rustfmt::skip]
fn is_stop_word(word: &str) -> bool {
    matches!(word,
        // Determiners and pronouns.
        "a" | "an" | "the" | "this" | "that" | "these" | "those" | "any" | "some" | "each" | "both" | "such" | "all"
        | "other" | "same" | "own" | "more" | "most" | "no" | "i" | "me" | "my" | "we" | "us" | "our" | "you" | "your"
        | "he" | "him" | "his" | "she" | "her" | "it" | "its" | "they" | "them" | "their" | "there" | "here"
        | "what" | "which" | "who" | "whom" | "when" | "where" | "why" | "how"
        // Auxiliaries, and what contractions leave behind.
        | "am" | "is" | "are" | "was" | "were" | "be" | "been" | "being" | "do" | "does" | "did" | "doing" | "have"
        | "has" | "had" | "having" | "can" | "could" | "will" | "would" | "should" | "s" | "t" | "d" | "m" | "ll"
        | "re" | "ve" | "e" | "g"
        // Prepositions, conjunctions and adverbs.
        | "of" | "to" | "in" | "into" | "on" | "at" | "by" | "for" | "from" | "with" | "about" | "as" | "after"
        | "before" | "between" | "during" | "through" | "until" | "and" | "or" | "but" | "if" | "so" | "than" | "then"
        | "because" | "while" | "not" | "also" | "just" | "only" | "once" | "too" | "very" | "finally"
        // The manners of a request.
        | "please" | "kindly" | "thanks" | "thank" | "hi" | "hello" | "hey" | "help" | "want" | "need" | "like"
        | "tell" | "give" | "know" | "able")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_into_words() {
        let cases = [
            ("humps and separators", "getHTTPServer_log-v2", "get http server log v2"),
            ("a plural acronym", "listIDs", "list ids"),
            ("stop words go", "Can you open the door?", "open door"),
            ("unless they are acronyms", "ask IT about it", "ask it"),
            ("accents, however they are composed", "Café cafe\u{301}", "cafe cafe"),
            ("full-width letters", "ＶＰＣ", "vpc"),
            ("Chinese beside Latin", "查询ECS实例", "查 查询 询 ecs 实 实例 例"),
            ("kana in pairs, at either width", "メール ﾒｰﾙ", "メー ール メー ール"),
        ];
        for (why, text, expected) in cases {
            let mut words = Vec::new();
            for_each_word(text, |word| words.push(word.to_owned()));
            assert_eq!(words.join(" "), expected, "{why}");
        }
    }
}
