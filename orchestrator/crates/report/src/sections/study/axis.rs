//! A row for each value of an axis and a column for each server, as in study A's tables.
//!
//! The published columns are `NAME_requests_per_s` and `NAME_latency_mean_us`, in the row whose
//! `endpoint` is the workload's name and whose axis column has the value.

use photofinish_judge::{CellResult, Comparison, Metric};
use photofinish_model::plan::{Row, param_text};

use super::{Grid, NONE, Sheet, given, given_time, number};
use crate::document::Column;
use crate::ranking::Standing;
use crate::wording::figures;

pub(super) fn tables(sheet: &Sheet) -> Vec<Grid> {
    let comparisons = sheet.results.comparisons();
    let tables = |cells| {
        let by_axis = ByAxis::new(sheet, &comparisons, cells);
        [Some(by_axis.rates()), by_axis.latencies()]
            .into_iter()
            .flatten()
    };
    sheet.workloads().flat_map(tables).collect()
}

struct ByAxis<'a> {
    sheet: &'a Sheet<'a>,
    cells: Vec<&'a CellResult>,
    comparisons: &'a [Comparison],
    servers: Vec<&'a str>,
    axes: Vec<&'a str>,
    /// The values on `axes` of each row.
    rows: Vec<Vec<String>>,
    /// The servers that have published columns, and their names there.
    twins: Vec<(&'a str, &'a str)>,
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    for item in items {
        if !all.contains(&item) {
            all.push(item);
        }
    }
    all
}

fn value(cell: &CellResult, axis: &str) -> String {
    let value = cell
        .server_params
        .get(axis)
        .or(cell.workload_params.get(axis));
    value.map_or(NONE.into(), param_text)
}

impl<'a> ByAxis<'a> {
    fn new(
        sheet: &'a Sheet<'a>,
        comparisons: &'a [Comparison],
        cells: Vec<&'a CellResult>,
    ) -> Self {
        let keys = cells
            .iter()
            .flat_map(|cell| cell.server_params.keys().chain(cell.workload_params.keys()));
        let mut axes = distinct(keys.map(String::as_str));
        let varies = |axis: &&str| {
            cells
                .iter()
                .any(|cell| value(cell, axis) != value(cells[0], axis))
        };
        let published = |axis: &&str| {
            sheet
                .study
                .published
                .iter()
                .any(|row| row.contains_key(*axis))
        };
        axes.retain(|axis| varies(axis) || published(axis));
        let twin = |cell: &'a CellResult| Some((cell.server.as_str(), sheet.published_name(cell)?));
        Self {
            sheet,
            comparisons,
            servers: distinct(cells.iter().map(|cell| cell.server.as_str())),
            rows: distinct(
                cells
                    .iter()
                    .map(|cell| axes.iter().map(|axis| value(cell, axis)).collect()),
            ),
            twins: distinct(cells.iter().copied().filter_map(twin)),
            cells,
            axes,
        }
    }

    fn cell(&self, server: &str, values: &[String]) -> Option<&'a CellResult> {
        let fits = |cell: &CellResult| {
            self.axes
                .iter()
                .zip(values)
                .all(|(axis, wanted)| value(cell, axis) == *wanted)
        };
        self.cells
            .iter()
            .copied()
            .find(|cell| cell.server == server && fits(cell))
    }

    fn published(&self, values: &[String]) -> Row {
        let fits = |row: &&Row| {
            row.get("endpoint")
                .is_none_or(|name| *name == self.cells[0].workload)
                && self
                    .axes
                    .iter()
                    .zip(values)
                    .all(|(axis, value)| row.get(*axis) == Some(value))
        };
        self.sheet
            .study
            .published
            .iter()
            .find(fits)
            .cloned()
            .unwrap_or_default()
    }

    fn table(
        &self,
        what: &str,
        ours: impl Fn(&CellResult) -> String,
        theirs: impl Fn(&Row, &str) -> String,
    ) -> Grid {
        let title = format!("{}: {what}, ours and as published", self.cells[0].workload);
        let mut table = Grid::new(
            title,
            &[&[self.axes.join(", ").as_str()][..], &self.servers].concat(),
        );
        table.columns.extend(
            self.twins
                .iter()
                .map(|(_, name)| Column::figures(format!("pub. {name}"))),
        );
        for values in &self.rows {
            let figure = |server: &&str| self.cell(server, values).map_or(NONE.into(), &ours);
            let row = self.published(values);
            let published = self.twins.iter().map(|(_, name)| theirs(&row, name));
            table.add(
                values.join(", "),
                self.servers.iter().map(figure).chain(published),
            );
        }
        table
    }

    fn rates(&self) -> Grid {
        let mut table = self.table(
            "requests a second",
            |cell| self.sheet.figure(cell, Metric::Throughput, 1.0),
            |row, name| given(row, &format!("{name}_requests_per_s")),
        );
        let [(first, its_name), (second, other_name)] = self.twins[..] else {
            return table;
        };
        table
            .columns
            .extend([format!("{second}/{first}"), "pub.".into()].map(Column::figures));
        for (values, line) in self.rows.iter().zip(&mut table.rows) {
            let row = self.published(values);
            let rate = |name| number(&row, &format!("{name}_requests_per_s"));
            let theirs = rate(other_name)
                .zip(rate(its_name))
                .map(|(over, under)| format!("{:.2}×", over / under));
            let ours = self
                .cell(second, values)
                .zip(self.cell(first, values))
                .and_then(|(over, under)| self.ratio(over, under));
            line.extend([ours, theirs].map(|ratio| ratio.unwrap_or(NONE.into()).into()));
        }
        table
    }

    fn ratio(&self, over: &CellResult, under: &CellResult) -> Option<String> {
        let comparison = self.comparisons.iter().find(|comparison| {
            comparison.metric == Metric::Throughput
                && comparison.cell == over.id
                && comparison.against == under.id
        })?;
        let Some(ratio) = Standing::Against(comparison).value() else {
            return Some("?".into());
        };
        Some(match figures::spread(&comparison.ratio) {
            Some(spread) => format!("{ratio} {spread}"),
            None => ratio,
        })
    }

    fn latencies(&self) -> Option<Grid> {
        let column = |name: &str| format!("{name}_latency_mean_us");
        let (_, name) = self.twins.first()?;
        self.sheet.study.published.first()?.get(&column(name))?;
        Some(self.table(
            "mean latency",
            |cell| self.sheet.pooled(cell, "mean"),
            |row, name| given_time(row, &column(name)),
        ))
    }
}
