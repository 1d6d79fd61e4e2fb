//! The official conformance suite. `docs/versions.md` lists what may fail, so the page cannot go stale.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use toolweir_testkit::net::{Gateway, Served};
use toolweir_testkit::{Answer, LEGACY, MODERN, Request, Rest};

use crate::support::{PEERS, SdkServer, before_mcp, stdout_of};

const PAGE: &str = include_str!("../../docs/versions.md");

/// The suite runs these under 2026-07-28, but does not score them yet.
const HEADER_SCENARIOS: [&str; 2] = ["http-header-validation", "http-custom-header-server-validation"];

/// The checks of each scenario that was run.
struct Outcome(BTreeMap<String, Vec<Value>>);

impl Outcome {
    fn of(url: &str, version: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut suite = PEERS.npm_program("conformance");
        // Its exit code says only that some scenario failed.
        suite.args(["server", "--url", url, "--requirements", version, "-o"]).arg(folder.path()).output().unwrap();

        let read = |entry: fs::DirEntry| {
            let name = entry.file_name().into_string().unwrap();
            let scenario = name["server-".len()..name.len() - "-0000-00-00T00-00-00-000Z".len()].to_owned();
            (scenario, serde_json::from_slice(&fs::read(entry.path().join("checks.json")).unwrap()).unwrap())
        };
        Self(fs::read_dir(folder.path()).unwrap().map(Result::unwrap).map(read).collect())
    }

    /// Among `scenarios`, exactly `expected` fail. An entry is a scenario, or one check as `scenario:check`.
    #[track_caller]
    fn assert_failures(&self, scenarios: &[impl AsRef<str>], expected: &BTreeSet<&str>) {
        let mut failures = BTreeMap::new();
        for scenario in scenarios.iter().map(AsRef::as_ref) {
            let checks = self.0.get(scenario).unwrap_or_else(|| panic!("{scenario} did not run"));
            for check in checks.iter().filter(|check| check["status"] == "FAILURE") {
                let id = check["id"].as_str().unwrap();
                let entry = if expected.contains(scenario) { scenario.to_owned() } else { format!("{scenario}:{id}") };
                failures.insert(entry, check["errorMessage"].to_string());
            }
        }
        let passing: Vec<_> = expected.iter().filter(|entry| !failures.contains_key(**entry)).collect();
        failures.retain(|entry, _| !expected.contains(entry.as_str()));
        assert!(
            failures.is_empty() && passing.is_empty(),
            "not listed: {failures:#?}\nlisted but passing: {passing:?}"
        );
    }

    fn passed_checks(&self, scenario: &str) -> usize {
        self.0[scenario].iter().filter(|check| check["status"] == "SUCCESS").count()
    }

    #[track_caller]
    fn assert_headers_are_checked_in_full(&self) {
        self.assert_failures(&HEADER_SCENARIOS, &BTreeSet::new());
        assert_eq!(HEADER_SCENARIOS.map(|scenario| self.passed_checks(scenario)), [14, 10]);
    }
}

fn scored_scenarios(version: &str) -> Vec<String> {
    let listing = stdout_of(PEERS.npm_program("conformance").args(["list", "--requirements", version]));
    let section = listing.lines().skip_while(|line| !line.starts_with("Server scenarios")).skip(1);
    let scenarios: Vec<_> = section.map_while(|line| line.strip_prefix("  - ")).map(str::to_owned).collect();
    assert_eq!(scenarios.len(), if version == MODERN { 37 } else { 30 });
    scenarios
}

/// The quoted names in the first column of the table under a heading of the page.
fn documented_failures(heading: &str) -> BTreeSet<&'static str> {
    let section = PAGE.split("\n### ").find(|section| section.starts_with(heading)).expect("a section of the page");
    let first_cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

#[test]
fn a_server_of_both_eras_keeps_its_full_score() {
    let server = SdkServer::start("python-v2/fixture.py");
    let gateway = before_mcp(server.endpoint()).start();

    let modern = Outcome::of(&gateway.url, MODERN);
    modern.assert_failures(&scored_scenarios(MODERN), &BTreeSet::new());
    modern.assert_headers_are_checked_in_full();
    Outcome::of(&gateway.url, LEGACY).assert_failures(&scored_scenarios(LEGACY), &BTreeSet::new());
}

#[test]
fn modern_clients_of_a_legacy_server_lose_only_what_is_documented() {
    let server = SdkServer::start("python-v2/fixture.py legacy");
    let gateway = before_mcp(server.endpoint()).start();

    let outcome = Outcome::of(&gateway.url, MODERN);

    outcome.assert_failures(&scored_scenarios(MODERN), &documented_failures("Modern clients of a legacy server"));
    outcome.assert_headers_are_checked_in_full();
}

#[test]
fn legacy_clients_of_a_modern_server_lose_only_what_is_documented() {
    let server = SdkServer::start("python-v2/fixture.py modern");
    let gateway = before_mcp(server.endpoint()).start();

    let outcome = Outcome::of(&gateway.url, LEGACY);

    outcome.assert_failures(&scored_scenarios(LEGACY), &documented_failures("Legacy clients of a modern server"));
}

/// Implements `conformance.yaml`. The suite looks at media types, not into the bytes.
fn fixture_service(request: &Request) -> Answer {
    match request.target.as_str() {
        "/error" => Answer::bytes(500, "text/plain", "This tool intentionally returns an error for testing"),
        "/image" => Answer::bytes(200, "image/png", b"\x89PNG\r\n\x1a\n"),
        "/audio" => Answer::bytes(200, "audio/wav", b"RIFF\x04\0\0\0WAVE"),
        "/document" => Answer::bytes(200, "application/pdf", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3"),
        _ => Answer::bytes(200, "text/plain", "This is a simple text response for testing."),
    }
}

#[test]
fn an_openapi_service_passes_the_scenarios_for_tools() {
    let service = Served::start(Rest::new(fixture_service));
    let config = json!({ "backends": { "fixture": { "openapi": "api.yaml", "url": service.url() } } });
    let gateway = Gateway::with(config).file("api.yaml", include_str!("conformance.yaml")).start();
    let in_both_eras = [
        "dns-rebinding-protection",
        "server-sse-multiple-streams",
        "tools-call-audio",
        "tools-call-embedded-resource",
        "tools-call-error",
        "tools-call-image",
        "tools-call-simple-text",
        "tools-list",
    ];

    let legacy = Outcome::of(&gateway.url, LEGACY);
    legacy.assert_failures(&[&in_both_eras[..], &["ping", "server-initialize"]].concat(), &BTreeSet::new());

    let modern = Outcome::of(&gateway.url, MODERN);
    let modern_only = ["caching", "input-required-result-unsupported-methods", "server-stateless"];
    modern.assert_failures(&[&in_both_eras[..], &modern_only].concat(), &documented_failures("An OpenAPI service"));
    modern.assert_headers_are_checked_in_full();

    // These two scenarios would also pass on the error for a tool that does not exist.
    for path in ["/text", "/error"] {
        assert!(service.seen().iter().any(|request| request.target == path), "{path} was never called");
    }
}
