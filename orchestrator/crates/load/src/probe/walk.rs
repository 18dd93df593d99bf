//! Takes the first user through a journey once, and shows what each request got.

use memchr::memmem;

use super::{MAX_KEPT_BYTES, Reply, ask, dial};
use crate::driver::Prepared;
use crate::http::{Checked, Rule};
use crate::protocol::Workspace;
use crate::script::{Journeys, Sequel};
use crate::share::Share;
use crate::{Error, Failure, Spec};

/// One request of the login, or one step.
#[derive(Debug)]
pub struct Walked {
    /// Its place in [`Spec::all_classes`].
    pub class: usize,
    /// The last, after any redirects. What the user has captured is replaced with `***`.
    pub reply: Result<Reply, Error>,
    pub is_ok: bool,
    /// The place, in its class, of a capture that found nothing.
    pub uncaptured: Option<usize>,
}

/// It ends after the last step, or with the first request that is not ok.
pub fn walk(spec: &Spec) -> Result<Vec<Walked>, Error> {
    spec.validate()?;
    let prepared = Prepared::new(spec)?;
    let rule = |class| Rule::new(class, true, Some(MAX_KEPT_BYTES));
    let mut workspace = Workspace::new(spec.all_classes().map(rule).collect(), 1);
    let mut user = Journeys::new(spec, &prepared.templates, Share::ALONE, 0);
    let (dial, mut walked) = (dial(&spec.address, &prepared.transport), Vec::new());
    user.begin(0, 0);
    loop {
        let class = user.class(0);
        let message = user.message(0, 0, &mut workspace.context.buffers);
        let mut reply = ask(
            dial,
            class,
            message.into_owned(),
            &mut workspace,
            spec.timeout,
        );
        let sequel = reply.as_mut().ok().map(|it| user.replied(0, it, 0));
        let is_ok = sequel == Some(Sequel::Judged)
            && reply.as_ref().is_ok_and(|it| it.verdict == Checked::Ok);
        let mut uncaptured = None;
        match sequel {
            Some(Sequel::Redirected | Sequel::LoggedOut) => continue,
            Some(Sequel::TooManyRedirects) => reply = Err(Error::Failed(Failure::Redirects)),
            Some(Sequel::Uncaptured(capture)) => uncaptured = Some(capture),
            Some(Sequel::Judged) | None => {}
        }
        walked.push(Walked {
            class,
            reply: reply.map(|it| without(user.secrets(0), Reply::of(it))),
            is_ok,
            uncaptured,
        });
        user.ended(0, is_ok);
        if !is_ok || class + 1 == spec.classes.len() {
            return Ok(walked);
        }
    }
}

fn without<'s>(secrets: impl Iterator<Item = &'s [u8]>, mut reply: Reply) -> Reply {
    for secret in secrets.filter(|secret| !secret.is_empty()) {
        reply.body = hidden(&reply.body, secret);
        let hide = |text: String| String::from_utf8_lossy(&hidden(text.as_bytes(), secret)).into();
        reply.location = reply.location.map(hide);
    }
    reply
}

/// A short value is hidden only where it stands alone, or an id of 1 would garble every number.
fn hidden(text: &[u8], secret: &[u8]) -> Vec<u8> {
    let is_word = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
    let (mut out, mut done) = (Vec::new(), 0);
    for at in memmem::find_iter(text, secret) {
        if secret.len() >= 8 || !(is_word(at.wrapping_sub(1)) || is_word(at + secret.len())) {
            out.extend(text[done..at].iter().chain(b"***"));
            done = at + secret.len();
        }
    }
    [&out, &text[done..]].concat()
}
