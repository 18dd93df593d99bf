//! What the TLS handshakes of each server agreed on, and how long they took.

use photofinish_judge::TableResult;
use photofinish_load::LatencySummary;
use photofinish_model::show::count;

use crate::cell_text::NONE;
use crate::document::Grid;

pub(super) fn grid(table: &TableResult) -> Option<Grid> {
    let all = table
        .cells
        .iter()
        .filter_map(|it| Some((it.label(), it.handshakes.as_ref()?)));
    let any_resumed = all.clone().any(|(_, it)| it.resumed > 0);
    let mut columns = vec!["server", "agreed", "full", "p50"];
    columns.extend(["resumed", "p50"].into_iter().filter(|_| any_resumed));
    let mut grid = Grid::new("TLS handshakes", &columns).with_words(&[1]);
    for (label, it) in all {
        let median = |times: Option<LatencySummary>| {
            times.map_or(NONE.into(), |times| format!("{:.2} ms", times.p50 / 1e3))
        };
        let short = it.agreed.iter().map(|it| {
            let cipher = it.cipher.rsplit("WITH_").next().unwrap_or_default();
            format!(
                "{} {} {}",
                it.version,
                cipher.trim_start_matches("TLS13_"),
                it.group
            )
        });
        let mut row = vec![
            Vec::from_iter(short).join(", "),
            count(it.full),
            median(it.full_us),
        ];
        row.extend(
            [count(it.resumed), median(it.resumed_us)]
                .into_iter()
                .filter(|_| any_resumed),
        );
        grid.add(label, row);
    }
    (!grid.rows.is_empty()).then_some(grid)
}
