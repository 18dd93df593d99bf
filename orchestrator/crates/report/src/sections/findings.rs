//! Who was faster: each server at its best in each table, and how to read the figures.

use photofinish_judge::{Results, TableResult, Verdict};
use photofinish_model::show::{counted, list};

use super::opening::method;
use crate::cell_text;
use crate::charts::exact_estimate;
use crate::document::Medium::{Comment, Page};
use crate::document::{Block, Entrant, Hinted, Race, only};
use crate::lists::group;
use crate::ranking::{Standing, finish};

pub(super) fn blocks(results: &Results) -> Vec<Block> {
    let races = Vec::from_iter(
        races(results)
            .into_iter()
            .map(|(panel, table)| race(results, panel, table)),
    );
    let follows_answers = !results.claims.is_empty()
        || results
            .cells()
            .any(|cell| cell.target.is_some() || !cell.events.is_empty());
    let heading = (follows_answers && !races.is_empty())
        .then(|| Block::Heading("Server against server".into()));
    let servers = group(results.cells().map(|cell| (&cell.server, ())));
    let servers = servers.into_iter().map(|(name, _)| name.clone()).collect();
    vec![
        only(&[Page], heading),
        Block::List(tally(results)),
        Block::Races { servers, races },
    ]
}

fn race(results: &Results, panel: usize, table: &TableResult) -> Race {
    let metric = table.leading_metric;
    let entrants = finish(table).into_iter().map(|(cell, standing)| Entrant {
        name: cell_text::name(cell),
        absence: cell_text::absence_with_reason(cell),
        figure: Hinted {
            text: cell_text::with_unit(cell, metric),
            hint: exact_estimate(cell, metric),
        },
        ratio: standing.explained(results, table),
        flaw: cell_text::flaw(cell),
    });
    Race {
        title: table.id.clone(),
        panel,
        metric: metric.name(),
        higher_is_better: metric.higher_is_better(),
        direction: cell_text::direction(metric),
        entrants: entrants.collect(),
    }
}

/// The page gives the method under its title, which leaves room here to explain the races.
pub(super) fn key(results: &Results) -> Vec<Block> {
    let mut of_races = String::new();
    if !races(results).is_empty() {
        if results.cells().any(|cell| !cell.server_params.is_empty()) {
            of_races += "A server with several settings is shown at its best. ";
        }
        of_races += "Ratios are to the baseline, and ±, ×/÷ and brackets give intervals. \
            Inconclusive is not a tie: the run could not tell. ";
    }
    let signs = signs(results).unwrap_or_default();
    vec![
        only(
            &[Comment],
            [Block::Paragraph(format!(
                "{} {signs}",
                method(&results.plan)
            ))],
        ),
        only(&[Page], [Block::Paragraph(of_races + &signs)]),
    ]
}

/// Explains the signs, if there are any.
pub(super) fn signs(results: &Results) -> Option<String> {
    let note = "≥ means at least: the harness held the server back, or requests timed out. \
        A ratio that this leaves open both ways is shown as ?, or left out. ~ marks a latency \
        that the harness distorted.";
    results
        .all_cells()
        .any(|cell| !cell.at_least.is_empty())
        .then(|| note.into())
}

/// The tables that ask who was faster, each with the place of its panel, which the streams of a
/// workload share. Workloads with a target or events ask something else, and are left out.
fn races(results: &Results) -> Vec<(usize, &TableResult)> {
    let tables = results.tables.iter().enumerate();
    let raced = tables.filter(|(_, table)| {
        let workload = table.workload();
        workload.target.is_none() && workload.events.is_empty()
    });
    let races =
        raced.flat_map(|(place, table)| table.races().iter().map(move |race| (place, race)));
    races.collect()
}

/// A sentence for each server, which counts its verdicts.
fn tally(results: &Results) -> Vec<String> {
    // A table that the run's baseline does not enter has another baseline, so count by pair.
    let races = races(results);
    let verdicts = races.iter().flat_map(|&(_, table)| {
        let finish = finish(table);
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
