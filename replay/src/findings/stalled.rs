//! A start that hangs, or that one stall makes slow.

use super::network::slow_lookup;
use super::{Finding, Launch, Severity};
use crate::Certainty;
use crate::failure::was_ended;
use crate::graph::ImageId;
use crate::group::distinct_by;
use crate::stalls::{DISPLAY_PROBE, Hang, SLOW_LOOKUP, Stall, start_ups};
use crate::words::duration;

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for start in start_ups(launch.graph) {
        findings.extend(start.hang.map(|hang| (hang.image, hung(launch, hang))));
        let late = start.straggler.map(|it| {
            (it.rank, format!("rank {} was {} later than the others", it.rank, duration(it.seconds)))
        });
        for stall in start.stalls {
            let late = late.clone().filter(|(rank, _)| stall.rank == Some(*rank));
            let image = stall.image;
            findings.extend(slow(launch, stall, late.map(|(_, words)| words)).map(|it| (image, it)));
        }
    }
    let is_told = |finding: &Finding| {
        earlier.iter().any(|it| {
            it.kind == finding.kind && it.images.iter().any(|image| finding.images.first() == Some(image))
        })
    };
    findings.retain(|(_, finding)| !is_told(finding));
    let findings = findings.into_iter().map(|(image, finding)| with_reason(launch, image, finding));
    // One cause may slow down many jobs.
    distinct_by(findings, |finding| (finding.kind, finding.origin.location.clone(), finding.fix.clone()))
}

/// Says why the process waited there at all, where that is known.
fn with_reason(launch: &Launch<'_>, image: ImageId, mut finding: Finding) -> Finding {
    match finding.kind {
        SLOW_LOOKUP => slow_lookup::explain(launch.graph, image, &mut finding),
        DISPLAY_PROBE => finding.summary += ": hwloc, in search of GPUs, took that address for an X display",
        _ => {}
    }
    finding
}

fn hung(launch: &Launch<'_>, hang: Hang) -> Finding {
    let graph = launch.graph;
    // What ending the launch did to its processes explains nothing.
    let is_consequence = |&image: &ImageId| {
        let ended =
            graph.records_of(graph.process_of(image)).next_back().and_then(|last| graph.time(image, last));
        graph[image].job == graph[hang.image].job
            && (was_ended(graph, image) || ended >= Some(hang.during.start))
    };
    let images: Vec<ImageId> =
        launch.failures.iter().copied().filter(is_consequence).chain([hang.image]).collect();
    let is_short = hang.links.len() < 2;
    let links = hang.links.into_iter().filter(|_| !is_short).map(|link| link.summary);
    let severity = if hang.is_certain { Severity::Error } else { Severity::Warning };
    Finding {
        summary: hang.summary,
        certainty: Certainty::observed_if(hang.is_certain),
        evidence: links
            .chain(hang.evidence)
            .chain([format!("this was seen to last {}", duration(hang.seconds))])
            .collect(),
        fix: hang.fix,
        origin: hang.origin,
        process: Some(hang.process),
        ranks: hang.waiting_ranks,
        next: vec!["stalls".into()],
        is_cause: true,
        is_symptom: true,
        ..Finding::new(graph, hang.kind, severity, &images)
    }
}

fn slow(launch: &Launch<'_>, stall: Stall, lateness: Option<String>) -> Option<Finding> {
    let fault = stall.fault?;
    // Somebody lost patience.
    let is_cause =
        !launch.failures.is_empty() && launch.failures.iter().all(|&image| was_ended(launch.graph, image));
    let severity = if fault.is_meant && !is_cause { Severity::Note } else { Severity::Warning };
    Some(Finding {
        summary: stall.summary,
        certainty: Certainty::observed_if(fault.is_certain),
        evidence: fault.evidence.into_iter().chain(lateness).collect(),
        fix: fault.fix.to_owned(),
        origin: stall.origin,
        process: Some(stall.process),
        next: vec!["stalls".into()],
        is_cause,
        is_symptom: true,
        ..Finding::new(launch.graph, fault.kind, severity, &[stall.image])
    })
}
