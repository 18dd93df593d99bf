//! The verdicts of a table as plain sentences.

use photofinish_model::record::Status;
use photofinish_model::show::{count, digits, list, percent};

use super::figures;
use super::interval::MOST_ROUNDS;
use super::metric::Metric;
use super::results::{CellResult, Comparison, Results, TableResult};
use super::verdict::{Doubt, Verdict};

pub fn of_table(results: &Results, table: &TableResult) -> Vec<String> {
    let cells = &results.cells[table.cells.clone()];
    let workload = results.workload(table);
    // What its events did is the answer here, and a headroom is in its decision table.
    if !workload.events.is_empty() || workload.is_headroom() {
        return super::recovery::wording::findings(cells);
    }
    let headline = &table.judged;
    let best = &results.best_comparisons[table.best_comparisons.clone()];
    let has_interval = |comparison: &&Comparison| comparison.doubt != Some(Doubt::OneRound);
    let mut sentences = Vec::new();
    for comparison in best.iter().filter(has_interval) {
        sentences.push(format!(
            "Best against best: {}.",
            sentence(results, comparison)
        ));
    }
    // Where settings were raced, only the best pair is worth sentences; the table has the rest.
    let worth_telling = |comparison: &&Comparison| {
        let (ours, theirs) = (
            &results.cells[comparison.places.0],
            &results.cells[comparison.places.1],
        );
        let raced = best
            .iter()
            .find(|best| results.cells[best.places.0].server == ours.server);
        match raced {
            Some(best) => best.places == comparison.places && best.metric != comparison.metric,
            None => ours.server != theirs.server || (best.is_empty() && cells.len() <= 4),
        }
    };
    let comparisons = results.comparisons[table.comparisons.clone()].iter();
    for comparison in comparisons
        .filter(|c| headline.contains(&c.metric))
        .filter(has_interval)
        .filter(worth_telling)
    {
        // A side metric that is merely noisy says nothing that the table doesn't.
        if comparison.metric == table.leading_metric || comparison.verdict != Verdict::Inconclusive
        {
            sentences.push(format!("{}.", sentence(results, comparison)));
        }
    }
    if !workload.has_streams() {
        sentences.extend(no_baseline(cells, table));
    }
    sentences.extend(fixed_rate_hint(cells, table));
    sentences
}

pub fn sentence(results: &Results, comparison: &Comparison) -> String {
    let (ours, theirs) = (
        &results.cells[comparison.places.0],
        &results.cells[comparison.places.1],
    );
    let (cell, against, metric) = (ours.label(), theirs.label(), comparison.metric.name());
    let ratio = figures::ratio(&comparison.ratio);
    let Some((low, high)) = comparison.ratio.bounds().map(figures::ends) else {
        return format!(
            "{cell} read {ratio} the {metric} of {against}, but one round gives no verdict"
        );
    };
    let slack = comparison.may_be;
    let claim = match (slack.higher, slack.lower) {
        (true, false) | (false, true) if low == "0" || high == "∞" => {
            format!("{cell} read {ratio} the {metric} of {against}")
        }
        (true, false) => {
            format!("{cell} has at least {low}× the {metric} of {against} (it read {ratio})")
        }
        (false, true) => {
            format!("{cell} has at most {high}× the {metric} of {against} (it read {ratio})")
        }
        _ => format!("{cell} has {ratio} the {metric} of {against} ({low} to {high})"),
    };
    let flawed = if ours.disqualified.is_some() {
        &cell
    } else {
        &against
    };
    let unranked = format!("{cell} and {against} cannot be ranked by {metric}");
    match (comparison.verdict, comparison.doubt) {
        (Verdict::Tie, _) => format!("{claim}: a tie, within {}", percent(results.plan.margin)),
        (_, Some(Doubt::Errors)) => format!("{unranked}: {flawed} had too many errors"),
        (_, Some(Doubt::Audit)) => format!("{unranked}: {flawed} failed the audit"),
        (_, Some(Doubt::Bound)) if slack.higher && slack.lower => {
            format!("{unranked}: the harness or timeouts limited what was measured")
        }
        (_, Some(Doubt::Bound)) => {
            let bounded = if slack.higher { ours } else { theirs };
            format!(
                "{unranked}: the figure of {} is only a lower bound",
                bounded.server
            )
        }
        (_, Some(_)) => match comparison.rounds_needed {
            Some(rounds) => format!(
                "{claim}: too noisy to call; try about {} rounds",
                digits(f64::from(rounds), if rounds < 10 { 1 } else { 2 })
            ),
            None => format!(
                "{claim}: too close to call in {} rounds",
                count(MOST_ROUNDS.into())
            ),
        },
        (verdict, None) => format!("{claim}: {}", verdict.name()),
    }
}

fn no_baseline(cells: &[CellResult], table: &TableResult) -> Option<String> {
    let baseline = cells.iter().find(|cell| cell.id == table.baseline)?;
    let has_figure = |cell: &CellResult| {
        let every_round =
            |round: &super::RoundResult| round.readings.get(&table.leading_metric) > Some(&0.0);
        cell.status == Status::Ok && cell.rounds.iter().all(every_round)
    };
    (!has_figure(baseline) && cells.iter().any(has_figure)).then(|| {
        let metric = table.leading_metric.name();
        format!(
            "The baseline, {}, has no {metric} to compare with.",
            baseline.label()
        )
    })
}

fn fixed_rate_hint(cells: &[CellResult], table: &TableResult) -> Option<String> {
    let bounded: Vec<_> = cells
        .iter()
        .filter(|cell| cell.at_least.contains(&Metric::Throughput))
        .collect();
    if table.leading_metric != Metric::Throughput || bounded.len() < 2 {
        return None;
    }
    let rates = bounded
        .iter()
        .filter_map(|cell| cell.metrics.get(&Metric::Throughput));
    let slowest = rates.map(|rate| rate.value).fold(f64::INFINITY, f64::min);
    let names: Vec<_> = bounded.iter().map(|cell| cell.label()).collect();
    let who = if names.len() > 4 {
        format!("{} cells", names.len())
    } else {
        list(&names)
    };
    Some(format!(
        "{who} could go faster than this machine can show. To compare their latency and CPU per \
         request, give the workload `rate = {}`.",
        digits(slowest / 3.0, 1).replace(',', "")
    ))
}
