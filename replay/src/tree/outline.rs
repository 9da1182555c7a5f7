//! The tree as people read it: alike processes on one line, and scripts' helpers counted.

use launchers::Role;
use recording::{Bytes, Exit};

use crate::failure::failures;
use crate::graph::{Graph, ImageId};
use crate::group::{distinct_by, grouped};
use crate::words::{counted, ending, ranks, some_of};

/// Fewer helpers than this are shown, where nothing else in the launch stands out.
const MOST_PLAIN_LINES: usize = 40;

#[derive(Default)]
pub struct Line {
    pub depth: usize,
    pub is_last_child: bool,
    /// The first of the processes on this line; empty for a count of helpers.
    pub id: String,
    pub count: usize,
    /// The first image of each of its processes.
    pub firsts: Vec<ImageId>,
    /// For a count of helpers, the first image of each.
    pub helpers: Vec<ImageId>,
    /// For a hop: the daemon that started it.
    pub daemon: Option<String>,
    /// The programs that the process ran before its last.
    pub earlier: Vec<String>,
    pub command: Vec<Bytes>,
    /// Ranks, hosts, the job, and doubts about a join.
    pub remarks: Vec<String>,
    /// How it ended, unless well.
    pub failure: Option<String>,
}

enum Item {
    /// The first images of processes that fared alike.
    Alike(Vec<ImageId>),
    Helpers(Vec<ImageId>),
}

/// With `unfolded`, each process that ran a program has a line of its own.
pub fn outline(graph: &Graph, unfolded: bool) -> Vec<Line> {
    let matters = what_matters(graph, unfolded);
    let items = |images: Vec<ImageId>| {
        let (shown, helpers): (Vec<_>, Vec<_>) = images.into_iter().partition(|image| matters[image.index()]);
        let key = |&first: &ImageId| {
            let last = run(graph, first).last().unwrap_or(first);
            // Commands that are not parts of one launch fold only if they are the very same.
            let is_part =
                graph[first].launcher.is_some_and(|launcher| launcher != last) || graph[last].rank.is_some();
            let command = (!is_part).then_some(&graph[last].program.argv);
            (unfolded.then_some(first), graph[last].history, graph.exit(last), &graph[last].job, command)
        };
        let alike = grouped(shown, key).into_iter().map(Item::Alike);
        (!helpers.is_empty()).then_some(Item::Helpers(helpers)).into_iter().chain(alike).collect::<Vec<_>>()
    };
    let stacked = |items: Vec<Item>, depth: usize| {
        (0..).zip(items.into_iter().rev()).map(move |(at, item)| (item, depth, at == 0))
    };
    let roots = graph.images().filter(|&image| graph[image].parent.is_none()).collect();
    let mut stack: Vec<_> = stacked(items(roots), 0).collect();
    let mut lines = Vec::new();
    while let Some((item, depth, is_last_child)) = stack.pop() {
        let line = match item {
            Item::Helpers(_) if depth == 0 => continue,
            Item::Helpers(helpers) => count_helpers(graph, &helpers),
            Item::Alike(firsts) => {
                let images = firsts.iter().flat_map(|&first| run(graph, first));
                let children = images.flat_map(|image| {
                    graph[image]
                        .children
                        .iter()
                        .copied()
                        .filter(move |&child| Some(child) != next_in_run(graph, image))
                });
                stack.extend(stacked(items(children.collect()), depth + 1));
                line(graph, &firsts)
            }
        };
        lines.push(Line { depth, is_last_child, ..line });
    }
    lines
}

fn next_in_run(graph: &Graph, image: ImageId) -> Option<ImageId> {
    graph.successor(image).filter(|&next| graph[next].parent == Some(image) && graph.position(next).is_some())
}

/// An image, and those that its process exec'd next on the same path.
pub(crate) fn run(graph: &Graph, first: ImageId) -> impl Iterator<Item = ImageId> {
    std::iter::successors(Some(first), |&image| next_in_run(graph, image))
}

fn what_matters(graph: &Graph, unfolded: bool) -> Vec<bool> {
    let is_launch = graph.images().any(|image| graph[image].role.is_some() || graph[image].rank.is_some());
    let shows_all = unfolded || (!is_launch && graph.images().count() <= MOST_PLAIN_LINES);
    let mut matters = vec![shows_all; graph.edges.node_count()];
    failures(graph).into_iter().for_each(|image| matters[image.index()] = true);
    for image in graph.images() {
        let node = &graph[image];
        if node.parent.is_none()
            || node.started_by.is_some()
            || graph.hop(image).is_some()
            || node.rank.is_some_and(|it| it.start == image)
        {
            let is_daemon = matches!(node.role, Some(Role::Daemon | Role::Helper)) || !node.is_known();
            matters[graph.application(image).index()] |= !is_daemon || graph.successor(image).is_some();
        }
        let is_step = node.role.is_some_and(|role| !matches!(role, Role::Daemon | Role::Helper));
        matters[image.index()] |= is_step || (!is_launch && !node.is_utility());
    }
    for image in graph.images().rev() {
        if let Some(parent) = graph[image].parent {
            matters[parent.index()] |= matters[image.index()];
        }
    }
    // An idle daemon is all that there is to show.
    if !matters.contains(&true) {
        matters.fill(true);
    }
    matters
}

fn count_helpers(graph: &Graph, helpers: &[ImageId]) -> Line {
    let names: Vec<String> =
        distinct_by(helpers, |&&helper| graph[helper].name()).into_iter().map(|&it| graph.name(it)).collect();
    let remark = format!("{}: {}", counted(helpers.len(), "helper"), some_of(&names, 4));
    Line { remarks: vec![remark], helpers: helpers.to_vec(), ..Line::default() }
}

pub(crate) fn line(graph: &Graph, firsts: &[ImageId]) -> Line {
    let first = firsts[0];
    let mut images: Vec<ImageId> = run(graph, first).collect();
    let last = images.pop().unwrap_or(first);
    let mut earlier: Vec<String> =
        images.iter().filter(|&&it| graph[it].is_known()).map(|&it| graph.name(it)).collect();
    earlier.dedup();
    earlier.pop_if(|name| *name == graph.name(last));
    let all = || firsts.iter().flat_map(|&first| run(graph, first));
    let numbers = all().filter_map(|image| graph[image].rank.filter(|rank| rank.application == image));
    let mut remarks = Vec::from_iter(ranks(numbers.map(|rank| rank.number)));
    if firsts.len() > 1 && graph.has_many_hosts() {
        remarks.push(graph.on_hosts(firsts).trim_start().to_owned());
    }
    if let Some(job) = graph[last]
        .job
        .as_ref()
        .filter(|&job| graph[first].parent.is_none_or(|it| graph[it].job.as_ref() != Some(job)))
    {
        remarks.push(format!("job {}", crate::words::text(job)));
    }
    let hop = graph.hop(first);
    remarks.extend(hop.filter(|hop| !hop.is_certain).map(|hop| format!("joined only by {}", hop.evidence)));
    let failure = match (&graph[last].error, graph.exit(last)) {
        (Some(error), _) => Some(format!("could not start: {error}")),
        (None, exit) => exit.filter(|&exit| exit != Exit::Code(0)).map(ending),
    };
    let daemon = graph[first].kernel_parent.map(|daemon| graph.name(daemon));
    Line {
        id: graph.process_of(first).id.clone(),
        count: firsts.len(),
        firsts: firsts.to_vec(),
        daemon: hop.map(|_| daemon.unwrap_or_default()),
        earlier,
        command: std::iter::once(if graph[last].is_known() {
            graph[last].name().into()
        } else {
            graph.name(last).as_str().into()
        })
        .chain(graph[last].program.argv.iter().skip(1).cloned())
        .collect(),
        remarks,
        failure,
        ..Line::default()
    }
}
