//! The address is right and other connections to it work, yet this one is dropped or rejected.

use launchers::{NetworkAdvice, Role, call_back_port};
use recording::{Exit, Milestone};
use rustc_hash::FxHashMap;

use super::evidence::dials::{Dial, Dials, images};
use super::evidence::{SECOND, Trouble, advice, host_name, unanswered_clients, with_victims};
use crate::Certainty;
use crate::evidence::quote_with;
use crate::findings::{Finding, Launch, Severity};
use crate::graph::{ImageId, Side};
use crate::net::{DNS_PORT, inet};
use crate::words::{counted, hosts};

/// With only the launcher's side recorded, a slow login looks the same for a while.
const PATIENCE: u64 = 5 * SECOND;
/// What ssh passes on from a proxy that could not call back.
const RELAYED: [&str; 3] =
    ["Connection timed out", "No route to host", "unable to complete a TCP connection"];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, dials) = (launch.graph, Dials::new(launch, earlier));
    let is_filtered = |dial: &Dial<'_>| {
        // A listener that is late refuses too, and so does one that has closed its socket.
        let was_awaited =
            dial.listener.is_some_and(|it| graph.time_of(it) < graph.time_of(dial.end)) && dial.is_call_back;
        (dials.has_reached(dial.from_host, dial.to.ip()) || dial.listener.is_some())
            && !dial.to.ip().is_loopback()
            && (!dial.is_refused() || was_awaited)
    };
    let seen: Vec<Finding> =
        dials.select(graph, is_filtered).iter().map(|alike| blocked(launch, &dials, alike)).collect();
    if seen.is_empty() {
        Vec::from_iter(never_called_back(launch, &Trouble::new(launch, earlier)))
    } else {
        seen
    }
}

fn fix(advice: NetworkAdvice, host: &str) -> String {
    format!(
        "let {host} accept TCP from the job's other hosts; or open a range of ports there, and {}",
        advice.ports
    )
}

fn blocked(launch: &Launch<'_>, dials: &Dials<'_>, alike: &[&Dial<'_>]) -> Finding {
    let (graph, dial) = (launch.graph, alike[0]);
    let host =
        dial.to_host.and_then(|host| graph.hosts[host].name.clone()).unwrap_or(dial.to.ip().to_string());
    let has_way = dials.has_reached(dial.from_host, dial.to.ip());
    let mut evidence = dial.evidence(graph);
    evidence.splice(
        1..1,
        has_way.then(|| {
            format!("other connections between the two hosts work with that same address, {}", dial.to.ip())
        }),
    );
    let images = images(launch, alike);
    Finding {
        summary: format!(
            "{} could not connect to {} at {}: {} a firewall on {host}, or on the way there, blocks the port",
            graph.title(dial.image),
            dial.target(graph),
            dial.to,
            if has_way && dial.listener.is_some() { "probably" } else { "possibly" },
        ),
        certainty: Certainty::Inferred,
        evidence,
        fix: fix(dial.advice(graph), &host),
        ..Finding::cause(graph, "firewall", &images)
    }
}

/// Only the launcher's side was recorded: ssh got through, and no call came back from that host.
fn never_called_back(launch: &Launch<'_>, trouble: &Trouble<'_>) -> Option<Finding> {
    let graph = launch.graph;
    let mut sent: Vec<_> = unanswered_clients(graph).filter(|&(client, _)| trouble.counts(client)).collect();
    sent.retain(|&(client, _)| call_back_port(&graph[client].program.argv).is_some());
    let launcher = graph[sent.first()?.0].launcher.filter(|&it| graph[it].role == Some(Role::Launcher))?;
    let port = call_back_port(&graph[sent[0].0].program.argv)?;
    let ends = |side| graph.endpoints.iter().filter(move |end| end.side == side && end.error.is_none());
    let accepted = ends(Side::Accepted).filter(|end| end.image == launcher).filter_map(|end| inet(&end.peer));
    if accepted.into_iter().any(|peer| !peer.ip().is_loopback()) {
        return None;
    }
    let logins: FxHashMap<_, _> =
        ends(Side::Caller).filter_map(|end| Some((end.image, inet(&end.peer)?))).collect();
    sent.retain(|(client, _)| {
        logins.get(client).is_some_and(|to| !to.ip().is_loopback() && to.port() != DNS_PORT)
    });
    let &(client, _) = sent.first()?;
    let relayed = quote_with(graph, client, &RELAYED).or_else(|| quote_with(graph, launcher, &RELAYED));
    let waited = graph.last_seen(client)?.saturating_sub(graph.began(client)?);
    let is_silent = !matches!(graph.exit(client), Some(Exit::Code(..255)));
    let has_begun = |image: ImageId| {
        graph.exit(image) == Some(Exit::Code(0)) || graph.has_reached(image, Milestone::MpiInitReturned)
    };
    let has_ranks_begun =
        graph.ranks().any(|rank| graph[rank.start].launcher == Some(launcher) && has_begun(rank.application));
    if relayed.is_none() && (waited < PATIENCE || !is_silent || has_ranks_begun) {
        return None;
    }
    let (host, far) = (host_name(graph, launcher), hosts(sent.iter().map(|(_, host)| &**host)));
    let silence = format!(
        "ssh to {} connected, and nothing came back in {}",
        far,
        counted((waited / SECOND) as usize, "second")
    );
    let doubt = "the far side was not recorded: a wrong address, or a login that hangs, would look the same"
        .to_owned();
    let clients: Vec<ImageId> = sent.iter().map(|(client, _)| *client).collect();
    Some(Finding {
        severity: if launch.failures.is_empty() { Severity::Warning } else { Severity::Error },
        summary: format!(
            "{} listened on port {port}, but its proxy on {far} never called back: possibly a firewall on {host} blocks the port",
            graph.label(launcher)
        ),
        certainty: Certainty::Inferred,
        evidence: vec![relayed.unwrap_or(silence), doubt],
        fix: format!("record with --remote to be sure; if so, {}", fix(advice(graph, launcher), host)),
        ..Finding::cause(graph, "firewall", &with_victims(launch, &clients))
    })
}
