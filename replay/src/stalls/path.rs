//! The critical path: a walk back in time that, at each wait for another thread, changes to the
//! thread that ended it. A thread that idles ends no wait, and so is never on the path.

use launchers::Role;
use recording::{Awaited, Micros};

use super::cause::{Cause, Wait, asks_for_nodes};
use super::threads::{MOST_SEARCHED, Thread, Threads};
use crate::graph::{ImageId, ProcessIndex};

/// How far apart the end of a wait and the act that ended it may seem to be.
const NEAR: Micros = 40_000;
const BETWEEN_STOPS: Micros = 150_000;
const DEEPEST: usize = 8;

/// A stretch of the critical path.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub from: Micros,
    pub to: Micros,
    pub wait: Wait<'a>,
}

impl Step<'_> {
    pub fn length(&self) -> Micros {
        self.to - self.from
    }
}

/// A thread that is followed back to `floor`, where the one that waited for it takes over again.
#[derive(Clone, Copy)]
struct Frame {
    thread: Thread,
    floor: Micros,
    /// Inside a daemon: the request that it serves.
    client: Option<ImageId>,
}

pub struct Goal {
    pub process: ProcessIndex,
    pub time: Micros,
    /// From then on the process is inside `MPI_Init`, where it may wait by sleeping or spinning.
    pub in_init_since: Option<Micros>,
    /// From then on, what it computes is the work of `MPI_Init`.
    pub init_called: Option<Micros>,
    pub floor: Micros,
}

impl<'a> Threads<'a> {
    /// Latest first, without gaps.
    pub fn critical_path(&self, goal: &Goal) -> Vec<Step<'a>> {
        let mut steps = Vec::new();
        let mut frames = vec![Frame { thread: goal.process.into(), floor: goal.floor, client: None }];
        let mut time = goal.time;
        // Moves that take no time cannot go on for ever, whatever a recording claims.
        let mut idle_moves = 0;
        while let Some(&frame) = frames.last() {
            idle_moves += 1;
            if time <= frame.floor || idle_moves > MOST_SEARCHED {
                frames.pop();
                continue;
            }
            let top = frames.len() - 1;
            let Some(mut wait) = self.wait(frame.thread, time) else {
                match self
                    .before(frame, time)
                    .filter(|next| frames[..top].iter().all(|it| it.thread != next.thread))
                {
                    Some(next) => frames[top] = next,
                    None => _ = frames.pop(),
                }
                continue;
            };
            let mut from = wait.span.from.max(frame.floor);
            let in_init =
                goal.in_init_since.filter(|&since| time > since && frame.thread == goal.process.into());
            if let Some(since) = in_init {
                from = from.max(since);
                wait = self.inside_init(wait, time);
                from = from.max(wait.span.from);
            } else if let Some((child, end)) = self.awaited_child(&wait, time) {
                if end.max(from) < time {
                    wait.cause = Cause::Running;
                    from = from.max(end);
                } else if self
                    .life(child)
                    .and_then(|life| life.end)
                    .is_some_and(|end| end <= time.saturating_add(NEAR))
                {
                    frames[top].thread = child.into();
                    continue;
                } else if frames.len() < DEEPEST && idle_moves < MOST_SEARCHED / 2 {
                    frames.push(Frame { thread: child.into(), floor: from, client: None });
                    continue;
                }
            } else if frames.len() < DEEPEST
                && idle_moves < MOST_SEARCHED / 2
                && let Some(thread) = self.waker(&wait, time, &frames)
            {
                frames.push(Frame { thread, floor: from, client: None });
                continue;
            } else if top > 0 && !wait.cause.is_obstacle() && self.is_idle_daemon(&wait) {
                wait = self.wait(frames[top - 1].thread, time).unwrap_or(wait);
            }
            if let Some(called) = goal.init_called.filter(|&called| time > called)
                && wait.cause == Cause::Running
                && wait.thread.process == goal.process
            {
                (wait.cause, from) = (Cause::Init, from.max(called));
            }
            steps.push(Step { from, to: time, wait });
            (time, idle_moves) = (from, 0);
        }
        charge_tracer(&mut steps);
        // What a process did before it exec'd the launch is no part of that.
        let is_earlier = |step: &Step<'_>| {
            let (image, node) = (step.wait.image, &self.graph[step.wait.image]);
            node.parent.is_none()
                && node.role.is_none()
                && self.graph.successor(image).is_some()
                && self.life(node.process()).is_some_and(|life| life.is_existing)
        };
        steps.truncate(steps.len() - steps.iter().rev().take_while(|step| is_earlier(step)).count());
        steps
    }

    /// Where the path goes on before a thread's birth.
    fn before(&self, frame: Frame, time: Micros) -> Option<Frame> {
        let (graph, process) = (self.graph, frame.thread.process);
        if frame.thread.id.is_some() {
            return Some(Frame { thread: process.into(), ..frame });
        }
        let asked = graph[process].images.iter().find(|&&image| graph.hop(image).is_some());
        let client = asked.and_then(|&image| graph[image].parent).or(frame.client);
        let since = client.and_then(|client| self.graph.began(client));
        // A daemon that was there before the request did nothing for it until it forked.
        let is_involved = |creator: &ProcessIndex| {
            self.life(*creator).is_some_and(|life| {
                Some(life.birth) >= since && (!life.is_existing || self.is_own_command(*creator, time))
            })
        };
        match graph[process].creator.filter(is_involved) {
            Some(creator) => Some(Frame { thread: creator.into(), client, ..frame }),
            None => Some(Frame { thread: graph[client?].process().into(), client: None, ..frame }),
        }
    }

    /// A process that was attached to is part of the launch once it has exec'd.
    fn is_own_command(&self, process: ProcessIndex, time: Micros) -> bool {
        self.image(process, time).is_some_and(|(_, image)| {
            let node = &self.graph[image];
            node.role != Some(Role::Daemon)
                && node.is_known()
                && (node.role.is_some() || node.kernel_parent.is_some() || node.rank.is_some())
        })
    }

    /// What holds up a rank that has spoken to its launcher: an obstacle of its own or of its
    /// launcher's, or else the other ranks.
    fn inside_init(&self, wait: Wait<'a>, time: Micros) -> Wait<'a> {
        if !matches!(wait.cause, Cause::Sleep | Cause::Peer | Cause::Thread) {
            return wait;
        }
        let node = &self.graph[wait.image];
        let proxy = node.rank.and_then(|rank| self.graph[rank.start].kernel_parent);
        let involved = [Some(wait.image), proxy, node.launcher].into_iter().flatten();
        let mut obstacles = involved.filter_map(|image| self.obstacle(self.graph[image].process(), time));
        obstacles.next().unwrap_or(Wait { cause: Cause::Ranks, ..wait })
    }

    /// The child that a wait is for, and when it ended. Samples may merge waits for many.
    fn awaited_child(&self, wait: &Wait<'a>, time: Micros) -> Option<(ProcessIndex, Micros)> {
        let process = wait.thread.process;
        let node = &self.graph[wait.image];
        let reads_output = wait.cause == Cause::Peer && node.program.shell().is_some();
        if wait.cause != Cause::Child && !reads_output {
            return None;
        }
        let near = NEAR + wait.span.blur;
        let is_born = |&(end, child): &(Micros, ProcessIndex)| {
            end > wait.span.from && self.life(child).is_some_and(|life| life.birth < time)
        };
        let ended = &self.life(process)?.ended_children;
        let ended = &ended
            [..ended.partition_point(|&(end, _)| end <= time.saturating_add(wait.span.blur + NEAR / 8))];
        let last =
            ended.iter().rev().take(MOST_SEARCHED).copied().find(is_born).map(|(end, child)| (child, end));
        let named = match wait.span.on() {
            &Awaited::Child { pid: Some(pid) } => self
                .with_pid(process, pid, time)
                .filter(|&child| self.is_alive(child, time) && self.graph[child].creator == Some(process)),
            _ => None,
        };
        // A wait that ends is for a child that ended, not for one in the background.
        let is_awaited = |&child: &ProcessIndex| {
            let is_late = last.is_none_or(|(last, end)| last < child && end.saturating_add(near) < time);
            is_late && !reads_output && self.goes_on(wait.thread, time, near)
        };
        let running = named.or_else(|| self.youngest_child(process, time).filter(is_awaited));
        running.map(|child| (child, time)).or(last)
    }

    /// The thread that acted as a wait ended, among those that the waiting one has to do with.
    fn waker(&self, wait: &Wait<'a>, time: Micros, frames: &[Frame]) -> Option<Thread> {
        if !matches!(wait.cause, Cause::Peer | Cause::Thread) {
            return None;
        }
        let (graph, process, near) = (self.graph, wait.thread.process, NEAR + wait.span.blur);
        let far_ends =
            wait.channels().iter().filter_map(|channel| self.far_end(self.socket(process, channel.socket?)?));
        let holders = wait
            .channels()
            .iter()
            .flat_map(|channel| &channel.peers)
            .filter_map(|peer| self.with_pid(process, peer.pid, time));
        let peers: Vec<ProcessIndex> =
            far_ends.map(|end| graph[end.image].process()).chain(holders).take(MOST_SEARCHED).collect();
        let waiter = &graph[wait.image];
        let is_on_pipe = matches!(wait.channels(), [only] if only.target.starts_with(b"pipe:"));
        // The closer the tie, the lower.
        let tie = |thread: Thread| {
            if thread.process == process {
                return Some(if wait.cause == Cause::Thread { 0 } else { 2 });
            }
            let (_, image) = self.image(thread.process, time).filter(|_| wait.cause == Cause::Peer)?;
            let node = &graph[image];
            let is_below = graph.leads_to(wait.image, image)
                && (node.rank.is_none() || waiter.rank.is_some() || waiter.role.is_none());
            match node.role {
                Some(Role::Proxy) if is_below => Some(0),
                _ if peers.contains(&thread.process) => Some(1),
                Some(Role::Launcher) if waiter.launcher == Some(image) => Some(1),
                _ if is_below || graph[thread.process].creator == Some(process) => Some(1),
                _ => (is_on_pipe && graph[thread.process].creator == graph[process].creator).then_some(3),
            }
        };
        let at = self.moments.partition_point(|&(moment, _)| moment <= time);
        let earliest = time.saturating_sub(near).max(wait.span.from);
        let earlier =
            self.moments[..at].iter().rev().take(MOST_SEARCHED).take_while(|(moment, _)| *moment >= earliest);
        // A sample may show the cause after its effect.
        let later = self.moments[at..]
            .iter()
            .take(MOST_SEARCHED)
            .take_while(|(moment, _)| moment - time <= wait.span.blur);
        let is_free =
            |thread| frames.iter().all(|frame| frame.thread != thread) && self.span(thread, time).is_some();
        let candidates = earlier.chain(later).filter(|&&(_, thread)| is_free(thread));
        let ranked =
            candidates.filter_map(|&(moment, thread)| Some((tie(thread)?, moment.abs_diff(time), thread)));
        // Only the holder of a pipe's other end can end a wait on it, whether or not that is seen.
        let holder =
            peers.iter().map(|&peer| Thread::from(peer)).filter(|&peer| is_on_pipe && is_free(peer)).max();
        ranked.min().map(|(.., thread)| thread).or(holder)
    }

    fn is_idle_daemon(&self, wait: &Wait<'a>) -> bool {
        let node = &self.graph[wait.image];
        let is_daemon = node.role == Some(Role::Daemon) || !node.is_known() || asks_for_nodes(node);
        is_daemon && !matches!(wait.cause, Cause::Running | Cause::Tracer)
    }
}

/// Samples find a thread in the tracer's stops again and again only where these are dense. What
/// lies between them then is mostly the thread being stopped, woken and queued for a CPU.
fn charge_tracer(steps: &mut [Step<'_>]) {
    for at in 1..steps.len().saturating_sub(1) {
        let step = steps[at];
        let is_stop =
            |other: &Step<'_>| other.wait.cause == Cause::Tracer && other.wait.thread == step.wait.thread;
        let is_brief =
            matches!(step.wait.cause, Cause::Running | Cause::Init) && step.length() <= BETWEEN_STOPS;
        if is_brief && is_stop(&steps[at - 1]) && is_stop(&steps[at + 1]) {
            steps[at].wait.cause = Cause::Tracer;
        }
    }
}
