//! The rate that a capacity search tries next.

use crate::history::History;
use crate::search::{HIGHEST_RATE, Search};

const FIRST_RATE: f64 = 100.0;
/// An overloaded probe takes this many windows to drain, so no stride is longer.
const LONGEST_STRIDE: f64 = 4.0;

/// `jitter`, from 0 to 1, shifts the rates tried, so that rounds don't share a rounding error.
pub(crate) fn next_rate(history: &History, search: &Search, jitter: f64) -> f64 {
    let (earlier, step) = (earlier_capacity(history), search.step);
    // Strides double while the probes agree, from one step if earlier rounds say where to look.
    let stride = |agreeing: usize| match earlier {
        Some(capacity) if capacity > 0.0 => step
            .powf(2f64.powi(agreeing as i32 - 1))
            .min(LONGEST_STRIDE),
        _ => LONGEST_STRIDE,
    };
    let misses = search.misses();
    let rate = match (search.highest_kept(), misses.first()) {
        (None, None) => match (earlier, history.cell.workload.target) {
            (None, Some(target)) => target.rate,
            _ => earlier.unwrap_or(FIRST_RATE) * step.powf(jitter - 0.5),
        },
        (Some(kept), None) => kept.rate * stride(search.probes.iter().filter(|p| p.kept).count()),
        // One miss may be noise, so the edge is tried again before it is believed.
        (_, Some(missed)) if search.is_next_above(missed.rate) => missed.rate,
        (kept, Some(missed)) => {
            let floor = kept.map_or(0.0, |kept| kept.rate);
            // An overloaded server shows its ceiling by what it did manage.
            let managed = missed.measurement.load.throughput();
            let overloaded = managed < missed.rate / step.powi(2);
            match kept {
                _ if overloaded && managed / step > floor * step => managed / step,
                Some(_) if overloaded && managed > floor => floor * step,
                Some(_) => (floor * missed.rate).sqrt(),
                None => missed.rate / stride(misses.len()),
            }
        }
    };
    rate.clamp(search.floor, HIGHEST_RATE)
}

/// The median of the capacities that finished rounds found.
fn earlier_capacity(history: &History) -> Option<f64> {
    let rounds = history.rounds();
    let searches = rounds.iter().filter_map(|round| round.search.as_ref());
    let mut found: Vec<_> = searches.map(Search::capacity).collect();
    found.sort_by(f64::total_cmp);
    found.get(found.len() / 2).copied()
}
