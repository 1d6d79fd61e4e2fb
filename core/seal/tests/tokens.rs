use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolweir_seal::{Binding, Digest, KeyError, Keys, Purpose, TokenError, encode_key};

fn keys(seeds: &[u8]) -> Keys {
    Keys::parse(&seeds.iter().map(|&seed| encode_key(&[seed; 32])).collect::<Vec<_>>().join(", ")).unwrap()
}

fn session_of(owner: &str) -> Binding {
    Binding { purpose: Purpose::Session, owner: Digest::of(&[owner.as_bytes()]) }
}

#[test]
fn a_token_opens_for_its_owner_and_purpose_until_it_expires() {
    let token = keys(&[1]).seal(session_of("a"), 1000, [7; 24], b"state");
    let other_purpose = Binding { purpose: Purpose::SuspendedCall, ..session_of("a") };
    let cases = [
        ("the owner", session_of("a"), 999, Ok(b"state".to_vec())),
        ("too late", session_of("a"), 1000, Err(TokenError::Expired)),
        ("a stranger", session_of("b"), 0, Err(TokenError::Foreign)),
        ("another purpose", other_purpose, 0, Err(TokenError::Foreign)),
    ];
    for (why, binding, now, expected) in cases {
        assert_eq!(keys(&[1]).open(binding, now, token.as_bytes()), expected, "{why}");
    }
}

#[test]
fn a_token_outlives_a_rotation_until_its_key_is_dropped() {
    let token = keys(&[1]).seal(session_of("a"), 1000, [7; 24], b"state");
    assert!(keys(&[2, 1]).open(session_of("a"), 0, token.as_bytes()).is_ok());
    assert_eq!(keys(&[2]).open(session_of("a"), 0, token.as_bytes()), Err(TokenError::Altered));
}

#[test]
fn a_stored_token_of_format_1_opens() {
    let stored = b"AQcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHB5wsiOi9ykh34hsvB-3RjTq1vPCR18zl-f4syPz-9awjknCyZ3o3wy-fQ1kMb9k";
    assert_eq!(keys(&[1]).open(session_of("a"), 0, stored), Ok(b"state".to_vec()));
}

#[test]
fn a_bad_key_is_named_by_position() {
    assert_eq!(Keys::parse(&format!("{},c2hvcnQ=", encode_key(&[1; 32]))).err(), Some(KeyError { position: 2 }));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_changed_token_opens(payload in any::<Vec<u8>>(), at in any::<prop::sample::Index>(), flip in 1..128u8) {
        let mut token = keys(&[1]).seal(session_of("a"), 1000, [7; 24], &payload).into_bytes();
        prop_assert_eq!(keys(&[1]).open(session_of("a"), 0, &token), Ok(payload));
        *at.get_mut(&mut token) ^= flip;
        prop_assert_eq!(keys(&[1]).open(session_of("a"), 0, &token), Err(TokenError::Altered));
    }
}
