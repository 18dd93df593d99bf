//! The runners of a run, by their roles.

use anyhow::{Result, bail};
use photofinish_load::Point;
use photofinish_model::plan::{Host, Plan, Reach, Role};
use photofinish_model::record::LOCAL;
use photofinish_model::units::show_duration;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::link::Link;
use super::reach;
use crate::processes::{self, Family};
use crate::protocol::{HostOrder, LoadOrder, Order, ServerOrder, ServicesOrder, Time};
use crate::trial::Setback;
use crate::wire::SILENCE;

/// What comes unasked.
pub enum News {
    /// A line for the user.
    Note(String),
    /// One load host's replies since its last of these. The first comes as the load begins.
    Recent(Box<Point>),
    /// How far a download has got, in bytes. One with `ended` is the last.
    Download {
        done: u64,
        total: Option<u64>,
        ended: bool,
    },
    /// The run cannot go on, and why.
    Lost(String),
}

pub type Newsfeed = mpsc::UnboundedReceiver<News>;

pub struct Crew {
    pub(super) hosts: Vec<Host>,
    /// Whether the plan has hosts, so that messages name them.
    pub(super) is_named: bool,
    /// In the order of the hosts.
    links: Vec<Option<Link>>,
    news: mpsc::UnboundedSender<News>,
    /// What falls to us if a local runner is killed.
    orphans: Family,
}

impl Crew {
    pub fn new(plan: &Plan) -> Result<(Self, Newsfeed)> {
        processes::adopt_orphans()?;
        let is_named = !plan.hosts.is_empty();
        let mut hosts = plan.hosts.clone();
        hosts.extend((!is_named).then(|| Host {
            name: LOCAL.into(),
            roles: Role::ALL.into(),
            address: None,
            reach: Reach::Local,
            settings: plan.host.clone(),
            link_speed: None,
        }));
        let (news, feed) = mpsc::unbounded_channel();
        let crew = Self {
            links: hosts.iter().map(|_| None).collect(),
            hosts,
            is_named,
            news,
            // A shell that `exec`s us leaves us its other children, which are not ours to stop.
            orphans: Family::except(Family::default().pids()),
        };
        Ok((crew, feed))
    }

    /// Starts a runner on every host at once. The error names each that could not be reached.
    pub async fn reach(&mut self) -> Result<()> {
        let mut attempts = JoinSet::new();
        for (index, host) in self.hosts.iter().cloned().enumerate() {
            let news = self.news.clone();
            let copying = format!("{}: copying photofinish there", host.name);
            let on_copy = move || _ = news.send(News::Note(copying));
            attempts.spawn(async move { (index, reach::reach(&host.reach, on_copy).await) });
        }
        let mut failures = Vec::new();
        while let Some(attempt) = attempts.join_next().await {
            let (index, stream) = attempt?;
            let name = self.is_named.then(|| self.hosts[index].name.clone());
            match (stream, name) {
                (Ok(stream), name) => {
                    self.links[index] = Some(Link::new(stream, name, self.news.clone()));
                }
                (Err(error), Some(name)) => failures.push(format!("host `{name}` {error:#}")),
                (Err(error), None) => return Err(error),
            }
        }
        if !failures.is_empty() {
            failures.sort();
            bail!("{}\nNothing was started on any host.", failures.join("\n"));
        }
        Ok(())
    }

    /// Waits until each host that can still be heard is as it was, and returns the last notes.
    pub async fn finish(self, mut feed: Newsfeed) -> Vec<String> {
        let links = self.hosts.iter().zip(self.links);
        let links = links.filter_map(|(host, link)| Some((host, link?.finish())));
        let (mut unheard, mut killed_here) = (Vec::new(), false);
        for (host, finishing) in Vec::from_iter(links) {
            match (finishing.await, &host.reach) {
                (true, _) => {}
                (false, Reach::Local) => killed_here = true,
                (false, _) => unheard.push(format!(
                    "{}: not heard to clean up. A runner that is cut off stops its servers and \
                    restores its host by itself, after {} of silence",
                    host.name,
                    show_duration(SILENCE)
                )),
            }
        }
        let mut notes = Vec::new();
        while let Ok(news) = feed.try_recv() {
            if let News::Note(note) = news {
                notes.push(note);
            }
        }
        if killed_here {
            self.orphans.stop(None);
            let undone = crate::recover();
            notes.extend(undone.unwrap_or_else(|error| vec![format!("{error:#}")]));
        }
        notes.extend(unheard);
        notes
    }

    pub(super) fn note(&self, text: impl Into<String>) {
        let _ = self.news.send(News::Note(text.into()));
    }

    /// The indices of the hosts that have `role`.
    pub(super) fn with(&self, role: Role) -> impl Iterator<Item = usize> {
        (0..self.hosts.len()).filter(move |&host| self.hosts[host].roles.contains(&role))
    }

    pub(super) fn first(&self, role: Role) -> usize {
        self.with(role).next().expect("a plan has every role")
    }

    /// Sends the order at once, so that several hosts can work before any is awaited.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        host: usize,
        order: Order,
    ) -> impl Future<Output = Result<T, Setback>> + use<T> {
        let answer = self.timed_call(host, order);
        async { Ok(answer.await?.0) }
    }

    /// The answer comes with the time of its arrival.
    pub(super) fn timed_call<T: DeserializeOwned>(
        &self,
        host: usize,
        order: Order,
    ) -> impl Future<Output = Result<(T, Time), Setback>> + use<T> {
        let link = self.links[host].as_ref();
        link.expect("every host was reached").call(order)
    }

    pub(super) async fn server<T: DeserializeOwned>(
        &self,
        order: ServerOrder,
    ) -> Result<T, Setback> {
        self.call(self.first(Role::Server), Order::Server(order))
            .await
    }

    pub(super) fn services<T: DeserializeOwned>(
        &self,
        order: ServicesOrder,
    ) -> impl Future<Output = Result<T, Setback>> + use<T> {
        self.call(self.first(Role::Services), Order::Services(order))
    }

    /// Its setback names the host.
    pub(super) fn load<T: DeserializeOwned>(
        &self,
        host: usize,
        order: LoadOrder,
    ) -> impl Future<Output = Result<T, Setback>> + use<T> {
        let name = self.is_named.then(|| self.hosts[host].name.clone());
        let answer = self.call(host, Order::Load(order));
        async move {
            answer.await.map_err(|mut setback| {
                if let Some(name) = name {
                    setback.reason = format!("seen from `{name}`: {}", setback.reason);
                }
                setback
            })
        }
    }

    /// Gives each host its order at once, and returns their answers in order.
    pub(super) fn everyone<T: DeserializeOwned, F: Fn(usize) -> HostOrder>(
        &self,
        order: F,
    ) -> impl Future<Output = Result<Vec<T>, Setback>> + use<T, F> {
        let hosts = 0..self.hosts.len();
        all(Vec::from_iter(
            hosts.map(|host| self.call(host, Order::Host(order(host)))),
        ))
    }
}

/// Waits for every answer, even after a setback.
pub(super) async fn all<T>(
    calls: Vec<impl Future<Output = Result<T, Setback>>>,
) -> Result<Vec<T>, Setback> {
    let mut answers = Vec::new();
    for call in calls {
        answers.push(call.await);
    }
    answers.into_iter().collect()
}
