//! The runners of a run, by their roles.

use anyhow::{Result, bail};
use photofinish_load::Point;
use photofinish_model::plan::{Host, Plan, Reach, Role};
use photofinish_model::record::LOCAL;
use photofinish_model::units::show_duration;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::client::RunnerClient;
use super::reach;
use crate::processes::ProcessTree;
use crate::protocol::{HostRequest, LoadRequest, Request, ServerRequest, ServicesRequest, Time};
use crate::trial::TrialError;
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

pub struct Runners {
    pub(super) hosts: Vec<Host>,
    /// Whether the plan has hosts, so that messages name them.
    pub(super) is_named: bool,
    /// In the order of the hosts.
    clients: Vec<Option<RunnerClient>>,
    news: mpsc::UnboundedSender<News>,
    /// What falls to us if a local runner is killed.
    orphans: ProcessTree,
}

impl Runners {
    pub fn new(plan: &Plan) -> Result<(Self, Newsfeed)> {
        crate::os::adopt_orphans()?;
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
        let runners = Self {
            clients: hosts.iter().map(|_| None).collect(),
            hosts,
            is_named,
            news,
            // A shell that `exec`s us leaves us its other children, which are not ours to stop.
            orphans: ProcessTree::except(ProcessTree::default().pids()),
        };
        Ok((runners, feed))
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
            let (index, process) = attempt?;
            let name = self.is_named.then(|| self.hosts[index].name.clone());
            match (process, name) {
                (Ok(process), name) => {
                    self.clients[index] = Some(RunnerClient::new(process, name, self.news.clone()));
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
        let clients = self.hosts.iter().zip(self.clients);
        let clients = clients.filter_map(|(host, client)| Some((host, client?.finish())));
        let (mut unheard, mut killed_here) = (Vec::new(), false);
        for (host, finishing) in Vec::from_iter(clients) {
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

    /// Sends the request at once, so that several hosts can work before any is awaited.
    pub(super) fn call<T: DeserializeOwned>(
        &self,
        host: usize,
        request: Request,
    ) -> impl Future<Output = Result<T, TrialError>> + use<T> {
        let answer = self.timed_call(host, request);
        async { Ok(answer.await?.0) }
    }

    /// The answer comes with the time of its arrival.
    pub(super) fn timed_call<T: DeserializeOwned>(
        &self,
        host: usize,
        request: Request,
    ) -> impl Future<Output = Result<(T, Time), TrialError>> + use<T> {
        let client = self.clients[host].as_ref();
        client.expect("every host was reached").call(request)
    }

    pub(super) async fn server<T: DeserializeOwned>(
        &self,
        request: ServerRequest,
    ) -> Result<T, TrialError> {
        self.call(self.first(Role::Server), Request::Server(request))
            .await
    }

    pub(super) fn services<T: DeserializeOwned>(
        &self,
        request: ServicesRequest,
    ) -> impl Future<Output = Result<T, TrialError>> + use<T> {
        self.call(self.first(Role::Services), Request::Services(request))
    }

    /// Its error names the host.
    pub(super) fn load<T: DeserializeOwned>(
        &self,
        host: usize,
        request: LoadRequest,
    ) -> impl Future<Output = Result<T, TrialError>> + use<T> {
        let name = self.is_named.then(|| self.hosts[host].name.clone());
        let answer = self.call(host, Request::Load(request));
        async move {
            answer.await.map_err(|mut error| {
                if let Some(name) = name {
                    error.reason = format!("seen from `{name}`: {}", error.reason);
                }
                error
            })
        }
    }

    /// Gives each host its request at once, and returns their answers in order.
    pub(super) fn everyone<T: DeserializeOwned, F: Fn(usize) -> HostRequest>(
        &self,
        request: F,
    ) -> impl Future<Output = Result<Vec<T>, TrialError>> + use<T, F> {
        let hosts = 0..self.hosts.len();
        all(Vec::from_iter(
            hosts.map(|host| self.call(host, Request::Host(request(host)))),
        ))
    }
}

/// Waits for every answer, even after an error.
pub(super) async fn all<T>(
    calls: Vec<impl Future<Output = Result<T, TrialError>>>,
) -> Result<Vec<T>, TrialError> {
    let mut answers = Vec::new();
    for call in calls {
        answers.push(call.await);
    }
    answers.into_iter().collect()
}
