//! A Higress user switches with one command.

use std::fs;

use serde_json::json;
use toolweir_testkit::net::{Gateway, toolweir};

use crate::support::{folder_with, outcome_of, serve_notes};

const HIGRESS: &str = r#"
server: { name: notes, config: { token: "" } }
tools:
  - name: read
    args: [ { name: path, position: path, required: true }, { name: lines, type: integer, default: 10 } ]
    requestTemplate:
      url: /files/{path}
      argsToUrlParam: true
      headers: [ { key: Authorization, value: "Token {{.config.token}}" } ]
    responseTemplate: { prependBody: "The file: " }
  - name: summarise
    requestTemplate: { url: /summary }
    responseTemplate: { body: "{{.text}}" }
"#;

#[test]
fn an_imported_config_serves_calls_and_is_not_overwritten() {
    let (service, folder) = (serve_notes(), folder_with(&[("mcp.yaml", HIGRESS)]));
    let arguments = ["import", "higress", "mcp.yaml", "--url", &service.url()];
    let import = || outcome_of(toolweir().args(arguments).current_dir(&folder)).1;

    let report = import();

    for line in ["skipped summarise: it has a response template", "imported 1 of 2 tools", "set NOTES_TOKEN"] {
        assert!(report.contains(line), "{report}");
    }
    assert!(import().contains("--force"));

    let imported = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let setup = Gateway::with(json!({})).file("openapi.yaml", imported("openapi.yaml"));
    let gateway = setup.file("toolweir.yaml", imported("toolweir.yaml")).env("NOTES_TOKEN", "t0ken").start();

    let reply = gateway.modern().call("read", json!({ "path": "docs/a b.md" }));

    assert_eq!(reply.result()["content"][0]["text"], "The file: noted");
    let seen = &service.seen()[0];
    assert_eq!(
        (seen.target.as_str(), seen.header("authorization")),
        ("/files/docs/a%20b.md?lines=10", Some("Token t0ken"))
    );
}
