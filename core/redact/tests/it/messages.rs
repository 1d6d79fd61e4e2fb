//! Secrets in JSON-RPC messages.

use toolweir_redact::Secrets;

#[test]
fn short_secrets_are_hidden_in_complaints_only_and_the_envelope_never_changes() {
    let secrets = Secrets::new(["text", "a-long-secret-token", "code"]);
    let cases = [
        (
            r#"{"jsonrpc":"2.0","id":"a-long-secret-token","result":{"type":"text","n":"a-long-secret-token"}}"#,
            r#"{"jsonrpc":"2.0","id":"a-long-secret-token","result":{"type":"text","n":"[redacted]"}}"#,
        ),
        (
            r#"[{"jsonrpc":"2.0","id":"code","error":{"code":1,"message":"bad code","data":["text"]}}]"#,
            r#"[{"jsonrpc":"2.0","id":"code","error":{"code":1,"message":"bad [redacted]","data":["[redacted]"]}}]"#,
        ),
        (
            r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"bad code"}],"isError":true}}"#,
            r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"bad [redacted]"}],"isError":true}}"#,
        ),
        (
            r#"{"jsonrpc":"2.0","method":"x/code","params":{"progressToken":"code","message":"sent code"}}"#,
            r#"{"jsonrpc":"2.0","method":"x/code","params":{"progressToken":"code","message":"sent [redacted]"}}"#,
        ),
        (r#"{"id":"code"}"#, r#"{"id":"[redacted]"}"#),
        ("No quota for code", "No quota for [redacted]"),
    ];
    for (sent, shown) in cases {
        assert_eq!(secrets.hide_in_message(sent), shown);
    }
}
