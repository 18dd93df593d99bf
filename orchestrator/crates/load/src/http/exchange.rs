//! A load's classes of request, prepared once for all connections: what to send and what to expect.

use super::check::Check;
use super::request::BodyFraming;
use crate::mix::{Key, KeySource, Text, Weights};
use crate::{Class, Nanos, Spec};

/// Requests go out in writes of up to about this size.
pub(crate) const WRITE_BYTES: usize = 64 * 1024;

pub(crate) struct Exchange<'a> {
    classes: Vec<Prepared<'a>>,
    weights: Weights,
    plain: Option<Plain>,
}

pub(super) struct Prepared<'a> {
    before_path: String,
    path: Text<'a>,
    after_path: String,
    framing: BodyFraming,
    body: Text<'a>,
    pub bodiless: bool,
    pub keep_alive: bool,
    pub check: Check,
}

/// The request of a load that has only one.
pub(crate) struct Plain {
    /// Several times over, so that a pipeline is filled by one write with no copy.
    pub(super) wire: Vec<u8>,
    pub length: usize,
}

/// One request: all that it takes to write its bytes, as often as needed.
#[derive(Clone, Copy)]
pub(crate) struct Draw {
    key: Key,
    pub class: usize,
    pub length: usize,
}

impl<'a> Exchange<'a> {
    pub(crate) fn new(spec: &'a Spec) -> Self {
        let prepare = |class| Prepared::new(class, spec);
        let classes: Vec<_> = spec.classes.iter().map(prepare).collect();
        let plain = match &classes[..] {
            [only] if only.path.is_fixed() && only.body.is_fixed() => {
                let request = &spec.classes[0].request;
                let request = request.encode(&spec.address.host, spec.keep_alive);
                let copies = (WRITE_BYTES / request.len()).clamp(1, spec.pipeline as usize);
                Some(Plain {
                    wire: request.repeat(copies),
                    length: request.len(),
                })
            }
            _ => None,
        };
        Self {
            classes,
            weights: Weights::new(&spec.classes),
            plain,
        }
    }

    #[inline]
    pub(crate) fn plain(&self) -> Option<&Plain> {
        self.plain.as_ref()
    }

    /// Whether a connection can outlive a request.
    pub(crate) fn keep_alive(&self) -> bool {
        self.classes.iter().any(|class| class.keep_alive)
    }

    pub(crate) fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The next request of a thread.
    #[inline]
    pub(crate) fn draw(&self, keys: &mut KeySource, due: Nanos) -> Draw {
        match self.plain {
            Some(Plain { length, .. }) => Draw {
                key: Key::default(),
                class: 0,
                length,
            },
            None => self.draw_by(keys.deal(due)),
        }
    }

    fn draw_by(&self, key: Key) -> Draw {
        let (class, mut length) = (self.weights.choose(key), 0);
        self.classes[class].write(key, &mut |bytes| length += bytes.len());
        Draw { key, class, length }
    }

    /// Appends a request less its first `skip` bytes, as far as it fits in [`WRITE_BYTES`].
    pub(super) fn append(&self, draw: Draw, mut skip: usize, to: &mut Vec<u8>) {
        self.classes[draw.class].write(draw.key, &mut |bytes| {
            let from = skip.min(bytes.len());
            skip -= from;
            let end = bytes.len().min(from + WRITE_BYTES - to.len());
            to.extend_from_slice(&bytes[from..end]);
        });
    }

    #[inline]
    pub(super) fn class(&self, class: usize) -> &Prepared<'a> {
        &self.classes[class]
    }
}

impl<'a> Prepared<'a> {
    fn new(class: &'a Class, spec: &Spec) -> Self {
        let request = &class.request;
        Self {
            before_path: format!("{} ", request.method),
            path: Text::path(class),
            after_path: request.after_path(&spec.address.host, spec.keep_alive),
            framing: request.framing(),
            body: Text::body(class),
            bodiless: request.is_head(),
            keep_alive: spec.keep_alive && !request.asks_to_close(),
            check: Check::new(&class.expect),
        }
    }

    #[inline]
    fn write(&self, key: Key, out: &mut impl FnMut(&[u8])) {
        out(self.before_path.as_bytes());
        self.path.write(key, out);
        out(self.after_path.as_bytes());
        let mut length = 0;
        self.body.write(key, &mut |bytes| length += bytes.len());
        let body = |out: &mut _| self.body.write(key, out);
        self.framing.write(length, body, out);
    }
}
