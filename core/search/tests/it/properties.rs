use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use toolweir_search::{Baked, Table, rank};

use crate::{index, table_of};

const PROSE: &str = "((car|van|pet|cat|getPet|ID|vpc-1|天気|then|and)[ ,.\n]{1,2}){1,12}";

fn table() -> Vec<u8> {
    table_of(&[&["car", "van"], &["pet", "cat"]])
}

fn tools(descriptions: &[String]) -> Vec<Value> {
    descriptions.iter().map(|text| json!({ "name": "tool", "description": text, "keywords": ["vpc-*"] })).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn slicing_never_changes_the_ranking(descriptions in vec(PROSE, 1..20), slice in 1..8_usize, query in PROSE) {
        let (tools, table) = (tools(&descriptions), table());
        let table = Table::open(&table);
        let slices: Vec<_> = tools.chunks(slice).map(|slice| index(slice, table)).collect();
        prop_assert!(rank(&query, table, &Vec::from_iter(&slices)).eq(rank(&query, table, &[&index(&tools, table)])));
    }

    #[test]
    fn any_name_finds_its_tool(name in "\\PC{0,20}[a-z]", description in any::<String>()) {
        let (tools, table) = ([json!({ "name": "-", "description": description }), json!({ "name": name })], table());
        let table = Table::open(&table);
        prop_assert_eq!(rank(&name, table, &[&index(&tools, table)]).next(), Some(1));
    }

    #[test]
    fn a_damaged_index_yields_only_tools_that_it_has(at in any::<prop::sample::Index>(), byte: u8, query in PROSE) {
        let table = table();
        let mut bytes = Baked::encode(&table, &index(&tools(std::slice::from_ref(&query)), Table::open(&table)));
        *at.get_mut(&mut bytes) = byte;
        if let Some(Baked { table, segment }) = Baked::open(&bytes) {
            prop_assert!(rank(&query, table, &[&segment]).all(|tool| tool < segment.tools()));
        }
    }
}
