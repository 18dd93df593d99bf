//! Finds the servers whose replies under load are not of the size that they should be.
//!
//! Two sound servers can differ in size, as by the spacing of their JSON. The replies that were
//! checked before the load show by how much, so what counts is a change from that.

use photofinish_model::plan::Class;
use photofinish_model::record::Measurement;
use photofinish_model::warning::Warning;

use crate::interval::Logs;
use crate::measured::{Disqualified, MeasuredCell};
use crate::table::Table;

/// A counter or a time in a body makes this much difference.
const SLIGHT_BYTES: f64 = 4.0;
/// The change that is let pass, where the checked replies were of one size and where they were not.
const IF_EQUAL: f64 = 0.02;
const IF_UNEQUAL: f64 = 0.25;
/// Drawn values make the sizes scatter, so a change has to stand out from that.
const ALPHA: f64 = 0.01;
/// A mean of enough replies that is this far off needs no more proof.
const GROSS: f64 = 0.6;
const GROSS_BYTES: f64 = 64.0;
const ENOUGH_REPLIES: u64 = 20;

pub(crate) fn disqualify(table: &Table, cells: &mut [MeasuredCell]) {
    // A faster server gets further in a replay, to other replies.
    if table.cells[0].workload.replays().next().is_some() {
        return;
    }
    for (cell, against) in table.pairing().pairs {
        for (at, class) in table.cells[0].workload.classes().enumerate() {
            let [ours, theirs] = sizes([&cells[cell], &cells[against]], at);
            if !differ(&ours, &theirs, class) {
                continue;
            }
            // If the replies of only one have changed since its check, it is that one.
            let is_ours = match [&ours, &theirs].map(Sizes::has_changed) {
                [Some(true), Some(false)] => true,
                [Some(false), Some(true)] => false,
                _ => ours.mean() < theirs.mean(),
            };
            let mut pair = [(cell, ours.mean()), (against, theirs.mean())];
            pair.rotate_left(usize::from(!is_ours));
            let [(flawed, bytes), (other, other_bytes)] = pair;
            cells[flawed]
                .disqualified
                .get_or_insert(Disqualified::ReplySize);
            cells[flawed].reply_size.get_or_insert(Warning::ReplySize {
                request: format!("{} {}", class.method, class.path),
                bytes,
                other: table.cells[other].server.label(),
                other_bytes,
            });
        }
    }
}

/// What one side sent for one class, over the rounds that both ran.
#[derive(Default)]
struct Sizes {
    replies: u64,
    bytes: u64,
    /// The mean of each round.
    means: Vec<f64>,
    checked: Vec<Option<u64>>,
    answered_differently: bool,
}

impl Sizes {
    /// The bytes and the count of a trial's good replies.
    fn of(trial: &Measurement, class: usize) -> Option<(u64, u64)> {
        let stats = trial.load.classes.get(class)?;
        Some((stats.body_bytes?, stats.requests.ok)).filter(|&(_, replies)| replies > 0)
    }

    fn add(&mut self, trial: &Measurement, class: usize, (bytes, replies): (u64, u64)) {
        self.replies += replies;
        self.bytes += bytes;
        self.means.push(bytes as f64 / replies as f64);
        self.checked.push(trial.checked_bytes.get(class).copied());
        self.answered_differently |= trial.different_reply.is_some();
    }

    fn mean(&self) -> f64 {
        self.bytes as f64 / self.replies.max(1) as f64
    }

    /// Unset if the check says nothing of what to expect.
    fn checked_mean(&self) -> Option<f64> {
        let all: Option<u64> = self.checked.iter().copied().sum();
        (!self.answered_differently).then_some(all? as f64 / self.checked.len() as f64)
    }

    fn has_changed(&self) -> Option<bool> {
        Some(!are_alike(self.checked_mean()?, self.mean()))
    }
}

fn sizes([cell, against]: [&MeasuredCell; 2], class: usize) -> [Sizes; 2] {
    let [mut ours, mut theirs] = <[Sizes; 2]>::default();
    // A cell may drop out of the rounds, but skips none.
    for (one, other) in cell.measurements().zip(against.measurements()) {
        if let Some((own, others)) = Sizes::of(one, class).zip(Sizes::of(other, class)) {
            ours.add(one, class, own);
            theirs.add(other, class, others);
        }
    }
    [ours, theirs]
}

fn are_alike(bytes: f64, other: f64) -> bool {
    (bytes - other).abs() <= SLIGHT_BYTES || log_ratio(bytes, other).abs() <= IF_EQUAL
}

/// `theirs` are the baseline's.
fn differ(ours: &Sizes, theirs: &Sizes, class: &Class) -> bool {
    let means = [ours.mean(), theirs.mean()];
    if are_alike(means[0], means[1]) {
        return false;
    }
    let (gap, log) = ((means[0] - means[1]).abs(), log_ratio(means[0], means[1]));
    let is_gross = |log: f64| {
        log.abs() > -GROSS.ln()
            && gap > GROSS_BYTES
            && ours.replies.min(theirs.replies) >= ENOUGH_REPLIES
    };
    let Some(checked) = ours.checked_mean().zip(theirs.checked_mean()) else {
        // Nothing says what to expect. The baseline is the measure, unless one side may compress.
        let may_compress = class
            .headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case("accept-encoding"));
        return log < 0.0 && is_gross(log) && !may_compress;
    };
    let expected = log_ratio(checked.0, checked.1);
    let changes = ours.means.iter().zip(&theirs.means);
    let changes =
        Vec::from_iter(changes.map(|(&ours, &theirs)| log_ratio(ours, theirs) - expected));
    let changes = Logs::new(&changes, 0.001);
    let allowed = if ours.checked == theirs.checked {
        IF_EQUAL
    } else {
        IF_UNEQUAL
    };
    let is_sure = |changes: Logs| {
        changes
            .half_width(ALPHA)
            .is_some_and(|noise| changes.mean.abs() > allowed.max(noise))
    };
    changes.is_some_and(is_sure) || is_gross(log - expected)
}

/// A byte is added to each, since a body can be empty.
fn log_ratio(bytes: f64, other: f64) -> f64 {
    ((bytes + 1.0) / (other + 1.0)).ln()
}
