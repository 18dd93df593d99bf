//! What to send next: a mix, the steps of a journey, or a recording. Each fills in a template, and
//! knows neither the protocol nor the socket.

mod capture;
mod class;
mod cookies;
mod draw;
mod escape;
mod journey;
mod redirect;
mod replay;
mod template;
mod text;
mod values;

use std::time::Duration;

pub use self::capture::{Capture, Place};
pub use self::class::Class;
pub(crate) use self::draw::{Key, KeySource};
pub(crate) use self::escape::{write_digits, write_target};
pub(crate) use self::journey::{Journeys, Sequel};
pub use self::replay::Replay;
use self::replay::Replaying;
use self::template::Changes;
pub(crate) use self::template::{Templates, message_of};
use self::values::Picker;
pub use self::values::{Order, Table, Values};
use crate::http::{Buffers, Message};
use crate::pacer::Timeline;
use crate::share::Share;
use crate::{Nanos, Spec};

/// How the classes of a load follow each other.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Traffic {
    /// Each request is of a class that is drawn by weight.
    #[default]
    Mix,
    /// The classes are steps, which each connection's user takes in order.
    Journey(Journey),
    /// The classes are the groups of a recording's requests.
    Replay(Replay),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Journey {
    /// What each user asks before the first step, and again after a 401.
    pub login: Vec<Class>,
    /// At a rate, the pause between steps. Users have their own.
    pub think: (Duration, Duration),
}

/// One thread's requests, where each stands alone. A journey's come from [`Journeys`].
pub(crate) struct Script<'a> {
    templates: &'a Templates<'a>,
    keys: KeySource,
    picker: Picker,
    picks: Vec<u64>,
    replaying: Option<Replaying<'a>>,
}

impl<'a> Script<'a> {
    pub(crate) fn new(
        spec: &'a Spec,
        templates: &'a Templates<'a>,
        share: Share,
        timeline: Timeline,
    ) -> Self {
        Self {
            templates,
            keys: KeySource::new(spec.seed, share, timeline.opens),
            picker: Picker::new(&templates.sources, share),
            picks: vec![0; templates.sources.len()],
            replaying: Replaying::new(spec, share, timeline),
        }
    }

    /// The window's requests are the same whatever came before it.
    pub(crate) fn restart(&mut self, spec: &'a Spec, share: Share, timeline: Timeline) {
        self.keys = KeySource::new(spec.seed, share, timeline.opens);
        self.replaying = Replaying::new(spec, share, timeline);
    }

    /// The request that fell due, for this thread's connection `id`, with its class.
    #[inline]
    pub(crate) fn next(
        &mut self,
        id: usize,
        due: Nanos,
        buffers: &mut Buffers,
    ) -> (usize, Message<'a>) {
        let templates = self.templates;
        if let Some(message) = templates.only_message() {
            return (0, message);
        }
        let key = self.keys.deal(due);
        let (class, changes) = match &mut self.replaying {
            Some(replaying) => replaying.next(due),
            None => (templates.weights.choose(key), Changes::default()),
        };
        let template = &templates.classes[class];
        (self.picker).pick(
            &templates.sources,
            &template.sources,
            key,
            id,
            &mut self.picks,
        );
        let fill = templates.fill(&self.picks, &[]);
        (class, template.message(&fill, &changes, buffers))
    }

    /// Passes over a request that was never sent, and gives the class that it would have had.
    pub(crate) fn skip(&mut self, due: Nanos) -> usize {
        let key = self.keys.deal(due);
        match &mut self.replaying {
            Some(replaying) => replaying.next(due).0,
            None => self.templates.weights.choose(key),
        }
    }

    /// The number that each class has of `count` requests which are not looked at one by one.
    pub(crate) fn divide(&self, count: u64) -> impl Iterator<Item = u64> {
        self.templates.weights.divide(count)
    }
}
