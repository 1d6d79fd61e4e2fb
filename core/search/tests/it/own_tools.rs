use serde_json::{Value, json};
use toolweir_json::scan;
use toolweir_search::own_tools::{BadArguments, Call, Search, added};

#[test]
fn the_arguments_of_a_search_are_checked() {
    let cases = [
        (json!({ "query": "x" }), Ok(15)),
        (json!({ "query": "x", "limit": null }), Ok(15)),
        (json!({ "query": "x", "limit": 10.0 }), Ok(10)),
        (json!({ "query": "x".repeat(16 * 1024), "limit": 100 }), Ok(100)),
        (json!({ "query": "x".repeat(16 * 1024 + 1) }), Err(BadArguments::LongQuery)),
        (json!({ "query": " \n" }), Err(BadArguments::NoQuery)),
        (json!({ "query": 7 }), Err(BadArguments::NoQuery)),
        (json!(null), Err(BadArguments::NoQuery)),
        (json!({ "query": "x", "limit": 0 }), Err(BadArguments::Limit)),
        (json!({ "query": "x", "limit": 101 }), Err(BadArguments::Limit)),
        (json!({ "query": "x", "limit": -1 }), Err(BadArguments::Limit)),
        (json!({ "query": "x", "limit": 1.5 }), Err(BadArguments::Limit)),
        (json!({ "query": "x", "limit": "5" }), Err(BadArguments::Limit)),
        (json!({ "q": "x" }), Err(BadArguments::StrayInSearch)),
    ];
    for (arguments, limit) in cases {
        let text = arguments.to_string();
        let read = Search::read(Some(scan(text.as_bytes()).unwrap().root())).map(|search| search.limit);
        assert_eq!(read, limit, "{text:.60}");
    }
}

#[test]
fn the_arguments_of_a_call_are_checked() {
    let cases = [
        (r#"{"name": "getPet", "arguments": {"id": 1}}"#, None),
        (r#"{"name": "getPet"}"#, None),
        (r#"{"arguments": {}}"#, Some(BadArguments::NoName)),
        (r#"{"name": "call_tool"}"#, Some(BadArguments::NoName)),
        (r#"{"name": "getPet", "arguments": "{}"}"#, Some(BadArguments::Arguments)),
        (r#"{"name": "getPet", "id": 1}"#, Some(BadArguments::StrayInCall)),
    ];
    for (text, error) in cases {
        assert_eq!(Call::read(Some(scan(text.as_bytes()).unwrap().root())).err(), error, "{text}");
    }
}

#[test]
fn each_definition_is_json_under_its_name() {
    for (name, definition) in added(true) {
        let definition: Value = serde_json::from_str(definition).unwrap();
        assert_eq!((&definition["name"], &definition["inputSchema"]["type"]), (&json!(name), &json!("object")));
    }
}
