//! The static embedding table: one vector per WordPiece, at 4 bits per dimension.

use crate::vector::{self, DIMENSIONS, Vector};
use crate::{Vocabulary, sections};

/// Byte `i` of a row holds dimension `i` in its low half and dimension `i + ROW_BYTES` in its high half.
const ROW_BYTES: usize = DIMENSIONS / 2;
const MIDDLE_LEVEL: f32 = 7.5;
/// The step, in standard deviations, at which 16 even levels lose least of a normal distribution (Max, 1960).
const STEP: f32 = 0.3352;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    vocabulary: Vocabulary<'a>,
    steps: &'a [[u8; 4]],
    rows: &'a [[u8; ROW_BYTES]],
}

impl<'a> Table<'a> {
    /// The stored form of an encoded [`Vocabulary`] and a vector for each of its ids. A vector's
    /// length is the weight of its piece; zero says that the model does not understand the piece.
    pub fn encode(vocabulary: &[u8], vectors: impl IntoIterator<Item = Vector>) -> Vec<u8> {
        let mut steps = Vec::new();
        let mut rows = Vec::new();
        for vector in vectors {
            let step = STEP * vector::length(&vector) / (DIMENSIONS as f32).sqrt();
            let level = |x: &f32| ((x / step + MIDDLE_LEVEL).round() as u8).min(15);
            let (low, high) = vector.split_at(ROW_BYTES);
            steps.extend(step.to_le_bytes());
            rows.extend(low.iter().zip(high).map(|(low, high)| level(low) | level(high) << 4));
        }
        sections::join(&[vocabulary, &steps, &rows])
    }

    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        let [vocabulary, steps, rows] = sections::split(bytes)?;
        Some(Self { vocabulary: Vocabulary::open(vocabulary)?, steps: steps.as_chunks().0, rows: rows.as_chunks().0 })
    }

    /// Adds a folded word's vector to `sum`, and says of how many pieces it is made. `ids` is scratch space.
    pub(crate) fn add_word(&self, word: &str, weight: f32, sum: &mut Vector, ids: &mut Vec<u32>) -> usize {
        ids.clear();
        self.vocabulary.push_word(word, ids);
        let mut pieces = 0;
        for (step, row) in ids.iter().filter_map(|&id| self.row(id as usize)) {
            pieces += 1;
            let scale = weight * step;
            let (low, high) = sum.split_at_mut(ROW_BYTES);
            for ((low, high), byte) in low.iter_mut().zip(high).zip(row) {
                *low += scale * (f32::from(byte & 15) - MIDDLE_LEVEL);
                *high += scale * (f32::from(byte >> 4) - MIDDLE_LEVEL);
            }
        }
        pieces
    }

    fn row(&self, id: usize) -> Option<(f32, &'a [u8; ROW_BYTES])> {
        let step = f32::from_le_bytes(*self.steps.get(id)?);
        self.rows.get(id).filter(|_| step > 0.0).map(|row| (step, row))
    }
}
