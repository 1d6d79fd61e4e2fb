mod own_tools;
mod properties;
mod ranking;
mod wordpiece;

use serde_json::Value;
use toolweir_search::{Indexer, Segment, Table, ToolText};

/// Indexes definitions that may carry their `keywords` with them.
fn index(tools: &[Value], table: Option<Table<'_>>) -> Segment<'static> {
    let mut indexer = Indexer::new(table);
    tools.iter().for_each(|tool| indexer.push(&text(tool), None));
    indexer.finish()
}

fn text(tool: &Value) -> ToolText {
    let json = tool.to_string();
    let definition = toolweir_json::scan(json.as_bytes()).expect("serde writes JSON");
    let keywords = tool["keywords"].as_array().into_iter().flatten().filter_map(Value::as_str);
    ToolText::new(tool["name"].as_str().unwrap_or_default(), definition.root(), keywords)
}

/// A table in which the words of a group mean the same, and nothing like any other group's.
fn table_of(groups: &[&[&str]]) -> Vec<u8> {
    use toolweir_search::{DIMENSIONS, Vocabulary};
    let (mut pieces, mut vectors) = (vec!["[UNK]"], vec![[0.0; DIMENSIONS]]);
    for (group, words) in (1_usize..).zip(groups) {
        // Rows of a Hadamard matrix are orthogonal.
        let row = std::array::from_fn(|column| if (group & column).count_ones() % 2 == 0 { 1.0 } else { -1.0 });
        pieces.extend(*words);
        vectors.extend(words.iter().map(|_| row));
    }
    Table::encode(&Vocabulary::encode(&pieces, 0), vectors)
}
