use serde_json::json;

use super::{Gateway, config};

fn limited() -> Gateway {
    Gateway::start(&config(json!({ "tools": { "get*": { "rate": "3/hour" }, "getAccount": { "rate": "1/10s" } } })))
}

#[test]
fn a_limit_counts_each_caller_and_tool_across_workers_and_eras() {
    let gateway = limited();
    let [modern, legacy] = gateway.both_eras(json!({}));
    let statuses = [&modern, &legacy, &modern, &legacy].map(|client| client.call("getRates", json!({})).status);
    assert_eq!(statuses, [200, 200, 200, 429]);

    gateway.proxy.advance_seconds(600);
    assert_eq!(
        gateway.modern(json!({ "jti": "renewed" })).call("getRates", json!({})).header("retry-after"),
        Some("3000")
    );
    for other in [json!({ "sub": "bob" }), json!({ "org": "two" })] {
        assert_eq!(gateway.modern(other).call("getRates", json!({})).status, 200);
    }
    assert_eq!([1, 2].map(|_| modern.call("getAccount", json!({ "owner": "a" })).status), [200, 429]);
    assert_eq!([1, 2, 3, 4].map(|_| modern.call("pay", json!({})).status), [200; 4]);

    gateway.proxy.advance_seconds(3000);
    assert_eq!(modern.call("getRates", json!({})).status, 200);
}

#[test]
fn each_element_of_a_batch_counts() {
    let gateway = limited();
    let answers = gateway.batch(&vec![("getRates", json!({})); 5]);
    let codes: Vec<_> = answers.iter().map(|answer| answer["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [None, None, None, Some(429), Some(429)]);
    assert_eq!(gateway.bank.seen().len(), 3);
}

#[test]
fn a_renamed_tool_keeps_its_limit() {
    let gateway =
        Gateway::start(&config(json!({ "tools": { "get*": { "rate": "1/day" }, "getRates": { "name": "fx" } } })));
    assert_eq!([1, 2].map(|_| gateway.modern(json!({})).call("fx", json!({})).status), [200, 429]);
}
