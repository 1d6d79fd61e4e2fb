use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use crate::oracle::seeded;
use crate::tool::{Tool, ok, operation};

fn selecting(expression: &str) -> Tool {
    operation("/t", json!({})).shaped(json!({ "select": expression })).compile()
}

fn selected(expression: &str, reply: &str) -> Result<String, String> {
    let result = selecting(expression).result_text(&ok("application/json", reply), false);
    match result.split_once(r#"}],"structuredContent":"#) {
        Some((_, content)) => Ok(content.strip_suffix('}').unwrap().to_owned()),
        None => Err(result),
    }
}

#[test]
fn numbers_count_with_every_digit() {
    let reply = r#"{"ids":[1152921504606846977,1152921504606846976,1152921504606846978],"long":[12345678901234567890124,12345678901234567890123],"prices":[0.1,0.2,-1.5e0]}"#;
    let rows = [
        ("ids[?@ == `1152921504606846976`]", "[1152921504606846976]"),
        ("ids[?@ > `1152921504606846977.0`]", "[1152921504606846978]"),
        ("long[?@ != `12345678901234567890123`]", "[12345678901234567890124]"),
        ("['é', contains(`[12345678901234567890123]`, long[0])]", r#"["é",false]"#),
        ("sort(ids)", "[1152921504606846976,1152921504606846977,1152921504606846978]"),
        ("[min(long), max_by(ids, &@)]", "[12345678901234567890123,1152921504606846978]"),
        ("[sum(ids), avg(long)]", "[3458764513820540931,12345678901234567890123.5]"),
        ("[sum(prices[:2]), avg(`[0,0,1]`), sum(`[1e300,1]`)]", "[0.3,0.3333333333333333,1e300]"),
        (
            "[floor(prices[2]), ceil(prices[2]), ceil(avg(long)), abs(ids[0])]",
            "[-2,-1,12345678901234567890124,1152921504606846977]",
        ),
        ("to_number(to_string(long[0]))", "12345678901234567890124"),
    ];
    for (expression, expected) in rows {
        assert_eq!(selected(expression, reply).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn strings_are_ordered_and_sliced() {
    let reply = r#"[{"at":"2026-01-31T12:00:00Z","name":"größe"},{"at":"2025-12-01","name":"\u00e9😀"},{"at":null}]"#;
    let rows = [
        ("[?at >= '2026-01-01'].name", r#"["größe"]"#),
        ("[?at < '2026'].name", r#"["é😀"]"#),
        ("[*].at[:4]", r#"["2026","2025"]"#),
        ("[0].{a: name[-3:], b: name[::-2], c: name[9:]}", r#"{"a":"öße","b":"eög","c":""}"#),
        ("[1].name[1:] | length(@)", "1"),
        ("[?at[:4] == '2025'] | length(@)", "1"),
    ];
    for (expression, expected) in rows {
        assert_eq!(selected(expression, reply).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn too_much_work_is_refused_with_word_that_the_call_ran() {
    let reply = json!(vec![1; 40_000]).to_string();
    assert_eq!(selected("sort(@) | sum(@)", &reply).as_deref(), Ok("40000"));
    let doubled = "[@, @] | ".repeat(40);
    let rows = [(format!("{doubled} @"), "too much memory"), (format!("{doubled} @ == @"), "too long")];
    for (expression, cause) in rows {
        let refusal = selected(&expression, &reply).unwrap_err();
        assert!(refusal.contains("The call did run") && refusal.contains(cause), "{refusal}");
    }
}

/// The library neither orders nor slices strings, and has faults in `to_number` and `avg`, so those are kept out.
fn expressions() -> impl Strategy<Value = String> {
    let leaves = ["a", "b", "@", "*", "[0]", "[-1]", "[]", "`1`", "`[1,2.5]`", "'x'", "`null`", r#"`{"a":1}`"#];
    let forms = [
        "X.a",
        "X.b[*].a",
        "X[]",
        "X.*",
        "X[1]",
        "(X | Y)",
        "(X || Y)",
        "(X && Y)",
        "!(X)",
        "(X == Y)",
        "(X != Y)",
        "(length(to_array(X)) < Y)",
        "(Y >= `1`)",
        "X[?Y]",
        "X[*].[Y]",
        "[X, Y]",
        "{b: X, a: Y}",
        "to_array(X)[1:]",
        "to_array(X)[::-1]",
        "to_array(X)[-2:5:2]",
        "to_array(X)[:1]",
        "to_array(X)[5:-9:-2]",
        "abs(X)",
        "ceil(X)",
        "floor(X)",
        "contains(X, Y)",
        "starts_with(X, Y)",
        "ends_with(X, Y)",
        "join('-', X)",
        "keys(X)",
        "values(X)",
        "length(X)",
        "map(&X, Y)",
        "max(X)",
        "min(X)",
        "max_by(X, &Y)",
        "min_by(X, &Y)",
        "merge(X, Y)",
        "not_null(X, Y)",
        "reverse(X)",
        "sort(X)",
        "sort_by(X, &Y)",
        "sum(X)",
        "type(X)",
        "length(to_string(type(X)))",
    ];
    select(leaves.map(String::from).to_vec()).prop_recursive(3, 8, 2, move |inner| {
        (select(forms.to_vec()), inner.clone(), inner).prop_map(|(form, x, y)| form.replace('X', &x).replace('Y', &y))
    })
}

fn replies() -> impl Strategy<Value = Value> {
    let leaves = json!([null, true, false, 0, 1, -2, 2.5, "", "x", "xé", [3, 1, 2], ["y", "x"]]);
    let value = select(leaves.as_array().unwrap().clone()).prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map("[abc]", inner, 0..4).prop_map(|members| json!(members)),
        ]
    });
    prop_oneof![value.clone(), (value.clone(), value).prop_map(|(a, b)| json!({ "a": a, "b": b }))]
}

#[test]
fn any_expression_gives_what_the_library_gives() {
    let outcome = seeded(1500).run(&(expressions(), vec(replies(), 8)), |(expression, replies)| {
        let Ok(library) = jmespath::compile(&expression) else { return Ok(()) };
        let tool = selecting(&expression);
        for reply in replies {
            let result = tool.result(&ok("application/json", &reply.to_string()));
            // The library's own equality takes 1 and 1.0 for the same.
            let ours =
                result.get("structuredContent").map(|ours| jmespath::Variable::from_json(&ours.to_string()).unwrap());
            let theirs = library.search(&reply).ok();
            prop_assert_eq!(ours.as_ref(), theirs.as_deref(), "{} on {}", expression, reply);
        }
        Ok(())
    });
    outcome.unwrap();
}
