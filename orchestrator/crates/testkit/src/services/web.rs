//! Web servers that we did not write, each with a log to check our counts against.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use tempfile::TempDir;

use super::{Port, command, end, own_folder, program, wait_until};

/// A self-signed certificate and its P-256 key, as PEM files that anybody can read.
pub struct Certificate {
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl Certificate {
    pub fn write(folder: &Path, names: &[&str]) -> Certificate {
        let names = Vec::from_iter(names.iter().map(|name| name.to_string()));
        let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let made = rcgen::CertificateParams::new(names).unwrap();
        let (cert, key) = (folder.join("cert.pem"), folder.join("key.pem"));
        fs::write(&cert, made.self_signed(&pair).unwrap().pem()).unwrap();
        fs::write(&key, pair.serialize_pem()).unwrap();
        Certificate { cert, key }
    }
}

/// Answers `/get` with `ok`, and serves the files given to [`WebServer::put`].
pub struct WebServer {
    /// For `localhost` and 127.0.0.1.
    pub certificate: Certificate,
    folder: TempDir,
    /// For HTTP/1.1 in clear, HTTP/2 in clear, and TLS.
    ports: [Port; 3],
    processes: Vec<Option<Child>>,
}

impl WebServer {
    /// One worker, with `settings` added to the server's block. It also answers `/login` and
    /// `/orders` with JSON. `access_log log lines;` among the settings turns its log on.
    pub fn nginx(settings: &str) -> WebServer {
        let mut server = WebServer::prepare();
        let [http1, http2, tls] = server.addresses();
        let config = format!(
            r#"daemon off; master_process off; pid pid; error_log stderr error;
            events {{ worker_connections 11000; }}
            http {{
                log_format lines '$server_protocol $ssl_protocol $ssl_session_reused $status $request';
                access_log off;
                client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
                uwsgi_temp_path t; scgi_temp_path t;
                ssl_protocols TLSv1.2 TLSv1.3;
                server {{
                    listen {http1} backlog=16384; listen {http2} http2; listen {tls} ssl http2;
                    ssl_certificate cert.pem; ssl_certificate_key key.pem;
                    root www;
                    location = /get {{ return 200 ok; }}
                    location = /login {{ return 200 '{{"token": "$request_id"}}'; }}
                    location = /orders {{ return 200 '{{"id": $connection_requests, "item": 7}}'; }}
                    {settings}
                }}
            }}"#
        );
        fs::write(server.path("nginx.conf"), config).unwrap();
        let mut nginx = command(program("nginx"));
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        server.spawn(nginx.arg(server.path("")));
        server.wait_for(&[http1, http2, tls])
    }

    pub fn h2o() -> WebServer {
        let mut server = WebServer::prepare();
        let [http1, http2, tls] = server.addresses().map(|address| address.port());
        let config = format!(
            "listen: {{host: 127.0.0.1, port: {http1}}}\n\
             listen: {{host: 127.0.0.1, port: {http2}}}\n\
             listen: {{host: 127.0.0.1, port: {tls}, \
                 ssl: {{certificate-file: cert.pem, key-file: key.pem, ocsp-update-interval: 0}}}}\n\
             num-threads: 1\n\
             access-log: {{path: log, format: '%H %s %r'}}\n\
             hosts: {{default: {{paths: {{/: {{file.dir: www}}}}}}}}\n"
        );
        fs::write(server.path("h2o.conf"), config).unwrap();
        server.spawn(command(program("h2o")).args(["-c", "h2o.conf"]));
        let addresses = server.addresses();
        server.wait_for(&addresses)
    }

    /// HTTP/2 only. Its log has a line for each frame and each header.
    pub fn nghttpd(flags: &[&str]) -> WebServer {
        let mut server = WebServer::prepare();
        let [_, http2, tls] = server.addresses();
        for (address, last) in [(http2, &["--no-tls"][..]), (tls, &["key.pem", "cert.pem"])] {
            let mut nghttpd = command(program("nghttpd"));
            nghttpd.args(["-v", "-a", "127.0.0.1", "-d", "www"]);
            nghttpd.args(flags).arg(address.port().to_string());
            server.spawn(nghttpd.args(last));
        }
        server.wait_for(&[http2, tls])
    }

    /// HTTP/2 only. `handler` is a JavaScript function of a stream and its headers, which can call
    /// `log`, and `options` is an object for `http2.createServer`.
    pub fn node(options: &str, handler: &str) -> WebServer {
        let mut server = WebServer::prepare();
        let [_, http2, tls] = server.addresses();
        let script = format!(
            r#"const fs = require("fs"), http2 = require("http2");
            const log = (line) => fs.writeSync(1, line + "\n");
            const options = {options}, handler = {handler};
            const keys = {{ key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem") }};
            const servers = [http2.createServer(options), http2.createSecureServer({{ ...options, ...keys }})];
            servers.forEach((server, nth) => {{
                server.on("stream", (stream) => stream.on("error", () => {{}})).on("stream", handler);
                server.listen([{}, {}][nth], "127.0.0.1");
            }});"#,
            http2.port(),
            tls.port()
        );
        // As root, since a version manager keeps Node.js where nobody else can reach it.
        server.spawn(Command::new(program("node")).args(["-e", &script]));
        server.wait_for(&[http2, tls])
    }

    pub fn address(&self, tls: bool, http2: bool) -> SocketAddr {
        self.addresses()[if tls { 2 } else { usize::from(http2) }]
    }

    pub fn origin(&self, tls: bool, http2: bool) -> String {
        let scheme = if tls { "https" } else { "http" };
        format!("{scheme}://{}", self.address(tls, http2))
    }

    pub fn put(&self, name: &str, content: &[u8]) {
        fs::write(self.path("www").join(name), content).unwrap();
    }

    /// The lines of the log that contain `text`.
    pub fn logged(&self, text: &str) -> Vec<String> {
        let log = fs::read_to_string(self.path("log")).unwrap();
        let lines = log.lines().filter(|line| line.contains(text));
        lines.map(String::from).collect()
    }

    fn prepare() -> WebServer {
        let folder = own_folder();
        fs::create_dir(folder.path().join("www")).unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        let owner = std::os::unix::fs::MetadataExt::uid(&folder.path().metadata().unwrap());
        std::os::unix::fs::fchown(log, Some(owner), None).unwrap();
        let server = WebServer {
            certificate: Certificate::write(folder.path(), &["localhost", "127.0.0.1"]),
            folder,
            ports: std::array::from_fn(|_| Port::reserve()),
            processes: Vec::new(),
        };
        server.put("get", b"ok");
        server
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn addresses(&self) -> [SocketAddr; 3] {
        self.ports.each_ref().map(Port::address)
    }

    fn spawn(&mut self, command: &mut Command) {
        let append = |name| {
            File::options()
                .create(true)
                .append(true)
                .open(self.path(name))
        };
        command.current_dir(self.path("")).stdin(Stdio::null());
        command.stdout(append("log").unwrap());
        command.stderr(append("errors").unwrap());
        self.processes.push(Some(command.spawn().unwrap()));
    }

    fn wait_for(mut self, addresses: &[SocketAddr]) -> WebServer {
        let errors = self.path("errors");
        wait_until("the web server accepts connections", || {
            for process in self.processes.iter_mut().flatten() {
                let exit = process.try_wait().unwrap();
                assert!(exit.is_none(), "{:?}", fs::read_to_string(&errors));
            }
            addresses.iter().all(|it| TcpStream::connect(it).is_ok())
        });
        self
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        for process in &mut self.processes {
            end(process, Signal::KILL);
        }
    }
}
