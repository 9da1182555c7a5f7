//! The kernel killed a process because its control group, or the node, had no memory left.

use recording::{CgroupLimit, Exit, signal_number};

use super::facts;
use super::victims::{Account, alike};
use crate::Certainty;
use crate::failure::memory_kill;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::stderr;
use crate::words::{counted, size, text};

const KIND: &str = "out-of-memory";

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let killed = alike(graph.images().filter_map(|image| Some((memory_kill(graph, image)?.limit, image))));
    let finding = |(_, images): &(_, Vec<ImageId>)| {
        let account = account(graph, memory_kill(graph, images[0])?, images);
        // The kernel may choose a worker, and its parent is the failure that shows.
        let is_hit = |failure: &ImageId| {
            graph.ancestry(images[0]).any(|it| it == *failure)
                || graph[*failure].launcher.is_some() && graph[*failure].launcher == graph[images[0]].launcher
        };
        Some(match launch.failures.iter().any(is_hit) {
            true => account.explains(launch, KIND, images),
            false => account.warns(launch, KIND, images),
        })
    };
    let findings: Vec<Finding> = killed.iter().filter_map(finding).collect();
    if findings.is_empty() { Vec::from_iter(as_reported(launch)) } else { findings }
}

fn fix(graph: &Graph, image: ImageId) -> String {
    let scheduler = graph.ancestry(image).find_map(|it| graph[it].started_by?.how_to_get_memory());
    let more = scheduler.unwrap_or("raise the limit: it is the job's, the container's or the service's");
    format!("{more}; or use less, with fewer ranks on each node")
}

fn account(graph: &Graph, group: &CgroupLimit, images: &[ImageId]) -> Account {
    let (who, path) = (graph.group_label(images), text(&group.path));
    let summary = match group.limit {
        Some(limit) => format!(
            "{who} was killed for lack of memory: its cgroup {path} reached its limit of {}",
            size(limit)
        ),
        None => format!("{who} was killed for lack of memory: the node ran out"),
    };
    let kills = counted(group.times as usize, "out-of-memory (OOM) kill");
    let fix = match group.limit {
        Some(_) => fix(graph, images[0]),
        None => "run fewer ranks on each node, or use nodes with more memory".into(),
    };
    Account {
        summary,
        evidence: vec![format!("it died of SIGKILL, and the kernel counts {kills} in {path}")],
        fix,
    }
}

/// A log does not show a cgroup's counts, but a scheduler may have told of them.
fn as_reported(launch: &Launch<'_>) -> Option<Finding> {
    let graph = launch.graph;
    let is_killed = |image: &&ImageId| graph.exit(**image) == signal_number("SIGKILL").map(Exit::Signal);
    let &victim = launch.failures.iter().find(is_killed)?;
    let tellers = graph.ancestry(victim).chain(graph[victim].kernel_parent);
    let (teller, line) = tellers
        .flat_map(|it| stderr(graph, it).map(move |(line, _)| (it, line)))
        .find(|(_, line)| launchers::tells_of_memory_kill(line))?;
    let account = Account {
        summary: format!(
            "{} was killed for lack of memory, as {} reports",
            graph.title(victim),
            graph.name(teller)
        ),
        evidence: Vec::from_iter(facts::quote(graph, teller, line)),
        fix: fix(graph, victim),
    };
    Some(Finding { certainty: Certainty::Inferred, ..account.explains(launch, KIND, &[victim]) })
}
