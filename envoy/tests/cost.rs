//! The benchmarks check requests and replies as well as timing them. Their figures are not judged here.

use std::thread;

use clap::Parser;
use toolweir_testkit::net::toolweir;
use toolweir_toolchain::envoy;

use crate::support::{folder_with, stdout_of};

/// One round of what `cargo xtask bench` runs with these arguments.
fn report_of(arguments: &[&str]) -> String {
    let binary = envoy::install(envoy::CURRENT).unwrap();
    let common = ["bench", "--rounds", "1", "--envoy", binary.to_str().unwrap()];
    let benchmark = toolweir_perf::Args::try_parse_from(common.iter().chain(arguments)).unwrap();
    // It pins its thread to one core, which no other test should inherit.
    let running = thread::spawn(move || {
        let mut report = Vec::new();
        benchmark.run(toolweir().get_program().as_ref(), &mut report).map(|()| report)
    });
    String::from_utf8(running.join().unwrap().unwrap()).unwrap()
}

#[test]
fn the_cpu_benchmark_measures_every_row() {
    let binary = envoy::install(envoy::CURRENT).unwrap();

    let report = stdout_of(toolweir().args(["bench", "--rounds", "1", "--envoy"]).arg(binary));

    assert!(report.ends_with("of 26 targets met\n"), "{report}");
    assert_eq!(report.matches("1.00 upstream exchanges per call").count(), 4, "{report}");
}

#[test]
fn every_feature_gives_the_right_answer_in_every_host() {
    let report = report_of(&["--features", "--scale", "1"]);

    assert!(
        report.ends_with("65 features gave the right answer in Envoy, the embedded host and the harness\n"),
        "{report}"
    );
}

#[test]
fn every_command_is_timed_on_a_document_and_on_ten_copies() {
    let folder = folder_with(&[("books.yaml", include_str!("../../dev/demo/books.yaml"))]);

    let report = report_of(&["--commands", folder.path().join("books.yaml").to_str().unwrap()]);

    let rows = report.lines().filter(|row| row.starts_with("| books.yaml"));
    let tools: Vec<usize> = rows.map(|row| row.split(" | ").nth(1).unwrap().parse().unwrap()).collect();
    assert!(matches!(tools[..], [one, ten] if one > 0 && ten == 10 * one), "{report}");
}
