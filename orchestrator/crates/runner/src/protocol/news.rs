//! What a runner says without being asked, and its way of saying anything.

use photofinish_load::Point;
use serde::{Deserialize, Serialize};

use super::{FromRunner, Response};
use crate::wire::Sender;

#[derive(Serialize, Deserialize)]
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
    /// A runner can no longer be heard, so the run cannot go on. The conductor's end adds this one.
    Lost(String),
}

/// Sends to the conductor, from any thread of a runner.
#[derive(Clone)]
pub(crate) struct Outbox(pub Sender<FromRunner>);

impl Outbox {
    pub(crate) fn respond(&self, number: u64, response: Response) {
        self.0.send(&FromRunner::Response(number, response));
    }

    pub(crate) fn news(&self, news: News) {
        self.0.send(&FromRunner::News(news));
    }

    pub(crate) fn note(&self, text: impl Into<String>) {
        self.news(News::Note(text.into()));
    }
}
