//! Each check on its seeds, whole and with a few changes. The changes are the same on every run.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn try_damaged_seeds(target: &str, check: fn(&[u8])) {
    let folder = fs::read_dir(format!("{}/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut seeds: Vec<_> = folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    seeds.sort();
    seeds.iter().for_each(|seed| check(seed));

    let change = (any::<Index>(), 0..4usize, any::<Index>(), 0..12usize);
    let config = Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome =
        TestRunner::new(config).run(&(select(seeds), prop::collection::vec(change, 1..3)), |(seed, changes)| {
            let mut input = seed.clone();
            for (at, removed, from, copied) in changes {
                let at = at.index(input.len() + 1);
                let piece = seed.iter().skip(from.index(seed.len())).take(copied).copied();
                input.splice(at..input.len().min(at + removed), piece);
            }
            check(&input);
            Ok(())
        });
    outcome.unwrap();
}

macro_rules! tests {
    ($($target:ident),*) => {$(
        #[test]
        fn $target() {
            try_damaged_seeds(stringify!($target), crate::$target::check);
        }
    )*};
}

tests!(arguments, catalogue, condition, config, decimal, document, handles, headers);
tests!(higress, json, message, overlay, pattern, redact, reply, search, sse, stdio, token);
