//! Real Envoy under load, faults and changes, on loopback.
//!
//! Each call carries a nonce that its backend echoes and counts. Whatever happens, a request must get its own answer or
//! a clean error, a write must run at most once, and no module may trap.
#![cfg(target_os = "linux")]

mod backends;
mod changes;
mod crowds;
mod limits;
mod load;
mod mix;
mod notes;
mod proxy;
mod rig;
mod steps;
mod user;
mod wire;

use std::path::Path;
use std::time::{Duration, Instant};

use crate::rig::Rig;

#[derive(Clone, Copy)]
pub struct Size {
    /// Of the mixed load.
    pub calls: usize,
    /// Of each Envoy.
    pub workers: usize,
    /// How long a backend that stalls keeps its connection, if the gateway does not give up first.
    pub stall: Duration,
    /// Requests that wait at once for the same thing.
    pub crowd: usize,
    pub envoy: &'static str,
}

type Part = (&'static str, fn(&Rig));

pub const PARTS: [Part; 6] = [
    ("mix", load::steady),
    ("faults", steps::break_each),
    ("crowds", crowds::gather),
    ("limits", limits::cross_each),
    ("reload", changes::reload),
    ("rotation", changes::rotate_keys),
];

/// Runs one of [`PARTS`] with the command at `toolweir`, prints what it saw, and returns the number of violations.
pub fn run(name: &str, toolweir: &Path, size: Size) -> usize {
    let (_, part) = PARTS.iter().find(|part| part.0 == name).expect("the name of a part");
    println!("{name}: Envoy {} with {} workers", size.envoy, size.workers);
    let (rig, began) = (Rig::new(toolweir, size), Instant::now());
    rig.check(name, || part(&rig));
    rig.check("the backends' records", || rig.backends.assert_nothing_wrong());
    println!("  {} in {:.0?}", rig.tally, began.elapsed());
    rig.tally.violations()
}
