//! The wait graph at one moment, followed from a process to one that waits for no other.

use launchers::Role;
use recording::{Address, Awaited, Micros};

use super::Link;
use super::cause::{Cause, Wait, asks_for_nodes};
use super::path::Step;
use super::threads::Threads;
use crate::graph::{ImageId, ProcessIndex};
use crate::words::text;

const LONGEST_CHAIN: usize = 32;

/// Waits, each for the process of the next.
pub struct Chain<'a> {
    pub waits: Vec<Wait<'a>>,
    /// The place of the wait that the last one leads back to.
    pub cycle: Option<usize>,
}

impl<'a> Chain<'a> {
    fn after(&self, at: usize) -> Option<&Wait<'a>> {
        self.waits.get(at + 1).or(self.cycle.map(|at| &self.waits[at]))
    }
}

impl<'a> Threads<'a> {
    /// As [`Self::wait`], but never a state that was first seen later, as the launch was ending.
    pub fn last_wait(&self, process: ProcessIndex, time: Micros) -> Option<Wait<'a>> {
        let wait = self.wait(process.into(), time)?;
        let seen = wait.span.record.and_then(|record| self.graph.time(wait.image, record));
        if seen > Some(time) { self.wait(process.into(), wait.span.from) } else { Some(wait) }
    }

    pub fn follow(&self, first: ProcessIndex, time: Micros) -> Chain<'a> {
        let mut chain = Chain { waits: Vec::new(), cycle: None };
        let mut next = Some(first);
        while let Some(process) =
            next.filter(|&process| self.is_alive(process, time) && chain.waits.len() < LONGEST_CHAIN)
        {
            chain.cycle = chain.waits.iter().position(|wait| wait.thread.process == process);
            let Some(mut wait) = self.last_wait(process, time).filter(|_| chain.cycle.is_none()) else {
                break;
            };
            if matches!(wait.cause, Cause::Thread | Cause::Peer) {
                wait = self.obstacle(process, time).unwrap_or(wait);
            }
            next = self.awaited_process(&wait, time);
            chain.waits.push(wait);
        }
        chain
    }

    fn awaited_process(&self, wait: &Wait<'a>, time: Micros) -> Option<ProcessIndex> {
        let (graph, process) = (self.graph, wait.thread.process);
        let node = &graph[wait.image];
        let with_pid = |pid| {
            self.with_pid(process, pid, time).filter(|&other| other != process && self.is_alive(other, time))
        };
        let started = || {
            let asked = node.children.iter().rev().filter(|&&child| graph.hop(child).is_some());
            asked.map(|&child| graph[child].process()).find(|&child| self.is_alive(child, time))
        };
        let child = || self.youngest_child(process, time);
        match (wait.cause, wait.span.on()) {
            (_, Awaited::Lock { holder, .. }) => with_pid(holder.as_ref()?.pid),
            (_, &Awaited::Child { pid: Some(pid) }) => with_pid(pid),
            (Cause::Child, _) => child(),
            (Cause::Peer | Cause::Server | Cause::Thread | Cause::Queue, _) if node.role.is_some() => {
                started().or_else(child)
            }
            (Cause::Peer, Awaited::Channels(channels)) if channels.len() == 1 => {
                let holders = channels[0].peers.iter().filter_map(|peer| with_pid(peer.pid));
                // A launcher that feeds standard input waits for its own.
                let is_feeder = |&other: &ProcessIndex| {
                    self.image(other, time).is_some_and(|(_, image)| {
                        graph[image].role.is_some() && !graph.leads_to(wait.image, image)
                    })
                };
                holders
                    .filter(|other| !is_feeder(other))
                    .max()
                    .or_else(|| child().filter(|_| channels[0].socket.is_none()))
            }
            (Cause::Peer, _) => child(),
            _ => None,
        }
    }

    /// Whether a chain shows more than a program at work, asleep or idle.
    pub fn is_stuck(&self, chain: &Chain<'a>, time: Micros) -> bool {
        let has_lasted = |wait: &Wait<'a>| self.has_lasted(wait.image, wait.span.from, time);
        let is_blocked = |wait: &Wait<'a>| {
            let node = &self.graph[wait.image];
            match (wait.cause, node.role) {
                // What it asked for may be running where nothing is recorded.
                (Cause::Server, Some(role)) => {
                    let is_local =
                        matches!(wait.server, Some(Address::Inet(server)) if server.ip().is_loopback());
                    is_local && role == Role::Launcher && node.children.is_empty() && node.name() != b"srun"
                }
                _ if wait.is_guess() => false,
                (Cause::Input, role) => role == Some(Role::Client),
                (cause, _) => cause.is_obstacle() && !asks_for_nodes(node) || cause == Cause::Lookup,
            }
        };
        chain.cycle.is_some_and(|at| chain.waits[at..].iter().all(has_lasted))
            || chain.waits.iter().any(|wait| is_blocked(wait) && has_lasted(wait))
    }

    /// `is waiting for …, which is …`, and the same link by link.
    pub fn tell(&self, chain: &Chain<'a>, time: Micros) -> (String, Vec<Link>) {
        let graph = self.graph;
        let name =
            |image: ImageId| match graph[image].role.is_none() && graph[image].program.shell().is_none() {
                true => format!("{} ({})", self.command_line(image), graph.process_of(image).id),
                false => graph.label(image),
            };
        let is_descent = |at: usize| {
            let below = chain.waits.get(at + 1).filter(|_| chain.waits[at].cause != Cause::Lock);
            below.is_some_and(|below| graph.leads_to(chain.waits[at].image, below.image))
        };
        let (mut clauses, mut links) = (Vec::new(), Vec::new());
        for (at, wait) in chain.waits.iter().enumerate() {
            let (next, path) = (chain.after(at), wait.path().map(|path| &path[..]));
            let what = match (next.map(|next| name(next.image)), wait.cause) {
                (Some(next), Cause::Lock) => {
                    format!("waiting for a lock on {}, held by {next}", text(path.unwrap_or_default()))
                }
                (Some(next), Cause::Peer) if !is_descent(at) => format!("waiting on a pipe for {next}"),
                (Some(next), _) => format!("waiting for {next}"),
                (None, _) => self.doing(wait, &[Step { from: wait.span.from, to: time, wait: *wait }], path),
            };
            let cited = graph.cite(wait.image, wait.span.record.and_then(|record| record.line()));
            links.push(Link {
                process: graph[wait.thread.process].id.clone(),
                waits_for: next.map(|next| graph[next.thread.process].id.clone()),
                summary: format!("{} is {what}{cited}", graph.title(wait.image)),
            });
            // Of a line of children, only the last is named.
            clauses.extend((!is_descent(at) || !is_descent(at + 1)).then_some(what));
        }
        let verdict = if chain.cycle.is_some() { ": a deadlock" } else { "" };
        (format!("is {}{verdict}", clauses.join(", which is ")), links)
    }
}
