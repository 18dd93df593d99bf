//! The explanations in which a CPU or a network link was full.

use photofinish_model::show::{bits, percent};

use super::{Case, FULL, Limit, LimitedBy};

/// A load generator or a link this busy is a limit even if the server is busier.
const FLAT_OUT: f64 = 0.9;
/// A server this busy is a limit even if a service is busier.
const PINNED: f64 = 0.97;
/// A CPU that others fill holds back only a party that wants at least this much of it.
const WANTED: f64 = 0.25;

impl Case<'_> {
    pub(crate) fn machine(&self) -> Option<Limit> {
        let explanations = [
            Self::network,
            Self::server_shares_its_cpus,
            Self::load_generator_cpu,
            Self::server_cpu,
            Self::relay_cpu,
            Self::service_cpu,
            Self::load_generator_crowded,
        ];
        explanations.iter().find_map(|explain| explain(self))
    }

    fn network(&self) -> Option<Limit> {
        let (host, link) = self.seen.fullest_link.as_ref()?;
        let (share, speed) = link.share().zip(link.speed)?;
        self.outruns_server(share).then(|| {
            LimitedBy::Network.because(format!(
                "the link of {host} ({}) carried {} of its {}, and {}",
                link.interface,
                percent(share.min(1.0)),
                bits(speed),
                self.server_used()
            ))
        })
    }

    fn server_shares_its_cpus(&self) -> Option<Limit> {
        let server = &self.site.server;
        let beside = self.seen.load_beside(server);
        let other = match beside {
            Some(_) => "the load generator".into(),
            None if server.overlaps(&self.site.services) => self.service?.to_string(),
            None => return None,
        };
        let busy = self.seen.server_cpus_busy.filter(|busy| *busy >= FULL)?;
        // A server that has nearly all of the time is hardly sharing.
        let share = self.server_share().unwrap_or(0.0);
        let load = beside.unwrap_or(self.seen.busiest_load()).busy;
        (share < FULL && share + load >= WANTED).then(|| {
            LimitedBy::SharedCpu.because(format!(
                "the server shares {} with {other}, and it was {} busy",
                self.site.show(server),
                percent(busy)
            ))
        })
    }

    fn load_generator_cpu(&self) -> Option<Limit> {
        self.outruns_server(self.seen.busiest_load().busy)
            .then(|| LimitedBy::LoadGenerator.because(self.shares()))
    }

    fn server_cpu(&self) -> Option<Limit> {
        let share = self.server_share()?;
        // Time stolen from the server, or spent on its interrupts, is not time it had to spare.
        let busy = self.seen.server_cpus_busy.unwrap_or(0.0).max(share);
        let rival = self.service.and(self.service_side_busy()).unwrap_or(0.0);
        (share >= 0.7 && busy >= FULL && busy >= rival.min(PINNED))
            .then(|| LimitedBy::Server.because(self.shares()))
    }

    /// A real network would not take the database's CPU, so this limit is the harness's.
    fn relay_cpu(&self) -> Option<Limit> {
        let cores = self.seen.relay_cores.filter(|cores| *cores >= WANTED)?;
        let busy = self.service_side_busy().unwrap_or(0.0);
        (busy.max(cores) >= FULL).then(|| {
            LimitedBy::SharedCpu.because(format!(
                "the relay that adds the delay used {} of a CPU, and {} was {} busy",
                percent(cores),
                self.site.show(&self.site.services),
                percent(busy)
            ))
        })
    }

    fn service_cpu(&self) -> Option<Limit> {
        let (service, place) = (self.service?, &self.site.services);
        let busy = self.service_side_busy().filter(|busy| *busy >= FULL)?;
        let cpus = self.site.show(place);
        let own = self.seen.service_cores;
        let own = own.map(|cores| cores / place.cpus.len() as f64);
        let server = self.server_used();
        if let Some(load) = self.seen.load_beside(place)
            && own.is_none_or(|own| own < FULL)
        {
            // A service that cannot be sampled is taken to work harder than the load does.
            if load.busy + own.unwrap_or(4.0 * load.busy) < WANTED {
                return None;
            }
            let own = own.map_or(String::new(), |own| format!(" ({})", percent(own)));
            return Some(LimitedBy::SharedCpu.because(format!(
                "{service}{own} and the load generator ({}) share {cpus}, which was {} busy; {server}",
                percent(load.busy),
                percent(busy)
            )));
        }
        let own = own.filter(|own| *own >= 0.7)?;
        let evidence = format!("{service} used {} of {cpus}, and {server}", percent(own));
        Some(LimitedBy::Service.because(evidence))
    }

    fn load_generator_crowded(&self) -> Option<Limit> {
        self.seen.loads.iter().find_map(|load| {
            let busy = load.cpus_busy.filter(|busy| *busy >= FLAT_OUT)?;
            (load.busy >= WANTED).then(|| {
                LimitedBy::LoadGenerator.because(format!(
                    "other work left the load generator{} {} of a CPU that was {} busy",
                    self.site.on(&load.place.host),
                    percent(load.busy),
                    percent(busy)
                ))
            })
        })
    }

    pub(crate) fn server_crowded(&self) -> Option<String> {
        let busy = self.seen.server_cpus_busy.filter(|busy| *busy >= FULL)?;
        let others = busy - self.seen.server_cores? / self.site.server.cpus.len() as f64;
        (others >= WANTED)
            .then(|| format!("other work took {} of the server's CPU", percent(others)))
    }

    pub(crate) fn one_server_thread(&self) -> Option<Limit> {
        let cores = self.seen.server_cores;
        let cores = cores.filter(|cores| (0.93..1.15).contains(cores))?;
        Some(LimitedBy::Server.because(format!(
            "the server used {} of one CPU and left its others idle, as a single busy thread does",
            percent(cores)
        )))
    }

    fn outruns_server(&self, busy: f64) -> bool {
        busy >= FLAT_OUT || (busy >= FULL && busy > self.server_share().unwrap_or(0.0))
    }

    fn service_side_busy(&self) -> Option<f64> {
        match self.seen.load_beside(&self.site.services) {
            Some(load) => load.cpus_busy,
            None => self.seen.service_cpus_busy,
        }
    }

    /// The server's share of the CPU time that its workers could have used.
    fn server_share(&self) -> Option<f64> {
        let cpus = self.site.server.cpus.len().max(1);
        let workers = self.seen.workers;
        let usable = workers.map_or(cpus, |workers| workers.clamp(1, cpus));
        Some((self.seen.server_cores? / usable as f64).min(1.0))
    }

    pub(crate) fn server_used(&self) -> String {
        match self.server_share() {
            Some(share) => format!("the server used {} of its CPU", percent(share)),
            None => "the server's CPU use is unknown".into(),
        }
    }

    pub(crate) fn shares(&self) -> String {
        let load = self.seen.busiest_load();
        format!(
            "{}, and the load generator{} {} of its own",
            self.server_used(),
            self.site.on(&load.place.host),
            percent(load.busy.min(1.0))
        )
    }
}
