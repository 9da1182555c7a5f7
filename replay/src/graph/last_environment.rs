//! What a shell exported as it failed. A job script can itself be the victim of its start-up files,
//! and then no later exec shows the loss.

use bstr::ByteSlice;
use recording::{Bytes, Environment, Event};
use rustc_hash::FxHashMap;

use super::{Graph, ImageId};
use crate::failure::has_failed;
use crate::stderr::{stderr, unset_in};

impl Graph {
    pub(super) fn find_last_environments(&mut self) {
        for image in self.edges.node_indices() {
            if has_failed(self, image)
                && self[image].program.shell().is_some()
                && self.successor(image).is_none()
            {
                self[image].last_environment = self.last_environment(image);
            }
        }
    }

    fn last_environment(&self, shell: ImageId) -> Option<Environment> {
        let node = &self[shell];
        let own = || node.records.iter().filter(|&&index| self.records.actor(index) == node.process());
        let snapshot = own().rev().find_map(|&index| match self.records[index].event {
            Event::ShellEnvironment { environment } => {
                Some((index, self.input_of(shell).tables.environment(environment)?))
            }
            _ => None,
        });
        let is_watched = own().any(|&index| matches!(self.records[index].event, Event::ShellChange { .. }));
        let command = node
            .children
            .last()
            .filter(|_| !is_watched)
            .and_then(|&last| Some((*self[last].records.first()?, self[last].environment.as_ref()?)));
        let start = node.environment.as_ref().map(|environment| (0, environment));
        let (since, known) =
            [start, command, snapshot].into_iter().flatten().max_by_key(|&(index, _)| index)?;

        let mut changes: FxHashMap<&[u8], Option<&Bytes>> = FxHashMap::default();
        for &index in own().filter(|&&index| index > since) {
            if let Event::ShellChange { name, value, .. } = &self.records[index].event {
                changes.insert(name, value.as_ref());
            }
        }
        for (line, _) in stderr(self, shell) {
            changes.extend(unset_in(line).map(|name| (name, None)));
        }
        let is_kept =
            |entry: &&Bytes| !entry.split_str("=").next().is_some_and(|name| changes.contains_key(name));
        let assigned = changes
            .iter()
            .filter_map(|(&name, &value)| Some(value?.with_content(&[name, b"=", value?].concat())));
        Some(known.entries().filter(is_kept).cloned().chain(assigned).collect())
    }
}
