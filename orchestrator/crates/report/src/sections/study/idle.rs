//! What a waiting connection costs: memory, threads and CPU, in all and for each.

use photofinish_judge::{Metric, TableResult};
use photofinish_model::show::{count, digits, micros};

use super::{Grid, NONE, Sheet, absence};
use crate::document::Entry;

pub(super) fn tables(sheet: &Sheet) -> Vec<Grid> {
    let columns = [
        "server",
        "memory",
        "a connection",
        "threads",
        "a connection",
        "CPU a second and connection",
    ];
    let mut table = Grid::new("The cost of waiting connections", &columns);
    for setting in &sheet.results.tables {
        add_setting(&mut table, sheet, setting);
    }
    table.notes.push(
        "Each share is the process's total over the connections, so it includes the fixed cost. \
         Memory is resident memory: the kernel's own, for sockets and threads, is not in it."
            .into(),
    );
    vec![table]
}

fn add_setting(table: &mut Grid, sheet: &Sheet, setting: &TableResult) {
    let connections = setting.workload().load().connections();
    let each = 1.0 / f64::from(connections);
    table.add_heading(format!("{} connections", count(connections.into())));
    for cell in &setting.cells {
        let name = Entry::Indented(2, cell.label());
        let Some(used) = &cell.resources else {
            table.add(name, [absence(cell).unwrap_or(NONE).to_string()]);
            continue;
        };
        let value = |metric| Some(sheet.estimate(cell, metric, 1.0)?.value);
        let cpu_us = value(Metric::CpuUsPerRequest).zip(value(Metric::Throughput));
        let row = [
            sheet.with_spread(cell, Metric::MemoryBytes, 1.0),
            sheet.figure(cell, Metric::MemoryBytes, each),
            count(used.threads),
            digits(used.threads as f64 * each, 2),
            cpu_us.map_or(NONE.into(), |(us, rate)| micros(us * rate * each, 2)),
        ];
        table.add(name, row);
    }
}
