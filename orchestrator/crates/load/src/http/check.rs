//! Judges a reply against what was expected, without keeping its body.

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::{Compression, Decoder};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Expect {
    /// `None` accepts any 2xx.
    pub status: Option<u16>,
    pub body: Option<Vec<u8>>,
    pub body_contains: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Checked {
    Ok,
    BadStatus,
    BadBody,
    /// The body had to be checked, and its compression could not be undone.
    Undecoded,
}

/// An [`Expect`] made ready for use.
pub(super) struct Check {
    status: Option<u16>,
    body: Option<Vec<u8>>,
    needle: Option<Finder<'static>>,
}

/// How far one reply has got with a [`Check`].
#[derive(Default)]
pub(super) struct Progress {
    matched: usize,
    differs: bool,
    found: bool,
    /// The end of the body so far, where the needle may have begun.
    tail: Vec<u8>,
    /// Only while a compressed body is being checked.
    decoder: Option<Box<Decoder>>,
}

impl Check {
    pub(crate) fn new(expect: &Expect) -> Self {
        let needle = expect.body_contains.as_ref().filter(|n| !n.is_empty());
        Self {
            status: expect.status,
            body: expect.body.clone(),
            needle: needle.map(|needle| Finder::new(needle).into_owned()),
        }
    }

    #[inline]
    pub(crate) fn feed(
        &self,
        progress: &mut Progress,
        compression: Option<Compression>,
        piece: &[u8],
    ) {
        match compression {
            None => self.compare(progress, piece),
            Some(_) if self.body.is_none() && self.needle.is_none() => {}
            Some(compression) => self.decode(progress, compression, piece),
        }
    }

    #[cold]
    fn decode(&self, progress: &mut Progress, compression: Compression, piece: &[u8]) {
        if let Some(&first) = piece.first() {
            let begun = progress.decoder.take();
            let mut decoder = begun.unwrap_or_else(|| Decoder::new(compression, first).into());
            decoder.feed(piece, &mut |plain| self.compare(progress, plain));
            progress.decoder = Some(decoder);
        }
    }

    #[inline]
    fn compare(&self, progress: &mut Progress, piece: &[u8]) {
        if let Some(body) = &self.body {
            if body[progress.matched..].starts_with(piece) {
                progress.matched += piece.len();
            } else {
                progress.differs = true;
            }
        }
        if let Some(needle) = &self.needle
            && !progress.found
        {
            progress.found = search(needle, &mut progress.tail, piece);
        }
    }

    /// Leaves `progress` ready for the next reply. A status that `is_recorded` is as good as a 2xx.
    #[inline]
    pub(crate) fn judge(&self, progress: &mut Progress, status: u16, is_recorded: bool) -> Checked {
        let decoder = progress.decoder.take();
        let is_decoded =
            decoder.is_none_or(|mut it| it.finish(&mut |plain| self.compare(progress, plain)));
        let status_fits = (self.status).map_or(status / 100 == 2 || is_recorded, |it| it == status);
        let equal = |body: &Vec<u8>| !progress.differs && progress.matched == body.len();
        let body_fits =
            self.body.as_ref().is_none_or(equal) && (self.needle.is_none() || progress.found);
        progress.reset();
        match (status_fits, body_fits) {
            (true, _) if !is_decoded => Checked::Undecoded,
            (true, true) => Checked::Ok,
            (true, false) => Checked::BadBody,
            (false, _) => Checked::BadStatus,
        }
    }
}

impl Progress {
    #[inline]
    pub(crate) fn reset(&mut self) {
        (self.matched, self.differs, self.found) = (0, false, false);
        self.tail.clear();
        self.decoder = None;
    }
}

fn search(needle: &Finder, tail: &mut Vec<u8>, piece: &[u8]) -> bool {
    if needle.find(piece).is_some() {
        return true;
    }
    let overlap = needle.needle().len() - 1;
    tail.extend_from_slice(&piece[..overlap.min(piece.len())]);
    let found = needle.find(tail).is_some();
    if piece.len() > overlap {
        piece[piece.len() - overlap..].clone_into(tail);
    } else {
        tail.drain(..tail.len().saturating_sub(overlap));
    }
    found
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_body_in_pieces_is_judged_as_it_would_be_whole() {
        let mut rng = SmallRng::seed_from_u64(1);
        let mut progress = Progress::default();
        let mut passed = 0;
        for _ in 0..50_000 {
            let mut text = |most| -> Vec<u8> {
                let length = rng.random_range(0..=most);
                (0..length).map(|_| rng.random_range(b'a'..=b'b')).collect()
            };
            let (body, other) = (text(12), text(5));
            let mut expect = Expect::default();
            let fits = if rng.random() {
                expect.body_contains = Some(other.clone());
                other.is_empty() || body.windows(other.len()).any(|window| window == other)
            } else {
                expect.body = Some(other.clone());
                body == other
            };
            let check = Check::new(&expect);
            for piece in body.chunks(rng.random_range(1..8)) {
                check.feed(&mut progress, None, piece);
            }
            let ok = check.judge(&mut progress, 200, false) == Checked::Ok;
            assert_eq!(ok, fits, "{body:?} against {expect:?}");
            passed += u32::from(ok);
        }
        assert!(passed > 5_000);
    }
}
