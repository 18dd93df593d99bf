//! Requests outside the load: a probe, one walk through a journey, and the request that proves each
//! connection to work.

mod client;
mod walk;

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::client::{Client, Deadline, Dial};
pub use self::walk::{Walked, walk};
use crate::driver::{Adopted, Prepared};
use crate::http::{Completion, Message, Rule, header};
use crate::protocol::{Transport, Workspace};
use crate::script::message_of;
use crate::{Class, Compression, Control, Error, Expect, Request, ServerAddress};

const MAX_KEPT_BYTES: usize = 16 << 20;
/// Limits on proving connections: for one, for all, and on the attempts that may fail.
const PROOF_TIME: Duration = Duration::from_secs(2);
const ALL_PROOFS_TIME: Duration = Duration::from_secs(60);
const FAILED_PROOFS: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub status: u16,
    pub content_type: Option<String>,
    /// Where a redirect leads.
    pub location: Option<String>,
    /// With its compression undone, unless it `is_undecoded`.
    pub body: Vec<u8>,
    /// The length of the body before that.
    pub sent_bytes: u64,
    pub compression: Option<Compression>,
    pub is_undecoded: bool,
    /// The body went on beyond the 16 MiB that are kept.
    pub truncated: bool,
}

impl Reply {
    fn of(reply: Completion) -> Self {
        let mut kept = reply.kept.unwrap_or_default();
        let is_undecoded = !kept.decode();
        let text = |name| Some(String::from_utf8_lossy(header(&kept.headers, name)?).into());
        Self {
            status: reply.status,
            content_type: text("content-type"),
            location: text("location"),
            sent_bytes: reply.body_bytes,
            compression: kept.compression,
            is_undecoded,
            truncated: kept.is_cut,
            body: kept.body,
        }
    }
}

/// Makes one request on a fresh connection, all within `timeout`.
pub fn probe(
    address: &ServerAddress,
    request: &Request,
    timeout: Duration,
) -> Result<Reply, Error> {
    address.validate()?;
    request.validate()?;
    let (transport, message) = (
        Transport::new(address)?,
        message_of(request, &address.host, true),
    );
    let mut workspace = workspace(Some(MAX_KEPT_BYTES));
    ask(
        dial(address, &transport),
        0,
        message,
        &mut workspace,
        timeout,
    )
    .map(Reply::of)
}

/// Opens a connection with all its handshakes, and closes it again without a request.
pub fn shake_hands(address: &ServerAddress, timeout: Duration) -> Result<(), Error> {
    let (transport, mut workspace) = (Transport::new(address)?, workspace(None));
    let deadline = Deadline::new(timeout, None);
    Client::open(dial(address, &transport), &mut workspace, deadline)?.close(&mut workspace);
    Ok(())
}

/// For one class, which takes any reply.
fn workspace(keeps: Option<usize>) -> Workspace {
    let class = Class::new(Request::get("/"), Expect::default());
    Workspace::new(vec![Rule::new(&class, true, keeps)], 1)
}

fn dial<'d>(address: &'d ServerAddress, transport: &'d Transport) -> Dial<'d> {
    Dial {
        address,
        transport,
        addr: 0,
        depth: 1,
    }
}

fn ask(
    dial: Dial,
    class: usize,
    message: Message<'static>,
    workspace: &mut Workspace,
    timeout: Duration,
) -> Result<Completion, Error> {
    let deadline = Deadline::new(timeout, None);
    let mut client = Client::open(dial, workspace, deadline)?;
    let reply = client.exchange(class, message, workspace, deadline);
    client.close(workspace);
    reply
}

/// Connections that have each carried a reply, with their sockets.
#[derive(Default)]
pub(crate) struct Proven {
    pub sockets: Vec<OwnedFd>,
    pub adopted: Adopted,
}

/// Opens the connections one at a time, since a burst makes some servers lose a few, and deals them
/// to so many `threads`. It gives up early on a server that stops answering or keeps no connection;
/// the load then opens the rest.
pub(crate) fn prove_connections(
    Prepared {
        spec, transport, ..
    }: &Prepared,
    path: &str,
    threads: usize,
    control: &Control,
) -> Vec<Proven> {
    let mut request = Request::get(path);
    let given = spec.classes[0].sample(0).headers.into_iter();
    request.headers = Vec::from_iter(given.filter(|(name, _)| name.eq_ignore_ascii_case("host")));
    let mut dial = Dial {
        depth: spec.depth() as usize,
        ..dial(&spec.address, transport)
    };
    let mut hands = Vec::from_iter((0..threads).map(|_| Proven::default()));
    let (mut proven, mut failures, started) = (0, 0, Instant::now());
    let mut workspace = workspace(None);
    while proven < spec.connections() as usize
        && failures < FAILED_PROOFS
        && started.elapsed() < ALL_PROOFS_TIME
    {
        let deadline = Deadline::new(spec.timeout.min(PROOF_TIME), Some(control));
        let attempt = Client::open(dial, &mut workspace, deadline).and_then(|mut client| {
            dial.addr = client.addr;
            let message = message_of(&request, &spec.address.host, true);
            client.exchange(0, message, &mut workspace, deadline)?;
            Ok(client)
        });
        match attempt {
            Ok(client) if client.is_reusable => {
                let Proven { sockets, adopted } = &mut hands[proven % threads];
                sockets.push(client.socket);
                (adopted.connections).push((client.connection, client.handshake));
                proven += 1;
            }
            Ok(_) | Err(_) => failures += 1,
        }
    }
    (hands.iter_mut()).for_each(|hand| hand.adopted.addr = dial.addr);
    hands
}
