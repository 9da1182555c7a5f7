//! What each thread did at any moment, on the clock of the whole launch.

use std::cell::Cell;

use recording::{Activity, Address, Awaited, Bytes, Event, Exit, Micros, Pid, SocketId, signal_name};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Endpoint, Graph, ImageId, Process, ProcessIndex, Record, Side};

/// How many processes or records a search looks at, so that none takes quadratic time.
pub const MOST_SEARCHED: usize = 512;
const TRAIL_BUDGET: usize = 1_000_000;
const MOST_BLUR: Micros = 10_000_000;
const ENDING_SIGNALS: [&str; 5] = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    pub process: ProcessIndex,
    /// None for the first.
    pub id: Option<Pid>,
}

impl From<ProcessIndex> for Thread {
    fn from(process: ProcessIndex) -> Self {
        Self { process, id: None }
    }
}

/// A stretch in which a thread did one thing.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub from: Micros,
    /// By how much the time of its end may be off.
    pub blur: Micros,
    /// None from a fork or an exec until the first record.
    pub record: Option<&'a Record>,
}

impl<'a> Span<'a> {
    pub fn activity(&self) -> Option<&'a Activity> {
        if let Event::Activity(activity) = &self.record?.event { Some(activity) } else { None }
    }

    /// A lasting wait is recorded again once it is known who is at its other end.
    fn is_completed_by(&self, record: &Record) -> bool {
        let Event::Activity(again) = &record.event else { return false };
        match (self.on(), &again.on) {
            (Awaited::Lock { path, holder: None }, Awaited::Lock { path: same, .. }) => path == same,
            (Awaited::Channels(old), Awaited::Channels(new)) => {
                old.iter().map(|it| &it.target).eq(new.iter().map(|it| &it.target)) && record.line().is_none()
            }
            _ => false,
        }
    }

    pub fn on(&self) -> &'a Awaited {
        self.activity().map_or(&Awaited::Cpu, |activity| &activity.on)
    }
}

pub struct Life<'a> {
    pub birth: Micros,
    pub end: Option<Micros>,
    /// It ran before the recording began, so `birth` is only when it was first seen.
    pub is_existing: bool,
    /// In the order of their births.
    pub children: Vec<ProcessIndex>,
    /// In the order of their ends.
    pub ended_children: Vec<(Micros, ProcessIndex)>,
    pub lookups: Vec<(Micros, &'a Bytes, Option<&'a Address>)>,
    pub threads: FxHashMap<Option<Pid>, Vec<Span<'a>>>,
    /// The first is the one that it was forked in, or else its own first.
    images: Vec<(Micros, ImageId)>,
}

pub struct Threads<'a> {
    pub graph: &'a Graph,
    /// By process.
    lives: Vec<Option<Life<'a>>>,
    /// Each time that a thread was seen to act, in order.
    pub moments: Vec<(Micros, Thread)>,
    sockets: FxHashMap<(usize, SocketId), &'a Endpoint>,
    /// By an endpoint's own address and its peer's.
    connections: FxHashMap<(&'a Address, &'a Address), &'a Endpoint>,
    pids: FxHashMap<(usize, Pid), Vec<ProcessIndex>>,
    /// When each image was told to end. A script is above each of its launches, and is gone through once.
    pub ending_signals: FxHashMap<ImageId, Vec<Micros>>,
    /// The recordings that say what threads waited for.
    with_waits: FxHashSet<usize>,
    /// How many more records may be gone through in search of lines.
    pub trail_budget: Cell<usize>,
}

impl<'a> Threads<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        // An abridged rank that ended well has no waits left, so nothing asks for its listeners.
        let is_idle = |end: &Endpoint| {
            let process = graph.process_of(end.image);
            end.side == Side::Listener && process.is_abridged && process.exit == Some(Exit::Code(0))
        };
        let ends = || graph.endpoints.iter().filter(|end| !is_idle(end));
        let mut all = Self {
            graph,
            lives: graph.processes().map(|_| None).collect(),
            moments: Vec::new(),
            sockets: ends().map(|end| ((graph.process_of(end.image).input, end.id), end)).collect(),
            connections: ends()
                .filter_map(|end| Some(((end.local.as_ref()?, end.peer.as_ref()?), end)))
                .collect(),
            pids: FxHashMap::default(),
            ending_signals: ending_signals(graph),
            with_waits: FxHashSet::default(),
            trail_budget: Cell::new(TRAIL_BUDGET),
        };
        for caller in ends() {
            let accepted = graph.far_end(caller);
            all.connections
                .extend(accepted.and_then(|it| Some(((it.peer.as_ref()?, it.local.as_ref()?), caller))));
        }
        for (index, process) in graph.processes() {
            let Some(life) = all.read(index, process) else { continue };
            if let Some(creator) = process.creator.and_then(|creator| all.lives[creator.index()].as_mut()) {
                creator.children.push(index);
                creator.ended_children.extend(life.end.map(|end| (end, index)));
            }
            all.pids.entry((process.input, process.pid)).or_default().push(index);
            all.lives[index.index()] = Some(life);
        }
        all.lives.iter_mut().flatten().for_each(|life| life.ended_children.sort_unstable());
        all.moments.sort_unstable();
        all
    }

    /// None for a process without times.
    fn read(&mut self, index: ProcessIndex, process: &'a Process) -> Option<Life<'a>> {
        let graph = self.graph;
        let first = process.forked_in.or(process.images.first().copied())?;
        if process.images.last().is_some_and(|&last| graph.is_of_another_job(last)) {
            return None;
        }
        let spawn = graph.records_of(process).next()?;
        let birth = graph.time(first, spawn)?;
        let running = |from| Span { from, blur: 0, record: None };
        let mut life = Life {
            birth,
            end: None,
            is_existing: matches!(&spawn.event, Event::Spawn(spawn) if spawn.existing),
            children: Vec::new(),
            ended_children: Vec::new(),
            lookups: Vec::new(),
            threads: FxHashMap::from_iter([(None, vec![running(birth)])]),
            images: vec![(birth, first)],
        };
        // What `/proc` showed of a running process is recorded as an exec, but began nothing.
        let mut descriptions = usize::from(life.is_existing && spawn.line().is_none());
        life.images[0].1 = process.images.first().copied().filter(|_| descriptions > 0).unwrap_or(first);
        for &image in process.images.iter().filter(|&&image| graph[image].is_known()).skip(descriptions) {
            let exec = graph.began(image);
            life.images.push((exec.unwrap_or(birth).max(life.images[life.images.len() - 1].0), image));
        }
        for record in graph.records_of(process) {
            let Some(mut time) = graph.time(first, record) else { continue };
            let (mut id, mut span) = (record.thread(), None);
            match &record.event {
                Event::Activity(activity) => {
                    self.with_waits.insert(process.input);
                    // A live sample sees a change half an interval late, on average.
                    let blur =
                        activity.sampled.filter(|_| record.line().is_none()).unwrap_or(0).min(MOST_BLUR);
                    time = time.saturating_sub(blur / 2);
                    span = Some((blur, Some(record)));
                }
                Event::Exec(_) if descriptions > 0 => descriptions = 0,
                Event::Exec(exec) if exec.error.is_none() => (id, span) = (None, Some((0, None))),
                Event::Exit(_) => life.end = Some(time.max(birth)),
                Event::Lookup { name, server } => life.lookups.push((time, name, server.as_ref())),
                _ => {}
            }
            if let Some((blur, record)) = span {
                let spans = life.threads.entry(id).or_default();
                if let Some(last) =
                    spans.last_mut().filter(|last| record.is_some_and(|it| last.is_completed_by(it)))
                {
                    last.record = record;
                    continue;
                }
                if let Some(last) = spans.last_mut() {
                    (last.blur, time) = (blur, time.max(last.from));
                }
                spans.push(Span { from: time.max(birth), blur: 0, record });
            }
            self.moments.push((time, Thread { process: index, id }));
        }
        life.lookups.sort_by_key(|&(time, ..)| time);
        life.images.shrink_to_fit();
        life.threads.values_mut().for_each(Vec::shrink_to_fit);
        Some(life)
    }

    pub fn life(&self, process: ProcessIndex) -> Option<&Life<'a>> {
        self.lives[process.index()].as_ref()
    }

    fn is_born(&self, process: ProcessIndex, time: Micros) -> bool {
        self.life(process).is_some_and(|life| life.birth < time)
    }

    pub fn is_alive(&self, process: ProcessIndex, time: Micros) -> bool {
        self.life(process).is_some_and(|life| life.birth < time && life.end.is_none_or(|end| end >= time))
    }

    pub fn has_waits(&self, process: ProcessIndex) -> bool {
        self.with_waits.contains(&self.graph[process].input) && !self.graph[process].is_abridged
    }

    /// What a thread did just before this time; none before its first record.
    pub fn span(&self, thread: Thread, time: Micros) -> Option<Span<'a>> {
        let life = self.life(thread.process)?;
        let spans = life.threads.get(&thread.id)?;
        let span = spans[..spans.partition_point(|span| span.from < time)].last().copied()?;
        // An exec ends the other threads.
        (thread.id.is_none() || self.image(thread.process, time)?.0 <= span.from).then_some(span)
    }

    /// The image that a process ran just before this time, and since when.
    pub fn image(&self, process: ProcessIndex, time: Micros) -> Option<(Micros, ImageId)> {
        let images = &self.life(process)?.images;
        Some(images[images.partition_point(|&(exec, _)| exec < time).saturating_sub(1)])
    }

    /// Whether a wait that is under way at this time goes on for that much longer.
    pub fn goes_on(&self, thread: Thread, time: Micros, longer: Micros) -> bool {
        let since = |time| self.span(thread, time).map(|span| span.from);
        since(time) == since(time.saturating_add(longer))
    }

    pub fn end(&self, image: ImageId) -> Option<Micros> {
        self.life(self.graph[image].process())?.end
    }

    /// Its end, or else that of its recording.
    pub fn last_seen(&self, image: ImageId) -> Option<Micros> {
        self.end(image).or_else(|| self.graph.end_of_recording(image))
    }

    pub fn socket(&self, process: ProcessIndex, id: SocketId) -> Option<&'a Endpoint> {
        self.sockets.get(&(self.graph[process].input, id)).copied()
    }

    pub fn far_end(&self, end: &'a Endpoint) -> Option<&'a Endpoint> {
        let mirrored = || self.connections.get(&(end.peer.as_ref()?, end.local.as_ref()?)).copied();
        self.graph.far_end(end).or_else(mirrored)
    }

    /// The process that had this pid at this time, in the same recording as `near`.
    pub fn with_pid(&self, near: ProcessIndex, pid: Pid, time: Micros) -> Option<ProcessIndex> {
        let all = self.pids.get(&(self.graph[near].input, pid))?;
        all.iter().rev().copied().find(|&process| self.is_born(process, time))
    }

    pub fn defunct_since(&self, process: ProcessIndex, time: Micros) -> Option<Micros> {
        self.span(process.into(), time).filter(|span| *span.on() == Awaited::Defunct).map(|span| span.from)
    }

    /// The youngest child that lived at this time.
    pub fn youngest_child(&self, process: ProcessIndex, time: Micros) -> Option<ProcessIndex> {
        let children = &self.life(process)?.children;
        let born = &children[..children.partition_point(|&child| self.is_born(child, time))];
        born.iter()
            .rev()
            .take(MOST_SEARCHED)
            .copied()
            .find(|&child| self.is_alive(child, time) && self.defunct_since(child, time).is_none())
    }
}

fn ending_signals(graph: &Graph) -> FxHashMap<ImageId, Vec<Micros>> {
    let is_ending = |record: &&Record| matches!(record.event, Event::Signal { number, .. } if ENDING_SIGNALS.contains(&&*signal_name(number)));
    let times =
        |image| Vec::from_iter(graph.records(image).filter(is_ending).filter_map(|it| graph.time(image, it)));
    graph.images().map(|image| (image, times(image))).filter(|(_, times)| !times.is_empty()).collect()
}
