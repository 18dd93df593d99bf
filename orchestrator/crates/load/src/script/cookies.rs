//! One user's cookies (RFC 6265). All requests go to one server, so `Domain` and `Secure` are moot.

use std::time::SystemTime;

use crate::{NEVER, Nanos, SECOND, nanos};

/// What a browser has to keep for one site. The oldest cookie makes way.
const MAX_COOKIES: usize = 50;
const MAX_COOKIE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Jar(Vec<Cookie>);

#[derive(Default)]
struct Cookie {
    name: Vec<u8>,
    value: Vec<u8>,
    path: Vec<u8>,
    expires: Nanos,
}

impl Jar {
    /// Takes a `Set-Cookie` header of the reply to `target`.
    pub(super) fn set(&mut self, header: &[u8], target: &[u8], now: Nanos) {
        let mut parts = header.split(|&byte| byte == b';');
        let Some((name @ [_, ..], value)) = parts.next().and_then(pair) else {
            return;
        };
        let is_unsafe = |text: &[u8]| text.iter().any(u8::is_ascii_control);
        if name.len() + value.len() > MAX_COOKIE_BYTES || is_unsafe(name) || is_unsafe(value) {
            return;
        }
        let own = without_query(target);
        let mut path = &own[..memchr::memrchr(b'/', own)
            .unwrap_or(0)
            .max(1)
            .min(own.len())];
        let (mut max_age, mut until) = (None, None);
        for (key, text) in parts.filter_map(pair) {
            let is = |name: &str| key.eq_ignore_ascii_case(name.as_bytes());
            if is("path") && text.starts_with(b"/") {
                path = text;
            } else if is("max-age") {
                max_age = lifetime_of_age(text);
            } else if is("expires") {
                until = Some(text);
            }
        }
        let lifetime = max_age.or_else(|| lifetime_of_date(until?));
        let at = self
            .0
            .iter()
            .position(|it| it.name == name && it.path == path);
        let at = at.unwrap_or_else(|| {
            self.0.retain(|it| it.expires > now);
            if self.0.len() == MAX_COOKIES {
                self.0.remove(0);
            }
            // The longest path goes first.
            let at = self.0.partition_point(|it| it.path.len() >= path.len());
            let (name, path) = (name.into(), path.into());
            let cookie = Cookie {
                name,
                path,
                ..Cookie::default()
            };
            self.0.insert(at, cookie);
            at
        });
        value.clone_into(&mut self.0[at].value);
        self.0[at].expires = now.saturating_add(lifetime.unwrap_or(NEVER));
        if lifetime == Some(0) {
            self.0.remove(at);
        }
    }

    pub(super) fn value(&self, name: &[u8]) -> Option<&[u8]> {
        Some(&self.0.iter().find(|it| it.name == name)?.value)
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|it| &it.value[..])
    }

    /// Adds those that go with `target` to the value of a `Cookie` header, which begins at `start`.
    #[inline]
    pub(super) fn write(&self, target: &[u8], now: Nanos, start: usize, out: &mut Vec<u8>) {
        for cookie in self.0.iter().filter(|it| it.expires > now) {
            let rest = without_query(target).strip_prefix(&cookie.path[..]);
            if rest
                .is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || cookie.path.ends_with(b"/"))
            {
                if out.len() > start {
                    out.extend_from_slice(b"; ");
                }
                out.extend(cookie.name.iter().chain(b"=").chain(&cookie.value));
            }
        }
    }
}

fn pair(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, value) = text.split_at(memchr::memchr(b'=', text)?);
    Some((name.trim_ascii(), value[1..].trim_ascii()))
}

pub(super) fn without_query(target: &[u8]) -> &[u8] {
    &target[..memchr::memchr(b'?', target).unwrap_or(target.len())]
}

fn lifetime_of_age(text: &[u8]) -> Option<Nanos> {
    let seconds: i64 = str::from_utf8(text).ok()?.parse().ok()?;
    Some((seconds.max(0) as u64).saturating_mul(SECOND))
}

fn lifetime_of_date(text: &[u8]) -> Option<Nanos> {
    let text = str::from_utf8(text).ok()?;
    // Many servers write the day as 01-Jan-1970.
    let date =
        httpdate::parse_http_date(text).or(httpdate::parse_http_date(&text.replace('-', " ")));
    Some(
        date.ok()?
            .duration_since(SystemTime::now())
            .map_or(0, nanos),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_with_its_paths_for_as_long_as_it_lives() {
        let mut jar = Jar::default();
        for header in [
            "all=1; Path=/; Secure; Domain=elsewhere",
            "near=2",
            "brief=3; path=/; Max-Age=5; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
            "gone=4; Path=/",
            "gone=; Path=/; expires=Thu, 01-Jan-1970 00:00:01 GMT",
            "all=5; Path=/",
            "bad=a\x01b; Path=/",
        ] {
            jar.set(header.as_bytes(), b"/shop/login?next=/a/b", 0);
        }
        let sent = |target: &str, now| {
            let mut out = Vec::new();
            jar.write(target.as_bytes(), now, 0, &mut out);
            String::from_utf8(out).unwrap()
        };
        assert_eq!(sent("/shop?x", 0), "near=2; all=5; brief=3");
        assert_eq!(sent("/shopping", 5 * SECOND), "all=5");
    }

    #[test]
    fn a_server_cannot_fill_the_memory() {
        let mut jar = Jar::default();
        (0..999).for_each(|n| jar.set(format!("c{n}=1").as_bytes(), b"/", 0));
        assert_eq!(jar.values().count(), MAX_COOKIES);
        assert!(jar.value(b"c998").is_some());
    }
}
