//! A process failed in the way that one of its resource limits predicts.

use launchers::{Role, claims};
use recording::{CgroupLimit, Event, Exit, Limit, Resource as Controlled, signal_name};

use super::evidence::{merged, went_wrong, with_failures};
use super::limit_setter::{self, limit_in};
use super::resources::{NO_TASK, RESOURCES, Resource};
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::failure::was_ended;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::{Said, is_silent, said, speaker};
use crate::words::text;

/// Linux's own default for `nproc` is above this on any node, and something else gives out first.
const FEW_TASKS: u64 = 8192;

/// What shows that an image met a limit.
struct Signs<'a> {
    call: Option<String>,
    complaint: Option<Said<'a>>,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let mut found = merged(launch.failures_alike.iter().filter_map(|images| finding(launch, images)));
    // A launcher that cannot start all ranks kills those that it has started, or hangs.
    if found.is_empty() && launch.failures.iter().all(|&image| was_ended(graph, image)) {
        let parts = graph.images().rev().filter(|&image| {
            (matches!(graph[image].role, Some(Role::Launcher | Role::Proxy)) || graph[image].rank.is_some())
                && went_wrong(graph, image)
                && !is_silent(graph, image)
        });
        let alike = grouped(parts, |&image| graph[image].history);
        found.extend(alike.iter().take(MOST_GROUPS).find_map(|images| finding(launch, images)));
    }
    found
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Option<Finding> {
    let graph = launch.graph;
    let image = speaker(graph, images);
    let top = graph[image].launcher.filter(|_| graph[image].role.is_some()).unwrap_or(image);
    let base =
        || Finding::cause(graph, "limit-reached", &with_failures(launch, &[&[image], images].concat(), top));
    let who = if graph[image].rank.is_some() { graph.group_label(images) } else { graph.label(image) };
    if let Some(group) = full_cgroup(graph, image) {
        return Some(Finding {
            summary: format!(
                "{who} could not start a process or thread: its control group {} allows {} tasks",
                text(&group.path),
                group.limit?
            ),
            evidence: vec![launch_path(graph, image), outcome(graph, image, said(graph, image, NO_TASK))],
            fix: "raise that group's pids.max (`TasksMax=` in systemd, `--pids-limit` for a container), or start fewer threads".to_owned(),
            ..base()
        });
    }
    let (resource, limit, signs) = RESOURCES.iter().find_map(|resource| {
        let signs = signs(graph, image, resource)?;
        let limit = limit_in(graph, image, resource.name);
        can_bite(graph, image, resource, limit.as_ref()).then_some((resource, limit, signs))
    })?;
    let setter = limit_setter::find(graph, image, resource, limit.as_ref());
    let amount = limit
        .and_then(|it| it.soft)
        .map(|soft| format!(" of {}", resource.unit.shown(soft)))
        .unwrap_or_default();
    let is_killed = resource.name == "cpu" && was_ended(graph, image);
    let is_seen = (resource.is_sure && !is_killed) || (signs.call.is_some() && resource.name != "nproc");
    let mut evidence = vec![launch_path(graph, image)];
    evidence.extend(signs.call);
    evidence.push(outcome(graph, image, signs.complaint));
    Some(Finding {
        summary: format!(
            "{who} {} at its limit{amount} (ulimit -{}){}",
            resource.failure,
            &resource.flags[..1],
            setter.words
        ),
        evidence,
        fix: setter.fix,
        certainty: Certainty::observed_if(is_seen),
        origin: setter.origin,
        ..base()
    })
}

fn full_cgroup(graph: &Graph, image: ImageId) -> Option<&CgroupLimit> {
    graph.events(image).find_map(|event| match event {
        Event::Cgroup(group) if group.resource == Controlled::Tasks => Some(&**group),
        _ => None,
    })
}

fn signs<'a>(graph: &'a Graph, image: ImageId, resource: &Resource) -> Option<Signs<'a>> {
    let call = graph.records(image).rev().find_map(|record| {
        let Event::CallFailed(failed) = &record.event else { return None };
        resource
            .calls
            .iter()
            .find(|(call, error)| (call.is_empty() || failed.call == *call) && failed.error.is(error))?;
        let call = if failed.call.is_empty() { "a call" } else { &failed.call };
        Some(format!("{call} failed with {}{}", failed.error, graph.cite(image, record.line())))
    });
    let own_words = || {
        claims(&graph[image].program)
            .find_map(|(it, _)| said(graph, image, it.words_for_limit(resource.name)))
    };
    let complaint = said(graph, image, resource.complaints)
        .or_else(own_words)
        .filter(|(line, _)| !line.ends_with(b"in system"));
    let is_fatal = match graph.exit(image) {
        Some(Exit::Signal(_)) if resource.name == "stack" => {
            graph.events(image).any(|event| matches!(event, Event::Crash(crash) if crash.is_stack_overflow))
        }
        Some(Exit::Signal(number)) if resource.name == "cpu" && signal_name(number) == "SIGKILL" => {
            used_its_cpu_time(graph, image)
        }
        Some(Exit::Signal(number)) => signal_name(number) == resource.signal,
        _ => false,
    };
    // A launcher or a client also relays what programs on other hosts say.
    let may_relay = matches!(graph[image].role, Some(Role::Launcher | Role::Client))
        && graph.unanswered.iter().any(|&(client, _)| graph.leads_to(image, client));
    // Libraries try for more memory than they need, and do without.
    let is_telling = resource.is_sure || is_silent(graph, image);
    let holds = match (&call, complaint) {
        (Some(_), Some(_)) => true,
        (Some(_), None) => is_telling || resource.name == "nproc",
        (None, Some(_)) => !may_relay,
        (None, None) => false,
    };
    (holds || is_fatal).then_some(Signs { call, complaint })
}

/// At the hard limit the kernel kills without warning. The last third of a run may be unmeasured.
fn used_its_cpu_time(graph: &Graph, image: ImageId) -> bool {
    let mut ran: u64 = 0;
    for event in graph.events(image) {
        match event {
            Event::Busy(load) => ran = ran.saturating_add(load.ran),
            Event::Cgroup(_) => return false,
            Event::Signal { number, .. } if signal_name(*number) == "SIGTERM" => return false,
            _ => {}
        }
    }
    limit_in(graph, image, "cpu").and_then(|limit| limit.hard).is_some_and(|seconds| ran / 400_000 >= seconds)
}

/// A log shows only the limits that were set while it was made.
fn can_bite(graph: &Graph, image: ImageId, resource: &Resource, limit: Option<&Limit>) -> bool {
    let is_root = || graph.state(image).ids.is_some_and(|ids| ids.euid == 0);
    match (resource.name, limit.map(|limit| limit.soft)) {
        ("nofile", _) => true,
        ("nproc", Some(Some(soft))) => soft <= FEW_TASKS && !is_root(),
        ("memlock", Some(Some(_))) => {
            !is_root()
                || graph
                    .events(image)
                    .any(|it| matches!(it, Event::CallFailed(failed) if failed.call == "mlock"))
        }
        (_, soft) => soft.flatten().is_some(),
    }
}
