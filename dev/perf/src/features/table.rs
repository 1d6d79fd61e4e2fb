//! Prints the features' costs as Markdown.

use std::io::{self, Write};

use super::cases::Feature;
use crate::figure;

const RANKED: usize = 10;

/// Microseconds per request, for one feature at one size.
pub struct Costs {
    /// Envoy's whole CPU time. The next three are what a filter adds to it.
    pub no_filter: f64,
    pub empty_filter: f64,
    pub toolweir: f64,
    pub native: Option<f64>,
    /// The process's whole CPU time.
    pub embedded: f64,
    /// The time inside the module.
    pub harness: f64,
}

impl Costs {
    fn gap(&self) -> f64 {
        (self.no_filter + self.toolweir) / (self.no_filter + self.empty_filter)
    }
}

pub struct Table {
    /// Each feature's gap at its largest size.
    gaps: Vec<(f64, String)>,
}

impl Table {
    pub fn begin(scale: usize, out: &mut dyn Write) -> io::Result<Self> {
        writeln!(out, "Microseconds per request, at the usual size → at {scale} times that.")?;
        writeln!(
            out,
            "The embedded host's figure is its whole CPU time, and the harness's the time inside the module."
        )?;
        writeln!(out, "The gap is Envoy's whole CPU time with toolweir, over that with the empty filter.")?;
        writeln!(
            out,
            "Growth is the larger size's cost over the usual one's: in Envoy (whole), embedded, in the harness.\n"
        )?;
        let envoy = "Envoy, no filter | Empty filter adds | toolweir adds | Native filters add | Gap";
        writeln!(
            out,
            "| Feature | Usual size | {envoy} | Embedded host | Harness | Growth |\n|---|---|{}",
            "--:|".repeat(8)
        )?;
        Ok(Self { gaps: Vec::new() })
    }

    pub fn row(
        &mut self,
        Feature { name, usual: (count, unit), .. }: &Feature,
        sizes: &[Costs],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let [usual, large] = [&sizes[0], &sizes[sizes.len() - 1]];
        let columns: [fn(&Costs) -> Option<f64>; 7] = [
            |costs| Some(costs.no_filter),
            |costs| Some(costs.empty_filter),
            |costs| Some(costs.toolweir),
            |costs| costs.native,
            |costs| Some(costs.gap()),
            |costs| Some(costs.embedded),
            |costs| Some(costs.harness),
        ];
        let cells = columns.map(|column| sizes.iter().map_while(column).map(figure).collect::<Vec<_>>().join(" → "));
        let totals = |costs: &Costs| [costs.no_filter + costs.toolweir, costs.embedded, costs.harness];
        let growth = [0, 1, 2].map(|host| figure(totals(large)[host] / totals(usual)[host]));
        writeln!(out, "| {name} | {count} {unit} | {} | {} |", cells.join(" | "), growth.join(", "))?;
        self.gaps.push((large.gap(), name.clone()));
        Ok(())
    }

    pub fn end(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.gaps.sort_by(|a, b| b.0.total_cmp(&a.0));
        writeln!(out, "\n| Largest gaps, at the larger size | Gap |\n|---|--:|")?;
        for (gap, name) in self.gaps.iter().take(RANKED) {
            writeln!(out, "| {name} | {} |", figure(*gap))?;
        }
        let count = self.gaps.len();
        writeln!(out, "\n{count} features gave the right answer in Envoy, the embedded host and the harness")
    }
}
