//! When things happened. Recordings from hosts whose clocks disagree are put on one clock.

use launchers::Role;
use recording::{Event, Micros};

use super::{Endpoint, Graph, ImageId, ProcessIndex, Record};

/// Clocks that agree this well are left alone, since a connection itself takes time.
const TOLERANCE: u64 = 1_000_000;

/// A moment in one recording, and the span in another within which it must lie.
struct Anchor {
    near: (usize, Micros, Micros),
    far: (usize, Micros),
}

impl Graph {
    /// The time of a record of this image, on the clock of the whole launch.
    pub fn time(&self, image: ImageId, record: &Record) -> Option<Micros> {
        Some(record.time()?.saturating_add_signed(self.input_of(image).offset))
    }

    /// The time of its exec, on that clock.
    pub(crate) fn began(&self, image: ImageId) -> Option<Micros> {
        self.time(image, self.records(image).next()?)
    }

    /// When its process ended.
    pub(crate) fn ended(&self, image: ImageId) -> Option<Micros> {
        let mut records = self.exit(image).map(|_| self.records_of(self.process_of(image)))?;
        self.time(image, records.rfind(|record| matches!(record.event, Event::Exit(_)))?)
    }

    /// Its end, or else that of its recording.
    pub(crate) fn last_seen(&self, image: ImageId) -> Option<Micros> {
        self.ended(image).or_else(|| self.end_of_recording(image))
    }

    /// When the recording that holds this image ends, on the clock of the whole launch.
    pub(crate) fn end_of_recording(&self, image: ImageId) -> Option<Micros> {
        let input = self.input_of(image);
        Some(input.last_time?.saturating_add_signed(input.offset))
    }

    /// Those of all processes, with their times on the clock of the whole launch.
    /// Each recording keeps its own
    /// order, so a record without a time, or with one that is too early, gets the one before it.
    pub(crate) fn records_by_time(&self) -> Vec<(Option<Micros>, ProcessIndex, &Record)> {
        let is_kept: Vec<bool> = self.processes.iter().map(|process| self.is_kept(process)).collect();
        let mut latest = vec![None; self.inputs.len()];
        let mut timeline = Vec::new();
        for (process, record) in self.records.iter().filter(|(process, _)| is_kept[process.0]) {
            let input = self[process].input;
            let time = record.time().map(|time| time.saturating_add_signed(self.inputs[input].offset));
            latest[input] = time.max(latest[input]);
            timeline.push((latest[input], process, record));
        }
        timeline.sort_by_key(|&(time, ..)| time);
        timeline
    }

    pub(super) fn align_clocks(&mut self) {
        let mut neighbours: Vec<Vec<(usize, i64)>> = vec![Vec::new(); self.inputs.len()];
        for Anchor { near: (near, earliest, latest), far: (far, time) } in self.anchors() {
            let fits = time >= earliest.saturating_sub(TOLERANCE) && time <= latest.saturating_add(TOLERANCE);
            let shift = if fits { 0 } else { earliest.wrapping_sub(time) as i64 };
            neighbours[near].push((far, shift));
            neighbours[far].push((near, shift.wrapping_neg()));
        }
        let mut shifts: Vec<Option<i64>> = vec![None; self.inputs.len()];
        for first in 0..shifts.len() {
            let mut waiting = std::collections::VecDeque::from([(first, 0_i64)]);
            while let Some((input, shift)) = waiting.pop_front() {
                if shifts[input].is_none() {
                    shifts[input] = Some(shift);
                    waiting.extend(
                        neighbours[input].iter().map(|&(next, more)| (next, shift.wrapping_add(more))),
                    );
                }
            }
        }
        for (input, shift) in self.inputs.iter_mut().zip(shifts) {
            input.offset = input.offset.wrapping_add(shift.unwrap_or(0));
        }
    }

    /// The tightest come first: a connect and its accept, then a request and what it started.
    fn anchors(&self) -> Vec<Anchor> {
        let at = |image: ImageId, time: Option<Micros>| {
            Some((self.process_of(image).input, time?.saturating_add_signed(self.input_of(image).offset)))
        };
        let connections = self.endpoints.iter().filter_map(|caller| {
            let accepted = self.accepter(caller)?;
            let at = |end: &Endpoint| Some((self.process_of(end.image).input, self.time_of(end)?));
            let (input, time) = at(caller)?;
            Some(Anchor { near: (input, time, time), far: at(accepted)? })
        });
        let hops = self.edges.node_indices().filter_map(|image| {
            self.hop(image)?;
            let client = self[image].parent?;
            let (input, earliest) = at(client, self.records(client).next()?.time())?;
            let waits = self[client].role != Some(Role::Submitter) && self.exit(client).is_some();
            let latest = at(client, self.records(client).next_back()?.time().filter(|_| waits));
            let far = at(image, self.records(image).next()?.time())?;
            Some(Anchor { near: (input, earliest, latest.map_or(Micros::MAX, |(_, time)| time)), far })
        });
        connections.chain(hops).filter(|anchor| anchor.near.0 != anchor.far.0).collect()
    }
}
