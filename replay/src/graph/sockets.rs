//! Gathers what is known of each socket, and pairs callers with listeners.

use std::net::{IpAddr, SocketAddr};

use recording::{Address, Errno, Event, Micros, Owner, Socket, SocketCall, SocketId, Transport};
use rustc_hash::FxHashMap;

use super::{Edge, Graph, ImageId, RecordIndex};
use crate::net::FIRST_EPHEMERAL_PORT;

/// How many of the accepts from one address, before and after a call, may be its far end.
const MOST_NEAR: usize = 32;

/// One use of a socket.
pub struct Endpoint {
    pub image: ImageId,
    pub id: SocketId,
    pub side: Side,
    pub transport: Option<Transport>,
    pub local: Option<Address>,
    pub peer: Option<Address>,
    /// `EINPROGRESS` stays where the outcome of a connect was not seen.
    pub error: Option<Errno>,
    pub owner: Option<Box<Owner>>,

    /// A connect that had no answer for a second, whatever came of it.
    pub was_unanswered: bool,
    far_end: Option<u32>,
    listener: Option<u32>,
    first_record: RecordIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Bound or named, and no more.
    Idle,
    Listener,
    Caller,
    Accepted,
    /// Passed over another socket.
    Received,
}

impl Endpoint {
    pub fn has_failed(&self) -> bool {
        self.error.as_ref().is_some_and(|error| !error.is("EINPROGRESS"))
    }

    /// One port of a caller can serve for connections to several places at once.
    fn may_be_at(&self, address: &Address) -> bool {
        self.local.as_ref().is_none_or(|local| {
            door(local) == door(address) && routable(local).zip(routable(address)).is_none_or(|(a, b)| a == b)
        })
    }

    fn learn(&mut self, socket: &Socket) {
        self.transport = socket.transport.or(self.transport);
        self.local = socket.local.clone().map(canonical).or(self.local.take());
        self.peer = socket.peer.clone().map(canonical).or(self.peer.take());
        self.owner = socket.owner.clone().map(Box::new).or(self.owner.take());
        self.was_unanswered |= socket.call == SocketCall::Unanswered;
        if socket.call != SocketCall::Named {
            self.error = socket.error.clone().filter(|error| !error.is("EISCONN"));
        }
    }
}

fn canonical(address: Address) -> Address {
    match address {
        Address::Inet(address) => Address::Inet(SocketAddr::new(address.ip().to_canonical(), address.port())),
        unix => unix,
    }
}

/// An address as a caller finds it: a port or a path, on a host.
fn door(address: &Address) -> Address {
    match address {
        Address::Inet(address) => Address::Inet(SocketAddr::from(([0; 4], address.port()))),
        unix => unix.clone(),
    }
}

fn routable(address: &Address) -> Option<IpAddr> {
    match address {
        Address::Inet(address) => Some(address.ip()).filter(|ip| !ip.is_loopback() && !ip.is_unspecified()),
        Address::Unix(_) => None,
    }
}

impl Graph {
    /// When a socket was first used, on the clock of the whole launch.
    pub(crate) fn time_of(&self, end: &Endpoint) -> Option<Micros> {
        self.time(end.image, &self.records[end.first_record])
    }

    /// Where a log first shows it.
    pub(crate) fn log_line_of(&self, end: &Endpoint) -> Option<u64> {
        self.records[end.first_record].line()
    }

    /// For a caller, the endpoint that accepted it, or else the one that listened.
    pub fn far_end(&self, end: &Endpoint) -> Option<&Endpoint> {
        Some(&self.endpoints[end.far_end? as usize])
    }

    /// For a caller, only the endpoint that accepted it.
    pub(crate) fn accepter(&self, end: &Endpoint) -> Option<&Endpoint> {
        self.far_end(end).filter(|far| far.side == Side::Accepted)
    }

    /// For an accepted connection, the endpoint that listened.
    pub(crate) fn listener(&self, end: &Endpoint) -> Option<&Endpoint> {
        Some(&self.endpoints[end.listener? as usize])
    }

    pub(super) fn collect_endpoints(&mut self) {
        let mut calls = Vec::new();
        for image in self.edges.node_indices() {
            let is_socket = |&&index: &&RecordIndex| matches!(self.records[index].event, Event::Socket(_));
            calls.extend(self[image].records.iter().filter(is_socket).map(|&index| (index, image)));
        }
        calls.sort_unstable();
        let mut open: FxHashMap<(usize, SocketId), usize> = FxHashMap::default();
        for (index, image) in calls {
            let record = &self.records[index];
            let Event::Socket(socket) = &record.event else { continue };
            let input = self.process_of(image).input;
            let side = match socket.call {
                SocketCall::Listen => Side::Listener,
                SocketCall::Connect | SocketCall::Unanswered => Side::Caller,
                SocketCall::Accept => Side::Accepted,
                SocketCall::Received => Side::Received,
                SocketCall::Bind | SocketCall::Connected | SocketCall::Named => Side::Idle,
            };
            let peer = socket.peer.clone().map(canonical);
            let continues = |&at: &usize| {
                let known = &self.endpoints[at];
                side == Side::Idle || known.side == Side::Idle || (known.side == side && known.peer == peer)
            };
            let at = open.get(&(input, socket.id)).copied().filter(continues).unwrap_or(self.endpoints.len());
            if at == self.endpoints.len() {
                self.endpoints.push(Endpoint {
                    image,
                    id: socket.id,
                    side,
                    transport: None,
                    local: None,
                    peer: None,
                    error: None,
                    owner: None,
                    far_end: None,
                    listener: socket.listener.and_then(|id| Some(*open.get(&(input, id))? as u32)),
                    was_unanswered: false,
                    first_record: index,
                });
            }
            let endpoint = &mut self.endpoints[at];
            if side != Side::Idle {
                (endpoint.side, endpoint.image) = (side, image);
            }
            endpoint.learn(socket);
            if side != Side::Received {
                open.insert((input, socket.id), at);
            }
        }
    }

    pub(super) fn pair_endpoints(&mut self) {
        let host_of = |endpoint: &Endpoint| self.process_of(endpoint.image).host;
        // None for an address that several hosts have.
        let mut owners: FxHashMap<IpAddr, Option<usize>> = FxHashMap::default();
        let declared =
            (0..).zip(&self.hosts).flat_map(|(at, host)| host.addresses.iter().map(move |&ip| (ip, at)));
        let used = self.endpoints.iter().filter(|end| !end.has_failed());
        let used = used.filter_map(|end| Some((routable(end.local.as_ref()?)?, host_of(end))));
        for (ip, host) in declared.chain(used) {
            owners
                .entry(ip)
                .and_modify(|owner| *owner = owner.filter(|&owner| owner == host))
                .or_insert(Some(host));
        }
        // In the course of a day ports are used again, so each has a list, in the order of time.
        let moment = |at: usize| (self.time_of(&self.endpoints[at]), at);
        let (mut accepted, mut listeners) = (Vec::new(), Vec::new());
        // By the door alone, where only one listener has it.
        let mut anywhere: FxHashMap<Address, Option<usize>> = FxHashMap::default();
        for (at, end) in self.endpoints.iter().enumerate() {
            match (end.side, &end.local, &end.peer) {
                (Side::Accepted, _, Some(peer @ Address::Inet(_))) => {
                    accepted.push(((routable(peer).is_none().then(|| host_of(end)), peer), moment(at)));
                }
                (Side::Listener, Some(local), _) => {
                    listeners.push(((host_of(end), door(local)), moment(at)));
                    anywhere.entry(door(local)).and_modify(|only| *only = None).or_insert(Some(at));
                }
                _ => {}
            }
        }
        accepted.sort_unstable();
        listeners.sort_unstable();
        let far_end = |at: usize| {
            let (end, now) = (&self.endpoints[at], moment(at));
            let peer = end.peer.as_ref().filter(|_| end.side == Side::Caller && !end.has_failed())?;
            let exact = end.local.as_ref().and_then(|local| {
                let (earlier, later) =
                    around(&accepted, &(routable(local).is_none().then(|| host_of(end)), local), now);
                let near = earlier.iter().rev().take(MOST_NEAR).chain(later.iter().take(MOST_NEAR));
                let is_called = |other: &Moment| self.endpoints[other.1].may_be_at(peer);
                let distance =
                    |other: &Moment| (other.0.zip(now.0).map(|(a, b)| a.abs_diff(b)), other.1.abs_diff(at));
                Some(near.map(|(_, other)| *other).filter(is_called).min_by_key(distance)?.1)
            });
            let listener_on = |host| {
                let (earlier, later) = around(&listeners, &(host, door(peer)), now);
                earlier.last().or(later.first()).map(|&(_, (_, at))| at)
            };
            let listening = || match routable(peer).map(|ip| owners.get(&ip).copied().flatten()) {
                None => listener_on(host_of(end)),
                Some(Some(host)) => listener_on(host),
                Some(None) => anywhere.get(&door(peer)).copied().flatten().filter(|_| is_ephemeral(peer)),
            };
            exact.or_else(listening).filter(|_| end.transport != Some(Transport::Datagram))
        };
        let far_ends: Vec<Option<usize>> = (0..self.endpoints.len()).map(far_end).collect();
        for (at, far_end) in far_ends.into_iter().enumerate() {
            self.endpoints[at].far_end = far_end.map(|at| at as u32);
            if let Some(far_end) = far_end {
                self.edges.add_edge(self.endpoints[at].image, self.endpoints[far_end].image, Edge::Channel);
            }
        }
    }
}

/// When an endpoint was first seen, and its index.
type Moment = (Option<Micros>, usize);
type Timed<K> = [(K, Moment)];

/// Of a sorted list, the entries with this key before that moment, and those after it.
fn around<'a, K: Ord>(all: &'a Timed<K>, key: &K, moment: Moment) -> (&'a Timed<K>, &'a Timed<K>) {
    let from = &all[all.partition_point(|(other, _)| other < key)..];
    let same = &from[..from.partition_point(|(other, _)| other == key)];
    same.split_at(same.partition_point(|(_, other)| *other < moment))
}

/// A daemon's fixed port is the same on hosts that were not recorded, so it proves nothing.
fn is_ephemeral(address: &Address) -> bool {
    matches!(address, Address::Inet(address) if address.port() >= FIRST_EPHEMERAL_PORT)
}
