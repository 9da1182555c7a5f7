//! The name, addresses and settings of a host, as we see it or as a process in other namespaces does.

use std::fs::File;
use std::net::IpAddr;
use std::str::FromStr;

use nix::ifaddrs::{InterfaceAddress, getifaddrs};
use nix::net::if_::InterfaceFlags;
use nix::sched::{CloneFlags, setns};
use nix::sys::socket::SockaddrStorage;
use recording::{Event, Interface, Pid};

/// A host of containers has an interface without an address for each.
const MOST_BARE_INTERFACES: usize = 64;

pub fn name() -> Option<String> {
    nix::unistd::gethostname().ok().map(|name| name.to_string_lossy().into_owned())
}

/// A value under `/proc/sys`.
pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    std::fs::read_to_string(format!("/proc/sys/{name}")).ok()?.trim().parse().ok()
}

pub fn ours() -> Event {
    let (mut interfaces, bare): (Vec<_>, Vec<_>) =
        getifaddrs().into_iter().flatten().map(interface).partition(|it| it.address.is_some());
    let addresses = interfaces.iter().filter_map(|it| it.address).filter(|it| !it.is_loopback()).collect();
    for interface in bare.into_iter().take(MOST_BARE_INTERFACES) {
        if interfaces.iter().all(|known| known.name != interface.name) {
            interfaces.push(interface);
        }
    }
    Event::Host { name: name(), addresses, interfaces: interfaces.into() }
}

fn interface(entry: InterfaceAddress) -> Interface {
    let ip = |address: SockaddrStorage| {
        let v4 = address.as_sockaddr_in().map(|address| IpAddr::from(address.ip()));
        v4.or(address.as_sockaddr_in6().map(|address| address.ip().into()))
    };
    let prefix = entry.netmask.and_then(ip).map_or(0, |mask| match mask {
        IpAddr::V4(mask) => mask.to_bits().count_ones(),
        IpAddr::V6(mask) => mask.to_bits().count_ones(),
    });
    Interface {
        name: entry.interface_name,
        address: entry.address.and_then(ip),
        prefix: prefix as u8,
        is_down: !entry.flags.contains(InterfaceFlags::IFF_UP),
    }
}

/// Moves the calling thread into the process's namespaces to look, which takes root.
pub fn of(pid: Pid) -> Option<Event> {
    for namespace in ["uts", "net"] {
        setns(File::open(format!("/proc/{pid}/ns/{namespace}")).ok()?, CloneFlags::empty()).ok()?;
    }
    Some(ours())
}
