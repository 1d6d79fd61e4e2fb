//! Runs the examples of `README.md` and `docs/`, which it reads from the pages. The words after a block's opening fence
//! choose its rule in [`check`], and a block with no rule fails.
//!
//! Examples work on the files in `files/`. In what a page shows as output, `…` stands for any text.

mod configs;
mod folder;
mod messages;
mod mocks;
mod pages;
mod references;
mod rust;
mod shell;

use anyhow::{Result, bail};
use toolweir_compiler::module::Kind;

use self::mocks::Mocks;
use self::pages::{Block, Page};

fn check(page: &Page, block: &Block, mocks: &Mocks) -> Result<()> {
    match block.kind.as_str() {
        "yaml" | "yaml with-identity" => configs::compiles(page, block),
        "json plugin-config" => configs::starts_a_module(page, block, Kind::Gateway),
        "json guard-config" => configs::starts_a_module(page, block, Kind::Guard),
        "sh" | "console" => shell::runs(page, block, mocks),
        "http" => messages::is_answered_as_shown(page, block, mocks),
        "json access-log" => messages::is_logged(block, "json"),
        "text access-log" => messages::is_logged(block, "text"),
        "rust" => rust::stands_in_a_test(block),
        "toml" => rust::is_a_manifest(block),
        "text diagram" => Ok(()),
        other => bail!("no rule in {} runs a block marked `{other}`", file!()),
    }
}

#[track_caller]
fn assert_all(outcomes: impl IntoIterator<Item = (String, Result<()>)>) {
    let outcomes: Vec<_> = outcomes.into_iter().collect();
    assert!(!outcomes.is_empty(), "nothing was checked");
    let failure = |(place, outcome): (String, Result<()>)| Some(format!("{place}: {:#}\n", outcome.err()?));
    let failures: String = outcomes.into_iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "\n{failures}");
}

#[test]
fn every_example_does_what_its_page_shows() {
    let (pages, mocks) = (Page::all(), Mocks::start());
    let blocks = pages.iter().flat_map(|page| page.blocks.iter().map(move |block| (page, block)));
    assert_all(blocks.map(|(page, block)| {
        let place = format!("{}:{}", page.path, block.line);
        // For a failure that is a panic.
        println!("checking {place}");
        (place, check(page, block, &mocks))
    }));
}
