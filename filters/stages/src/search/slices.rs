//! Indexing an MCP server's tools without keeping a worker from its other requests.

use toolweir_backends::{List, ListEntry};
use toolweir_json::scan_reply;
use toolweir_runtime::Io;
use toolweir_seal::Digest;
use toolweir_search::{Indexer, Keywords, Segment, Table, ToolText};

/// Returns once all of `list` is in its index. Slices that are done stay, even if this client leaves.
pub async fn complete_index(io: &Io, list: &List, table: Option<Table<'_>>, keywords: &Keywords) {
    let left = || {
        let done: usize = list.search_index.borrow().iter().map(Segment::tools).sum();
        list.entries.get(done..).filter(|left| !left.is_empty())
    };
    while left().is_some() {
        let Some(_leading) = io.lead(Digest::of(&[b"search", &list.digest.0])).await else { continue };
        while let Some(entries) = left() {
            list.search_index.borrow_mut().push(first_slice(entries, table, keywords));
            io.pause().await;
        }
    }
}

fn first_slice(entries: &[ListEntry], table: Option<Table<'_>>, keywords: &Keywords) -> Segment<'static> {
    let mut indexer = Indexer::new(table);
    for entry in entries {
        let keywords = keywords.of(&entry.name);
        let definition = scan_reply(entry.full_definition().as_bytes(), ToolText::SCAN_DEPTH);
        // Even a tool that cannot be read takes its position.
        let text = definition.map(|definition| ToolText::new(&entry.name, definition.root(), keywords));
        indexer.push(&text.unwrap_or_default(), None);
        if indexer.is_full() {
            break;
        }
    }
    indexer.finish()
}
