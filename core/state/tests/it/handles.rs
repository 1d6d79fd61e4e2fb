use proptest::prelude::*;
use serde_json::{Value, json};
use toolweir_state::handles::Substitution;
use toolweir_state::{Pointer, Scalar, Spot};

use crate::{parsed, scanned, seeded, spot};

/// A handle here is the id's JSON in angle brackets, without quotes.
fn conceal(substitution: &mut Substitution, at: &[&str], result: Value) -> Value {
    let spots: Vec<_> = at.iter().map(|at| spot(at)).collect();
    let seal = |_, id: &str| format!("<{}>", id.trim_matches('"'));
    parsed(&scanned(&json!({ "result": result }), |response| substitution.conceal(response, &spots, seal)))["result"]
        .take()
}

fn reveal(substitution: &mut Substitution, spot: Spot, arguments: Value) -> Result<Value, String> {
    let open = |_: &Spot, handle: &str| {
        let id = handle.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')).ok_or(handle)?;
        Ok::<_, String>(id.parse::<u64>().map_or(json!(id), Value::from).to_string().into_bytes())
    };
    scanned(&arguments, |arguments| substitution.reveal(arguments, &[spot], open)).map(|text| parsed(&text))
}

fn result_of(data: Value) -> Value {
    json!({ "content": [{ "type": "text", "text": data.to_string() }], "structuredContent": data })
}

#[test]
fn an_id_is_replaced_in_the_data_and_in_its_text() {
    let cases = [
        ("a string", "/job", json!({ "job": "job-17" }), json!({ "job": "<job-17>" })),
        ("an equal number elsewhere is no id", "/id", json!({ "id": 7, "n": 7 }), json!({ "id": "<7>", "n": 7 })),
        ("a link", "/id", json!({ "id": 7, "self": "/jobs/7" }), json!({ "id": "<7>", "self": "/jobs/<7>" })),
        (
            "a short id may be a count",
            "/id",
            json!({ "id": 7, "say": "7 rows" }),
            json!({ "id": "<7>", "say": "7 rows" }),
        ),
        ("a longer word", "/id", json!({ "id": "job-1", "b": "job-17" }), json!({ "id": "<job-1>", "b": "job-17" })),
        ("a key", "/id", json!({ "id": "job-1", "job-1": 0 }), json!({ "id": "<job-1>", "<job-1>": 0 })),
        ("every item", "/*/id", json!([{ "id": 1 }, { "id": null }]), json!([{ "id": "<1>" }, { "id": null }])),
        ("a list of ids", "/ids", json!({ "ids": ["a", "b"] }), json!({ "ids": ["<a>", "<b>"] })),
        ("nothing there", "/id", json!({ "other": 1 }), json!({ "other": 1 })),
    ];
    for (why, at, data, expected) in cases {
        let result = conceal(&mut Substitution::default(), &[at], result_of(data));
        assert_eq!(result["structuredContent"], expected, "{why}");
        assert_eq!(parsed(result["content"][0]["text"].as_str().unwrap()), expected, "{why}");
    }
}

#[test]
fn an_id_of_any_type_and_length_is_replaced_in_meta() {
    for (id, handle) in [(json!("job-17"), "<job-17>"), (json!(1017), "<1017>"), (json!(1), "<1>"), (json!("a"), "<a>")]
    {
        let server = json!({ "name": "a", "version": "1" });
        let meta =
            |id: &Value| json!({ "job": id, "all": [{ "of": id }], "io.modelcontextprotocol/serverInfo": server });
        let result = json!({ "structuredContent": { "job": id }, "_meta": meta(&id) });
        assert_eq!(conceal(&mut Substitution::default(), &["/job"], result)["_meta"], meta(&json!(handle)));
    }
}

#[test]
fn a_number_that_repeats_a_revealed_id_is_replaced_where_its_key_names_an_id() {
    let cases = [
        ("the argument's name", 7, json!({ "job": 7, "rows": 7 }), json!({ "job": "<7>", "rows": 7 })),
        ("the result's own id", 7, json!({ "id": 7 }), json!({ "id": "<7>" })),
        ("a short one may be another thing's", 7, json!({ "owner": { "id": 7 } }), json!({ "owner": { "id": 7 } })),
        (
            "a long one is not",
            1017,
            json!([{ "job_id": 1017, "sum": 1017 }]),
            json!([{ "job_id": "<1017>", "sum": 1017 }]),
        ),
    ];
    for (why, id, data, expected) in cases {
        let mut substitution = Substitution::default();
        reveal(&mut substitution, spot("/job"), json!({ "job": format!("<{id}>") })).unwrap();
        assert_eq!(conceal(&mut substitution, &[], result_of(data)), result_of(expected), "{why}");
    }
}

#[test]
fn an_id_is_replaced_in_a_question_and_in_the_name_of_a_link() {
    let mut substitution = Substitution::default();
    reveal(&mut substitution, spot("/job"), json!({ "job": "<17>" })).unwrap();
    let result = |id: &str| {
        let question = json!({ "params": { "message": format!("Stop job {id}?") } });
        json!({ "inputRequests": { "17": question }, "content": [{ "type": "resource_link", "name": format!("Job {id}") }] })
    };
    assert_eq!(conceal(&mut substitution, &[], result("17")), result("<17>"));
}

#[test]
fn an_id_is_replaced_in_prose_and_links() {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let result = json!({ "content": [
        text("Started:\n{\"id\":17,\"rows\":17}\nAsk about 17."),
        text("Job 17 began at 10:17, with 17.5 MB and 170 rows. 任务17已开始"),
        { "type": "resource_link", "uri": "jobs://all/17" },
    ] });

    let content = conceal(&mut Substitution::default(), &["/id"], result)["content"].take();

    assert_eq!(content[0], text("Started:\n{\"id\":\"<17>\",\"rows\":17}\nAsk about <17>."));
    assert_eq!(content[1], text("Job <17> began at 10:17, with 17.5 MB and 170 rows. 任务<17>已开始"));
    assert_eq!(content[2]["uri"], "jobs://all/<17>");
}

#[test]
fn a_result_that_repeats_a_revealed_id_shows_the_callers_handle() {
    let mut substitution = Substitution::default();
    reveal(&mut substitution, spot("/job"), json!({ "job": "<job-17>" })).unwrap();

    let result = conceal(&mut substitution, &[], result_of(json!({ "done": "/imports/job-17" })));

    assert_eq!(result, result_of(json!({ "done": "/imports/<job-17>" })));
}

#[test]
fn whatever_a_server_might_take_for_the_argument_must_be_a_handle() {
    let cases = [
        ("a handle", "/job", json!({ "job": "<a>", "n": 1 }), Some(json!({ "job": "a", "n": 1 }))),
        ("a list", "/job", json!({ "job": ["<a>", "<2>"] }), Some(json!({ "job": ["a", 2] }))),
        ("left out", "/job", json!({ "job": null }), Some(json!({ "job": null }))),
        ("nested", "/a/*/id", json!({ "a": [{ "id": "<a>" }] }), Some(json!({ "a": [{ "id": "a" }] }))),
        ("a raw id", "/job", json!({ "job": "a" }), None),
        ("a raw number", "/job", json!({ "job": 2 }), None),
        ("a raw id among handles", "/job", json!({ "job": ["<a>", "b"] }), None),
        ("a twin in another case", "/job", json!({ "job": "<a>", "JOB": "b" }), None),
        ("an object as text", "/a/id", json!({ "a": "{\"id\":\"b\"}" }), None),
        ("one item for a list", "/a/*/id", json!({ "a": { "id": "b" } }), None),
    ];
    for (why, at, arguments, expected) in cases {
        assert_eq!(reveal(&mut Substitution::default(), spot(at), arguments).ok(), expected, "{why}");
    }
}

#[test]
fn an_id_takes_the_type_of_the_argument() {
    let spot = Spot { scalar: Scalar::String, ..spot("/job") };
    assert_eq!(reveal(&mut Substitution::default(), spot, json!({ "job": "<17>" })), Ok(json!({ "job": "17" })));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_pointer_reads_back_as_it_is_written(steps in prop::collection::vec("[~/01a*]{0,4}", 0..4)) {
        let pointer = Pointer(steps);
        prop_assert_eq!(pointer.to_string().parse(), Ok(pointer));
    }

    #[test]
    fn any_text_with_any_id_stays_json(id in "[aé1/ .]{0,3}", text in "[aé1/ .\"{}\\[\\]:]{0,16}") {
        let result = json!({ "content": [{ "text": text }], "structuredContent": { "id": id, "say": text } });
        let result = conceal(&mut Substitution::default(), &["/id"], result);
        prop_assert_eq!(&result["structuredContent"]["id"], &json!(format!("<{id}>")));
    }
}

#[test]
fn an_id_is_found_in_a_url_that_encodes_it() {
    let data = json!({ "id": "a b/é", "self": "/jobs/a%20b%2f%C3%A9?100%", "back": "/in?to=%2Fjobs%2Fa%20b%2F%C3%A9" });
    let result = conceal(&mut Substitution::default(), &["/id"], result_of(data));
    let expected = json!({ "id": "<a b/é>", "self": "/jobs/<a b/é>?100%", "back": "/in?to=%2Fjobs%2F<a b/é>" });
    assert_eq!(result["structuredContent"], expected);
}

#[test]
fn a_replys_headers_keep_their_counts_and_lose_their_ids() {
    let cases = [
        ("a known id", "Location: /jobs/2", "Location: /jobs/<2>"),
        ("a count that equals one", "X-Total-Count: 2", "X-Total-Count: 2"),
        ("a range", "Content-Range: items 0-1/2", "Content-Range: items 0-1/2"),
        ("a page", "Link: <http://a:80/v1/j?page=2&limit=30>", "Link: <http://a:80/v1/j?page=2&limit=30>"),
        ("a page in JSON", r#"X-Pagination: {"page":2,"last":30}"#, r#"X-Pagination: {"page":2,"last":<30>}"#),
        ("a cursor that is one", "X-Next-Page: /j?after=30", "X-Next-Page: /j?after=<30>"),
        ("one that the data lacks", "Link: </j?from=31>", "Link: </j?from=[withheld]>"),
        ("the same as a whole value", "X-Next-Cursor: 31", "X-Next-Cursor: [withheld]"),
        ("one by its name", "Link: </j?since_id=zz>", "Link: </j?since_id=[withheld]>"),
        ("an opaque cursor", "Link: </j?cursor=bmV4dA9>", "Link: </j?cursor=bmV4dA9>"),
    ];
    for (why, line, expected) in cases {
        let mut result = result_of(json!([{ "id": 2 }, { "id": 30 }]));
        result["content"].as_array_mut().unwrap().push(json!({ "type": "text", "text": line }));
        let result = conceal(&mut Substitution::for_rest(), &["/*/id"], result);
        assert_eq!(result["content"][1]["text"], expected, "{why}");
    }
}
