//! Connects to another part of the launch that never came through, and what did work between the hosts.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use bstr::ByteSlice;
use launchers::{NetworkAdvice, Role, call_back_port};
use recording::{Event, Micros, Milestone, Transport};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MOST_ANCESTORS, SECOND, Trouble, advice, with_victims};
use crate::evidence::{launch_path, quote_with};
use crate::failure::was_ended;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Endpoint, Graph, ImageId, Side};
use crate::group::grouped;
use crate::net::{DNS_PORT, inet, is_routine_probe};

/// How many failed connects, and how many listeners on one port, are looked into.
const MOST_EXAMINED: usize = 256;

/// A place in [`Graph::hosts`].
type HostIndex = usize;

pub struct Dial<'a> {
    pub end: &'a Endpoint,
    pub image: ImageId,
    pub to: SocketAddr,
    pub from_host: HostIndex,
    /// Another host, for which it was meant.
    pub to_host: Option<HostIndex>,
    /// The socket on that host that waited for it.
    pub listener: Option<&'a Endpoint>,
    /// A proxy's call to its launcher.
    pub is_call_back: bool,
    /// A line of stderr that names the address.
    pub complaint: Option<String>,
}

#[derive(Default)]
pub struct Dials<'a> {
    pub failed: Vec<Dial<'a>>,
    pub listeners: FxHashMap<u16, Vec<&'a Endpoint>>,
    /// The addresses that each host exchanged data with.
    reached: FxHashSet<(HostIndex, IpAddr)>,
    owners: FxHashMap<IpAddr, BTreeSet<HostIndex>>,
}

/// The address from which ssh came to this image's host.
pub fn ssh_client(graph: &Graph, image: ImageId) -> Option<IpAddr> {
    let login = graph
        .ancestry(image)
        .take(MOST_ANCESTORS)
        .find(|&it| graph[it].started_by.is_some() || graph[it].parent.is_none())?;
    let client = graph[login].variable("SSH_CONNECTION")?.fields().next()?;
    client.to_str().ok()?.parse().ok().filter(|client: &IpAddr| !client.is_loopback())
}

impl Dial<'_> {
    pub fn is_refused(&self) -> bool {
        self.end.error.as_ref().is_some_and(|error| error.is("ECONNREFUSED"))
    }

    /// `mpiexec 812`, or just `a peer`.
    pub fn target(&self, graph: &Graph) -> String {
        let host = self.to_host.and_then(|host| graph.hosts[host].name.as_ref());
        let part = if self.is_call_back { "its launcher" } else { "a peer" };
        match (self.listener, host) {
            (Some(listener), _) => graph.title(listener.image),
            (None, Some(host)) => format!("{part} on {host}"),
            (None, None) => part.to_owned(),
        }
    }

    pub fn advice(&self, graph: &Graph) -> NetworkAdvice {
        let listener = self.listener.filter(|_| is_daemon(graph, self.image));
        advice(graph, listener.map_or(self.image, |end| end.image))
    }

    pub fn evidence(&self, graph: &Graph) -> Vec<String> {
        let cited = graph.cite(self.image, graph.log_line_of(self.end));
        let listened = self.listener.and_then(|end| {
            let place = format!("{}{}", inet(&end.local)?, graph.cite(end.image, graph.log_line_of(end)));
            Some(format!("{} was listening on {place}", graph.title(end.image)))
        });
        let connect = format!("the connect to {} {}{cited}", self.to, fate(self.end));
        let path = launch_path(graph, self.image);
        [Some(connect), listened, self.complaint.clone(), Some(path)].into_iter().flatten().collect()
    }
}

/// `was refused (ECONNREFUSED)`.
pub fn fate(end: &Endpoint) -> String {
    match end.error.as_ref().map(|error| &*error.0) {
        Some("ECONNREFUSED") => "was refused (ECONNREFUSED)".to_owned(),
        Some("ETIMEDOUT") => "timed out (ETIMEDOUT)".to_owned(),
        Some("EINPROGRESS" | "EINTR") | None => "got no answer".to_owned(),
        Some(error) => format!("failed ({error})"),
    }
}

/// Whether a connect failed, or had no answer for a second and none by the end.
pub fn came_to_nothing(graph: &Graph, end: &Endpoint) -> bool {
    let Some(error) = end.error.as_ref().filter(|_| end.side == Side::Caller) else { return false };
    if !error.is("EINPROGRESS") && !error.is("EINTR") {
        return true;
    }
    let was_accepted = graph.accepter(end).is_some();
    let lived_on = || {
        graph.time_of(end).is_some_and(|time| graph.last_seen(end.image) >= Some(time.saturating_add(SECOND)))
    };
    !was_accepted && (end.was_unanswered || (graph.log_line_of(end).is_some() && lived_on()))
}

impl<'a> Dials<'a> {
    pub fn new(launch: &Launch<'a>, earlier: &[Finding]) -> Self {
        let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
        let mut dials = Self::default();
        let is_wiring = |end: &&Endpoint| {
            // A scheduler's daemon calls back to srun.
            (trouble.counts(end.image) || is_daemon(graph, end.image))
                && graph[end.image].role != Some(Role::Client)
                && end.transport != Some(Transport::Datagram)
                && inet(&end.peer)
                    .is_some_and(|to| to.port() != DNS_PORT && !is_routine_probe(&to.to_string()))
        };
        let streams = || graph.endpoints.iter().filter(|end| graph.position(end.image).is_some());
        let Some(_) = streams().find(|end| end.side == Side::Caller && is_wiring(end)) else { return dials };
        dials.survey(graph);
        // Once one part has died, the calls to it fail too.
        let mut first_deaths: FxHashMap<Option<ImageId>, Micros> = FxHashMap::default();
        for &image in launch.failures.iter().filter(|&&image| graph[image].launcher.is_some()) {
            let Some(end) = graph.ended(image) else { continue };
            first_deaths
                .entry(graph[image].launcher)
                .and_modify(|first| *first = end.min(*first))
                .or_insert(end);
        }
        let failed = streams().filter(|end| came_to_nothing(graph, end)).filter(is_wiring).filter(|end| {
            let death = first_deaths.get(&graph[end.image].launcher);
            end.was_unanswered || death.is_none_or(|&death| graph.time_of(end) < Some(death))
        });
        // Of a program that keeps trying, the last try at each address.
        let last_tries = grouped(failed, |end| (end.image, &end.peer))
            .into_iter()
            .filter_map(|tries| tries.last().copied());
        let has_consequence = |dial: &Dial<'_>| {
            trouble.counts(dial.image) || dial.listener.is_some_and(|it| trouble.counts(it.image))
        };
        dials.failed = last_tries
            .take(MOST_EXAMINED)
            .filter_map(|end| dials.examine(graph, end))
            .filter(has_consequence)
            .collect();
        dials
    }

    fn survey(&mut self, graph: &'a Graph) {
        for (host, addresses) in graph.hosts.iter().map(|host| &host.addresses).enumerate() {
            addresses.iter().for_each(|&address| _ = self.owners.entry(address).or_default().insert(host));
        }
        for end in graph
            .endpoints
            .iter()
            .filter(|end| end.error.is_none() && end.transport != Some(Transport::Datagram))
        {
            // It may have got the address after its interfaces were looked at.
            if let Some(own) = inet(&end.local)
                .map(|local| local.ip())
                .filter(|ip| !ip.is_loopback() && !ip.is_unspecified())
            {
                self.owners.entry(own).or_default().insert(graph.process_of(end.image).host);
            }
            match (end.side, inet(&end.local), inet(&end.peer)) {
                (Side::Listener, Some(local), _) => self.listeners.entry(local.port()).or_default().push(end),
                (Side::Caller | Side::Accepted, _, Some(peer)) => {
                    self.reached.insert((graph.process_of(end.image).host, peer.ip()));
                }
                _ => {}
            }
        }
        let logins =
            graph.tops().filter_map(|top| Some((graph.process_of(top).host, ssh_client(graph, top)?)));
        self.reached.extend(logins);
    }

    fn examine(&self, graph: &'a Graph, end: &'a Endpoint) -> Option<Dial<'a>> {
        let (image, to, node) = (end.image, inet(&end.peer)?, &graph[end.image]);
        let host_of = |image: ImageId| graph.process_of(image).host;
        let from_host = host_of(image);
        let is_call_back = call_back_port(&node.program.argv) == Some(to.port());
        let is_daemon = is_daemon(graph, image);
        let address = to.ip().to_string();
        let complaint = [Some(image), node.launcher]
            .into_iter()
            .flatten()
            .find_map(|it| quote_with(graph, it, &[&format!("{address}:")]));
        if has_gone_on(graph, end, to, complaint.is_some() || is_daemon) {
            return None;
        }
        let is_alive = |listener: &&Endpoint| {
            graph.ended(listener.image).is_none_or(|gone| Some(gone) > graph.time_of(end))
        };
        let is_kin = |listener: &&Endpoint| {
            let theirs = graph[listener.image].launcher;
            graph[listener.image].role != Some(Role::Daemon)
                && (theirs == node.launcher
                    || theirs.is_none()
                    || node.launcher.is_none()
                    || self.has(host_of(listener.image), to.ip()))
        };
        let on_port =
            self.listeners.get(&to.port()).into_iter().flatten().copied().take(MOST_EXAMINED).filter(is_kin);
        let (near, far): (Vec<_>, Vec<_>) =
            on_port.partition(|listener| host_of(listener.image) == from_host);
        let is_own = to.ip().is_loopback() || self.has(from_host, to.ip());
        if is_own && !near.is_empty() {
            return None;
        }
        let listener = far.iter().copied().min_by_key(|it| !self.has(host_of(it.image), to.ip()));
        if listener.is_some_and(|listener| !is_alive(&listener)) {
            return None;
        }
        let launcher_host =
            node.launcher.filter(|_| is_call_back).map(host_of).filter(|&host| host != from_host);
        let owner = || self.owners.get(&to.ip())?.iter().copied().find(|&host| host != from_host);
        let to_host = listener.map(|it| host_of(it.image)).or(launcher_host).or_else(owner);
        let dial = Dial { end, image, to, from_host, to_host, listener, is_call_back, complaint };
        (dial.to_host.is_some() || (is_call_back && ssh_client(graph, image).is_some())).then_some(dial)
    }

    pub fn has(&self, host: HostIndex, address: IpAddr) -> bool {
        self.owners.get(&address).is_some_and(|owners| owners.contains(&host))
    }

    pub fn is_shared(&self, address: IpAddr) -> bool {
        self.owners.get(&address).is_some_and(|owners| owners.len() > 1)
    }

    pub fn has_reached(&self, host: HostIndex, address: IpAddr) -> bool {
        self.reached.contains(&(host, address)) && !self.has(host, address) && !address.is_loopback()
    }

    /// An address of the far host with which the caller's host did exchange data.
    pub fn working_address(&self, graph: &Graph, dial: &Dial<'_>) -> Option<IpAddr> {
        let theirs = dial.to_host.into_iter().flat_map(|host| &graph.hosts[host].addresses).copied();
        let mut working = theirs.filter(|&address| self.has_reached(dial.from_host, address));
        working.next().or_else(|| ssh_client(graph, dial.image).filter(|_| dial.is_call_back))
    }

    /// The failed connects that fit a rule, those of one launch together.
    pub fn select(&self, graph: &Graph, fits: impl Fn(&Dial<'a>) -> bool) -> Vec<Vec<&Dial<'a>>> {
        let mut fitting: Vec<_> = self.failed.iter().filter(|dial| fits(dial)).collect();
        fitting.sort_by_key(|dial| (dial.listener.is_none(), !dial.end.has_failed()));
        grouped(fitting, |dial| graph[dial.image].launcher).into_iter().take(MOST_GROUPS).collect()
    }
}

fn is_daemon(graph: &Graph, image: ImageId) -> bool {
    graph[image].role == Some(Role::Daemon) || !graph[image].is_known()
}

/// The callers, the listener that waited for the first, and all that failed or hung with them.
pub fn images(launch: &Launch<'_>, alike: &[&Dial<'_>]) -> Vec<ImageId> {
    let (graph, first) = (launch.graph, alike[0]);
    let listener = first.listener.map(|end| end.image);
    let callers = alike.iter().map(|dial| dial.image);
    // A daemon belongs to no launch.
    let anchor = listener.filter(|_| is_daemon(graph, first.image));
    with_victims(launch, &Vec::from_iter(anchor.into_iter().chain(callers).chain(listener)))
}

/// Whether the program got over it: by another try, by another way, or by finishing its start.
fn has_gone_on(graph: &Graph, end: &Endpoint, to: SocketAddr, has_complained: bool) -> bool {
    let is_this = |event: &&Event| matches!(event, Event::Socket(socket) if socket.id == end.id && socket.error.is_some());
    let is_rank = graph[end.image].rank.is_some();
    let mut later = graph.events(end.image).rev().take_while(|event| !is_this(event));
    let has_crashed = graph.exit(end.image).is_some_and(
        |exit| matches!(exit, recording::Exit::Signal(number) if crate::failure::is_crash(number)),
    );
    (has_crashed && !has_complained && !was_ended(graph, end.image))
        || later.any(|event| match event {
            Event::Socket(socket)
                if socket.error.is_none()
                    && socket.listener.is_none()
                    && socket.transport != Some(Transport::Datagram) =>
            {
                inet(&socket.peer).is_some_and(|peer| {
                    peer == to
                        || (peer.port() == to.port() && !is_rank)
                        || (!has_complained && !peer.ip().is_loopback() && peer.port() != DNS_PORT)
                })
            }
            event => *event == Event::Milestone(Milestone::MpiInitReturned),
        })
}
