//! All the ranks of a host were pointed at the same single GPU.

use bstr::ByteSlice;
use launchers::{ALL, Role};

use super::evidence::{merged, with_failures};
use crate::Certainty;
use crate::evidence::launch_path;
use crate::failure::has_failed;
use crate::findings::{Finding, Launch, MOST_GROUPS, Severity};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::{has_any, stderr};
use crate::variables::{Setter, Stage, setter};
use crate::words::text;

const SELECTORS: [&str; 4] =
    ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"];
/// What schedulers say of the devices that a job has on this host.
const GRANTS: [&str; 3] = ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "GPU_DEVICE_ORDINAL"];
/// NVIDIA's service for sharing one device on purpose.
const SHARING: &str = "CUDA_MPS_PIPE_DIRECTORY";

const GPU_WORDS: [&str; 8] = ["gpu", "cuda", "nccl", "cublas", "cudnn", "hiperror", "rocm", "ze_result"];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let ranks = graph.applications().filter(|&image| graph[image].launcher.is_some());
    let hosts = grouped(ranks, |&image| (graph[image].launcher, graph.host_of(image)));
    let shared = hosts.iter().filter(|ranks| ranks.len() > 1).filter_map(|ranks| {
        let is_shared = |name: &&str| {
            let device =
                graph[ranks[0]].variable(name).filter(|value| !value.contains(&b',') && *value != b"-1");
            device.is_some() && ranks.iter().all(|&rank| graph[rank].variable(name) == device)
        };
        Some((SELECTORS.into_iter().find(is_shared)?, ranks))
    });
    let alike =
        grouped(shared, |(name, ranks)| (*name, graph[ranks[0]].launcher, graph[ranks[0]].variable(name)));
    merged(alike.iter().take(MOST_GROUPS).filter_map(|hosts| {
        finding(
            launch,
            hosts[0].0,
            &Vec::from_iter(hosts.iter().flat_map(|(_, ranks)| ranks.iter().copied())),
        )
    }))
}

fn finding(launch: &Launch<'_>, name: &str, ranks: &[ImageId]) -> Option<Finding> {
    let (graph, first) = (launch.graph, ranks[0]);
    let (device, setter) = (graph[first].variable(name)?, setter(graph, first, name.as_bytes())?);
    // A scheduler that confines each task to its own device calls every one of them 0.
    let is_daemons = setter.origin.stage == Stage::Daemon && setter.origin.location.file.is_none();
    if is_daemons || graph[first].variable(SHARING).is_some() {
        return None;
    }
    let (devices, missing) = (devices(graph, first, name), missing_rank_variable(graph, &setter));
    let is_hidden = device.is_empty() || device == b"NoDevFiles";
    if (is_hidden && missing.is_none()) || devices.is_some_and(|(_, list)| !list.contains(&b',')) {
        return None;
    }
    let local = graph[first].rank?.convention.local_rank_variable()?;
    let mut evidence = vec![launch_path(graph, first)];
    evidence
        .extend(devices.map(|(source, list)| format!("more were available: {source} was {}", text(list))));
    evidence.extend(
        missing.map(|missing| format!("that line uses ${missing}, which is not set for each rank there")),
    );
    let what = if is_hidden { "no GPU".to_owned() } else { format!("GPU {}", text(device)) };
    let finding = Finding {
        summary: format!("{} all got {what}: {name} was {}", graph.group_label(ranks), setter.words(graph)),
        evidence,
        fix: format!(
            "set it for each rank, in a wrapper between the launcher and the program: `export {name}=${local}; exec \"$@\"`"
        ),
        certainty: Certainty::observed_if(devices.is_some() || missing.is_some()),
        ..Finding::cause(graph, "gpu-shared", &with_failures(launch, ranks, first))
    };
    // On a host with one device there is nothing else to do, and the recording does not show the host's.
    let is_cause = finding.images.iter().any(|&it| has_failed(graph, it) && speaks_of_gpu(graph, it));
    let is_harmful = is_cause || devices.is_some() || missing.is_some();
    let severity = if is_harmful { Severity::Warning } else { Severity::Note };
    Some(Finding { severity, is_cause, ..finding.about(Some(setter)) })
}

fn speaks_of_gpu(graph: &Graph, image: ImageId) -> bool {
    stderr(graph, image).any(|(line, _)| has_any(&line.to_ascii_lowercase(), &GPU_WORDS))
}

/// The devices that the job had, and the variable that says so.
fn devices<'a>(graph: &'a Graph, rank: ImageId, name: &'a str) -> Option<(&'a str, &'a [u8])> {
    let path = || graph.ancestry(rank).take_while(|&image| graph[image].role != Some(Role::Submitter));
    let wider = path().find_map(|image| graph[image].variable(name).filter(|list| list.contains(&b',')));
    let granted = || GRANTS.into_iter().find_map(|grant| Some((grant, graph[rank].variable(grant)?)));
    wider.map(|list| (name, list)).or_else(granted)
}

/// Another launcher's variable, or the right one expanded before there were ranks.
fn missing_rank_variable(graph: &Graph, setter: &Setter<'_>) -> Option<&'static str> {
    let line = setter.origin.location.text.as_ref()?;
    let shell = &graph[graph[setter.at].heir_of?];
    let mut variables = ALL.iter().filter_map(|launcher| launcher.local_rank_variable());
    let is_used =
        |name: &str| [format!("${name}"), format!("${{{name}")].iter().any(|it| line.contains_str(it));
    variables.find(|name| is_used(name) && (shell.rank.is_none() || shell.variable(name).is_none()))
}
