//! Why a name server was asked at all, for a stall that waiting for it caused.

use bstr::ByteSlice;
use recording::Event;

use super::evidence::host_name;
use super::evidence::hosts_file::{HOSTS, ResolverFile, is_unreadable, words};
use crate::findings::Finding;
use crate::graph::{Graph, ImageId};
use crate::net::inet;
use crate::words::text;

const SERVERS: &str = "/etc/resolv.conf";
const ORDER: &str = "/etc/nsswitch.conf";

pub fn explain(graph: &Graph, image: ImageId, finding: &mut Finding) {
    let lookups = graph.events(image).filter_map(|event| match event {
        Event::Lookup { name, server } => Some((name, inet(server))),
        _ => None,
    });
    let named = lookups.filter(|(name, _)| finding.summary.contains(&format!("\"{}\"", text(name))));
    let Some((name, server)) = named.min_by_key(|(name, _)| name.len()) else {
        return;
    };
    let (host, shown) = (host_name(graph, image), text(name));
    let read = |path| ResolverFile::read(graph, image, path);
    if let Some((servers, server)) = read(SERVERS).zip(server) {
        let address = server.ip().to_string();
        let line =
            servers.settings("nameserver").find(|line| words(line).any(|word| word == address.as_bytes()));
        finding.origin = line.map_or(std::mem::take(&mut finding.origin), |line| servers.origin(line));
    }
    let (why, fix) = match read(HOSTS).map(|file| file.entry(name).is_some()) {
        _ if is_unreadable(graph, image) => {
            (format!("this user may not read {HOSTS}"), format!("run `chmod 644 {HOSTS}` on {host}"))
        }
        _ if name.ends_with_str(".arpa") => (
            format!("{HOSTS} has no name for that address"),
            format!("add the address and its name to {HOSTS} on {host}"),
        ),
        Some(false) => (format!("{HOSTS} lacks the name"), format!("add \"{shown}\" to {HOSTS} on {host}")),
        Some(true) => {
            let Some(order) = read(ORDER) else { return };
            let Some(line) = order.settings("hosts:").find(|line| words(line).nth(1) != Some(b"files"))
            else {
                return;
            };
            finding.origin = order.origin(line);
            (
                format!("{ORDER} does not put {HOSTS} first"),
                format!("put `files` first on that line of {ORDER} on {host}"),
            )
        }
        None => return,
    };
    finding.summary += &format!(", asked because {why}");
    finding.fix = format!("{fix}; or list a name server that answers in {SERVERS}");
}
