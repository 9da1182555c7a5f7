//! What a wait means: a look-up, a server, a peer in the launch, and so on.

use launchers::Role;
use recording::{Address, Awaited, Bytes, Channel, Direction, Environment, Micros};
use schemars::JsonSchema;
use serde::Serialize;

use super::threads::{MOST_SEARCHED, Span, Thread, Threads};
use crate::graph::{Endpoint, Image, ImageId, ProcessIndex, Side};
use crate::net::{DNS_PORT, FIRST_EPHEMERAL_PORT, address};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A question to a name server.
    Lookup,
    /// A connection that is not yet accepted.
    Connect,
    /// An answer from a server outside the launch.
    Server,
    Lock,
    /// Calls on files.
    Files,
    /// The opening of a FIFO.
    Fifo,
    /// A stop signal.
    Stopped,
    Sleep,
    /// Computing, or being ready to while the CPUs are busy.
    Running,
    /// The same, inside `MPI_Init`.
    Init,
    /// The other ranks, inside `MPI_Init`.
    Ranks,
    Child,
    /// Another process, through a pipe or a socket.
    Peer,
    /// A terminal or standard input.
    Input,
    /// Another thread.
    Thread,
    /// Some other call.
    Kernel,
    /// The scheduler's queue.
    Queue,
    /// The tracer held the thread.
    Tracer,
    /// The recording has no waits.
    Unseen,
}

impl Cause {
    /// Whether something outside the launch holds the thread up, so that it cannot be idling.
    pub fn is_obstacle(self) -> bool {
        self <= Self::Stopped
    }
}

#[derive(Clone, Copy)]
pub struct Wait<'a> {
    pub cause: Cause,
    pub thread: Thread,
    pub image: ImageId,
    pub span: Span<'a>,
    /// The server, for a wait on one.
    pub server: Option<&'a Address>,
    pub socket: Option<&'a Endpoint>,
}

impl<'a> Wait<'a> {
    pub fn channels(&self) -> &'a [Channel] {
        if let Awaited::Channels(channels) = self.span.on() { channels } else { &[] }
    }

    /// Without `-T`, a log may not show where a call on a file ends and the program's work begins.
    pub fn is_guess(&self) -> bool {
        let is_from_log = self.span.record.is_some_and(|record| record.line().is_some());
        self.cause == Cause::Files
            && is_from_log
            && self.span.activity().is_some_and(|it| it.sampled.is_some())
    }

    pub fn path(&self) -> Option<&'a Bytes> {
        if let Awaited::Lock { path, .. } | Awaited::Path { path, .. } = self.span.on() {
            Some(path)
        } else {
            None
        }
    }
}

impl<'a> Threads<'a> {
    /// What a thread waited for just before this time.
    pub fn wait(&self, thread: Thread, time: Micros) -> Option<Wait<'a>> {
        let (span, (_, image)) = (self.span(thread, time)?, self.image(thread.process, time)?);
        let mut wait = Wait { cause: Cause::Kernel, thread, image, span, server: None, socket: None };
        wait.cause = match span.on() {
            Awaited::Cpu if self.has_waits(thread.process) => Cause::Running,
            Awaited::Cpu => Cause::Unseen,
            Awaited::Channels(channels) => self.channel_cause(&mut wait, channels, time),
            Awaited::Child { .. } | Awaited::Signal => Cause::Child,
            Awaited::Sleep => Cause::Sleep,
            Awaited::Lock { .. } => Cause::Lock,
            Awaited::Path { is_fifo: true, .. } => Cause::Fifo,
            Awaited::Path { .. } => Cause::Files,
            Awaited::Thread => Cause::Thread,
            Awaited::Stopped => Cause::Stopped,
            // A snapshot holds nobody, so this is another tracer's doing.
            Awaited::Tracer if self.is_snapshot(image) => Cause::Stopped,
            Awaited::Tracer => Cause::Tracer,
            Awaited::Defunct | Awaited::Kernel => Cause::Kernel,
        };
        let may_queue = matches!(wait.cause, Cause::Server | Cause::Peer | Cause::Sleep | Cause::Thread);
        if may_queue && asks_for_nodes(&self.graph[image]) {
            wait.cause = Cause::Queue;
        }
        Some(wait)
    }

    /// The obstacle that has held up one of a process's threads the longest at this time.
    pub fn obstacle(&self, process: ProcessIndex, time: Micros) -> Option<Wait<'a>> {
        let threads = self.life(process)?.threads.keys().take(MOST_SEARCHED);
        let waits = threads.filter_map(|&id| self.wait(Thread { process, id }, time));
        // A helper thread may idle on a connection for good.
        let blocked = waits.filter(|wait| {
            wait.cause.is_obstacle() && (wait.cause != Cause::Server || wait.thread.id.is_none())
        });
        blocked.min_by_key(|wait| (wait.span.from, wait.thread))
    }

    fn channel_cause(&self, wait: &mut Wait<'a>, channels: &'a [Channel], time: Micros) -> Cause {
        let (process, node) = (wait.thread.process, &self.graph[wait.image]);
        let socket = |channel: &Channel| self.socket(process, channel.socket?);
        let is_dns =
            |end: &&Endpoint| matches!(end.peer, Some(Address::Inet(peer)) if peer.port() == DNS_PORT);
        if let Some(end) = channels.iter().filter_map(socket).find(is_dns) {
            wait.server = end.peer.as_ref();
            return Cause::Lookup;
        }
        // A resolver need not connect its socket.
        if let [only] = channels
            && only.socket.is_some()
            && socket(only).is_none_or(|end| end.peer.is_none() && end.side == Side::Idle)
            && let Some(&(_, _, server)) = self.lookups(wait, time).last()
        {
            wait.server = server;
            return Cause::Lookup;
        }
        let foreign =
            |channel: &'a Channel| Some((channel, socket(channel).filter(|end| self.is_foreign(end, node))?));
        let takes_requests = |channel: &Channel| {
            channel.is_terminal() || socket(channel).is_some_and(|end| end.side == Side::Listener)
        };
        // Launchers, ranks and servers watch many connections at once, and most of them are idle.
        let is_focused = node.role == Some(Role::Client)
            || (node.role.is_none() && node.rank.is_none() && !channels.iter().any(takes_requests))
            || channels.iter().all(|channel| {
                foreign(channel).is_some()
                    || channel.socket.is_none() && !channel.target.starts_with(b"pipe:")
            });
        match (channels.iter().find_map(foreign).filter(|_| is_focused), channels) {
            (Some((channel, end)), _) => {
                (wait.server, wait.socket) = (end.peer.as_ref(), Some(end));
                if channel.direction == Direction::Out { Cause::Connect } else { Cause::Server }
            }
            (None, [only]) if only.is_terminal() => Cause::Input,
            _ => Cause::Peer,
        }
    }

    /// Whether this is a connection to something that is no part of the launch.
    fn is_foreign(&self, end: &'a Endpoint, node: &Image) -> bool {
        let (is_local, is_service) = match &end.peer {
            Some(Address::Inet(peer)) => (peer.ip().is_loopback(), peer.port() < FIRST_EPHEMERAL_PORT),
            Some(Address::Unix(path)) => (true, !path.is_empty()),
            None => return false,
        };
        let is_part = |far: &Endpoint| {
            let far = &self.graph[far.image];
            far.role.is_some() || far.rank.is_some() || !far.is_known()
        };
        (end.side == Side::Caller || (end.side == Side::Idle && is_service))
            && !self.far_end(end).is_some_and(is_part)
            && (is_local || node.role != Some(Role::Proxy))
            && !end.peer.as_ref().is_some_and(|peer| is_pmix_server(node, peer))
    }

    /// The questions that this wait may be for.
    pub fn lookups(&self, wait: &Wait<'a>, until: Micros) -> &[(Micros, &'a Bytes, Option<&'a Address>)] {
        const LEAD: Micros = 30_000;
        let all = self.life(wait.thread.process).map_or(&[][..], |life| &life.lookups);
        let asked = &all[..all.partition_point(|&(time, ..)| {
            time <= until.min(wait.span.from.saturating_add(LEAD).max(until.saturating_sub(LEAD)))
        })];
        &asked[asked.partition_point(|&(time, ..)| time.saturating_add(LEAD) < wait.span.from)..]
    }
}

/// Whether a rank's environment names this address as that of its PMIx server.
pub fn is_pmix_server(rank: &Image, peer: &Address) -> bool {
    rank.environment.as_ref().is_some_and(|environment| names_pmix_server(environment, peer))
}

pub fn names_pmix_server(environment: &Environment, peer: &Address) -> bool {
    let mut servers = environment.entries().filter(|entry| entry.starts_with(b"PMIX_SERVER_URI"));
    servers.any(|entry| entry.ends_with(address(peer).as_bytes()))
}

/// A program that waits until the scheduler has room for its job.
pub fn asks_for_nodes(node: &Image) -> bool {
    let is_in_job = || node.environment.as_ref().and_then(launchers::job_id).is_some();
    node.role == Some(Role::Submitter)
        || (launchers::matches(&["srun", "salloc", "qrsh", "qlogin"], node.name()) && !is_in_job())
}
