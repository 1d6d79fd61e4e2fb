use serde_json::{Value, json};

use crate::{SAMPLE, ask, opened};

const PING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;

fn check(text: &str) -> Value {
    ask(&opened("sample.yaml", SAMPLE).0, json!({ "check": { "text": text.replace("PING", PING) } }))
}

#[test]
fn a_request_is_read_however_it_was_copied() {
    let cases = [
        ("raw", "POST /mcp HTTP/1.1\nContent-Type: application/json\nMcp-Method: x\n\nPING"),
        ("BOM and CRLF", "\u{feff}POST /mcp HTTP/2\r\ncontent-type:application/json\r\nMCP-METHOD: x\r\n\r\nPING\r\n"),
        (
            "a stale length",
            " POST http://a/mcp\n Content-Type: application/json\n Content-Length: 99999999\n Mcp-Method: x\n \nPING",
        ),
        (
            "curl",
            "$ curl -sSX POST http://a/mcp \\\n -H 'Content-Type: application/json' -HMcp-Method:x --data-raw 'PING'",
        ),
        (
            "other options",
            "curl -u admin:pwd --max-time 5 --header=\"Mcp-Method: x\" --json 'PING' a:8080/mcp --compressed",
        ),
    ];
    for (why, text) in cases {
        let verdict = check(text);
        assert_eq!(verdict["refusal"]["code"], -32020, "{why}: {verdict}");
        assert_eq!(verdict["request"][0], json!(["start", "POST /mcp"]), "{why}");
        assert!(verdict["request"].as_array().unwrap().contains(&json!(["marked", "\"ping\""])), "{why}");
    }
}

#[test]
fn curl_sends_a_form_unless_it_is_told_otherwise() {
    assert_eq!(check("curl http://a/mcp -d 'PING'")["refusal"]["status"], "415");
    assert_eq!(check("curl http://a/mcp --json 'PING'").get("refusal"), Some(&Value::Null));
}

#[test]
fn what_cannot_be_read_says_why() {
    let cases = [
        ("", "request line"),
        ("PING", "request line"),
        ("POST /mcp\nPING", "an empty line comes before the body"),
        ("curl http://a/mcp -d '{", "a quote is not closed"),
        ("curl http://a/mcp -d @call.json", "in a file"),
        ("curl http://a/mcp -H", "missing argument"),
    ];
    for (text, cause) in cases {
        let answer = check(text);
        assert!(answer["error"]["cause"].as_str().is_some_and(|said| said.contains(cause)), "{text}: {answer}");
    }
}
