//! A keep-alive HTTP client that hides nothing.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use photofinish_contract::{Status, right_answer};

pub struct Client(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let found = headers.find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    pub fn parts(&self) -> (u16, &str) {
        (self.status, &self.body)
    }

    #[track_caller]
    pub fn assert_right(&self, method: &str, target: &str) {
        let right = right_answer(method, target);
        let start: String = self.body.chars().take(80).collect();
        let seen = format!("{method} {target} gave {start:?}");
        assert_eq!(self.status, right.status, "{seen}");
        assert_eq!(
            self.header("content-type"),
            Some(right.content_type),
            "{seen}"
        );
        assert!(
            right.body.is_none_or(|body| body == self.body.as_bytes()),
            "{seen}"
        );
    }
}

impl Client {
    pub fn connect(address: SocketAddr) -> Client {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        Client(BufReader::new(stream))
    }

    pub fn address(&self) -> SocketAddr {
        self.0.get_ref().local_addr().unwrap()
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Sends a GET and doesn't wait.
    pub fn send(&mut self, target: &str) {
        self.write(request("GET", target));
    }

    /// Sends a method and target, such as `POST /a`, with a body.
    pub fn send_with(&mut self, request: &str, body: &str) {
        let length = body.len();
        self.write(format!(
            "{request} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n\r\n{body}"
        ));
    }

    pub fn call(&mut self, request: &str, body: &str) -> Response {
        self.send_with(request, body);
        self.receive()
    }

    pub fn get(&mut self, target: &str) -> Response {
        self.send(target);
        self.receive()
    }

    /// Gets `target`, and requires the right answer.
    #[track_caller]
    pub fn check(&mut self, target: &str) {
        self.get(target).assert_right("GET", target);
    }

    pub fn status(&mut self) -> Status {
        serde_json::from_str(&self.get("/status").body).unwrap()
    }

    pub fn receive(&mut self) -> Response {
        let mut response = self.receive_head();
        let length = response.header("content-length").expect("a Content-Length");
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        response.body = String::from_utf8(body).unwrap();
        response
    }

    pub fn receive_head(&mut self) -> Response {
        let mut lines = (&mut self.0).lines().map(Result::unwrap);
        let first = lines.next().expect("the server closed the connection");
        let rest = first.strip_prefix("HTTP/1.1 ");
        let rest = rest.unwrap_or_else(|| panic!("{first:?} is not a status line"));
        let headers = lines.take_while(|line| !line.is_empty()).map(|line| {
            let (name, value) = line.split_once(": ").unwrap();
            (name.to_owned(), value.to_owned())
        });
        Response {
            status: rest[..3].parse().unwrap(),
            headers: headers.collect(),
            body: String::new(),
        }
    }
}

pub fn request(method: &str, target: &str) -> String {
    format!("{method} {target} HTTP/1.1\r\nHost: test\r\n\r\n")
}
