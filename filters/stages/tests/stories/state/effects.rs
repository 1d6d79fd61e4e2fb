use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use toolweir_testkit::{Answer, McpServer, Rest};

use super::*;
use crate::scripted;

#[test]
fn an_mcp_tool_is_tried_again_only_if_the_config_says_that_it_is_harmless() {
    for (effect, calls) in [("read", 2), ("idempotent", 2), ("write", 1)] {
        let failed = AtomicBool::new(false);
        let server = scripted::over(&McpServer::modern("new"), move |_, message| {
            (message["method"] == "tools/call" && !failed.swap(true, Ordering::Relaxed)).then(|| Answer::empty(503))
        });
        let proxy = start(&before_mcp(json!({ "tools": { "echo": { "effect": effect } } })), server.clone());

        let reply = proxy.modern().call("echo", json!({ "text": "hi" }));

        if calls == 2 {
            assert_eq!(reply.text(), "hi")
        } else {
            assert_says(reply.error_message(), "outcome is unknown")
        }
        assert_eq!(scripted::sent(&server.seen(), "tools/call").len(), calls, "{effect}");
        assert_eq!(proxy.modern().tools()[0]["annotations"]["readOnlyHint"], effect == "read");
    }
}

#[test]
fn a_rest_call_that_no_route_carries_is_tried_again_as_a_route_would() {
    let service = Rest::always(Answer::empty(503));
    let proxy = start(&before_payments(json!({})), service.clone());

    for tool in ["getRates", "pay"] {
        send(&caller(&proxy, "ann"), &keyed(call(tool, json!({})), "k1")).tool_error();
    }

    assert_eq!(calls_to(&service), ["GET /rates", "GET /rates", "POST /payments"]);
}

#[test]
fn a_call_that_succeeded_names_the_tool_that_undoes_it() {
    let (proxy, _) = payments_with(json!({ "tools": { "pay": { "undo": "refund" } } }));

    let result = proxy.modern().call("pay", json!({ "amount": 5 })).result();

    assert_eq!([&result["_meta"]["toolweir/undo"], &logged(&proxy, "undo")], ["refund"; 2]);
    assert_eq!(result["content"][1]["text"], "To undo this, call refund.");
    let failed = proxy.modern().call("pay", json!({ "amount": "five" })).result();
    assert!(!failed.to_string().contains("refund"), "{failed}");
}
