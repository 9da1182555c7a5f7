//! Holds the records of a launch. Those that many ranks repeat are stored once.

use std::hash::BuildHasher;
use std::num::NonZero;
use std::ops::Index;

use recording::{Event, Micros, Pid};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ProcessIndex;

/// Within one recording, a later record has a greater index.
pub type RecordIndex = u32;

/// A record of a recording, in half the space: a large launch has millions.
#[derive(PartialEq)]
pub struct Record {
    pub event: Event,
    time: Micros,
    line: Option<NonZero<u32>>,
    thread: Option<NonZero<Pid>>,
}

const NO_TIME: Micros = Micros::MAX;

impl Record {
    /// Samples come at any moment, also between two records that belong together.
    pub(crate) fn is_sample(&self) -> bool {
        matches!(self.event, Event::Activity(_) | Event::Busy(_))
    }

    /// On its recording's own clock.
    pub(super) fn time(&self) -> Option<Micros> {
        Some(self.time).filter(|&time| time != NO_TIME)
    }

    /// Where a strace log says so.
    pub fn line(&self) -> Option<u64> {
        self.line.map(|line| line.get().into())
    }

    /// The thread, unless it is the process's first.
    pub fn thread(&self) -> Option<Pid> {
        self.thread.map(NonZero::get)
    }
}

impl From<recording::Record> for Record {
    fn from(record: recording::Record) -> Self {
        Self {
            event: record.event,
            time: record.time.unwrap_or(NO_TIME),
            line: record.line.and_then(|line| NonZero::new(line.try_into().ok()?)),
            thread: record.thread.and_then(NonZero::new),
        }
    }
}

#[derive(Default)]
pub struct Records {
    /// By index: whose it is, and its place in `distinct`.
    all: Vec<(u32, u32)>,
    distinct: Vec<Record>,
    /// By digest.
    shared: FxHashMap<u64, u32>,
}

impl Records {
    pub fn has_room(&self, more: usize) -> bool {
        self.all.len() + more < RecordIndex::MAX as usize
    }

    pub fn next_index(&self) -> RecordIndex {
        self.all.len() as RecordIndex
    }

    pub fn push(&mut self, actor: ProcessIndex, record: Record) {
        let new = self.distinct.len() as u32;
        let mut place = new;
        if let (None, None, Some(digest)) = (record.time(), record.line, repeated(&record.event)) {
            let known = *self.shared.entry(digest).or_insert(new);
            if self.distinct.get(known as usize) == Some(&record) {
                place = known;
            }
        }
        if place == new {
            // The original lies among all that was left out, and would keep that memory from being used again.
            self.distinct.push(Record { event: record.event.clone(), ..record });
        }
        self.all.push((actor.0 as u32, place));
    }

    pub fn actor(&self, index: RecordIndex) -> ProcessIndex {
        ProcessIndex(self.all[index as usize].0 as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (ProcessIndex, &Record)> {
        (0..self.next_index()).map(|index| (self.actor(index), &self[index]))
    }
}

impl Index<RecordIndex> for Records {
    type Output = Record;

    fn index(&self, index: RecordIndex) -> &Record {
        &self.distinct[self.all[index as usize].1 as usize]
    }
}

/// A digest, for the kinds of event that are mostly the same in every rank.
pub fn repeated(event: &Event) -> Option<u64> {
    let place = |at: &recording::ShellPosition| {
        at.stack.iter().fold(0, |digest, frame| FxBuildHasher.hash_one((digest, &frame.file, frame.line)))
    };
    Some(match event {
        Event::Loaded { files } => FxBuildHasher.hash_one(files),
        Event::Mounts { mounts } => FxBuildHasher.hash_one(mounts),
        Event::Source(it) => FxBuildHasher.hash_one((&it.path, it.fd, it.first_line, it.text)),
        Event::State(it) => {
            let descriptors = it.descriptors.iter().flatten().map(|it| (it.fd, &it.target));
            FxBuildHasher.hash_one((&it.cwd, &it.affinity, Vec::from_iter(descriptors)))
        }
        Event::SourceEnd { fd } => FxBuildHasher.hash_one(fd),
        Event::ShellAt(at) => place(at),
        Event::ShellChange { name, value, at } => FxBuildHasher.hash_one((name, value, place(at))),
        _ => return None,
    })
}
