//! What several rules need to know: whose trouble counts, and who was told what.

pub mod dials;
pub mod hosts_file;
pub mod polls;

use bstr::ByteSlice;
use launchers::{NetworkAdvice, Role};
use recording::{Awaited, Event, Exit, Micros};
use rustc_hash::FxHashSet;

use crate::failure::was_ended;
use crate::findings::{Finding, Launch, explained};
use crate::graph::{Graph, ImageId, Record};
use crate::group::distinct;
use crate::variables::{Origin, Origins, setter};
use crate::words::text;

pub const SECOND: Micros = 1_000_000;
/// How far up a launch path a search goes.
pub const MOST_ANCESTORS: usize = 64;

/// Tells trouble that has a consequence, and no explanation yet, from what healthy launches meet.
pub struct Trouble<'a> {
    graph: &'a Graph,
    failures: FxHashSet<ImageId>,
    explained: FxHashSet<ImageId>,
}

impl<'a> Trouble<'a> {
    pub fn new(launch: &Launch<'a>, earlier: &[Finding]) -> Self {
        Self {
            graph: launch.graph,
            failures: launch.failures.iter().chain(&launch.ignored_failures).copied().collect(),
            explained: explained(earlier),
        }
    }

    /// Whether it failed or never finished, and the launch with it.
    pub fn counts(&self, image: ImageId) -> bool {
        let (graph, node) = (self.graph, &self.graph[image]);
        if graph.exit(image) == Some(Exit::Code(0)) || self.explained.contains(&image) {
            return false;
        }
        let was_last = |parent: ImageId| {
            self.failures.contains(&parent) && graph[parent].children.last() == Some(&image)
        };
        if self.failures.contains(&image) || (node.role.is_some() && node.parent.is_some_and(was_last)) {
            return true;
        }
        let is_part = node.launcher.is_some()
            && (node.role.is_some() || node.rank.is_some_and(|rank| rank.application == image));
        graph.exit(head(graph, image)) != Some(Exit::Code(0))
            && (is_part || graph.exit(image).is_none() || was_ended(graph, image))
            && node.role != Some(Role::Daemon)
    }

    pub fn images(&self) -> impl Iterator<Item = ImageId> {
        self.graph.images().filter(|&image| self.counts(image))
    }
}

/// The launcher that it works for, or else the command or job script that it is part of.
pub fn head(graph: &Graph, image: ImageId) -> ImageId {
    let path = || graph.ancestry(image).take(MOST_ANCESTORS);
    let top = || path().find(|&it| graph[it].started_by.is_some()).or(path().last());
    graph[image].launcher.or_else(top).unwrap_or(image)
}

/// The culprits, then all in their launch that failed or hung with them.
pub fn with_victims(launch: &Launch<'_>, culprits: &[ImageId]) -> Vec<ImageId> {
    let (graph, Some(&first)) = (launch.graph, culprits.first()) else { return Vec::new() };
    let (launcher, began) = (graph[first].launcher, graph.began(first));
    let is_near = |&image: &ImageId| {
        // An ssh that gave up by itself has a cause of its own.
        let stands_alone =
            graph[image].role == Some(Role::Client) && graph.exit(image) == Some(Exit::Code(255));
        let is_sibling = launcher.is_some() && graph[image].launcher == launcher && !stands_alone;
        graph.leads_to(image, first)
            || (is_sibling && graph.ended(image).is_none_or(|end| Some(end) >= began))
    };
    let ranks = graph.applications().filter(|&rank| graph.exit(rank).is_none() || was_ended(graph, rank));
    let others = launch.failures.iter().copied().chain(ranks).filter(is_near).chain(launcher);
    distinct(culprits.iter().copied().chain(others))
}

/// What the first thread of its own process waited for, latest first.
pub fn waits(graph: &Graph, image: ImageId) -> impl Iterator<Item = (&Awaited, &Record)> {
    let records = graph.records_of(graph.process_of(image)).rev().filter(|record| record.thread().is_none());
    let since_exec =
        records.take_while(|record| !matches!(&record.event, Event::Exec(exec) if exec.error.is_none()));
    let activities = since_exec.filter_map(|record| match &record.event {
        Event::Activity(activity) => Some((&activity.on, record)),
        _ => None,
    });
    activities.filter(|(on, _)| !matches!(on, Awaited::Cpu | Awaited::Tracer | Awaited::Kernel))
}

pub fn host_name(graph: &Graph, image: ImageId) -> &str {
    graph.host_of(image).unwrap_or("this host")
}

/// The names and numbers in a text: `node1` and `40001` in `--port=node1:40001`.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.fields_with(|letter| !letter.is_ascii_alphanumeric() && !"._-".contains(letter))
        .map(|token| token.trim_end_with(|letter| letter == '.'))
}

pub fn has_token(text: &[u8], wanted: &[u8]) -> bool {
    tokens(text).any(|token| token.eq_ignore_ascii_case(wanted))
}

/// The option or variable that gave a program this name or number.
pub enum Setting<'a> {
    Option(&'a [u8]),
    Argument,
    Variable(&'a [u8]),
}

impl<'a> Setting<'a> {
    /// Only variables with one of these words in their names are looked at.
    pub fn with(graph: &'a Graph, image: ImageId, value: &[u8], words: &[&str]) -> Option<Self> {
        let (argv, environment) = (&graph[image].program.argv, &graph[image].environment);
        if let Some(at) = (1..argv.len()).find(|&at| has_token(&argv[at], value)) {
            let option =
                [&argv[at], &argv[at - 1]].into_iter().find(|word| word.starts_with(b"-") && word.len() > 2);
            return Some(
                option.and_then(|word| word.split_str("=").next()).map_or(Self::Argument, Self::Option),
            );
        }
        let mut variables = environment.iter().flat_map(|environment| environment.variables());
        let fits = |name: &[u8]| words.iter().any(|word| name.to_ascii_uppercase().contains_str(word));
        variables.find(|it| has_token(it.value, value) && fits(it.name)).map(|it| Self::Variable(it.name))
    }

    pub fn of_host(graph: &'a Graph, image: ImageId, name: &[u8]) -> Option<Self> {
        Self::with(graph, image, name, &["ADDR", "SERVER", "ENDPOINT", "MASTER", "URL", "_HOST", "LICENSE"])
    }

    pub fn name(&self) -> String {
        match self {
            Self::Option(name) | Self::Variable(name) => text(name),
            Self::Argument => "its command line".to_owned(),
        }
    }

    /// The line that set the variable, or that ran the command.
    pub fn origin(&self, graph: &Graph, image: ImageId) -> Origin {
        match self {
            Self::Variable(name) => {
                setter(graph, image, name).map(|setter| setter.origin).unwrap_or_default()
            }
            _ => Origins::new(graph).of_launch(image),
        }
    }
}

/// How to steer the launcher that this image works for. A name such as `mpiexec` does not tell.
pub fn advice(graph: &Graph, image: ImageId) -> NetworkAdvice {
    let by_name =
        |image: ImageId| launchers::claims(&graph[image].program).next().map(|(launcher, _)| launcher);
    let own = by_name(image).filter(|_| graph[image].role == Some(Role::Proxy));
    let of_children = || {
        let mut commands =
            graph[graph[image].launcher?].children.iter().map(|&child| &graph[child].program.argv);
        commands.find_map(|argv| launchers::sender(argv))
    };
    let launcher = own.or(graph[image].rank.map(|rank| rank.convention)).or_else(of_children);
    launcher.or_else(|| by_name(graph[image].launcher?)).map(|it| it.network_advice()).unwrap_or_default()
}

/// The host that each client asked for, where nothing was seen to start there.
pub fn unanswered_clients(graph: &Graph) -> impl Iterator<Item = (ImageId, String)> {
    let clients = graph.unanswered.iter().filter(|(client, _)| graph[*client].role == Some(Role::Client));
    let kept = clients.filter(|(client, _)| graph.position(*client).is_some());
    kept.filter_map(|(client, request)| Some((*client, text(request.host.as_ref()?))))
}
