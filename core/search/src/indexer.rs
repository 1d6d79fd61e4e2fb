//! Building a segment.

use std::collections::BTreeSet;

use crate::key::{Key, Role};
use crate::segment::{FIELDS, View, posting};
use crate::vector::{DIMENSIONS, Quantized, Vector, ZERO, blend};
use crate::words::{for_each_word, stem};
use crate::{Segment, Table, ToolText};

/// The work in one slice, counted in words.
const SLICE: usize = 4096;
/// What a tool costs besides its words.
const TOOL_OVERHEAD: usize = 8;
/// A description starts with what the tool does and goes on to caveats, so later words count for less.
const HALF_WEIGHT_POSITION: f32 = 20.0;

pub struct Indexer<'a> {
    table: Option<Table<'a>>,
    /// Key, tool and field.
    occurrences: Vec<(Key, u32, u8)>,
    lengths: Vec<[u8; FIELDS]>,
    vectors: Vec<[u8; DIMENSIONS]>,
    scales: Vec<[u8; 4]>,
    id_patterns: BTreeSet<String>,
}

impl<'a> Indexer<'a> {
    /// Without a table, the tools are found by their words alone.
    pub fn new(table: Option<Table<'a>>) -> Self {
        Self {
            table,
            occurrences: Vec::new(),
            lengths: Vec::new(),
            vectors: Vec::new(),
            scales: Vec::new(),
            id_patterns: BTreeSet::new(),
        }
    }

    /// Adds the next tool. `meaning` is a transformer's reading of its [`ToolText::passage`], if there is one.
    pub fn push(&mut self, text: &ToolText, meaning: Option<&Vector>) {
        let tool = self.lengths.len() as u32;
        let [name, keywords, description, parameters] =
            [&text.name, &text.keywords, &text.description, &text.parameters];
        let fields = [(0, name), (1, keywords), (2, description), (3, parameters)]
            .map(|(field, words)| self.read_field(tool, field, words));
        self.lengths.push(fields.each_ref().map(|(length, _)| *length));

        let name = Key::of_identifier(Role::ToolName, name);
        let parameters = text.parameter_names.iter().map(|name| Key::of_identifier(Role::ParameterName, name));
        let patterns = text.id_patterns.iter().map(|pattern| Key::new(Role::IdPattern, pattern));
        self.occurrences.extend(parameters.chain(patterns).chain([name]).map(|key| (key, tool, 0)));
        self.id_patterns.extend(text.id_patterns.iter().cloned());

        if self.table.is_some() {
            let [name, keywords, description, parameters] = fields.each_ref().map(|(_, vector)| vector);
            let purpose = blend(&[(name, 0.5), (keywords, 0.3), (description, 1.0)]);
            let of_words = blend(&[(&purpose, 1.0), (parameters, 0.7)]);
            let quantized = Quantized::new(&blend(&[(&of_words, 1.0), (meaning.unwrap_or(&ZERO), 1.0)]));
            self.vectors.push(quantized.levels.map(i8::cast_unsigned));
            self.scales.push(quantized.scale.to_le_bytes());
        }
    }

    /// Whether a worker should [`finish`](Self::finish) this segment and attend to other requests before the next.
    pub fn is_full(&self) -> bool {
        self.occurrences.len() + TOOL_OVERHEAD * self.lengths.len() >= SLICE
    }

    pub fn finish(mut self) -> Segment<'static> {
        self.occurrences.sort_unstable_by_key(|&(key, tool, _)| (key, tool));
        let mut keys = Vec::new();
        let mut starts = Vec::new();
        let mut postings = Vec::new();
        for in_one_tool in self.occurrences.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let Some(&(key, tool, _)) = in_one_tool.first() else { continue };
            if keys.last() != Some(&key.to_bytes()) {
                keys.push(key.to_bytes());
                starts.push((postings.len() as u32).to_le_bytes());
            }
            let count = |field| saturated(in_one_tool.iter().filter(|found| usize::from(found.2) == field).count());
            postings.push(posting(tool, std::array::from_fn(count)));
        }
        starts.push((postings.len() as u32).to_le_bytes());
        let view = View {
            keys: &keys,
            starts: &starts,
            postings: &postings,
            lengths: &self.lengths,
            vectors: &self.vectors,
            scales: &self.scales,
            id_patterns: &Vec::from_iter(self.id_patterns).join("\n"),
        };
        view.to_segment()
    }

    /// Records a field's words, and returns their number and the sum of their vectors.
    fn read_field(&mut self, tool: u32, field: u8, text: &str) -> (u8, Vector) {
        let before = self.occurrences.len();
        let mut sum = ZERO;
        let mut ids = Vec::new();
        for_each_word(text, |word| {
            self.occurrences.push((stem(word), tool, field));
            if let Some(table) = &self.table {
                let position = (self.occurrences.len() - before) as f32;
                table.add_word(word, 1.0 / (1.0 + position / HALF_WEIGHT_POSITION), &mut sum, &mut ids);
            }
        });
        (saturated(self.occurrences.len() - before), sum)
    }
}

fn saturated(count: usize) -> u8 {
    count.try_into().unwrap_or(u8::MAX)
}
