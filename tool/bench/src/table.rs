//! A run as rows of text, for the terminal and the page alike.

use std::fmt;

use crate::{Latency, Row, Run};

impl Run {
    /// A heading line, then each row's total followed by its stages, whose names are indented.
    pub(crate) fn cells(&self) -> Vec<Vec<String>> {
        let (against, before) =
            (self.rows.iter().any(|row| row.against.is_some()), self.rows.iter().any(|row| row.before.is_some()));
        let other = format!("P50 of {}", self.against.as_deref().unwrap_or_default());
        let mut heading = vec!["", "P50 µs", "P99 µs", "P99.9 µs", "hostcalls", "memory"];
        heading.extend(against.then_some([other.as_str(), "ratio"]).into_iter().flatten());
        heading.extend(before.then_some(["P50 before", "change"]).into_iter().flatten());

        let mut lines = vec![heading.into_iter().map(str::to_owned).collect()];
        for row in &self.rows {
            let mut line = figures(title(row), row.total);
            line.push(memory(row));
            let mut beside = |other: Option<Latency>, relation: fn(f64) -> String| {
                let cells =
                    other.map(|other| [format!("{:.2}", other.p50_us), relation(other.p50_us / row.total.p50_us)]);
                line.extend(cells.unwrap_or_default());
            };
            if against {
                beside(row.against, |ratio| format!("{ratio:.1}×"));
            }
            if before {
                beside(row.before, |ratio| format!("{:+.0}%", (1.0 / ratio - 1.0) * 100.0));
            }
            lines.push(line);
            lines.extend(row.stages.iter().map(|stage| figures(format!("  {}", stage.name), stage.latency)));
        }
        lines
    }
}

fn title(row: &Row) -> String {
    match row {
        Row { forwarded: true, status: 200..=299, .. } => row.name.clone(),
        Row { forwarded: true, status, .. } => format!("{} (status {status})", row.name),
        Row { status, .. } => format!("{} (not forwarded, status {status})", row.name),
    }
}

fn figures(name: String, Latency { p50_us, p99_us, p999_us, hostcalls }: Latency) -> Vec<String> {
    vec![name, format!("{p50_us:.2}"), format!("{p99_us:.2}"), format!("{p999_us:.2}"), format!("{hostcalls:.0}")]
}

fn memory(row: &Row) -> String {
    let mebibytes = |bytes| bytes as f64 / f64::from(1 << 20);
    match row.memory_growth_bytes {
        0 => format!("{:.1} MiB", mebibytes(row.memory_bytes)),
        growth => format!("{:.1} MiB (grew {:.1})", mebibytes(row.memory_bytes), mebibytes(growth)),
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.cells();
        let width = |column: usize| lines.iter().filter_map(|line| Some(line.get(column)?.chars().count())).max();
        let widths: Vec<_> = (0..).map_while(width).collect();
        for line in &lines {
            write!(f, "{:<1$}", line[0], widths[0])?;
            line.iter().zip(&widths).skip(1).try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
            writeln!(f)?;
        }
        writeln!(f, "\n{}", self.method())
    }
}
