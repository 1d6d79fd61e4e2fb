//! A run's figures, as `--json` prints them and `--compare` reads them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// What ran the modules.
    pub host: String,
    /// Timed requests for each row.
    pub requests: usize,
    /// Requests before those, not timed.
    pub warm_up: usize,
    /// The median cost of reading the clock, which each callback's time includes once.
    pub timer_ns: u64,
    /// The name of the module that `--against` gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<String>,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub request_bytes: usize,
    /// What the client got, and whether the upstream was asked.
    pub status: u16,
    pub forwarded: bool,
    pub total: Latency,
    pub stages: Vec<Stage>,
    /// The module's linear memory at the end, and how much of that came after the warm-up.
    pub memory_bytes: usize,
    pub memory_growth_bytes: usize,
    /// Percentiles and their total times in microseconds.
    pub distribution: Vec<(f64, f64)>,
    pub points: Vec<Point>,
    /// The total of the module that `--against` names, on the same request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<Latency>,
    /// The total of this row in the run that `--compare` names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Latency>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    #[serde(flatten)]
    pub latency: Latency,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p50_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    /// The mean for a request.
    pub hostcalls: f64,
}

/// A row's place on one curve of the report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    pub curve: String,
    pub axis: Axis,
    pub at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Axis {
    Fields,
    Bytes,
    Tools,
}

impl Run {
    /// Sets each row beside the row of the same name in an earlier run, and returns how many had one.
    pub fn compare_with(&mut self, earlier: &Self) -> usize {
        for row in &mut self.rows {
            row.before = earlier.rows.iter().find(|other| other.name == row.name).map(|other| other.total);
        }
        self.rows.iter().filter(|row| row.before.is_some()).count()
    }

    /// How the figures were taken.
    pub fn method(&self) -> String {
        format!(
            "Host: {}. These are not Envoy's timings.\nEach row is {} requests after {} of warm-up. Times are spent \
             inside the module's callbacks, hostcalls included.\nReading the clock costs {} ns for each callback, \
             which is not subtracted.",
            self.host, self.requests, self.warm_up, self.timer_ns
        )
    }
}
