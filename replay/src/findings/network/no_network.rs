//! A launcher or rank runs where not even the loopback interface is up.

use super::evidence::dials::{came_to_nothing, fate};
use super::evidence::{Trouble, host_name, with_victims};
use crate::Certainty;
use crate::evidence::{launch_path, quote_with};
use crate::failure::was_ended;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::net::inet;

const NO_INTERFACES: [&str; 1] = ["unable to find network interfaces"];
/// These have other causes too.
const UNREACHABLE: [&str; 3] =
    ["No network interfaces", "etwork is unreachable", "annot assign requested address"];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let first = launch.failures.first().copied().filter(|&image| trouble.counts(image));
    // It may have entered a network namespace that was not looked into.
    let complaint = first.and_then(|image| {
        let vague = || quote_with(graph, image, &UNREACHABLE).filter(|_| lacks_loopback(graph, image));
        Some((image, quote_with(graph, image, &NO_INTERFACES).or_else(vague)?))
    });
    // With its address still in place, a loopback that is down swallows connects.
    let stuck = || {
        graph.endpoints.iter().filter(|end| graph.position(end.image).is_some()).find_map(|end| {
            let to = inet(&end.peer).filter(|to| to.ip().is_loopback() && !end.has_failed())?;
            let is_stuck = came_to_nothing(graph, end)
                && (graph.exit(end.image).is_none() || was_ended(graph, end.image));
            (is_stuck && trouble.counts(end.image) && lacks_loopback(graph, end.image))
                .then(|| (end.image, format!("its connect to {to} {}", fate(end))))
        })
    };
    let finding = |(image, sign): (ImageId, String)| Finding {
        summary: format!(
            "{} has no network on {}: not even the loopback interface is up there",
            graph.title(image),
            host_name(graph, image)
        ),
        certainty: Certainty::observed_if(lacks_loopback(graph, image)),
        evidence: vec![sign, launch_path(graph, image)],
        fix: "run `ip link set lo up` there, or give the container a network".to_owned(),
        ..Finding::cause(graph, "no-network", &with_victims(launch, &[image]))
    };
    Vec::from_iter(complaint.or_else(stuck).map(finding))
}

fn lacks_loopback(graph: &Graph, image: ImageId) -> bool {
    let interfaces = &graph.hosts[graph.process_of(image).host].interfaces;
    !interfaces.is_empty()
        && !interfaces.iter().any(|it| !it.is_down && it.address.is_some_and(|ip| ip.is_loopback()))
}
