//! Latency against load: a row for each server setting at each rate.

use photofinish_judge::{CellResult, Curve, Metric, Results};
use photofinish_model::plan::label;
use photofinish_model::record::Status;
use photofinish_model::show::exact;

use crate::cell_text::figure;
use crate::document::{Block, Grid};
use crate::lists::group;

const METRICS: [Metric; 4] = [
    Metric::Throughput,
    Metric::P50Us,
    Metric::P99Us,
    Metric::CpuUsPerRequest,
];

pub(super) fn grids(results: &Results) -> impl Iterator<Item = Block> {
    let curves = results.curves.iter();
    curves.map(|curve| Block::Grid(grid(results, curve)))
}

fn grid(results: &Results, curve: &Curve) -> Grid {
    let name = label(&curve.workload, &curve.workload_params);
    let title = format!("{name}: latency against load");
    let mut grid = Grid::new(title, &["server", "offered"]);
    grid.add_columns(METRICS.map(|metric| metric.describe().heading));
    for (mut label, points) in by_setting(results, curve) {
        let mut statuses = points.iter().map(|(_, cell)| cell.status);
        if statuses.all(|status| status == Status::Skipped) {
            continue;
        }
        for (rate, cell) in points {
            let figures = METRICS.map(|metric| figure(cell, metric));
            let row = [exact(rate)].into_iter().chain(figures);
            grid.add(std::mem::take(&mut label), row);
        }
    }
    grid
}

/// Each server setting with its cells by rate. It may have entered only some of the rates.
pub(super) fn by_setting<'a>(
    results: &'a Results,
    curve: &Curve,
) -> Vec<(String, Vec<(f64, &'a CellResult)>)> {
    group(curve.points.iter().flat_map(|point| {
        let cells = results.tables[point.place].cells.iter();
        cells.map(|cell| (cell.label(), (point.rate, cell)))
    }))
}
