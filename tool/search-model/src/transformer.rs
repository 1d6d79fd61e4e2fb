//! A sentence transformer in a folder: token ids in, one vector per text out.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, thread};

use indicatif::ProgressBar;
use ndarray::{Array2, ArrayViewMut2, Axis, s};
use safetensors::SafeTensors;
use serde::Deserialize;
use serde_json::Value;
use toolweir_search::Vocabulary;

use crate::bert::{Bert, Shape};
use crate::error::{Error, Result, at};
use crate::files::{CONFIG, POOLING, TOKENIZER, WEIGHTS, read_json};

/// A text is cut here, markers included. Sentence transformers are trained on about this much.
const MAX_TOKENS: usize = 128;
/// Enough to keep the matrix kernels busy, and few enough to stay in the processor's cache.
const BATCH_TOKENS: usize = 768;

/// Everything but the weights.
pub(crate) struct Description {
    shape: Shape,
    /// By id.
    pub pieces: Vec<String>,
    /// An encoded [`Vocabulary`].
    pub vocabulary: Vec<u8>,
    start_marker: u32,
    end_marker: u32,
    pools_first_token: bool,
}

impl Description {
    pub fn read(folder: &Path) -> Result<Self> {
        let (config, tokenizer): (Value, Value) =
            (read_json(&folder.join(CONFIG))?, read_json(&folder.join(TOKENIZER))?);
        require(&config, "/model_type", "bert")?;
        require(&config, "/hidden_act", "gelu")?;
        require(&tokenizer, "/normalizer/type", "BertNormalizer")?;
        require(&tokenizer, "/normalizer/lowercase", true)?;
        require(&tokenizer, "/model/continuing_subword_prefix", "##")?;
        let shape = Shape::deserialize(&config).map_err(at(&folder.join(CONFIG)))?;
        let ids =
            BTreeMap::<String, u32>::deserialize(&tokenizer["model"]["vocab"]).map_err(at(&folder.join(TOKENIZER)))?;
        let id = |piece| ids.get(piece).copied().ok_or_else(|| Error::Unsupported(format!("it has no token {piece}")));
        let mut pieces = vec![String::new(); ids.len().min(shape.vocab_size)];
        for (piece, &id) in &ids {
            let outside = || Error::Unsupported(format!("token {id} lies outside its vocabulary"));
            piece.clone_into(pieces.get_mut(id as usize).ok_or_else(outside)?);
        }
        let pooling = folder.join(POOLING);
        Ok(Self {
            vocabulary: Vocabulary::encode(&pieces, id("[UNK]")?),
            start_marker: id("[CLS]")?,
            end_marker: id("[SEP]")?,
            pools_first_token: pooling.exists() && read_json::<Value>(&pooling)?["pooling_mode_cls_token"] == true,
            shape,
            pieces,
        })
    }
}

fn require(document: &Value, pointer: &str, wanted: impl Into<Value>) -> Result<()> {
    let (found, wanted) = (document.pointer(pointer).unwrap_or(&Value::Null), wanted.into());
    if *found == wanted { Ok(()) } else { Err(Error::Unsupported(format!("{pointer} is {found}, not {wanted}"))) }
}

pub struct Transformer {
    pub(crate) description: Description,
    bert: Bert,
}

impl Transformer {
    pub fn load(folder: &Path) -> Result<Self> {
        let description = Description::read(folder)?;
        let path = folder.join(WEIGHTS);
        let bytes = fs::read(&path).map_err(at(&path))?;
        let bert = Bert::load(&description.shape, &SafeTensors::deserialize(&bytes).map_err(at(&path))?)?;
        Ok(Self { description, bert })
    }

    /// The length of its vectors.
    pub fn width(&self) -> usize {
        self.bert.width()
    }

    pub fn tokenize(&self, text: &str) -> Vec<u32> {
        Vocabulary::open(&self.description.vocabulary).expect("it was just encoded").tokenize(text)
    }

    /// One row for each list of token ids, computed on every core. `bar` counts them.
    pub fn embed(&self, texts: &[Vec<u32>], bar: &ProgressBar) -> Array2<f32> {
        let Description { start_marker, end_marker, ref shape, .. } = self.description;
        let room = MAX_TOKENS.min(shape.max_position_embeddings) - 2;
        let mark = |ids: &Vec<u32>| [&[start_marker], &ids[..ids.len().min(room)], &[end_marker]].concat();
        let sequences: Vec<Vec<u32>> = texts.iter().map(mark).collect();
        let batch = BATCH_TOKENS / sequences.iter().map(Vec::len).max().unwrap_or(1);
        let mut vectors = Array2::zeros((texts.len(), self.width()));
        let batches = Mutex::new(sequences.chunks(batch).zip(vectors.axis_chunks_iter_mut(Axis(0), batch)));
        let next_batch = || batches.lock().ok()?.next();
        thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
                scope.spawn(|| {
                    while let Some((sequences, vectors)) = next_batch() {
                        self.pool(sequences, vectors);
                        bar.inc(sequences.len() as u64);
                    }
                });
            }
        });
        vectors
    }

    fn pool(&self, sequences: &[Vec<u32>], mut vectors: ArrayViewMut2<'_, f32>) {
        let states = self.bert.forward(sequences);
        let mut start = 0;
        for (sequence, mut vector) in sequences.iter().zip(vectors.rows_mut()) {
            let pooled = if self.description.pools_first_token { 1 } else { sequence.len() };
            vector.assign(&(states.slice(s![start..start + pooled, ..]).sum_axis(Axis(0)) / pooled as f32));
            start += sequence.len();
        }
    }
}
