//! From saved trials to figures, verdicts and their explanations. `docs/statistics.md` defines them.

mod audit;
mod cell;
mod claims;
mod contender;
mod decision;
pub mod figures;
pub mod findings;
mod gate;
pub mod history;
mod hosts;
pub mod interval;
mod limit;
pub mod metric;
mod parts;
pub mod recovery;
mod results;
pub mod schedule;
mod search;
mod site;
pub mod streams;
pub mod table;
mod trend;
pub mod verdict;
mod warning;
mod work;

use std::collections::HashMap;

use photofinish_model::plan::{Load, Plan, label};
use photofinish_model::record::{FORMAT, Run};

pub use self::claims::{Check, ClaimOutcome, ClaimResult};
use self::contender::Contender;
pub use self::contender::Disqualified;
pub use self::decision::target::{Headroom, Reason, TargetOutcome, TargetResult};
pub use self::decision::{AtCpus, Choice, Cost, Decision};
pub use self::gate::{Gate, gate};
use self::history::History;
pub use self::hosts::{HostLoad, HostResult, RelayResult};
pub use self::interval::Estimate;
pub use self::limit::LimitedBy;
pub use self::metric::{Metric, Slack};
pub use self::parts::PartResult;
pub use self::recovery::{Aftermath, EventResult, Recovery, Spread};
pub use self::results::*;
pub use self::search::Ending;
use self::site::Site;
use self::table::Table;
pub use self::trend::Trend;
pub use self::verdict::{Doubt, Verdict};
use self::verdict::{Duel, Judge};
pub use self::warning::Warning;

/// Works on any run, however far it got.
pub fn analyse(run: &Run) -> Results {
    let (header, plan) = (&run.header, &run.header.plan);
    let mut results = Results {
        format: FORMAT,
        title: plan.title.clone(),
        started_at: header.started_at.clone(),
        complete: schedule::next(plan, &run.trials).is_none(),
        build: header.build.clone(),
        matrix: header.matrix.clone(),
        hosts: header.hosts.clone(),
        decisions: Vec::new(),
        findings: Vec::new(),
        warnings: warning::of_run(header),
        tables: Vec::new(),
        cells: Vec::new(),
        comparisons: Vec::new(),
        best_comparisons: Vec::new(),
        curves: Vec::new(),
        claims: Vec::new(),
        plan: plan.clone(),
        by_stream: None,
    };
    let has_streams = plan.cells.iter().any(|cell| cell.workload.has_streams());
    let mut by_stream = has_streams.then(|| {
        let mut empty = Box::new(results.clone());
        empty.plan.cells.clear();
        empty
    });
    let site = Site::of(header);
    let histories = history::histories(plan, &run.trials);
    let contenders: Vec<_> = histories.iter().map(|h| Contender::new(h, &site)).collect();
    let tables = table::tables(plan);
    let decisions = tables
        .iter()
        .map(|table| decision::decide(table, &contenders));
    let decisions: Vec<_> = decisions.collect();
    for (decision, _) in decisions.iter().flatten() {
        let texts = [&decision.conclusion]
            .into_iter()
            .chain(&decision.cpus_needed);
        results.findings.extend(texts.map(|text| Finding {
            table: decision.table.clone(),
            text: text.clone(),
        }));
    }
    for (table, decision) in tables.iter().zip(decisions) {
        let (histories, contenders) = (table.part(&histories), table.part(&contenders));
        add_table(&mut results, table, histories, contenders, &site);
        if let Some((decision, targets)) = decision {
            for (cell, target) in results.cells[table.offset..].iter_mut().zip(targets) {
                cell.target = target;
            }
            results.decisions.push(decision);
        }
        if let Some(by_stream) = &mut by_stream
            && table.cells[0].workload.has_streams()
        {
            add_streams(&mut results, by_stream, table, histories, contenders);
        }
    }
    results.by_stream = by_stream;
    results.curves = curves(plan, &results.tables);
    results.claims = claims::judge_all(header, &histories, &contenders, &site);
    results
}

/// Gives each stream of `table` a table in `by_stream`, and lists its verdicts in `results` too.
fn add_streams(
    results: &mut Results,
    by_stream: &mut Results,
    table: &Table,
    histories: &[History],
    contenders: &[Contender],
) {
    let (workload, first) = (&table.cells[0].workload, by_stream.tables.len());
    for (at, stream) in workload.streams.iter().enumerate() {
        streams::judge(
            table,
            histories,
            contenders,
            at,
            |alone, histories, contenders| {
                let offset = by_stream.cells.len();
                by_stream.plan.cells.extend_from_slice(alone.cells);
                let alone = Table { offset, ..*alone };
                add_table(by_stream, &alone, histories, contenders, &Site::default());
            },
        );
        let added = &by_stream.tables[first + at];
        let of_whole = |comparison: &Comparison| {
            let (cell, against) = comparison.places;
            let [cell, against] = [cell, against].map(|place| place - added.cells.start);
            Comparison {
                cell: table.cells[cell].id.clone(),
                against: table.cells[against].id.clone(),
                stream: Some(stream.name.clone()),
                places: (table.offset + cell, table.offset + against),
                ..*comparison
            }
        };
        let comparisons = &by_stream.comparisons[added.comparisons.clone()];
        results.comparisons.extend(comparisons.iter().map(of_whole));
        let best = &by_stream.best_comparisons[added.best_comparisons.clone()];
        results.best_comparisons.extend(best.iter().map(of_whole));
        let findings = by_stream.findings[added.findings.clone()].iter();
        let findings = findings.filter(|_| workload.events.is_empty());
        results.findings.extend(findings.map(|finding| Finding {
            table: workload.label(),
            text: format!("In {}: {}", stream.name, finding.text),
        }));
    }
    let summary = results.tables.last_mut().expect("its table was added");
    summary.streams = first..by_stream.tables.len();
    summary.findings.end = results.findings.len();
}

fn add_table(
    results: &mut Results,
    table: &Table,
    histories: &[History],
    contenders: &[Contender],
    site: &Site,
) {
    let (plan, workload) = (table.plan, &table.cells[0].workload);
    let alpha = table::alpha_per_look(plan);
    let cells = histories.iter().zip(contenders);
    let cells = append(
        &mut results.cells,
        cells.map(|(h, c)| cell::result(h, c, site, alpha)),
    );

    let pairing = table.pairing();
    let leading = table.leading();
    let judge = |metric| Judge::new(contenders, metric, plan.margin, pairing.alpha);
    let [judged, unjudged] = [Metric::headline(workload), leading.shown_after()].map(|metrics| {
        let applies = |metric: &&Metric| table.siblings == 1 || !metric.is_cost();
        Vec::from_iter(metrics.iter().filter(applies).copied())
    });
    let mut metrics = judged.clone();
    // A search measures its other figures at each server's own capacity, so they don't compare.
    if leading != Metric::Capacity {
        let others: Vec<_> = Metric::ALL
            .into_iter()
            .filter(|m| !metrics.contains(m) && (m.is_cost() || !workload.has_streams()))
            .collect();
        metrics.extend(others);
    }
    let comparisons = metrics.into_iter().flat_map(|metric| {
        let judge = judge(metric);
        let duels = pairing
            .pairs
            .iter()
            .filter_map(move |&(cell, against)| judge.pair(cell, against));
        duels.map(move |duel| comparison(table, metric, duel))
    });
    let best_judge = judge(leading);
    let best = pairing.rivals.iter().filter_map(|rival| {
        let duel = best_judge.best(rival.clone(), pairing.baseline.clone())?;
        Some(comparison(table, leading, duel))
    });
    let mut summary = TableResult {
        id: workload.label(),
        leading_metric: leading,
        baseline: table.cells[pairing.baseline.start].id.clone(),
        cells,
        comparisons: append(&mut results.comparisons, comparisons),
        best_comparisons: append(&mut results.best_comparisons, best),
        findings: 0..0,
        streams: 0..0,
        judged,
        unjudged,
    };
    let findings = findings::of_table(results, &summary)
        .into_iter()
        .map(|text| Finding {
            table: summary.id.clone(),
            text,
        });
    summary.findings = append(&mut results.findings, findings);
    results.tables.push(summary);
}

/// Adds `items` to `list`, and says where they went.
fn append<T>(list: &mut Vec<T>, items: impl Iterator<Item = T>) -> std::ops::Range<usize> {
    let start = list.len();
    list.extend(items);
    start..list.len()
}

fn comparison(table: &Table, metric: Metric, duel: Duel) -> Comparison {
    Comparison {
        cell: table.cells[duel.cell].id.clone(),
        against: table.cells[duel.against].id.clone(),
        stream: None,
        metric,
        ratio: duel.ratio,
        verdict: duel.verdict,
        doubt: duel.doubt,
        may_be: duel.slack,
        rounds: duel.rounds,
        rounds_needed: duel.rounds_needed,
        places: (table.offset + duel.cell, table.offset + duel.against),
    }
}

fn curves(plan: &Plan, tables: &[TableResult]) -> Vec<Curve> {
    let mut curves: Vec<Curve> = Vec::new();
    let mut places = HashMap::new();
    for table in tables.iter().filter(|table| table.streams.is_empty()) {
        let workload = &plan.cells[table.cells.start].workload;
        let Load::Open { rate, .. } = workload.load() else {
            continue;
        };
        let mut params = workload.params.clone();
        params.remove("rate");
        let place = *places
            .entry(label(&workload.name, &params))
            .or_insert(curves.len());
        if place == curves.len() {
            curves.push(Curve {
                workload: workload.name.clone(),
                workload_params: params,
                points: Vec::new(),
            });
        }
        curves[place].points.push(CurvePoint {
            rate,
            table: table.id.clone(),
            cells: table.cells.clone(),
        });
    }
    curves.retain(|curve| curve.points.len() > 1);
    for curve in &mut curves {
        curve.points.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    }
    curves
}
