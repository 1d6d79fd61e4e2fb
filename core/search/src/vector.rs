//! Embeddings, and the integer dot product that a search spends most of its time in.

pub const DIMENSIONS: usize = 256;
pub type Vector = [f32; DIMENSIONS];
pub(crate) const ZERO: Vector = [0.0; DIMENSIONS];

pub(crate) fn length(vector: &Vector) -> f32 {
    // Separate sums, so that the compiler may add them in parallel.
    let mut sums = [0.0; 8];
    for block in vector.as_chunks::<8>().0 {
        sums.iter_mut().zip(block).for_each(|(sum, x)| *sum += x * x);
    }
    sums.iter().sum::<f32>().sqrt()
}

/// The sum of the vectors' directions, each with its weight. A zero vector adds nothing.
pub(crate) fn blend(parts: &[(&Vector, f32)]) -> Vector {
    let mut sum = ZERO;
    for (vector, weight) in parts {
        let scale = weight / length(vector).max(1e-9);
        sum.iter_mut().zip(*vector).for_each(|(sum, x)| *sum += scale * x);
    }
    sum
}

/// A direction in 8 bits per dimension: `levels` times `scale` has length 1, or 0.
pub(crate) struct Quantized {
    pub levels: [i8; DIMENSIONS],
    pub scale: f32,
}

impl Quantized {
    pub fn new(vector: &Vector) -> Self {
        let step = vector.iter().fold(1e-9_f32, |peak, x| peak.max(x.abs())) / 127.0;
        Self { levels: vector.map(|x| (x / step).round_ties_even() as i8), scale: step / length(vector).max(1e-9) }
    }
}

/// The dot product of a query's levels, widened once, with a tool's, stored as two's complement bytes.
#[cfg(target_feature = "simd128")]
#[inline(always)]
pub(crate) fn dot(query: &[i16; DIMENSIONS], tool: &[u8; DIMENSIONS]) -> i32 {
    use core::arch::wasm32::*;
    let mut sums = i32x4_splat(0);
    for (&[a, b, c, d, e, f, g, h], bytes) in query.as_chunks().0.iter().zip(tool.as_chunks().0) {
        let tool = i16x8_extend_low_i8x16(u64x2(u64::from_le_bytes(*bytes), 0));
        sums = i32x4_add(sums, i32x4_dot_i16x8(i16x8(a, b, c, d, e, f, g, h), tool));
    }
    i32x4_extract_lane::<0>(sums)
        + i32x4_extract_lane::<1>(sums)
        + i32x4_extract_lane::<2>(sums)
        + i32x4_extract_lane::<3>(sums)
}

/// The dot product of a query's levels, widened once, with a tool's, stored as two's complement bytes.
#[cfg(not(target_feature = "simd128"))]
pub(crate) fn dot(query: &[i16; DIMENSIONS], tool: &[u8; DIMENSIONS]) -> i32 {
    // It cannot overflow, and a check for that would stop debug builds from using SIMD.
    query.iter().zip(tool).fold(0, |sum, (&q, &t)| sum.wrapping_add(i32::from(q) * i32::from(t.cast_signed())))
}
