//! Request bodies.

use serde_json::json;

use crate::{Api, assert_has, document, posting};

fn sending(content: &str) -> Api {
    Api::of(&document(&format!("/x: {{ post: {{ requestBody: {{ content: {{ {content} }} }} }} }}"), ""))
}

#[test]
fn undeclared_arguments_pass_only_if_the_body_is_open() {
    let cases = [
        ("{ properties: { name: {} } }", false),
        ("{ properties: { id: { readOnly: true } } }", false),
        ("{ properties: { name: {} }, additionalProperties: false }", false),
        ("{ properties: { name: {} }, additionalProperties: { type: string } }", false),
        ("{ properties: { name: {} }, additionalProperties: true }", true),
        ("{ properties: { name: {} }, patternProperties: { ^n: {} }, additionalProperties: false }", true),
        ("{ properties: { name: {} }, if: {}, then: { properties: { nmae: {} } } }", true),
        ("{ type: object }", true),
    ];
    for (schema, open) in cases {
        assert_eq!(Api::of(&posting(schema, "")).call(r#"{"nmae":1}"#).is_ok(), open, "{schema}");
    }
}

#[test]
fn a_choice_among_objects_becomes_one_list_of_arguments() {
    let api = Api::of(&posting(
        "{ oneOf: [ { $ref: '#/components/schemas/Mail' }, { $ref: '#/components/schemas/Post' } ] }",
        "Mail: { properties: { via: { type: string, enum: [mail] }, to: { type: string } }, required: [via, to] },
         Post: { properties: { via: { type: string, enum: [post] }, street: { type: string } }, required: [via, street] }",
    ));
    assert_eq!(api.input()["properties"]["via"], json!({ "type": "string", "enum": ["mail", "post"] }));
    assert_eq!(api.input()["required"], json!(["via"]));
    assert_has(&api.texts[0], "Give one of: to | street.");
    assert_eq!(api.body(r#"{"via":"post","street":"High"}"#), r#"{"via":"post","street":"High"}"#);
}

#[test]
fn a_parent_with_a_discriminator_takes_what_its_subtypes_add() {
    let schemas = "Pet: { properties: { kind: {} }, discriminator: { propertyName: kind, mapping: { cat: Cat, dog: '#/components/schemas/Dog' } } },
        Cat: { allOf: [ { $ref: '#/components/schemas/Pet' }, { properties: { lives: {} } } ] },
        Dog: { allOf: [ { $ref: '#/components/schemas/Pet' }, { properties: { barks: {} } } ] }";
    let arguments = |name: &str| {
        Api::of(&posting(&format!("{{ $ref: '#/components/schemas/{name}' }}"), schemas)).arguments().join(" ")
    };
    assert_eq!([arguments("Pet"), arguments("Cat")], ["barks kind lives", "kind lives"]);
}

#[test]
fn any_other_body_is_one_argument() {
    for schema in ["{ type: array }", "{}", "{ oneOf: [ { type: object }, { type: array } ] }"] {
        let api = Api::of(&posting(schema, ""));
        assert_eq!(api.body(r#"{"body":[1.50]}"#), "[1.50]", "{schema}");
        assert_eq!(api.input()["required"], json!(["body"]));
    }
}

#[test]
fn an_optional_body_needs_its_members_only_when_it_is_sent() {
    let api = sending("application/json: { schema: { properties: { a: {}, b: {} }, required: [a] } }");
    assert_eq!(api.call("{}").unwrap(), "POST /x");
    assert_has(&api.call(r#"{"b":1}"#).unwrap_err(), "a");
    assert_has(&api.texts[0], "The request body needs: a.");
}

#[test]
fn an_example_stands_in_for_a_missing_schema() {
    let description = |content| sending(content).tools[0]["description"].clone();
    let shown = "POST /x\n\nAn example of the request body: {\"n\":1}";
    assert_eq!(description("application/json: { example: { n: 1 } }"), shown);
    assert_eq!(description("application/json: { example: { n: 1 }, schema: { properties: { n: {} } } }"), "POST /x");
}

#[test]
fn the_media_type_decides_how_the_body_is_written() {
    let object = "{ schema: { properties: { a: {} } } }";
    let cases = [
        (format!("application/xml: {object}, application/json: {object}"), r#"{"a":1}"#, "application/json\n{\"a\":1}"),
        (format!("'*/*': {object}"), r#"{"a":1}"#, "application/json\n{\"a\":1}"),
        (
            format!("application/json-patch+json: {object}, application/merge-patch+json: {object}"),
            r#"{"a":1}"#,
            "application/merge-patch+json\n{\"a\":1}",
        ),
        (format!("application/xml: {object}"), r#"{"body":"<a/>"}"#, "application/xml\n<a/>"),
        ("text/csv: {}".into(), r#"{"body":"a,b"}"#, "text/csv\na,b"),
        ("'image/*': {}".into(), r#"{"body":"aGk="}"#, "application/octet-stream\nhi"),
        ("application/x-ndjson: {}".into(), r#"{"body":[{},2]}"#, "application/x-ndjson\n{}\n2"),
    ];
    for (content, arguments, expected) in cases {
        assert_eq!(sending(&content).call(arguments).unwrap(), format!("POST /x\ncontent-type: {expected}"));
    }
}

#[test]
fn a_form_follows_its_encoding() {
    let api = sending(
        "application/x-www-form-urlencoded: {
           schema: { properties: { deep: { type: object }, plain: { type: object }, list: { type: array } } },
           encoding: { deep: { style: deepObject }, list: { explode: false } } }",
    );
    let body = api.body(r#"{"deep":{"a":1},"plain":{},"list":[1,2]}"#);
    assert_eq!(body, "deep%5Ba%5D=1&plain=%7B%7D&list=1,2");
}

#[test]
fn files_are_given_in_base64_in_every_version() {
    let swagger = "swagger: '2.0'\npaths: { /x: { post: { parameters: [ { name: f, in: formData, type: file } ] } } }";
    let multipart = |file: &str, more: &str| {
        sending(&format!("multipart/form-data: {{ schema: {{ properties: {{ f: {file} }} }}, {more} }}"))
    };
    let cases = [
        Api::of(swagger),
        multipart("{ type: string, format: binary }", ""),
        multipart("{ anyOf: [ { type: string, contentMediaType: image/png }, { type: 'null' } ] }", ""),
        multipart("{}", "encoding: { f: { contentType: 'image/png, image/jpeg' } }"),
    ];
    for api in cases {
        assert_eq!(api.input()["properties"]["f"]["contentEncoding"], "base64");
        let request = api.call(r#"{"f":"aGk="}"#).unwrap();
        assert_has(&request, "filename=");
        assert_has(&request, "\r\n\r\nhi\r\n");
    }
}

#[test]
fn subtypes_need_no_mapping_and_the_parent_alone_is_valid() {
    let swagger = "swagger: '2.0'
paths: { /x: { post: { parameters: [ { name: b, in: body, schema: { $ref: '#/definitions/Pet' } } ] } } }
definitions:
  Pet: { properties: { kind: {} }, discriminator: kind }
  Fish: { allOf: [ { $ref: '#/definitions/Pet' } ] }
  Cat: { allOf: [ { $ref: '#/definitions/Pet' }, { properties: { lives: {} }, required: [lives] } ] }
  Lion: { allOf: [ { $ref: '#/definitions/Cat' }, { properties: { mane: {} } } ] }";
    let api = Api::of(swagger);
    assert_eq!(api.arguments(), ["kind", "lives", "mane"]);
    assert!(api.call(r#"{"kind":"Pet"}"#).is_ok());

    let api = Api::of(&posting(
        "{ properties: { pet: { $ref: '#/components/schemas/Pet' } } }",
        "Pet: { required: [kind], discriminator: { propertyName: kind, mapping: { cat: Cat } } },
         Cat: { allOf: [ { $ref: '#/components/schemas/Pet' }, { required: [lives] } ] }",
    ));
    assert!(api.call(r#"{"pet":{"kind":"Pet"}}"#).is_ok());
    assert!(api.call(r#"{"pet":{}}"#).is_err());
}

#[test]
fn a_read_only_property_is_not_required_across_a_choice() {
    let id = "properties: { id: { readOnly: true }, a: {} }";
    let cases = [
        format!("{{ {id}, oneOf: [ {{ required: [id, a] }}, {{ anyOf: [ {{ required: [id] }} ], required: [a] }} ] }}"),
        format!("{{ required: [id, a], anyOf: [ {{ {id} }}, {{ {id}, type: object }} ] }}"),
    ];
    for schema in cases {
        assert_eq!(Api::of(&posting(&schema, "")).input()["required"], json!(["a"]), "{schema}");
        let nested = Api::of(&posting(&format!("{{ properties: {{ v: {schema} }} }}"), ""));
        assert!(nested.call(r#"{"v":{"a":1}}"#).is_ok() && nested.call(r#"{"v":{}}"#).is_err(), "{schema}");
    }
}

#[test]
fn what_another_branch_or_a_condition_allows_passes() {
    let choice = "{ oneOf: [ { properties: { a: { type: string } } }, { additionalProperties: { type: integer } } ] }";
    let api = Api::of(&posting(choice, ""));
    assert_eq!([r#"{"a":"x"}"#, r#"{"a":1}"#, r#"{"a":[]}"#].map(|one| api.call(one).is_ok()), [true, true, false]);

    let condition = "{ properties: { a: {} }, if: {}, then: { allOf: [ { $ref: '#/components/schemas/B' } ] } }";
    let api = Api::of(&posting(condition, "B: { properties: { b: {} }, else: { properties: { c: {} } } }"));
    assert_eq!(api.arguments(), ["a", "b", "c"]);
}

#[test]
fn an_object_in_a_form_keeps_its_name_unless_it_has_a_style() {
    let body =
        |media: &str| sending(&format!("application/x-www-form-urlencoded: {media}")).body(r#"{"v":{"a":[1,2]}}"#);
    for schema in ["{ type: object }", "{ properties: { v: {} } }", "{ properties: { v: { properties: { a: {} } } } }"]
    {
        assert_eq!(body(&format!("{{ schema: {schema} }}")), "v=%7B%22a%22%3A%5B1%2C2%5D%7D", "{schema}");
    }
    assert_eq!(
        body("{ schema: { properties: { v: { type: object } } }, encoding: { v: { style: form } } }"),
        "a=1&a=2"
    );
}

#[test]
fn json_lines_follow_their_item_schema() {
    let body = "{ content: { application/jsonl: { itemSchema: { type: integer } } } }";
    let api = Api::of(&document(&format!("/a: {{ post: {{ requestBody: {body} }} }}"), ""));
    assert_eq!(api.body(r#"{"body":[1,2]}"#), "2");
    assert!(api.call(r#"{"body":["a"]}"#).is_err());
}

#[test]
fn an_object_in_a_multipart_body_follows_its_style() {
    let media =
        "{ schema: { properties: { a: {}, b: {} } }, encoding: { a: { style: deepObject }, b: { explode: false } } }";
    let api = Api::of(&document(
        &format!("/a: {{ post: {{ requestBody: {{ content: {{ multipart/form-data: {media} }} }} }} }}"),
        "",
    ));
    let request = api.call(r#"{"a":{"x":"1 & 2","y":[true]},"b":{"k":1}}"#).unwrap();
    for (name, text) in [("a[x]", "1 & 2"), ("a[y][0]", "true"), ("b", "k,1")] {
        assert!(request.contains(&format!("name=\"{name}\"\r\n\r\n{text}\r\n")), "{request}");
    }
}
