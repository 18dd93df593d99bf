//! Where each server stands against the baseline: in one table, and over all of them.

use photofinish_judge::{
    CellResult, Comparison, Doubt, Metric, Results, TableResult, Verdict, figures,
};
use photofinish_model::show::{counted, list};

use super::warnings::group;

/// A cell on one metric.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Standing<'a> {
    Baseline,
    Against(&'a Comparison),
    Uncompared,
}

impl<'a> Standing<'a> {
    pub(crate) fn of(
        results: &'a Results,
        table: &TableResult,
        cell: &CellResult,
        metric: Metric,
    ) -> Self {
        if cell.id == table.baseline {
            return Self::Baseline;
        }
        let mut comparisons = results.comparisons[table.comparisons.clone()].iter();
        let found = comparisons.find(|c| c.metric == metric && c.cell == cell.id);
        found.map_or(Self::Uncompared, Self::Against)
    }

    pub(crate) fn comparison(self) -> Option<&'a Comparison> {
        match self {
            Self::Against(comparison) => Some(comparison),
            _ => None,
        }
    }

    /// `1.52×`, with the sign of any bound.
    pub(crate) fn ratio(self) -> Option<String> {
        let comparison = self.comparison()?;
        let ratio = figures::ratio(&comparison.ratio);
        Some(
            comparison
                .may_be
                .sign()
                .map_or("?".into(), |sign| format!("{sign}{ratio}")),
        )
    }

    /// The ratio's interval, open on the side where a figure is only a bound.
    pub(crate) fn interval(self) -> Option<String> {
        let comparison = self.comparison()?;
        let (low, high) = figures::ends(comparison.ratio.bounds()?);
        match (comparison.may_be.higher, comparison.may_be.lower) {
            (true, false) | (false, false) if low == "0" => Some("too noisy".into()),
            (false, false) => Some(format!("{low} to {high}")),
            (true, false) => Some(format!("{low} or more")),
            (false, true) => Some(format!("{high} or less")),
            (true, true) => None,
        }
    }

    /// One round gives none.
    pub(crate) fn verdict(self) -> Option<Verdict> {
        let comparison = self.comparison()?;
        (comparison.doubt != Some(Doubt::OneRound)).then_some(comparison.verdict)
    }

    /// The verdict, or `baseline`.
    pub(crate) fn word(self) -> Option<&'static str> {
        match self {
            Self::Baseline => Some("baseline"),
            _ => self.verdict().map(Verdict::name),
        }
    }

    /// `better, 1.52×`. The other way round, `0.96× worse` would read as a sentence that is false.
    pub(crate) fn text(self) -> String {
        let ratio = self.ratio().filter(|ratio| ratio != "?");
        let parts = [self.word().map(Into::into), ratio];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// The setting with the best figure. One that is flawed or has no figure is the last resort.
pub(crate) fn best<'a>(
    settings: impl IntoIterator<Item = &'a CellResult>,
    metric: Metric,
) -> Option<&'a CellResult> {
    let sign = if metric.higher_is_better() { -1.0 } else { 1.0 };
    let rank = |cell: &CellResult| match cell.metrics.get(&metric) {
        Some(figure) => (u8::from(cell.disqualified.is_some()), sign * figure.value),
        None => (2, 0.0),
    };
    settings.into_iter().min_by(|a, b| {
        let (a, b) = (rank(a), rank(b));
        a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
    })
}

/// Each server at its best setting against the baseline at its best, on the leading metric.
pub(crate) fn finish<'a>(
    results: &'a Results,
    table: &TableResult,
) -> Vec<(&'a CellResult, Standing<'a>)> {
    let cells = &results.cells[table.cells.clone()];
    let metric = table.leading_metric;
    let raced = &results.best_comparisons[table.best_comparisons.clone()];
    let plain = &results.comparisons[table.comparisons.clone()];
    let servers = cells.chunk_by(|a, b| a.server == b.server);
    let is_baseline = |settings: &[CellResult]| settings[0].id == table.baseline;
    let baseline = match raced.first() {
        Some(comparison) => Some(&results.cells[comparison.places.1]),
        None => best(servers.clone().filter(|s| is_baseline(s)).flatten(), metric),
    };
    let entry = |settings: &'a [CellResult]| {
        if is_baseline(settings) {
            return Some((baseline?, Standing::Baseline));
        }
        let ours = |c: &&Comparison| results.cells[c.places.0].server == settings[0].server;
        if let Some(comparison) = raced.iter().find(ours) {
            let cell = &results.cells[comparison.places.0];
            return Some((cell, Standing::Against(comparison)));
        }
        let (cell, against) = (best(settings, metric)?, &baseline?.id);
        let comparison = plain
            .iter()
            .find(|c| c.metric == metric && c.cell == cell.id && c.against == *against);
        Some((
            cell,
            comparison.map_or(Standing::Uncompared, Standing::Against),
        ))
    };
    servers.filter_map(entry).collect()
}

/// The tables whose finding is who was faster, each after the place of the table that it is or is a
/// stream of. A target and events have tables of their own.
pub(crate) fn races(results: &Results) -> Vec<(usize, &Results, &TableResult)> {
    let tables = results.tables.iter().enumerate();
    let raced = tables.filter(|(_, table)| {
        let workload = results.workload(table);
        workload.target.is_none() && workload.events.is_empty()
    });
    let races = raced.flat_map(|(place, table)| {
        let races = results.races_of(table).into_iter();
        races.map(move |(results, table)| (place, results, table))
    });
    races.collect()
}

/// A sentence for each server, which counts its verdicts.
pub(crate) fn tally(results: &Results) -> Vec<String> {
    // A table that the baseline does not enter has one of its own.
    let races = races(results);
    let verdicts = races.iter().flat_map(|&(_, results, table)| {
        let finish = finish(results, table);
        let baseline = finish
            .iter()
            .find(|(_, standing)| matches!(standing, Standing::Baseline));
        let baseline = baseline.map(|(cell, _)| &cell.server);
        finish.into_iter().filter_map(move |(cell, standing)| {
            let against = baseline.filter(|baseline| **baseline != cell.server)?;
            Some(((&cell.server, against), standing.verdict()))
        })
    });
    let sentence = |((server, against), verdicts): ((&String, &String), Vec<Option<Verdict>>)| {
        verdicts.iter().flatten().next()?;
        let kinds = [
            (Some(Verdict::Better), "better"),
            (Some(Verdict::Worse), "worse"),
            (Some(Verdict::Tie), "tied"),
            (Some(Verdict::Inconclusive), "inconclusive"),
            (None, "not compared"),
        ];
        let clauses = kinds.into_iter().filter_map(|(kind, word)| {
            let count = verdicts.iter().filter(|verdict| **verdict == kind).count();
            (count > 0).then(|| format!("{word} in {count}"))
        });
        Some(format!(
            "{server} against {against}: {} of {}.",
            list(&clauses.collect::<Vec<_>>()),
            counted(verdicts.len(), "table")
        ))
    };
    if races.len() < 2 {
        return Vec::new();
    }
    group(verdicts).into_iter().filter_map(sentence).collect()
}
