//! Reading a config.

use serde_json::{Value, json};
use toolweir_compiler::config::Config;
use toolweir_compiler::{Host, Location, module::Kind};
use toolweir_settings::{Checks, LOOPBACK_ORIGINS};

use crate::{PETS, gateway, link, load};

const SERVER: &str = "backends:\n  notes:\n    mcp: http://notes:9000/mcp\n";

#[test]
fn a_mistake_is_named_with_its_line() {
    let after_server = [
        ("orgins: []", "4:1: unknown key `orgins`; did you mean `origins`?"),
        ("zzz: 1", "4:1: unknown key `zzz`; expected one of"),
        ("checks: Reprot", "unknown value `reprot`; did you mean `report`?"),
        ("listen: example.com:80", "4:9: `example.com:80` is not an IP address and port"),
        ("path: mcp", "4:7: `mcp` is not a path"),
        ("path: /a/../b", "`/a/../b` is not a path"),
        ("origins: [https://a.test/page]", "4:11: `https://a.test/page` is not an origin"),
        ("origins: ['https://*.a.test']", "is not an origin"),
        ("origins: https://a.test", "4:10: expected a list"),
        ("limits: {request: 4 parsecs}", "4:19: `4 parsecs` is not a size"),
        ("limits: {reply: 33MiB}", "is not between 1 byte and 32MiB"),
        ("page_size: 0", "4:1: expected a number above 0"),
        ("list_ttl: 30", "expected a duration such as 30s"),
        ("    timeout: 0s", "2:3: backend `notes`: a `timeout` of 0s is not between"),
        ("    url: http://a", "2:3: backend `notes` is an MCP server, and `url` is for OpenAPI backends"),
        ("    openapi: pets.yaml", "has both `openapi` and `mcp`"),
        ("    prefix: a.b", "4:13: `a.b` is not a name"),
        ("    credentials: {api_key: {env: K}}", "`api_key` with `header`"),
        ("  other: {mcp: 'http://other'}", "4:3: backend `other` needs a `prefix`"),
        ("  other: {prefix: o_}", "4:3: backend `other` needs `openapi`"),
        ("  other: {mcp: {}}", "`mcp` needs `modern`, `legacy` or both"),
        ("  other: {mcp: []}", "the list of replicas is empty"),
        ("  other: {mcp: ['http://a/x', 'http://b/y']}", "replicas share a scheme and a path"),
        ("  other: {mcp: 'notes:9000'}", "`notes:9000` is not a URL"),
        ("  other: {mcp: 'http://a:99999'}", "is not a URL"),
        ("  other: {openapi: gone.yaml}", "4:3: backend `other`: gone.yaml: cannot be read"),
        ("  notes: {mcp: 'http://a'}", "4:3: duplicate"),
        (
            "  a: {openapi: pets.yaml}\n  b: {openapi: pets.yaml}",
            "5:3: backends `a` and `b` both have a tool `listPets`",
        ),
        (
            "  a: {openapi: pets.yaml}\ntools:\n  listPet: {timeout: 1s}",
            "6:3: `listPet` matches no tool of an OpenAPI backend; did you mean `listPets`?",
        ),
    ];
    for (mistake, expected) in after_server {
        let error = link(&format!("{SERVER}{mistake}\n"), Host::Envoy).unwrap_err().to_string();
        assert!(error.starts_with("toolweir.yaml:") && error.contains(expected), "{mistake}: {error}");
    }
}

#[test]
fn a_secret_in_the_wrong_place_is_not_repeated() {
    for backend in [
        "{mcp: 'http://user:s3cr-3t@a/mcp'}",
        "{mcp: 'http://a', credentials: s3cr-3t}",
        "{mcp: 'http://a', credentials: {bearer: s3cr-3t}}",
        "{mcp: 'http://a', credentials: {bearer: {env: s3cr-3t}}}",
    ] {
        let error = link(&format!("backends: {{a: {backend}}}"), Host::Envoy).unwrap_err().to_string();
        assert!(!error.contains("s3cr"), "{error}");
    }
}

#[test]
fn every_way_of_saving_a_config_reads_alike() {
    let expected = gateway(SERVER).settings;
    let json = json!({ "backends": { "notes": { "mcp": "HTTP://Notes:9000/mcp" } } });
    let utf16: Vec<u8> = format!("\u{feff}{SERVER}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts =
        [format!("\u{feff}{SERVER}"), SERVER.replace('\n', "\r\n"), format!("---\n{SERVER}...\n"), json.to_string()];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(load(bytes).unwrap().link(Host::Envoy).unwrap().settings, expected);
    }
}

const FULL: &str = "
name: Pet shop
instructions: Looks after pets.
listen: 9000
admin: '[::1]:9901'
path: /tools/mcp
origins: ['HTTPS://Agent.test:443/', 'http://localhost:*', 'vscode-webview://abc']
checks: report
limits: {request: 65536, reply: 1 MiB}
page_size: 50
list_ttl: 5m
backends:
  pets: {openapi: pets.yaml, credentials: {bearer: {env: PETS_TOKEN}}, timeout: 1m}
  notes: {mcp: {modern: 'http://a/mcp', legacy: ['http://b/mcp', 'http://c/mcp']}, credentials: caller}
tools:
  'list*': {timeout: 5s}
";

#[test]
fn the_settings_follow_the_config() {
    let gateway = gateway(FULL);
    let (settings, server) = (&gateway.settings, &gateway.settings.server);
    assert_eq!(settings.path.as_deref(), Some("/tools/mcp"));
    assert_eq!(settings.origins, ["https://agent.test", "http://localhost:*", "vscode-webview://abc"]);
    assert_eq!((settings.checks, settings.limits.request, settings.limits.reply), (Checks::Report, 65536, 1 << 20));
    assert_eq!((&*server.name, server.instructions.as_deref()), ("Pet shop", Some("Looks after pets.")));
    assert_eq!((server.ttl_ms, server.page_size.map(usize::from)), (300_000, Some(50)));
    assert_eq!(gateway.topology.listen.to_string(), "127.0.0.1:9000");
    assert_eq!(gateway.topology.variables, ["PETS_TOKEN", "TOOLWEIR_KEY"]);
}

#[test]
fn browsers_are_allowed_by_default_only_on_loopback() {
    assert_eq!(gateway(SERVER).settings.origins, LOOPBACK_ORIGINS);
    assert!(gateway(&format!("{SERVER}listen: 0.0.0.0:80")).settings.origins.is_empty());
    assert!(link(SERVER, Host::Istio).unwrap().settings.origins.is_empty());
}

#[test]
fn a_document_alone_is_a_config_with_one_backend() {
    let gateway = gateway(PETS);
    assert_eq!((gateway.module, &*gateway.settings.backends[0].name), (Kind::OpenApi, "Pet-Shop"));
    assert!(gateway.topology.variables.is_empty());
}

#[test]
fn a_document_with_no_server_lists_its_tools_but_cannot_be_served() {
    let project = load(PETS.replace("servers:", "x-servers:")).unwrap();
    assert_eq!(project.tools().count(), 3);
    assert!(project.link(Host::Envoy).unwrap_err().cause.contains("names no server for `listPets`"));
}

#[test]
fn the_json_schema_agrees_with_the_parser() {
    let schema = jsonschema::validator_for(&Config::json_schema()).unwrap();
    let is_valid = |text: &str| schema.is_valid(&serde_saphyr::from_str::<Value>(text).unwrap());
    assert!(is_valid(FULL) && is_valid(SERVER));
    for mistake in [
        "orgins: []",
        "access:",
        "checks:",
        "checks: maybe",
        "    credentials: secret",
        "  other: {mcp: {old: 'http://a'}}",
    ] {
        assert!(!is_valid(&format!("{SERVER}{mistake}")), "{mistake}");
    }
}

#[test]
fn a_file_of_another_kind_is_called_neither_config_nor_document() {
    for text in [r#"{"name": "app", "version": "1.0.0"}"#, "name: app", "- a\n- b", "some words"] {
        assert!(load(text).unwrap_err().cause.contains("neither a config"), "{text}");
    }
    assert!(load("backend: {}").unwrap_err().cause.contains("did you mean `backends`?"));
}

const SHOP: &str = "backends:\n  pets:\n    openapi: pets.yaml\n";

#[test]
fn a_key_with_no_value_is_never_taken_for_an_absent_one() {
    let cases = [
        ("tools:\n  addPet:\n    effect:\n    rate: 1/second", "6:5: `effect`"),
        ("tools:\n  addPet:\n    rate: # 1/second", "6:5: `rate`"),
        ("tools: {addPet: {<<: {confirm: ~}}}", "4:23: `confirm`"),
        ("tools: {addPet: {arguments: {a: {value: }}}}", "4:34: `value`"),
        ("tools: {addPet: {arguments: {a: {value: &no null}}, effect: *no}}", "4:53: `effect`"),
        ("tools:\n# addPet: {effect: irreversible}", "4:1: `tools`"),
        ("    credentials: null", "4:5: `credentials`"),
        ("    exclude:\n      tags:", "5:7: `tags`"),
        ("access:\n- allow: call\n  when: !!null", "6:3: `when`"),
        ("pinned: [a, null]", "4:13: an item of `pinned`"),
    ];
    for (text, expected) in cases {
        let error = load(format!("{SHOP}{text}\n")).unwrap_err().to_string();
        assert!(error.starts_with(&format!("toolweir.yaml:{expected} has no value")), "{text}: {error}");
    }
    let json = json!({ "backends": { "a": { "mcp": "http://a" } }, "identity": null });
    assert!(load(json.to_string()).unwrap_err().cause.contains("`identity` has no value"));
}

#[test]
fn null_is_a_value_where_a_config_holds_data() {
    let arguments = "tools: {a: {arguments: {x: {value: null}, y: {default: {z: [null]}}}}}\nname: 'null'";
    Config::parse(&Location::File("c".into()), arguments.as_bytes()).unwrap();
}

#[test]
fn words_are_read_in_any_letter_case() {
    let text = "    credentials: caller
checks: report
search: only
search_model: none
ledger: memory
endpoints: {/a: {search: add}}
access: [{allow: [call, discover], effects: read}, {deny: call}]
tools: {addPet: {effect: irreversible, confirm: two-step}}";
    let words = "caller report only memory add} call discover read irreversible two-step".split(' ');
    let shouted = words.fold(text.to_owned(), |text, word| text.replace(word, &word.to_uppercase()));
    assert_eq!(gateway(&format!("{SHOP}{shouted}")).settings, gateway(&format!("{SHOP}{text}")).settings);
}

#[test]
fn a_setting_that_does_not_fit_the_document_gets_its_own_line() {
    let cases = [
        ("tools:\n  addPet:\n    timeout: 1s\n    select: 'a['", "7:5: `addPet`: `select` is not"),
        ("tools:\n  '*':\n    select: 'a['\n  listPets: {timeout: 1s}", "6:5: `listPets`: `select` is not"),
        ("tools:\n  addPet:\n    arguments:\n      a: {value: 1}", "7:7: `addPet`: it has no argument `a`"),
        ("tools:\n  addPet:\n    request:\n      headers:\n        Host: a", "8:9: `addPet`: `request` cannot set"),
        ("tools:\n  listPets:\n    name: addPet", "6:5: the name `addPet` is taken"),
        ("tools:\n  '*': {arguments: {org: {value: 1}}}", "5:3: no tool of an OpenAPI backend that `*` matches has"),
        (
            "  m: {mcp: 'http://m'}\ntools:\n  addPet: {name: b}\n  b: {effect: irreversible}",
            "7:3: `b` is a tool's new name",
        ),
        ("    credentials: {api_key: {env: K}}", "4:5: backend `pets`: the document has no `apiKey`"),
        ("    exclude:\n      names: [delPet]", "5:7: backend `pets`: `delPet` under `exclude` matches no"),
        ("    server_variables: {a: b}", "4:24: backend `pets`: `server_variables` sets `a`"),
    ];
    for (text, expected) in cases {
        let error = load(format!("{SHOP}{text}\n")).unwrap_err().to_string();
        assert!(error.starts_with(&format!("toolweir.yaml:{expected}")), "{text}: {error}");
    }
}

#[test]
fn a_number_that_yaml_would_change_needs_quotes_where_it_may_be_text() {
    let parse = |text: String| Config::parse(&Location::File("c".into()), text.as_bytes());
    let fixing = |value| parse(format!("tools: {{a: {{arguments: {{x: {{value: {value}}}}}}}}}"));
    for odd in ["007", "+4912345", "1.10", "0x1F", "1_000", "123456789012345678901234567890"] {
        assert_eq!(fixing(odd).unwrap_err().to_string(), "c:1:29: YAML would change this number; put it in quotes");
        assert!(parse(format!("access: [{{claims: {{zip: [{odd}]}}}}]")).is_err(), "{odd}");
        assert_eq!(parse(format!("name: {odd}")).unwrap().name.unwrap(), odd);
    }
    for plain in ["7", "-1.5", "2.0", "'007'", "1.2.3", "e"] {
        fixing(plain).unwrap();
    }
}

#[test]
fn quoted_numbers_and_flags_are_read_and_an_invisible_space_is_named() {
    let settings = gateway(&format!("{SERVER}page_size: '50'\naccess_log: 'true'")).settings;
    assert_eq!((settings.server.page_size.map(usize::from), settings.access_log), (Some(50), true));
    for text in [SERVER.replace("mcp: ", "mcp:\u{a0}"), PETS.replace("info: ", "info:\u{a0}")] {
        assert!(load(text).unwrap_err().cause.ends_with("line 3 has a no-break space"));
    }
}
