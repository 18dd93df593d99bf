//! The request and its form on the wire.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::require;
use crate::script::write_digits;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn get(path: &str) -> Self {
        Self {
            method: "GET".into(),
            path: path.into(),
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    /// Refuses whatever a server would not read as exactly this one request.
    pub fn validate(&self) -> Result<(), Error> {
        let Self { method, path, .. } = self;
        require(
            is_token(method),
            format!("{method:?} is not an HTTP method: write one word, like GET or POST"),
        )?;
        require(
            method != "CONNECT",
            "the method CONNECT opens a tunnel, which has no reply to time",
        )?;
        require(
            path.starts_with('/') || path == "*",
            format!("the path {path:?} must start with \"/\""),
        )?;
        require(
            path.bytes().all(|byte| byte.is_ascii_graphic()),
            format!(
                "the path {path:?} has a space, a control character or a non-ASCII character: \
                 percent-encode it (a space is %20)"
            ),
        )?;
        for (name, value) in &self.headers {
            require(is_token(name), format!("{name:?} is not a header name"))?;
            require(
                !value.bytes().any(|b| b.is_ascii_control() && b != b'\t'),
                format!("the value of the header {name} has a line break or a control character"),
            )?;
        }
        for name in ["Host", "Content-Length", "Transfer-Encoding"] {
            require(
                self.values(name).count() <= 1,
                format!("the header {name} is given more than once"),
            )?;
        }
        self.validate_framing()
    }

    fn validate_framing(&self) -> Result<(), Error> {
        let length = self.body.len();
        match (
            self.header("Content-Length"),
            self.header("Transfer-Encoding"),
        ) {
            (Some(_), Some(_)) => Err(Error::Invalid(
                "the headers Content-Length and Transfer-Encoding conflict: give at most one"
                    .into(),
            )),
            (Some(given), None) => require(
                given == length.to_string(),
                format!(
                    "the header Content-Length says {given:?} but the body has {length} bytes: \
                     leave it out and it is filled in"
                ),
            ),
            (None, Some(coding)) => require(
                coding.eq_ignore_ascii_case("chunked"),
                format!("the header Transfer-Encoding can only be \"chunked\", not {coding:?}"),
            ),
            (None, None) => Ok(()),
        }
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        let named = self
            .headers
            .iter()
            .filter(|h| h.0.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.trim())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.values(name).next()
    }

    /// Whether the user's own headers end the connection after one reply.
    pub(crate) fn asks_to_close(&self) -> bool {
        let mut options = self.values("Connection").flat_map(|value| value.split(','));
        options.any(|option| option.trim().eq_ignore_ascii_case("close"))
    }

    pub(crate) fn framing(&self) -> BodyFraming {
        if self.header("Transfer-Encoding").is_some() {
            BodyFraming::Chunked
        } else if self.header("Content-Length").is_some() {
            BodyFraming::AsGiven
        } else {
            BodyFraming::usual(&self.method, &self.body)
        }
    }
}

/// How the end of a request's body is made known.
#[derive(Clone, Copy)]
pub(crate) enum BodyFraming {
    AsGiven,
    Length,
    Chunked,
}

impl BodyFraming {
    pub(crate) fn usual(method: &str, body: &[u8]) -> Self {
        match !body.is_empty() || matches!(method, "POST" | "PUT" | "PATCH") {
            true => Self::Length,
            false => Self::AsGiven,
        }
    }

    /// Ends a head whose body has this length.
    #[inline]
    pub(crate) fn end_head(self, length: usize, head: &mut Vec<u8>) {
        if let Self::Length = self {
            head.extend_from_slice(b"Content-Length: ");
            write_digits(length as u64, head);
            head.extend_from_slice(b"\r\n");
        }
        head.extend_from_slice(b"\r\n");
    }

    /// Turns a body into its form on the wire.
    pub(crate) fn wrap(self, body: &mut Vec<u8>) {
        if let Self::Chunked = self {
            if !body.is_empty() {
                body.splice(..0, format!("{:X}\r\n", body.len()).into_bytes());
                body.extend_from_slice(b"\r\n");
            }
            body.extend_from_slice(b"0\r\n\r\n");
        }
    }
}

pub(crate) fn is_token(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Request {
        Request {
            method: method.into(),
            path: path.into(),
            headers: headers.iter().map(|h| (h.0.into(), h.1.into())).collect(),
            body: body.into(),
        }
    }

    #[test]
    fn the_wire_form_frames_the_body_and_respects_given_headers() {
        for (request, keep_alive, wire) in [
            (
                Request::get("/a?b"),
                true,
                "GET /a?b HTTP/1.1\r\nHost: h\r\n\r\n",
            ),
            (
                request("POST", "/", &[("host", "x")], ""),
                false,
                "POST / HTTP/1.1\r\nhost: x\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
            ),
            (
                request("PUT", "/", &[("Transfer-Encoding", "chunked")], "abc"),
                true,
                "PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n",
            ),
        ] {
            request.validate().unwrap();
            let message = crate::script::message_of(&request, "h", keep_alive);
            assert_eq!([message.head, message.body].concat(), wire.as_bytes());
        }
    }

    #[test]
    fn a_bad_request_names_the_cause() {
        let both = [("Content-Length", "0"), ("transfer-encoding", "chunked")];
        for (request, cause) in [
            (request("GE T", "/", &[], ""), "not an HTTP method"),
            (request("CONNECT", "/", &[], ""), "tunnel"),
            (Request::get("get"), "must start with"),
            (Request::get("/a b"), "percent-encode"),
            (request("GET", "/", &[("A B", "c")], ""), "header name"),
            (request("GET", "/", &[("A", "b\r\nC: d")], ""), "line break"),
            (
                request("GET", "/", &[("Host", "a"), ("HOST", "b")], ""),
                "once",
            ),
            (
                request("PUT", "/", &[("Content-Length", "2")], "abc"),
                "3 bytes",
            ),
            (request("PUT", "/", &both, ""), "conflict"),
        ] {
            let message = request.validate().unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
