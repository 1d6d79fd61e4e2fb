//! The commands that start no proxy.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::{Served, toolweir};
use toolweir_testkit::{Answer, Rest};

use crate::support::{folder_with, outcome_of, stdout_of};

const BOOKS: &str = include_str!("../../dev/demo/books.yaml");

fn run(folder: &TempDir, line: &str) -> (i32, String) {
    outcome_of(toolweir().args(line.split(' ')).current_dir(folder).env("BOOKS_TOKEN", "s3cr3t-t0ken"))
}

fn files_under(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            files.extend(files_under(&entry.path()).into_iter().map(|(inner, bytes)| (name.join(inner), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    files
}

#[test]
fn tools_are_listed_as_a_table_and_as_json() {
    let folder = folder_with(&[("books.yaml", BOOKS)]);
    let (_, table) = run(&folder, "tools books.yaml");
    assert!(table.lines().any(|row| row.starts_with("getBook ") && row.ends_with(" GET /books/{id}")), "{table}");
    assert!(table.contains("4 tools, about "), "{table}");
    let listed: Value = serde_json::from_str(&run(&folder, "tools books.yaml --json").1).unwrap();
    assert_eq!(listed["tools"][1]["inputSchema"]["required"], json!(["title", "author"]));
}

#[test]
fn a_document_may_be_given_by_url_and_is_fetched_once() {
    let site = Served::start(Rest::always(Answer::bytes(200, "application/yaml", BOOKS)));
    assert!(stdout_of(toolweir().args(["tools", &format!("{}/books.yaml", site.url())])).contains("4 tools"));
    assert_eq!(site.seen().len(), 1);
}

#[test]
fn diff_fails_only_on_a_change_that_breaks_callers() {
    let fewer = "backends: {books: {openapi: books.yaml, exclude: {methods: [delete]}}}";
    let off = "{backends: {books: {openapi: books.yaml}, notes: {mcp: 'http://notes'}}, disabled: {tools: ['add*']}}";
    let folder = folder_with(&[("books.yaml", BOOKS), ("fewer.yaml", fewer), ("off.yaml", off)]);
    fs::write(folder.path().join("saved.json"), run(&folder, "tools books.yaml --json").1).unwrap();
    let cases = [
        ("saved.json books.yaml", 0, "0 changes"),
        ("fewer.yaml books.yaml", 0, "removeBook"),
        ("saved.json fewer.yaml", 1, "removeBook: removed (breaking)\n"),
        ("books.yaml off.yaml", 1, "addBook: removed"),
        ("off.yaml off.yaml", 0, "the tools of the MCP server `notes` are left out"),
        ("books.yaml absent.yaml", 2, "absent.yaml"),
    ];
    for (files, expected_code, expected_text) in cases {
        let (code, printed) = run(&folder, &format!("diff {files}"));
        assert!(code == expected_code && printed.contains(expected_text), "{files}: {code} {printed}");
    }
}

#[test]
fn a_build_is_the_same_anywhere_and_holds_no_secret() {
    let config = "backends: {books: {openapi: books.yaml, url: 'https://books.test', credentials: {bearer: {env: BOOKS_TOKEN}}}}";
    for host in ["envoy", "higress", "istio", "envoy-gateway"] {
        let [first, second] = [(); 2].map(|()| {
            let folder = folder_with(&[("books.yaml", BOOKS), ("toolweir.yaml", config)]);
            let (code, printed) = run(&folder, &format!("build toolweir.yaml --for {host} --out out"));
            assert!(code == 0 && printed.contains("must hold: BOOKS_TOKEN\n"), "{printed}");
            files_under(&folder.path().join("out"))
        });
        assert!(first.contains_key(Path::new("plugin.wasm")) && first == second, "{host}");
        assert!(!first.values().any(|bytes| String::from_utf8_lossy(bytes).contains("s3cr3t")), "{host}");
    }
}

#[test]
fn a_problem_is_one_line_that_names_its_cause() {
    let needs_secret =
        "backends: {notes: {mcp: 'http://127.0.0.1:1', credentials: {bearer: {env: TOOLWEIR_TEST_UNSET}}}}";
    let holds_secret = "backends: {notes: {mcp: 'http://127.0.0.1:1', credentials: {bearer: s3cr3t}}}";
    let folder = folder_with(&[
        ("books.yaml", BOOKS),
        ("typo.yaml", "\nbackend: {}"),
        ("secret.yaml", needs_secret),
        ("literal.yaml", holds_secret),
    ]);
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let serve = "run books.yaml --url http://127.0.0.1:1 --envoy";
    let cases = [
        ("tools absent.yaml".to_owned(), "absent.yaml: No such file"),
        ("tools typo.yaml".to_owned(), "typo.yaml:2:1: unknown key `backend`"),
        ("tools literal.yaml".to_owned(), "a config holds no secret; name its variable"),
        ("tools books.yaml --endpoint /mcp".to_owned(), "there are no `endpoints`"),
        ("build books.yaml --out out --hostname mcp.test".to_owned(), "Envoy has no use for --hostname"),
        ("build books.yaml --out out --for higress --gateway public".to_owned(), "Higress has no use for --gateway"),
        ("build books.yaml --out out".to_owned(), "names no server"),
        (
            "build secret.yaml --out out --for istio --listen 80".to_owned(),
            "Istio owns its listeners and cannot honour `listen`",
        ),
        ("run secret.yaml --envoy /bin/false".to_owned(), "TOOLWEIR_TEST_UNSET, which is not set"),
        (format!("{serve} absent"), "there is no Envoy at absent"),
        (format!("{serve} /bin/false --listen {port}"), "Address already in use"),
        (format!("{serve} /bin/false --listen 0"), "Envoy stopped"),
    ];
    for (line, cause) in cases {
        let (code, printed) = run(&folder, &line);
        assert!(code == 1 && printed.lines().count() == 1 && printed.contains(cause), "{line}: {code} {printed}");
    }
}

#[test]
fn each_key_is_new_and_usable() {
    let [first, second] = [(); 2].map(|()| stdout_of(toolweir().arg("key")));
    assert_ne!(first, second);
    assert!(toolweir_seal::Keys::parse(&format!("{},{}", first.trim(), second.trim())).is_ok());
}

#[test]
fn completions_know_the_commands_and_their_options() {
    for shell in ["bash", "zsh", "fish"] {
        let script = stdout_of(toolweir().args(["completions", shell]));
        assert!(script.contains("reloadable") && script.contains("envoy-gateway"), "{shell}");
    }
}
