//! Joins what the hosts and the streams made into one measurement. Histograms are added.

use photofinish_load::Outcome;
use photofinish_model::record::{LoadPart, Resources};
use photofinish_protocol::LoadResult;

/// The whole load, and each stream's outcome over all hosts.
pub(crate) fn load(parts: &[LoadResult]) -> (Outcome, Vec<Outcome>) {
    let mut streams = Vec::<Outcome>::new();
    for part in parts {
        streams.resize_with(part.streams.len(), Outcome::default);
        for (stream, (outcome, _)) in streams.iter_mut().zip(&part.streams) {
            stream.merge(outcome);
        }
    }
    let (mut whole, mut classes) = (Outcome::default(), Vec::new());
    for stream in &mut streams {
        classes.append(&mut stream.classes);
        whole.merge(stream);
    }
    whole.classes = classes;
    if streams.len() > 1 {
        // Those of different streams do not add up.
        (whole.journey, whole.logins) = Default::default();
    }
    whole.offered_rate = streams.iter().map(|stream| stream.offered_rate).sum();
    whole.busy = parts.iter().map(|part| part.busy).fold(0.0, f64::max);
    (whole, streams)
}

/// The load's threads go by their own clocks, which on some kernels leave out their interrupts.
pub(crate) fn add_interrupts(result: &mut LoadResult, resources: Option<&Resources>) {
    let Some(Resources { load, .. }) = resources.filter(|it| it.load.interrupt_s > 0.0) else {
        return;
    };
    let outcomes = || result.streams.iter().map(|(outcome, _)| outcome);
    let working_s: f64 = outcomes()
        .map(|it| it.busy * it.elapsed_s * f64::from(it.threads))
        .sum();
    let factor = 1.0 + load.interrupt_s / working_s.max(1e-6);
    let shares = result
        .streams
        .iter_mut()
        .map(|(outcome, _)| &mut outcome.busy);
    for busy in shares.chain([&mut result.busy]) {
        *busy = (*busy * factor).min(1.0);
    }
}

pub(crate) fn part(result: &LoadResult) -> LoadPart {
    let mut part = LoadPart {
        busy: result.busy,
        ..LoadPart::default()
    };
    for (outcome, _) in &result.streams {
        part.connections += outcome.connections.asked;
        for class in &outcome.classes {
            part.requests.merge(&class.requests);
            part.unrecorded += class.unrecorded;
        }
    }
    part
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use photofinish_load::Stats;

    use super::*;

    fn result(busy: f64, streams: &[(Option<f64>, &[u64])]) -> LoadResult {
        let class = |&ok: &u64| {
            let mut stats = Stats::default();
            stats.requests.ok = ok;
            stats
        };
        let outcome = |&(offered_rate, classes): &(_, &[u64])| Outcome {
            offered_rate,
            classes: classes.iter().map(class).collect(),
            ..Outcome::default()
        };
        LoadResult {
            streams: Vec::from_iter(streams.iter().map(|one| (outcome(one), Duration::ZERO))),
            busy,
            late: Duration::ZERO,
        }
    }

    #[test]
    fn hosts_add_up_and_streams_stay_apart() {
        let (whole, streams) = load(&[
            result(0.2, &[(Some(5.0), &[1, 2]), (Some(1.0), &[4])]),
            result(0.7, &[(Some(5.0), &[10, 20]), (Some(2.0), &[40])]),
        ]);
        let ok = Vec::from_iter(whole.classes.iter().map(|class| class.requests.ok));
        assert_eq!(
            (ok, whole.offered_rate, whole.busy),
            (vec![11, 22, 44], Some(13.0), 0.7)
        );
        let rates = Vec::from_iter(streams.iter().map(|stream| stream.offered_rate));
        assert_eq!(rates, [Some(10.0), Some(3.0)]);
    }

    #[test]
    fn a_full_load_thread_reads_full_although_its_clock_lacks_the_interrupts() {
        let (mut part, mut resources) = (result(0.72, &[(None, &[1])]), Resources::default());
        let outcome = &mut part.streams[0].0;
        (outcome.busy, outcome.elapsed_s, outcome.threads) = (0.72, 10.0, 1);
        resources.load.interrupt_s = 2.7;
        add_interrupts(&mut part, Some(&resources));
        assert!((part.busy - 0.99).abs() < 1e-9 && part.streams[0].0.busy == part.busy);
    }

    #[test]
    fn one_closed_stream_leaves_the_whole_without_an_offered_rate() {
        let (whole, _) = load(&[result(0.0, &[(Some(5.0), &[1]), (None, &[1])])]);
        assert_eq!(whole.offered_rate, None);
    }
}
