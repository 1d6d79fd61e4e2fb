//! What the pages and the help texts point at exists.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use clap::CommandFactory;
use jsonpath_rust::JsonPath;
use serde_json::{Map, Value};
use toolweir::Cli;
use toolweir_compiler::config::Config;
use toolweir_toolchain::workspace;

use super::pages::Page;
use super::{assert_all, shell};

const SOURCE_FOLDERS: [&str; 7] = ["core/", "dev/", "envoy/", "filters/", "host-test/", "playground/", "tool/"];

#[test]
fn links_lead_to_files_and_headings() {
    let pages = Page::all();
    let links = pages.iter().flat_map(|page| page.links.iter().map(move |link| (page, link)));
    let local = links.filter(|(_, link)| !link.starts_with("https://"));
    assert_all(local.map(|(page, link)| (format!("{}: {link}", page.path), resolves(&pages, page, link))));
    for page in &pages[1..] {
        assert!(pages[0].links.contains(&page.path), "the README does not list {}", page.path);
    }
}

fn resolves(pages: &[Page], from: &Page, link: &str) -> Result<()> {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let own = workspace().join(&from.path);
    let target = if file.is_empty() { own } else { own.with_file_name(file) }.canonicalize()?;
    if anchor.is_empty() {
        return Ok(());
    }
    let page = pages.iter().find(|page| target.ends_with(&page.path)).context("it is not a page")?;
    // As GitHub makes them.
    let anchor_of = |heading: &String| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    ensure!(page.headings.iter().map(anchor_of).any(|other| other == anchor), "there is no such heading");
    Ok(())
}

#[test]
fn commands_options_and_source_files_in_the_text_exist() {
    let (pages, cli) = (Page::all(), Cli::command());
    let spans = pages.iter().flat_map(|page| page.code_spans.iter().map(move |span| (page, span)));
    assert_all(spans.map(|(page, span)| (format!("{}: `{span}`", page.path), exists(&cli, span))));
}

fn exists(cli: &clap::Command, span: &str) -> Result<()> {
    let words: Vec<_> = span.split(' ').collect();
    let command = match words[..] {
        [path] if SOURCE_FOLDERS.iter().any(|folder| path.starts_with(folder)) => {
            return Ok(workspace().join(path).metadata().map(drop)?);
        }
        ["toolweir", name, ..] => Some(cli.find_subcommand(name).context("there is no such command")?),
        _ => cli.find_subcommand(words[0]),
    };
    let Some(command) = command else { return Ok(()) };
    for option in words.iter().filter_map(|word| word.strip_prefix("--")) {
        ensure!(command.get_arguments().any(|known| known.get_long() == Some(option)), "there is no --{option}");
    }
    Ok(())
}

#[test]
fn every_key_of_the_config_is_in_the_manual() {
    let (pages, schema) = (Page::all(), Config::json_schema());
    let code = pages.iter().flat_map(|page| page.code_spans.iter().chain(page.blocks.iter().map(|block| &block.text)));
    let words: BTreeSet<_> = code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let tables = schema.query("$..properties").unwrap().into_iter().filter_map(Value::as_object);
    let keys = tables.flat_map(Map::keys).map(|key| key.trim_start_matches('$'));
    assert_all(keys.map(|key| (key.to_owned(), words.get(key).map(drop).context("no page names this key"))));
}

#[test]
fn the_examples_in_help_texts_parse() {
    let cli = Cli::command();
    let texts = cli.get_subcommands().chain([&cli]).filter_map(clap::Command::get_after_help);
    let examples = texts.map(|text| format!("{text}\n").replace("\\\n", " ")).collect::<String>();
    let lines = examples.lines().filter(|line| line.starts_with("  toolweir "));
    let parses = |line| shell::commands(line)?.iter().try_for_each(|words| shell::parses(words));
    assert_all(lines.map(|line| (line.to_owned(), parses(line))));
}
