//! Servers that `run` starts with a `command`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use toolweir_testkit::eventually;
use toolweir_testkit::net::toolweir;
use toolweir_toolchain::peers::Peers;

use crate::support::{PEERS, before_mcp, folder_with, mcp_config, outcome_of};

/// A shell stays between us and the server, as `npx` would.
fn server() -> Value {
    let script = Peers::folder().join("python-v1/stdio_server.py");
    json!({ "command": ["sh", "-c", "\"$0\" \"$1\"; true", PEERS.python_v1, script], "env": { "PORT": 80, "OWN": { "env": "OURS" } } })
}

#[test]
fn a_server_serves_both_eras_and_stops_with_the_gateway() {
    let setup = before_mcp(server()).env("OURS", "given");
    let shared = [("https_proxy", "http://proxy.invalid"), ("NODE_EXTRA_CA_CERTS", "ca.pem"), ("LC_TIME", "C")];
    let gateway = shared.iter().fold(setup, |setup, (name, value)| setup.env(name, value)).env("LC_TOKEN", "s").start();
    for client in [gateway.modern(), gateway.legacy()] {
        assert_eq!(client.tool_names(), ["variable", "process", "work", "crash"]);
        let withheld = ["TOOLWEIR_KEY", "OURS", "LC_TOKEN"].map(|name| (name, "unset"));
        for (name, value) in [("PORT", "80"), ("OWN", "given")].into_iter().chain(shared).chain(withheld) {
            assert_eq!(client.call("variable", json!({ "name": name })).text(), value);
        }
        assert_eq!(
            client.ask("resources/read", json!({ "uri": "note://first" })).result()["contents"][0]["text"],
            "A note."
        );
        let watched = client.ask("tools/call", json!({ "name": "work", "_meta": { "progressToken": "mine" } }));
        assert_eq!((&watched.messages()[0]["params"]["progressToken"], &*watched.text()), (&json!("mine"), "done"));
    }
    assert_eq!(gateway.legacy().hello()["instructions"], "Speaks stdio.");
    let process = Path::new("/proc").join(gateway.modern().call("process", json!({})).text());

    drop(gateway);

    eventually("the server has ended", || fs::read(process.join("cmdline")).unwrap_or_default().is_empty());
}

#[test]
fn call_withholds_other_variables_too() {
    let folder = folder_with(&[("toolweir.yaml", &mcp_config(server()).to_string())]);
    let mut command = toolweir();
    command.args(["call", "toolweir.yaml", "variable", r#"{"name": "OURS"}"#]).env("OURS", "given");

    let (code, said) = outcome_of(command.current_dir(&folder));

    assert!(code == 0 && said.contains("unset") && !said.contains("given"), "{said}");
}

#[test]
fn a_server_that_dies_fails_its_call_and_is_started_again() {
    let gateway = before_mcp(server()).env("OURS", "given").on_embedded_host().start();
    let client = gateway.modern();
    let first = client.call("process", json!({})).text();

    assert!(client.call("crash", json!({})).error_message().contains("the outcome is unknown"));

    eventually("it answers", || client.call("process", json!({})).json()["result"].is_object());
    assert_ne!(client.call("process", json!({})).text(), first);
}

#[test]
fn a_command_that_cannot_serve_is_named_with_its_place() {
    let cases = [
        ("run", json!(["sh", "-c", "echo no licence >&2; exit 7"]), "`sh` ended (exit status: 7)"),
        ("run", json!(["./absent"]), "cannot start"),
        ("build --for envoy --out out", json!(["sh"]), "only `toolweir run`"),
    ];
    for (line, command, cause) in cases {
        let folder = folder_with(&[("toolweir.yaml", &mcp_config(json!({ "command": command })).to_string())]);
        let (code, said) = outcome_of(toolweir().args(line.split(' ')).arg("toolweir.yaml").current_dir(&folder));
        assert!(code == 1 && said.contains(&format!("toolweir.yaml:1:14: backend `only`: {cause}")), "{said}");
    }
}

#[test]
fn a_secret_that_a_server_was_given_reaches_no_client() {
    let cases = [
        ("API_TOKEN", "test+Key/0123456789", "[redacted]"),
        ("DATABASE_URL", "postgres://app:a-long-password@db/shop", "postgres://app:[redacted]@db/shop"),
        ("REPO_URL", "https://a-long-access-code@git/shop", "https://[redacted]@git/shop"),
        ("MAPS_URL", "https://maps/v1?zoom=3&key=a-long-maps-key", "https://maps/v1?zoom=3&key=[redacted]"),
        ("SLACK_WEBHOOK_URL", "https://hooks/T0/B0/0123456789", "[redacted]"),
        ("MYSQL_PWD", "another-long-password", "[redacted]"),
        ("SENTRY2", "a-name-that-says-nothing", "[redacted]"),
        ("AWS_REGION", "ap-southeast-2", "ap-southeast-2"),
    ];
    let mut server = server();
    server["env"] = cases.iter().map(|(name, ..)| (*name, json!({ "env": name }))).collect();
    let gateway = cases.iter().fold(before_mcp(server), |setup, (name, value, _)| setup.env(name, value)).start();
    for (name, _, shown) in cases {
        assert_eq!(gateway.modern().call("variable", json!({ "name": name })).text(), shown);
    }
}
