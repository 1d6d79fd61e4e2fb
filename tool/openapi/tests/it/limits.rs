//! Documents that are very large, deep or repetitive.

use toolweir_openapi::{Location, MAX_FILE_BYTES, Options, Sources, compile};

use crate::{Api, assert_has, document, posting, service};

fn load(text: &str) -> Result<usize, String> {
    service(&[("api", text)], &Options::default()).map(|service| service.tools.len())
}

/// `count` schemas, each made by `link` from a reference to the next.
fn chain(count: usize, link: impl Fn(&str) -> String) -> Api {
    let reference = |index: usize| format!("{{ $ref: '#/components/schemas/S{index}' }}");
    let schemas: String = (0..count).map(|index| format!("S{index}: {},\n ", link(&reference(index + 1)))).collect();
    Api::of(&posting(&reference(0), &format!("{schemas} S{count}: {{ type: object }}")))
}

#[test]
fn nesting_stops_at_128_levels() {
    let nested = |levels: usize| "[".repeat(levels - 1) + &"]".repeat(levels - 1);
    for start in [r#"{"openapi": "3.1.0", "x": "#, "# YAML\n{openapi: 3.1.0, x: "] {
        assert_eq!(load(&format!("{start}{}}}", nested(128))), Ok(0));
        assert_has(&load(&format!("{start}{}}}", nested(129))).unwrap_err(), "limit of 128 levels");
        assert!(load(&format!("{start}{}}}", nested(100_000))).is_err());
    }
    let through_alias = format!("openapi: 3.1.0\na: &a {}\nb: [[*a]]", nested(127));
    assert_has(&load(&through_alias).unwrap_err(), "api:3:6: values are nested deeper");
}

#[test]
fn aliases_cannot_multiply_a_document() {
    let laughs = |levels: usize| {
        let lines =
            (1..levels).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(10)));
        format!("openapi: 3.1.0\na0: &a0 lol\n{}", lines.collect::<String>())
    };
    assert_eq!(load(&laughs(7)), Ok(0));
    assert_has(&load(&laughs(30)).unwrap_err(), "aliases expand past the limit of 64 MiB");
}

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    struct Huge;
    impl Sources for Huge {
        fn read(&self, _: &Location) -> std::io::Result<Vec<u8>> {
            Ok(vec![0; MAX_FILE_BYTES + 1])
        }
    }
    let error = compile(&Location::File("api".into()), &Options::default(), &Huge).unwrap_err();
    assert_eq!(error.to_string(), "api: is larger than the limit of 128 MiB");
}

#[test]
fn shared_schemas_do_not_multiply() {
    let links: [fn(&str) -> String; 3] = [
        |next| format!("{{ properties: {{ a: {next}, b: {next} }} }}"),
        |next| format!("{{ oneOf: [ {next}, {next}, {{ type: object }} ] }}"),
        |next| format!("{{ allOf: [ {next}, {next} ], type: object }}"),
    ];
    for link in links {
        assert!(chain(60, link).texts[0].len() < 8_000);
    }
}

#[test]
fn a_long_chain_is_abridged_for_clients_and_still_checked() {
    let api = chain(5_000, |next| format!("{{ type: object, properties: {{ a: {next} }} }}"));
    assert!(api.texts[0].len() < 2_000);
    let nested = |leaf: &str| r#"{"a":"#.repeat(100) + leaf + &"}".repeat(100);
    assert!(api.call(&nested("{}")).is_ok());
    assert!(api.call(&nested("1")).is_err());
}

#[test]
fn thousands_of_operations_with_one_id_all_get_a_name() {
    let paths: String = (0..2_000).map(|index| format!("/p{index}: {{ get: {{ operationId: same }} }},\n ")).collect();
    let api = Api::of(&document(&paths, ""));
    assert_eq!(api.names().into_iter().collect::<std::collections::BTreeSet<_>>().len(), 2_000);
}

#[test]
fn references_cannot_make_a_small_document_a_huge_job() {
    let many = |line: &dyn Fn(usize) -> String| (0..2_000).map(line).collect::<String>();
    let (text, refer) = ("x".repeat(100_000), |name: &str| format!("{{ $ref: '#/components/schemas/{name}' }}"));
    let heirs = many(&|n| format!("p{n}: {{ type: object, allOf: [ {} ] }},\n ", refer("S")));
    let uses = many(&|n| format!("p{n}: {},\n ", refer("S")));
    let documents = [
        posting(
            &format!("{{ properties: {{ {heirs} }} }}"),
            &format!("S: {{ properties: {{ {} }} }}", many(&|n| format!("q{n}: true,\n "))),
        ),
        posting(&format!("{{ properties: {{ {uses} }} }}"), &format!("S: {{ default: {text} }}")),
        document(
            &many(&|n| format!("/p{n}: {},\n ", refer("S"))),
            &format!("S: {{ additionalOperations: {{ {} }} }}", many(&|n| format!("M{n}: {{}},\n "))),
        ),
    ];
    let long_path = format!("/{text}: {{ additionalOperations: {{ {} }} }}", many(&|n| format!("M{n}: {{}},\n ")));
    for text in documents.into_iter().chain([document(&format!("? {long_path}"), "")]) {
        assert_has(&load(&text).unwrap_err(), "more than the limit of 2000000 steps");
    }
}

#[test]
fn a_document_that_repeats_too_much_compiles_with_the_include_that_its_error_names() {
    let body = "{ content: { application/json: { schema: { $ref: '#/components/schemas/S' } } } }";
    let path = |n| format!("/p{n}: {{ post: {{ operationId: op{n}, requestBody: {body} }} }},\n ");
    let schema = format!("S: {{ properties: {{ a: {{ default: {} }} }} }}", "x".repeat(200_000));
    let text = document(&(0..1_000).map(path).collect::<String>(), &schema);
    assert_has(&load(&text).unwrap_err(), "choose the operations that you need with the backend's `include`");

    let include = serde_json::from_value(serde_json::json!({ "names": ["op99*"] })).unwrap();
    let service = service(&[("api", &text)], &Options { include, ..Options::default() });

    assert_eq!(service.unwrap().tools.len(), 11);
}

#[test]
fn text_is_not_expanded_twice() {
    let variables: String = (0..60).map(|n| format!("v{n}: {{ default: '{{v{0}}}{{v{0}}}' }},", n + 1)).collect();
    let servers = format!("servers: [ {{ url: 'http://a.test/{{v0}}', variables: {{ {variables} }} }} ]");
    assert_eq!(load(&(document("/a: { get: {} }", "") + &servers)), Ok(1));
    // Written as JSON, each key inside a key would double the backslashes.
    assert_eq!(load(&format!("openapi: 3.1.0\nx: {}a{}", "{? ".repeat(100), ": 1}".repeat(100))), Ok(0));
}

#[test]
fn a_schema_of_very_many_parts_keeps_them_all() {
    let parts: String = (0..600).map(|n| format!("{{ properties: {{ p{n}: {{}} }} }},\n ")).collect();
    assert_eq!(Api::of(&posting(&format!("{{ allOf: [ {parts} ] }}"), "")).arguments().len(), 600);
}

#[test]
fn a_long_chain_of_choices_does_not_exhaust_the_stack() {
    let api = chain(20_000, |next| format!("{{ anyOf: [ {{ type: integer }}, {next} ] }}"));
    assert!(api.call(r#"{"body":1}"#).is_ok());
    assert_has(&api.call(r#"{"body":{}}"#).unwrap_err(), "Could not check argument 'body'");
}
