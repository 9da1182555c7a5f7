//! What tied a process to its job, and the ways round that now that the job is gone.

use bstr::ByteSlice;
use launchers::{Role, is_owned};

use super::{Plan, name_of, selector};
use crate::graph::{Graph, ImageId};
use crate::variables::is_wiring;
use crate::words::{some_of, text};

fn is_tied(graph: &Graph, image: ImageId) -> bool {
    let node = &graph[image];
    node.rank.is_some()
        || node.role == Some(Role::Proxy)
        || launchers::call_back(&node.program.argv).is_some()
}

/// What the user should know before starting this image outside its job.
pub fn job_ties(graph: &Graph, image: ImageId) -> Vec<String> {
    let node = &graph[image];
    let variables = node.environment.iter().flat_map(|environment| environment.variables());
    let wiring: Vec<String> = variables.filter(|it| is_wiring(it.name)).map(|it| text(it.name)).collect();
    let named = if wiring.is_empty() { String::new() } else { format!(" ({})", some_of(&wiring, 3)) };
    let mut notes = vec![match &node.job {
        _ if is_tied(graph, image) => format!(
            "{} cannot reach its launcher again: its PMI descriptor, ports and cookies died with its job{named}",
            graph.title(image)
        ),
        Some(job) => format!(
            "{} ran in job {}, whose variables it gets: a launcher will try to use that job's nodes",
            graph.label(image),
            text(job)
        ),
        None => return Vec::new(),
    }];
    let stands_alone = |&it: &ImageId| {
        let is_service = matches!(graph[it].role, Some(Role::Daemon | Role::Helper));
        !is_tied(graph, it) && !is_service && graph[it].job.is_none() && Plan::of(graph, it).is_ok()
    };
    notes.extend(graph.ancestry(image).skip(1).find(stands_alone).map(|ancestor| {
        let (label, selector) = (graph.label(ancestor), selector(graph, ancestor));
        format!("the nearest ancestor that stands alone is {label}: --process {selector}")
    }));
    notes.extend(
        node.rank
            .map(|_| "--singleton starts it as a job of one rank, without its launcher's variables".into()),
    );
    notes
}

/// Takes away what the launcher added for a rank, but not the settings that the user gave it.
pub fn as_singleton(plan: &mut Plan, graph: &Graph, image: ImageId) -> String {
    let launcher = graph[image].launcher.map(|launcher| &graph[launcher]);
    // As in `mpirun --mca btl self`, which becomes OMPI_MCA_btl.
    let is_users = |name: &[u8]| {
        launcher.is_some_and(|launcher| {
            let is_in = |word: &[u8]| name.strip_suffix(word).is_some_and(|it| it.ends_with_str("_"));
            launcher.variable(name).is_some() || launcher.program.argv.iter().any(|word| is_in(word))
        })
    };
    let is_added = |name: &[u8]| is_wiring(name) || (is_owned(name) && !is_users(name));
    let dropped = plan.environment.extract_if(.., |entry| is_added(name_of(entry)));
    match &dropped.map(|entry| text(name_of(&entry))).collect::<Vec<_>>()[..] {
        [] => "it has no launcher's variables, so --singleton changes nothing".to_owned(),
        names => format!("as a singleton, it goes without {}", some_of(names, 4)),
    }
}
