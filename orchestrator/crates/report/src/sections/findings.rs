//! Who was faster: each server at its best in each table, and how to read the figures.

use photofinish_judge::{Results, TableResult, Verdict};
use photofinish_model::show::{counted, list};

use super::opening::method;
use crate::cell_text;
use crate::charts::exact_estimate;
use crate::document::Medium::{Comment, Page};
use crate::document::{Block, Hinted, Score, Scoreboard, only};
use crate::lists::{distinct, group};
use crate::ranking::{Standing, finish};

pub(super) fn blocks(results: &Results) -> Vec<Block> {
    let board = |(panel, table)| board(results, panel, table);
    let boards = Vec::from_iter(boards(results).into_iter().map(board));
    let follows_answers = !results.claims.is_empty()
        || results
            .cells()
            .any(|cell| cell.target.is_some() || !cell.events.is_empty());
    let heading = (follows_answers && !boards.is_empty())
        .then(|| Block::Heading("Server against server".into()));
    let servers = distinct(results.cells().map(|cell| cell.server.clone()));
    vec![
        only(&[Page], heading),
        Block::List(tally(results)),
        Block::Scoreboards { servers, boards },
    ]
}

fn board(results: &Results, panel: usize, table: &TableResult) -> Scoreboard {
    let metric = table.leading_metric;
    let scores = finish(table).into_iter().map(|(cell, standing)| Score {
        name: cell_text::name(cell),
        absence: cell_text::absence_with_reason(cell),
        figure: Hinted {
            text: cell_text::with_unit(cell, metric),
            hint: exact_estimate(cell, metric),
        },
        ratio: standing.explained(results, table),
        flaw: cell_text::flaw(cell),
    });
    Scoreboard {
        title: table.id.clone(),
        panel,
        metric,
        scores: scores.collect(),
    }
}

/// The page gives the method under its title, which leaves room here to explain the boards.
pub(super) fn key(results: &Results) -> Vec<Block> {
    let mut of_boards = String::new();
    if !boards(results).is_empty() {
        if results.cells().any(|cell| !cell.server_params.is_empty()) {
            of_boards += "A server with several settings is shown at its best. ";
        }
        of_boards += "Ratios are to the baseline, and ±, ×/÷ and brackets give intervals. \
            Inconclusive is not a tie: the run could not tell. ";
    }
    let signs = signs(results).unwrap_or_default();
    let of_method = format!("{} {signs}", method(&results.plan));
    vec![
        only(&[Comment], [Block::Paragraph(of_method)]),
        only(&[Page], [Block::Paragraph(of_boards + &signs)]),
    ]
}

/// Explains the signs, if there are any.
pub(super) fn signs(results: &Results) -> Option<String> {
    let note = "≥ means at least: the harness held the server back, or requests timed out. \
        A ratio that this leaves open both ways is shown as ?, or left out. ~ marks a latency \
        that the harness distorted.";
    let has_bounds = results.all_cells().any(|cell| !cell.at_least.is_empty());
    has_bounds.then(|| note.into())
}

/// The tables that ask who was faster, each with the place of its panel, which the streams of a
/// workload share. Workloads with a target or events ask something else, and are left out.
fn boards(results: &Results) -> Vec<(usize, &TableResult)> {
    let tables = results.tables.iter().enumerate();
    let ranked = tables.filter(|(_, table)| {
        let workload = table.workload();
        workload.target.is_none() && workload.events.is_empty()
    });
    let boards = ranked.flat_map(|(place, table)| {
        table
            .ranked_tables()
            .iter()
            .map(move |board| (place, board))
    });
    boards.collect()
}

/// A sentence for each server, which counts its verdicts.
fn tally(results: &Results) -> Vec<String> {
    // A table that the run's baseline does not enter has another baseline, so count by pair.
    let boards = boards(results);
    let verdicts = boards.iter().flat_map(|&(_, table)| {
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
    if boards.len() < 2 {
        return Vec::new();
    }
    group(verdicts).into_iter().filter_map(sentence).collect()
}
