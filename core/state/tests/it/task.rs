use serde_json::{Value, json};
use toolweir_state::Scalar;
use toolweir_state::task::{Accepted, Argument, Progress, States, Task};

use crate::{parsed, scanned};

/// For `GET /projects/{project}/jobs/{id}.json?view=`.
fn task() -> Task {
    let argument = |name: &str, scalar| Argument { name: name.into(), scalar, required: true, ..Argument::default() };
    let view = Argument { required: false, in_query: Some("v".into()), ..argument("view", Scalar::String) };
    let arguments = vec![argument("project", Scalar::String), argument("id", Scalar::Number), view];
    Task { path: "projects/{0}/jobs/{1}.json".into(), arguments, ..Task::default() }
}

fn arguments(task: &Task, location: Option<&str>, body: Value) -> Result<Value, String> {
    scanned(&json!([{ "project": "mine", "view": "not this" }, body]), |both| {
        let (arguments, body) = (both.items().next(), both.items().nth(1));
        task.status_arguments(Accepted { arguments, location, body }).map(|text| parsed(&text)).map_err(Into::into)
    })
}

#[test]
fn the_location_gives_the_status_tools_arguments() {
    let cases = [
        ("absolute", "https://elsewhere.test/v2/projects/a%20b/jobs/7.json", Ok(json!({ "project": "a b", "id": 7 }))),
        ("a query", "/projects/a/jobs/7.json?v=x+y&o=1#top", Ok(json!({ "project": "a", "id": 7, "view": "x y" }))),
        ("relative, so the call gives the rest", "jobs/7.json", Ok(json!({ "project": "mine", "id": 7 }))),
        ("another operation's", "/projects/a/files/7.json", Err("id".to_owned())),
        ("text stays text", "jobs/7,\"a\":1.json", Ok(json!({ "project": "mine", "id": "7,\"a\":1" }))),
    ];
    for (why, location, expected) in cases {
        assert_eq!(arguments(&task(), Some(location), Value::Null), expected, "{why}");
    }
}

#[test]
fn the_body_comes_before_the_location() {
    let mut task = task();
    task.arguments[1].in_body = Some("/job/id".parse().unwrap());

    let found = arguments(&task, Some("jobs/7.json"), json!({ "job": { "id": "8" } }));

    assert_eq!(found, Ok(json!({ "project": "mine", "id": 8 })));
}

#[test]
fn progress_is_a_word_in_the_reply_or_else_its_status() {
    let words = |word: &str| vec![word.to_owned()];
    let at = "/state".parse().unwrap();
    let state = States { at, completed: words("done"), failed: words("error"), cancelled: words("stopped") };
    let worded = Task { state: Some(state), ..task() };
    let cases = [
        (&worded, 200, json!({ "state": "DONE" }), Progress::Completed),
        (&worded, 200, json!({ "state": "error" }), Progress::Failed),
        (&worded, 200, json!({ "state": "stopped" }), Progress::Cancelled),
        (&worded, 200, json!({ "state": "queued" }), Progress::Working),
        (&worded, 200, json!({}), Progress::Working),
        (&task(), 202, json!({}), Progress::Working),
        (&task(), 200, json!({}), Progress::Completed),
    ];
    for (task, status, body, expected) in cases {
        assert_eq!(scanned(&body, |body| task.progress(status, Some(body)).0), expected, "{status} {body}");
    }
}
