//! One recording, read and ready to join a graph. Many can be read at once.

use recording::{Bytes, Event, Header, Micros, ProcessId, Record, Tables};
use rustc_hash::FxHashMap;

use super::abridge::abridge;
use super::{Questions, Shared};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Whole,
    /// Of the ranks on a host that fared alike, only the first and the latest stay whole. The others
    /// lose the connections that worked, the waits that are over and the numbers of their pipes.
    /// `getenv` calls are not among the records, but only in `Graph::questions`.
    Abridged,
}

pub struct Part {
    pub(super) name: String,
    pub(super) header: Header,
    pub(super) tables: Tables,
    pub(super) contents: Contents,
    pub(super) last_time: Option<Micros>,
    pub(super) abridged: Vec<ProcessId>,
}

/// All records but the definitions that are in the tables.
#[derive(Default)]
pub(super) struct Contents {
    pub records: Vec<Record>,
    /// In an abridged recording, `getenv` calls are kept apart: they are half of all records.
    pub askings: Vec<Asking>,
}

/// The `getenv` calls of one process, from one exec to the next.
pub(super) struct Asking {
    pub process: ProcessId,
    pub questions: Questions,
    /// How many records came before the last of them.
    place: usize,
}

pub(super) enum Item {
    Record(Record),
    Asking(Asking),
}

impl Part {
    pub fn read<E>(
        name: &str,
        header: Header,
        records: impl Iterator<Item = Result<Record, E>>,
        detail: Detail,
        shared: &mut Shared,
    ) -> Result<Self, E> {
        let (mut tables, mut contents, mut last_time) = (Tables::default(), Contents::default(), None);
        let mut open: FxHashMap<ProcessId, (usize, Vec<(Bytes, bool)>)> = FxHashMap::default();
        for record in records {
            let mut record = record?;
            last_time = record.time.max(last_time);
            match (&mut record.event, record.process) {
                (event @ (Event::Environment { .. } | Event::Text { .. }), _) => {
                    shared.event(event);
                    tables.define(event);
                }
                (Event::Asked { name, found }, Some(process)) if detail == Detail::Abridged => {
                    shared.string(name);
                    let (place, questions) = open.entry(process).or_default();
                    *place = contents.records.len();
                    questions.push((name.clone(), *found));
                }
                (Event::Exec(_) | Event::Exit(_), Some(process)) => {
                    contents.askings.extend(open.remove_entry(&process).map(|it| Asking::new(it, shared)));
                    contents.records.push(record);
                }
                _ => contents.records.push(record),
            }
        }
        contents.askings.extend(open.into_iter().map(|it| Asking::new(it, shared)));
        contents.askings.sort_by_key(|asking| (asking.place, asking.process));
        let abridged = if detail == Detail::Abridged { abridge(&mut contents, &tables) } else { Vec::new() };
        contents.askings.iter_mut().for_each(|it| it.questions = shared.questions(it.questions.clone()));
        // Of the others, the graph shares whole records.
        let timed = contents.records.iter_mut().filter(|record| record.time.is_some());
        timed.for_each(|record| shared.event(&mut record.event));
        shared.end_recording();
        Ok(Self { name: name.to_owned(), header, tables, contents, last_time, abridged })
    }
}

impl Asking {
    fn new(
        (process, (place, questions)): (ProcessId, (usize, Vec<(Bytes, bool)>)),
        shared: &mut Shared,
    ) -> Self {
        Self { process, place, questions: shared.questions(questions.into()) }
    }
}

impl Contents {
    /// In the order of the recording.
    pub fn into_items(self) -> impl Iterator<Item = Item> {
        let mut records = self.records;
        let mut askings = self.askings.into_iter().peekable();
        // Taken from the end, they give their memory back as the graph grows.
        records.reverse();
        let all = records.len();
        std::iter::from_fn(move || {
            if records.len() < records.capacity() / 4 * 3 {
                records.shrink_to_fit();
            }
            let asking = askings.next_if(|asking| asking.place <= all - records.len());
            asking.map(Item::Asking).or_else(|| records.pop().map(Item::Record))
        })
    }

    /// Keeps the records that have a `true`.
    pub fn retain(&mut self, is_kept: &[bool]) {
        let (mut seen, mut kept) = (0, 0);
        for asking in &mut self.askings {
            kept += is_kept[seen..asking.place].iter().filter(|&&is_kept| is_kept).count();
            seen = std::mem::replace(&mut asking.place, kept);
        }
        let mut is_kept = is_kept.iter();
        self.records.retain(|_| is_kept.next() == Some(&true));
    }
}
