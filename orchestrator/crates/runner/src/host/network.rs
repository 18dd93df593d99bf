//! The host's address, and the interfaces that lead to the other hosts.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, ToSocketAddrs, UdpSocket};

use anyhow::{Context, Result};

use crate::os;

/// The address of this host that `name` stands for.
pub(crate) fn own_address(name: &str) -> Result<IpAddr> {
    let found = (name, 0).to_socket_addrs();
    let found = found.with_context(|| format!("cannot look up its `address`, {name}"))?;
    let is_own = |ip: &IpAddr| !ip.is_unspecified() && TcpListener::bind((*ip, 0)).is_ok();
    // A hosts file often gives a machine's own name a loopback address too.
    let own = found.map(|found| found.ip()).filter(is_own);
    own.min_by_key(IpAddr::is_loopback).with_context(|| {
        let all = os::addresses().into_iter();
        let all = Vec::from_iter(all.map(|(_, ip)| ip.to_string()));
        format!(
            "its `address`, {name}, is not one of its own, which are {}",
            all.join(", ")
        )
    })
}

/// Those that hold `own`, or the address from which a peer is reached. Loopback is no link.
pub(crate) fn interfaces(own: Option<IpAddr>, peers: &[IpAddr]) -> BTreeSet<String> {
    let sources = peers.iter().filter_map(|&peer| source_for(peer));
    let used = Vec::from_iter(sources.chain(own).filter(|ip| !ip.is_loopback()));
    let all = os::addresses().into_iter();
    all.filter(|(name, ip)| used.contains(ip) && name != "lo")
        // An alias, such as eth0:1, has no counters of its own.
        .filter_map(|(name, _)| Some(name.split(':').next()?.into()))
        .collect()
}

/// Connecting a UDP socket only consults the routing table.
fn source_for(peer: IpAddr) -> Option<IpAddr> {
    let any: IpAddr = match peer {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((peer, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
