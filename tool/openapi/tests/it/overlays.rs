//! OpenAPI Overlay files.

use serde_json::json;
use toolweir_openapi::{Location, Options};

use crate::{Api, assert_has, document, service};

fn overlaid(actions: &str) -> Result<Api, String> {
    let main = document(
        "/a: { get: { operationId: a, parameters: [ { name: p, in: query }, { name: q, in: query }, { name: r, in: query } ] } },
         /b: { get: { operationId: b, x-internal: true, x-odd: { \"it's \\\\ \\\"é\\n\": { summary: Found } } } }",
        "Count: { type: integer }",
    );
    let overlay = format!("overlay: 1.1.0\nactions:\n{actions}");
    let files = [("api.yaml", main.as_str()), ("edits/overlay.yaml", overlay.as_str())];
    let options = Options { overlays: vec![Location::File("edits/overlay.yaml".into())], ..Options::default() };
    service(&files, &options).map(|_| Api::with(&files, &options))
}

#[test]
fn an_overlay_updates_appends_copies_and_removes() {
    let api = overlaid(
        r##"
- { target: "$.paths['/a'].get", update: { summary: Better } }
- { target: "$.paths.*.get.parameters[?@.name != 'q']", remove: true }
- { target: "$.paths['/a'].get.parameters", update: { name: n, in: query, schema: { $ref: '#/components/schemas/Count' } } }
- { target: "$.paths['/a'].get.parameters[0]", copy: "$.components.schemas.Count" }
- { target: "$.paths.*[?@['x-internal'] == true]", remove: true }
- { target: $..missing, remove: true }"##,
    )
    .unwrap();
    assert_eq!(api.names(), ["a"]);
    assert_eq!(api.tools[0]["description"], "Better");
    assert_eq!(api.input()["properties"], json!({ "q": { "type": "integer" }, "n": { "type": "integer" } }));
    assert_eq!(api.warnings, ["edits/overlay.yaml:9:13: this target matches nothing in the document"]);
}

#[test]
fn a_bad_overlay_is_an_error_in_its_own_file() {
    assert_has(
        &overlaid("- { target: 'paths[', remove: true }").err().unwrap(),
        "edits/overlay.yaml:3:13: `paths[` is not",
    );
    assert_has(&overlaid("- { target: $.paths }").err().unwrap(), "no `update`, `copy` or `remove`");
    let doubling =
        "- { target: \"$.paths['/a'].get.parameters\", copy: \"$.paths['/a'].get.parameters\" }\n".repeat(60);
    assert_has(&overlaid(&doubling).err().unwrap(), "adds more than the limit");
}

#[test]
fn an_action_that_could_be_read_two_ways_is_an_error() {
    let cases = [
        ("update: ", "an object cannot be updated with a plain value"),
        ("update: [a]", "an object cannot be updated with an array"),
        ("update: { parameters: { name: p } }", "`parameters`: an array cannot be updated with an object"),
        ("update: {}, copy: $.paths", "both `update` and `copy`"),
        ("update: {}, remove: ", "`remove` must be true or false"),
    ];
    for (action, expected) in cases {
        assert_has(&overlaid(&format!("- {{ target: \"$.paths['/a'].get\", {action} }}")).err().unwrap(), expected);
    }
}

#[test]
fn a_key_with_quotes_and_escapes_is_found_again() {
    let api = overlaid("- { target: \"$.paths['/b'].get\", copy: \"$..['x-odd'].*\" }").unwrap();
    assert_eq!(api.tools[1]["description"], "Found");
}

#[test]
fn a_query_cannot_multiply_its_way_through_a_document() {
    let step = format!("[{}*]", "*,".repeat(99));
    let error = overlaid(&format!("- {{ target: '${}', remove: true }}", step.repeat(6))).err().unwrap();
    assert_has(&error, "overlay.yaml:3:13: this query visits the document more than the limit");
}

#[test]
fn removing_one_fixed_path_that_is_not_there_is_an_error() {
    let cases = [
        ("$.paths['/a'].gte", "there is no key `gte`; the nearest key is `get`"),
        (r#"$["paths"]["/B"]"#, "there is no key `/B`; the nearest key is `/b`"),
        (r#"$.paths[ "\u002fa" ].GET"#, "there is no key `GET`; the nearest key is `get`"),
        ("$.path['/a']", "there is no key `path`; the nearest key is `paths`"),
        ("$.paths['/a'].get.parameters[3]", "there is no item 3 in a list of 3"),
        ("$.paths['/a'].get.parameters[-4]", "there is no item -4 in a list of 3"),
        ("$.paths['/a'].get.parameters[-1].nmae", "there is no key `nmae`; the nearest key is `name`"),
        ("$.paths['/a'][0]", "there is no list for item 0; the nearest key is `get`"),
    ];
    for (target, cause) in cases {
        let error = overlaid(&format!("- {{ target: {}, remove: true }}", json!(target))).err().expect(target);
        assert_has(&error, &format!("overlay.yaml:3:13: `{target}` matches nothing to remove: {cause}"));
    }
}

#[test]
fn a_pattern_or_an_update_that_matches_nothing_is_a_warning() {
    for action in [
        "target: $.paths.*.put, remove: true",
        "target: $.missing.*, remove: true",
        "target: '$.paths[?@.put]', remove: true",
        "target: $.missing, remove: false",
        "target: $.missing, update: {}",
    ] {
        assert_eq!(overlaid(&format!("- {{ {action} }}")).unwrap().warnings.len(), 1, "{action}");
    }
}
