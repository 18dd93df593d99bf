//! The rows and columns of a table of results.

use photofinish_judge::{CellResult, Curve, Metric, Results, TableResult};
use photofinish_model::plan::param_text;
use photofinish_model::record::Status;
use photofinish_model::show;

use super::fields::{NONE, absence, errors, figure, heading, with_spread};
use super::layout::Align::{self, Left, Right};
use super::layout::columns;
use super::standing::Standing;
use super::warnings::group;

/// `threads=1000` still fits beside the widest figures.
const LONGEST_AXIS: usize = 7;

pub(crate) fn table(results: &Results, table: &TableResult) -> String {
    let grid = Grid { results, table };
    if table.judged.len() == 1 {
        grid.by_rate()
    } else {
        grid.by_latency()
    }
}

/// Each server setting with its cells by rate. It may have entered only some of the rates.
pub(crate) fn curve_lines<'a>(
    results: &'a Results,
    curve: &Curve,
) -> Vec<(String, Vec<(f64, &'a CellResult)>)> {
    group(curve.points.iter().flat_map(|point| {
        let cells = results.cells[point.cells.clone()].iter();
        cells.map(|cell| (cell.label(), (point.rate, cell)))
    }))
}

/// One row for each server setting at each rate.
pub(crate) fn curve(results: &Results, curve: &Curve) -> String {
    let mut rows = Vec::new();
    for (mut label, points) in curve_lines(results, curve) {
        if points
            .iter()
            .all(|(_, cell)| cell.status == Status::Skipped)
        {
            continue;
        }
        for (rate, cell) in points {
            let metrics = [
                Metric::Throughput,
                Metric::P50Us,
                Metric::P99Us,
                Metric::CpuUsPerRequest,
            ];
            let mut row = vec![std::mem::take(&mut label), show::exact(rate)];
            row.extend(metrics.map(|metric| figure(cell, metric)));
            rows.push(row);
        }
    }
    let figures = ["offered", "req/s", "p50", "p99", "CPU/req"].map(|heading| (heading, Right));
    columns(&[&[("server", Left)], &figures[..]].concat(), &rows)
}

struct Grid<'a> {
    results: &'a Results,
    table: &'a TableResult,
}

impl Grid<'_> {
    fn by_rate(&self) -> String {
        let leading = self.table.leading_metric;
        let rows = self.rows(|cell| {
            let (ratio, verdict) = self.standing(cell, leading);
            let judged = vec![with_spread(cell, leading), ratio, verdict.into()];
            vec![[judged, self.rest(cell)].concat()]
        });
        let judged = [
            (heading(leading), Right),
            ("ratio", Right),
            ("verdict", Left),
        ];
        columns(&self.headings(&judged), &rows)
    }

    /// Several metrics have verdicts here, so those go on a line of their own below the figures.
    fn by_latency(&self) -> String {
        let metrics = || self.table.judged.iter().copied();
        let rows = self.rows(|cell| {
            let judged = metrics().map(|metric| with_spread(cell, metric));
            let figures = judged.chain(self.rest(cell)).collect();
            let standing = metrics().map(|metric| match self.standing(cell, metric) {
                (ratio, NONE) => ratio,
                (ratio, "inconclusive") => format!("{ratio} unclear"),
                (ratio, verdict) => format!("{ratio} {verdict}").trim().into(),
            });
            if cell.id == self.table.baseline && self.table.cells.len() == 1 {
                return vec![figures];
            }
            vec![figures, standing.collect()]
        });
        let judged: Vec<_> = metrics().map(|metric| (heading(metric), Left)).collect();
        columns(&self.headings(&judged), &rows)
    }

    /// The columns without verdicts: what the load saw, its errors (`None`), and what that cost.
    fn unjudged(&self) -> impl Iterator<Item = Option<Metric>> {
        let metrics = |is_cost| {
            let metrics = self.table.unjudged.iter().copied();
            metrics
                .filter(move |metric| metric.is_cost() == is_cost)
                .map(Some)
        };
        metrics(false).chain([None]).chain(metrics(true))
    }

    fn headings(&self, judged: &[(&'static str, Align)]) -> Vec<(&'static str, Align)> {
        let rest = self
            .unjudged()
            .map(|metric| (metric.map_or("errors", heading), Right));
        [
            &[("server", Left)],
            judged,
            &rest.collect::<Vec<_>>(),
            &[("limited by", Left)],
        ]
        .concat()
    }

    fn rest(&self, cell: &CellResult) -> Vec<String> {
        let field = |metric: Option<Metric>| {
            metric.map_or_else(|| errors(cell), |metric| figure(cell, metric))
        };
        self.unjudged()
            .map(field)
            .chain([cell.limited_by.name().into()])
            .collect()
    }

    /// Puts labels before the lines that `lines` gives for each cell.
    fn rows(&self, lines: impl Fn(&CellResult) -> Vec<Vec<String>>) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        let cells = &self.results.cells[self.table.cells.clone()];
        for settings in cells.chunk_by(|a, b| a.server == b.server) {
            let (heading, labels) = labels(settings);
            rows.extend(heading.map(|heading| vec![heading]));
            for (cell, mut label) in settings.iter().zip(labels) {
                let lines = match absence(cell) {
                    None => lines(cell),
                    Some(word) => vec![vec![word.into()]],
                };
                for line in lines {
                    rows.push([vec![std::mem::take(&mut label)], line].concat());
                }
            }
        }
        rows
    }

    /// The ratio to the baseline, and the verdict.
    fn standing(&self, cell: &CellResult, metric: Metric) -> (String, &'static str) {
        let standing = Standing::of(self.results, self.table, cell, metric);
        match standing {
            Standing::Uncompared => (NONE.into(), ""),
            _ => (
                standing.ratio().unwrap_or_default(),
                standing.word().unwrap_or(NONE),
            ),
        }
    }
}

/// A server's settings are indented under its name, which keeps the first column narrow. The name of
/// a lone axis goes up there too, if it is long.
fn labels(settings: &[CellResult]) -> (Option<String>, Vec<String>) {
    let server = settings[0].server.clone();
    let axes = group(settings.iter().flat_map(|cell| &cell.server_params));
    let (heading, is_named) = match &axes[..] {
        [] => return (None, vec![server]),
        [(axis, values)] if axis.len() > LONGEST_AXIS && values.len() == settings.len() => {
            (format!("{server}, {axis} ="), false)
        }
        _ => (server, true),
    };
    let pair = |(axis, value)| match is_named {
        true => format!(" {axis}={}", param_text(value)),
        false => format!(" {}", param_text(value)),
    };
    let labels = settings
        .iter()
        .map(|cell| cell.server_params.iter().map(pair).collect());
    (Some(heading), labels.collect())
}
