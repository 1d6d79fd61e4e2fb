//! The report's charts, as SVG.

use anyhow::Result;
use plotters::prelude::*;

use crate::{Axis, Row, Run};

/// Okabe and Ito's colours, which stay apart under colour blindness.
const COLOURS: [RGBColor; ROWS_PER_CHART] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
];
const ROWS_PER_CHART: usize = 5;
const FONT: &str = "sans-serif";
const SIZE: (u32, u32) = (640, 400);

/// A name, and points whose x is already a logarithm.
type Curve = (String, Vec<(f64, f64)>);

/// The median against each axis on which some curve has more than one point.
pub fn costs(run: &Run) -> Result<Vec<String>> {
    let axes = [
        (Axis::Fields, "Cost against fields", "arguments in the call"),
        (Axis::Bytes, "Cost against bytes", "bytes in the request"),
        (Axis::Tools, "Cost against tools", "tools in the catalogue"),
    ];
    let mut charts = Vec::new();
    for (axis, title, across) in axes {
        let mut curves: Vec<Curve> = Vec::new();
        for (row, point) in run.rows.iter().flat_map(|row| row.points.iter().map(move |point| (row, point))) {
            let rival = row.against.map(|other| (run.against.clone().unwrap_or_default(), other));
            for (name, latency) in
                [(point.curve.clone(), row.total)].into_iter().chain(rival).filter(|_| point.axis == axis)
            {
                let place = ((point.at.max(1) as f64).log10(), latency.p50_us);
                match curves.iter_mut().find(|(other, _)| *other == name) {
                    Some((_, points)) => points.push(place),
                    None => curves.push((name, vec![place])),
                }
            }
        }
        curves.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
        if curves.iter().any(|(_, points)| points.len() > 1) {
            charts.push(draw(title, across, "P50 in the harness, µs", &curves, |x| format!("{:.0}", 10f64.powf(x)))?);
        }
    }
    Ok(charts)
}

/// Each row's latency by percentile.
pub fn distributions(run: &Run) -> Result<Vec<String>> {
    let nines = |&(percentile, time): &(f64, f64)| (-(1.0 - percentile / 100.0).log10(), time);
    let curve = |row: &Row| (row.name.clone(), row.distribution.iter().map(nines).collect());
    let label = |x: f64| format!("P{}", (1000.0 - 10f64.powf(3.0 - x)).round() / 10.0);
    let chart = |rows: &[Row]| {
        let curves: Vec<_> = rows.iter().map(curve).collect();
        draw("Latency distribution", "percentile", "time in the harness, µs", &curves, label)
    };
    run.rows.chunks(ROWS_PER_CHART).map(chart).collect()
}

fn draw(title: &str, across: &str, up: &str, curves: &[Curve], label: impl Fn(f64) -> String) -> Result<String> {
    let points = || curves.iter().flat_map(|(_, points)| points);
    let span =
        |values: &mut dyn Iterator<Item = f64>| values.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
    let (left, right) = span(&mut points().map(|point| point.0));
    let (low, high) = span(&mut points().map(|point| point.1.max(0.01).log10()));
    let (left, right, low, high) =
        (left.floor(), (right - 0.001).ceil().max(left.floor() + 1.0), low.floor(), high.floor() + 1.0);
    let decades = |from: f64, to: f64| (to - from) as usize + 1;

    let mut svg = String::new();
    {
        let legend_height = 20 * curves.len().div_ceil(2) as u32 + 8;
        let area = SVGBackend::with_string(&mut svg, (SIZE.0, SIZE.1 + legend_height)).into_drawing_area();
        area.fill(&WHITE)?;
        let (plot, legend) = area.split_vertically(SIZE.1);
        let mut chart = ChartBuilder::on(&plot)
            .caption(title, (FONT, 22))
            .margin(12)
            .margin_right(32)
            .x_label_area_size(44)
            .y_label_area_size(76)
            .build_cartesian_2d(left..right, (10f64.powf(low)..10f64.powf(high)).log_scale())?;
        chart
            .configure_mesh()
            .x_labels(decades(left, right))
            .x_label_formatter(&|x| label(*x))
            .y_labels(decades(low, high) + 1)
            .y_label_formatter(&|y| format!("{}", (y * 100.0).round() / 100.0))
            .x_desc(across)
            .y_desc(up)
            .label_style((FONT, 16))
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.12))
            .draw()?;
        for (index, ((name, points), colour)) in curves.iter().zip(COLOURS).enumerate() {
            chart
                .draw_series(LineSeries::new(points.iter().copied(), colour.filled().stroke_width(2)).point_size(3))?;
            let (x, y) = (40 + 300 * (index as i32 % 2), 10 + 20 * (index as i32 / 2));
            legend.draw(&Circle::new((x, y), 5, colour.filled()))?;
            legend.draw(&Text::new(name.as_str(), (x + 12, y - 6), (FONT, 16)))?;
        }
        area.present()?;
    }
    Ok(svg)
}
