//! Where each of a thread's users stands in the journey, and what each has learnt on the way.

use super::capture::{Finder, SEARCHED_BYTES};
use super::cookies::Jar;
use super::template::Changes;
use super::values::Picker;
use super::{Key, KeySource, Templates, redirect};
use crate::http::{Buffers, Checked, Completion, Kept, Message, header, headers};
use crate::share::Share;
use crate::{Class, Nanos, Spec};

const MAX_REDIRECTS: u8 = 10;

pub(crate) struct Journeys<'a> {
    templates: &'a Templates<'a>,
    /// The classes below this are steps, and the rest are the login.
    steps: usize,
    users: Vec<User>,
    /// For each class, each of its captures with the place of its name.
    finders: Vec<Vec<(usize, Finder<'a>)>>,
    picker: Picker,
    keys: KeySource,
    /// The sources that are drawn anew for each journey. Those that the login uses are drawn once
    /// for each user, so that a step speaks of the account that is logged in.
    redrawn: Vec<usize>,
    cookie_line: Vec<u8>,
}

#[derive(Default)]
struct User {
    step: usize,
    /// The class of the login's next request, until the user is logged in.
    login: Option<usize>,
    /// Whether the step has met a 401 already.
    has_retried: bool,
    /// Those that the request has followed, and whether one of them made it a GET.
    redirects: u8,
    is_get: bool,
    /// Of the request that went out last.
    target: Vec<u8>,
    picks: Box<[u64]>,
    captured: Box<[Vec<u8>]>,
    jar: Jar,
}

/// What a reply means for its user.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sequel {
    /// The request is over, well or badly, as the reply's verdict says.
    Judged,
    /// It is over, and the capture at this place in its class found nothing.
    Uncaptured(usize),
    TooManyRedirects,
    /// It goes on at another path.
    Redirected,
    /// It goes on once the user has logged in again.
    LoggedOut,
}

impl<'a> Journeys<'a> {
    /// `opens` is when the window does.
    pub(crate) fn new(
        spec: &Spec,
        templates: &'a Templates<'a>,
        share: Share,
        opens: Nanos,
    ) -> Self {
        let (steps, sources) = (spec.classes.len(), &templates.sources);
        let (of_steps, of_login) = templates.classes.split_at(steps);
        let is_in_login = |at: &usize| of_login.iter().any(|it| it.sources.contains(at));
        let is_used =
            |at: &usize| is_in_login(at) || of_steps.iter().any(|it| it.sources.contains(at));
        let (kept, redrawn): (Vec<_>, Vec<_>) =
            (0..sources.len()).filter(is_used).partition(is_in_login);
        let mut picker = Picker::new(sources, share);
        let user = |id: usize| {
            let mut picks = vec![0; sources.len()];
            let key = Key::new(!spec.seed).nth(share.turn(id as u64));
            picker.pick(sources, &kept, key, id, &mut picks);
            User {
                login: (!of_login.is_empty()).then_some(steps),
                picks: picks.into(),
                captured: vec![Vec::new(); templates.captured.len()].into(),
                ..User::default()
            }
        };
        let finders = |class: &'a Class| {
            let finders = class.captures.iter().filter_map(|capture| {
                let place = templates.captured.iter().position(|it| *it == capture.name);
                place.zip(Finder::new(&capture.from).ok())
            });
            finders.collect()
        };
        Self {
            templates,
            steps,
            users: (0..share.connections()).map(user).collect(),
            finders: templates
                .classes
                .iter()
                .map(|it| finders(it.class))
                .collect(),
            picker,
            keys: KeySource::new(spec.seed, share, opens),
            redrawn,
            cookie_line: Vec::new(),
        }
    }

    /// How much of a reply's body a class needs.
    pub(crate) fn keeps(class: &Class) -> usize {
        SEARCHED_BYTES * usize::from(class.captures.iter().any(|it| it.reads_body()))
    }

    pub(crate) fn restart(&mut self, keys: KeySource) {
        self.keys = keys;
    }

    pub(crate) fn is_logged_in(&self, id: usize) -> bool {
        self.users[id].login.is_none()
    }

    /// The step that the user is at, or will be at once logged in.
    pub(crate) fn step(&self, id: usize) -> usize {
        self.users[id].step
    }

    /// That of the user's next request.
    #[inline]
    pub(crate) fn class(&self, id: usize) -> usize {
        self.users[id].login.unwrap_or(self.users[id].step)
    }

    /// Draws the values of a new journey.
    #[inline]
    pub(crate) fn begin(&mut self, id: usize, due: Nanos) {
        let (key, picks) = (self.keys.deal(due), &mut self.users[id].picks);
        (self.picker).pick(&self.templates.sources, &self.redrawn, key, id, picks);
    }

    #[inline]
    pub(crate) fn message(&mut self, id: usize, now: Nanos, buffers: &mut Buffers) -> Message<'a> {
        let template = &self.templates.classes[self.class(id)];
        let (user, line) = (&mut self.users[id], &mut self.cookie_line);
        let fill = self.templates.fill(&user.picks, &user.captured);
        if user.redirects == 0 {
            user.target.clear();
            template.path.write(&fill, &mut user.target);
        }
        line.clear();
        line.extend_from_slice(b"Cookie: ");
        let start = line.len();
        template.cookie.write(&fill, line);
        user.jar.write(&user.target, now, start, line);
        match line.len() > start {
            true => line.extend_from_slice(b"\r\n"),
            false => line.clear(),
        }
        let changes = Changes {
            method: user.is_get.then_some("GET"),
            path: Some([&user.target, &[]]),
            more_headers: line,
            body: user.is_get.then_some(&[]),
            drops_content_type: user.is_get,
            recorded_status: 0,
        };
        template.message(&fill, &changes, buffers)
    }

    /// If the request is over, [`Self::ended`] has to follow.
    #[inline]
    pub(crate) fn replied(&mut self, id: usize, reply: &mut Completion, now: Nanos) -> Sequel {
        let (class, has_login) = (self.class(id), self.templates.classes.len() > self.steps);
        let (user, given) = (&mut self.users[id], self.templates.classes[class].class);
        let kept = reply.kept.as_mut().expect("a journey keeps its replies");
        for (name, value) in headers(&kept.headers) {
            if name.eq_ignore_ascii_case(b"set-cookie") {
                user.jar.set(value, &user.target, now);
            }
        }
        match (reply.verdict, reply.status) {
            (Checked::Ok, _) => user.capture(&mut self.finders[class], kept),
            (Checked::BadStatus, 301..=303 | 307 | 308) if given.follows_redirects => {
                user.redirect(reply.status, &given.request.method, kept)
            }
            (Checked::BadStatus, 401) if has_login && user.login.is_none() && !user.has_retried => {
                (user.login, user.has_retried) = (Some(self.steps), true);
                (user.redirects, user.is_get) = (0, false);
                Sequel::LoggedOut
            }
            _ => Sequel::Judged,
        }
    }

    /// Moves on from a request that is over. After a bad one the journey starts anew, and so does
    /// the login if the request was a part of that.
    #[inline]
    pub(crate) fn ended(&mut self, id: usize, is_ok: bool) {
        let (user, classes) = (&mut self.users[id], self.templates.classes.len());
        (user.redirects, user.is_get) = (0, false);
        match (user.login, is_ok) {
            (Some(class), true) => user.login = Some(class + 1).filter(|&next| next < classes),
            (None, true) => (user.step, user.has_retried) = ((user.step + 1) % self.steps, false),
            (login, false) => {
                (user.step, user.has_retried) = (0, false);
                user.login = login.map(|_| self.steps);
            }
        }
    }

    /// All that the user has been given, which must not be shown.
    pub(crate) fn secrets(&self, id: usize) -> impl Iterator<Item = &[u8]> {
        let user = &self.users[id];
        user.captured
            .iter()
            .map(|it| &it[..])
            .chain(user.jar.values())
    }
}

impl User {
    #[inline]
    fn capture(&mut self, finders: &mut [(usize, Finder)], reply: &mut Kept) -> Sequel {
        for (at, (place, finder)) in finders.iter_mut().enumerate() {
            // The old value stays if there is no new one, since the login may have given it.
            let value = &mut self.captured[*place];
            let old = value.len();
            if finder.find(reply, &self.jar, value).is_none() {
                return Sequel::Uncaptured(at);
            }
            value.drain(..old);
        }
        Sequel::Judged
    }

    fn redirect(&mut self, status: u16, method: &str, reply: &Kept) -> Sequel {
        let Some(location) = header(&reply.headers, "location") else {
            return Sequel::Judged;
        };
        if self.redirects == MAX_REDIRECTS {
            return Sequel::TooManyRedirects;
        }
        // As browsers do.
        self.is_get |= (status == 303 && method != "HEAD") || (status < 303 && method == "POST");
        self.redirects += 1;
        redirect::follow(&mut self.target, location);
        Sequel::Redirected
    }
}
