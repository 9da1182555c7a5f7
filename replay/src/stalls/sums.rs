//! Adds up the steps of a critical path that wait for the same thing.

use bstr::ByteSlice;
use launchers::Role;
use recording::{Address, Bytes, Micros};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Phase;
use super::cause::{Cause, asks_for_nodes};
use super::path::Step;
use super::threads::Threads;
use crate::graph::{Graph, ImageId};
use crate::group::grouped;

const DEEPEST_HELPER: usize = 32;
/// A command that computes for this long is listed by itself.
const BUSY: Micros = 100_000;

pub struct Sum<'a> {
    pub steps: Vec<Step<'a>>,
    pub length: Micros,
    /// The longest step.
    pub chief: Step<'a>,
    /// For files: the folder that holds them all, or the one file.
    pub path: Option<&'a [u8]>,
    /// The command, beside the launch path, in which the longest step lies.
    pub command: Option<ImageId>,
}

#[derive(PartialEq, Eq, Hash)]
enum Subject<'a> {
    Any,
    Server(Option<&'a Address>),
    Path(&'a [u8]),
    Image(ImageId),
    /// Every run of a program by one image.
    Program(Option<ImageId>, &'a [u8]),
    /// Every run of a command line by one image.
    Command(Option<ImageId>, &'a [Bytes]),
}

/// The launch path to the image at which a critical path ends.
pub struct Spine<'a> {
    graph: &'a Graph,
    end: ImageId,
    images: FxHashSet<ImageId>,
}

impl<'a> Spine<'a> {
    pub fn new(graph: &'a Graph, end: ImageId) -> Self {
        Self { graph, end, images: graph.ancestry(end).collect() }
    }

    pub fn holds(&self, image: ImageId) -> bool {
        self.images.contains(&image)
    }

    /// This image, then each that forked it, up to one that has a part in the launch.
    fn helpers(&self, image: ImageId) -> impl Iterator<Item = ImageId> {
        let is_helper = |&image: &ImageId| {
            let node = &self.graph[image];
            !self.images.contains(&image)
                && node.role.is_none()
                && node.started_by.is_none()
                && node.rank.is_none_or(|rank| rank.start != image)
        };
        self.graph.kernel_ancestry(image).take(DEEPEST_HELPER).take_while(is_helper)
    }

    /// The command that a shell ran, and that this image is or works for.
    pub fn command(&self, image: ImageId) -> Option<ImageId> {
        let is_shell = |image: ImageId| self.graph[image].program.shell().is_some();
        self.helpers(image).find(|&helper| self.graph[helper].kernel_parent.is_some_and(is_shell))
    }

    pub fn phase(&self, step: &Step<'_>) -> Phase {
        let (graph, image) = (self.graph, step.wait.image);
        let owner =
            self.helpers(image).last().and_then(|helper| graph[helper].kernel_parent).unwrap_or(image);
        let node = &graph[owner];
        let is_ssh = || graph.name(owner).starts_with("sshd");
        match (step.wait.cause, node.role) {
            (Cause::Queue, _) => Phase::Queue,
            (Cause::Tracer, _) => Phase::Tracer,
            (_, Some(Role::Submitter)) => Phase::Scheduler,
            (_, Some(Role::Daemon)) if !is_ssh() => Phase::Scheduler,
            (_, Some(_)) => Phase::Launcher,
            _ if !node.is_known() && owner != self.end => Phase::Launcher,
            _ if node.program.shell().is_some()
                && (owner != self.end || graph[image].is_utility() || image == owner) =>
            {
                Phase::Shell
            }
            _ if node.rank.is_some() || owner == self.end => Phase::Application,
            _ => Phase::Launcher,
        }
    }
}

impl<'a> Threads<'a> {
    /// The longest first.
    pub fn sums(&self, spine: &Spine<'_>, steps: &[Step<'a>]) -> Vec<Sum<'a>> {
        let graph = self.graph;
        let folders = folders(steps);
        let path = |step: &Step<'a>| {
            let path: &'a [u8] = step.wait.path()?;
            Some(if step.wait.cause == Cause::Files { folders[path] } else { path })
        };
        let command_of = |step: &Step<'a>| {
            spine
                .command(step.wait.image)
                .map(|it| Subject::Command(graph[it].kernel_parent, &graph[it].program.argv))
        };
        let mut computing: FxHashMap<Option<Subject<'a>>, Micros> = FxHashMap::default();
        for step in steps.iter().filter(|step| step.wait.cause == Cause::Running) {
            *computing.entry(command_of(step)).or_default() += step.length();
        }
        // A script that forks many quick commands counts as one.
        let is_folded = |step: &Step<'a>| {
            let command = command_of(step);
            let is_busy = command.is_some() && computing.get(&command).is_some_and(|&length| length >= BUSY);
            matches!(step.wait.cause, Cause::Running | Cause::Unseen) && !is_busy
        };
        let subject = |step: &Step<'a>| {
            let image = step.wait.image;
            let parent = |helper: ImageId| graph[helper].kernel_parent;
            let own = match (step.wait.cause, path(step)) {
                (Cause::Queue | Cause::Tracer, _) => Some(Subject::Any),
                (Cause::Lookup | Cause::Connect | Cause::Server, _) => {
                    Some(Subject::Server(step.wait.server))
                }
                (_, Some(path)) => Some(Subject::Path(path)),
                _ if is_folded(step) => {
                    spine.helpers(image).last().map(|it| Subject::Program(parent(it), graph[it].name()))
                }
                _ => command_of(step),
            };
            (step.wait.cause, own.unwrap_or(Subject::Image(image)))
        };
        let sum = |steps: Vec<Step<'a>>| {
            let chief = *steps.iter().max_by_key(|step| step.length())?;
            let command = match is_folded(&chief) {
                true => spine.helpers(chief.wait.image).last(),
                false => spine.command(chief.wait.image),
            };
            let paths = steps.iter().filter_map(|step| Some(&step.wait.path()?[..]));
            let path = paths.reduce(shared_start);
            Some(Sum { length: steps.iter().map(Step::length).sum(), chief, path, command, steps })
        };
        let mut sums: Vec<Sum<'a>> =
            grouped(steps.iter().copied(), subject).into_iter().filter_map(sum).collect();
        sums.sort_by_key(|sum| std::cmp::Reverse(sum.length));
        sums
    }

    /// Between a submission and the job's first process, the submitter's state says nothing.
    pub fn mark_queue(&self, steps: &mut [Step<'a>]) {
        for step in steps.iter_mut().filter(|step| asks_for_nodes(&self.graph[step.wait.image])) {
            let has_ended = self.end(step.wait.image).is_some_and(|end| end < step.to);
            if has_ended || step.wait.cause == Cause::Unseen {
                step.wait.cause = Cause::Queue;
            }
        }
    }
}

/// For each file, the folder under which it is counted: the deepest that holds most of the time
/// spent in its tree, or else its own.
fn folders<'a>(steps: &[Step<'a>]) -> FxHashMap<&'a [u8], &'a [u8]> {
    let mut files: FxHashMap<&[u8], Micros> = FxHashMap::default();
    for step in steps.iter().filter(|step| step.wait.cause == Cause::Files) {
        *files.entry(step.wait.path().map_or(&[], |path| path)).or_default() += step.length();
    }
    let mut trees: FxHashMap<&[u8], Micros> = FxHashMap::default();
    for (&file, &length) in &files {
        prefixes(file).for_each(|prefix| *trees.entry(prefix).or_default() += length);
    }
    let folder = |file: &'a [u8]| {
        let whole = prefixes(file).next().map_or(0, |top| trees[top]);
        let holds_most = |prefix: &&[u8]| trees[prefix] >= whole - whole / 8;
        let shared = prefixes(file).take_while(holds_most).last().unwrap_or(file);
        (file, shared)
    };
    files.keys().copied().map(folder).collect()
}

/// `/a`, `/a/b` and `/a/b/c`.
fn prefixes(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.find_iter("/").filter(|&at| at > 0).take(DEEPEST_HELPER).map(|at| &path[..at]).chain([path])
}

fn shared_start<'a>(one: &'a [u8], other: &'a [u8]) -> &'a [u8] {
    prefixes(one).zip(prefixes(other)).take_while(|(a, b)| a == b).last().map_or(b"/", |(shared, _)| shared)
}
