//! The parts of `cargo xtask stress`, at a size for every change.

use std::time::Duration;

use toolweir_stress::Size;
use toolweir_toolchain::envoy;

#[track_caller]
fn assert_holds(part: &str) {
    let size = Size { calls: 4000, workers: 2, stall: Duration::from_secs(1), crowd: 1100, envoy: envoy::CURRENT };
    assert_eq!(toolweir_stress::run(part, env!("CARGO_BIN_EXE_toolweir").as_ref(), size), 0);
}

#[test]
fn each_of_many_mixed_calls_gets_its_own_answer() {
    assert_holds("mix");
}

#[test]
fn a_fault_at_any_step_is_a_clean_error_and_leaves_nobody_waiting() {
    assert_holds("faults");
}

#[test]
fn a_crowd_is_served_or_refused_within_a_workers_memory() {
    assert_holds("crowds");
}

#[test]
fn far_past_each_limit_the_refusal_is_cheap() {
    assert_holds("limits");
}

#[test]
fn a_reload_fails_no_call_and_repeats_no_write() {
    assert_holds("reload");
}

#[test]
fn a_key_is_rotated_over_replicas_and_no_call_fails() {
    assert_holds("rotation");
}
