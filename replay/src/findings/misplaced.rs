//! A launcher put more ranks on a host than were granted there, while granted slots stayed idle.

use std::cmp::Ordering;

use recording::Exit;

use super::{Finding, Launch, MOST_GROUPS, Severity};
use crate::Certainty;
use crate::evidence::launch_path;
use crate::graph::{Graph, ImageId};
use crate::placement::{HostChoice, HostPlacement, Placement, host_choice, placements};
use crate::variables::{Origins, setter};
use crate::words::{counted, hosts, text};

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let is_uneven = |placement: &Placement| {
        let has = |ordering| placement.hosts.iter().any(|host| excess(host) == Some(ordering));
        match unseen(launch.graph, placement) {
            None => placement.complete && has(Ordering::Greater) && has(Ordering::Less),
            Some((ranks, slots)) => {
                let mut seen = placement.hosts.iter().filter(|host| !host.ranks.is_empty());
                ranks != slots && seen.any(|host| excess(host) == Some(slots.cmp(&ranks)))
            }
        }
    };
    let uneven = placements(launch.graph).into_iter().filter(is_uneven);
    uneven.take(MOST_GROUPS).map(|placement| finding(launch.graph, &placement)).collect()
}

/// How many ranks, and how many granted slots, the hosts that were not recorded had between them.
/// Only a launch that succeeded has started every rank.
fn unseen(graph: &Graph, placement: &Placement) -> Option<(usize, usize)> {
    graph.exit(placement.launcher).filter(|&exit| exit == Exit::Code(0) && !placement.complete)?;
    let (seen, others): (Vec<_>, Vec<_>) = placement.hosts.iter().partition(|host| !host.ranks.is_empty());
    let ranks = (placement.size? as usize).checked_sub(seen.iter().map(|host| host.ranks.len()).sum())?;
    let slots = others.iter().filter_map(|host| host.granted).map(|slots| slots as usize).sum();
    // A host that goes by another name in the grant has no slots here.
    (ranks > 0 && seen.iter().all(|host| host.granted > Some(0))).then_some((ranks, slots))
}

fn excess(host: &HostPlacement) -> Option<Ordering> {
    Some(host.ranks.len().cmp(&(host.granted? as usize)))
}

fn finding(graph: &Graph, placement: &Placement) -> Finding {
    let launcher = placement.launcher;
    let unseen = unseen(graph, placement);
    let known = || placement.hosts.iter().filter(|host| unseen.is_none() || !host.ranks.is_empty());
    let names = hosts(known().map(|host| &*host.host));
    let summary = match unseen {
        None => format!("{} on {names}", placement.summary),
        Some((ranks, slots)) => format!(
            "{names} got {} on {}, which leaves {ranks} on the {slots} of the other hosts",
            counted(known().map(|host| host.ranks.len()).sum(), "rank"),
            counted(
                known().filter_map(|host| host.granted).map(|slots| slots as usize).sum(),
                "granted slot"
            ),
        ),
    };
    let odd = known().filter(|host| excess(host).is_some_and(|it| it.is_ne())).take(4);
    let line = |host: &HostPlacement| {
        format!(
            "{}: {} on {}",
            host.host,
            counted(host.ranks.len(), "rank"),
            counted(host.granted.unwrap_or(0) as usize, "granted slot")
        )
    };
    let mut finding = Finding {
        summary,
        evidence: odd.map(line).chain([launch_path(graph, launcher)]).collect(),
        fix: "drop the launcher's own host and mapping options, so that it follows the grant".to_owned(),
        process: Some(placement.process.clone()),
        next: vec!["tree".into()],
        ..Finding::new(graph, "placement-ignores-grant", Severity::Warning, &[launcher])
    };
    blame_choice(graph, launcher, &mut finding);
    finding
}

/// Adds the option or variable that overrode the grant, and the line that gave it.
pub fn blame_choice(graph: &Graph, launcher: ImageId, finding: &mut Finding) {
    let Some(HostChoice { setting, file }) = host_choice(graph, launcher) else { return };
    let name = graph.name(launcher);
    let hosts = file.map_or("its hosts".to_owned(), |file| format!("the hosts in {}", text(&file)));
    finding.summary += &format!(": {setting} gave {name} {hosts}");
    finding.fix = format!("inside a job, leave {setting} out, so that {name} follows the grant");
    if setting.starts_with('-') {
        finding.origin = Origins::new(graph).of_launch(launcher);
    } else if let Some(origin) = setter(graph, launcher, setting.as_bytes()).map(|setter| setter.origin) {
        finding.summary.extend(origin.location.brief().map(|place| format!(", set at {place}")));
        finding.certainty =
            Certainty::observed_if(origin.is_observed && finding.certainty == Certainty::Observed);
        finding.variables = vec![setting.into()];
        finding.next = vec!["why".into(), setting.into()];
        finding.origin = origin;
    }
}
