//! Two CPUs, and processes run and measured on them.

use std::io::Read;
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use photofinish_load::{Request, ServerAddress, allowed_cpus, probe, raise_descriptor_limit};
use photofinish_testkit::services::WebServer;
use rustix::thread::{CpuSet, sched_setaffinity};

pub(crate) const PHOTOFINISH: &str = env!("CARGO_BIN_EXE_photofinish");

pub(crate) struct Rig {
    pub server_cpu: usize,
    client_cpu: usize,
}

/// A client that has exited.
pub(crate) struct Finished {
    pub stdout: String,
    /// User and system time of the whole process, its start included.
    pub cpu_s: f64,
    pub peak_bytes: f64,
}

pub(crate) struct Server {
    child: Child,
    pub addr: SocketAddr,
    pub url: String,
}

impl Rig {
    pub(crate) fn new() -> anyhow::Result<Self> {
        raise_descriptor_limit(11_000)?;
        let [server_cpu, .., client_cpu] = allowed_cpus()?[..] else {
            bail!("the benchmark needs two CPUs");
        };
        Ok(Self {
            server_cpu,
            client_cpu,
        })
    }

    /// Starts the coroutine server.
    pub(crate) fn server(&self) -> anyhow::Result<Server> {
        let addr: SocketAddr = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        pin(self.server_cpu)?;
        let mut command = Command::new(PHOTOFINISH);
        command.args(["serve", "coroutine", "--port", &addr.port().to_string()]);
        let server = Server {
            child: command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?,
            addr,
            url: format!("http://{addr}/get"),
        };
        let address = ServerAddress::new(vec![addr], addr.to_string());
        for _ in 0..500 {
            if probe(&address, &Request::get("/get"), Duration::from_secs(1)).is_ok() {
                return Ok(server);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("the coroutine server did not start")
    }

    /// With TLS 1.3, one cipher and one curve, since clients' first choices differ and the curve
    /// decides the cost of a handshake. It resumes no session and closes no connection.
    pub(crate) fn nginx(&self) -> anyhow::Result<WebServer> {
        pin(self.server_cpu)?;
        Ok(WebServer::nginx(
            "keepalive_requests 1000000000; ssl_session_tickets off; ssl_session_cache off;
             ssl_ecdh_curve secp384r1;
             ssl_protocols TLSv1.3; ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;",
        ))
    }

    #[allow(unsafe_code)]
    pub(crate) fn client(&self, mut command: Command) -> anyhow::Result<Finished> {
        pin(self.client_cpu)?;
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let mut stdout = String::new();
        child
            .stdout
            .take()
            .context("no pipe")?
            .read_to_string(&mut stdout)?;
        let mut status = 0;
        // SAFETY: all zeros is a valid rusage, and both pointers are valid for the call.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            let reaped = libc::wait4(child.id() as i32, &raw mut status, 0, &raw mut usage);
            ensure!(reaped > 0, std::io::Error::last_os_error());
            usage
        };
        ensure!(status == 0, "{command:?} failed: {stdout}");
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Ok(Finished {
            stdout,
            cpu_s: seconds(usage.ru_utime) + seconds(usage.ru_stime),
            peak_bytes: usage.ru_maxrss as f64 * 1024.0,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Pins the calling thread, and so every process that it starts afterwards.
pub(crate) fn pin(cpu: usize) -> std::io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu);
    Ok(sched_setaffinity(None, &set)?)
}
