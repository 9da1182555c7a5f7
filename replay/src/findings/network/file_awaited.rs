//! A process polls for a file that never appears.

use super::evidence::polls::{Poll, polls};
use super::evidence::{Trouble, with_victims};
use crate::Certainty;
use crate::evidence::launch_path;
use crate::failure::was_ended;
use crate::findings::{Finding, Launch, Severity};
use crate::graph::ImageId;
use crate::group::grouped;
use crate::words::{duration, seconds, text};

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    // Whoever was to write it may have failed, which is then the cause.
    let has_other_failure = |poll: &Poll| {
        let is_own = |&failure: &ImageId| was_ended(graph, failure) || graph.leads_to(failure, poll.image);
        !launch.failures.iter().all(is_own)
    };
    let mut polls = polls(graph, &Trouble::new(launch, earlier));
    polls.retain(|poll| !poll.file.exists);
    let files = grouped(polls, |poll| poll.file.path.clone()).into_iter().take(1);
    files.filter(|polls| !has_other_failure(&polls[0])).map(|polls| finding(launch, &polls)).collect()
}

fn finding(launch: &Launch<'_>, polls: &[Poll]) -> Finding {
    let (graph, first) = (launch.graph, &polls[0]);
    let (pollers, path): (Vec<ImageId>, _) =
        (polls.iter().map(|poll| poll.image).collect(), text(&first.file.path));
    let length = duration(seconds(first.length(graph).unwrap_or(0)));
    let is_local =
        graph.has_many_hosts() && ["/tmp/", "/dev/shm/", "/run/"].iter().any(|it| path.starts_with(it));
    let mut images = with_victims(launch, &pollers);
    images.extend(polls.iter().flat_map(|poll| &poll.rounds));
    Finding {
        // A program at rest may look for a file that tells it to stop.
        severity: if launch.failures.is_empty() { Severity::Warning } else { Severity::Error },
        summary: format!(
            "{} waited {length} for the file {path}, which never appeared there",
            graph.group_label(&pollers)
        ),
        certainty: Certainty::Inferred,
        evidence: vec![
            format!("it was missing each time, between sleeps{}", graph.cite(first.image, first.log_line)),
            launch_path(graph, first.image),
        ],
        fix: match is_local {
            true => {
                "each host has its own copy of that folder: keep the file on a file system that all share"
            }
            false => "have the file written under that very name, in a folder that the writer's host shares",
        }
        .to_owned(),
        origin: first.origin(graph),
        ..Finding::cause(graph, "file-awaited", &images)
    }
}
