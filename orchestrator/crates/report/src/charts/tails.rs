//! A table's latency by percentile, and against the rates that a capacity search tried.

use photofinish_judge::{CellResult, Metric, ProbeResult};
use photofinish_load::Latency;
use photofinish_model::plan::Load;
use photofinish_model::units::show_duration;

use super::frame::{Chart, ChartKind};
use super::lines::{Dot, Plot};
use super::scale::{OFFERED_RATE, Scale, Unit};
use super::{Selection, Subject, distortion};
use crate::lists::group;
use crate::wording::figures::at_least;

/// About three to each further nine.
const PERCENTILES: [f64; 15] = [
    50.0, 75.0, 90.0, 95.0, 98.0, 99.0, 99.5, 99.8, 99.9, 99.95, 99.98, 99.99, 99.995, 99.998,
    99.999,
];
const TICKS: [f64; 6] = [50.0, 90.0, 99.0, 99.9, 99.99, 99.999];

pub(crate) fn percentiles(subject: &Subject, selection: &Selection) -> Option<Chart> {
    let lines = subject.lines(selection, |at| {
        tail(&subject.table.cells[at].pooled.latency)
    });
    let dots = lines.iter().flat_map(|line| &line.dots);
    let high = dots.map(|dot| dot.x).fold(1.0, f64::max);
    let x = Scale {
        low: nines(50.0),
        high,
        is_log: false,
        ticks: TICKS.map(|tick| (nines(tick), name(tick))).into(),
    };
    let mut plot = Plot::new(x.up_to(high), "percentile", Unit::Micros, lines);
    plot.notes.push("All rounds pooled.".into());
    if subject.table.leading_metric == Metric::Capacity {
        plot.notes
            .push("Each server is at its own capacity.".into());
    }
    plot.notes.extend(distortion(&subject.selected(selection)));
    plot.notes.extend(selection.note.clone());
    plot.draw(subject.chart("percentiles", "Latency by percentile", ChartKind::Detail))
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
            text: at_least(is_bound, Unit::Micros.exact(us)),
            ..Dot::default()
        })
    };
    let supported = PERCENTILES.into_iter().filter(is_supported);
    supported.filter_map(dot).collect()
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
    let dots = lines.iter().flat_map(|line| &line.dots);
    let x = Scale::fitting(&Vec::from_iter(dots.map(|dot| dot.x)), Unit::PerSecond);
    let mut plot = Plot::new(x, OFFERED_RATE, Unit::Micros, lines);
    let p99 = show_duration(p99);
    let key = format!("Each marker is a probe of a search for p99 within {p99}.");
    plot.notes.push(key);
    plot.notes.extend(selection.note.clone());
    plot.draw(subject.chart(
        "p99-by-rate",
        "p99 latency by offered rate",
        ChartKind::Detail,
    ))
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
        let (p99, all) = (
            at_least(worst.p99_at_least, Unit::Micros.exact(us)),
            probes.len(),
        );
        Some(Dot {
            x: worst.rate,
            y: Some(us),
            is_bound: worst.p99_at_least,
            at,
            text: format!("{p99}, the worst of {all}; {kept} kept the target"),
            ..Dot::default()
        })
    };
    let by_rate = group(probes.map(|probe| (Unit::PerSecond.exact(probe.rate), probe)));
    let mut dots: Vec<_> = by_rate.into_iter().filter_map(dot).collect();
    dots.sort_by(|a, b| a.x.total_cmp(&b.x));
    dots
}
