//! Which server to pick for which work.

use photofinish_judge::{CellResult, Entrant, Metric, OpenSides, Ranking, Results};
use photofinish_model::show::list;

use crate::cell_text::NONE;
use crate::document::Grid;
use crate::wording::figures;

pub(super) fn table(results: &Results) -> Grid {
    let mut grid = Grid::new(
        "Which to pick",
        &["", "against the first", "CPU/req", "memory"],
    );
    for table in &results.tables {
        let Some(ranking) = &table.ranking else {
            continue;
        };
        let ranked = Vec::from_iter(ranking.servers.iter().filter(|it| it.rank.is_some()));
        let unbeaten = ranked.iter().filter(|it| it.rank == Some(1));
        let unbeaten = Vec::from_iter(unbeaten.map(|it| it.server.clone()));
        let pick = match unbeaten.len() {
            0 => "no figures".into(),
            all if all == ranked.len() && all > 1 => "none is surely faster".into(),
            1 => format!("{} leads", unbeaten[0]),
            _ => format!("{} lead", list(&unbeaten)),
        };
        let metric = table.leading_metric.describe().short;
        grid.add_heading(format!("{}, by {metric}: {pick}", table.id));
        for entrant in &ranked {
            let cell = &table.cells[entrant.place];
            let costs = [Metric::CpuUsPerRequest, Metric::MemoryBytes].map(|it| cost(cell, it));
            let ratio = behind(ranking, ranked[0], entrant);
            grid.add(entrant.server.clone(), [ratio].into_iter().chain(costs));
        }
    }
    grid.notes
        .push("A server leads if none is surely faster. Among those, pick by cost, or by how the code reads.".into());
    grid
}

/// Its leading metric as a share of the first's.
fn behind(ranking: &Ranking, first: &Entrant, entrant: &Entrant) -> String {
    let mut pairs = ranking.pairs.iter();
    let Some(pair) = pairs.find(|it| it.places == (first.place, entrant.place)) else {
        return NONE.into();
    };
    let (ratio, may_be) = (pair.ratio.inverse(), OpenSides::default().over(pair.may_be));
    figures::bounded_ratio(&ratio, may_be)
}

fn cost(cell: &CellResult, metric: Metric) -> String {
    let figure = cell.metrics.get(&metric);
    figure.map_or(NONE.into(), |it| figures::value(metric, it, 2))
}
