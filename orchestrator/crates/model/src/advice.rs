//! The likely cause of a request that went wrong, for the errors of `load` and of a trial.

use photofinish_load::{Failure, Stats};

/// The statuses with which a server, or a proxy before it, says that it is not ready yet.
pub fn means_not_yet(status: u16) -> bool {
    matches!(status, 425 | 429 | 502..=504)
}

pub fn of_status(status: u16) -> Option<&'static str> {
    Some(match status {
        101 | 426 => "The server wants another protocol here, and no connection is upgraded",
        301..=303 | 307 | 308 => {
            "Ask for the place that it leads to, or expect that status. Only a step with \
             `follow_redirects` follows it"
        }
        400 | 422 => {
            "The server may want another body, or a Content-Type or Host header, or this port may \
             be for TLS"
        }
        401 | 403 | 407 => "The server wants credentials, such as an Authorization header",
        404 => "Check the path, and the Host header if the server has several sites",
        405 | 501 => "The server does not take this method on this path",
        411 | 415 => "The server wants a body with the right Content-Type header",
        429 => "The server limits its rate: lift that limit, or send less",
        502..=504 => "The server is still starting or is overloaded, or what it calls is down",
        _ => return None,
    })
}

pub fn of_failure(failure: Failure) -> Option<&'static str> {
    Some(match failure {
        Failure::Refused => "Nothing listens on that address and port",
        Failure::NoPorts => {
            "This machine has no free port, which is no fault of the server. Closed connections \
             hold theirs for a minute, also those of an earlier trial or run: use keep-alive, set \
             net.ipv4.tcp_tw_reuse=1, or widen net.ipv4.ip_local_port_range"
        }
        Failure::NoDescriptors => "Raise the limit on open files with `ulimit -n`",
        Failure::NotHttp => {
            "The port may be for TLS or HTTP/2 alone, or for no HTTP at all: try https:// or \
             --http2 (in a matrix, `tls` or `protocol`)"
        }
        Failure::Closed | Failure::Reset => {
            "The server drops the request: its handler may crash, or the port may be for TLS or \
             HTTP/2 alone"
        }
        Failure::Login => "Check the login's requests and the accounts that they use",
        Failure::Redirects => "The redirects may lead in a circle, as they do if a login is lost",
        Failure::NotTls => "Use http:// for this port (in a matrix, `tls = false`)",
        Failure::ClosedInHandshake => {
            "The port may not be for TLS or HTTP/2, or the server may not know the name that was \
             asked for"
        }
        Failure::TlsRefused => {
            "The server may not know the name that was asked for: give it with --sni (in a matrix, \
             `sni`). Or it has no TLS 1.2 or 1.3 with ECDHE and AES-GCM or ChaCha20"
        }
        Failure::UnknownIssuer => {
            "Give the server's certificate or its issuer's with --ca FILE, or skip the check with \
             --insecure (in a matrix, `ca` or `insecure`)"
        }
        Failure::WrongName => {
            "Ask for one of its subject alternative names with --sni NAME, or skip the check with \
             --insecure (in a matrix, `sni` or `insecure`)"
        }
        Failure::Expired | Failure::BadCertificate => {
            "Check this machine's clock, make a new certificate, or skip the check with --insecure \
             (in a matrix, `insecure`)"
        }
        Failure::ClientCertificate => "None can be sent: load a port that does not ask for one",
        Failure::NotHttp2 => {
            "Turn HTTP/2 on in the server, or leave out --http2 (in a matrix, `protocol`). There \
             is no fallback"
        }
        Failure::OnlyHttp2 => "Add --http2 (in a matrix, `protocol = \"http2\"`)",
        Failure::StreamReset | Failure::WentAway => "The server's log should say why",
        Failure::CutShort | Failure::BadLength => {
            "The server's Content-Length may be wrong, or its handler may crash halfway"
        }
        _ => return None,
    })
}

/// For a load in which no request was ok: the cause of most of its errors, if they have one.
pub fn of_errors(stats: &Stats) -> Option<&'static str> {
    let is_most = |count: &u64| 2 * count > stats.requests.errors();
    let status = stats.bad_statuses.iter().find(|(_, count)| is_most(count));
    let is_common = |it: &Failure| stats.failures.get(it.name()).is_some_and(is_most);
    match status {
        Some((status, _)) => of_status(status.parse().ok()?),
        None => of_failure(Failure::ALL.into_iter().find(is_common)?),
    }
}

/// What was seen, and then any advice as a sentence of its own.
pub fn join(seen: impl Into<String>, advice: Option<impl AsRef<str>>) -> String {
    let seen = seen.into();
    match advice {
        Some(advice) => format!("{seen}. {}", advice.as_ref()),
        None => seen,
    }
}
