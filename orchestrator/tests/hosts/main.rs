//! Races across several hosts. Those in network namespaces need root, and say so if they are skipped.

mod losses;
mod reaching;
mod sharing;
mod traffic;

const GET: &str = "[workloads.get]\npath = \"/get\"\nconnections = 4\n";
const ASYNC: &str = "[servers.async]\nbuiltin = \"async\"\n";
/// A trial that lasts until the test ends it, and sends little meanwhile.
const ENDLESS: &str = "[run]\nrounds = 1\nduration = \"2m\"\n[workloads.wait]\npath = \"/wait?ms=200\"\nconnections = 2\n";

/// The table of a server's host that is this machine again, behind the command `via`.
fn nearby(via: &[&str]) -> String {
    format!("[hosts.app]\nroles = ['server']\naddress = '127.0.0.2'\nvia = {via:?}\n")
}
