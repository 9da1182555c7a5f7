//! A process gave up, or kept trying, because nothing listens where it expects a service.

use bstr::ByteSlice;
use launchers::{Role, call_back_port};
use recording::{Event, Exit, file_name};

use super::evidence::dials::{came_to_nothing, fate};
use super::evidence::{Setting, Trouble, host_name, with_victims};
use crate::Certainty;
use crate::evidence::{launch_path, quote, quote_with};
use crate::findings::{Finding, Launch};
use crate::graph::{Endpoint, Graph, ImageId, Side};
use crate::group::grouped;
use crate::net::{DNS_PORT, inet, is_routine_probe};
use crate::stderr::{has_any, stderr};
use crate::words::{counted, text};

const PHRASES: [&str; 6] = [
    "onnection refused",
    "nable to contact",
    "nable to connect",
    "annot connect",
    "ailed to connect",
    "connect failure",
];
const ABSENCES: [&str; 2] = ["No such file", "onnection refused"];
/// Without a complaint, only this many tries show that the service was needed.
const FEWEST_TRIES: usize = 3;
const DAEMONS: [(u16, &str); 6] = [
    (6444, "sge_qmaster"),
    (6445, "sge_execd"),
    (6817, "slurmctld"),
    (6818, "slurmd"),
    (15001, "pbs_server"),
    (15002, "pbs_mom"),
];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    // After one process has failed, the others find it gone.
    let first = launch.failures.first().copied().filter(|&first| !crate::failure::was_ended(graph, first));
    let is_suspect =
        |image: ImageId| trouble.counts(image) && first.is_none_or(|first| graph.leads_to(first, image));
    let by_socket = first.filter(|&first| is_suspect(first)).and_then(|first| missing_socket(launch, first));
    let by_port = || {
        let calls = graph
            .endpoints
            .iter()
            .filter(|end| end.side == Side::Caller && graph.position(end.image).is_some());
        let calls = calls
            .filter(|end| inet(&end.peer).is_some_and(|to| to.port() != DNS_PORT) && is_suspect(end.image));
        grouped(calls, |end| end.image).iter().take(64).find_map(|calls| closed_port(launch, calls))
    };
    Vec::from_iter(by_socket.or_else(by_port))
}

/// Clients of a local daemon often look for its socket without connecting, so only they can tell.
fn missing_socket(launch: &Launch<'_>, image: ImageId) -> Option<Finding> {
    let graph = launch.graph;
    let is_socket = |path: &&[u8]| {
        path.starts_with(b"/") && file_name(path).contains_str(".sock") && !is_routine_probe(&text(path))
    };
    let absences = stderr(graph, image).filter(|(line, _)| has_any(line, &ABSENCES));
    let (path, line, log_line) = absences.into_iter().find_map(|(line, log_line)| {
        Some((line.split(|byte| b" \"':".contains(byte)).find(is_socket)?, line, log_line))
    })?;
    let is_missing = graph
        .events(image)
        .any(|event| matches!(event, Event::File(file) if *file.path == *path && file.error.is_some()));
    let (service, host) = (text(file_name(path).split_str(".").next()?), host_name(graph, image));
    Some(Finding {
        summary: format!(
            "{} needs the {service} service, and nothing answers at its socket {} on {host}",
            graph.title(image),
            text(path)
        ),
        certainty: Certainty::observed_if(is_missing),
        evidence: vec![quote(graph, image, (line, log_line)), launch_path(graph, image)],
        fix: format!(
            "start {service}'s daemon on {host}; if it runs, have it use that path, or bind the path into the container"
        ),
        ..Finding::cause(graph, "service-down", &with_victims(launch, &[image]))
    })
}

fn closed_port(launch: &Launch<'_>, calls: &[&Endpoint]) -> Option<Finding> {
    let (graph, last) = (launch.graph, *calls.last()?);
    let (image, node, to) = (last.image, &graph[last.image], inet(&last.peer)?);
    let tries = calls
        .iter()
        .rev()
        .take_while(|end| {
            inet(&end.peer).is_some_and(|it| it.port() == to.port()) && came_to_nothing(graph, end)
        })
        .count();
    let is_wiring = node.role == Some(Role::Proxy) || call_back_port(&node.program.argv).is_some();
    if tries == 0
        || !last.error.as_ref()?.is("ECONNREFUSED")
        || is_wiring
        || is_routine_probe(&to.to_string())
        || has_listener(graph, to.port())
    {
        return None;
    }
    let setting = Setting::with(
        graph,
        image,
        to.port().to_string().as_bytes(),
        &["PORT", "ADDR", "ENDPOINT", "SERVER", "LICENSE"],
    );
    let daemon =
        DAEMONS.iter().find(|(port, _)| *port == to.port() && node.role.is_some()).map(|(_, name)| *name);
    let complaint =
        quote_with(graph, image, &PHRASES).filter(|_| matches!(graph.exit(image), Some(Exit::Code(_))));
    // A program at work may keep trying a monitor that it can do without.
    let is_needed = tries >= FEWEST_TRIES && (setting.is_some() || daemon.is_some());
    if complaint.is_none() && !is_needed {
        return None;
    }
    let source = setting.as_ref().map(|it| format!(", from {},", it.name())).unwrap_or_default();
    let tried = format!(
        "{}; the last {}{}",
        counted(tries, "connect"),
        fate(last),
        graph.cite(image, graph.log_line_of(last))
    );
    Some(Finding {
        summary: format!(
            "{} called {}{to}{source} and nothing listens there",
            graph.title(image),
            daemon.map(|it| format!("{it} at ")).unwrap_or_default()
        ),
        certainty: Certainty::observed_if(complaint.is_some()),
        evidence: [Some(tried), complaint, Some(launch_path(graph, image))].into_iter().flatten().collect(),
        fix: format!(
            "start {} on {}, or correct the host and the port",
            daemon.unwrap_or("the server"),
            to.ip()
        ),
        origin: setting.map(|setting| setting.origin(graph, image)).unwrap_or_default(),
        ..Finding::cause(graph, "service-down", &with_victims(launch, &[image]))
    })
}

/// Then it is part of the launch, and its own fate is the cause.
fn has_listener(graph: &Graph, port: u16) -> bool {
    graph
        .endpoints
        .iter()
        .any(|end| end.side == Side::Listener && inet(&end.local).is_some_and(|it| it.port() == port))
}
