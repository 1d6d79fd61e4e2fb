//! Headers are found by slot and by role just as a plain search would find them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolweir_mcp::{Headers, Roles};

const NAME: &str = "(:path|origin|oxxxin|mcp-name|mcp-nome|mcp-param-[ab]?|cookie|[a-c]{0,2})";

#[test]
fn a_name_has_one_role() {
    let cases = [
        (":protocol", Roles::PSEUDO),
        ("Authorization", Roles::CREDENTIAL),
        ("authorizatiin", Roles::OTHER),
        ("mcp-param-region", Roles::MCP_PARAM),
        ("mcp-future", Roles::MCP),
        ("content-digest", Roles::CONTENT),
        ("x-b3-traceid", Roles::TRACING),
        ("x-toolweir-route", Roles::STEERS_GATEWAY),
        ("x-envoy-retry-on", Roles::STEERS_ENVOY),
        ("x-envoy-internal", Roles::STEERS_ENVOY),
        ("x-forwarded-for", Roles::ADDRESS),
        ("cf-ray", Roles::TRANSIT),
        ("x-datadog-trace-id", Roles::TRANSIT),
        ("cf-access-jwt-assertion", Roles::OTHER),
        ("x-forwarded-user", Roles::OTHER),
        ("mcp_name", Roles::TWIN),
        ("mcp-session_id", Roles::TWIN),
        ("x_forwarded-for", Roles::TWIN),
        ("x_team", Roles::OTHER),
    ];
    for (name, role) in cases {
        let headers: Headers = [(name, "")].into_iter().collect();
        assert!(headers.has(role) && !headers.has(!role), "{name}");
    }
}

#[test]
fn a_parameters_twin_counts_as_a_repeat() {
    let headers: Headers = [("mcp-param-tenant-id", "own"), ("Mcp-Param-Tenant_Id", "other")].into_iter().collect();
    assert_eq!(headers.param("Tenant-Id").collect::<Vec<_>>(), [&b"own"[..], b"other"]);
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_value_of_a_name_is_found_in_order(names in prop::collection::vec(NAME, 0..300), wanted in NAME) {
        let fields: Vec<_> = names.into_iter().zip((0..).map(|index: u32| index.to_string())).collect();
        let headers: Headers = fields.iter().cloned().collect();
        let expected: Vec<_> = fields.iter().filter(|field| field.0 == wanted).map(|field| field.1.as_bytes()).collect();
        prop_assert_eq!(&headers.all(&wanted).collect::<Vec<_>>(), &expected);
        prop_assert_eq!(headers.get(&wanted), expected.first().copied());
        if let Some(name) = wanted.strip_prefix("mcp-param-") {
            prop_assert_eq!(headers.param(&name.to_uppercase()).collect::<Vec<_>>(), expected);
        }
    }
}
