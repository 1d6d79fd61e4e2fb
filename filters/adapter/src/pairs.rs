//! The ABI's form of a header map: the count, each pair's two lengths, then each text and a zero byte.

use toolweir_mcp::{Field, HeaderSpan, Headers};

pub fn decode(bytes: Vec<u8>) -> Headers {
    let words = bytes.as_chunks().0;
    let number = |word: &[u8; 4]| u32::from_le_bytes(*word) as usize;
    let lengths =
        words.split_first().and_then(|(count, rest)| rest.as_chunks().0.get(..number(count))).unwrap_or_default();
    let mut at = 4 + 8 * lengths.len();
    let mut next = |length| {
        let start = at;
        at += number(length) + 1;
        start..at - 1
    };
    let fields = lengths.iter().map(|[name, value]| HeaderSpan::new(&bytes, next(name), next(value))).collect();
    Headers::from_spans(bytes, fields)
}

pub fn encode(fields: &[Field<'_>]) -> Vec<u8> {
    let texts = || fields.iter().flat_map(|&(name, value)| [name, value]);
    let mut bytes = Vec::with_capacity(4 + texts().map(|text| text.len() + 5).sum::<usize>());
    bytes.extend((fields.len() as u32).to_le_bytes());
    texts().for_each(|text| bytes.extend((text.len() as u32).to_le_bytes()));
    texts().for_each(|text| {
        bytes.extend_from_slice(text);
        bytes.push(0);
    });
    bytes
}
