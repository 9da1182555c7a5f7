//! What an image inherited besides its environment. A recording holds only the changes.

use recording::{Bytes, Event, State};

use super::{Graph, ImageId, Process, Record, RecordIndex};

/// A program may have changed its state millions of times.
const MOST_CHANGES_BACK: usize = 10_000;
const MOST_LIMITS: usize = 64;

impl Graph {
    /// What it started with.
    pub fn state(&self, image: ImageId) -> State {
        let mut state = State::default();
        for known in self.state_changes(image) {
            state.cwd = state.cwd.or_else(|| known.cwd.clone());
            state.ids = state.ids.or_else(|| known.ids.clone());
            state.umask = state.umask.or(known.umask);
            state.affinity = state.affinity.or_else(|| known.affinity.clone());
            state.descriptors = state.descriptors.or_else(|| known.descriptors.clone());
            for limit in known.limits.iter().flatten() {
                let limits = state.limits.get_or_insert_default();
                if !limits.iter().take(MOST_LIMITS).any(|newer| newer.name == limit.name) {
                    limits.push(limit.clone());
                }
            }
        }
        state
    }

    pub(crate) fn cwd(&self, image: ImageId) -> Option<&Bytes> {
        self.state_changes(image).take(MOST_CHANGES_BACK).find_map(|state| state.cwd.as_ref())
    }

    /// What one of its descriptors was open on as it began.
    pub(crate) fn descriptor(&self, image: ImageId, fd: i32) -> Option<&[u8]> {
        let table = self.state_changes(image).take(MOST_CHANGES_BACK).find_map(|it| it.descriptors.as_ref());
        table?.iter().find(|it| it.fd == fd).map(|it| &it.target[..])
    }

    /// The CPUs of every image as it started, by the image's index.
    pub(crate) fn affinities(&self) -> Vec<Option<&str>> {
        /// A launcher binds its child just before the exec.
        const MOST_SEARCHED: usize = 32;
        let mut of_image = vec![None; self.edges.node_count()];
        for image in self.edges.node_indices() {
            let own = self.lineage(image).take_while(|record| !matches!(record.event, Event::Spawn(_)));
            let own = own.take(MOST_SEARCHED).find_map(|record| state_in(record)?.affinity.as_deref());
            let parent = self[image].kernel_parent.or(self.process_of(image).forked_in);
            of_image[image.index()] = own.or(parent.and_then(|parent| of_image[parent.index()]));
        }
        of_image
    }

    /// Newest first: the state that an image began with, then all that its process and that
    /// process's creators did before.
    pub(crate) fn lineage(&self, image: ImageId) -> impl Iterator<Item = &Record> {
        self.back_from(image, |process| &process.records)
    }

    /// The states in its lineage. A proxy's other records grow with its ranks, and are not gone through.
    pub(crate) fn state_changes(&self, image: ImageId) -> impl Iterator<Item = &State> {
        self.back_from(image, |process| &process.states).filter_map(state_in)
    }

    fn back_from(
        &self,
        image: ImageId,
        among: fn(&Process) -> &[RecordIndex],
    ) -> impl Iterator<Item = &Record> {
        let process = self.process_of(image);
        let exec = self[image].records.first().copied().unwrap_or(RecordIndex::MAX);
        let next = process.records.get(process.records.partition_point(|&index| index <= exec));
        // In a log, a state without descriptors is one that the program itself went on to change.
        let is_first_state = |&&index: &&RecordIndex| {
            let record = &self.records[index];
            state_in(record).is_some_and(|state| record.line().is_none() || state.descriptors.is_some())
        };
        let last = next.filter(is_first_state).map_or(exec, |&index| index);
        // A creator's last is the one before the spawn.
        let lines = std::iter::successors(Some((process, last)), |(process, _)| {
            Some((&self[process.creator?], process.records.first()?.checked_sub(1)?))
        });
        let indices = lines.flat_map(move |(process, last)| {
            let all = among(process);
            all[..all.partition_point(|&index| index <= last)].iter().rev()
        });
        indices.map(|&index| &self.records[index])
    }
}

fn state_in(record: &Record) -> Option<&State> {
    if let Event::State(state) = &record.event { Some(state) } else { None }
}
