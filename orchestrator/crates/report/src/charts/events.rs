//! What became of a stream's requests around a workload's events, by the time they were due.

use photofinish_judge::CellResult;
use photofinish_judge::interval::mean;
use photofinish_load::{Point, Trace};
use photofinish_model::show;

use super::frame::{Chart, ChartKind};
use super::lines::{Dot, Mark, Plot};
use super::scale::{Scale, Unit};
use super::{Selection, Subject};
use crate::wording::recovery;

const MOST_STEPS: usize = 100;

/// When each event took place, on average over the cells.
pub(crate) fn marks(cells: &[CellResult]) -> Vec<Mark> {
    let mark = |at: usize| {
        let events = || cells.iter().filter_map(|cell| cell.events.get(at));
        Some(Mark {
            name: recovery::event(cells.iter().find(|cell| at < cell.events.len())?, at),
            from: mean(events().map(|event| event.from_s))?,
            to: mean(events().map(|event| event.until_s))?,
        })
    };
    (0..).map_while(mark).collect()
}

pub(crate) fn charts(subject: &Subject, selection: &Selection) -> Vec<Chart> {
    let window_s = subject.table.workload().duration.as_secs_f64();
    let chart = |name, title, unit, note: &str, dot: &dyn Fn(&Point, f64) -> Dot| {
        let dots = |at: usize| {
            let cell = &subject.table.cells[at];
            let each = |(from, to, point): (f64, f64, Point)| {
                let [start, end] = [from, to].map(|seconds| Unit::Seconds.exact(seconds));
                Dot {
                    x: from.midpoint(to),
                    at: format!("due from {start} to {end}"),
                    ..dot(&point, (to - from) * cell.rounds.len() as f64)
                }
            };
            steps(&cell.pooled.trace).map(each).collect()
        };
        let x = Scale::linear(window_s, Unit::Seconds).up_to(window_s);
        let lines = subject.lines(selection, dots);
        let mut plot = Plot::new(x, "when the request was due", unit, lines);
        plot.from_zero = unit != Unit::Micros;
        plot.marks = subject.marks.into();
        plot.notes.push(note.into());
        plot.notes.extend(selection.note.clone());
        let (name, title) = (format!("{name}-over-time"), format!("{title} over time"));
        plot.draw(subject.chart(&name, &title, ChartKind::Leading))
    };
    let latency = |point: &Point, _| {
        let p99_us = point.quantile_us(0.99);
        Dot {
            y: p99_us,
            text: p99_us.map_or("no good reply".into(), |us| show::micros(us, 2)),
            ..Dot::default()
        }
    };
    let errors = |point: &Point, seconds: f64| {
        let (errors, all) = (point.errors as f64, (point.ok + point.errors).max(1) as f64);
        Dot {
            y: Some(errors / seconds),
            text: show::percent(errors / all),
            ..Dot::default()
        }
    };
    let note = "Good replies of all rounds. A gap has none.";
    let mut charts = vec![chart("p99", "p99 latency", Unit::Micros, note, &latency)];
    if subject
        .table
        .cells
        .iter()
        .any(|it| it.requests.errors() > 0)
    {
        let note = "Timeouts and refusals included.";
        charts.push(chart("errors", "Errors", Unit::PerSecond, note, &errors));
    }
    charts.into_iter().flatten().collect()
}

/// Each with its start and end.
fn steps(trace: &Trace) -> impl Iterator<Item = (f64, f64, Point)> {
    let width = trace.points.len().div_ceil(MOST_STEPS).max(1);
    let step = move |(at, points): (usize, &[Point])| {
        let mut all = Point::default();
        points.iter().for_each(|point| all.merge(point));
        let [from, to] = [0, points.len()].map(|more| (at * width + more) as f64 * trace.step_s);
        (from, to, all)
    };
    trace.points.chunks(width).enumerate().map(step)
}
