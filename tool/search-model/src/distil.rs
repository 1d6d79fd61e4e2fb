//! Making the static table: each WordPiece goes through the transformer alone, as in Model2Vec.

use indicatif::ProgressBar;
use ndarray::Axis;
use toolweir_search::{DIMENSIONS, Table, is_unspaced};

use crate::Transformer;
use crate::projection::Projection;

/// English vocabularies carry a few hundred Chinese and Japanese characters whose vectors are noise.
const UNSPACED_PIECES_OF_A_SPEAKER: usize = 3000;

/// The encoded [`Table`], and the projection that brings other texts into its space.
pub(crate) fn distil(transformer: &Transformer, bar: &ProgressBar) -> (Vec<u8>, Projection) {
    let pieces = &transformer.description.pieces;
    let speaks_unspaced =
        pieces.iter().filter(|piece| piece.contains(is_unspaced)).count() >= UNSPACED_PIECES_OF_A_SPEAKER;
    let weights: Vec<f32> = pieces.iter().map(|piece| weight(piece, speaks_unspaced)).collect();
    let wanted: Vec<Vec<u32>> =
        (0..).zip(&weights).filter(|(_, weight)| **weight > 0.0).map(|(id, _)| vec![id]).collect();
    bar.set_length(wanted.len() as u64);

    let mut vectors = transformer.embed(&wanted, bar);
    // The transformer gives longer vectors to pieces that say more, so length is a weight.
    let lengths = vectors.map_axis(Axis(1), |vector| vector.dot(&vector).sqrt());
    vectors -= &(vectors.sum_axis(Axis(0)) / wanted.len() as f32);
    let projection = Projection::fit(&vectors);

    let mut rows = vec![[0.0; DIMENSIONS]; pieces.len()];
    for ((ids, vector), length) in wanted.iter().zip(projection.apply(&vectors)).zip(lengths) {
        let id = ids[0] as usize;
        rows[id] = vector.map(|x| x * length * weights[id]);
    }
    (Table::encode(&transformer.description.vocabulary, rows), projection)
}

fn weight(piece: &str, speaks_unspaced: bool) -> f32 {
    let text = piece.strip_prefix("##").unwrap_or(piece);
    if !text.chars().all(char::is_alphanumeric) {
        // Punctuation and markers such as `[UNK]`.
        0.0
    } else if text.contains(is_unspaced) {
        f32::from(speaks_unspaced)
    } else if text.contains(char::is_numeric) || text.chars().count() == 1 {
        // Numbers and loose letters are a request's data, not its purpose.
        0.2
    } else {
        1.0
    }
}
