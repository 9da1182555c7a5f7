//! A launcher inherited the state of another launch, and failed before it had started anything.

use launchers::{Leak, Role, claims, matches};

use super::evidence::{launch_line, merged, with_failures};
use super::mpi_use::MpiUse;
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::failure::was_ended;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{is_silent, said};
use crate::variables::setter;
use crate::words::{some_of, text};

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |images: &Vec<ImageId>| {
        let launcher = images[0];
        let has_started = graph[launcher].children.iter().any(|&child| graph[child].role.is_none());
        (graph[launcher].role == Some(Role::Launcher) && !has_started && !was_ended(graph, launcher))
            .then_some(())?;
        let mut leaks = claims(&graph[launcher].program).flat_map(|(launcher, _)| launcher.leaks());
        leaks.find_map(|leak| finding(launch, images, leak))
    };
    merged(launch.failures_alike.iter().filter_map(finding))
}

fn finding(launch: &Launch<'_>, images: &[ImageId], leak: &Leak) -> Option<Finding> {
    let (graph, launcher) = (launch.graph, images[0]);
    let complaint = said(graph, launcher, leak.complaints);
    let names = graph[launcher].environment.as_ref()?.variables().map(|variable| variable.name);
    let names: Vec<&[u8]> = names.filter(|name| matches(leak.variables, name)).collect();
    if names.is_empty() || (complaint.is_none() && !(is_silent(graph, launcher) && leak.may_be_silent)) {
        return None;
    }
    let source = source(graph, launcher, &names)?;
    let shown: Vec<String> = names.iter().map(|name| text(name)).collect();
    Some(Finding {
        summary: format!(
            "{} inherited the state of an outer launch from {source}, and failed before it started anything",
            graph.label(launcher)
        ),
        evidence: vec![
            launch_path(graph, launcher),
            format!("it started with {}", some_of(&shown, 4)),
            outcome(graph, launcher, complaint),
        ],
        fix: leak.fix.to_owned(),
        certainty: Certainty::observed_if(complaint.is_some()),
        variables: names.into_iter().map(Into::into).collect(),
        origin: launch_line(graph, launcher),
        ..Finding::cause(graph, "outer-launch-leaks", &with_failures(launch, images, launcher))
    })
}

fn source(graph: &Graph, launcher: ImageId, names: &[&[u8]]) -> Option<String> {
    if let Some(program) =
        graph.ancestry(launcher).skip(1).find(|&above| MpiUse::of(graph, above).began.is_some())
    {
        return Some(format!("{}, which had initialised MPI", graph.label(program)));
    }
    let setters = names.iter().filter_map(|name| setter(graph, launcher, name));
    let setter = setters.min_by_key(|setter| setter.origin.location.file.is_some())?;
    if let Some(place) = setter.origin.location.brief() {
        return Some(place);
    }
    let at = setter.at;
    Some(match (graph[at].heir_of, graph[at].launcher.filter(|&outer| outer != launcher)) {
        (_, Some(outer)) => graph.label(outer),
        (Some(actor), None) => graph.label(actor),
        (None, None) => "the job or shell that it was started in".to_owned(),
    })
}
