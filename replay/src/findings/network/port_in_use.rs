//! A process could not bind the port that it needed, and gave up.

use std::net::SocketAddr;

use bstr::ByteSlice;
use recording::{Event, HeldPort, PortUse, SocketCall};

use super::evidence::{Setting, Trouble, host_name, tokens, with_victims};
use crate::Certainty;
use crate::evidence::{launch_path, quote_with};
use crate::findings::{Finding, Launch};
use crate::graph::{Endpoint, Graph, ImageId, Record, Side};
use crate::group::{distinct, grouped};
use crate::net::inet;
use crate::stderr::has_any;
use crate::words::owner;

const PHRASES: [&str; 4] = ["ddress already in use", "EADDRINUSE", "no port to bind", "Address in use"];

const SETTINGS: [&str; 3] = ["PORT", "ADDR", "ENDPOINT"];

struct Clash<'a> {
    image: ImageId,
    /// The first and the last of the binds that were refused in a row.
    first: SocketAddr,
    last: SocketAddr,
    record: &'a Record,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let is_refused = |end: &&Endpoint| end.error.as_ref().is_some_and(|error| error.is("EADDRINUSE"));
    let binders = distinct(graph.endpoints.iter().filter(is_refused).map(|end| end.image));
    let binders = binders.into_iter().filter(|&it| graph.position(it).is_some() && trouble.counts(it));
    let clashes = grouped(binders.filter_map(|image| clash(graph, image)), |clash| clash.first.port());
    if clashes.is_empty() {
        let told = launch
            .failures
            .iter()
            .take(1)
            .filter(|&&it| trouble.counts(it))
            .filter_map(|&it| told_clash(graph, it));
        return told.map(|clash| finding(launch, &[clash])).collect();
    }
    clashes.iter().take(4).map(|alike| finding(launch, alike)).collect()
}

/// Breakpoints may miss the bind. The port is then the one that its complaint names, or MASTER_PORT.
fn told_clash(graph: &Graph, image: ImageId) -> Option<Clash<'_>> {
    let (record, line) = graph.records(image).rev().find_map(|record| {
        let Event::Stderr { text } = &record.event else { return None };
        Some((record, text.lines().find(|line| has_any(line, &PHRASES))?))
    })?;
    let number = |token: &[u8]| token.to_str().ok()?.parse::<u16>().ok();
    let is_given = |token: &&[u8]| {
        number(token) >= Some(1024) && Setting::with(graph, image, token, &SETTINGS).is_some()
    };
    let port = number(tokens(line).find(is_given).or(graph[image].variable("MASTER_PORT"))?)?;
    let address = SocketAddr::from(([0; 4], port));
    graph[image].children.is_empty().then_some(Clash { image, first: address, last: address, record })
}

/// None if it then found a port, became the client of whoever has this one, or went on to other work.
fn clash(graph: &Graph, image: ImageId) -> Option<Clash<'_>> {
    let mut clash: Option<Clash<'_>> = None;
    let mut bound = Vec::new();
    for record in graph.records(image) {
        match &record.event {
            Event::Socket(socket) => match (socket.call, &socket.error, inet(&socket.local)) {
                (SocketCall::Bind | SocketCall::Listen, Some(error), Some(last))
                    if error.is("EADDRINUSE") =>
                {
                    let first = clash.as_ref().map_or(last, |clash| clash.first);
                    // The same port in the other address family.
                    clash =
                        Some(Clash { image, first, last, record }).filter(|_| !bound.contains(&last.port()));
                }
                (SocketCall::Bind, None, Some(local)) => {
                    bound.push(local.port());
                    clash = None;
                }
                (SocketCall::Connect | SocketCall::Connected, None, _) => {
                    clash.take_if(|clash| {
                        inet(&socket.peer).is_some_and(|peer| peer.port() == clash.last.port())
                    });
                }
                _ => {}
            },
            Event::Exec(_) | Event::Milestone(_) => clash = None,
            _ => {}
        }
    }
    let has_quit = |clash: &Clash<'_>| {
        let lived_on = graph
            .ended(image)
            .zip(graph.time(image, clash.record))
            .map(|(end, time)| end.saturating_sub(time));
        crate::failure::has_failed(graph, image)
            && !crate::failure::was_ended(graph, image)
            && lived_on.is_none_or(|it| it < 5 * super::evidence::SECOND)
    };
    clash.filter(|clash| has_quit(clash) || quote_with(graph, image, &PHRASES).is_some())
}

/// The recorded process that had bound the port, and was still there.
fn rival(graph: &Graph, clash: &Clash<'_>) -> Option<ImageId> {
    let (host, time) = (graph.process_of(clash.image).host, graph.time(clash.image, clash.record));
    let has_it = |end: &&Endpoint| {
        matches!(end.side, Side::Listener | Side::Idle)
            && end.error.is_none()
            && end.image != clash.image
            && inet(&end.local).is_some_and(|local| local.port() == clash.first.port())
            && graph.process_of(end.image).host == host
            && graph.ended(end.image).is_none_or(|end| Some(end) > time)
    };
    graph.endpoints.iter().rfind(has_it).map(|end| end.image)
}

fn finding(launch: &Launch<'_>, alike: &[Clash<'_>]) -> Finding {
    let (graph, clash) = (launch.graph, &alike[0]);
    let (image, port) = (clash.image, clash.first.port());
    let held: Option<&HeldPort> = graph.events(image).find_map(|event| match event {
        Event::PortHeld(held) if held.port == port => Some(&**held),
        _ => None,
    });
    let rival = rival(graph, clash);
    let holder = match (rival, held, held.and_then(|held| held.holder.as_ref())) {
        (Some(rival), ..) => graph.title(rival),
        (_, _, Some(holder)) => owner(holder),
        (_, Some(held), _) if held.by == PortUse::Remnant => {
            "a connection that closed within the last minute".to_owned()
        }
        (_, Some(held), _) => format!("a process of uid {}", held.uid),
        _ => "another process".to_owned(),
    };
    let setting = Setting::with(graph, image, port.to_string().as_bytes(), &SETTINGS);
    let source = setting.as_ref().map(|it| format!(", from {},", it.name())).unwrap_or_default();
    let ports = if clash.last.port() == port {
        format!("port {port}")
    } else {
        format!("ports {port}-{}", clash.last.port())
    };
    let is_seen = matches!(clash.record.event, Event::Socket(_));
    let mut evidence =
        Vec::from_iter(is_seen.then(|| {
            format!("bind to {}: EADDRINUSE{}", clash.last, graph.cite(image, clash.record.line()))
        }));
    let ephemeral = held.and_then(|held| held.ephemeral).filter(|(low, high)| (low..=high).contains(&&port));
    evidence.extend(ephemeral.map(|(low, high)| {
        format!(
            "the kernel gives ports {low}-{high} to any outgoing connection, so this can happen now and then"
        )
    }));
    evidence.extend(quote_with(graph, image, &PHRASES).into_iter().chain([launch_path(graph, image)]));
    let choose = format!(
        "{} a free port{}",
        setting.as_ref().map_or("choose".to_owned(), |it| format!("give {}", it.name())),
        ephemeral.map(|(low, _)| format!(" below {low}")).unwrap_or_default()
    );
    let fix = match (rival, held.map(|held| held.by)) {
        (Some(rival), _) if graph[rival].rank.is_some() && graph[rival].launcher == graph[image].launcher => {
            "let only one rank on each host listen there, or give each rank a port of its own".to_owned()
        }
        (_, Some(PortUse::Remnant)) => {
            format!("wait a minute, have the program set SO_REUSEADDR, or {choose}")
        }
        _ => format!("{choose}; or end {holder}, if it is left over from an earlier run"),
    };
    let images: Vec<ImageId> = alike.iter().map(|clash| clash.image).collect();
    Finding {
        summary: format!(
            "{} could not listen on {ports}{source} because {holder} has it on {}",
            graph.group_label(&grouped(images.iter().copied(), |&it| graph[it].name())[0]),
            host_name(graph, image)
        ),
        certainty: Certainty::observed_if(is_seen),
        evidence,
        fix,
        variables: Vec::from_iter(if let Some(Setting::Variable(name)) = setting {
            Some(name.into())
        } else {
            None
        }),
        origin: setting.map(|setting| setting.origin(graph, image)).unwrap_or_default(),
        ..Finding::cause(graph, "port-in-use", &with_victims(launch, &images))
    }
}
