//! Sends a recording's requests in their order, and from the start again after the last.

use std::sync::Arc;

use super::template::Changes;
use crate::pacer::Timeline;
use crate::schedule::RateSchedule;
use crate::share::Share;
use crate::{Nanos, Recording, Request, Spec, Traffic};

#[derive(Clone, Debug, PartialEq)]
pub struct Replay {
    pub recording: Arc<Recording>,
    /// If set, requests fall due at their recorded times, so many times faster.
    pub pace: Option<f64>,
    /// Goes before each path.
    pub prefix: String,
}

impl Replay {
    /// The first request of a group, with the headers of `class`, which has its values drawn.
    pub(crate) fn sample(&self, group: usize, class: Request) -> Option<Request> {
        let mut request = self.recording.first_of(group)?;
        request.path.insert_str(0, &self.prefix);
        (request.headers).retain(|(name, _)| class.header(name).is_none());
        request.headers.extend(class.headers);
        Some(request)
    }
}

/// One thread's part.
pub(super) struct Replaying<'a> {
    replay: &'a Replay,
    share: Share,
    /// For each request that has headers of its own: those that the load does not give itself.
    headers: Vec<Vec<u8>>,
    /// The window starts with the first request, however many the warm-up took. Without a pace it
    /// counts its own from this time on. With one, the warm-up is the recording's end.
    restarts: Option<Nanos>,
    first: u64,
    taken: [u64; 2],
}

impl<'a> Replaying<'a> {
    pub(super) fn new(spec: &'a Spec, share: Share, timeline: Timeline) -> Option<Self> {
        let Traffic::Replay(replay) = &spec.traffic else {
            return None;
        };
        let given = &spec.classes[0].request;
        let lines = |headers: &[(String, String)]| {
            let own = headers
                .iter()
                .filter(|(name, _)| given.header(name).is_none());
            let lines = own.map(|(name, value)| format!("{name}: {value}\r\n"));
            lines.collect::<String>().into_bytes()
        };
        Some(Self {
            replay,
            share,
            headers: replay.recording.headers().map(lines).collect(),
            restarts: replay.pace.is_none().then_some(timeline.opens),
            first: RateSchedule::new(spec).map_or(0, |it| it.first_recorded()),
            taken: [0; 2],
        })
    }

    /// The class of the next request, and how it departs from that.
    #[inline]
    pub(super) fn next(&mut self, due: Nanos) -> (usize, Changes<'_, 'a>) {
        let recording = &*self.replay.recording;
        let taken = &mut self.taken[usize::from(self.restarts.is_some_and(|at| due >= at))];
        let at = ((self.first + self.share.turn(*taken)) % recording.len() as u64) as usize;
        *taken += 1;
        let request = recording.get(at);
        let changes = Changes {
            method: Some(request.method),
            path: Some([self.replay.prefix.as_bytes(), request.path]),
            more_headers: self.headers.get(at).map_or(&[], |lines| lines),
            body: Some(request.body),
            drops_content_type: false,
            recorded_status: request.status,
        };
        (request.group, changes)
    }
}
