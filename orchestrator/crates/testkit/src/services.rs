//! Private, real instances of PostgreSQL, memcached and web servers for tests. Each has a loopback
//! port of its own, and is gone once dropped.

mod pooler;
mod web;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use photofinish_contract::{QUOTE_SEED, memcached};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use socket2::{Domain, Socket, Type};
use tempfile::TempDir;

pub use self::pooler::Pooler;
pub use self::web::{Certificate, WebServer};
use crate::photofinish;
use crate::skip::{Need, skip};

/// The password of the user `racer`, so that tests can look for it in logs.
pub const PASSWORD: &str = "not-for-the-log";

/// Neither service runs as root.
const NOBODY: u32 = 65_534;

/// Polls until `condition` holds. The limit is generous because it is reached only on failure.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed().as_secs() < 30,
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A loopback port that the kernel gives nobody else while this lives. It refuses connections
/// until something with SO_REUSEADDR listens on it.
pub struct Port(Socket);

impl Port {
    pub fn reserve() -> Port {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        let any = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        socket.bind(&any.into()).unwrap();
        socket.set_reuse_address(true).unwrap();
        Port(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap().as_socket().unwrap()
    }

    pub fn number(&self) -> u16 {
        self.address().port()
    }
}

#[track_caller]
pub fn program(name: &str) -> PathBuf {
    find(name).unwrap_or_else(|| panic!("{name} is not installed; scripts/test installs it"))
}

/// Looks on the PATH, then where distributions keep PostgreSQL and its pooler.
fn find(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
    let mut versions: Vec<PathBuf> = versions.flatten().map(|it| it.path().join("bin")).collect();
    versions.sort();
    std::env::split_paths(&path)
        .chain(versions.into_iter().rev())
        .chain(["/usr/sbin".into()])
        .map(|folder| folder.join(name))
        .find(|program| program.is_file())
}

/// The folder of the programs of this version of PostgreSQL, which `POSTGRES_14` and the like can
/// name. Without it the test is skipped.
#[track_caller]
pub fn programs_of(version: u32) -> Option<PathBuf> {
    let variable = format!("POSTGRES_{version}");
    let folder = std::env::var_os(&variable).map(PathBuf::from);
    let folder = folder.unwrap_or(format!("/usr/lib/postgresql/{version}/bin").into());
    if !folder.join("initdb").is_file() {
        let why = format!("{variable} does not name the programs of PostgreSQL {version}");
        skip(Need::Versions, &why);
        return None;
    }
    Some(folder)
}

fn own_folder() -> TempDir {
    let folder = tempfile::Builder::new().prefix("pf-test-").tempdir();
    let folder = folder.unwrap();
    if geteuid().is_root() {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

fn command(program: PathBuf) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir("/").stdin(Stdio::null());
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn end(process: &mut Option<Child>, signal: Signal) {
    if let Some(mut child) = process.take() {
        let _ = kill_process(Pid::from_child(&child), signal);
        let _ = child.wait();
    }
}

/// A cluster with `max_connections` 300, no autovacuum, and md5 passwords over TCP.
pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: Port,
    process: Option<Child>,
}

impl Postgres {
    pub fn start() -> Postgres {
        Postgres::start_from(program("initdb").parent().unwrap())
    }

    pub fn start_from(programs: &Path) -> Postgres {
        let folder = own_folder();
        let initdb = command(programs.join("initdb"))
            .args([
                "--no-sync",
                "--no-locale",
                "--encoding=UTF8",
                "--username=admin",
            ])
            .args(["--auth-local=trust", "--auth-host=md5"])
            .arg(folder.path().join("data"))
            .output()
            .unwrap();
        let complaint = String::from_utf8_lossy(&initdb.stderr);
        assert!(initdb.status.success(), "initdb failed: {complaint}");
        let mut postgres = Postgres {
            programs: programs.into(),
            folder,
            port: Port::reserve(),
            process: None,
        };
        postgres.restart();
        postgres.execute(&format!(
            "CREATE ROLE racer LOGIN SUPERUSER PASSWORD '{PASSWORD}'"
        ));
        postgres.execute("CREATE DATABASE race OWNER racer");
        postgres
    }

    /// A fast shutdown, which ends running queries.
    pub fn stop(&mut self) {
        end(&mut self.process, Signal::INT);
    }

    /// Stops it if it runs, and starts it again on the same port.
    pub fn restart(&mut self) {
        self.stop();
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_path());
        let settings = [
            "listen_addresses=127.0.0.1",
            "max_connections=300",
            "password_encryption=md5",
            "shared_buffers=16MB",
            "autovacuum=off",
            "fsync=off",
        ];
        let child = command(self.programs.join("postgres"))
            .arg("-D")
            .arg(self.folder.path().join("data"))
            .arg("-k")
            .arg(self.folder.path())
            .args(["-p", &self.port().to_string()])
            .args(settings.iter().flat_map(|setting| ["-c", setting]))
            .stderr(log.unwrap())
            .spawn();
        self.process = Some(child.unwrap());
        wait_until("PostgreSQL accepts connections", || {
            let exit = self.process.as_mut().unwrap().try_wait().unwrap();
            assert!(exit.is_none(), "PostgreSQL ended:\n{}", self.log());
            self.admin().is_ok()
        });
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// The database `race` over TCP, with [`PASSWORD`].
    pub fn url(&self) -> String {
        format!("postgres://racer:{PASSWORD}@{}/race", self.port.address())
    }

    /// The database `race` over the Unix socket.
    pub fn socket_url(&self) -> String {
        let (folder, port) = (self.socket_folder().display(), self.port());
        format!("postgres://racer@/race?host={folder}&port={port}")
    }

    pub fn socket_folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs SQL from the database `postgres`, so that the counters of `race` don't move.
    pub fn execute(&self, sql: &str) {
        self.admin().unwrap().batch_execute(sql).unwrap();
    }

    /// Like [`Postgres::execute`], for a query that yields one `bigint`.
    pub fn number(&self, sql: &str) -> i64 {
        self.admin().unwrap().query_one(sql, &[]).unwrap().get(0)
    }

    /// A session in `race`.
    pub fn session(&self) -> postgres::Client {
        postgres::Client::connect(&self.url(), postgres::NoTls).unwrap()
    }

    /// The connections to `race` that meet a condition on `pg_stat_activity`.
    pub fn connections(&self, condition: &str) -> i64 {
        self.number(&format!(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = 'race' AND ({condition})"
        ))
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log_path()).unwrap()
    }

    fn log_path(&self) -> PathBuf {
        self.folder.path().join("log")
    }

    fn admin(&self) -> Result<postgres::Client, postgres::Error> {
        postgres::Config::new()
            .host_path(self.socket_folder())
            .port(self.port())
            .user("admin")
            .dbname("postgres")
            .connect(postgres::NoTls)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        end(&mut self.process, Signal::QUIT);
    }
}

/// A memcached that starts empty.
pub struct Memcached {
    port: Port,
    process: Option<Child>,
}

impl Memcached {
    pub fn start() -> Memcached {
        let mut memcached = Memcached {
            port: Port::reserve(),
            process: None,
        };
        memcached.restart();
        memcached
    }

    pub fn stop(&mut self) {
        end(&mut self.process, Signal::KILL);
    }

    /// Stops it if it runs, and starts it again, empty, on the same port.
    pub fn restart(&mut self) {
        self.stop();
        let child = command(program("memcached"))
            .args(["-l", "127.0.0.1", "-U", "0", "-t", "1"])
            .args(["-p", &self.port.number().to_string()])
            .spawn();
        self.process = Some(child.unwrap());
        wait_until("memcached accepts connections", || {
            TcpStream::connect(self.port.address()).is_ok()
        });
    }

    /// Makes it hang: the kernel still takes connections and requests, and nothing is answered.
    pub fn pause(&self) {
        let pid = Pid::from_child(self.process.as_ref().unwrap());
        kill_process(pid, Signal::STOP).unwrap();
        rustix::process::waitpid(Some(pid), rustix::process::WaitOptions::UNTRACED).unwrap();
    }

    pub fn resume(&self) {
        let pid = Pid::from_child(self.process.as_ref().unwrap());
        kill_process(pid, Signal::CONT).unwrap();
    }

    /// The value for `MEMCACHED_ADDR`.
    pub fn address(&self) -> String {
        self.port.address().to_string()
    }

    /// Stores what `/quote` needs.
    pub fn seed(&self) {
        for (key, value) in QUOTE_SEED {
            self.set(key, value);
        }
    }

    pub fn set(&self, key: &str, value: &str) {
        let answer = self.ask(&memcached::encode_set(key, value)).next();
        assert_eq!(answer.as_deref(), Some("STORED"));
    }

    /// One figure from `stats`, such as `cmd_get`.
    pub fn stat(&self, name: &str) -> u64 {
        let prefix = format!("STAT {name} ");
        let mut lines = self.ask(b"stats\r\n").take_while(|line| line != "END");
        let value = lines.find_map(|line| line.strip_prefix(&prefix)?.parse().ok());
        value.unwrap_or_else(|| panic!("memcached has no figure named {name}"))
    }

    fn ask(&self, command: &[u8]) -> impl Iterator<Item = String> + use<> {
        let mut stream = TcpStream::connect(self.port.address()).unwrap();
        stream.write_all(command).unwrap();
        BufReader::new(stream).lines().map(Result::unwrap)
    }
}

impl Drop for Memcached {
    fn drop(&mut self) {
        self.stop();
    }
}

/// `photofinish relay`, on a loopback port of its choice.
pub struct Relay {
    pub address: SocketAddr,
    process: Option<Child>,
}

impl Relay {
    pub fn start(upstream: SocketAddr, delay: Duration) -> Relay {
        let mut child = Command::new(photofinish())
            .args(["relay", "127.0.0.1:0", &upstream.to_string()])
            .arg(format!("{}us", delay.as_micros()))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
        Relay {
            address: line.unwrap().unwrap().parse().unwrap(),
            process: Some(child),
        }
    }

    pub fn pid(&self) -> i32 {
        self.process.as_ref().unwrap().id() as i32
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        end(&mut self.process, Signal::KILL);
    }
}
