//! One of the two things compared: a launch, or the part of one that leads to some ranks or a host.

use launchers::Role;
use recording::{Bytes, Event, GapKind, Origin};
use rustc_hash::FxHashSet;

use crate::failure;
use crate::graph::{Graph, ImageId, ProcessIndex, SelectError};

pub struct Side<'a> {
    pub(super) graph: &'a Graph,
    /// Only a part of the launch, so that what it lacks means nothing.
    pub(super) is_part: bool,
    /// Whether it shows the text of any file.
    pub(super) has_sources: bool,
    pub(super) roots: Vec<ImageId>,
    /// Where its failures began, the likeliest first cause first.
    pub(super) failures: Vec<ImageId>,
    /// By image: the compared images next below it.
    children: Vec<Vec<ImageId>>,
    /// By image: the lowest rank at or below it.
    first_rank: Vec<Option<u32>>,
    is_work: Vec<bool>,
    is_compared: Vec<bool>,
    gaps: FxHashSet<(usize, Option<ProcessIndex>, GapKind)>,
}

impl<'a> Side<'a> {
    pub fn whole(graph: &'a Graph) -> Self {
        Self::new(graph, None)
    }

    /// The way to one process, as `select` finds it, and all below it.
    pub fn process(graph: &'a Graph, wanted: &str) -> Result<Self, SelectError> {
        let (_, image) = graph.select(wanted)?;
        Ok(Self::new(graph, Some(&[image])))
    }

    /// The way to the ranks on one host; without ranks, to what was started there.
    pub fn host(graph: &'a Graph, wanted: &str) -> Result<Self, SelectError> {
        let host = |image| graph.host_of(image);
        let is_there = |&image: &ImageId| {
            host(image).is_some_and(|host| host == wanted || host.split('.').next() == Some(wanted))
        };
        let mut ends: Vec<ImageId> = graph.ranks().map(|rank| rank.start).filter(is_there).collect();
        if ends.is_empty() {
            ends.extend(graph.tops().filter(is_there).filter(|&top| !is_daemon(graph, top)));
        }
        if ends.is_empty() {
            let known = std::collections::BTreeSet::from_iter(
                graph.tops().filter(|&top| !is_daemon(graph, top)).filter_map(host),
            );
            let known = known.into_iter().map(str::to_owned).collect();
            return Err(SelectError::NothingLeft { wanted: format!("host {wanted}"), known });
        }
        Ok(Self::new(graph, Some(&ends)))
    }

    fn new(graph: &'a Graph, ends: Option<&[ImageId]>) -> Self {
        let count = graph.edges.node_count();
        let is_wanted = wanted(graph, ends);
        let mut failures = failure::failures(graph);
        failures.extend(failure::ignored_failures(graph));
        failures.retain(|image| is_wanted[image.index()]);
        let gaps = (0..)
            .zip(&graph.inputs)
            .flat_map(|(at, input)| input.gaps.iter().map(move |(process, gap)| (at, *process, gap.kind)));
        let mut side = Self {
            graph,
            is_part: ends.is_some(),
            has_sources: graph
                .images()
                .any(|image| graph.events(image).any(|event| matches!(event, Event::Source(_)))),
            roots: Vec::new(),
            failures,
            children: vec![Vec::new(); count],
            first_rank: vec![None; count],
            is_work: vec![false; count],
            is_compared: vec![false; count],
            gaps: gaps.collect(),
        };
        side.link(&is_wanted);
        side.weigh();
        side
    }

    /// Daemons, and what they run for themselves, are no part of a launch.
    fn link(&mut self, is_wanted: &[bool]) {
        let graph = self.graph;
        let mut nearest: Vec<Option<ImageId>> = vec![None; is_wanted.len()];
        let mut is_aside = vec![false; is_wanted.len()];
        for image in graph.images().filter(|image| is_wanted[image.index()]) {
            let node = &graph[image];
            let above = node.parent.and_then(|parent| nearest[parent.index()]);
            let is_asked_for = node.started_by.is_some() || graph.hop(image).is_some();
            is_aside[image.index()] = is_daemon(graph, image)
                || node.role == Some(Role::Helper)
                || (!is_asked_for && node.parent.is_some_and(|parent| is_aside[parent.index()]));
            if is_aside[image.index()] || !node.is_known() {
                nearest[image.index()] = above;
                continue;
            }
            (nearest[image.index()], self.is_compared[image.index()]) = (Some(image), true);
            above.map_or(&mut self.roots, |above| &mut self.children[above.index()]).push(image);
        }
        self.failures.retain(|image| self.is_compared[image.index()]);
    }

    fn weigh(&mut self) {
        let graph = self.graph;
        self.failures.iter().for_each(|image| self.is_work[image.index()] = true);
        for image in graph.images().rev() {
            let (node, children) = (&graph[image], &self.children[image.index()]);
            let own = node.rank.map(|rank| rank.number);
            let below = children.iter().filter_map(|child| self.first_rank[child.index()]).min();
            self.first_rank[image.index()] = own.or(below);
            // A script that only runs utilities, as start-up files call them, is one itself.
            let is_program = !node.is_utility() && (node.program.shell().is_none() || children.is_empty());
            let passes_on = children.iter().any(|&child| {
                self.is_work[child.index()]
                    && (!node.is_utility() || graph[child].process() == node.process())
            });
            self.is_work[image.index()] |= is_program
                || passes_on
                || node.role.is_some()
                || node.started_by.is_some()
                || node.rank.is_some_and(|rank| rank.start == image || rank.application == image);
        }
        self.roots.iter().for_each(|root| self.is_work[root.index()] = true);
    }

    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    pub(super) fn children(&self, image: ImageId) -> &[ImageId] {
        &self.children[image.index()]
    }

    pub(super) fn images(&self) -> impl Iterator<Item = ImageId> {
        self.graph.images().filter(|image| self.is_compared[image.index()])
    }

    pub(super) fn first_rank(&self, image: ImageId) -> Option<u32> {
        self.first_rank[image.index()]
    }

    /// Whether it is more than a utility that a script runs in passing.
    pub(super) fn is_work(&self, image: ImageId) -> bool {
        self.is_work[image.index()]
    }

    pub(super) fn is_rank(&self, image: ImageId) -> bool {
        self.graph[image].rank.is_some_and(|rank| rank.start == image)
    }

    /// Whether a daemon started it.
    pub(super) fn has_arrived(&self, image: ImageId) -> bool {
        self.graph[image].started_by.is_some() || self.graph.hop(image).is_some()
    }

    pub(super) fn was_running(&self, image: ImageId) -> bool {
        let process = self.graph.process_of(image);
        let first = self.graph.records_of(process).next().map(|record| &record.event);
        matches!(first, Some(Event::Spawn(spawn)) if spawn.existing) && process.images.first() == Some(&image)
    }

    /// Unless a log cut it short.
    pub(super) fn variable(&self, image: ImageId, name: &str) -> Option<Bytes> {
        let variable =
            self.graph[image].environment.as_ref()?.variables().find(|it| it.name == name.as_bytes())?;
        (!variable.cut).then(|| variable.value.into())
    }

    pub(super) fn origin(&self, image: ImageId) -> &'a Origin {
        &self.graph.input_of(image).header.origin
    }

    pub(super) fn is_log(&self, image: ImageId) -> bool {
        matches!(self.origin(image), Origin::Log { .. })
    }

    /// Whether its process, or its whole recording, has such a gap.
    pub(super) fn has_gap(&self, image: ImageId, kind: GapKind) -> bool {
        self.has_own_gap(image, kind) || self.gaps.contains(&(self.graph.process_of(image).input, None, kind))
    }

    pub(super) fn has_own_gap(&self, image: ImageId, kind: GapKind) -> bool {
        self.gaps.contains(&(self.graph.process_of(image).input, Some(self.graph[image].process()), kind))
    }

    /// Whether it may have done things that are not recorded, such as starting others.
    pub(super) fn is_partly_seen(&self, image: ImageId) -> bool {
        *self.origin(image) == Origin::Snapshot
            || self.has_gap(image, GapKind::Untraced)
            || self.has_gap(image, GapKind::Dropped)
            || (self.graph.exit(image).is_none() && self.has_gap(image, GapKind::Cut))
    }
}

/// By image: whether it is one of `ends`, on the way to one or below one.
fn wanted(graph: &Graph, ends: Option<&[ImageId]>) -> Vec<bool> {
    let mut is_wanted = vec![ends.is_none(); graph.edges.node_count()];
    ends.into_iter().flatten().for_each(|end| is_wanted[end.index()] = true);
    for image in graph.images() {
        is_wanted[image.index()] |= graph[image].parent.is_some_and(|parent| is_wanted[parent.index()]);
    }
    for image in graph.images().rev() {
        if let Some(parent) = graph[image].parent {
            is_wanted[parent.index()] |= is_wanted[image.index()];
        }
    }
    is_wanted
}

/// A log does not show the exec of the daemon that strace was attached to.
fn is_daemon(graph: &Graph, image: ImageId) -> bool {
    let is_its_work =
        |child: ImageId| graph[child].started_by.is_some() || graph[child].role == Some(Role::Daemon);
    graph[image].role == Some(Role::Daemon)
        || (!graph[image].is_known() && graph.edges.neighbors(image).any(is_its_work))
}
