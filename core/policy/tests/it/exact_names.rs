//! Which names are near one that restricts.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolweir_policy::{ExactNames, Kind};

fn denying(name: &str) -> ExactNames {
    let mut names = ExactNames::default();
    names.add_restricted(Kind::Tool, name, "deny", None);
    names
}

#[test]
fn a_name_is_near_by_case_by_dashes_and_by_one_edit() {
    let cases = [
        ("case", "DROP_ALL_ROWS", true),
        ("dashes", "drop-all-rows", true),
        ("one missing", "drop_al_rows", true),
        ("one added", "drop_all_rowss", true),
        ("one changed", "crop_all_rows", true),
        ("two swapped", "dorp_all_rows", true),
        ("case and one edit", "Drop_AllRows", true),
        ("two edits", "drop_al_row", false),
        ("the name itself", "drop_all_rows", false),
        ("a glob", "drop_all_row?", false),
    ];
    for (why, written, is_near) in cases {
        assert_eq!(denying(written).near(Kind::Tool, "drop_all_rows").len(), usize::from(is_near), "{why}");
    }
}

#[test]
fn a_name_that_the_config_has_or_of_another_kind_is_near_none() {
    let mut names = denying("get_user");
    names.add(Kind::Tool, "get_users");
    assert!(names.near(Kind::Tool, "get_users").is_empty());
    assert!(names.near(Kind::Prompt, "get-user").is_empty());
    names.confirm_tools(&|name| name == "get_user");
    assert!(!names.has_restricted());
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn nearness_is_an_edit_distance_of_at_most_one(written in "[aAéÉ_-]{0,5}", called in "[aAéÉ_-]{0,5}") {
        let fold = |name: &str| name.to_lowercase().replace('-', "_");
        let expected = written != called && strsim::osa_distance(&fold(&written), &fold(&called)) <= 1;
        let names = denying(&written);
        for _ in ["found", "remembered"] {
            prop_assert_eq!(names.near(Kind::Tool, &called).len(), usize::from(expected));
        }
    }
}
