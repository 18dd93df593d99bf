//! The figures of each kind of request in a mix, a journey or a replay.

use std::collections::BTreeMap;

use photofinish_judge::{CellResult, Estimate, Metric, TableResult};
use photofinish_model::show::count;

use crate::cell_text::{self, NONE, absence};
use crate::document::Grid;
use crate::wording::figures;

pub(super) fn grid(table: &TableResult) -> Option<Grid> {
    let columns = [
        "server", "request", "count", "errors", "req/s", "p50", "p99",
    ];
    let mut grid = Grid::new("By kind of request", &columns).with_words(&[1]);
    for cell in &table.cells {
        let mut label = cell.label();
        for class in cell.kinds_of_request().filter(|_| absence(cell).is_none()) {
            let names = class.stream.iter().chain(&class.class);
            let row = [
                Vec::from_iter(names.map(String::as_str)).join("."),
                count(class.requests.total),
                cell_text::error_rate(&class.requests),
            ];
            let figures = figures(cell, &class.metrics, &class.at_least);
            grid.add(std::mem::take(&mut label), row.into_iter().chain(figures));
        }
    }
    // A search measures each server at a different rate.
    (!grid.rows.is_empty() && !table.workload().is_headroom()).then_some(grid)
}

/// The throughput, the p50 and the p99 of a part of a cell.
pub(super) fn figures(
    cell: &CellResult,
    metrics: &BTreeMap<Metric, Estimate>,
    at_least: &[Metric],
) -> [String; 3] {
    [Metric::Throughput, Metric::P50Us, Metric::P99Us].map(|metric| {
        let Some(estimate) = metrics.get(&metric) else {
            return NONE.into();
        };
        let sign = cell_text::sign(
            at_least.contains(&metric),
            cell_text::is_rough(cell, metric),
        );
        let value = figures::value(metric, estimate, 3);
        figures::with_spread(
            format!("{sign}{value}"),
            Some(estimate),
            Some(metric.unit()),
        )
    })
}
