//! The addresses of a tracee's socket, which its own calls often do not show.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;

use bstr::ByteSlice;
use nix::sys::socket::{SockType, SockaddrStorage, getpeername, getsockname, getsockopt, sockopt};
use nix::sys::time::TimeVal;
use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::Process;
use recording::{Address, HeldPort, Owner, Pid, PortUse, SocketId, Transport};

use crate::sys::process::copy_descriptor;

#[derive(Default)]
pub struct SocketFacts {
    pub transport: Option<Transport>,
    pub local: Option<Address>,
    /// Known once it is connected.
    pub peer: Option<Address>,
    pub is_listening: bool,
    pub peer_pid: Option<Pid>,
}

/// Asks a copy of the descriptor. Never for SO_ERROR, which reading would take from the tracee.
pub fn from_copy(pid: Pid, fd: i32) -> Option<SocketFacts> {
    let socket = copy_descriptor(pid, fd).ok()?;
    let convert = |address: SockaddrStorage| match address.as_unix_addr() {
        Some(unix) => match (unix.path(), unix.as_abstract()) {
            (Some(path), _) => Some(Address::Unix(path.as_os_str().as_encoded_bytes().into())),
            (None, name) => Some(Address::Unix([b"@", name?].concat().into())),
        },
        None => {
            let v4 = address.as_sockaddr_in().map(|&address| SocketAddr::from(address));
            v4.or(address.as_sockaddr_in6().map(|&address| address.into())).map(inet)
        }
    };
    let is_stream = getsockopt(&socket, sockopt::SockType).ok()? != SockType::Datagram;
    let is_listening = getsockopt(&socket, sockopt::AcceptConn) == Ok(true);
    let credentials = getsockopt(&socket, sockopt::PeerCredentials).ok();
    Some(SocketFacts {
        transport: Some(if is_stream { Transport::Stream } else { Transport::Datagram }),
        local: getsockname(socket.as_raw_fd()).ok().and_then(convert),
        peer: getpeername(socket.as_raw_fd()).ok().and_then(convert),
        is_listening,
        peer_pid: credentials.map(|peer| peer.pid()).filter(|&pid| pid > 0 && !is_listening),
    })
}

/// Whether its calls are sure to wait without a time limit.
pub fn waits_for_ever(pid: Pid, fd: i32) -> bool {
    copy_descriptor(pid, fd).is_ok_and(|socket| {
        let limits =
            [getsockopt(&socket, sockopt::ReceiveTimeout), getsockopt(&socket, sockopt::SendTimeout)];
        limits == [Ok(TimeVal::new(0, 0)); 2]
    })
}

/// Searches the kernel's table of TCP sockets, which takes milliseconds.
pub fn from_table(pid: Pid, id: SocketId) -> Option<SocketFacts> {
    let entry = tcp_table(pid).find(|entry| entry.inode == id.0)?;
    Some(SocketFacts {
        transport: Some(Transport::Stream),
        local: Some(inet(entry.local_address)),
        peer: (!matches!(entry.state, TcpState::Listen | TcpState::SynSent))
            .then(|| inet(entry.remote_address)),
        is_listening: entry.state == TcpState::Listen,
        peer_pid: None,
    })
}

/// Who listens on this port in the network namespace of `pid`, as far as we may see.
pub fn listener_on(pid: Pid, port: u16) -> Option<Pid> {
    let listener =
        tcp_table(pid).find(|it| it.state == TcpState::Listen && it.local_address.port() == port)?;
    holder_of(SocketId(listener.inode), pid)
}

/// What has this TCP port in the network namespace of `pid`.
pub fn held_port(pid: Pid, port: u16) -> Option<HeldPort> {
    let purpose = |entry: &TcpNetEntry| match entry.state {
        TcpState::Listen => PortUse::Listener,
        _ if entry.inode == 0 => PortUse::Remnant,
        _ => PortUse::Connection,
    };
    let entry = tcp_table(pid).filter(|it| it.local_address.port() == port).min_by_key(purpose)?;
    let holder = (entry.inode != 0).then(|| holder_of(SocketId(entry.inode), pid)).flatten().map(owner);
    let range: String = super::host::setting("net/ipv4/ip_local_port_range").unwrap_or_default();
    let mut ends = range.split_whitespace().filter_map(|end| end.parse().ok());
    Some(HeldPort {
        port,
        by: purpose(&entry),
        uid: entry.uid,
        holder,
        ephemeral: ends.next().zip(ends.next()),
    })
}

/// A process that has this socket open, in the network namespace of `near`.
fn holder_of(socket: SocketId, near: Pid) -> Option<Pid> {
    let network = super::proc_link(near, "ns/net");
    let holds_it = |pid| {
        let descriptors = super::descriptors::all(pid).unwrap_or_default();
        descriptors.iter().any(|it| super::descriptors::socket_id(&it.target) == Some(socket))
    };
    super::processes::all()
        .filter(|&pid| super::proc_link(pid, "ns/net") == network)
        .find(|&pid| holds_it(pid))
}

fn tcp_table(pid: Pid) -> impl Iterator<Item = TcpNetEntry> {
    let tables = [Process::tcp, Process::tcp6].into_iter();
    tables.flat_map(move |table| Process::new(pid).and_then(|process| table(&process)).unwrap_or_default())
}

pub fn owner(pid: Pid) -> Owner {
    Owner { pid, name: super::proc_file(pid, "comm").map(|name| name.trim_end().into()) }
}

/// A `struct sockaddr` of a family that launches use.
pub fn parse_address(raw: &[u8]) -> Option<Address> {
    let (family, rest) = raw.split_first_chunk()?;
    let port = rest.first_chunk().map(|&port| u16::from_be_bytes(port));
    Some(match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => inet((Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?), port?).into()),
        libc::AF_INET6 => inet((Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?), port?).into()),
        libc::AF_UNIX => Address::Unix(match rest {
            [] => return None,
            [0, name @ ..] => [b"@", name].concat().into(),
            path => path.split_str(b"\0").next()?.into(),
        }),
        _ => return None,
    })
}

/// Both ends must spell an address alike, so an IPv4 address in IPv6 form is unwrapped.
fn inet(address: SocketAddr) -> Address {
    Address::Inet((address.ip().to_canonical(), address.port()).into())
}
