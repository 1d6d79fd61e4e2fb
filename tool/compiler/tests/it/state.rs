use serde_json::{Value, json};
use toolweir_compiler::Host;
use toolweir_compiler::module::Kind;
use toolweir_settings::Ledger;

use crate::{gateway, link, load};

const PETS: &str = "backends: {pets: {openapi: pets.yaml}}\n";
const NOTES: &str = "backends: {notes: {mcp: 'http://notes/mcp', prefix: notes_}}\n";
const CLUSTERS: [Host; 3] = [Host::Higress, Host::Istio, Host::EnvoyGateway];

#[test]
fn a_plain_config_has_a_ledger_on_envoy_alone_and_needs_neither_key_nor_large_module() {
    let plain = gateway(PETS);
    assert_eq!(
        (plain.settings.ledger, plain.module, plain.topology.variables.len()),
        (Some(Ledger::Memory), Kind::OpenApi, 0)
    );
    for host in CLUSTERS {
        assert_eq!(link(PETS, host).unwrap().settings.ledger, None, "{host}");
    }
}

#[test]
fn a_cluster_builds_an_irreversible_tool_only_with_a_ledger() {
    for (host, tools) in CLUSTERS
        .into_iter()
        .flat_map(|host| [(host, format!("{PETS}tools: {{addPet: ")), (host, format!("{NOTES}tools: {{'*': "))])
    {
        let config = format!("{tools}{{effect: irreversible}}}}\n");

        let error = link(&config, host).unwrap_err();
        assert!(error.cause.contains("needs a `ledger`") && error.position.is_some(), "{error}");

        let gateway = link(&format!("{config}ledger: {{etcd: 'https://etcd:2379'}}"), host).unwrap();
        assert_eq!((gateway.module, &*gateway.topology.variables), (Kind::Gateway, &["TOOLWEIR_KEY".to_owned()][..]));
        assert!(
            gateway.topology.clusters.iter().any(|cluster| cluster.tls.is_some() && cluster.endpoints[0].port == 2379)
        );
        assert_eq!(link(&format!("{config}ledger: memory"), host).unwrap().settings.ledger, Some(Ledger::Memory));
    }
}

#[test]
fn a_renamed_tool_keeps_its_rule_and_lists_its_token() {
    let config = format!("{PETS}tools: {{addPet: {{name: adopt, effect: irreversible}}, '*': {{confirm: two-step}}}}");

    let project = load(config).unwrap();

    let takes_token = |tool: &&toolweir_openapi::Tool| {
        let definition: Value = serde_json::from_str(&tool.definition).unwrap();
        definition["inputSchema"]["properties"]["confirmationToken"]["type"] == json!("string")
    };
    assert_eq!(project.tools().filter(takes_token).map(|tool| &tool.name).collect::<Vec<_>>(), ["adopt"]);
}

#[test]
fn a_config_that_cannot_work_says_why_and_where() {
    let identity = format!("identity: {{api_keys: [{{subject: a, sha256: '{}'}}]}}\n", "0".repeat(64));
    let handle = |at, into| format!("handles: {{pet: {{from: {{tool: addPet, at: {at}}}, into: [{into}]}}}}");
    let cases = [
        (format!("{PETS}tools: {{addPet: {{confirm: two-step}}}}"), "nothing without `effect: irreversible`"),
        (format!("{NOTES}tools: {{notes_add: {{confirm: elicit}}}}"), "nothing without `effect: irreversible`"),
        (format!("{NOTES}tools: {{add: {{effect: irreversible}}}}"), "matches no tool"),
        (format!("{PETS}tools: {{addPet: {{undo: listPet}}}}"), "did you mean `listPets`?"),
        (format!("{PETS}tools: {{addPet: {{task: {{status: getJob}}}}}}"), "has a tool `getJob`"),
        (
            format!("{PETS}tools: {{addPet: {{task: {{status: listPets, arguments: {{id: /id}}}}}}}}"),
            "no argument `id`",
        ),
        (format!("{PETS}tools: {{addPet: {{task: {{status: listPets, completed: [true]}}}}}}"), "need `state`"),
        (format!("{PETS}tools: {{addPet: {{task: {{status: listPets, ttl: 0s}}}}}}"), "`ttl` must be"),
        (format!("{NOTES}tools: {{notes_add: {{effect: read, task: {{status: x}}}}}}"), "starts its own"),
        (format!("{PETS}{}", handle("/id", "{tool: listPets, argument: id}")), "needs `identity`"),
        (format!("{PETS}{identity}{}", handle("/id", "{tool: listPets, argument: id}")), "no argument `id`"),
        (format!("{PETS}{identity}{}", handle("id", "{tool: listPets, argument: id}")), "not a JSON pointer"),
        (format!("{PETS}{identity}{}", handle("/id", "{tool: listPets, argumnet: id}")), "did you mean `argument`?"),
        (format!("{PETS}ledger: {{etcd: 'etcd:2379'}}"), "is not a URL"),
        (format!("{PETS}ledger: {{redis: 'http://redis'}}"), "memory, etcd"),
    ];
    for (config, cause) in cases {
        let error = link(&config, Host::Envoy).unwrap_err();
        assert!(error.cause.contains(cause) && error.position.is_some(), "{config}: {error}");
    }
}
