//! The ranks of one program got different values of a setting that they should share, by accident
//! of the way that each came.

use std::collections::BTreeSet;

use launchers::matches;
use recording::has_mask;
use rustc_hash::FxHashSet;

use super::evidence::merged;
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::variables::{Stage, setter};
use crate::words::{shortened, text};

#[rustfmt::skip]
const SHARED: &[&str] = &[
    "*_NUM_THREADS", "OMP_STACKSIZE", "OMP_SCHEDULE", "OMP_PROC_BIND", "OMP_WAIT_POLICY", "MKL_CBWR", "UCX_TLS",
    "UCX_RNDV_THRESH", "UCX_RNDV_SCHEME", "FI_PROVIDER", "I_MPI_FABRICS", "I_MPI_ADJUST_*", "MPIR_CVAR_NOLOCAL",
    "MPIR_CVAR_ASYNC_PROGRESS", "OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll*",
    "NCCL_ALGO", "NCCL_PROTO", "NCCL_NET", "NCCL_IB_DISABLE", "NCCL_P2P_DISABLE", "NCCL_BUFFSIZE",
    "HDF5_USE_FILE_LOCKING", "PYTHONHASHSEED",
];
/// One rank stands for all that came the same way to the same host, in so many such sets.
const MOST_SETS: usize = 2048;

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let reported: FxHashSet<&[u8]> =
        earlier.iter().flat_map(|it| &it.variables).map(|name| &**name).collect();
    let ranks = graph.applications().filter(|&image| {
        graph[image].launcher.is_some()
            && graph[image].environment.as_ref().is_some_and(|it| it.has_all_names())
    });
    let mut found = Vec::new();
    for world in
        grouped(ranks, |&image| (graph[image].launcher, graph[image].name())).iter().take(MOST_GROUPS)
    {
        let mut sets = grouped(world.iter().copied(), |&it| (graph[it].history, graph.host_of(it)));
        sets.truncate(if sets.len() > 1 { MOST_SETS } else { 0 });
        let variables = sets.iter().flat_map(|set| &graph[set[0]].environment).flat_map(|it| it.variables());
        let names: FxHashSet<&[u8]> = variables.map(|variable| variable.name).collect();
        let shared = BTreeSet::from_iter(
            names.into_iter().filter(|name| matches(SHARED, name) && !reported.contains(name)),
        );
        found.extend(shared.into_iter().take(8).filter_map(|name| finding(launch, &sets, name)));
    }
    merged(found)
}

fn finding(launch: &Launch<'_>, sets: &[Vec<ImageId>], name: &[u8]) -> Option<Finding> {
    let graph = launch.graph;
    let launcher = graph[sets[0][0]].launcher?;
    let camps = grouped(sets, |set| graph[set[0]].variable(name));
    let camps: Vec<Vec<ImageId>> =
        camps.iter().map(|camp| camp.iter().copied().flatten().copied().collect()).collect();
    let value = |camp: &[ImageId]| graph[camp[0]].variable(name);
    if camps.len() < 2 || camps.iter().any(|camp| value(camp).is_some_and(has_mask)) {
        return None;
    }
    // A launcher's option, or a wrapper's own line, that tells ranks apart is meant to.
    let (odd, setter) = camps.iter().take(8).find_map(|camp| {
        let setter =
            setter(graph, camp[0], name).filter(|it| it.at != launcher && graph.leads_to(launcher, it.at))?;
        let is_hop = matches!(setter.origin.stage, Stage::NeverSent | Stage::DroppedByDaemon | Stage::Hop);
        let is_pam = setter.origin.stage == Stage::Daemon && setter.origin.location.file.is_some();
        (is_hop || is_pam || setter.origin.is_in_start_up_file).then_some((camp, setter))
    })?;
    let usual = camps.iter().find(|camp| camp[0] != odd[0])?;
    let (shown, client) = (text(name), graph[setter.at].heir_of);
    let why = match (setter.origin.location.brief(), client) {
        (None, Some(client)) => format!("{} did not pass it on", graph.label(client)),
        _ => format!("it was {}", setter.words(graph)),
    };
    let forward = graph[odd[0]].rank?.convention.how_to_forward().map(|how| how.replace("NAME", &shown));
    let finding = Finding {
        summary: format!(
            "ranks disagree on {shown}: {}, but {}, where {why}",
            side(graph, usual, name),
            side(graph, odd, name)
        ),
        evidence: vec![launch_path(graph, odd[0])],
        fix: match (setter.origin.location.brief(), forward) {
            (None, Some(forward)) => forward,
            (Some(place), _) => setter
                .origin
                .fix
                .clone()
                .unwrap_or(format!("take {shown} out of {place}, and give it to the launcher")),
            (None, None) => format!("set {shown} in a wrapper around the program"),
        },
        ..Finding::cause(graph, "ranks-disagree", &[&odd[..], usual].concat())
    };
    Some(finding.about(Some(setter)).only_warning(launch))
}

fn side(graph: &Graph, ranks: &[ImageId], name: &[u8]) -> String {
    let value = graph[ranks[0]].variable(name).map(|value| format!("`{}`", shortened(&text(value), 60)));
    format!("{} in {}", value.unwrap_or("unset".to_owned()), graph.group_label(ranks))
}
