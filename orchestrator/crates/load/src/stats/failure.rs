//! The ways in which a request fails.

use std::fmt;

use rustix::io::Errno;

macro_rules! failures {
    ($($variant:ident $name:literal,)+) => {
        /// Why a request got no complete reply, other than by timing out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Failure {
            $($variant,)+
        }

        impl Failure {
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];

            /// The key in [`crate::Stats::failures`], and so part of the saved format.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

failures! {
    Refused "connection refused",
    Unreachable "host unreachable",
    NoPorts "no local port or address",
    NoDescriptors "too many open files",
    Reset "connection reset",
    Closed "closed without a reply",
    CutShort "reply cut short",
    NotHttp "reply is not HTTP/1.x",
    BadHead "malformed headers",
    HeadTooLarge "headers too large",
    BadLength "bad Content-Length",
    BadChunk "malformed chunk",
    Socket "other socket error",

    Login "login failed",
    Redirects "too many redirects",

    NotTls "server does not speak TLS",
    ClosedInHandshake "closed in the handshake",
    TlsRefused "TLS handshake refused",
    UnknownIssuer "certificate from an unknown issuer",
    WrongName "certificate for another name",
    Expired "certificate expired or not yet valid",
    BadCertificate "invalid certificate",
    ClientCertificate "client certificate required",
    BadRecord "TLS error",

    NotHttp2 "server does not speak HTTP/2",
    OnlyHttp2 "server does not offer HTTP/1.1",
    BadFrame "HTTP/2 protocol broken",
    BadCompression "malformed HPACK",
    Flood "flood of HTTP/2 frames",
    StreamReset "stream reset by the server",
    WentAway "GOAWAY with an error",
}

impl Failure {
    /// Whether it shows that the server cannot be spoken to as asked, however often that is tried.
    pub fn is_mismatch(self) -> bool {
        use Failure::*;
        matches!(
            self,
            NotTls | TlsRefused | UnknownIssuer | WrongName | Expired | BadCertificate
        ) || matches!(self, ClientCertificate | NotHttp2 | OnlyHttp2)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Self {
        match errno {
            Errno::CONNREFUSED => Self::Refused,
            Errno::HOSTUNREACH | Errno::NETUNREACH | Errno::NETDOWN | Errno::TIMEDOUT => {
                Self::Unreachable
            }
            Errno::ADDRNOTAVAIL | Errno::ADDRINUSE | Errno::AFNOSUPPORT => Self::NoPorts,
            Errno::MFILE | Errno::NFILE => Self::NoDescriptors,
            Errno::CONNRESET | Errno::CONNABORTED | Errno::PIPE => Self::Reset,
            _ => Self::Socket,
        }
    }
}
