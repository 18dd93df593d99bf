//! Builds the tree of results from a run's trials.

use std::collections::HashMap;

use photofinish_model::metric::Metric;
use photofinish_model::plan::{Load, label};
use photofinish_model::record::Run;

use crate::breakdown::Breakdown;
use crate::history::{History, histories};
use crate::measured::MeasuredCell;
use crate::results::{Curve, CurvePoint, Results, TableResult};
use crate::table::{Table, alpha_per_look, tables};
use crate::topology::Topology;
use crate::verdict::Comparer;
use crate::{
    cell, claims, decision, explanation, findings, gaps, gate, handshakes, ranking, schedule,
    slicing, streams, warning,
};

/// Works on any run, however far it got.
pub fn analyse(run: &Run) -> Results {
    let (header, plan) = (&run.header, &run.header.plan);
    let topology = Topology::of(header);
    let histories = histories(plan, &run.trials);
    let measure = |table: &Table| slicing::measure(table, table.part(&histories), &topology);
    let all = Vec::from_iter(tables(plan).iter().flat_map(measure));
    let searches = decision::searches(&all);
    let with_streams_and_decision = |table: &Table| {
        let (histories, measured) = (table.part(&histories), table.part(&all));
        let mut result = table_result(table, histories, measured, &topology);
        let workload = &table.cells[0].workload;
        let is_ranked = ranking::is_asked(table);
        let rank = |table: &Table, measured: &[MeasuredCell]| {
            is_ranked.then(|| ranking::of_table(table, measured))
        };
        // What the hosts did is told of the whole table, and not again of each stream.
        let of_stream =
            |table: &Table, histories: &[History], measured: &[MeasuredCell]| TableResult {
                ranking: rank(table, measured),
                ..table_result(table, histories, measured, &Topology::default())
            };
        if workload.has_streams() {
            let judge = |at| streams::judge(table, histories, measured, at, of_stream);
            result.streams = (0..workload.streams.len()).map(judge).collect();
        } else {
            result.ranking = rank(table, measured);
        }
        for (cell, measured) in result.cells.iter_mut().zip(measured) {
            cell.breakdown = Breakdown::of(measured, &topology);
        }
        result.explanations = explanation::of_table(&result, measured);
        if let Some((decision, targets)) = decision::decide(table, measured, &searches) {
            for (cell, target) in result.cells.iter_mut().zip(targets) {
                cell.target = target;
            }
            result.decision = Some(decision);
        }
        result
    };
    let tables = Vec::from_iter(tables(plan).iter().map(with_streams_and_decision));
    let reader = claims::Reader {
        header,
        histories: &histories,
        measured: &all,
    };
    let mut results = Results {
        title: plan.title.clone(),
        started_at: header.started_at.clone(),
        complete: schedule::next(header, &run.trials).is_none(),
        build: header.build.clone(),
        matrix: header.matrix.clone(),
        hosts: header.hosts.clone(),
        warnings: warning::of_run(header),
        curves: curves(&tables),
        profiles: crate::profiles::analyse(run, &tables),
        gaps: gaps::of_run(&reader, &tables),
        tables,
        claims: claims::judge_all(&reader, &topology),
        gate: None,
        plan: plan.clone(),
    };
    results.gate = header.gate.as_ref().map(|it| gate::judge(&results, it));
    results
}

fn table_result(
    table: &Table,
    histories: &[History],
    measured: &[MeasuredCell],
    topology: &Topology,
) -> TableResult {
    let (plan, workload) = (table.plan, &table.cells[0].workload);
    let (pairing, leading) = (table.pairing(), table.leading());
    let [judged, unjudged] = [Metric::headline(workload), leading.shown_after()].map(|metrics| {
        let applies = |metric: &&Metric| table.siblings == 1 || !metric.is_cost();
        Vec::from_iter(metrics.iter().filter(applies).copied())
    });
    let others = Metric::ALL.into_iter().filter(|metric| {
        // A search measures its other figures at each server's own capacity, so they don't compare.
        let compares = !leading.is_search() && (metric.is_cost() || !workload.has_streams());
        compares && !judged.contains(metric)
    });
    let comparer = |metric| Comparer::new(measured, metric, plan.margin, pairing.alpha);
    let comparisons = judged.iter().copied().chain(others).flat_map(|metric| {
        let (comparer, pairs) = (comparer(metric), pairing.pairs.iter());
        pairs.filter_map(move |&(cell, against)| comparer.pair(cell, against))
    });
    let (of_leading, rivals) = (comparer(leading), pairing.rivals.iter());
    let best = rivals.filter_map(|rival| of_leading.best(rival.clone(), pairing.baseline.clone()));
    let cell =
        |(history, measured)| cell::result(history, measured, topology, alpha_per_look(plan));
    let mut result = TableResult {
        id: workload.label(),
        leading_metric: leading,
        baseline: table.cells[pairing.baseline.start].id.clone(),
        slicing: slicing::of_table(table, histories),
        ranking: None,
        cells: histories.iter().zip(measured).map(cell).collect(),
        comparisons: comparisons.collect(),
        best_comparisons: best.collect(),
        findings: Vec::new(),
        explanations: Vec::new(),
        decision: None,
        streams: Vec::new(),
        judged,
        unjudged,
    };
    for (at, comparison) in result.comparisons.iter().enumerate() {
        result.cells[comparison.places.0].comparisons.push(at);
    }
    let best = result.best_comparisons.iter().enumerate();
    let best = HashMap::<_, _>::from_iter(
        best.map(|(at, it)| (&table.cells[it.places.0].server.name, at)),
    );
    for cell in &mut result.cells {
        cell.best_comparison = best.get(&cell.server).copied();
    }
    handshakes::warn_of_differences(&mut result.cells, &pairing.pairs);
    result.findings = findings::of_table(&result);
    result
}

fn curves(tables: &[TableResult]) -> Vec<Curve> {
    let mut curves: Vec<Curve> = Vec::new();
    let mut by_label = HashMap::new();
    for (place, table) in tables.iter().enumerate() {
        let workload = table.workload();
        let (Load::Open { rate, .. }, false) = (
            workload.load(),
            workload.has_streams() || workload.has_changing_load(),
        ) else {
            continue;
        };
        let mut params = workload.params.clone();
        params.remove("rate");
        let at = *by_label
            .entry(label(&workload.name, &params))
            .or_insert(curves.len());
        if at == curves.len() {
            curves.push(Curve {
                workload: workload.name.clone(),
                workload_params: params,
                points: Vec::new(),
            });
        }
        let table = table.id.clone();
        curves[at].points.push(CurvePoint { rate, table, place });
    }
    curves.retain(|curve| curve.points.len() > 1);
    for curve in &mut curves {
        curve.points.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    }
    curves
}
