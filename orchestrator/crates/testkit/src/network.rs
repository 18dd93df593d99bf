//! Hosts for a race: network namespaces on a bridge, each with its own sshd, home and `/sys`.
//!
//! The orchestrator runs in one more namespace, which holds the bridge, so nothing here touches
//! the machine's own network. A host that is reached by ssh cannot see the race's folder.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::photofinish;
use crate::race::{Race, Running, eventually};
use crate::skip::{Need, skip};

const HUB: &str = "hub";
pub const GOVERNOR: &str = "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor";

pub struct Network {
    prefix: String,
    hosts: Vec<String>,
    folder: TempDir,
    daemons: Vec<Child>,
}

#[track_caller]
fn run(program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{program} {arguments:?}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

fn works(program: &str, arguments: &[&str]) -> bool {
    let output = Command::new(program).args(arguments).output();
    output.is_ok_and(|output| output.status.success())
}

impl Network {
    /// Without the right to make namespaces, the test is skipped and this gives `None`.
    pub fn new(hosts: &[&str]) -> Option<Self> {
        static NETWORKS: AtomicU32 = AtomicU32::new(0);
        let number = NETWORKS.fetch_add(1, Relaxed);
        let prefix = format!("photofinish-{}-{number}", std::process::id());
        if !works("ip", &["netns", "add", &format!("{prefix}-{HUB}")]) {
            let why = "it needs root and iproute2, to make network namespaces";
            skip(Need::Hosts, why);
            return None;
        }
        let network = Self {
            prefix,
            hosts: hosts.iter().map(|&host| host.into()).collect(),
            folder: tempfile::tempdir().unwrap(),
            daemons: Vec::new(),
        };
        network.ip(HUB, "link add bridge0 type bridge");
        network.ip(HUB, "address add 10.9.0.1/24 dev bridge0");
        network.ip(HUB, "link set bridge0 up");
        network.ip(HUB, "link set lo up");
        for host in hosts {
            let (namespace, address) = (network.namespace(host), network.address(host));
            run("ip", &["netns", "add", &namespace]);
            let pair = format!("link add to-{host} type veth peer name eth0 netns {namespace}");
            network.ip(HUB, &pair);
            network.ip(HUB, &format!("link set to-{host} master bridge0 up"));
            network.ip(host, &format!("address add {address}/24 dev eth0"));
            network.ip(host, "link set eth0 up");
            network.ip(host, "link set lo up");
            network.write(&format!("{host}/{GOVERNOR}"), "powersave\n");
        }
        Some(network)
    }

    fn namespace(&self, host: &str) -> String {
        format!("{}-{host}", self.prefix)
    }

    fn ip(&self, host: &str, words: &str) {
        let namespace = self.namespace(host);
        let words = ["-n", &namespace].into_iter().chain(words.split(' '));
        run("ip", &Vec::from_iter(words));
    }

    pub fn address(&self, host: &str) -> String {
        let place = self.hosts.iter().position(|name| name == host).unwrap();
        format!("10.9.0.{}", place + 2)
    }

    /// Each host's home is the folder of its name.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn governor(&self, host: &str) -> String {
        self.read(&format!("{host}/{GOVERNOR}")).trim().into()
    }

    /// Returns the public key.
    pub fn make_key(&self, name: &str) -> String {
        let path = self.path(name).display().to_string();
        run(
            "ssh-keygen",
            &["-q", "-t", "ed25519", "-N", "", "-f", &path],
        );
        self.read(&format!("{name}.pub"))
    }

    /// Starts an sshd on every host. Where the kernel allows it, each has its own monotonic clock.
    pub fn with_sshd(mut self, race: &Race) -> Self {
        let (folder, host_key) = (
            self.path("").display().to_string(),
            self.make_key("host key"),
        );
        self.make_key("user key");
        let (mut config, mut known) = (String::new(), String::new());
        for (place, host) in self.hosts.clone().iter().enumerate() {
            let (address, home) = (self.address(host), format!("{folder}{host}"));
            config += &format!("Host {host}\nHostName {address}\n");
            known += &format!("{address} {host_key}");
            let users = fs::read_to_string("/etc/passwd").unwrap();
            let user = format!("racer:*:0:0::{home}:/bin/bash\n");
            self.write(&format!("{host}/passwd"), &(users + &user));
            self.write(
                &format!("{host}/.bashrc"),
                "echo Welcome; printf 'no newline'",
            );
            let settings = format!(
                "ListenAddress {address}\nHostKey \"{folder}host key\"\nPidFile none\n\
                AuthorizedKeysFile \"{folder}user key.pub\"\nStrictModes no\n\
                PasswordAuthentication no\nKbdInteractiveAuthentication no\n\
                SetEnv PHOTOFINISH_SYSFS={home}/sys PHOTOFINISH_POSTGRES_MIRROR=http://127.0.0.1:0\n"
            );
            self.write(&format!("{host}/sshd_config"), &settings);
            // The mounts are private to `ip netns exec`. No host finds the machine's Docker in /run.
            let script = "mount -t tmpfs none /run && mkdir /run/sshd && mount -t tmpfs none \"$2\" \
                && mount --bind \"$1/passwd\" /etc/passwd \
                && exec /usr/sbin/sshd -D -f \"$1/sshd_config\" -E \"$1/sshd.log\"";
            let ahead = (100_000 * (place + 1)).to_string();
            let clock = ["--time", "--monotonic", &ahead, "--fork"];
            let mut command = Command::new("ip");
            command.args(["netns", "exec", &self.namespace(host), "unshare"]);
            if works("unshare", &[&clock[..], &["true"]].concat()) {
                command.args(clock);
            }
            command
                .args(["sh", "-c", script, "sh", &home])
                .arg(race.path(""));
            self.daemons
                .push(command.stdin(Stdio::null()).spawn().unwrap());
        }
        self.write("known hosts", &known);
        config += &format!(
            "Host *\nUser racer\nIdentityFile \"{folder}user key\"\nIdentityAgent none\n\
            UserKnownHostsFile \"{folder}known hosts\"\nGlobalKnownHostsFile /dev/null\n"
        );
        self.write("ssh config", &config);
        for (place, host) in self.hosts.clone().iter().enumerate() {
            eventually("sshd to listen", || {
                let log = self.read(&format!("{host}/sshd.log"));
                assert!(self.daemons[place].try_wait().unwrap().is_none(), "{log}");
                log.contains("Server listening")
            });
        }
        self
    }

    /// The matrix table of a host that is reached by ssh. `roles` are separated by spaces.
    pub fn over_ssh(&self, host: &str, roles: &str) -> String {
        let reach = format!("ssh = ['-F', {:?}, '{host}']", self.path("ssh config"));
        self.table(host, roles, &reach)
    }

    /// The same for a host that is reached by `ip netns exec`.
    pub fn via(&self, host: &str, roles: &str) -> String {
        let (namespace, home) = (self.namespace(host), self.path(host));
        let home = home.display();
        let reach = format!(
            "via = ['ip', 'netns', 'exec', '{namespace}', 'env', 'PHOTOFINISH_SYSFS={home}/sys']"
        );
        self.table(host, roles, &reach)
    }

    fn table(&self, host: &str, roles: &str, reach: &str) -> String {
        let (roles, address) = (Vec::from_iter(roles.split(' ')), self.address(host));
        format!("[hosts.{host}]\nroles = {roles:?}\naddress = '{address}'\n{reach}\n")
    }

    /// `photofinish` with these arguments, separated by spaces.
    pub fn start(&self, race: &Race, arguments: &str) -> Running {
        let mut command = race.command("ip");
        command.args(["netns", "exec", &self.namespace(HUB)]);
        command.arg(photofinish());
        command.args(arguments.split_whitespace());
        Running::start(command)
    }

    /// Limits what a host sends, to a `rate` like `2mbit`.
    pub fn throttle(&self, host: &str, rate: &str) {
        let namespace = self.namespace(host);
        let words =
            format!("-n {namespace} qdisc add dev eth0 root tbf rate {rate} burst 8k limit 1m");
        run("tc", &Vec::from_iter(words.split(' ')));
    }

    /// Neither end is told.
    pub fn cut(&self, host: &str) {
        self.ip(HUB, &format!("link set to-{host} nomaster"));
    }

    pub fn mend(&self, host: &str) {
        self.ip(HUB, &format!("link set to-{host} master bridge0"));
        for host in self.hosts.iter().map(String::as_str).chain([HUB]) {
            self.ip(host, "neighbour flush all");
        }
    }

    fn pids(&self, host: &str) -> Vec<i32> {
        let listing = Command::new("ip")
            .args(["netns", "pids", &self.namespace(host)])
            .output();
        let listing = listing.map_or(Vec::new(), |output| output.stdout);
        Vec::from_iter(
            String::from_utf8_lossy(&listing)
                .lines()
                .flat_map(str::parse),
        )
    }

    /// The names of the processes on a host, less those of its sshd.
    pub fn processes(&self, host: &str) -> Vec<String> {
        let name = |pid| fs::read_to_string(format!("/proc/{pid}/comm")).ok();
        let names = self.pids(host).into_iter().filter_map(name);
        let names = names.filter(|name| !name.starts_with("sshd") && !name.starts_with("unshare"));
        names.map(|name| name.trim().into()).collect()
    }

    /// The addresses of a host's listening TCP sockets, less that of its sshd.
    pub fn listeners(&self, host: &str) -> Vec<String> {
        let listing = run(
            "ip",
            &["netns", "exec", &self.namespace(host), "ss", "-Hltn"],
        );
        let local = listing
            .lines()
            .filter_map(|line| line.split_whitespace().nth(3)?.rsplit_once(':'));
        local
            .filter(|(_, port)| *port != "22")
            .map(|(ip, _)| ip.into())
            .collect()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for host in [HUB]
            .into_iter()
            .chain(self.hosts.iter().map(String::as_str))
        {
            for pid in self.pids(host).into_iter().filter_map(Pid::from_raw) {
                let _ = kill_process(pid, Signal::KILL);
            }
            works("ip", &["netns", "delete", &self.namespace(host)]);
        }
        for daemon in &mut self.daemons {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}
