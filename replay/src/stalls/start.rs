//! The starts that a recording holds, and how far each rank came.

use launchers::{Role, pmi};
use recording::{Awaited, Event, Micros, Milestone, Origin};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::{Cause, is_pmix_server};
use super::threads::{MOST_SEARCHED, Threads};
use crate::graph::{Graph, ImageId, Rank};
use crate::group::grouped;

/// Where nothing says that a program has started, it has once it computes or sleeps this long.
const SETTLED: Micros = 250_000;
/// Shorter obstacles are part of any run.
const BRIEF: Micros = 1_000;

/// One launcher with its ranks, or one command that has neither.
pub struct Start {
    /// The launcher or the command.
    pub head: ImageId,
    pub members: Vec<Member>,
    /// The end of the launch before it in the same job.
    pub floor: Micros,
    /// When the last rank of an MPI program reported to its launcher.
    last_word: Option<Micros>,
    /// The last return of `MPI_Init` that was seen.
    returned: Option<Micros>,
}

/// A rank, or the program that a command without ranks leaves its work to.
pub struct Member {
    pub rank: Option<Rank>,
    pub application: ImageId,
    pub spawned: Option<Micros>,
    pub execed: Option<Micros>,
    pub init_called: Option<Micros>,
    pub first_word: Option<Micros>,
    pub first_barrier: Option<Micros>,
    /// Whether it has passed a PMI barrier.
    pub has_met: bool,
    pub init_returned: Option<Micros>,
    last_answer: Option<Micros>,
}

impl Member {
    fn arrival(&self) -> Option<Micros> {
        self.first_barrier.or(self.first_word).or(self.execed)
    }
}

impl Start {
    fn new(head: ImageId, members: Vec<Member>) -> Self {
        let last_word = members.iter().filter_map(|member| member.first_barrier.or(member.first_word)).max();
        let returned = members.iter().filter_map(|member| member.init_returned).max();
        Self { head, members, floor: 0, last_word, returned }
    }

    pub fn has_ranks(&self) -> bool {
        self.members.iter().any(|member| member.rank.is_some())
    }
}

impl Threads<'_> {
    pub fn starts(&self) -> Vec<Start> {
        let graph = self.graph;
        let mut speakers: FxHashMap<ImageId, ImageId> = FxHashMap::default();
        for image in graph.images() {
            if let Some(rank) = graph[image].rank
                && !speakers.contains_key(&rank.start)
                && graph.events(image).any(|event| is_word(graph, image, event))
            {
                speakers.insert(rank.start, image);
            }
        }
        let worlds = grouped(graph.ranks(), |rank| (graph[rank.start].launcher, &graph[rank.start].job));
        let start = |ranks: &Vec<Rank>| {
            let member = |&rank: &Rank| {
                self.member(Some(rank), speakers.get(&rank.start).copied().unwrap_or(rank.application))
            };
            let head =
                graph[ranks[0].start].launcher.or(graph[ranks[0].start].parent).unwrap_or(ranks[0].start);
            Start::new(head, ranks.iter().map(member).collect())
        };
        let mut starts: Vec<Start> = worlds.iter().map(start).collect();
        let mut taken = FxHashSet::default();
        let mut take =
            |head: ImageId| graph.ancestry(head).take_while(|&image| taken.insert(image)).count() > 0;
        starts.iter().for_each(|start| _ = take(start.head));
        // Inner ones first, so that a script is no start of its own beside its launcher.
        let launchers = graph.images().rev().filter(|&image| graph[image].launcher == Some(image));
        for head in launchers.chain(graph.images().rev().filter(|&image| self.is_command(image))) {
            if take(head) {
                starts.push(Start::new(head, vec![self.member(None, work(graph, head))]));
            }
        }
        starts.sort_by_key(|start| graph.position(start.head));
        for at in 1..starts.len() {
            let (before, head) = (starts[at - 1].head, starts[at].head);
            let ended = self.end(before).filter(|&end| Some(end) <= self.graph.began(head));
            starts[at].floor = ended
                .filter(|_| graph[before].job == graph[head].job && graph[before].parent.is_some())
                .map_or(0, |end| end);
        }
        starts
    }

    /// Whether a user, or a daemon on a user's behalf, started this.
    fn is_command(&self, image: ImageId) -> bool {
        let (graph, node) = (self.graph, &self.graph[image]);
        let is_daemon = |image: ImageId| {
            graph[image].role == Some(Role::Daemon)
                || graph[image].children.iter().any(|&child| graph[child].role == Some(Role::Daemon))
        };
        match node.parent {
            _ if node.started_by.is_some() => graph.hop(image).is_none() && node.rank.is_none(),
            None => {
                !is_daemon(image)
                    && (node.is_known() || !node.children.is_empty())
                    && graph.edges.neighbors(image).all(|child| {
                        graph[child].kernel_parent != Some(image) || graph[child].started_by.is_none()
                    })
            }
            Some(_) => false,
        }
    }

    fn member(&self, rank: Option<Rank>, application: ImageId) -> Member {
        let graph = self.graph;
        let life = self.life(graph[rank.map_or(application, |rank| rank.start)].process());
        let mut member = Member {
            rank,
            application,
            spawned: life.map(|life| life.birth),
            execed: self.graph.began(application),
            init_called: None,
            first_word: None,
            first_barrier: None,
            has_met: false,
            init_returned: None,
            last_answer: None,
        };
        for record in graph.records(application) {
            let time = graph.time(application, record);
            if member.first_word.is_none() && is_word(graph, application, &record.event) {
                member.first_word = time;
            }
            match &record.event {
                Event::Milestone(Milestone::MpiInitCalled) => member.init_called = time,
                Event::Milestone(Milestone::MpiInitReturned) => member.init_returned = time,
                Event::Message(message) => match message.kind.as_str() {
                    pmi::BARRIER_IN => member.first_barrier = member.first_barrier.or(time),
                    pmi::BARRIER_OUT if !member.has_met => {
                        (member.has_met, member.last_answer) = (true, time)
                    }
                    _ => {}
                },
                // Without a history, only its wait shows that it has spoken.
                Event::Activity(activity)
                    if life.is_some_and(|life| life.is_existing) && member.first_word.is_none() =>
                {
                    let is_pmi =
                        |fd: i32| graph[application].variable("PMI_FD") == Some(fd.to_string().as_bytes());
                    if matches!(&activity.on, Awaited::Channels(channels) if matches!(&channels[..], [only] if is_pmi(only.fd)))
                    {
                        (member.first_word, member.first_barrier) = (time, time);
                    }
                }
                _ => {}
            }
        }
        member
    }

    /// The member that the others had to wait for, and when the start was complete.
    pub fn finish<'s>(&self, start: &'s Start) -> Option<(&'s Member, Micros)> {
        let progress =
            start.members.iter().filter_map(|member| Some((self.progress(start, member)?, member)));
        progress.max_by_key(|&((alone, _), _)| alone).map(|((_, end), member)| (member, end))
    }

    /// When a member would have been ready without waiting for the others, and when it was.
    pub fn progress(&self, start: &Start, member: &Member) -> Option<(Micros, Micros)> {
        // Without its waits it would seem early. The latest of its kind is not abridged.
        if self.graph.process_of(member.application).is_abridged {
            return None;
        }
        let (node, from) = (&self.graph[member.application], member.arrival()?);
        let last_seen = self.last_seen(member.application)?;
        // Such a program has no start-up of its own to tell from its run.
        if start.last_word.is_none()
            && (node.is_utility() || node.program.shell().is_some() || node.role.is_some())
        {
            return Some((last_seen, last_seen));
        }
        let known = start.returned.or(member.last_answer).max(start.last_word).unwrap_or(from).max(from);
        let (blocked, settled) = self.settle(member, from, known, start.returned.is_none());
        Some((from.saturating_add(blocked), settled.min(last_seen)))
    }

    /// How long obstacles held a member up after `from`, and the last sign of its start-up, which
    /// lasted at least until `known`.
    fn settle(&self, member: &Member, from: Micros, known: Micros, may_extend: bool) -> (Micros, Micros) {
        let (graph, image) = (self.graph, member.application);
        let process = graph[image].process();
        let (Some(life), Some(last_seen)) = (self.life(process), self.last_seen(image)) else {
            return (0, known);
        };
        let mut signs: Vec<(Micros, Micros)> = Vec::new();
        for spans in life.threads.values() {
            let ends = spans.iter().skip(1).map(|next| next.from).chain([last_seen]);
            for (span, to) in
                spans.iter().zip(ends).filter(|(span, to)| *to > from.max(span.from.saturating_add(BRIEF)))
            {
                let wait = self.wait(
                    super::threads::Thread { process, id: span.record.and_then(|record| record.thread()) },
                    to,
                );
                if wait.is_some_and(|wait| {
                    wait.cause.is_obstacle() && (wait.cause != Cause::Server || wait.thread.id.is_none())
                }) {
                    signs.push((span.from.max(from), to));
                }
            }
        }
        let is_wiring = |event: &Event| match event {
            Event::Message(message) => message.kind == pmi::GET_RESULT,
            event => matches!(event, Event::Socket(_)),
        };
        let wiring = graph.records(image).filter(|record| is_wiring(&record.event));
        signs.extend(wiring.filter_map(|record| graph.time(image, record)).map(|time| (time, time)));
        signs.sort_unstable();
        let (mut blocked, mut end, mut patience) = (0, known, 4 * SETTLED);
        for (from, to) in signs {
            let quiet = from.saturating_sub(end);
            if from >= end && (!may_extend || quiet > patience.min(SETTLED)) {
                break;
            }
            patience -= quiet;
            blocked = (to - from).saturating_add(blocked);
            end = end.max(to);
        }
        (blocked, end)
    }

    pub fn is_snapshot(&self, image: ImageId) -> bool {
        self.graph.input_of(image).header.origin == Origin::Snapshot
    }
}

/// Whether this is a rank's call to its launcher, or to `MPI_Init` where that is all that shows.
pub fn is_word(graph: &Graph, image: ImageId, event: &Event) -> bool {
    match event {
        Event::Message(message) => message.kind == pmi::INIT,
        Event::Socket(socket) => socket.peer.as_ref().is_some_and(|peer| is_pmix_server(&graph[image], peer)),
        event => *event == Event::Milestone(Milestone::MpiInitReturned),
    }
}

/// The program that does a command's work, be it on the far side of a request.
fn work(graph: &Graph, command: ImageId) -> ImageId {
    let further = |&image: &ImageId| {
        let node = &graph[image];
        let passes_on = matches!(node.role, Some(Role::Client | Role::Submitter)) || !node.is_known();
        Some(graph.application(*node.children.last().filter(|_| passes_on)?))
    };
    std::iter::successors(Some(graph.application(command)), further)
        .take(MOST_SEARCHED)
        .last()
        .unwrap_or(command)
}
