//! What happened between two execs, for [`crate::blame`].

use rustc_hash::FxHashMap;

use recording::Environment;

use super::{Graph, Image, ImageId, ProcessIndex, RecordIndex};
use crate::blame::{Step, Trail};

/// A command substitution is seldom more subshells deep.
const DEEPEST_SUBSHELL: usize = 8;

impl Graph {
    /// From the exec of the image that forked or exec'd `image`, to that of `image`.
    pub(crate) fn trail(&self, image: ImageId) -> Option<Trail<'_>> {
        let next = &self[image];
        self.trail_to(next.kernel_parent?, next, *next.records.first()?, next.environment.as_ref()?)
    }

    /// From a failed shell's exec to its end.
    pub(crate) fn last_trail(&self, shell: ImageId) -> Option<Trail<'_>> {
        self.trail_to(shell, &self[shell], RecordIndex::MAX, self[shell].last_environment.as_ref()?)
    }

    fn trail_to<'a>(
        &'a self,
        from: ImageId,
        next: &'a Image,
        last: RecordIndex,
        after: &'a Environment,
    ) -> Option<Trail<'a>> {
        let node = &self[from];
        // For each process on the line of forks, where the line leaves it.
        let mut ends: FxHashMap<ProcessIndex, RecordIndex> = FxHashMap::default();
        let (mut process, mut end) = (next.process(), last);
        loop {
            ends.insert(process, end);
            let (Some(creator), false) = (self[process].creator, process == node.process()) else { break };
            (process, end) = (creator, *self[process].records.first()?);
        }
        let is_on_line = |process, index| ends.get(&process).is_some_and(|&end| index < end);

        let own = node.records.iter().skip(node.is_known().into()).take_while(|&&index| index < last);
        let mut steps: Vec<(RecordIndex, Step<'_>)> = own
            .filter(|&&index| is_on_line(self.records.actor(index), index))
            .filter(|&&index| !self.records[index].is_sample())
            .map(|&index| (index, Step::Record(&self.records[index])))
            .collect();
        for &other in node.children.iter().take_while(|&&other| self[other].records.first() < Some(&last)) {
            let forks =
                std::iter::successors(Some(self.process_of(other)), |fork| Some(&self[fork.creator?]));
            let left = forks.take(DEEPEST_SUBSHELL).find_map(|fork| {
                let (creator, &spawn) = (fork.creator?, fork.records.first()?);
                ends.contains_key(&creator).then_some((creator, spawn))
            });
            if let Some((_, spawn)) = left.filter(|&(creator, spawn)| is_on_line(creator, spawn))
                && !ends.contains_key(&self[other].process())
            {
                steps.push((spawn, Step::Ran(&self[other].program)));
            }
        }
        steps.sort_by_key(|&(index, _)| index);
        Some(Trail {
            program: &node.program,
            before: node.environment.as_ref(),
            steps: steps.into_iter().map(|(_, step)| step).collect(),
            next: &next.program,
            after,
            tables: &self.input_of(from).tables,
        })
    }

    pub(crate) fn record_count(&self) -> usize {
        self.records.next_index() as usize
    }

    /// How many records [`Self::trail`] goes through.
    pub(crate) fn trail_length(&self, image: ImageId) -> usize {
        let (Some(parent), Some(exec)) = (self[image].kernel_parent, self[image].records.first()) else {
            return 0;
        };
        self[parent].records.partition_point(|index| index < exec)
    }
}
