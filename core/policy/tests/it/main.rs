//! What the tests of the built module cannot reach: full buckets, many globs, and any bytes for a token.

mod exact_names;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolweir_mcp::Headers;
use toolweir_policy::{Access, Effect, Identity, Issuer, Kind, Rate, Rule, Target, Viewer};
use toolweir_seal::Digest;
use wildmatch::WildMatch;

const HOURLY: Rate = Rate { calls: 2, period_ms: 3_600_000 };

/// Has a caller use ever more tools, and returns how many it was let use.
fn fill(bucket: &mut Vec<u8>, caller: &str) -> usize {
    let caller = Digest::of(&[caller.as_bytes()]);
    let admitted = |tool: &u32| HOURLY.admit(bucket, caller, &tool.to_string(), 0).map(|new| *bucket = new).is_ok();
    (0..1000).take_while(admitted).count()
}

#[test]
fn no_caller_fills_a_bucket_alone_and_no_open_window_is_dropped() {
    let mut bucket = Vec::new();
    assert_eq!(["ann", "bob", "eve"].map(|caller| fill(&mut bucket, caller)), [256, 256, 0]);

    let (ann, eve) = (Digest::of(&[b"ann"]), Digest::of(&[b"eve"]));
    let bucket = HOURLY.admit(&bucket, ann, "0", 1000).unwrap();
    assert_eq!(HOURLY.admit(&bucket, ann, "0", 1000), Err(3_599_000));
    assert_eq!(HOURLY.admit(&bucket, eve, "0", 3_600_000).unwrap().len(), bucket.len() / 512, "closed windows go");
}

#[test]
fn a_call_is_given_back_only_to_the_window_that_counted_it() {
    let ann = Digest::of(&[b"ann"]);
    let admit = |bucket: &[u8], now_ms| HOURLY.admit(bucket, ann, "pay", now_ms);
    let full = admit(&admit(&[], 1000).unwrap(), 2000).unwrap();

    let refilled = admit(&HOURLY.give_back(&full, ann, "pay", 2000), 3000).unwrap();

    assert_eq!(refilled, full);
    assert_eq!(HOURLY.give_back(&full, ann, "pay", 999), full);
    assert_eq!(HOURLY.give_back(&full, ann, "other", 2000), full);
}

#[test]
fn a_uri_that_a_parser_would_tidy_meets_no_rule() {
    let access = Access::new(vec![Rule { call: true, ..Rule::default() }]);
    let is_allowed = |name| {
        let target = Target { kind: Kind::Resource, name, backend: None, effect: Effect::Read };
        access.may_call(None, target, None).is_ok()
    };
    for uri in
        ["file:///public/a b", "file:///public/a%20b", "db://Main/T", "https://a.example:8443/B", "https://{Host}/"]
    {
        assert!(is_allowed(uri), "{uri:?}");
    }
    for uri in ["DB://secret", "file:secret", "file://localhost/secret", "https://A.example/", "https://a.example:443/"]
    {
        assert!(!is_allowed(uri), "{uri:?}");
    }
    for uri in ["file:///public/.\t./x", "file:///sec\nret", "file:///public/.. ", " db://secret", "db://secret%00"] {
        assert!(!is_allowed(uri), "{uri:?}");
    }
}

#[test]
fn a_file_uri_with_one_slash_is_the_one_with_three() {
    let rule =
        |denies, glob: &str| Rule { denies, call: true, globs: vec![(Kind::Resource, glob.into())], ..Rule::default() };
    let access = Access::new(vec![rule(false, "file:/*"), rule(true, "file:///a/*"), rule(true, "file:/b/*")]);
    for (path, allowed) in [("/a/x", false), ("/b/x", false), ("/c/x", true)] {
        for name in [format!("file:{path}"), format!("file://{path}")] {
            let target = Target { kind: Kind::Resource, name: &name, backend: None, effect: Effect::Read };
            assert_eq!(access.may_call(None, target, None).is_ok(), allowed, "{name}");
        }
    }
}

#[test]
fn a_query_or_fragment_gets_no_uri_past_a_denial_or_into_a_permission() {
    let rule =
        |denies, glob: &str| Rule { denies, call: true, globs: vec![(Kind::Resource, glob.into())], ..Rule::default() };
    let access = Access::new(vec![rule(false, "file:///*"), rule(true, "*.env"), rule(false, "db://one")]);
    let is_allowed = |name| {
        let target = Target { kind: Kind::Resource, name, backend: None, effect: Effect::Read };
        access.may_call(None, target, None).is_ok()
    };
    let uris = ["file:///a.txt?v=1", "file:///a.env?v=1", "file:///a.env#x", "db://one", "db://one?table=two"];
    assert_eq!(uris.map(is_allowed), [true, false, false, true, false]);
}

#[test]
fn rules_that_share_a_glob_are_told_apart_by_backend_and_effect() {
    let allow = |backend: &str| Rule { discover: true, backends: vec![backend.into()], ..Rule::default() };
    let deny_writes = Rule { discover: true, denies: true, effects: vec![Effect::Write], ..Rule::default() };
    let access = Access::new(vec![allow("a"), allow("b"), deny_writes]);
    let viewer = Viewer::new(&access, None);

    let tools =
        [("a", Effect::Read), ("a", Effect::Write), ("c", Effect::Read), ("b", Effect::Read), ("a", Effect::Read)];
    let shown = tools.map(|(backend, effect)| {
        viewer.may_discover(Target { kind: Kind::Tool, name: "t", backend: Some(backend), effect })
    });

    assert_eq!(shown, [true, false, false, true, true]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_first_rule_that_matches_is_found_among_any_globs(
        globs in prop::collection::vec("[abé*?]{0,4}", 0..12),
        name in "[abé]{0,4}",
    ) {
        let rule = |glob: &String| Rule { name: glob.clone(), call: true, globs: vec![(Kind::Tool, glob.clone())], ..Rule::default() };
        let access = Access::new(globs.iter().map(rule).collect());
        let target = Target { kind: Kind::Tool, name: &name, backend: None, effect: Effect::Write };
        let expected = globs.iter().find(|glob| WildMatch::new(glob).matches(&name));
        for _ in ["found", "remembered"] {
            prop_assert_eq!(access.may_call(None, target, None).ok().map(|rule| &rule.name), expected);
        }
    }

    #[test]
    fn nothing_that_the_proxy_has_not_verified_gets_in_or_breaks_the_challenge(
        authorization in "(Bearer )?(e30\\.)?(eyJpc3MiOiJpIiwiYXVkIjoiYSIsInN1YiI6InMiLCJleHAiOjl9)?[ .a=\"é]{0,3}",
        host in "[a:\" ,]{0,4}",
    ) {
        let issuer = Issuer { issuer: "i".into(), audiences: vec!["a".into()], ..Issuer::default() };
        let identity = Identity { issuers: vec![issuer], ..Identity::default() };
        let headers = Headers::from_iter([("authorization", &*authorization), (":authority", &host), (":path", "/mcp")]);
        let challenge = identity.challenge(&headers, identity.authenticate(&headers, 0, || false).unwrap_err());
        prop_assert_eq!(challenge.matches('"').count(), 2 * challenge.matches("=\"").count(), "{}", challenge);
    }
}
