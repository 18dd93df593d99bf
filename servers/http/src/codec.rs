//! HTTP/1.1 in clear. Its methods are those of a [`crate::Session`].

use photofinish_contract::{MAX_BODY, Refusal, Reply, Router, Work};

use crate::head::Head;
use crate::input::Input;
use crate::output::Output;
use crate::{MOST_UNSENT, Need};

/// One connection's requests, which are answered in turn.
pub(crate) struct Codec {
    router: &'static Router,
    input: Input,
    output: Output,
    /// A request whose body is still arriving.
    partial: Option<Box<Partial>>,
    /// What becomes of the connection after the reply that is due.
    afterwards: Afterwards,
    has_input_ended: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Afterwards {
    Stays,
    /// The same, which a client of HTTP/1.0 has to be told.
    StaysAsAsked,
    Closes,
}

struct Partial {
    head: Head,
    missing: usize,
    /// Empty unless a route will take it.
    body: Vec<u8>,
}

impl Codec {
    pub(crate) fn new(router: &'static Router) -> Codec {
        Codec {
            router,
            input: Input::new(),
            output: Output::default(),
            partial: None,
            afterwards: Afterwards::Stays,
            has_input_ended: false,
        }
    }

    pub(crate) fn need(&mut self) -> Need {
        while self.afterwards != Afterwards::Closes && self.unsent().len() < MOST_UNSENT {
            match self.next_request() {
                Some(Ok(work)) => return Need::Work(work),
                Some(Err(refusal)) => self.reply(&refusal),
                None => break,
            }
        }
        if !self.unsent().is_empty() {
            Need::Write
        } else if self.afterwards == Afterwards::Closes || self.has_input_ended {
            Need::Close
        } else {
            Need::Read
        }
    }

    pub(crate) fn reply(&mut self, reply: &Reply) {
        self.output.add_reply(reply, self.afterwards);
    }

    pub(crate) fn room(&mut self) -> &mut [u8] {
        self.input.room()
    }

    pub(crate) fn received(&mut self, bytes: usize) -> bool {
        self.has_input_ended |= bytes == 0;
        self.input.add(bytes)
    }

    pub(crate) fn unsent(&self) -> &[u8] {
        self.output.unsent()
    }

    pub(crate) fn sent(&mut self, bytes: usize) {
        self.output.remove(bytes);
    }

    fn next_request(&mut self) -> Option<Result<Work, Reply>> {
        if self.partial.is_none() {
            let head = Head::take(&mut self.input, self.router)?;
            if head.body_length == 0 {
                self.afterwards = head.afterwards;
                return Some(head.work);
            }
            if head.awaits_go_ahead {
                self.output.add_go_ahead();
            }
            let (missing, body) = (head.body_length, Vec::new());
            self.partial = Some(Box::new(Partial {
                head,
                missing,
                body,
            }));
        }
        self.with_body()
    }

    #[cold]
    fn with_body(&mut self) -> Option<Result<Work, Reply>> {
        let partial = self.partial.as_mut()?;
        let arrived = self.input.take(partial.missing);
        partial.missing -= arrived.len();
        if matches!(partial.head.work, Ok(Work::Own(_))) && partial.head.body_length <= MAX_BODY {
            partial.body.extend_from_slice(arrived);
        }
        if partial.missing > 0 && !self.has_input_ended {
            return None;
        }
        let Partial {
            head,
            missing,
            body,
        } = *self.partial.take()?;
        if missing > 0 {
            self.afterwards = Afterwards::Closes;
            return Some(Err(Reply::refusal("", Refusal::CutShort)));
        }
        self.afterwards = head.afterwards;
        Some(head.work.and_then(|mut work| {
            if let Work::Own(own) = &mut work {
                own.read_body(Some(head.body_length), &body[..])?;
            }
            Ok(work)
        }))
    }
}
