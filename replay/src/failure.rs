//! Whether a launch failed, and where its failures began.

use bstr::ByteSlice;
use launchers::Role;
use recording::{CgroupLimit, Crash, Event, Exit, Micros, Resource, file_name, signal_name};

use crate::graph::{Graph, ImageId};
use crate::stderr::{last_words, said};

/// Hosts' clocks differ, and a crash is more often a cause than an effect.
const HEAD_START_OF_CRASH: Micros = 250_000;

/// The images at which failures began, the likeliest first cause first. Empty if nothing failed.
pub fn failures(graph: &Graph) -> Vec<ImageId> {
    let verdicts = graph.images().filter(|&image| {
        (has_failed(graph, image) && decides_outcome(graph, image)) || refused_output(graph, image).is_some()
    });
    let mut origins = origins(graph, verdicts.collect());
    origins.sort_by_cached_key(|&image| {
        (is_consequence(graph, image), onset(graph, image), crash(graph, image).is_none())
    });
    origins
}

/// Where the failure of this image began.
pub fn origin_below(graph: &Graph, image: ImageId) -> ImageId {
    std::iter::successors(Some(image), |&image| causes(graph, image).first().copied()).last().unwrap_or(image)
}

/// Whether it was killed or told to end, or lost a peer, rather than failed by itself.
fn is_consequence(graph: &Graph, image: ImageId) -> bool {
    let fault = graph.events(image).find_map(|event| match *event {
        Event::Signal { number, .. } if is_crash(number) => Some(false),
        Event::Signal { number, .. } if signal_name(number) == "SIGTERM" => Some(true),
        _ => None,
    });
    let says = |phrases: &[&str]| said(graph, image, phrases).is_some();
    // A rank that asks its launcher to abort is killed with the rest.
    let is_killed = was_ended(graph, image)
        && memory_kill(graph, image).is_none()
        && !says(&["MPI_Abort", "Fatal error in"]);
    let has_lost_peer = graph[image].rank.is_some()
        && says(&["onnection reset", "Broken pipe", "closed by peer", "EOF on socket"]);
    is_killed || has_lost_peer || fault == Some(true)
}

/// When it began to fail: a handler of crashes, or an abort, takes its time.
fn onset(graph: &Graph, image: ImageId) -> Option<Micros> {
    let is_crashed = crash(graph, image).is_some();
    let sign = graph.records(image).rfind(|record| match record.event {
        Event::Signal { number, .. } => is_crashed && is_crash(number),
        Event::Stderr { .. } => !is_crashed && was_ended(graph, image),
        _ => false,
    });
    let time = graph.time(image, sign.or(graph.records_of(graph.process_of(image)).next_back())?)?;
    Some(time.saturating_sub(if is_crashed { HEAD_START_OF_CRASH } else { 0 }))
}

/// A script's main program that failed while the script went on to succeed.
pub fn ignored_failures(graph: &Graph) -> Vec<ImageId> {
    let mains = graph.tops().filter(|&top| !has_failed(graph, top)).map(|top| graph.application(top));
    origins(graph, mains.filter(|&main| has_failed(graph, main) && !graph[main].is_utility()).collect())
}

pub fn has_failed(graph: &Graph, image: ImageId) -> bool {
    graph.exit(image).is_some_and(|exit| exit != Exit::Code(0))
}

/// Whether something else ended it, as launchers do to the ranks that remain.
pub fn was_ended(graph: &Graph, image: ImageId) -> bool {
    let signals = ["SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGPIPE"];
    matches!(graph.exit(image), Some(Exit::Signal(number)) if signals.contains(&&*signal_name(number)))
}

/// The fault that it died of, and where that was. Some programs catch faults and go on, and some
/// catch one only to print a backtrace and exit.
pub fn crash(graph: &Graph, image: ImageId) -> Option<(i32, Option<&Crash>)> {
    let details = graph
        .events(image)
        .rev()
        .find_map(|it| if let Event::Crash(crash) = it { Some(&**crash) } else { None });
    let caught = || {
        graph.events(image).rev().find_map(|event| match *event {
            Event::Signal { number, .. } => Some(number).filter(|&it| is_crash(it)),
            _ => None,
        })
    };
    let tells_of_it = || said(graph, image, &["signal", "Signal", "SIG"]).is_some();
    match graph.exit(image)? {
        Exit::Signal(number) if is_crash(number) => Some((number, details)),
        Exit::Code(0) => None,
        _ => caught().filter(|_| tells_of_it()).map(|number| (number, details)),
    }
}

/// The limit on memory for which the kernel killed it.
pub fn memory_kill(graph: &Graph, image: ImageId) -> Option<&CgroupLimit> {
    graph.events(image).rev().find_map(|event| match event {
        Event::Cgroup(group) if group.resource == Resource::Memory => Some(&**group),
        _ => None,
    })
}

/// The file for a job's output that this daemon could not open, and why.
pub fn refused_output(graph: &Graph, image: ImageId) -> Option<(&[u8], &[u8])> {
    graph.events(image).take_while(|_| graph[image].role == Some(Role::Daemon)).find_map(
        |event| match event {
            Event::Message(message) => launchers::refused_output(message),
            _ => None,
        },
    )
}

/// Whether healthy programs look for this file in vain all the time.
pub fn is_routine_miss(path: &[u8]) -> bool {
    let name = file_name(path);
    launchers::matches(
        &[
            "/sys/*",
            "/proc/*",
            "/dev/*",
            "/usr/lib*",
            "/usr/share/*",
            "/lib*",
            "/etc/ld.so*",
            "/etc/localtime",
            "/etc/libnl/*",
        ],
        path,
    ) || launchers::matches(
        &[
            ".*",
            "*.pyc",
            "*.mo",
            "pyvenv.cfg",
            "*._pth",
            "pybuilddir.txt",
            "*mca-params*",
            "ucx.conf",
            "*.hydra.conf",
        ],
        name,
    ) || name.ends_with(b".so")
        || name.contains_str(".so.")
        || path.contains_str("/locale/")
}

pub fn is_crash(signal: i32) -> bool {
    ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"].contains(&&*signal_name(signal))
}

/// Healthy launches are full of probes that fail. These are the images whose failure counts.
fn decides_outcome(graph: &Graph, image: ImageId) -> bool {
    let node = &graph[image];
    let Some(parent) = node.parent else {
        // A program that we do not know, and that starts jobs, is a daemon.
        let is_daemon = |child: &ImageId| {
            graph[*child].started_by.is_some() && graph[*child].kernel_parent == Some(image)
        };
        return node.role != Some(Role::Daemon) && !node.children.iter().any(is_daemon);
    };
    let is_rank =
        |rank: crate::graph::Rank| rank.start == image || (rank.application == image && !node.is_utility());
    let is_awaited = graph.hop(image).is_some() && graph[parent].role == Some(Role::Client);
    let is_child_of_attached = graph[parent].kernel_parent.is_none() && graph.exit(parent).is_none();
    match node.role {
        Some(Role::Daemon) if launchers::fails_with_its_job(&node.program) => {
            graph.successor(image).is_none()
                && !graph.edges.neighbors(image).any(|child| graph[child].started_by.is_some())
        }
        Some(Role::Daemon | Role::Helper) => false,
        Some(Role::Launcher) if node.launcher == Some(image) => true,
        Some(_) if node.launcher.is_some() => {
            node.launcher.is_some_and(|it| graph.exit(it) != Some(Exit::Code(0)))
        }
        _ => {
            // A log without environments shows no ranks, and a proxy exits 0 whatever they do.
            let is_by_proxy = node.environment.is_none()
                && graph[parent].role == Some(Role::Proxy)
                && graph[parent].program.shell().is_none();
            node.rank.is_some_and(is_rank)
                || is_by_proxy
                || (node.started_by.is_some() && !is_awaited)
                || (is_child_of_attached && !node.is_utility() && node.process() != graph[parent].process())
        }
    }
}

/// Follows each failure down to the image that did not merely pass another's on.
fn origins(graph: &Graph, mut waiting: Vec<ImageId>) -> Vec<ImageId> {
    let mut is_seen = vec![false; graph.edges.node_count()];
    let mut origins = Vec::new();
    while let Some(image) = waiting.pop() {
        if !std::mem::replace(&mut is_seen[image.index()], true) {
            let causes = causes(graph, image);
            let is_relay = graph[image].launcher == Some(image)
                && graph.successor(image).is_none()
                && graph[image].has_unseen_part;
            origins.extend((causes.is_empty() || is_relay).then_some(image));
            waiting.extend(causes);
        }
    }
    origins.retain(|&image| graph.position(image).is_some());
    origins.sort_by_key(|&image| graph.position(image));
    // A launcher reports a rank's failure even where the proxy between them exits 0.
    let reports_next = |at: usize| {
        graph[origins[at]].rank.is_none()
            && origins.get(at + 1).is_some_and(|&next| graph.leads_to(origins[at], next))
            && !hides_failure(graph, origins[at], &origins[at + 1..])
    };
    (0..origins.len()).filter(|&at| !reports_next(at)).map(|at| origins[at]).collect()
}

/// Whether a launcher ended the ranks that were recorded because of one that was not.
fn hides_failure(graph: &Graph, launcher: ImageId, later: &[ImageId]) -> bool {
    let mut below = later.iter().take_while(|&&other| graph.leads_to(launcher, other));
    !is_consequence(graph, launcher)
        && graph[launcher].has_unseen_part
        && below.all(|&other| is_consequence(graph, other))
}

fn causes(graph: &Graph, image: ImageId) -> Vec<ImageId> {
    if let Some(next) = graph.successor(image) {
        return vec![next];
    }
    let node = &graph[image];
    let last = node.children.last().copied();
    let failed = node.children.iter().rev().copied().filter(|&child| has_failed(graph, child));
    // A program that ran another, and gives up, says which.
    let names = |child: ImageId| {
        let name = graph[child]
            .program
            .argv
            .first()
            .filter(|_| node.program.shell().is_none() && node.role.is_none());
        name.is_some_and(|name| last_words(graph, image).iter().any(|line| line.contains_str(name)))
    };
    let mut telling = failed.filter(|&child| match &graph[child] {
        other if other.role == Some(Role::Helper) => false,
        other if other.is_utility() || (node.role.is_none() && node.program.shell().is_none()) => {
            other.rank.is_some_and(|rank| rank.start == child)
                || (Some(child) == last
                    && (status(graph, child) == status(graph, image)
                        || names(child)
                        || node.name() == b"xargs"))
        }
        _ => true,
    });
    match (node.role, node.program.shell()) {
        (Some(_), None) => telling.collect(),
        // After a probe that failed, a script goes on to its real work.
        _ => Vec::from_iter(telling.next().filter(|&child| {
            let mut later = node.children.iter().rev().take_while(|&&other| other != child);
            let is_not_found = status(graph, image) == Some(127) && status(graph, child) != Some(127);
            !is_not_found
                && (status(graph, child) == status(graph, image)
                    || later.all(|&other| graph[other].is_utility()))
        })),
    }
}

/// As a shell reports it.
pub fn status(graph: &Graph, image: ImageId) -> Option<i32> {
    graph.exit(image).map(|exit| match exit {
        Exit::Code(code) => code,
        Exit::Signal(number) => number.saturating_add(128),
    })
}
