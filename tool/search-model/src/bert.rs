//! BERT's forward pass (Devlin et al., 2019), on weights named as Hugging Face's `BertModel` names them.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, s};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::files;

#[derive(Deserialize)]
pub(crate) struct Shape {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    pub max_position_embeddings: usize,
    layer_norm_eps: f32,
    type_vocab_size: usize,
    pub vocab_size: usize,
}

pub(crate) struct Bert {
    words: Array2<f32>,
    /// With the first token type's embedding added.
    positions: Array2<f32>,
    norm: Norm,
    layers: Vec<Layer>,
    heads: usize,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    intermediate: Linear,
    output: Linear,
    output_norm: Norm,
}

struct Linear {
    weight: Array2<f32>,
    bias: Array1<f32>,
}

struct Norm {
    weight: Array1<f32>,
    bias: Array1<f32>,
    epsilon: f32,
}

impl Bert {
    pub fn load(shape: &Shape, tensors: &SafeTensors<'_>) -> Result<Self> {
        let (hidden, wide, heads) = (shape.hidden_size, shape.intermediate_size, shape.num_attention_heads);
        if hidden == 0
            || !hidden.is_multiple_of(heads)
            || shape.type_vocab_size == 0
            || shape.max_position_embeddings < 3
        {
            return Err(Error::Unsupported("the sizes in its config do not fit together".to_owned()));
        }
        let weights = Weights { tensors, shape };
        let layer = |number| {
            let name = |part| format!("encoder.layer.{number}.{part}");
            Ok(Layer {
                query: weights.linear(&name("attention.self.query"), hidden, hidden)?,
                key: weights.linear(&name("attention.self.key"), hidden, hidden)?,
                value: weights.linear(&name("attention.self.value"), hidden, hidden)?,
                attention_output: weights.linear(&name("attention.output.dense"), hidden, hidden)?,
                attention_norm: weights.norm(&name("attention.output.LayerNorm"))?,
                intermediate: weights.linear(&name("intermediate.dense"), hidden, wide)?,
                output: weights.linear(&name("output.dense"), wide, hidden)?,
                output_norm: weights.norm(&name("output.LayerNorm"))?,
            })
        };
        let embeddings = |kind, rows| weights.matrix(&format!("embeddings.{kind}_embeddings.weight"), rows, hidden);
        Ok(Self {
            words: embeddings("word", shape.vocab_size)?,
            positions: embeddings("position", shape.max_position_embeddings)?
                + embeddings("token_type", shape.type_vocab_size)?.row(0),
            norm: weights.norm("embeddings.LayerNorm")?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            heads,
        })
    }

    pub fn width(&self) -> usize {
        self.words.ncols()
    }

    /// One row per token. The sequences lie end to end, so none needs padding.
    pub fn forward(&self, sequences: &[Vec<u32>]) -> Array2<f32> {
        let mut states = Array2::zeros((sequences.iter().map(Vec::len).sum(), self.width()));
        let tokens = sequences.iter().flat_map(|ids| ids.iter().enumerate());
        for (mut state, (position, &id)) in states.rows_mut().into_iter().zip(tokens) {
            state += &self.words.row(id as usize);
            state += &self.positions.row(position);
        }
        let mut states = self.norm.apply(states);
        for layer in &self.layers {
            let context = layer.attend(&states, sequences, self.heads);
            states = layer.attention_norm.apply(layer.attention_output.apply(&context) + states);
            let widened = layer.intermediate.apply(&states).mapv_into(gelu);
            states = layer.output_norm.apply(layer.output.apply(&widened) + states);
        }
        states
    }
}

impl Layer {
    fn attend(&self, states: &Array2<f32>, sequences: &[Vec<u32>], heads: usize) -> Array2<f32> {
        let [queries, keys, values] = [&self.query, &self.key, &self.value].map(|linear| linear.apply(states));
        let head_width = states.ncols() / heads;
        let mut context = Array2::zeros(states.raw_dim());
        let mut start = 0;
        for length in sequences.iter().map(Vec::len) {
            for head in 0..heads {
                let part = s![start..start + length, head * head_width..(head + 1) * head_width];
                attend_one_head(queries.slice(part), keys.slice(part), values.slice(part), context.slice_mut(part));
            }
            start += length;
        }
        context
    }
}

type View<'a> = ArrayView2<'a, f32>;

fn attend_one_head(queries: View<'_>, keys: View<'_>, values: View<'_>, mut context: ArrayViewMut2<'_, f32>) {
    let mut attention = queries.dot(&keys.t()) / (keys.ncols() as f32).sqrt();
    for mut row in attention.rows_mut() {
        let peak = row.fold(f32::MIN, |peak, &x| peak.max(x));
        row.mapv_inplace(|x| (x - peak).exp());
        row /= row.sum();
    }
    general_mat_mul(1.0, &attention, &values, 0.0, &mut context);
}

impl Linear {
    fn apply(&self, input: &Array2<f32>) -> Array2<f32> {
        let mut output = Array2::zeros((input.nrows(), self.bias.len())) + &self.bias;
        general_mat_mul(1.0, input, &self.weight.t(), 1.0, &mut output);
        output
    }
}

impl Norm {
    fn apply(&self, mut states: Array2<f32>) -> Array2<f32> {
        for mut row in states.rows_mut() {
            let width = row.len() as f32;
            row -= row.sum() / width;
            row *= (row.dot(&row) / width + self.epsilon).sqrt().recip();
            row *= &self.weight;
            row += &self.bias;
        }
        states
    }
}

/// With `erf` by Abramowitz and Stegun 7.1.28, which is good to 3e-7 and has no `exp`, so it vectorises.
fn gelu(x: f32) -> f32 {
    const COEFFICIENTS: [f32; 7] =
        [4.306_38e-5, 2.765_672e-4, 1.520_143e-4, 9.270_527e-3, 4.228_201e-2, 7.052_308e-2, 1.0];
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let polynomial = COEFFICIENTS.iter().fold(0.0, |sum, coefficient| sum * z + coefficient);
    let erf = 1.0 - polynomial.powi(16).recip();
    0.5 * (x + x.abs() * erf)
}

struct Weights<'a> {
    tensors: &'a SafeTensors<'a>,
    shape: &'a Shape,
}

impl Weights<'_> {
    fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor =
            self.tensors.tensor(name).ok().filter(|found| found.dtype() == Dtype::F32 && found.shape() == shape);
        let missing = || Error::Unsupported(format!("its weights have no 32-bit tensor `{name}` of shape {shape:?}"));
        tensor.map(|tensor| files::floats(tensor.data())).ok_or_else(missing)
    }

    fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Array2<f32>> {
        let floats = self.floats(name, &[rows, columns])?;
        Ok(Array2::from_shape_vec((rows, columns), floats).expect("safetensors checks data against its shape"))
    }

    fn linear(&self, name: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        Ok(Linear {
            weight: self.matrix(&format!("{name}.weight"), outputs, inputs)?,
            bias: self.floats(&format!("{name}.bias"), &[outputs])?.into(),
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        let part = |part| self.floats(&format!("{name}.{part}"), &[self.shape.hidden_size]).map(Array1::from);
        Ok(Norm { weight: part("weight")?, bias: part("bias")?, epsilon: self.shape.layer_norm_eps })
    }
}
