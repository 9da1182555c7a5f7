//! A process needed the address of a host, got none, and went no further.

use std::net::IpAddr;

use bstr::ByteSlice;
use launchers::{Role, call_back_host};
use recording::{Event, Exit};
use rustc_hash::FxHashMap;

use super::evidence::dials::ssh_client;
use super::evidence::hosts_file::{HOSTS, ResolverFile, is_unreadable};
use super::evidence::{Setting, Trouble, advice, has_token, host_name, unanswered_clients, with_victims};
use crate::Certainty;
use crate::evidence::{launch_path, quote};
use crate::failure::has_failed;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId, Record};
use crate::group::grouped;
use crate::net::{DNS_PORT, inet};
use crate::words::{hosts, text};

/// How the C library, and programs that do not quote it, say so.
const PHRASES: [&str; 12] = [
    "name or service not known",
    "failure in name resolution",
    "no address associated with",
    "name does not resolve",
    "unable to get host address",
    "could not resolve",
    "unable to resolve",
    "cannot resolve",
    "can't resolve",
    "unknown host",
    "gethostbyname failed",
    "getaddrinfo failed",
];
/// A program that asks this often for one name, and does nothing else, is waiting for it.
const RETRIES: usize = 8;
/// How far the launcher's records are searched for each of its clients.
const MOST_RECORDS: usize = 4096;

struct Miss<'a> {
    image: ImageId,
    name: String,
    /// The host on which it was looked up.
    host: String,
    lookup: Option<&'a Record>,
    said: Option<String>,
    is_call_back: bool,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let requests: FxHashMap<ImageId, String> = unanswered_clients(graph).collect();
    let misses = trouble
        .images()
        .filter(|&image| graph.successor(image).is_none())
        .filter_map(|image| miss(graph, image, requests.get(&image).map(String::as_bytes)));
    // Each host may fail on its own name.
    let alike = grouped(misses, |miss| (miss.name != miss.host).then(|| miss.name.clone()));
    alike.iter().take(4).map(|alike| finding(launch, alike)).collect()
}

fn complaint_in(record: &Record) -> Option<(&[u8], Option<u64>)> {
    let Event::Stderr { text } = &record.event else { return None };
    let is_it = |line: &&[u8]| PHRASES.iter().any(|phrase| line.to_ascii_lowercase().contains_str(phrase));
    Some((text.lines().find(is_it)?.trim(), record.line()))
}

/// `request` is the host that a client asked for.
fn miss<'a>(graph: &'a Graph, image: ImageId, request: Option<&[u8]>) -> Option<Miss<'a>> {
    let node = &graph[image];
    if node.children.iter().any(|&child| graph.hop(child).is_some()) {
        return None;
    }
    let is_progress = |record: &&Record| match &record.event {
        Event::Socket(socket) => inet(&socket.peer).is_some_and(|peer| peer.port() != DNS_PORT),
        event => matches!(event, Event::Spawn(_) | Event::Milestone(recording::Milestone::MpiInitReturned)),
    };
    let last: Vec<&Record> = graph.records(image).rev().take_while(|record| !is_progress(record)).collect();
    let own_words = last.iter().find_map(|record| complaint_in(record));
    let lookups = || {
        last.iter().filter_map(|&record| match &record.event {
            Event::Lookup { name, .. } if !name.ends_with(b".arpa") && !name.starts_with(b"localhost") => {
                Some((&name[..], record))
            }
            _ => None,
        })
    };
    if own_words.is_none() && lookups().next().is_none() && request.is_none() {
        return None;
    }
    let (call_back, own) = (call_back_host(&node.program.argv), host_name(graph, image));
    let speaker = node.launcher.filter(|_| request.is_some() && own_words.is_none()).unwrap_or(image);
    let complaint = match node.role {
        // What a launcher says, it has mostly only passed on.
        Some(Role::Launcher | Role::Proxy) if !node.children.is_empty() => own_words.filter(|(line, _)| {
            lookups().any(|(name, _)| has_token(line, name))
                && graph[image].children.iter().all(|&it| !has_failed(graph, it))
        }),
        _ if speaker == image => own_words,
        _ if has_failed(graph, image) => {
            let mut lines = graph.records(speaker).take(MOST_RECORDS).filter_map(complaint_in);
            lines.find(|(line, _)| call_back.is_some_and(|name| has_token(line, name)))
        }
        _ => None,
    };
    // A resolver also tries the name with each search domain after it.
    let lookup_of = |name: &[u8]| {
        lookups()
            .find(|(asked, _)| asked.strip_prefix(name).is_some_and(|rest| matches!(rest, [] | [b'.', ..])))
    };
    let is_named = |name: &&[u8]| complaint.is_some_and(|(line, _)| has_token(line, name));
    let shortest = lookups().map(|(name, _)| name).take(RETRIES).min_by_key(|name| name.len());
    let given = |name: &&[u8]| Setting::of_host(graph, image, name).is_some() && *name != own.as_bytes();
    let gave_up = matches!(graph.exit(image), Some(Exit::Code(_))) || lookups().count() >= RETRIES;
    let name = None
        .or(request
            .filter(|name| is_named(name) && complaint.is_some_and(|(line, _)| line.starts_with(b"ssh:"))))
        .or(call_back
            .filter(|name| is_named(name) || (request.is_none() && gave_up && lookup_of(name).is_some())))
        .or(lookups().map(|(name, _)| name).find(is_named))
        .or(Some(own.as_bytes()).filter(|name| request.is_none() && is_named(name)))
        .or(shortest.filter(|name| {
            complaint.is_some() || (gave_up && node.role != Some(Role::Launcher) && given(name))
        }))
        .or(node
            .variable("MASTER_ADDR")
            .filter(|name| complaint.is_some() && text(name).parse::<IpAddr>().is_err()))?;
    let is_relayed = request.is_some() && Some(name) == call_back;
    Some(Miss {
        image,
        name: text(name),
        host: request.filter(|_| is_relayed).map_or(own.to_owned(), text),
        lookup: lookup_of(name).map(|(_, record)| record),
        said: complaint.map(|said| quote(graph, speaker, said)),
        is_call_back: Some(name) == call_back,
    })
}

fn finding(launch: &Launch<'_>, alike: &[Miss<'_>]) -> Finding {
    let (graph, first) = (launch.graph, &alike[0]);
    let Miss { image, name, host, .. } = first;
    let (is_here, image) = (host == host_name(graph, *image), *image);
    let launcher = graph[image].launcher.filter(|&launcher| launcher != image);
    let setting = Setting::of_host(graph, image, name.as_bytes());
    let purpose = match (&setting, launcher) {
        (_, Some(launcher)) if first.is_call_back => {
            format!(", the name that {} told it to call back", graph.name(launcher))
        }
        _ if name == host => ", that host's own name".to_owned(),
        (Some(Setting::Argument), Some(launcher)) if graph[image].role.is_some() => {
            format!(", one of the hosts given to {}", graph.name(launcher))
        }
        (Some(setting), _) => format!(", from {}", setting.name()),
        (None, _) => String::new(),
    };
    let hosts_file = ResolverFile::read(graph, image, HOSTS).filter(|_| is_here);
    let is_unreadable = is_here && is_unreadable(graph, image);
    let is_listed = hosts_file.as_ref().map(|file| file.entry(name.as_bytes()).is_some());
    let mut evidence = Vec::from_iter(match is_listed {
        _ if is_unreadable => Some(format!("this user may not read {HOSTS} on {host}")),
        Some(true) => Some(format!("{HOSTS} on {host} has the name, but was not consulted")),
        Some(false) => Some(format!("{HOSTS} on {host} lacks the name")),
        None => None,
    });
    evidence.extend(first.lookup.map(|record| {
        format!("it asked a name server, and no connect followed{}", graph.cite(image, record.line()))
    }));
    evidence.extend(first.said.clone().into_iter().chain([launch_path(graph, image)]));
    let places = hosts(alike.iter().map(|miss| &*miss.host));
    let address = right_address(graph, first);
    let mut fix = match (address, is_listed) {
        _ if is_unreadable => format!("run `chmod 644 {HOSTS}` on {places}"),
        (_, Some(true)) => {
            format!("put `files` first on the `hosts:` line of /etc/nsswitch.conf on {places}")
        }
        (Some(address), _) => format!("add `{address} {name}` to {HOSTS} on {places}"),
        (None, _) => format!("correct the name, or add \"{name}\" to {HOSTS} on {places} or to DNS"),
    };
    if let Some((how, address)) = advice(graph, image).call_back.zip(address).filter(|_| first.is_call_back) {
        fix += &format!(", or {}", how.replace("{address}", &address.to_string()));
    }
    let who = if is_here { graph.title(image) } else { "the proxy".to_owned() };
    let images: Vec<ImageId> = alike.iter().map(|miss| miss.image).collect();
    let is_sure = first.said.as_ref().is_some_and(|said| first.lookup.is_some() || said.contains(name))
        || first.is_call_back;
    Finding {
        summary: format!("on {places}, {who} could not resolve \"{name}\"{purpose}"),
        certainty: Certainty::observed_if(is_sure && is_here),
        evidence,
        fix,
        origin: setting
            .filter(|_| graph[image].role.is_none())
            .map(|it| it.origin(graph, image))
            .unwrap_or_default(),
        ..Finding::cause(graph, "name-unresolved", &with_victims(launch, &images))
    }
}

/// The address that the name should have, if the recordings show it.
fn right_address(graph: &Graph, miss: &Miss<'_>) -> Option<IpAddr> {
    let usable = |address: &IpAddr| address.is_ipv4() && !address.is_loopback();
    let at_launcher =
        graph[miss.image].launcher.and_then(|launcher| ResolverFile::read(graph, launcher, HOSTS));
    let listed = at_launcher.and_then(|file| Some(file.entry(miss.name.as_bytes())?.address)).filter(usable);
    let named = graph.hosts.iter().filter(|host| host.name.as_ref() == Some(&miss.name));
    let only = || match Vec::from_iter(named.flat_map(|host| &host.addresses).copied().filter(usable))[..] {
        [only] => Some(only),
        [] if miss.name == miss.host => Some([127, 0, 0, 1].into()),
        _ => None,
    };
    listed.or(ssh_client(graph, miss.image).filter(|_| miss.is_call_back)).or_else(only)
}
