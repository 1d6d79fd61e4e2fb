//! `toolweir enrich` against a mock of the chat completions API.

use std::fs;
use std::sync::Mutex;

use serde_json::{Value, json};
use tempfile::TempDir;
use toolweir_testkit::net::{Served, toolweir};
use toolweir_testkit::{Answer, Rest};

use crate::support::{folder_with, outcome_of, stdout_of};

const DOCUMENT: &str = r#"
openapi: 3.2.0
info: {title: Shop, version: "1"}
paths:
  /a/{id}:
    get: {operationId: bare}
    post: {operationId: described, description: The author's words.}
    put: {operationId: complete, description: Complete., x-keywords: [own]}
  /o'clock:
    additionalOperations: {PURGE: {operationId: odd, summary: Odd}}
"#;

fn project() -> TempDir {
    let config = "{backends: {shop: {openapi: api.yaml, overlays: [enriched.overlay.yaml]}}, search_model: none}";
    folder_with(&[("api.yaml", DOCUMENT), ("toolweir.yaml", config)])
}

fn completion(text: &str) -> Answer {
    Answer::json(200, &json!({ "choices": [{ "message": { "content": text } }] }))
}

fn good() -> Answer {
    completion(
        "Here {it} is:\n```json\n{\"description\": \"Says: \\\"no\\\" # 好\\n- x\", \"keywords\": [\"zebra\", \"*\"]}\n```",
    )
}

/// Gives these answers in turn, and then good ones.
fn model(answers: Vec<Answer>) -> Served<Rest> {
    let answers = Mutex::new(answers.into_iter());
    Served::start(Rest::new(move |_| answers.lock().unwrap().next().unwrap_or_else(good)))
}

fn enrich(folder: &TempDir, model: &Served<Rest>) -> (bool, String) {
    let mut command = toolweir();
    command.current_dir(folder).env("OPENAI_API_KEY", "sk-secret");
    command.args([
        "enrich",
        "api.yaml",
        "--jobs",
        "1",
        "--model",
        "small",
        "--base-url",
        &format!("{}/v1", model.url()),
    ]);
    let (code, printed) = outcome_of(&mut command);
    (code == 0, printed)
}

fn found(folder: &TempDir, query: &str) -> Value {
    let json = stdout_of(toolweir().current_dir(folder).args(["search", "toolweir.yaml", query, "--json"]));
    let mut tools = serde_json::from_str::<Value>(&json).unwrap()["tools"].take();
    tools
        .as_array_mut()
        .unwrap()
        .iter()
        .map(|tool| (tool["name"].as_str().unwrap(), tool["description"].clone()))
        .collect()
}

#[test]
fn the_overlay_fills_only_what_is_missing() {
    let (folder, model) = (project(), model(vec![Answer::empty(429).with_header("retry-after", "0")]));

    let (succeeded, said) = enrich(&folder, &model);

    assert!(succeeded, "{said}");
    let written = "Says: \"no\" # 好\n- x";
    let expected = json!({ "bare": written, "described": "The author's words.", "odd": format!("Odd\n\n{written}") });
    assert_eq!(found(&folder, "zebra"), expected);
    assert_eq!(found(&folder, "id-1234").as_object().unwrap().get("odd"), None, "a model cannot add an id pattern");
    let request = &model.seen()[0];
    assert_eq!((&*request.target, request.header("authorization")), ("/v1/chat/completions", Some("Bearer sk-secret")));
    assert_eq!(request.json()["model"], "small");
}

#[test]
fn a_run_that_stopped_resumes_and_keeps_edits() {
    let refused = Answer::json(401, &json!({ "error": { "message": "bad key sk-secret" } }));
    let (folder, model) = (project(), model(vec![good(), completion("I cannot help."), refused]));

    let (succeeded, said) = enrich(&folder, &model);
    assert!(!succeeded && said.contains("warning: described") && said.contains("HTTP 401: bad key ***"), "{said}");
    let overlay = folder.path().join("enriched.overlay.yaml");
    fs::write(&overlay, fs::read_to_string(&overlay).unwrap().replace("zebra", "okapi").trim_end()).unwrap();

    assert!(enrich(&folder, &model).0);
    assert_eq!(model.seen().len(), 3 + 2);
    assert_eq!(["okapi", "zebra"].map(|word| found(&folder, word).as_object().unwrap().len()), [1, 2]);
    assert!(enrich(&folder, &model).1.ends_with("Nothing is missing.\n"));
}

#[test]
fn another_file_is_never_written_into() {
    let (folder, model) = (project(), model(Vec::new()));
    fs::write(folder.path().join("enriched.overlay.yaml"), DOCUMENT).unwrap();

    let (succeeded, said) = enrich(&folder, &model);

    assert!(!succeeded && said.contains("--out") && model.seen().is_empty(), "{said}");
}
