//! The answer: a grid of workloads by servers, a few sentences, and how to read the grid.

use photofinish_judge::{
    CellResult, Decision, Doubt, Entrant, Ranking, Results, TableResult, TargetOutcome,
};
use photofinish_model::show::percent;

use super::{breakdown, gaps, opening, profiles, stages};
use crate::cell_text::{self, NONE};
use crate::charts::exact_estimate;
use crate::document::{Block, Company, Hinted, Measure, Rank, Score, Scoreboard};
use crate::lists::{distinct, group};
use crate::standing::Standing;
use crate::wording::answer::{self, Ordeal, some_tables};
use crate::wording::words;

/// A longer list of the best settings would crowd the screen, and the tables have them all.
const MOST_SETTINGS_BYTES: usize = 150;

/// What a terminal is left showing.
pub(crate) fn screen(results: &Results) -> Vec<Block> {
    let boards = boards(results);
    let mut key = marks(results, &boards);
    for (sign, meaning) in [('≥', "at least"), ('~', "distorted by the harness")] {
        let mut scores = boards.iter().flat_map(|board| &board.scores);
        let is_used = scores.any(|score| score.brief.starts_with(sign));
        key.extend(is_used.then(|| format!("{sign} means {meaning}.")));
    }
    let notes = [Some(key.join(" ")), best_settings(results)].into_iter();
    let mut blocks = vec![
        Block::Heading(format!("The answer: {}", results.title)),
        scoreboards(results, boards),
        Block::Notes(notes.flatten().filter(|it| !it.is_empty()).collect()),
        Block::List(sentences(results)),
    ];
    blocks.extend(opening::gaps(results).into_iter().map(Block::Caveat));
    blocks
}

/// The same for a file, which is read from the top.
pub(super) fn blocks(results: &Results) -> Vec<Block> {
    let sentences = Block::List(sentences(results));
    vec![sentences, scoreboards(results, boards(results))]
}

fn sentences(results: &Results) -> Vec<String> {
    [
        answer::sentences(results),
        stages::in_the_answer(results),
        Vec::from_iter(gaps::in_the_answer(results)),
        breakdown::in_the_answer(results),
        Vec::from_iter(profiles::in_the_answer(results)),
    ]
    .concat()
}

pub(super) fn key(results: &Results) -> [Block; 1] {
    let boards = boards(results);
    let mut key = marks(results, &boards);
    let mut scores = boards.iter().flat_map(|board| &board.scores);
    if scores.any(|score| score.ratio.verdict.is_some()) {
        if results.cells().any(|cell| !cell.server_params.is_empty()) {
            key.push("A server with several settings is ranked at its best.".into());
        }
        key.push("Ratios are to the baseline, and ± and brackets give intervals.".into());
    }
    key.extend(signs(results));
    key.push(opening::method(&results.plan));
    [Block::Paragraph(key.join(" "))]
}

/// Explains the signs of the main tables, if there are any.
pub(super) fn signs(results: &Results) -> Option<String> {
    let note = "≥ means at least: the harness held the server back, or requests timed out. \
        A ratio that this leaves open both ways is shown as ?, or left out. ~ marks a latency \
        that the harness distorted.";
    let has_bounds = results.all_cells().any(|cell| !cell.at_least.is_empty());
    has_bounds.then(|| note.into())
}

/// Explains the marks that follow the ranks.
fn marks(results: &Results, boards: &[Scoreboard]) -> Vec<String> {
    let level = format!("= means level, within {}.", percent(results.plan.margin));
    let open = "? means the run cannot tell.".into();
    let meanings = [(Company::Level, level), (Company::Open, open)].into_iter();
    let scores = || boards.iter().flat_map(|board| &board.scores);
    let is_used = |company| scores().any(|it| it.rank.is_some_and(|it| it.company == company));
    let used = meanings.filter(|(company, _)| is_used(*company));
    let mut meanings = Vec::from_iter(used.map(|(_, meaning)| meaning));
    let mut tables = results.tables.iter().flat_map(TableResult::ranked_tables);
    let stricter = "Ranks cover every pair, so they need more proof than a table's verdicts.";
    meanings.extend(
        tables
            .any(is_surer_than_its_ranking)
            .then(|| stricter.into()),
    );
    meanings
}

/// Whether a verdict against the baseline is one that the ranking leaves open.
fn is_surer_than_its_ranking(table: &TableResult) -> bool {
    let mut pairs = table.ranking.iter().flat_map(|ranking| &ranking.pairs);
    pairs.any(|pair| {
        let (a, b) = pair.places;
        let mut own = table.best_comparisons.iter().chain(&table.comparisons);
        let same = own.find(|it| it.metric == pair.metric && [(a, b), (b, a)].contains(&it.places));
        pair.doubt.is_some() && same.is_some_and(|it| it.doubt.is_none())
    })
}

fn scoreboards(results: &Results, boards: Vec<Scoreboard>) -> Block {
    let servers = distinct(results.cells().map(|cell| cell.server.clone()));
    Block::Scoreboards { servers, boards }
}

/// One for each table or stream. A search for headroom has none, since it only serves a target.
fn boards(results: &Results) -> Vec<Scoreboard> {
    let mut boards = Vec::new();
    for (panel, table) in results.tables.iter().enumerate() {
        let mut add = |table: &TableResult, measure, scores| {
            boards.push(Scoreboard {
                title: table.id.clone(),
                panel,
                measure,
                scores,
            });
        };
        if let Some(decision) = &table.decision {
            add(table, Measure::Target, of_target(table, decision));
        }
        for (at, stream) in table.ranked_tables().iter().enumerate() {
            if let Some(ranking) = &stream.ranking {
                let scores = of_ranking(results, stream, ranking);
                add(stream, Measure::Metric(ranking.metric), scores);
            } else if !table.workload().events.is_empty() {
                add(stream, Measure::Recovery, of_events(table, at));
            }
        }
    }
    boards
}

/// In the order of the plan, so that a server keeps its column.
fn of_ranking(results: &Results, table: &TableResult, ranking: &Ranking) -> Vec<Score> {
    let mut entrants = Vec::from_iter(&ranking.servers);
    entrants.sort_by_key(|entrant| entrant.place);
    let baseline = table.cells.iter().find(|cell| cell.id == table.baseline);
    let baseline = baseline.and_then(|cell| ranking.entrant(&cell.server));
    let mut pairs = ranking.pairs.iter();
    let has_ranks =
        ranking.ranked().count() > 1 && pairs.any(|pair| pair.doubt != Some(Doubt::OneRound));
    let score = |entrant: &Entrant| {
        let (cell, metric) = (&table.cells[entrant.place], ranking.metric);
        let pair = baseline.and_then(|baseline| ranking.between(entrant, baseline));
        let standing = match &pair {
            Some(pair) => Standing::Against(pair),
            None if baseline == Some(entrant) && ranking.servers.len() > 1 => Standing::Baseline,
            None => Standing::Uncompared,
        };
        Score {
            figure: Hinted {
                text: cell_text::with_unit(cell, metric),
                hint: exact_estimate(cell, metric),
            },
            rank: rank(entrant).filter(|_| has_ranks),
            ratio: standing.explained(results, table),
            flaw: cell_text::flaw(cell),
            ..worded(cell, cell_text::figure(cell, metric))
        }
    };
    entrants.into_iter().map(score).collect()
}

fn rank(entrant: &Entrant) -> Option<Rank> {
    let company = match (&entrant.open_with[..], &entrant.level_with[..]) {
        ([], []) => Company::Alone,
        ([], _) => Company::Level,
        _ => Company::Open,
    };
    let number = entrant.rank?;
    Some(Rank { number, company })
}

fn of_target(table: &TableResult, decision: &Decision) -> Vec<Score> {
    let word = |outcome: Option<TargetOutcome>| outcome.map_or(NONE.into(), words);
    let choices = decision.choices.iter();
    let scores = choices.map(|choice| worded(&table.cells[choice.place], word(choice.outcome)));
    scores.collect()
}

/// No setting is the best under events, so each server is shown at its worst.
fn of_events(table: &TableResult, stream: usize) -> Vec<Score> {
    let score = |settings: &[CellResult]| {
        let Some(ordeal) = Ordeal::of(settings, Some(stream)) else {
            return worded(&settings[0], NONE.into());
        };
        let losses = if ordeal.lost_requests { ", errors" } else { "" };
        let mut score = worded(&settings[0], words(ordeal.outcome) + losses);
        if settings.len() > 1 {
            (score.name.setting, score.absence) = ("[at worst]".into(), None);
        }
        score
    };
    let servers = table.cells.chunk_by(|a, b| a.server == b.server);
    servers.map(score).collect()
}

/// A score that is only a word or a figure.
fn worded(cell: &CellResult, text: String) -> Score {
    Score {
        name: cell_text::name(cell),
        absence: cell_text::absence_with_reason(cell),
        brief: text.clone(),
        figure: Hinted { text, hint: None },
        rank: None,
        ratio: Standing::Uncompared.ratio(),
        flaw: None,
    }
}

/// `Best settings: blocking[threads=8] in 5 workloads; blocking[threads=64] in wait.`
fn best_settings(results: &Results) -> Option<String> {
    let mut picks = Vec::new();
    for table in results.tables.iter().flat_map(TableResult::ranked_tables) {
        let entrants = table.ranking.iter().flat_map(Ranking::ranked);
        let cells = entrants.map(|entrant| &table.cells[entrant.place]);
        let has_choice = |cell: &&CellResult| {
            let mut others = table.cells.iter().filter(|other| other.id != cell.id);
            others.any(|other| other.server == cell.server)
        };
        picks.extend(
            cells
                .filter(has_choice)
                .map(|it| (it.label(), table.id.clone())),
        );
    }
    let all = distinct(picks.iter().map(|(_, table)| table)).len();
    let clause = |(label, tables): (String, Vec<String>)| match tables.len() == all {
        true => label,
        false => format!("{label} in {}", some_tables(&tables, all)),
    };
    let clauses = Vec::from_iter(group(picks.into_iter()).into_iter().map(clause)).join("; ");
    match clauses.len() {
        0 => None,
        1..=MOST_SETTINGS_BYTES => Some(format!("Best settings: {clauses}.")),
        _ => Some("Each server is at its best setting for the workload.".into()),
    }
}
