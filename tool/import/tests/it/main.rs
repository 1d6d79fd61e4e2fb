//! A Higress config goes in; the tests compile what comes out and look at the requests that it makes.

use std::collections::BTreeMap;

use toolweir_catalogue::Catalogue;
use toolweir_compiler::{Host, Project};
use toolweir_import::{DOCUMENT_FILE, Import, from_higress};
use toolweir_mapping::Inputs;
use toolweir_openapi::Location;

const SERVER: &str = "
server:
  name: book-shop
  config: { appCode: s3cret }
  securitySchemes: [ { id: key, type: apiKey, in: query, name: k, defaultCredential: s3cret } ]
";

fn import(rest: &str) -> Import {
    from_higress(&Location::File("mcp.yaml".into()), format!("{SERVER}{rest}").as_bytes(), Some("http://route.test"))
        .unwrap()
}

/// A config with the one tool `t`.
fn tool(args: &str, request: &str) -> Import {
    import(&format!("tools:\n- name: t\n  args: [ {args} ]\n  requestTemplate: {{ {request} }}"))
}

fn catalogue(import: &Import) -> Vec<u8> {
    let files = BTreeMap::from([(DOCUMENT_FILE.to_owned(), import.document.clone())]);
    let project =
        Project::load(Location::File("toolweir.yaml".into()), import.config.clone().into_bytes(), None, &files);
    project.unwrap().link(Host::Envoy).unwrap().catalogue
}

/// The request of a call: its first line, a line for each header, and its body.
fn call(import: &Import, name: &str, arguments: &str) -> String {
    assert_eq!(import.skipped, []);
    let bytes = catalogue(import);
    let catalogue = Catalogue::open(&bytes).unwrap();
    let (tool, arguments) = (catalogue.find(name).unwrap().1, toolweir_json::scan(arguments.as_bytes()).unwrap());
    let request = match toolweir_mapping::request(catalogue, tool, Some(arguments.root()), &World) {
        Ok(request) => request,
        Err(error) => return error.to_string(),
    };
    let headers: String = request.headers.iter().map(|(name, value)| format!("\n{name}: {value}")).collect();
    let body = String::from_utf8(request.body).unwrap();
    format!("{} {}{}{headers}\n{body}", request.method, tool.authority, request.path).trim_end().into()
}

struct World;

impl Inputs for World {
    fn secret(&self, name: &str) -> Option<&str> {
        [("BOOK_SHOP_APP_CODE", "c0de"), ("BOOK_SHOP_KEY", "k3y")]
            .into_iter()
            .find(|one| one.0 == name)
            .map(|one| one.1)
    }

    fn oauth_token(&self) -> Option<&str> {
        None
    }

    fn random(&self) -> [u8; 16] {
        [0; 16]
    }
}

#[test]
fn imported_tools_make_the_requests_that_their_templates_describe() {
    let cases = [
        (
            "{ name: isbn, position: body }, { name: tags, type: array, position: body }",
            "url: 'https://b.test/isbn', method: POST, headers: [ { key: Content-Type, value: application/x-www-form-urlencoded },
               { key: Authorization, value: 'APPCODE {{.config.appCode}}' }, { key: X-Nonce, value: '{{ uuidv4 }}' } ]",
            r#"{"isbn":"9&1","tags":[1]}"#,
            "POST b.test/isbn\nauthorization: APPCODE c0de\nx-nonce: 00000000-0000-4000-8000-000000000000\n\
             content-type: application/x-www-form-urlencoded\nisbn=9%261&tags=%5B1%5D",
        ),
        (
            "{ name: id, position: path }, { name: n, type: integer, default: 5 }, { name: Accept, position: header }",
            "url: '/notes/{id}', argsToUrlParam: true, security: { id: key }",
            r#"{"id":"a b","Accept":"text/csv"}"#,
            "GET route.test/notes/a%20b?n=5&k=k3y\naccept: text/csv",
        ),
        (
            "{ name: file }, { name: q }, { name: ids, type: array }, { name: page, type: number }, { name: unused }",
            "url: 'https://b.test/{{.config.appCode}}/{{.args.file}}?q=in:{{.args.q}}&list={{.args.ids}}&page={{.args.page}}&v=a+b'",
            r#"{"file":"src/a?.rs","q":"x&y","ids":[1,2],"page":2,"unused":"u"}"#,
            "GET b.test/c0de/src/a%3F.rs?page=2&list=%5B1%2C2%5D&q=in%3Ax%26y&v=a%20b",
        ),
        (
            "{ name: id }, { name: text }",
            "url: 'https://b.test/{{.args.id}}', method: PUT, argsToJsonBody: true",
            r#"{"id":"a/b","text":"t"}"#,
            "PUT b.test/a/b\ncontent-type: application/json\n{\"text\":\"t\",\"id\":\"a/b\"}",
        ),
        (
            "{ name: ref, position: body }, { name: on, type: boolean }, { name: tags, type: array }",
            r#"url: 'https://b.test', method: POST, body: '{"ref": "\"/{{.args.ref}}", "on": {{.args.on}}, "tags": {{.args.tags | toJson}}}'"#,
            r#"{"ref":"a\"","on":true,"tags":["x"]}"#,
            "POST b.test/\ncontent-type: application/json\n{\"ref\": \"\\\"/a\\\"\", \"on\": true, \"tags\": [\"x\"]}",
        ),
        (
            "{ name: body, required: true }",
            "url: 'https://b.test/f', method: POST, body: 'x={{.args.body}}&y=1',
               headers: [ { key: content-type, value: application/x-www-form-urlencoded } ]",
            r#"{"body":"&"}"#,
            "POST b.test/f\ncontent-type: application/x-www-form-urlencoded\nx=%26&y=1",
        ),
    ];
    for (args, request, arguments, expected) in cases {
        assert_eq!(call(&tool(args, request), "t", arguments), expected);
    }
}

#[test]
fn a_path_value_keeps_its_slashes_but_cannot_climb() {
    let import = tool("{ name: file, position: path }", "url: '/files/{file}'");
    assert!(call(&import, "t", r#"{"file":"a/../../admin"}"#).contains("'..'"));
}

#[test]
fn a_tool_that_would_mean_something_else_is_named_with_its_reason() {
    let cases = [
        ("", "makes no request"),
        ("url: 'https://{{.args.a}}.b.test/'", "host is not fixed"),
        ("url: 'https://a b.test/'", "no http or https host"),
        ("url: '/x/{a}'", "no argument with `position: path`"),
        ("url: '/x?a={{.args.a | upper}}'", "`{{.args.a | upper}}` does more than substitute"),
        ("url: '/x?b={{.args.b}}'", "not one of its arguments"),
        ("url: '/x?k=1&k=2'", "repeated"),
        ("url: /x, body: '{\"a\": {{.args.a}}}'", "outside a JSON string"),
        ("url: /x, body: 'plain {{uuidv4}}'", "outside a JSON string"),
        ("url: /x, body: 'plain'", "not JSON"),
        ("url: /x, headers: [ { key: Host, value: other } ]", "cannot set `Host`"),
        ("url: /x }\n  responseTemplate: { body: '{{.a}}'", "response template"),
        ("url: /x }\n  security: { id: key, passthrough: true", "caller's credential"),
    ];
    for (request, reason) in cases {
        let Import { skipped, imported, .. } = tool("{ name: a }", request);
        assert!(imported.is_empty() && skipped[0].0 == "t" && skipped[0].1.contains(reason), "{request}: {skipped:?}");
    }
}

#[test]
fn tools_keep_their_own_hosts_texts_and_visibility_and_no_secret_is_copied() {
    let import = import(
        r#"
allowTools: [a.one, two]
tools:
- { name: a.one, args: , requestTemplate: { url: 'https://a.test/x?c={{.config.appCode}}' }, responseTemplate: { prependBody: "  # Notes\n\n" } }
- { name: two, requestTemplate: { url: 'https://b.test/x' } }
- { name: three, requestTemplate: { url: 'https://b.test/y', security: { id: key } } }"#,
    );
    assert_eq!([call(&import, "a_one", "{}"), call(&import, "two", "{}")], ["GET a.test/x?c=c0de", "GET b.test/x"]);
    assert_eq!(import.notes, ["`a.one` is now named `a_one`"]);
    assert_eq!(import.variables["BOOK_SHOP_APP_CODE"], "`server.config.appCode`");
    assert!(!format!("{import:?}").contains("s3cret"));

    let bytes = catalogue(&import);
    let tools = Catalogue::open(&bytes).unwrap().tools();
    assert_eq!((tools.len(), tools[0].plan.reply.prepend.as_str()), (2, "  # Notes\n\n"));
}

#[test]
fn another_kind_of_file_is_refused() {
    let error = |text: &str| from_higress(&Location::File("f".into()), text.as_bytes(), None).unwrap_err().to_string();
    assert!(error("openapi: 3.1.0").contains("not a REST-to-MCP config"));
    assert!(error("tools:\n- name: [").starts_with("f:2:"));
}
