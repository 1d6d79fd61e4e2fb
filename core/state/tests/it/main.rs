mod bucket;
mod definition;
mod handles;
mod task;
mod words;

use proptest::test_runner::{Config, RngSeed};
use toolweir_json::{Value, scan_reply};
use toolweir_state::{Scalar, Spot};

fn scanned<T>(json: &serde_json::Value, read: impl FnOnce(Value<'_>) -> T) -> T {
    read(scan_reply(json.to_string().as_bytes(), usize::MAX).unwrap().root())
}

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn parsed(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}

fn spot(at: &str) -> Spot {
    Spot { handle: 0, at: at.parse().unwrap(), scalar: Scalar::Any }
}
