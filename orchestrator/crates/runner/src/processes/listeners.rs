//! Who listens on a port.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;

use procfs::process::{FDTarget, Process, Stat};

/// The inodes of the sockets that listen on `port`, on any address.
pub(crate) fn listening(port: u16) -> BTreeSet<u64> {
    listeners(port).into_iter().map(|found| found.0).collect()
}

pub(crate) fn listening_addresses(port: u16) -> Vec<IpAddr> {
    listeners(port)
        .into_iter()
        .flat_map(|found| found.1)
        .collect()
}

/// The kernel prints an address as 32-bit words, each in the machine's byte order.
fn address(hex: &str) -> Option<IpAddr> {
    let words = (0..hex.len()).step_by(8);
    let words = words.filter_map(|at| u32::from_str_radix(hex.get(at..at + 8)?, 16).ok());
    let bytes = Vec::from_iter(words.flat_map(u32::to_ne_bytes));
    let four = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    let any = four.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some(any.ok()?.to_canonical())
}

fn listeners(port: u16) -> Vec<(u64, Option<IpAddr>)> {
    let suffix = format!(":{port:04X}");
    let mut found = Vec::new();
    for file in ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(File::open)
    {
        for line in BufReader::new(file).lines().map_while(Result::ok).skip(1) {
            let fields: Vec<_> = line.split_whitespace().collect();
            // Listeners come first. The rest can be a hundred thousand closed connections.
            let [_, local, _, "0A", _, _, _, _, _, inode, ..] = fields[..] else {
                break;
            };
            if let Some(hex) = local.strip_suffix(&suffix) {
                found.extend(inode.parse().map(|inode| (inode, address(hex))));
            }
        }
    }
    found
}

/// `None` when we may not look.
pub(crate) fn sockets_of(pid: i32) -> Option<BTreeSet<u64>> {
    let descriptors = Process::new(pid).ok()?.fd().ok()?.flatten();
    let sockets = descriptors.filter_map(|descriptor| match descriptor.target {
        FDTarget::Socket(inode) => Some(inode),
        _ => None,
    });
    Some(sockets.collect())
}

pub(crate) fn owner_of(inode: u64) -> Option<Stat> {
    let holds = |stat: &Stat| sockets_of(stat.pid).is_some_and(|sockets| sockets.contains(&inode));
    super::everyone().into_iter().find(holds)
}
