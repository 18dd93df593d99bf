//! Response time against offered rate: a row for each rate and a column for each server.

use photofinish_judge::Metric;
use photofinish_load::Warning::RateMissed;
use photofinish_model::plan::label;
use photofinish_model::show::exact;
use photofinish_model::warning::Warning;

use super::{Grid, NONE, Sheet};
use crate::sections::curves::by_setting;

pub(super) fn tables(sheet: &Sheet) -> Vec<Grid> {
    let mut tables = Vec::new();
    for curve in &sheet.results.curves {
        let lines = by_setting(sheet.results, curve).into_iter();
        let servers: Vec<_> = lines.map(|(label, _)| label).collect();
        for metric in [Metric::P50Us, Metric::P99Us] {
            let name = label(&curve.workload, &curve.workload_params);
            let title = format!("{name}: {} at each offered rate", metric.name());
            let mut table = Grid::new(title, &["req/s"]);
            table.add_columns(&servers);
            let mut any_missed = false;
            for point in &curve.points {
                let cells = &sheet.results.tables[point.place].cells;
                let figure = |server: &String| {
                    let cell = cells.iter().find(|cell| cell.label() == *server);
                    cell.map_or(NONE.into(), |cell| {
                        let missed = cell.warnings.iter().any(|raised| {
                            matches!(raised.warning, Warning::Load(RateMissed { .. }))
                        });
                        any_missed |= missed;
                        sheet.with_spread(cell, metric, 1.0) + if missed { " *" } else { "" }
                    })
                };
                table.add(exact(point.rate), servers.iter().map(figure));
            }
            if any_missed {
                table.notes.push("* The rate was not kept in some round, so latency grows with the length of the trial.".into());
            }
            tables.push(table);
        }
    }
    tables
}
