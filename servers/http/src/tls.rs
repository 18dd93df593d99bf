//! TLS between the socket and the codec.

use std::io::{ErrorKind, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use rustls::{ServerConfig, ServerConnection};

use crate::codec::Codec;
use crate::output::Output;
use crate::{MOST_UNSENT, Need};

/// rustls takes no more at a time.
const ROOM: usize = 4 << 10;

pub(crate) struct Tls {
    connection: ServerConnection,
    input: [u8; ROOM],
    /// The part of `input` that rustls has yet to see.
    unread: Range<usize>,
    has_input_ended: bool,
    pub output: Output,
    /// Nothing follows what is in `output`.
    is_over: bool,
}

impl Tls {
    pub(crate) fn new(config: &Arc<ServerConfig>) -> Self {
        let mut connection = ServerConnection::new(config.clone()).expect("the settings are ours");
        // The codec bounds what is unsent.
        connection.set_buffer_limit(None);
        Self {
            connection,
            input: [0; ROOM],
            unread: 0..0,
            has_input_ended: false,
            output: Output::default(),
            is_over: false,
        }
    }

    pub(crate) fn need(&mut self, codec: &mut Codec) -> Need {
        let mut must_read = false;
        while !self.is_over && !must_read && self.output.unsent().len() < MOST_UNSENT {
            match codec.need() {
                Need::Work(work) => return Need::Work(work),
                Need::Write => {
                    self.is_over = self.connection.writer().write_all(codec.unsent()).is_err();
                    codec.sent(codec.unsent().len());
                }
                Need::Read => must_read = !self.decrypt(codec),
                Need::Close => {
                    self.connection.send_close_notify();
                    self.is_over = true;
                }
            }
            while self.connection.wants_write() {
                let written = self.connection.write_tls(&mut self.output.bytes);
                written.expect("memory takes every write");
            }
        }
        match self.output.unsent() {
            [] if self.is_over => Need::Close,
            [] => Need::Read,
            _ => Need::Write,
        }
    }

    /// Returns whether it got any further.
    fn decrypt(&mut self, codec: &mut Codec) -> bool {
        match self.connection.reader().read(codec.room()) {
            Ok(bytes) => _ = codec.received(bytes),
            Err(error) if error.kind() != ErrorKind::WouldBlock => self.is_over = true,
            Err(_) if !self.unread.is_empty() => {
                let taken = self
                    .connection
                    .read_tls(&mut &self.input[self.unread.clone()]);
                self.unread.start += taken.as_ref().unwrap_or(&0);
                self.is_over = taken.is_err() || self.connection.process_new_packets().is_err();
            }
            Err(_) if self.has_input_ended => _ = codec.received(0),
            Err(_) => return false,
        }
        true
    }

    pub(crate) fn room(&mut self) -> &mut [u8] {
        &mut self.input
    }

    pub(crate) fn received(&mut self, bytes: usize) -> bool {
        self.unread = 0..bytes;
        self.has_input_ended |= bytes == 0;
        bytes == ROOM
    }
}
