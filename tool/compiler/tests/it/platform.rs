//! `include`, `endpoints`, `disabled`, `cluster`, `tls` and `command`, as far as the compiler takes them.

use std::collections::BTreeMap;
use std::path::Path;

use toolweir_compiler::render::{self, Standalone};
use toolweir_compiler::{Cache, Diagnostic, Host, Location, Project};
use toolweir_settings::Endpoint;

use crate::{PETS, gateway, link};

const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nY2VydA==\n-----END CERTIFICATE-----\n";
const KEY: &str = "-----BEGIN PRIVATE KEY-----\nc2VjcmV0\n-----END PRIVATE KEY-----\n";
const TEAM_A: (&str, &str) = ("teams/a.yaml", "backends:\n  a: {openapi: pets.yaml, prefix: a_}\n");

/// `teams/pets.yaml` is there too, unless `files` has another.
fn load_with(config: &str, files: &[(&str, &str)], cache: Option<&mut Cache>) -> Result<Project, Diagnostic> {
    let files = [("teams/pets.yaml", PETS)].iter().chain(files);
    let files: BTreeMap<String, String> = files.map(|&(name, text)| (name.into(), text.into())).collect();
    Project::load_cached(Location::new("toolweir.yaml", Path::new("")), config.into(), None, &files, cache)
}

#[test]
fn a_folder_of_teams_is_merged_in_the_order_of_its_names() {
    let second = "\u{feff}backends:\r\n  b: {openapi: pets.yaml, prefix: b_}\r\ntools: {b_addPet: {name: b_new}}\r\n";
    let files = [
        ("teams/b.YML", second),
        TEAM_A,
        ("teams/new.yaml", "# nothing yet\n"),
        ("teams/.a.yaml", "{"),
        ("teams/README.md", "{"),
    ];

    let project = load_with("include: teams", &files, None).unwrap();

    let names: Vec<_> = project.tools().map(|tool| tool.name.as_str()).collect();
    assert_eq!(names, ["a_listPets", "a_addPet", "a_putPhoto", "b_listPets", "b_new", "b_putPhoto"]);
}

#[test]
fn an_error_in_a_teams_file_names_that_file() {
    let cases = [
        ("\nbackends: {a: {mcp: 'http://a'}}", "teams/b.yaml:2:12: the backend `a` is also defined at teams/a.yaml:2"),
        ("backends: {b: {openapi: pets.yaml, prefix: a_}}", "teams/b.yaml:1:12: backends `a` (teams/a.yaml:2) and `b`"),
        ("backend: {}", "teams/b.yaml:1:1: unknown key `backend`; did you mean `backends`?"),
        ("backends: {b: {}}", "teams/b.yaml:1:12: backend `b` needs `openapi`"),
        ("tools: {'*Pets': {timeout: 1s}}", "teams/b.yaml:1:9: `*Pets` matches `a_listPets`, a tool of another file's"),
        ("endpoints: {/b: {backends: [c]}}", "teams/b.yaml:1:13: endpoint `/b`: there is no backend `c`"),
    ];
    for (text, expected) in cases {
        let error = load_with("include: teams", &[TEAM_A, ("teams/b.yaml", text)], None).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    let error = load_with("include: [teams, absent]", &[TEAM_A], None).unwrap_err().to_string();
    assert!(error.starts_with("toolweir.yaml:1:10: `include`: absent: "), "{error}");
}

#[test]
fn only_what_has_changed_is_compiled_again() {
    let mut cache = Cache::default();
    let mut compiled = |team: &str, document: &str| {
        let files = [TEAM_A, ("teams/b.yaml", team), ("teams/b/api.yaml", document)];
        let project = load_with("include: teams", &files, Some(&mut cache)).unwrap();
        (cache.take_compiled().join(" "), project.tools().last().unwrap().name.clone())
    };
    let (team, renamed) = ("backends: {b: {openapi: b/api.yaml}}", PETS.replace("putPhoto", "setPhoto"));
    let shaped = format!("{team}\ntools: {{setPhoto: {{name: photo}}}}");

    assert_eq!(compiled(team, PETS), ("a b".into(), "putPhoto".into()));
    assert_eq!(compiled(team, PETS), ("".into(), "putPhoto".into()));
    assert_eq!(compiled(team, &renamed), ("b".into(), "setPhoto".into()));
    assert_eq!(compiled(&shaped, &renamed), ("b".into(), "photo".into()));
}

#[test]
fn an_endpoint_reaches_only_the_servers_that_can_have_its_tools() {
    let gateway = gateway(
        "backends: {a: {mcp: 'http://a', prefix: a_}, b: {mcp: 'http://b', prefix: b_}}
endpoints: {/one: {tools: ['b_get*']}, /two: {backends: a}, /all: {}}",
    );
    let endpoints: Vec<Endpoint> = gateway.settings.endpoints.unwrap().read().unwrap();
    let reached: Vec<_> = endpoints.iter().map(|own| (own.backends.join(" "), own.only_tools)).collect();
    assert_eq!(reached, [("b".into(), true), ("a".into(), false), ("a b".into(), false)]);
    assert_eq!(gateway.topology.paths().collect::<Vec<_>>(), ["/one", "/two", "/all"]);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let cases = [
        ("endpoints: {/a: {tools: [listPet]}}", "`listPet` matches no tool; did you mean `listPets`?"),
        ("endpoints: {/a: {exclude: [nothing]}}", "`nothing` matches no tool"),
        ("endpoints: {/a: {}}\npath: /b", "takes the place of `path`"),
        ("endpoints: {/a: {pinned: [addPet]}}", "`pinned` has no effect"),
        ("endpoints: {/a: {resource: 'https://a.test/a'}}", "need an `identity`"),
        ("endpoints: {a: {}}", "is not a path"),
        ("disabled: {backends: [pet]}", "there is no backend `pet`; did you mean `pets`?"),
        ("  m: {mcp: ['http://a', 'http://b'], cluster: c}", "`cluster` takes one URL"),
        ("  m: {mcp: 'https://a', cluster: c, tls: {}}", "has its own TLS settings"),
        ("  m: {mcp: 'http://a', tls: {server_name: a}}", "`tls` needs an https address"),
        ("  m: {mcp: 'https://a', tls: {server_name: 'a:443'}}", "is not a host name"),
        ("  m: {mcp: 'https://a', tls: {ca: absent.pem}}", "toolweir.yaml:3:3: backend `m`: `tls.ca`: absent.pem: "),
        ("  m: {mcp: 'https://a', tls: {ca: pets.yaml}}", "pets.yaml holds no unencrypted certificate"),
        ("  m: {mcp: 'https://a', tls: {key: /key.pem}}", "go together"),
        ("  m: {mcp: {command: [server]}}", "toolweir.yaml:3:3: backend `m`: only `toolweir run`"),
        ("  m: {mcp: {command: []}}", "or a `command`"),
        ("  m: {mcp: {command: [server], legacy: 'http://a'}}", "take the place of a URL"),
    ];
    for (more, expected) in cases {
        let error = link(&format!("backends:\n  pets: {{openapi: pets.yaml}}\n{more}"), Host::Envoy).unwrap_err();
        assert!(error.to_string().contains(expected), "{more}: {error}");
    }
}

#[test]
fn switching_a_tool_off_leaves_the_module_as_it_is() {
    let config = "backends: {pets: {openapi: pets.yaml}}";
    let (on, off) = (gateway(config), gateway(&format!("{config}\ndisabled: {{tools: [addPet]}}")));
    assert_eq!((on.settings, on.catalogue, on.topology.plugin_config()), (off.settings, off.catalogue, None));
    let given: serde_json::Value = serde_json::from_str(&off.topology.plugin_config().unwrap()).unwrap();
    assert_eq!(given, serde_json::json!({ "disabled": { "tools": ["addPet"], "backends": [] } }));
}

#[test]
fn backends_may_share_a_cluster_that_the_proxy_has() {
    let topology = gateway(
        "backends:
  a: {openapi: pets.yaml, url: 'http://a', cluster: 'outbound|80||mesh'}
  b: {mcp: {legacy: 'http://b/mcp'}, prefix: b_, cluster: 'outbound|80||mesh'}",
    )
    .topology;
    assert_eq!((topology.clusters, topology.existing_clusters), (vec![], vec!["outbound|80||mesh".to_owned()]));
    assert!(topology.routes.iter().all(|route| route.action.cluster == "outbound|80||mesh"));
    let hosts: Vec<_> = topology.routes.iter().map(|route| route.action.authority.as_str()).collect();
    assert_eq!(hosts, ["a", "a", "b"]);
}

#[test]
fn a_private_key_is_named_and_never_copied() {
    let both = [KEY, CERTIFICATE].concat().replace('\n', "\r\n");
    let link = |key: &str, host| {
        let config =
            format!("backends: {{m: {{mcp: 'https://m', tls: {{ca: both.pem, cert: both.pem, key: {key}}}}}}}");
        load_with(&config, &[("both.pem", &both)], None).unwrap().link(host)
    };
    for (key, source) in [("both.pem", "filename"), ("{env: M_KEY}", "environment_variable")] {
        let topology = link(key, Host::Envoy).unwrap().topology;
        let (_, rendered) = render::envoy(&topology, &Standalone { ca_bundle: "system", revision: None }).remove(0);
        assert!(rendered.contains(source) && rendered.contains("Y2VydA==") && !rendered.contains("c2VjcmV0"));
    }
    assert!(link("both.pem", Host::Istio).unwrap_err().cause.contains("an absolute path in its pods"));
    assert!(link("/etc/keys/m.pem", Host::Istio).is_ok());
}
