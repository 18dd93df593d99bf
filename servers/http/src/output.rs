//! The replies that are yet to be sent.

use photofinish_contract::Reply;

use crate::{Afterwards, MOST_UNSENT};

#[derive(Default)]
pub(crate) struct Output {
    pub bytes: Vec<u8>,
    sent: usize,
}

impl Output {
    pub(crate) fn unsent(&self) -> &[u8] {
        &self.bytes[self.sent..]
    }

    pub(crate) fn remove(&mut self, bytes: usize) {
        self.sent += bytes;
        if self.sent == self.bytes.len() {
            self.sent = 0;
            self.bytes.clear();
            self.bytes.shrink_to(2 * MOST_UNSENT);
        }
    }

    pub(crate) fn add_go_ahead(&mut self) {
        self.add("HTTP/1.1 100 Continue\r\n\r\n");
    }

    pub(crate) fn add_reply(&mut self, reply: &Reply, afterwards: Afterwards) {
        let mut digits = itoa::Buffer::new();
        self.add("HTTP/1.1 ");
        self.add(digits.format(reply.status));
        self.add(" ");
        self.add(reply.phrase());
        self.add("\r\nContent-Type: ");
        self.add(reply.content_type.name());
        self.add("\r\nContent-Length: ");
        self.add(digits.format(reply.body.len()));
        if let Some(allow) = reply.allow {
            self.add("\r\n");
            self.add(allow.header());
        }
        self.add(match afterwards {
            Afterwards::Stays => "\r\n\r\n",
            Afterwards::StaysAsAsked => "\r\nConnection: keep-alive\r\n\r\n",
            Afterwards::Closes => "\r\nConnection: close\r\n\r\n",
        });
        self.bytes.extend_from_slice(&reply.body);
    }

    #[inline]
    fn add(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }
}
