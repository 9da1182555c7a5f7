//! The answer of `sockets`: who listened, who connected to whom, and what failed.

use recording::{Address, Bytes, Errno, Event, Transport};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::blind_spots::{self, BlindSpot};
use crate::graph::{Endpoint, Graph, ImageId, ProcessIndex, Side};
use crate::group::{distinct, grouped};
use crate::net::{FIRST_EPHEMERAL_PORT, address, is_routine_probe};
use crate::words::owner;

#[derive(Serialize, JsonSchema)]
pub struct Sockets {
    pub sockets: Vec<Socket>,
    /// Questions to name servers.
    pub lookups: Vec<Lookup>,
    pub blind_spots: Vec<BlindSpot>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Failed,
    /// The outcome of a non-blocking connect was not seen.
    Connecting,
    Listening,
    Connected,
    Accepted,
    /// Passed to the process over another socket.
    Received,
}

#[derive(Serialize, JsonSchema)]
pub struct Socket {
    pub process: String,
    pub state: State,
    /// `tcp`, `udp` or `unix`.
    pub protocol: &'static str,
    pub local: Option<String>,
    pub peer: Option<String>,
    pub error: Option<Errno>,
    /// The recorded process at the other end.
    pub peer_process: Option<String>,
    /// The name and pid of the process at the other end, recorded or not.
    pub peer_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_line: Option<u64>,
    #[serde(skip)]
    image: ImageId,
}

#[derive(Serialize, JsonSchema)]
pub struct Lookup {
    pub process: String,
    pub name: Bytes,
    pub server: Option<String>,
    #[serde(skip)]
    image: ImageId,
}

/// Sockets that differ only in their ports, their ranks or their hosts.
pub struct Folded<'a> {
    pub who: String,
    pub first: &'a Socket,
    pub count: usize,
    /// How many different addresses they have.
    pub addresses: usize,
    /// A probe that healthy programs make and that fails without harm.
    pub is_routine: bool,
}

pub fn sockets(graph: &Graph) -> Sockets {
    Sockets { blind_spots: blind_spots::find(graph), ..among(graph, |image| graph.position(image).is_some()) }
}

/// Those of one process and its forks, without blind spots.
pub fn sockets_of(graph: &Graph, process: ProcessIndex) -> Sockets {
    among(graph, |image| graph[image].process() == process)
}

fn among(graph: &Graph, is_wanted: impl Fn(ImageId) -> bool) -> Sockets {
    let calls = graph.endpoints.iter().filter_map(|end| Some((graph.accepter(end)?, end.image)));
    let callers: FxHashMap<*const Endpoint, ImageId> =
        calls.filter(|(far, _)| is_wanted(far.image)).map(|(far, caller)| (far as _, caller)).collect();
    let kept = graph.endpoints.iter().filter(|end| is_wanted(end.image));
    let sockets = kept.filter_map(|end| socket(graph, end, callers.get(&(end as _)).copied())).collect();
    let mut lookups = Vec::new();
    for image in graph.images().filter(|&image| is_wanted(image)) {
        lookups.extend(graph.events(image).filter_map(|event| match event {
            Event::Lookup { name, server } => Some(Lookup {
                process: graph.process_of(image).id.clone(),
                name: name.clone(),
                server: server.as_ref().map(address),
                image,
            }),
            _ => None,
        }));
    }
    Sockets { sockets, lookups, blind_spots: Vec::new() }
}

fn socket(graph: &Graph, endpoint: &Endpoint, caller: Option<ImageId>) -> Option<Socket> {
    let was_accepted = graph.accepter(endpoint).is_some();
    let state = match endpoint.side {
        _ if endpoint.has_failed() => State::Failed,
        Side::Idle if endpoint.peer.is_none() => return None,
        Side::Caller if endpoint.error.is_some() && !was_accepted => State::Connecting,
        Side::Idle | Side::Caller => State::Connected,
        Side::Listener => State::Listening,
        Side::Accepted => State::Accepted,
        Side::Received => State::Received,
    };
    let local = endpoint.local.as_ref().or_else(|| graph.listener(endpoint)?.local.as_ref());
    let other = graph.far_end(endpoint).map(|far| far.image).or(caller.filter(|_| state == State::Accepted));

    Some(Socket {
        process: graph.process_of(endpoint.image).id.clone(),
        state,
        protocol: match (local.or(endpoint.peer.as_ref()), endpoint.transport) {
            (Some(Address::Unix(_)), _) => "unix",
            (_, Some(Transport::Datagram)) => "udp",
            _ => "tcp",
        },
        local: local.map(address),
        peer: endpoint.peer.as_ref().map(address),
        error: endpoint.error.clone().filter(|_| state == State::Failed),
        peer_process: other.map(|other| graph.process_of(other).id.clone()),
        peer_name: other.map(|other| graph.label(other)).or_else(|| endpoint.owner.as_deref().map(owner)),
        log_line: graph.log_line_of(endpoint),
        image: endpoint.image,
    })
}

fn who(graph: &Graph, images: impl Iterator<Item = ImageId>) -> String {
    graph.group_label(&Vec::from_iter(std::collections::BTreeSet::from_iter(images)))
}

impl Socket {
    /// The end that says what the socket is for.
    pub fn address(&self) -> &str {
        let is_passive = matches!(self.state, State::Listening | State::Accepted);
        let (first, second) = if is_passive { (&self.local, &self.peer) } else { (&self.peer, &self.local) };
        first.as_deref().or(second.as_deref()).unwrap_or("?")
    }
}

impl Sockets {
    /// Failures first.
    pub fn folded(&self, graph: &Graph) -> Vec<Folded<'_>> {
        let alike = grouped(&self.sockets, |socket| {
            let is_chosen_by_kernel =
                |port: &str| port.parse().is_ok_and(|port: u16| port >= FIRST_EPHEMERAL_PORT);
            let service = match socket.address().rsplit_once(':') {
                Some((_, port)) if is_chosen_by_kernel(port) && socket.state != State::Failed => "",
                _ => socket.address(),
            };
            let peer = socket.peer_name.as_ref().and_then(|name| name.split(' ').next());
            (graph[socket.image].name(), socket.state, socket.protocol, &socket.error, service, peer)
        });
        let mut folded = Vec::from_iter(alike.iter().map(|alike| Folded {
            who: who(graph, alike.iter().map(|socket| socket.image)),
            first: alike[0],
            count: alike.len(),
            addresses: distinct(alike.iter().map(|socket| socket.address())).len(),
            is_routine: alike[0].state == State::Failed && is_routine_probe(alike[0].address()),
        }));
        folded.sort_by_key(|folded| folded.first.state);
        folded
    }

    /// Who asked each question, and how often.
    pub fn folded_lookups(&self, graph: &Graph) -> Vec<(String, &Lookup, usize)> {
        let alike =
            grouped(&self.lookups, |lookup| (graph[lookup.image].name(), &lookup.name, &lookup.server));
        alike
            .iter()
            .map(|alike| (who(graph, alike.iter().map(|lookup| lookup.image)), alike[0], alike.len()))
            .collect()
    }
}
