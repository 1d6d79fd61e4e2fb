//! `cargo xtask stress`: the stress tests at full size.

use std::env;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use toolweir_stress::{PARTS, Size, run};
use toolweir_toolchain::envoy;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let mut size =
        Size { calls: 1_000_000, workers: 4, stall: Duration::from_secs(12), crowd: 3000, envoy: envoy::CURRENT };
    let mut parts = Vec::new();
    for argument in arguments.iter().skip(1) {
        match (argument.parse(), PARTS.iter().find(|(name, _)| name == argument)) {
            (Ok(calls), _) => size.calls = calls,
            (_, Some(part)) => parts.push(*part),
            _ if argument == "--oldest-envoy" => size.envoy = envoy::OLDEST,
            _ => {
                let names = PARTS.map(|(name, _)| name).join(" | ");
                eprintln!("usage: cargo xtask stress [CALLS] [--oldest-envoy] [{names}]...");
                return ExitCode::FAILURE;
            }
        }
    }
    let toolweir = Path::new(arguments.first().expect("the first argument is the toolweir command"));
    let parts = if parts.is_empty() { &PARTS[..] } else { &parts };
    let violations: usize = parts.iter().map(|(name, _)| run(name, toolweir, size)).sum();
    ExitCode::from(u8::from(violations > 0))
}
