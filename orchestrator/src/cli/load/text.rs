//! The results for a person to read.

use photofinish_load::{
    Arrivals, Latency, Outcome, Recording, Replay, Shape, Spec, Stats, Traffic,
};
use photofinish_model::secrets::mask;
use photofinish_model::show::{count, counted};
use photofinish_model::units::{printable, show_duration};

use super::histogram;

const COLUMNS: [&str; 8] = ["min", "mean", "stdev", "p50", "p90", "p99", "p999", "max"];

pub(super) fn render(url: &str, spec: &Spec, outcome: &Outcome) -> String {
    let stats = outcome.stats();
    let replay = match &spec.traffic {
        Traffic::Replay(replay) => Some(replay),
        Traffic::Mix | Traffic::Journey(_) => None,
    };
    let request = match replay {
        Some(it) => format!("A replay of {} to", counted(it.recording.len(), "request")),
        None => spec.classes[0].request.method.clone(),
    };
    let request = format!("{request} {}", mask(url));
    let mut lines = vec![
        printable(&request),
        describe_run(spec, outcome),
        String::new(),
    ];
    let totals = totals(outcome, &stats).into_iter();
    lines.extend(totals.map(|(name, value)| format!("{name:<13}{value}")));

    let handshakes = outcome.handshakes.as_deref().cloned().unwrap_or_default();
    let rows = [
        ("Latency", &stats.latency),
        ("  lateness", &stats.lateness),
        ("  waiting", &stats.waiting),
        ("  service", &stats.service_time),
        ("Connect", &stats.connect),
        ("Handshake", &handshakes.full_time),
        ("  resumed", &handshakes.resumed_time),
        ("First byte", &stats.first_byte),
    ];
    let rows = rows.map(|(name, latency)| Some(row(name, figures(latency)?)));
    if rows.iter().any(Option::is_some) {
        let heading = COLUMNS.map(|name| name.replace("p999", "p99.9"));
        lines.extend([String::new(), row("", heading)]);
        lines.extend(rows.into_iter().flatten());
    }
    if !stats.latency.lower_bounds().is_empty() {
        lines.push("≥ marks a lower bound: some requests timed out or were never sent.".into());
    }
    lines.extend(
        replay
            .into_iter()
            .flat_map(|it| groups(&it.recording, outcome)),
    );
    if !stats.latency.is_empty() {
        lines.extend([String::new(), "Latency histogram".into()]);
        lines.extend(histogram::lines(&stats.latency));
    }
    lines.join("\n")
}

fn groups(recording: &Recording, outcome: &Outcome) -> Vec<String> {
    let row = |[count, errors, p50, p99, name]: [&str; 5]| {
        format!("{count:>11}{errors:>11}{p50:>10}{p99:>10}  {name}")
    };
    let mut lines = vec![
        String::new(),
        row(["count", "errors", "p50", "p99", "request"]),
    ];
    for (group, stats) in recording.groups.iter().zip(&outcome.classes) {
        let [.., p50, _, p99, _, _] = figures(&stats.latency).unwrap_or_default();
        let [all, errors] = [stats.requests.total, stats.requests.errors()].map(count);
        lines.push(row([
            &all,
            &errors,
            &p50,
            &p99,
            &printable(&mask(&group.name())),
        ]));
    }
    lines
}

fn describe_run(spec: &Spec, outcome: &Outcome) -> String {
    let connections = counted(spec.shape.connections() as usize, "connection");
    let mut parts = vec![match spec.shape {
        Shape::Closed { .. } => connections,
        Shape::Count { requests, .. } => {
            format!(
                "{} over {connections}",
                counted(requests as usize, "request")
            )
        }
        Shape::Open { .. }
            if let Traffic::Replay(Replay {
                pace: Some(pace), ..
            }) = spec.traffic =>
        {
            format!("{pace} times the recorded pace over at most {connections}")
        }
        Shape::Open { arrivals, .. } => match arrivals {
            Arrivals::Even => format!("even arrivals over at most {connections}"),
            Arrivals::Poisson => format!("Poisson arrivals over at most {connections}"),
        },
        Shape::Users { users, think, .. } => format!(
            "{} pausing {}..{}",
            counted(users as usize, "user"),
            show_duration(think.0),
            show_duration(think.1)
        ),
    }];
    if spec.pipeline > 1 {
        parts.push(format!("{} pipelined", spec.pipeline));
    }
    if !spec.address.protocol.is_http1() {
        parts.push(format!("HTTP/2 with {} at a time", spec.multiplex));
    }
    if !spec.keep_alive {
        parts.push("no keep-alive".into());
    }
    let threads = counted(outcome.threads as usize, "thread");
    parts.push(format!("{threads} on {}", outcome.engine.name()));
    let stopped = if outcome.interrupted {
        "stopped after "
    } else {
        ""
    };
    parts.push(format!("{stopped}{}", time(outcome.elapsed_s * 1e6)));
    parts.join(", ")
}

fn totals(outcome: &Outcome, stats: &Stats) -> Vec<(&'static str, String)> {
    let (requests, connections) = (stats.requests, outcome.connections);
    let mut throughput = format!("{} ok replies/s", rate(outcome.throughput()));
    if let Some(offered) = outcome.offered_rate {
        throughput += &format!(" of {} offered", rate(offered));
    }
    let mut counts = format!(
        "{}, of which {} ok",
        count(requests.total),
        count(requests.ok)
    );
    if requests.unfinished > 0 {
        counts += &format!(" and {} unfinished", count(requests.unfinished));
    }
    let [asked, opened, answered] =
        [connections.asked, connections.opened, connections.answered].map(count);
    let [received, sent] = [stats.bytes_received, stats.bytes_sent].map(size);

    let mut totals = vec![("Throughput", throughput), ("Requests", counts)];
    totals.extend(stats.describe_errors().map(|errors| ("Errors", errors)));
    let connections = format!("{asked} asked, {opened} opened, {answered} answered");
    let busy = format!("{:.0}% of the busiest thread", outcome.busy * 100.0);
    let refused = || {
        format!(
            "{} refused by the server and sent again",
            count(stats.refused)
        )
    };
    totals.extend((stats.refused > 0).then(|| ("Streams", refused())));
    let steady = |seconds: f64| ("Warm-up", time(seconds * 1e6));
    totals.extend(outcome.steady_after_s.map(steady));
    totals.push(("Connections", connections));
    if let Some(it) = &outcome.handshakes {
        let [full, resumed] = [it.full, it.resumed].map(count);
        totals.push(("Handshakes", format!("{full} full, {resumed} resumed")));
        totals.extend(it.agreed.iter().map(|agreed| ("", agreed.to_string())));
    }
    totals.extend([
        ("Transfer", format!("{received} received, {sent} sent")),
        ("Client CPU", busy),
    ]);
    totals
}

fn figures(latency: &Latency) -> Option<[String; 8]> {
    let (of, bounds) = (latency.summary()?, latency.lower_bounds());
    let values = [
        of.min, of.mean, of.stdev, of.p50, of.p90, of.p99, of.p999, of.max,
    ];
    Some(std::array::from_fn(|column| {
        let is_bound = bounds.contains(&COLUMNS[column]);
        let mark = if is_bound { "≥" } else { "" };
        format!("{mark}{}", time(values[column]))
    }))
}

fn row(name: &str, cells: [String; 8]) -> String {
    format!(
        "{name:<10}{}",
        cells.map(|cell| format!("{cell:>9}")).concat()
    )
}

/// Three significant digits, in the first of the units (each 1,000 of the last) that allows it.
fn scaled(mut value: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / 1000.0, unit + 1);
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {}", units[unit])
}

pub(super) fn time(micros: f64) -> String {
    scaled(micros, &["µs", "ms", "s"])
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1000 => format!("{bytes} B"),
        _ => scaled(bytes as f64 / 1e3, &["kB", "MB", "GB", "TB"]),
    }
}

fn rate(per_second: f64) -> String {
    if per_second < 1000.0 {
        format!("{per_second:.2}")
    } else {
        count(per_second.round() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_three_digits_across_units() {
        let shown = [0.064, 12.34, 999.4, 999.6, 45_678.0, 1.5e9].map(time);
        assert_eq!(
            shown,
            [
                "0.06 µs", "12.3 µs", "999 µs", "1.00 ms", "45.7 ms", "1500 s"
            ]
        );
    }

    #[test]
    fn only_affected_figures_are_marked_as_lower_bounds() {
        let row = figures(&Latency::from_micros(&[100.0; 19], &[2e6])).unwrap();
        assert_eq!(
            row[3..],
            ["100 µs", "100 µs", "≥2.00 s", "≥2.00 s", "≥2.00 s"]
        );
    }
}
