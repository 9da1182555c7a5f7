//! A host's name stands for an address at which other hosts cannot find it: most often a loopback one.

use std::net::IpAddr;

use super::evidence::dials::{Dial, Dials, images};
use super::evidence::hosts_file::{HOSTS, ResolverFile};
use super::evidence::{Setting, advice, host_name};
use crate::Certainty;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::net::inet;
use crate::variables::Origin;
use crate::words::text;

/// The line of a hosts file that gave the address.
struct Mapping {
    reader: ImageId,
    name: String,
    origin: Origin,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, dials) = (launch.graph, Dials::new(launch, earlier));
    let is_astray = |dial: &Dial<'_>| {
        let (address, is_awaited) = (dial.to.ip(), dial.listener.is_some() || dial.is_call_back);
        let is_nobodys = dial
            .to_host
            .is_some_and(|host| !graph.hosts[host].interfaces.is_empty() && !dials.has(host, address));
        is_awaited && (address.is_loopback() || is_nobodys || hidden_listener(dial).is_some())
    };
    dials.select(graph, is_astray).iter().map(|alike| finding(launch, &dials, alike)).collect()
}

/// The loopback address that the listener was bound to, where the caller had the right one.
fn hidden_listener(dial: &Dial<'_>) -> Option<IpAddr> {
    Some(inet(&dial.listener?.local)?.ip()).filter(|bound| bound.is_loopback() && !dial.to.ip().is_loopback())
}

/// The caller looked up a name that it was given, or the listener looked up its own.
fn mapping(graph: &Graph, dial: &Dial<'_>, address: IpAddr) -> Option<Mapping> {
    let far_name = dial.to_host.and_then(|host| graph.hosts[host].name.as_deref());
    let caller = Some(dial.image).filter(|_| address == dial.to.ip());
    caller.into_iter().chain(dial.listener.map(|end| end.image)).find_map(|reader| {
        let file = ResolverFile::read(graph, reader, HOSTS)?;
        let is_wanted = |name: &&[u8]| {
            Some(*name) == far_name.map(str::as_bytes) || Setting::of_host(graph, reader, name).is_some()
        };
        file.entries().filter(|entry| entry.address == address).find_map(|entry| {
            let name = text(entry.names.iter().copied().find(is_wanted)?);
            Some(Mapping { reader, name, origin: file.origin(entry.line) })
        })
    })
}

fn finding(launch: &Launch<'_>, dials: &Dials<'_>, alike: &[&Dial<'_>]) -> Finding {
    let (graph, dial) = (launch.graph, alike[0]);
    let (who, target, hidden) = (graph.title(dial.image), dial.target(graph), hidden_listener(dial));
    let address = hidden.unwrap_or(dial.to.ip());
    let mut summary = match hidden {
        Some(bound) => {
            format!("{who} could not reach {target}, which listens only on the loopback address {bound}")
        }
        None if address.is_loopback() => format!(
            "{who} looked for {target} at the loopback address {address}, which leads to its own host"
        ),
        None => format!("{who} looked for {target} at {address}, which that host does not have"),
    };
    let right = dials.working_address(graph, dial).or(hidden.map(|_| dial.to.ip()));
    let right = right.map_or("that host's address on the cluster's network".to_owned(), |it| it.to_string());
    let mapping = mapping(graph, dial, address);
    // The address itself may have been given, or a name that can mean nothing else.
    let literal = match &mapping {
        Some(Mapping { name, .. }) => Some(name.clone()).filter(|name| name.starts_with("localhost")),
        None => Some(address.to_string()),
    };
    let setting = literal
        .as_ref()
        .and_then(|it| Setting::of_host(graph, dial.image, it.as_bytes()))
        .filter(|_| !dial.is_call_back);
    let is_sure = dial.is_call_back || mapping.is_some() || hidden.is_some() || setting.is_some();
    let (mut fix, origin) = match (mapping, literal, setting) {
        (_, Some(literal), Some(setting)) => {
            summary += &format!(": {} says {literal}", setting.name());
            (format!("give {} {right} instead", setting.name()), setting.origin(graph, dial.image))
        }
        (Some(Mapping { reader, name, origin }), None, _) => {
            let host = host_name(graph, reader);
            summary += &format!(": {HOSTS} on {host} gives \"{name}\" that address");
            (format!("in {HOSTS} on {host}, give \"{name}\" {right} instead"), origin)
        }
        _ => (
            format!(
                "use {right}: correct the name's entry in {HOSTS} or DNS, or the setting that gives {address}"
            ),
            Origin::default(),
        ),
    };
    if let Some(how) = advice(graph, dial.image).call_back.filter(|_| dial.is_call_back && hidden.is_none()) {
        fix += &format!(", or {}", how.replace("{address}", &right));
    }
    let images = images(launch, alike);
    Finding {
        summary,
        certainty: Certainty::observed_if(is_sure),
        evidence: dial.evidence(graph),
        fix,
        origin,
        ..Finding::cause(graph, "wrong-address", &images)
    }
}
