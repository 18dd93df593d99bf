//! A row for each server, with the columns of wrk or of ab, and its published row below it.

use photofinish_judge::{CellResult, Metric};
use photofinish_model::plan::Row;
use photofinish_model::show::{count, digits};

use super::{Grid, NONE, Sheet, absence, given, given_time};
use crate::document::{Column, Entry};

const PERCENTILES: [u8; 8] = [50, 66, 75, 80, 90, 95, 98, 99];

pub(super) fn wrk(sheet: &Sheet) -> Vec<Grid> {
    let times = ["mean", "min", "max", "stdev"];
    let table = |(name, cells)| {
        let mut table = Grid::new(
            format!("{name}: requests a second and latency, ours and as published"),
            &[&["server", "req/s"][..], &times].concat(),
        );
        let ours = |cell: &CellResult| {
            let rate = sheet.with_spread(cell, Metric::Throughput, 1.0);
            [
                vec![rate],
                times.map(|time| sheet.pooled(cell, time)).into(),
            ]
            .concat()
        };
        let theirs = |row: &Row| {
            let times = times.map(|time| given_time(row, &format!("latency_{time}_us")));
            [vec![given(row, "requests_per_s")], times.into()].concat()
        };
        fill(&mut table, sheet, cells, ours, theirs);
        table
    };
    sheet.settings().map(table).collect()
}

pub(super) fn ab(sheet: &Sheet) -> Vec<Grid> {
    let both = |(name, cells)| {
        [
            ab_times(sheet, name, cells),
            ab_percentiles(sheet, name, cells),
        ]
    };
    sheet.settings().flat_map(both).collect()
}

fn ab_times(sheet: &Sheet, name: &str, cells: &[CellResult]) -> Grid {
    let mut table = Grid::new(
        format!("{name}: ab's times, ours and as published"),
        &[
            "server", "seconds", "req/s", "failed", "connect", "waiting", "min", "mean", "stdev",
        ],
    );
    let ours = |cell: &CellResult| {
        let trials = cell.rounds.len() as f64;
        let rate = sheet.estimate(cell, Metric::Throughput, 1.0);
        let seconds = rate.map(|rate| digits(cell.requests.ok as f64 / trials / rate.value, 2));
        let bound = if cell.at_least.contains(&Metric::Throughput) {
            "≤"
        } else {
            ""
        };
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
    fill(&mut table, sheet, cells, ours, theirs);
    table.notes.push(
        "Connect and waiting (for the first byte) are means, and the last three are of the total \
         time. Our failures are summed over the rounds."
            .into(),
    );
    table
}

fn ab_percentiles(sheet: &Sheet, name: &str, cells: &[CellResult]) -> Grid {
    let mut table = Grid::new(
        format!("{name}: the share of requests served within a time"),
        &["server"],
    );
    table.columns.extend(
        PERCENTILES
            .iter()
            .chain(&[100])
            .map(|share| Column::figures(format!("{share}%"))),
    );
    let ours = |cell: &CellResult| {
        let latency = &cell.pooled.latency;
        let shares = PERCENTILES
            .iter()
            .chain(&[100])
            .map(|&share| f64::from(share) / 100.0);
        shares
            .map(|q| sheet.time(cell, latency.quantile_us(q), latency.is_lower_bound(q)))
            .collect()
    };
    let theirs = |row: &Row| {
        let columns = PERCENTILES
            .iter()
            .map(|share| format!("p{share}_ms"))
            .chain(["max_ms".into()]);
        columns.map(|column| given_time(row, &column)).collect()
    };
    fill(&mut table, sheet, cells, ours, theirs);
    table
}

fn fill(
    table: &mut Grid,
    sheet: &Sheet,
    cells: &[CellResult],
    ours: impl Fn(&CellResult) -> Vec<String>,
    theirs: impl Fn(&Row) -> Vec<String>,
) {
    let name = |row: &'_ Row| row.get("server").cloned().unwrap_or_default();
    let label = |row: &Row| Entry::Indented(2, format!("published: {}", name(row)));
    let is_twin = |cell: &CellResult, row: &Row| sheet.published_name(cell) == Some(&name(row));
    let published = || sheet.study.published.iter();
    for cell in cells {
        table.add(
            cell.label(),
            absence(cell).map_or_else(|| ours(cell), |why| vec![why.into()]),
        );
        for row in published().filter(|row| is_twin(cell, row)) {
            table.add(label(row), theirs(row));
        }
    }
    let others = published().filter(|row| !cells.iter().any(|cell| is_twin(cell, row)));
    for (at, row) in others.enumerate() {
        if at == 0 {
            table.add_heading("not measured");
        }
        table.add(label(row), theirs(row));
    }
}
