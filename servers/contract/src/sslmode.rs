//! What a PostgreSQL URL says about TLS, in libpq's terms. The driver knows only some of them.

use percent_encoding::percent_decode_str;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Mode {
    Disable,
    /// In clear, unless that is refused.
    Allow,
    #[default]
    Prefer,
    Require,
    /// The certificate has to come from a trusted issuer.
    VerifyCa,
    /// It also has to bear the host's name.
    VerifyFull,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Encryption {
    pub mode: Mode,
    /// The file of `sslrootcert`. Unset for the system's roots.
    pub roots: Option<String>,
}

impl Encryption {
    /// Also returns the URL without the parameters that it was read from.
    pub fn of(url: &str) -> (String, Self) {
        // A password may hold a question mark.
        let (user, place) = url.split_at(url.find('@').unwrap_or(0));
        let (place, query) = place.split_once('?').unwrap_or((place, ""));
        let (mut mode, mut least, mut roots) = (None, Mode::Disable, None);
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').unwrap_or_default() {
                ("sslmode", "disable") => mode = Some(Mode::Disable),
                ("sslmode", "allow") => mode = Some(Mode::Allow),
                ("sslmode", "prefer") => mode = Some(Mode::Prefer),
                ("sslmode", "require") | ("ssl", "true") | ("requiressl", "1") => {
                    mode = Some(Mode::Require);
                }
                ("sslmode", "verify-ca") => mode = Some(Mode::VerifyCa),
                ("sslmode", "verify-full") => mode = Some(Mode::VerifyFull),
                ("sslrootcert", "system") => least = Mode::VerifyFull,
                ("sslrootcert", file) => {
                    roots = Some(percent_decode_str(file).decode_utf8_lossy().into())
                }
                ("channel_binding", "require") if least < Mode::Require => {
                    least = Mode::Require;
                    others.push(pair);
                }
                _ => others.push(pair),
            }
        }
        let mode = match mode.unwrap_or_default() {
            Mode::Require if roots.is_some() && least < Mode::VerifyCa => Mode::VerifyCa,
            mode if mode < least => least,
            mode => mode,
        };
        let mark = if others.is_empty() { "" } else { "?" };
        (
            format!("{user}{place}{mark}{}", others.join("&")),
            Self { mode, roots },
        )
    }

    pub fn is_required(&self) -> bool {
        self.mode >= Mode::Require
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_modes_are_libpqs() {
        for (query, mode, roots) in [
            ("a=b", Mode::Prefer, None),
            ("a=b&sslmode=allow", Mode::Allow, None),
            ("ssl=true&a=b", Mode::Require, None),
            (
                "sslmode=require&sslrootcert=%2Fa.pem&a=b",
                Mode::VerifyCa,
                Some("/a.pem"),
            ),
            ("a=b&sslrootcert=system", Mode::VerifyFull, None),
        ] {
            let (rest, read) = Encryption::of(&format!("postgres://u:p?@h/d?{query}"));
            assert_eq!(rest, "postgres://u:p?@h/d?a=b");
            assert_eq!((read.mode, read.roots.as_deref()), (mode, roots), "{query}");
        }
    }
}
