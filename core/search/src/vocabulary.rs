//! BERT's uncased WordPiece tokenizer, over a vocabulary that is read in place.
//!
//! It gives the ids of Hugging Face's `BertNormalizer`, `BertPreTokenizer` and `WordPiece`, but for
//! the rare marks that are newer than their Unicode tables.
//! Our choice: text that spells a special token, such as `[SEP]`, is ordinary text.

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::key::{Key, Role};
use crate::sections;
use crate::words::is_ideograph;

const MAX_WORD_CHARACTERS: usize = 100;

#[derive(Clone, Copy)]
pub struct Vocabulary<'a> {
    keys: &'a [[u8; 8]],
    ids: &'a [[u8; 4]],
    longest_piece: usize,
    unknown: u32,
}

impl<'a> Vocabulary<'a> {
    /// The stored form of `pieces`, in which a piece's position is its id and `##` marks a continuation.
    pub fn encode(pieces: &[impl AsRef<str>], unknown: u32) -> Vec<u8> {
        let key = |piece: &str| match piece.strip_prefix("##") {
            Some(rest) => Key::new(Role::LaterPiece, rest),
            None => Key::new(Role::FirstPiece, piece),
        };
        let mut entries: Vec<(Key, u32)> = pieces.iter().map(|piece| key(piece.as_ref())).zip(0..).collect();
        entries.sort_unstable();
        let (keys, ids): (Vec<_>, Vec<_>) = entries.iter().map(|(key, id)| (key.to_bytes(), id.to_le_bytes())).unzip();
        let longest_piece = pieces.iter().map(|piece| piece.as_ref().len() as u32).max().unwrap_or(0);
        sections::join(&[keys.as_flattened(), ids.as_flattened(), &longest_piece.to_le_bytes(), &unknown.to_le_bytes()])
    }

    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        let [keys, ids, longest_piece, unknown] = sections::split(bytes)?;
        Some(Self {
            keys: keys.as_chunks().0,
            ids: ids.as_chunks().0,
            longest_piece: u32::from_le_bytes(longest_piece.try_into().ok()?) as usize,
            unknown: u32::from_le_bytes(unknown.try_into().ok()?),
        })
    }

    pub fn tokenize(&self, text: &str) -> Vec<u32> {
        let mut folded = String::with_capacity(text.len());
        fold(text, &mut folded);
        let mut ids = Vec::new();
        for word in folded.split_whitespace() {
            self.push_word(word, &mut ids);
        }
        ids
    }

    /// Appends the ids of one word that [`fold`] has been through.
    pub(crate) fn push_word(&self, word: &str, ids: &mut Vec<u32>) {
        for part in word.split_inclusive(stands_alone) {
            let letters = part.trim_end_matches(stands_alone);
            self.push_pieces(letters, ids);
            self.push_pieces(part.get(letters.len()..).unwrap_or_default(), ids);
        }
    }

    fn push_pieces(&self, word: &str, ids: &mut Vec<u32>) {
        if word.chars().nth(MAX_WORD_CHARACTERS).is_some() {
            return ids.push(self.unknown);
        }
        let before = ids.len();
        let mut rest = word;
        let mut role = Role::FirstPiece;
        while !rest.is_empty() {
            let Some((id, after)) = self.longest_prefix(role, rest) else {
                ids.truncate(before);
                return ids.push(self.unknown);
            };
            ids.push(id);
            (rest, role) = (after, Role::LaterPiece);
        }
    }

    fn longest_prefix<'t>(&self, role: Role, text: &'t str) -> Option<(u32, &'t str)> {
        (1..=text.len().min(self.longest_piece)).rev().find_map(|end| {
            let (piece, rest) = text.split_at_checked(end)?;
            let id = self.ids.get(Key::new(role, piece).position_in(self.keys)?)?;
            Some((u32::from_le_bytes(*id), rest))
        })
    }
}

/// Appends `text` in lower case, without accents or invisible characters.
pub(crate) fn fold(text: &str, folded: &mut String) {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return folded.extend(text.chars().map(|c| c.to_ascii_lowercase()));
    }
    let visible = text.chars().filter(|&c| matches!(c, '\t' | '\n' | '\r') || !is_invisible(c));
    let bare = visible.nfd().filter(|c| c.general_category() != GeneralCategory::NonspacingMark);
    folded.extend(bare.flat_map(char::to_lowercase));
}

fn is_invisible(c: char) -> bool {
    use GeneralCategory::{Control, Format, PrivateUse};
    c == char::REPLACEMENT_CHARACTER || matches!(c.general_category(), Control | Format | PrivateUse)
}

fn stands_alone(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_punctuation();
    }
    is_ideograph(c) || c.general_category_group() == GeneralCategoryGroup::Punctuation
}
