//! The figures of a single trial.

use std::borrow::Cow;
use std::ops::Range;

use photofinish_load::{Counts, Latency, Pooled, Stats};

use super::{Listener, Measurement, Resources};
use crate::metric::{Metric, MetricKind};
use crate::plan::Workload;

impl Measurement {
    /// All classes of request together, without copying the histograms of a lone one.
    pub fn stats(&self) -> Cow<'_, Stats> {
        match &self.load.classes[..] {
            [only] => Cow::Borrowed(only),
            _ => Cow::Owned(self.load.stats()),
        }
    }

    /// The same, with the counts of any slices added. The times stay those of unbroken load.
    pub fn all_stats(&self) -> Cow<'_, Stats> {
        let mut stats = self.stats();
        for class in self.turns.iter().flat_map(|turns| &turns.classes) {
            stats.to_mut().merge(class);
        }
        stats
    }

    /// Of all classes together.
    pub fn requests(&self) -> Counts {
        let mut all = Counts::default();
        for class in &self.load.classes {
            all.merge(&class.requests);
        }
        all
    }

    /// The same, with those of any slices.
    pub fn all_requests(&self) -> Counts {
        let mut all = self.requests();
        for class in self.turns.iter().flat_map(|turns| &turns.classes) {
            all.merge(&class.requests);
        }
        all
    }

    pub fn latency(&self) -> Pooled<impl Iterator<Item = &Latency> + Clone> {
        Pooled(self.load.classes.iter().map(|class| &class.latency))
    }

    pub fn lateness(&self) -> Pooled<impl Iterator<Item = &Latency> + Clone> {
        Pooled(self.load.classes.iter().map(|class| &class.lateness))
    }

    /// The times from a request's actual send to its reply.
    pub fn service_time(&self) -> Pooled<impl Iterator<Item = &Latency> + Clone> {
        // Only an open loop keeps them apart, and streams may be of both kinds.
        let is_open = self.load.offered_rate.is_some() || !self.streams.is_empty();
        Pooled(self.load.classes.iter().map(move |class| {
            match is_open && !class.service_time.is_empty() {
                true => &class.service_time,
                false => &class.latency,
            }
        }))
    }

    pub fn classes(&self, places: Range<usize>) -> &[Stats] {
        self.load.classes.get(places).unwrap_or_default()
    }

    /// What one stream saw. The server's CPU and memory cannot be split among streams.
    pub fn of_stream(&self, workload: &Workload, stream: usize) -> Self {
        let outcome = self.streams.get(stream).unwrap_or(&self.load);
        Self {
            load: outcome.with_classes(self.classes(workload.classes_of(stream))),
            streams: Vec::new(),
            different_reply: None,
            checked_bytes: Vec::new(),
            version: None,
            resources: None,
            pool: None,
            statements: None,
            audit: None,
            other_audit: None,
            server_cpus: None,
            events: Vec::new(),
            relay: None,
            hosts: Default::default(),
            turns: None,
            ..*self
        }
    }

    /// This trial's reading of `metric`, where it has one.
    pub fn reading(&self, metric: Metric) -> Option<f64> {
        let value = match metric.kind() {
            MetricKind::Search => return None,
            MetricKind::Rate { read } | MetricKind::Cost { read, .. } => read(self)?,
            MetricKind::Latency { quantile } => self.latency().quantile_us(quantile)?,
        };
        value.is_finite().then_some(value)
    }

    /// The throughput in these tenths of the window.
    pub fn throughput_during(&self, tenths: &Range<usize>) -> Option<f64> {
        let classes = self
            .load
            .classes
            .iter()
            .filter_map(|it| it.tenths.get(tenths.clone()));
        let replies = classes
            .map(|it| it.iter().sum::<f64>())
            .reduce(|a, b| a + b)?;
        Some(replies / (self.load.elapsed_s * tenths.len() as f64 / 10.0))
    }

    /// The server's threads in the sample nearest to the end of these tenths.
    pub fn threads_during(&self, tenths: &Range<usize>) -> Option<f64> {
        let end_s = self.load.elapsed_s * tenths.end as f64 / 10.0;
        let moments = self.verified()?.series.iter();
        let nearest =
            moments.min_by(|a, b| (a.at_s - end_s).abs().total_cmp(&(b.at_s - end_s).abs()));
        nearest.map(|moment| moment.threads as f64)
    }

    /// Whether requests that never finished make the reading a lower bound.
    pub fn is_lower_bound(&self, metric: Metric) -> bool {
        metric
            .quantile()
            .is_some_and(|quantile| self.latency().is_lower_bound(quantile))
    }

    /// Whether an open loop was answered at less than its rate. A wrong answer is still an answer.
    pub fn missed_rate(&self) -> bool {
        let is_short = |offered| self.replies_per_s() < 0.98 * offered;
        self.load.offered_rate.is_some_and(is_short) && self.load.fell_short()
    }

    /// The replies of an open loop, as a share of the requests that its schedule made.
    pub fn answered(&self) -> Option<f64> {
        let scheduled = self.requests().total as f64 / self.load.elapsed_s;
        Some(self.replies_per_s() / scheduled.min(self.load.offered_rate?))
    }

    fn replies_per_s(&self) -> f64 {
        let requests = self.requests();
        let wrong = (requests.bad_status + requests.bad_body) as f64;
        self.load.throughput() + wrong / self.load.elapsed_s
    }

    /// The CPUs' worth of time that the server used.
    pub fn server_cores(&self) -> Option<f64> {
        let resources = self.verified()?;
        Some(resources.server.cpu_s / resources.elapsed_s)
    }

    /// Whether a closed loop kept many of the server's threads competing for its CPUs. `None` if
    /// its processes are not known.
    pub fn is_contended(&self) -> Option<bool> {
        if self.load.offered_rate.is_some() {
            return Some(false);
        }
        let (usage, cores) = (&self.verified()?.server, self.server_cores()?);
        let switches = (usage.voluntary_switches + usage.involuntary_switches) as f64;
        let has_many = usage.threads as f64 > 4.0 * cores.round();
        // An event loop with helpers for its garbage and its JIT makes about a quarter as many.
        let switches_often = switches / usage.cpu_s > 4_000.0;
        Some(cores >= 0.7 && has_many && switches_often)
    }

    /// The samples, if their window was long enough to divide by.
    pub fn sampled(&self) -> Option<&Resources> {
        self.resources.as_ref().filter(|r| r.elapsed_s > 0.0)
    }

    /// The samples, if they are the server's own and not its launcher's, and miss no child.
    pub fn verified(&self) -> Option<&Resources> {
        let resources = self.sampled().filter(|it| !it.lost_children);
        resources.filter(|_| self.listener == Listener::Verified)
    }
}

pub fn error_share(counts: &Counts) -> f64 {
    let bad = counts.errors();
    bad as f64 / (bad + counts.ok).max(1) as f64
}
