//! Path, query, header and cookie parameters.

use serde_json::json;

use crate::{Api, assert_has, document};

fn getting(path: &str, parameters: &str) -> Api {
    Api::of(&document(&format!("'{path}': {{ get: {{ parameters: [ {parameters} ] }} }}"), ""))
}

#[test]
fn each_style_is_sent_as_the_specification_shows() {
    let cases = [
        ("in: path", "GET /x/1,2"),
        ("in: path, style: label, explode: true", "GET /x/.1.2"),
        ("in: path, style: matrix", "GET /x/;v=1,2"),
        ("in: query", "GET /x?v=1&v=2"),
        ("in: query, explode: false", "GET /x?v=1,2"),
        ("in: query, style: spaceDelimited", "GET /x?v=1%202"),
        ("in: query, style: pipeDelimited, explode: true", "GET /x?v=1&v=2"),
        ("in: query, content: { application/json: {} }", "GET /x?v=%5B1%2C2%5D"),
        ("in: query, collectionFormat: tsv", "GET /x?v=1%092"),
        ("in: header", "GET /x\nv: 1,2"),
    ];
    for (how, expected) in cases {
        let path = if how.contains("path") { "/x/{v}" } else { "/x" };
        let api = getting(path, &format!("{{ name: v, {how}, schema: {{ type: array }} }}"));
        assert_eq!(api.call(r#"{"v":[1,2]}"#).unwrap(), expected, "{how}");
    }
}

#[test]
fn paths_as_frameworks_write_them_reach_the_right_place() {
    let cases = [
        ("/x/{id:[0-9]{1,3}}/y", "GET /x/7/y"),
        ("/x/{+id}", "GET /x/7"),
        ("/x/:id/y:run", "GET /x/7/y:run"),
        ("x/{id}.json#second", "GET /x/7.json"),
        ("/über uns/{id}/{id}/", "GET /%C3%BCber%20uns/7/7/"),
        ("/x?action=list&n={id}", "GET /x?action=list&n=7"),
        ("/x/{id}{?page}", "GET /x/7"),
    ];
    for (path, expected) in cases {
        let api = getting(path, "{ name: id, in: path, schema: { type: integer } }");
        assert_eq!((api.call(r#"{"id":7}"#).unwrap().as_str(), api.warnings.len()), (expected, 0), "{path}");
    }
}

#[test]
fn the_path_decides_which_path_parameters_there_are() {
    let api = getting("/x/{real}", "{ name: stale, in: path, required: true }");
    assert_eq!((api.arguments(), &api.input()["required"]), (vec!["real"], &json!(["real"])));
    assert_eq!(api.warnings.len(), 2);
}

#[test]
fn clashing_names_say_where_they_go() {
    let api = getting("/{id}", "{ name: id, in: path }, { name: id, in: query }, { name: id_query, in: cookie }");
    let request = api.call(r#"{"id_path":1,"id_query_query":2,"id_query":3}"#);
    assert_eq!(request.unwrap(), "GET /1?id=2\ncookie: id_query=3");
}

#[test]
fn a_caller_cannot_set_headers_that_frame_route_or_authorize() {
    let names = ["Host", "Content-Length", "Authorization", "X-Envoy-Retry-On", "x-toolweir-route", "'a b'", "X-Fine"];
    let api = getting("/x", &names.map(|name| format!("{{ name: {name}, in: header }}")).join(", "));
    assert_eq!(api.arguments(), ["X-Fine"]);
}

#[test]
fn an_exploded_object_cannot_add_a_parameter_that_the_document_does_not_allow() {
    let cases = [
        ("{ type: object, properties: { size: {} } }", false),
        ("{ anyOf: [ { type: string }, { properties: { size: {} } } ] }", false),
        ("{}", false),
        ("{ type: object }", true),
        ("{ properties: { size: {} }, additionalProperties: true }", true),
    ];
    for (schema, allowed) in cases {
        let api = getting("/x", &format!("{{ name: page, in: query, schema: {schema} }}"));
        assert_eq!(api.call(r#"{"page":{"admin":true}}"#).is_ok(), allowed, "{schema}");
    }
}

#[test]
fn swagger_parameters_are_their_own_schemas() {
    let api = Api::of(
        "swagger: '2.0'
host: api.test
basePath: /v1/
produces: [application/xml, application/json]
paths:
  /x:
    get:
      parameters: [ { name: tags, in: query, required: true, type: array, items: { type: string }, enum: [a, b] } ]",
    );
    assert_eq!(api.origins[0].as_deref(), Some("https://api.test"));
    assert_eq!(api.call(r#"{"tags":["a","b"]}"#).unwrap(), "GET /v1/x?tags=a,b\naccept: application/json");
    assert_has(&api.call(r#"{"tags":[1]}"#).unwrap_err(), "tags");
}

#[test]
fn only_a_valid_header_annotation_is_kept() {
    let api = getting(
        "/x",
        "{ name: a, in: query, schema: { type: string, nullable: true, x-mcp-header: Region } },
         { name: b, in: query, schema: { type: string, x-mcp-header: region } },
         { name: c, in: query, schema: { type: number, x-mcp-header: C } },
         { name: d, in: query, schema: { type: array, items: { type: string, x-mcp-header: D } } },
         { name: e, in: query, schema: { type: string, x-mcp-header: 'E E' } },
         { name: f, in: query, schema: { type: object, properties: { g: { type: integer, x-mcp-header: G } } } }",
    );
    assert_eq!(api.input()["properties"]["a"], json!({ "type": "string", "x-mcp-header": "Region" }));
    assert_eq!((api.texts[0].matches("x-mcp-header").count(), api.warnings.len()), (2, 4));

    let catalogue = toolweir_catalogue::Catalogue::open(&api.catalogue).unwrap();
    let mirrored = catalogue.tools()[0].mirrored.iter();
    let paths: Vec<Vec<_>> = mirrored.map(|one| one.path.iter().map(|key| key.as_str()).collect()).collect();
    assert_eq!(paths, [vec!["a"], vec!["f", "g"]]);
}
