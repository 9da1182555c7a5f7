//! Busy threads had to share CPUs, while others that the job could have used stayed idle.

use std::collections::BTreeSet;

use launchers::{ALL, Role};
use recording::{Event, Micros, Pid};
use rustc_hash::FxHashMap;

use super::evidence::{launch_line, merged};
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch, MOST_GROUPS, Severity};
use crate::graph::{Graph, ImageId, ProcessIndex};
use crate::group::{distinct, distinct_by, grouped};
use crate::placement::{cpus_in, placements};
use crate::variables::setter;
use crate::words::{counted, some_of};

/// A thread that worked for less, such as a library's helper at start-up, does not count.
const LEAST_WORK: Micros = 100_000;
/// With these, a runtime binds a program's threads by itself.
const THREAD_BINDINGS: [&str; 4] = ["GOMP_CPU_AFFINITY", "KMP_AFFINITY", "OMP_PLACES", "OMP_PROC_BIND"];

type Thread = (ProcessIndex, Option<Pid>);

/// A time in which one thread was certainly busy.
struct Spell<'a> {
    image: ImageId,
    thread: Thread,
    cpus: &'a str,
    during: (Micros, Micros),
    ran: Micros,
    waited: Micros,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let hosts = grouped(spells(graph), |spell| graph.host_of(spell.image));
    let crowds = hosts.iter().filter_map(|host| {
        let masks = grouped(host, |spell| spell.cpus);
        let used: BTreeSet<u32> = masks.iter().flat_map(|spells| cpus_in(spells[0].cpus)).collect();
        let crowd = masks
            .into_iter()
            .map(at_once)
            .find(|crowd| crowd.first().is_some_and(|it| crowd.len() > cpus_in(it.cpus).len()));
        Some((crowd?, used))
    });
    let crowds: Vec<_> = crowds.take(MOST_GROUPS).collect();
    if crowds.is_empty() {
        return Vec::new();
    }
    let (masks, placements) = (graph.affinities(), placements(graph));
    let granted = |image: ImageId| {
        let rank = graph[image].rank?;
        let own = placements.iter().find(|it| Some(it.launcher) == graph[rank.start].launcher);
        let placed =
            own.and_then(|it| it.hosts.iter().find(|host| host.ranks.contains(&rank.number))?.granted);
        let environment = graph[rank.start].environment.as_ref()?;
        placed
            .or_else(|| ALL.iter().flat_map(|it| it.grant(environment, None)).map(|grant| grant.slots).min())
    };
    merged(
        crowds
            .iter()
            .filter_map(|(crowd, used)| finding(graph, crowd, used, &masks, granted(crowd[0].image))),
    )
}

fn spells(graph: &Graph) -> Vec<Spell<'_>> {
    let mut spells = Vec::new();
    let mut work: FxHashMap<(ImageId, Thread), Micros> = FxHashMap::default();
    for image in graph.images().filter(|&image| graph[image].rank.is_some()) {
        for (process, record) in graph.records_with_processes(image) {
            let (Event::Busy(load), Some(end)) = (&record.event, graph.time(image, record)) else { continue };
            // It may have rested at either end of the span.
            let rest = load.span.saturating_sub(load.ran.saturating_add(load.waited)).min(load.span / 5 * 2);
            let during = (end.saturating_sub(load.span - rest), end.saturating_sub(rest));
            let thread = (process, record.thread());
            let total = work.entry((image, thread)).or_default();
            *total = total.saturating_add(load.ran);
            spells.push(Spell {
                image,
                thread,
                cpus: &load.cpus,
                during,
                ran: load.ran,
                waited: load.waited,
            });
        }
    }
    spells.retain(|spell| work[&(spell.image, spell.thread)] >= LEAST_WORK);
    spells
}

/// The most threads that were busy at one time.
fn at_once<'a, 'b>(mut spells: Vec<&'a Spell<'b>>) -> Vec<&'a Spell<'b>> {
    let mut edges: Vec<(Micros, i32)> =
        spells.iter().flat_map(|it| [(it.during.0, 1), (it.during.1, -1)]).collect();
    edges.sort_unstable();
    let counts = edges.iter().scan(0, |busy, &(time, step)| {
        *busy += step;
        Some((*busy, time))
    });
    let (_, moment) = counts.max().unwrap_or_default();
    spells.retain(|spell| (spell.during.0..spell.during.1).contains(&moment));
    distinct_by(spells, |spell| (spell.image, spell.thread))
}

fn finding(
    graph: &Graph,
    crowd: &[&Spell<'_>],
    used: &BTreeSet<u32>,
    masks: &[Option<&str>],
    granted: Option<u32>,
) -> Option<Finding> {
    let (first, mask) = (crowd[0].image, crowd[0].cpus);
    // A daemon may use the whole node, which says nothing of what the job was given.
    let job = std::iter::successors(Some(first), |&it| {
        graph[it].kernel_parent.filter(|_| graph[it].started_by.is_none())
    });
    let job: Vec<ImageId> = job.take(MOST_GROUPS).collect();
    let widest = job.iter().filter_map(|it| Some(cpus_in(masks[it.index()]?).len())).max()?;
    let top = *job.last()?;
    let of_node = graph[top].kernel_parent.and_then(|daemon| Some(cpus_in(masks[daemon.index()]?).len()));
    let allowed = granted.map_or(widest, |slots| (slots as usize).min(of_node.unwrap_or(widest).max(widest)));
    let idle = allowed.checked_sub(used.len()).filter(|&idle| idle > 0)?;

    let images = distinct(crowd.iter().map(|spell| spell.image));
    let bound = job.iter().take_while(|it| masks[it.index()] == Some(mask)).last().copied();
    let finding = Finding {
        severity: Severity::Warning,
        is_cause: false,
        ..Finding::cause(graph, "cpus-crowded", &images)
    };
    let (why, finding) = match bound {
        Some(bound) => by_parent(graph, bound, &images, crowd.len(), finding)?,
        None => by_itself(graph, first, finding),
    };
    let sum = |part: fn(&Spell<'_>) -> Micros| crowd.iter().map(|&spell| part(spell) as f64).sum::<f64>();
    let waiting = 100.0 * sum(|it| it.waited) / (sum(|it| it.waited) + sum(|it| it.ran)).max(1.0);
    Some(Finding {
        summary: format!(
            "{} ran {} busy threads on CPU{} {mask}, and left {} of the job idle: {why}",
            graph.group_label(&images),
            crowd.len(),
            if cpus_in(mask).len() == 1 { "" } else { "s" },
            counted(idle, "CPU")
        ),
        evidence: vec![
            launch_path(graph, first),
            format!("those threads spent {waiting:.0}% of their time waiting for a CPU"),
        ],
        ..finding
    })
}

/// `bound` is the first image that began with the narrow mask.
fn by_parent(
    graph: &Graph,
    bound: ImageId,
    images: &[ImageId],
    threads: usize,
    finding: Finding,
) -> Option<(String, Finding)> {
    let parent = graph[bound].kernel_parent?;
    let rank = graph[images[0]].rank?;
    let is_launcher = matches!(graph[parent].role, Some(Role::Launcher | Role::Proxy | Role::Daemon));
    let binder = graph[bound].launcher.filter(|_| is_launcher).unwrap_or(parent);
    let launches = grouped(images, |&&image| graph[image].launcher).len();
    let widen = rank.convention.how_to_widen_binding().filter(|_| is_launcher);
    let fix = match widen {
        Some(how) if launches > 1 => {
            format!("each launch binds from the first CPU on, so {}", how.split(", or").next()?)
        }
        Some(how) => how.replace("COUNT", &threads.div_ceil(images.len()).to_string()),
        None => format!(
            "give {} different CPUs for each rank and enough for its threads, or leave it out",
            graph.name(binder)
        ),
    };
    let why = match launches {
        1 => format!("{} bound {} there", graph.label(binder), if images.len() == 1 { "it" } else { "them" }),
        _ => format!("{launches} runs of {} each bound their ranks there", graph.name(binder)),
    };
    let process = Some(graph.process_of(binder).id.clone());
    Some((why, Finding { fix, process, origin: launch_line(graph, binder), ..finding }))
}

fn by_itself(graph: &Graph, image: ImageId, finding: Finding) -> (String, Finding) {
    let set: Vec<&str> =
        THREAD_BINDINGS.into_iter().filter(|name| graph[image].variable(name).is_some()).collect();
    match set.first().and_then(|name| setter(graph, image, name.as_bytes())) {
        Some(setter) => (
            format!("its runtime bound them as {} says, {}", set[0], setter.words(graph)),
            Finding {
                fix: format!(
                    "unset {}, or have the launcher give each rank CPUs of its own",
                    some_of(&set, 4)
                ),
                ..finding
            }
            .about(Some(setter)),
        ),
        None => (
            "it bound itself there after it had started".to_owned(),
            Finding {
                fix: "turn off the binding that the program or its MPI library does".to_owned(),
                ..finding
            },
        ),
    }
}
