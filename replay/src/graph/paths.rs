//! Puts the images in launch order, and hands down what each inherits along its path.

use std::hash::BuildHasher;

use launchers::Role;
use recording::{Bytes, Environment, ShellInput, Variable};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Graph, ImageId};
use crate::variables::is_routine;

impl Graph {
    pub(super) fn walk_paths(&mut self) {
        let mut roots = Vec::new();
        for image in self.edges.node_indices() {
            match self[image].parent {
                Some(parent) => self[parent].children.push(image),
                None => roots.push(image),
            }
        }
        self.walk_from(roots);
        let (mut known, mut digests) = (FxHashMap::default(), Digests::default());
        for position in 0..self.order.len() {
            let image = self.order[position];
            let digest = self[image].environment.as_ref().map(|environment| {
                *known.entry(environment.identity()).or_insert_with(|| digests.of(environment))
            });
            self.inherit(image, digest);
        }
        let clients: Vec<ImageId> = self.unanswered.iter().map(|&(client, _)| client).collect();
        for client in clients {
            let launcher = self[client].launcher.unwrap_or(client);
            (self[client].has_unseen_part, self[launcher].has_unseen_part) = (true, true);
        }
    }

    pub(super) fn walk_from(&mut self, mut stack: Vec<ImageId>) {
        self.order.clear();
        stack.reverse();
        while let Some(image) = stack.pop() {
            self[image].span.0 = self.order.len() as u32;
            self.order.push(image);
            stack.extend(self[image].children.iter().rev());
        }
        for position in (0..self.order.len()).rev() {
            let image = self.order[position];
            self[image].span.1 =
                self[image].children.last().map_or(position as u32 + 1, |&last| self[last].span.1);
        }
    }

    fn inherit(&mut self, image: ImageId, digest: Option<u64>) {
        let node = &self[image];
        let parent = node.parent.map(|parent| &self[parent]);
        // A daemon's own environment is not what it gives to a job.
        let is_afresh =
            node.started_by.is_some() && (node.request.is_none() || node.parent == node.kernel_parent);
        let heir_of = parent.filter(|_| !is_afresh).and_then(|parent| match parent.environment {
            Some(_) => node.parent,
            None => parent.heir_of,
        });
        // An mpiexec may start its proxies with srun.
        let serves_parent = parent.is_some_and(|parent| {
            parent.role == Some(Role::Launcher)
                && parent.program.shell().is_none()
                && parent.process != node.process
        });
        let launcher = match node.role {
            Some(Role::Launcher) if !serves_parent || node.request.is_some() => Some(image),
            _ => parent.and_then(|parent| parent.launcher),
        };
        let own_job = || node.environment.as_ref().and_then(launchers::job_id).map(Into::into);
        let job = match parent.and_then(|parent| parent.job.clone()) {
            Some(job) if node.started_by.is_none() => Some(job),
            inherited => own_job().or(inherited),
        };
        let script = node.program.shell().and_then(|_| match node.program.shell_input() {
            ShellInput::Script(script) => Some(script),
            _ => None,
        });
        let history =
            FxBuildHasher.hash_one((parent.map(|parent| parent.history), node.name(), script, digest));
        let node = &mut self[image];
        (node.heir_of, node.launcher, node.job, node.history) = (heir_of, launcher, job, history);
    }
}

/// Digests of environments. Of the values, only search paths count: others differ from rank to rank
/// for good reasons.
#[derive(Default)]
pub(super) struct Digests {
    /// By address, since environments share their entries.
    entries: FxHashMap<*const u8, u64>,
}

impl Digests {
    /// The environment must outlive `self`.
    pub(super) fn of(&mut self, environment: &Environment) -> u64 {
        environment.entries().fold(0, |sum, entry| {
            sum.wrapping_add(*self.entries.entry(entry.as_ptr()).or_insert_with(|| digest(entry)))
        })
    }
}

fn digest(entry: &Bytes) -> u64 {
    let Some(Variable { name, value, .. }) = Variable::parse(entry).filter(|it| !is_routine(it.name)) else {
        return 0;
    };
    let is_search_path = name.ends_with(b"PATH") && !launchers::is_owned(name);
    FxBuildHasher.hash_one((name, is_search_path.then_some(value)))
}
