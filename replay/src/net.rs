//! What addresses and ports mean.

use std::net::SocketAddr;

use recording::Address;

use crate::words::text;

pub(crate) const DNS_PORT: u16 = 53;
/// From here on, a port is most likely one that the kernel chose.
pub(crate) const FIRST_EPHEMERAL_PORT: u16 = 32768;

pub fn address(address: &Address) -> String {
    match address {
        Address::Inet(address) => address.to_string(),
        Address::Unix(path) => text(path),
    }
}

pub fn inet(address: &Option<Address>) -> Option<SocketAddr> {
    if let Some(Address::Inet(address)) = address { Some(*address) } else { None }
}

/// The caches that libc tries, the system log, and the X displays that hwloc looks for.
pub fn is_routine_probe(peer: &str) -> bool {
    let display = ["127.0.0.1:60", "[::1]:60"]
        .iter()
        .any(|start| peer.strip_prefix(start).is_some_and(|rest| rest.len() == 2));
    display
        || ["/nscd/", "/.X11-unix/", "/dev/log", "/run/systemd/", "/sss/pipes/"]
            .iter()
            .any(|part| peer.contains(part))
}
