//! Internal to photofinish: the HTTP/1.1 codec that its servers can share.
//!
//! It has no socket and never waits. A [`Session`] says what its connection needs next, and each
//! server does that in its own way, so that nothing else differs between them.

mod codec;
mod head;
mod input;
mod output;
#[cfg(test)]
mod tests;
mod tls;

use photofinish_contract::{Reply, Site, Work};

use self::codec::{Afterwards, Codec};
use self::tls::Tls;

/// The most bytes of a request's line and headers.
pub const MAX_HEAD: usize = 16 << 10;
pub const MAX_HEADERS: usize = 64;
/// A longer body is refused without being read.
pub const MAX_SKIPPED: usize = 256 << 20;
/// Replies to pipelined requests leave together, until there is this much of them.
const MOST_UNSENT: usize = 64 << 10;

/// What a connection needs next.
pub enum Need {
    /// Do this, and give its outcome to [`Session::reply`].
    Work(Work),
    /// Read into [`Session::room`], and call [`Session::received`].
    Read,
    /// Write some of [`Session::unsent`], and call [`Session::sent`].
    Write,
    Close,
}

/// One connection, in clear or under TLS.
pub struct Session {
    codec: Codec,
    tls: Option<Box<Tls>>,
}

impl Session {
    pub fn new(site: Site) -> Session {
        Session {
            codec: Codec::new(site.router),
            tls: site.tls.map(|config| Box::new(Tls::new(config))),
        }
    }

    /// A request that is refused gets its reply here, and is no work.
    #[inline]
    pub fn need(&mut self) -> Need {
        match &mut self.tls {
            None => self.codec.need(),
            Some(tls) => tls.need(&mut self.codec),
        }
    }

    #[inline]
    pub fn reply(&mut self, reply: &Reply) {
        self.codec.reply(reply);
    }

    /// It is never empty.
    pub fn room(&mut self) -> &mut [u8] {
        match &mut self.tls {
            None => self.codec.room(),
            Some(tls) => tls.room(),
        }
    }

    /// No bytes means that the client will send no more. Returns whether they filled the room, and
    /// so whether another read could find more.
    pub fn received(&mut self, bytes: usize) -> bool {
        match &mut self.tls {
            None => self.codec.received(bytes),
            Some(tls) => tls.received(bytes),
        }
    }

    pub fn unsent(&self) -> &[u8] {
        match &self.tls {
            None => self.codec.unsent(),
            Some(tls) => tls.output.unsent(),
        }
    }

    pub fn sent(&mut self, bytes: usize) {
        match &mut self.tls {
            None => self.codec.sent(bytes),
            Some(tls) => tls.output.remove(bytes),
        }
    }
}
