//! The module, routes and clusters that a config leads to.

use std::time::Duration;

use toolweir_catalogue::Catalogue;
use toolweir_compiler::module::Kind;
use toolweir_compiler::topology::{Action, Timeout};
use toolweir_compiler::{Gateway, Host};
use toolweir_settings::{Credentials, McpBackend, Pool};

use crate::{gateway, link};

fn action_of<'a>(gateway: &'a Gateway, tool: &str) -> &'a Action {
    let (_, tool) = Catalogue::open(&gateway.catalogue).unwrap().find(tool).unwrap();
    &gateway.topology.routes.iter().find(|route| tool.route == route.name).unwrap().action
}

fn pools(gateway: &Gateway) -> Vec<&Pool> {
    match gateway.settings.backends[0].mcp.as_ref().unwrap() {
        McpBackend::Ask(pool) | McpBackend::Sse(pool) => vec![pool],
        McpBackend::Eras { modern, legacy } => modern.iter().chain(legacy).collect(),
    }
}

#[test]
fn the_smallest_module_that_covers_the_config_is_chosen() {
    let cases = [
        ("a: {mcp: 'http://a'}", Kind::Router),
        ("a: {mcp: 'http://a', prefix: a_}", Kind::Gateway),
        ("a: {openapi: pets.yaml}, b: {openapi: pets.yaml, prefix: b_}", Kind::OpenApi),
        ("a: {openapi: pets.yaml}, b: {mcp: 'http://b'}", Kind::Gateway),
    ];
    for (backends, module) in cases {
        assert_eq!(gateway(&format!("backends: {{{backends}}}")).module, module, "{backends}");
    }
}

#[test]
fn only_reads_are_retried_by_their_route() {
    let gateway = gateway("backends: {a: {openapi: pets.yaml}}");
    assert_eq!(["listPets", "putPhoto", "addPet"].map(|tool| action_of(&gateway, tool).retry), [true, false, false]);
    let declared = crate::gateway("{backends: {a: {openapi: pets.yaml}}, tools: {listPets: {effect: write}}}");
    assert!(!action_of(&declared, "listPets").retry);
}

#[test]
fn a_tools_timeout_wins_over_its_backends() {
    let gateway = gateway("{backends: {a: {openapi: pets.yaml, timeout: 2m}}, tools: {addPet: {timeout: 1500ms}}}");
    assert_eq!(action_of(&gateway, "addPet").timeout, Timeout::Reply(Duration::from_millis(1500)));
    assert_eq!(action_of(&gateway, "listPets").timeout, Timeout::Reply(Duration::from_secs(120)));
}

#[test]
fn each_origin_of_a_document_gets_a_cluster() {
    let gateway = gateway("backends: {a: {openapi: pets.yaml}}");
    let clusters = gateway
        .topology
        .clusters
        .iter()
        .map(|c| (&*c.name, &*c.endpoints[0].host, c.endpoints[0].port, c.tls.is_some()));
    assert!(clusters.eq([("toolweir/a", "pets.test", 443, true), ("toolweir/a/2", "10.0.0.7", 81, false)]));
    assert_eq!(action_of(&gateway, "putPhoto").authority, "10.0.0.7:81");
}

#[test]
fn only_a_transparent_backend_on_its_own_listener_keeps_the_route() {
    let cases = [
        ("mcp: 'http://a/rpc'", Host::Envoy, vec![true]),
        ("mcp: {modern: 'http://a', legacy: 'http://b'}", Host::Envoy, vec![true, false]),
        ("mcp: 'http://a/rpc?team=1'", Host::Envoy, vec![false]),
        ("mcp: 'http://a/rpc', prefix: a_", Host::Envoy, vec![false]),
        ("mcp: 'http://a/rpc'", Host::Istio, vec![false]),
    ];
    for (backend, host, keeps) in cases {
        let gateway = link(&format!("backends: {{a: {{{backend}}}}}"), host).unwrap();
        assert_eq!(pools(&gateway).iter().map(|pool| pool.route.is_none()).collect::<Vec<_>>(), keeps, "{backend}");
        assert_eq!(gateway.topology.default_route.is_some(), keeps[0], "{backend}");
    }
}

#[test]
fn a_pool_is_sticky_unless_it_is_one_address() {
    for (mcp, sticky) in
        [("'http://10.0.0.1'", false), ("'http://name'", true), ("['http://10.0.0.1', 'http://[::1]']", true)]
    {
        assert_eq!(gateway(&format!("backends: {{a: {{mcp: {mcp}}}}}")).topology.clusters[0].sticky, sticky, "{mcp}");
    }
}

#[test]
fn a_token_endpoint_gets_a_cluster_of_its_own() {
    let oauth = "{oauth: {client_id: {env: ID}, client_secret: {env: SECRET}, token_url: 'https://idp.test/token'}}";
    for backend in ["mcp: 'http://a'", "openapi: pets.yaml"] {
        let gateway = gateway(&format!("backends: {{a: {{{backend}, credentials: {oauth}}}}}"));
        let Some(Credentials::Oauth(toolweir_settings::OauthGrant { cluster, path, .. })) =
            &gateway.settings.backends[0].credentials
        else {
            panic!()
        };
        let cluster = gateway.topology.clusters.iter().find(|known| known.name == *cluster).unwrap();
        assert_eq!((&*cluster.endpoints[0].host, cluster.tls.is_some(), &**path), ("idp.test", true, "/token"));
        assert_eq!(gateway.topology.variables[..2], ["ID", "SECRET"]);
    }
}

#[test]
fn a_host_refuses_by_name_what_it_cannot_honour() {
    for key in ["listen", "admin"] {
        let error = link(&format!("backends: {{a: {{mcp: 'http://a'}}}}\n{key}: 9000"), Host::Higress).unwrap_err();
        assert!(error.to_string().starts_with("toolweir.yaml:2:") && error.cause.contains(key), "{error}");
    }
}
