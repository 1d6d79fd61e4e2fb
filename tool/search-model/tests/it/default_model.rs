//! These download the default model into the user's cache, once.

use std::path::PathBuf;

use indicatif::ProgressBar;
use serde_json::json;
use toolweir_search::{Indexer, Table, ToolText, rank};
use toolweir_search_model::{Hub, Model, Transformer};

fn folders() -> (PathBuf, PathBuf) {
    let cache = toolweir_toolchain::cache_dir().expect("there is a home folder");
    (
        Hub::from_environment().fetch("sentence-transformers/all-MiniLM-L6-v2", &cache).expect("the hub has the model"),
        cache,
    )
}

/// The ids are from Hugging Face's `tokenizers`, and every 96th dimension from ONNX Runtime.
#[test]
fn the_transformer_agrees_with_the_reference() {
    let transformer = Transformer::load(&folders().0).unwrap();
    let texts = ["Créate a pull-request for kubectl, 天気!", "refund"].map(|text| transformer.tokenize(text));
    assert_eq!(texts[0], [3443, 1037, 4139, 1011, 5227, 2005, 13970, 4783, 6593, 2140, 1010, 1811, 100, 999]);
    assert_eq!(texts[1], [25416, 8630]);
    let reference = [[-0.3148, 0.0235, 0.0745, 0.3721], [-0.6027, 0.0894, -0.9176, -0.1010]];
    for (vector, reference) in transformer.embed(&texts, &ProgressBar::hidden()).rows().into_iter().zip(reference) {
        let close = vector.iter().step_by(96).zip(reference).all(|(ours, theirs)| (ours - theirs).abs() < 1e-3);
        assert!(close, "{vector} is not like {reference:?}");
    }
}

#[test]
fn the_distilled_table_finds_tools_by_meaning() {
    let cases = [
        ("Gives the weather forecast", "will it rain or snow tomorrow?"),
        ("Plays music", "put on a song by my favourite band"),
        ("Refunds a payment", "the customer wants their money back"),
        ("Books a flight", "I need a plane to Lisbon"),
        ("Finds a doctor", "where is the nearest physician"),
        ("查询数据库的备份", "数据库备份在哪里"),
    ];
    let (folder, cache) = folders();
    let model = Model::open(&folder, &cache).unwrap();
    let texts = cases.map(|(description, _)| {
        let definition = json!({ "description": description }).to_string();
        ToolText::new("", toolweir_json::scan(definition.as_bytes()).unwrap().root(), [])
    });
    let meanings = model.read(&texts.each_ref().map(ToolText::passage)).unwrap();
    let table = model.into_table();
    let table = Table::open(&table);
    for read_offline in [false, true] {
        let mut indexer = Indexer::new(table);
        texts.iter().zip(&meanings).for_each(|(text, meaning)| indexer.push(text, read_offline.then_some(meaning)));
        let segment = indexer.finish();
        for (position, (_, query)) in cases.iter().enumerate() {
            assert_eq!(rank(query, table, &[&segment]).next(), Some(position), "{query}");
        }
    }
}
