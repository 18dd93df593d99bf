//! The desk of the host itself: its settings, its samplers and its network.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Instant;

use anyhow::Context;
use photofinish_model::plan::Program;
use photofinish_model::record::HostState;
use photofinish_model::url::Url;

use crate::host::beacon::{self, Light};
use crate::host::{self, Journal, Pin, network};
use crate::protocol::{Answer, HostOrder, Sampled, answer};
use crate::site::Site;
use crate::trial::Sampling;

#[derive(Default)]
pub(crate) struct HostDesk {
    sampling: Option<Sampling>,
    light: Option<Light>,
    governor: Option<Pin>,
    turbo: Option<Pin>,
    /// Those that lead to the other hosts.
    interfaces: BTreeSet<String>,
}

impl HostDesk {
    pub(crate) async fn obey(&mut self, site: &Site, order: HostOrder) -> Answer {
        match order {
            HostOrder::Light { port } => {
                let address = site.address.context("the host has no `address`")?;
                let light = Light::new((address, port).into()).await?;
                answer(self.light.insert(light).beacon)
            }
            HostOrder::Sight(beacon) => answer(beacon::sight(beacon).await?),
            HostOrder::Douse => {
                if let Some(light) = self.light.take() {
                    light.douse().await;
                }
                answer(())
            }
            HostOrder::Tune { peers } => answer(self.tune(site, peers)),
            HostOrder::Hold => {
                let pins = [&mut self.governor, &mut self.turbo];
                pins.into_iter().flatten().for_each(Pin::hold);
                answer(())
            }
            HostOrder::Sample { aim, opens } => {
                let opens = opens.instant();
                self.sampling = Some(Sampling::start(site, aim, opens, &self.interfaces));
                answer(Instant::now().saturating_duration_since(opens))
            }
            HostOrder::Collect => {
                let sampled = match self.sampling.take() {
                    Some(sampling) => sampling.end().await?,
                    None => Sampled::default(),
                };
                let changed = |pin: &Option<Pin>| pin.as_ref().is_some_and(|pin| !pin.is_held());
                answer(Sampled {
                    governor_changed: changed(&self.governor),
                    turbo_changed: changed(&self.turbo),
                    ..sampled
                })
            }
        }
    }

    fn tune(&mut self, site: &Site, mut peers: Vec<IpAddr>) -> HostState {
        if !site.plan.hosts.is_empty() {
            let programs = site.plan.cells.iter().map(|cell| &cell.server.program);
            let urls = BTreeSet::from_iter(programs.filter_map(|program| match program {
                Program::Url(url) => Some(url),
                _ => None,
            }));
            let targets = urls.into_iter().flat_map(|url| Url::parse(url)?.resolve());
            peers.extend(
                targets
                    .flat_map(|target| target.addrs)
                    .map(|addr| addr.ip()),
            );
            self.interfaces = network::interfaces(site.address, &peers);
        }
        let (folder, settings) = (host::cpu_folder(), &site.host.settings);
        let (pin, governor) = host::governor::pin(&folder, Journal::from_env(), settings.governor);
        self.governor = Some(pin);
        let (pin, turbo) = host::turbo::pin(&folder, Journal::from_env(), settings.turbo);
        self.turbo = Some(pin);
        host::step_aside(&site.cpus);
        HostState {
            roles: site.host.roles.clone(),
            address: site.address.map(|address| address.to_string()),
            same_machine_as: None,
            machine: host::machine(&site.cores),
            cpus: site.cpus.clone(),
            governor,
            turbo,
            services: Default::default(),
        }
    }
}
