//! A query, `%%`, and a tool's definition: ranking is the same however the tools are sliced, and yields each once.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use toolweir_json::scan_reply;
use toolweir_search::{Baked, DIMENSIONS, Indexer, Segment, Table, ToolText, Vocabulary, rank};

use crate::halves;

static TABLE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let pieces = ["[UNK]", "pet", "##s", "list", "order", "天"];
    let vectors =
        (0..pieces.len()).map(|row| -> [f32; DIMENSIONS] { std::array::from_fn(|at| (at % (row + 1)) as f32) });
    Table::encode(&Vocabulary::encode(&pieces, 0), vectors)
});

pub fn check(input: &[u8]) {
    let (query, definition) = halves(input);
    let query = String::from_utf8_lossy(query);
    let table = Table::open(&TABLE);
    let known = br#"{"description": "Lists the pets of an order. \u5929\u6c14"}"#;
    let texts = [&known[..], definition].into_iter().filter_map(|json| {
        let definition = scan_reply(json, ToolText::SCAN_DEPTH).ok()?;
        let name = definition.root().get("name").map_or("listPets".into(), |name| name.text());
        Some(ToolText::new(&name, definition.root(), ["vpc-*"]))
    });
    let texts: Vec<_> = texts.collect();
    let index = |texts: &[ToolText]| -> Segment<'static> {
        let mut indexer = Indexer::new(table);
        texts.iter().for_each(|text| indexer.push(text, None));
        indexer.finish()
    };

    let found: Vec<_> = rank(&query, table, &[&index(&texts)]).collect();
    assert!(found.iter().all(|&tool| tool < texts.len()) && BTreeSet::from_iter(&found).len() == found.len());
    let slices: Vec<_> = texts.chunks(1).map(index).collect();
    assert!(rank(&query, table, &Vec::from_iter(&slices)).eq(found));
    if let Some(Baked { table, segment }) = Baked::open(input) {
        assert!(rank("pets", table, &[&segment]).all(|tool| tool < segment.tools()));
    }
}
