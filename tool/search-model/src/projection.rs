//! From the transformer's space to the table's: principal components, partly whitened.

use ndarray::{Array2, Axis, s};
use toolweir_search::{DIMENSIONS, Vector};

use crate::files;

/// A component is divided by its variance to this power, so that a few broad ones do not drown the rest.
const WHITENING: f32 = 0.15;
/// Axes of nearly equal variance never quite separate, and need not: only their span matters.
const ITERATIONS: usize = 30;

/// One row for each dimension of the table.
pub(crate) struct Projection(Array2<f32>);

impl Projection {
    /// Finds the components of centred rows by orthogonal iteration.
    pub fn fit(centred: &Array2<f32>) -> Self {
        let covariance = centred.t().dot(centred) / centred.nrows() as f32;
        let mut axes = Array2::from_shape_fn((DIMENSIONS, centred.ncols()), |(row, column)| f32::from(row == column));
        let mut variances = Vec::new();
        for _ in 0..ITERATIONS {
            axes = axes.dot(&covariance);
            variances = orthonormalize(&mut axes);
        }
        for (mut axis, variance) in axes.rows_mut().into_iter().zip(variances) {
            axis *= variance.powf(-WHITENING);
        }
        Self(axes)
    }

    pub fn apply(&self, rows: &Array2<f32>) -> Vec<Vector> {
        rows.dot(&self.0.t()).rows().into_iter().map(|row| std::array::from_fn(|dimension| row[dimension])).collect()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        files::bytes(&self.0)
    }

    pub fn from_bytes(bytes: &[u8], width: usize) -> Option<Self> {
        Array2::from_shape_vec((DIMENSIONS, width), files::floats(bytes)).ok().map(Self)
    }
}

/// Modified Gram-Schmidt. Returns the lengths that it divided by. A row that adds no direction becomes zero.
fn orthonormalize(rows: &mut Array2<f32>) -> Vec<f32> {
    let mut lengths = Vec::new();
    for done in 0..rows.nrows() {
        let (mut row, mut later) = rows.multi_slice_mut((s![done, ..], s![done + 1.., ..]));
        let length = row.dot(&row).sqrt();
        let negligible = lengths.first().map_or(0.0, |first| first * 1e-5);
        row *= if length > negligible { length.recip() } else { 0.0 };
        for mut other in later.axis_iter_mut(Axis(0)) {
            let overlap = other.dot(&row);
            other.scaled_add(-overlap, &row);
        }
        lengths.push(length.max(f32::MIN_POSITIVE));
    }
    lengths
}
