//! A table's latency by percentile, and against the rates that a capacity search tried.

use photofinish_judge::{CellResult, Metric, ProbeResult};
use photofinish_load::Latency;
use photofinish_model::plan::Load;
use photofinish_model::units::show_duration;

use super::frame::{Chart, Kind};
use super::lines::{Dot, Plot};
use super::scale::{Scale, Unit};
use super::{Selection, Subject, distortion};
use crate::lists::group;

/// About three to each further nine.
const PERCENTILES: [f64; 15] = [
    50.0, 75.0, 90.0, 95.0, 98.0, 99.0, 99.5, 99.8, 99.9, 99.95, 99.98, 99.99, 99.995, 99.998,
    99.999,
];
const TICKS: [f64; 6] = [50.0, 90.0, 99.0, 99.9, 99.99, 99.999];

pub(crate) fn percentiles(subject: &Subject, selection: &Selection) -> Option<Chart> {
    let cells = || selection.places.iter().map(|&at| &subject.table.cells[at]);
    let lines = subject.lines(selection, |at| {
        tail(&subject.table.cells[at].pooled.latency)
    });
    let high = lines
        .iter()
        .flat_map(|line| &line.dots)
        .map(|dot| dot.x)
        .fold(1.0, f64::max);
    let x = Scale {
        low: nines(50.0),
        high,
        is_log: false,
        ticks: TICKS
            .map(|percentile| (nines(percentile), name(percentile)))
            .into(),
    };
    let mut notes = vec!["All rounds pooled.".into()];
    if subject.table.leading_metric == Metric::Capacity {
        notes.push("Each server is at its own capacity.".into());
    }
    notes.extend(distortion(cells()));
    notes.extend(selection.note.clone());
    let plot = Plot {
        x: x.up_to(high),
        x_title: "percentile".into(),
        unit: Unit::Micros,
        from_zero: false,
        is_joined: true,
        lines,
        marks: Vec::new(),
        notes,
    };
    plot.draw(|about| subject.chart("percentiles", "Latency by percentile", about, Kind::Detail))
}

fn tail(latency: &Latency) -> Vec<Dot> {
    // A percentile needs at least one request beyond it.
    let is_supported = |percentile: &f64| {
        *percentile <= 50.0 || latency.len() as f64 * (100.0 - percentile) >= 99.999
    };
    let dot = |percentile: f64| {
        let us = latency.quantile_us(percentile / 100.0)?;
        let is_bound = latency.is_lower_bound(percentile / 100.0);
        Some(Dot {
            x: nines(percentile),
            y: Some(us),
            is_bound,
            at: name(percentile),
            text: format!(
                "{}{}",
                if is_bound { "≥" } else { "" },
                Unit::Micros.exact(us)
            ),
            ..Dot::default()
        })
    };
    PERCENTILES
        .into_iter()
        .filter(is_supported)
        .filter_map(dot)
        .collect()
}

fn nines(percentile: f64) -> f64 {
    (100.0 / (100.0 - percentile)).log10()
}

fn name(percentile: f64) -> String {
    format!("p{percentile}")
}

/// The p99 of every probe of a capacity search.
pub(crate) fn probes(subject: &Subject, selection: &Selection) -> Option<Chart> {
    let Load::Capacity { p99, .. } = subject.table.workload().load() else {
        return None;
    };
    let lines = subject.lines(selection, |at| probed(&subject.table.cells[at]));
    let rates: Vec<_> = lines
        .iter()
        .flat_map(|line| &line.dots)
        .map(|dot| dot.x)
        .collect();
    let target = format!(
        "Each marker is a probe of a search for p99 within {}.",
        show_duration(p99)
    );
    let plot = Plot {
        x: Scale::fitting(&rates, Unit::PerSecond),
        x_title: "offered rate (req/s)".into(),
        unit: Unit::Micros,
        from_zero: false,
        is_joined: true,
        lines,
        marks: Vec::new(),
        notes: [target].into_iter().chain(selection.note.clone()).collect(),
    };
    plot.draw(|about| {
        subject.chart(
            "p99-by-rate",
            "p99 latency by offered rate",
            about,
            Kind::Detail,
        )
    })
}

/// A rate that was tried more than once shows its worst probe.
fn probed(cell: &CellResult) -> Vec<Dot> {
    let searches = cell.rounds.iter().filter_map(|round| round.search.as_ref());
    let probes = searches.flat_map(|search| &search.probes);
    let dot = |(at, probes): (String, Vec<&ProbeResult>)| {
        let timed = probes
            .iter()
            .filter_map(|probe| Some((probe, probe.p99_us?)));
        let (worst, us) = timed.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let kept = probes.iter().filter(|probe| probe.kept).count();
        let sign = if worst.p99_at_least { "≥" } else { "" };
        Some(Dot {
            x: worst.rate,
            y: Some(us),
            is_bound: worst.p99_at_least,
            at,
            text: format!(
                "{sign}{}, the worst of {}; {kept} kept the target",
                Unit::Micros.exact(us),
                probes.len()
            ),
            ..Dot::default()
        })
    };
    let by_rate = group(probes.map(|probe| (Unit::PerSecond.exact(probe.rate), probe)));
    let mut dots: Vec<_> = by_rate.into_iter().filter_map(dot).collect();
    dots.sort_by(|a, b| a.x.total_cmp(&b.x));
    dots
}
