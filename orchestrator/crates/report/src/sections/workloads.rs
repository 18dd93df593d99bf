//! A panel for each table of cells: its figures, the remarks on them, and its charts.

use std::collections::HashSet;

use photofinish_judge::{Results, TableResult};
use photofinish_model::record::Status;

use super::{breakdown, classes, events, handshakes, load, main_table, remarks, stages};
use crate::charts::{ChartKind, study_over_time};
use crate::document::Medium::{Comment, Terminal};
use crate::document::{Block, Charts, Detail, Panel, only};
use crate::wording::slicing;

/// A table of more cells than this has its charts first, which say more at a glance.
const GLANCE: usize = 12;

pub(super) fn panels(results: &Results, detail: Detail) -> Block {
    let tables = results.tables.iter().enumerate();
    let mut timed = HashSet::new();
    let panels = tables.map(|(place, table)| {
        let remarks = remarks::block(results, table, detail, &mut timed);
        let mut panel = panel(results, place, table, remarks);
        (panel.blocks).extend(breakdown::blocks(results, place, table, detail));
        panel
    });
    Block::Panels(panels.collect())
}

fn panel(results: &Results, place: usize, table: &TableResult, remarks: Block) -> Panel {
    let cells = &table.cells;
    let is_measured = cells.iter().any(|cell| cell.status == Status::Ok);
    let mut blocks = Vec::from_iter(is_measured.then(|| main_table::block(results, table)));
    for stream in &table.streams {
        let (title, load) = (stream.id.clone(), load::describe(results, stream));
        let heading = Block::LoadHeading { title, load };
        if is_measured {
            blocks.extend([heading, main_table::block(results, stream)]);
        } else {
            blocks.push(only(&[Comment], [heading]));
        }
    }
    let grids = [classes::grid, stages::grid, handshakes::grid].map(|grid| grid(table));
    blocks.extend(grids.into_iter().flatten().map(Block::Grid));
    let events = events::grid(results, table).map(Block::Grid);
    blocks.push(only(&[Terminal], events));
    blocks.push(remarks);

    let mut kinds = vec![ChartKind::Leading, ChartKind::Detail, ChartKind::Sketch];
    kinds.extend(
        study_over_time(results)
            .is_none()
            .then_some(ChartKind::Time),
    );
    let charts = Block::Charts(Charts {
        panel: place,
        kinds,
    });
    match cells.len() > GLANCE {
        true => blocks.insert(0, charts),
        false => blocks.push(charts),
    }
    let mut load = load::describe(results, table);
    load.extend(slicing::of_table(results, table).map(|how| format!("; {how}")));
    Panel {
        workload: cells[0].workload.clone(),
        title: table.id.clone(),
        load,
        is_minor: table.workload().is_headroom(),
        blocks,
    }
}
