//! Finds the ranks in one recording that one process started, and that fared alike.

use std::hash::{BuildHasher, Hash};
use std::mem::discriminant;

use recording::{Environment, Event, Exit, Micros, ProcessId, Record, Tables};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{has_failed, is_probe};
use crate::graph::paths::Digests;
use crate::group::grouped;

/// A rank, with all that it started.
pub struct Rank<'a> {
    pub environment: &'a Environment,
    pub processes: Vec<ProcessId>,
    /// Their places in the recording.
    pub records: Vec<usize>,
    pub ended_well: bool,
    pub has_socket_trouble: bool,
    number: u32,
    starter: Option<ProcessId>,
    /// Equal for ranks that fared alike.
    fate: u64,
    /// When it started each program, spoke to its launcher, and so on.
    landmarks: Vec<Micros>,
    /// It starts others, and its connections may show whom.
    is_launcher: bool,
}

/// For each set of twins: the first, and those that can be abridged.
pub fn find<'a>(records: &[Record], tables: &'a Tables) -> Vec<(Rank<'a>, Vec<Rank<'a>>)> {
    let (mut ranks, mut digests) = (ranks(records, tables), Digests::default());
    ranks.iter_mut().for_each(|rank| rank.study(records, tables, &mut digests));
    ranks.retain(|rank| !rank.is_launcher);
    ranks.sort_by_key(|rank| rank.number);
    let split = |mut twins: Vec<Rank<'a>>| {
        let latest = latest(&twins).filter(|&latest| latest > 0);
        latest.map(|latest| twins.remove(latest));
        (twins.remove(0), twins)
    };
    grouped(ranks, |rank| (rank.starter, rank.fate, rank.landmarks.len())).into_iter().map(split).collect()
}

fn ranks<'a>(records: &[Record], tables: &'a Tables) -> Vec<Rank<'a>> {
    let mut ranks: Vec<Rank<'a>> = Vec::new();
    let mut creators = FxHashMap::default();
    let mut owners: FxHashMap<ProcessId, usize> = FxHashMap::default();
    for (at, record) in records.iter().enumerate() {
        let Some(process) = record.process else { continue };
        match &record.event {
            Event::Spawn(spawn) => {
                creators.insert(process, spawn.creator);
                if let Some(&owner) = spawn.creator.and_then(|creator| owners.get(&creator)) {
                    owners.insert(process, owner);
                    ranks[owner].processes.push(process);
                }
            }
            Event::Exec(exec) if exec.error.is_none() && !owners.contains_key(&process) => {
                if let Some(environment) = exec.environment.and_then(|id| tables.environment(id))
                    && let Some(number) = launchers::rank_number(environment)
                    && !launchers::is_launcher(&exec.program)
                {
                    owners.insert(process, ranks.len());
                    ranks.push(Rank {
                        environment,
                        processes: vec![process],
                        records: Vec::new(),
                        ended_well: false,
                        has_socket_trouble: false,
                        number,
                        starter: creators.get(&process).copied().flatten(),
                        fate: 0,
                        landmarks: Vec::new(),
                        is_launcher: false,
                    });
                }
            }
            _ => {}
        }
        if let Some(&owner) = owners.get(&process) {
            ranks[owner].records.push(at);
        }
    }
    ranks
}

impl Rank<'_> {
    fn study(&mut self, records: &[Record], tables: &Tables, digests: &mut Digests) {
        let mut last_wait = None;
        for record in self.records.iter().map(|&at| &records[at]) {
            let mut is_landmark = true;
            let essence = match &record.event {
                Event::Exec(exec) => {
                    self.is_launcher |= launchers::is_launcher(&exec.program);
                    let environment = exec.environment.and_then(|id| tables.environment(id));
                    hash((&exec.program.path, &exec.error, environment.map(|it| digests.of(it))))
                }
                Event::Exit(exit) => {
                    self.ended_well |= record.process == Some(self.processes[0]) && *exit == Exit::Code(0);
                    hash(exit)
                }
                Event::Message(message) => {
                    self.is_launcher |= !message.kind.starts_with("pmi.");
                    hash(&message.kind)
                }
                Event::Milestone(milestone) => hash(discriminant(milestone)),
                Event::Activity(activity) => {
                    last_wait = record.thread.map_or(Some(discriminant(&activity.on)), |_| last_wait);
                    continue;
                }
                Event::Busy(_) => continue,
                Event::Socket(socket) if !has_failed(socket) || is_probe(socket) => continue,
                other => {
                    is_landmark = false;
                    self.has_socket_trouble |= matches!(other, Event::Socket(_));
                    essence(other)
                }
            };
            self.landmarks.extend(record.time.filter(|_| is_landmark));
            self.fate = self.fate.wrapping_add(hash((discriminant(&record.event), essence)));
        }
        self.fate = hash((self.fate, last_wait.filter(|_| !self.ended_well)));
    }
}

/// What matters of an event, without the numbers in which all ranks differ.
fn essence(event: &Event) -> u64 {
    let words = |text: &[u8]| hash(Vec::from_iter(text.iter().filter(|byte| !byte.is_ascii_digit())));
    match event {
        Event::Stderr { text } | Event::Lookup { name: text, .. } => words(text),
        Event::Socket(socket) => hash((socket.call, &socket.error)),
        Event::Signal { number, .. } => hash(number),
        Event::Source(source) => hash(source.text),
        Event::ShellChange { name, at, .. } => hash((name, at.stack.first().map(|frame| frame.line))),
        // Their order means nothing.
        Event::Loaded { files } => files.iter().fold(0, |sum, file| sum.wrapping_add(hash(file))),
        _ => 0,
    }
}

/// The one that was furthest behind the others at any landmark.
fn latest(twins: &[Rank<'_>]) -> Option<usize> {
    let median = |landmark: usize| {
        let mut times: Vec<Micros> = twins.iter().map(|rank| rank.landmarks[landmark]).collect();
        *times.select_nth_unstable((twins.len() - 1) / 2).1
    };
    let medians: Vec<Micros> = (0..twins.first()?.landmarks.len()).map(median).collect();
    let lateness = |rank: &Rank<'_>| {
        rank.landmarks.iter().zip(&medians).map(|(time, median)| time.saturating_sub(*median)).max()
    };
    (0..twins.len()).max_by_key(|&at| lateness(&twins[at]))
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
