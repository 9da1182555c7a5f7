//! A peer was called at an address that does not join the two hosts, although another one does.

use std::net::{IpAddr, Ipv4Addr};

use recording::Interface;

use super::evidence::Trouble;
use super::evidence::dials::{Dial, Dials, images};
use crate::Certainty;
use crate::evidence::quote_with;
use crate::findings::{Finding, Launch};
use crate::graph::{Endpoint, Graph, Side};
use crate::net::inet;

/// What a library says when a call reaches the wrong process.
const MISDELIVERED: [&str; 2] = ["unexpected process identifier", "cannot find a corresponding process"];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, mut dials) = (launch.graph, Dials::new(launch, earlier));
    let misdelivered = misdelivered(graph, &dials, &Trouble::new(launch, earlier));
    dials.failed.extend(misdelivered);
    let is_astray = |dial: &Dial<'_>| {
        let address = dial.to.ip();
        let has_way = dials.working_address(graph, dial).is_some_and(|working| working != address);
        let is_own = dials.has(dial.from_host, address);
        // A refusal from another host shows that the way there is open.
        is_own || (has_way && !dials.has_reached(dial.from_host, address) && !dial.is_refused())
    };
    dials.select(graph, is_astray).iter().map(|alike| finding(launch, &dials, alike)).collect()
}

/// A call to an address that both hosts have is answered at home, if a rank there has the same port.
fn misdelivered<'a>(graph: &'a Graph, dials: &Dials<'a>, trouble: &Trouble<'_>) -> Option<Dial<'a>> {
    let host_of = |end: &Endpoint| graph.process_of(end.image).host;
    let calls = graph.endpoints.iter().filter(|end| end.side == Side::Caller && end.error.is_none());
    let calls = calls.filter_map(|end| Some((end, inet(&end.peer).filter(|to| dials.is_shared(to.ip()))?)));
    calls.filter(|(end, _)| graph[end.image].rank.is_some() && trouble.counts(end.image)).take(64).find_map(
        |(end, to)| {
            let (image, from_host) = (end.image, host_of(end));
            let is_peer = |it: &&Endpoint| {
                host_of(it) != from_host && graph[it.image].launcher == graph[image].launcher
            };
            let listener = dials.listeners.get(&to.port())?.iter().copied().find(is_peer)?;
            let complaint = [Some(image), graph[image].launcher]
                .into_iter()
                .flatten()
                .find_map(|it| quote_with(graph, it, &MISDELIVERED));
            let called_itself = graph.far_end(end).is_some_and(|far| far.image == image);
            let (to_host, listener) = (Some(host_of(listener)), Some(listener));
            (called_itself || complaint.is_some()).then_some(Dial {
                end,
                image,
                to,
                from_host,
                to_host,
                listener,
                is_call_back: false,
                complaint,
            })
        },
    )
}

fn interface(graph: &Graph, host: Option<usize>, address: IpAddr) -> Option<&Interface> {
    graph.hosts[host?].interfaces.iter().find(|interface| interface.address == Some(address))
}

/// `192.0.2.0/24`.
fn network(interface: &Interface) -> Option<String> {
    let IpAddr::V4(address) = interface.address? else { return Some(interface.name.clone()) };
    let mask = u32::MAX.checked_shl(32u32.saturating_sub(interface.prefix.into())).unwrap_or(0);
    Some(format!("{}/{}", Ipv4Addr::from_bits(address.to_bits() & mask), interface.prefix))
}

fn finding(launch: &Launch<'_>, dials: &Dials<'_>, alike: &[&Dial<'_>]) -> Finding {
    let (graph, dial) = (launch.graph, alike[0]);
    let (address, working) = (dial.to.ip(), dials.working_address(graph, dial));
    let named = |address| match interface(graph, dial.to_host, address) {
        Some(interface) => format!("{address} ({})", interface.name),
        None => address.to_string(),
    };
    let is_own = dials.has(dial.from_host, address);
    let why =
        if is_own { "an address that its own host has too" } else { "which cannot be reached from its host" };
    let mut evidence = dial.evidence(graph);
    if dial.end.error.is_none() {
        evidence[0] = format!(
            "the connect to {} was answered on the caller's own host{}",
            dial.to,
            graph.cite(dial.image, graph.log_line_of(dial.end))
        );
    }
    evidence.splice(
        1..1,
        working.map(|working| format!("the two hosts did reach each other at {}", named(working))),
    );
    let good = working.and_then(|working| interface(graph, dial.to_host, working));
    let unknown =
        |what| working.map_or(format!("<the cluster's {what}>"), |it| format!("<the {what} of {it}>"));
    let fix = (dial.advice(graph).interface)
        .replace("{name}", &good.map_or_else(|| unknown("interface"), |it| it.name.clone()))
        .replace("{network}", &good.and_then(network).unwrap_or_else(|| unknown("network")));
    Finding {
        summary: format!(
            "{} called {} at {}, {why}",
            graph.title(dial.image),
            dial.target(graph),
            named(address)
        ),
        // Silence may also be a filter on that network alone.
        certainty: Certainty::observed_if(is_own || dial.end.has_failed()),
        evidence,
        fix,
        ..Finding::cause(graph, "wrong-interface", &images(launch, alike))
    }
}
