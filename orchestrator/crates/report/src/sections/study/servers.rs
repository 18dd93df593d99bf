//! A row for each server, with the columns of wrk or of ab, and its published row below it.

use photofinish_judge::{CellResult, Metric, TableResult};
use photofinish_model::plan::Row;
use photofinish_model::show::{count, digits};

use super::{Grid, NONE, Sheet, absence, given, given_time};
use crate::document::Entry;

const PERCENTILES: [u8; 9] = [50, 66, 75, 80, 90, 95, 98, 99, 100];

pub(super) fn wrk(sheet: &Sheet) -> Vec<Grid> {
    let times = ["mean", "min", "max", "stdev"];
    let ours = |cell: &CellResult| {
        let mut row = vec![sheet.with_spread(cell, Metric::Throughput, 1.0)];
        row.extend(times.map(|time| sheet.pooled(cell, time)));
        row
    };
    let theirs = |row: &Row| {
        let times = times.map(|time| given_time(row, &format!("latency_{time}_us")));
        [vec![given(row, "requests_per_s")], times.into()].concat()
    };
    let grid = |table| {
        let what = "requests a second and latency, ours and as published";
        let mut grid = side_by_side(sheet, table, what, ours, theirs);
        grid.add_columns(["req/s"].iter().chain(&times));
        grid
    };
    sheet.results.tables.iter().map(grid).collect()
}

pub(super) fn ab(sheet: &Sheet) -> Vec<Grid> {
    let both = |table| [ab_times(sheet, table), ab_percentiles(sheet, table)];
    sheet.results.tables.iter().flat_map(both).collect()
}

fn ab_times(sheet: &Sheet, table: &TableResult) -> Grid {
    let ours = |cell: &CellResult| {
        let trials = cell.rounds.len() as f64;
        let rate = sheet.estimate(cell, Metric::Throughput, 1.0);
        let seconds = rate.map(|rate| digits(cell.requests.ok as f64 / trials / rate.value, 2));
        let is_bound = cell.at_least.contains(&Metric::Throughput);
        let bound = if is_bound { "≤" } else { "" };
        let mut row = vec![
            seconds.map_or(NONE.into(), |seconds| format!("{bound}{seconds}")),
            sheet.with_spread(cell, Metric::Throughput, 1.0),
            count(cell.requests.errors()),
        ];
        for times in [&cell.pooled.connect, &cell.pooled.first_byte] {
            row.push(sheet.time(cell, times.summary().map(|times| times.mean), false));
        }
        row.extend(["min", "mean", "stdev"].map(|time| sheet.pooled(cell, time)));
        row
    };
    let theirs = |row: &Row| {
        let counts = ["seconds", "requests_per_s", "failed"].map(|column| given(row, column));
        let times = [
            "connect_mean",
            "waiting_mean",
            "total_min",
            "total_mean",
            "total_stdev",
        ];
        let times = times.map(|time| given_time(row, &format!("{time}_ms")));
        [&counts[..], &times].concat()
    };
    let what = "ab's times, ours and as published";
    let mut grid = side_by_side(sheet, table, what, ours, theirs);
    grid.add_columns(["seconds", "req/s", "failed", "connect", "waiting"]);
    grid.add_columns(["min", "mean", "stdev"]);
    grid.notes.push(
        "Connect and waiting (for the first byte) are means, and the last three are of the total \
         time. Our failures are summed over the rounds."
            .into(),
    );
    grid
}

fn ab_percentiles(sheet: &Sheet, table: &TableResult) -> Grid {
    let ours = |cell: &CellResult| {
        let latency = &cell.pooled.latency;
        let time = |q| sheet.time(cell, latency.quantile_us(q), latency.is_lower_bound(q));
        Vec::from(PERCENTILES.map(|share| time(f64::from(share) / 100.0)))
    };
    let columns = PERCENTILES.map(|share| match share {
        100 => "max_ms".into(),
        _ => format!("p{share}_ms"),
    });
    let theirs = |row: &Row| columns.iter().map(|it| given_time(row, it)).collect();
    let what = "the share of requests served within a time";
    let mut grid = side_by_side(sheet, table, what, ours, theirs);
    grid.add_columns(PERCENTILES.map(|share| format!("{share}%")));
    grid
}

/// Each of our rows with its published ones below. The caller adds the figures' headings.
fn side_by_side(
    sheet: &Sheet,
    table: &TableResult,
    what: &str,
    ours: impl Fn(&CellResult) -> Vec<String>,
    theirs: impl Fn(&Row) -> Vec<String>,
) -> Grid {
    let mut grid = Grid::new(format!("{}: {what}", table.id), &["server"]);
    let cells = &table.cells;
    let name = |row: &'_ Row| row.get("server").cloned().unwrap_or_default();
    let label = |row: &Row| Entry::Indented(2, format!("published: {}", name(row)));
    let is_twin = |cell: &CellResult, row: &Row| sheet.published_name(cell) == Some(&name(row));
    let published = || sheet.study.published.iter();
    for cell in cells {
        let figures = absence(cell).map_or_else(|| ours(cell), |why| vec![why.into()]);
        grid.add(cell.label(), figures);
        for row in published().filter(|row| is_twin(cell, row)) {
            grid.add(label(row), theirs(row));
        }
    }
    let others = published().filter(|row| !cells.iter().any(|cell| is_twin(cell, row)));
    for (at, row) in others.enumerate() {
        if at == 0 {
            grid.add_heading("not measured");
        }
        grid.add(label(row), theirs(row));
    }
    grid
}
