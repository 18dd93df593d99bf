//! A connection whose server is played by a test or a fuzzer.

use super::{Connection, Event, Observer, Transport, Workspace};
use crate::http::{Call, Message, Rule};
use crate::stats::Flight;
use crate::{Class, Expect, Failure, Nanos, Protocol, Request, ServerAddress};

/// What became of a call.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    /// The status and the body.
    Replied(u16, Vec<u8>),
    Failed(Failure),
    TimedOut,
}

/// It knows each call by the time at which that fell due, which counts up from 0.
pub(crate) struct Rig {
    pub connection: Connection<'static>,
    pub workspace: Workspace,
    pub fates: Vec<Option<Fate>>,
    pub refusals: usize,
    pub is_spent: bool,
}

struct Unobserved;

impl Observer for Unobserved {
    fn sending(&mut self, _: &mut Flight) {}
    fn bytes(&mut self, _: usize, _: usize, _: usize) {}
}

impl Rig {
    pub(crate) fn new(protocol: Protocol, depth: usize) -> Self {
        let address = ServerAddress {
            protocol,
            ..ServerAddress::new(Vec::new(), "test")
        };
        let class = Class::new(Request::get("/"), Expect::default());
        let mut rig = Self {
            connection: Connection::new(&Transport::new(&address).unwrap(), depth),
            workspace: Workspace::new(vec![Rule::new(&class, true, Some(1 << 20))], depth),
            fates: Vec::new(),
            refusals: 0,
            is_spent: false,
        };
        rig.reconnect();
        rig
    }

    pub(crate) fn reconnect(&mut self) {
        self.is_spent = false;
        self.connection.restart();
        self.connection.start(&mut self.workspace).unwrap();
    }

    /// `head` is as HTTP/1.1 has it.
    pub(crate) fn ask(&mut self, head: &str, body: &[u8]) {
        let mut flight = Flight::uncounted(0);
        flight.due = self.fates.len() as Nanos;
        self.fates.push(None);
        let message = Message {
            head: head.as_bytes().to_vec().into(),
            body: body.to_vec().into(),
            recorded_status: 0,
        };
        self.connection.submit(Call { flight, message });
    }

    /// All that the connection has to write.
    pub(crate) fn sent(&mut self) -> Vec<u8> {
        let mut sent = Vec::new();
        let send = |bytes: &[u8], _| {
            sent.extend_from_slice(bytes);
            bytes.len()
        };
        (self.connection).transmit(&mut self.workspace, &mut Unobserved, send);
        sent
    }

    /// After an error the calls fail as they do in a load.
    pub(crate) fn hear(&mut self, input: &[u8]) -> Result<(), Failure> {
        let heard = (self.connection).receive(input, 1, &mut self.workspace, &mut Unobserved);
        self.settle(heard.map(drop))
    }

    pub(crate) fn hear_close(&mut self) -> Result<(), Failure> {
        let ended = self.connection.end(&mut self.workspace);
        self.settle(ended)
    }

    /// Gives up the calls up to this one.
    #[cfg(test)]
    pub(crate) fn expire(&mut self, call: usize) {
        self.connection.expire(call as Nanos, &mut self.workspace);
        let _ = self.settle(Ok(()));
    }

    fn settle(&mut self, result: Result<(), Failure>) -> Result<(), Failure> {
        if let Err(failure) = result {
            self.connection.fail(failure, &mut self.workspace);
        }
        for event in self.workspace.context.events.drain(..) {
            self.refusals += usize::from(matches!(event, Event::Refused(_)));
            self.is_spent |= matches!(event, Event::Spent { .. });
            let (flight, fate) = match event {
                Event::Replied(it) => (it.flight, Fate::Replied(it.status, it.kept.unwrap().body)),
                Event::Failed(flight, failure) => (flight, Fate::Failed(failure)),
                Event::TimedOut { flight, .. } => (flight, Fate::TimedOut),
                _ => continue,
            };
            let earlier = self.fates[flight.due as usize].replace(fate);
            assert_eq!(earlier, None, "a call ended twice");
        }
        let open = self.fates.iter().filter(|fate| fate.is_none()).count();
        assert_eq!(open, self.connection.len(), "a call was lost");
        result
    }
}
