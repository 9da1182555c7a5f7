//! A second MPI program inherited the identity of a rank that another had already taken.

use launchers::mpi::Family;
use recording::{Exit, signal_name};

use super::evidence::{launch_line, merged, went_wrong, with_failures};
use super::mpi_use::MpiUse;
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::failure::has_failed;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::said;

pub const RUN_ALONE: &str = "start the inner program without the launcher's variables, as in `env -i PATH=\"$PATH\" HOME=\"$HOME\" PROGRAM`, or with MPI_Comm_spawn";

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let in_ranks = graph.images().filter(|&image| graph[image].rank.is_some() && graph[image].role.is_none());
    let ranks = grouped(in_ranks, |&image| graph[image].rank.map(|rank| rank.start));
    let troubled =
        ranks.iter().filter(|images| images.len() > 1 && images.iter().any(|&it| went_wrong(graph, it)));
    merged(troubled.take(MOST_GROUPS).filter_map(|images| finding(launch, images)))
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Option<Finding> {
    let graph = launch.graph;
    let mut users =
        images.iter().map(|&image| (image, MpiUse::of(graph, image))).filter(|(_, mpi)| mpi.began.is_some());
    let (first, _) = users.find(|(_, mpi)| mpi.has_joined())?;
    let is_cut_off = matches!(graph.exit(first), Some(Exit::Signal(number)) if signal_name(number) == "SIGPIPE")
        || (has_failed(graph, first) && said(graph, first, &["PMI_Finalize", "pmi_finalize"]).is_some());
    let (second, _) = users.find(|(second, mpi)| {
        let is_stuck = went_wrong(graph, *second) && mpi.is_stuck_in_init(graph, *second);
        (is_stuck || is_cut_off)
            && mpi.family.is_some_and(|family| has_same_place(graph, family, first, *second))
    })?;
    let is_child = graph.leads_to(first, second);
    let (one, other) = (graph.label(first), graph.name(second));
    Some(Finding {
        summary: format!(
            "{} inherited the launcher's variables and claimed a place that {one} had already taken: a rank can initialise MPI only once",
            graph.title(second)
        ),
        evidence: vec![
            launch_path(graph, second),
            outcome(graph, if is_cut_off { first } else { second }, None),
        ],
        fix: if is_child { RUN_ALONE.to_owned() } else { format!("give {other} a launch of its own") },
        certainty: Certainty::Inferred,
        origin: launch_line(graph, second),
        ..Finding::cause(
            graph,
            "outer-launch-leaks",
            &with_failures(launch, &[second, first], graph[first].launcher.unwrap_or(first)),
        )
    })
}

fn has_same_place(graph: &Graph, family: Family, first: ImageId, second: ImageId) -> bool {
    let wiring = |image: ImageId| {
        let variables = graph[image].environment.iter().flat_map(|environment| environment.variables());
        variables.filter(|it| launchers::matches(family.wire().variables(), it.name)).min_by_key(|it| it.name)
    };
    wiring(second).is_some() && wiring(first) == wiring(second)
}
