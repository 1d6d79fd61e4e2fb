//! Prints the comparisons, and whether each meets its target.

use std::num::NonZeroUsize;

/// A cost so small that noise could turn it into zero counts as this much, in microseconds.
const RESOLUTION: f64 = 0.5;

#[derive(Clone, Copy)]
pub enum Target {
    /// The other costs at least this many times what toolweir does.
    Cheaper(f64),
    /// toolweir costs at most this many times what the other does.
    Within(f64),
}

pub struct Row {
    pub label: String,
    pub toolweir: f64,
    pub other: f64,
    pub target: Target,
    pub note: String,
}

pub struct Report {
    rows: usize,
    met: usize,
}

impl Report {
    pub fn begin(rounds: NonZeroUsize) -> Self {
        println!("Microseconds of Envoy CPU per request, as the median of {rounds} rounds.");
        println!("Figures are what a filter adds to an Envoy with none, unless they say total.");
        Self { rows: 0, met: 0 }
    }

    pub fn section(&self, title: &str, own: &str, other: &str) {
        println!("\n{title}\n  {:<26} {own:>12} {other:>14} {:>7}  target", "", "ratio");
    }

    pub fn row(&mut self, Row { label, toolweir, other, target, note }: Row) {
        let share = toolweir.max(RESOLUTION) / other.max(RESOLUTION);
        let (ratio, wanted, met) = match target {
            Target::Cheaper(least) => (1.0 / share, format!(">= {least}"), 1.0 / share >= least),
            Target::Within(most) => (share, format!("<= {most}"), share <= most),
        };
        let verdict = if met { "met" } else { "MISSED" };
        let line =
            format!("  {label:<26} {toolweir:>12.1} {other:>14.1} {ratio:>7.2}  {wanted:<7} {verdict:<6} {note}");
        println!("{}", line.trim_end());
        self.rows += 1;
        self.met += usize::from(met);
    }

    pub fn end(self) {
        println!("\n{} of {} targets met", self.met, self.rows);
    }
}
