//! The folded tree, where the ranks were placed, and the sockets.

use maud::{Markup, html};
use replay::group::grouped;
use replay::overview::Overview;
use replay::placement::Placement;
use replay::sockets::{Socket, State};
use replay::tree::Line;
use replay::words::{hosts, ranks, shortened};

use super::panel::Topic;
use super::rest;
use crate::page::{bytes, command};
use crate::sockets::verb;

const MOST_LINES: usize = 300;
/// Deeper lines are indented no further.
const DEEPEST: usize = 20;
const MOST_PLACEMENTS: usize = 4;
const MOST_HOSTS: usize = 6;
const MOST_SOCKETS: usize = 100;

pub fn processes(overview: &Overview<'_>) -> Markup {
    let lines = &overview.outline;
    html! {
        @if lines.is_empty() { p.intro { "No process was recorded." } } @else {
            div.frame.scroll.tree { (branches(&lines[..lines.len().min(MOST_LINES)])) }
        }
        (rest(lines.len(), MOST_LINES, "line"))
        @for it in overview.placements.iter().take(MOST_PLACEMENTS) { (placement(it)) }
        (sockets(overview))
    }
}

/// Each line with the deeper ones that follow it.
fn branches(lines: &[Line]) -> Markup {
    let depth = |line: &Line| line.depth.min(DEEPEST);
    let top = lines.first().map_or(0, depth);
    html! {
        ul {
            @for branch in lines.chunk_by(|_, next| depth(next) > top) {
                li { (line(&branch[0])) @if branch.len() > 1 { (branches(&branch[1..])) } }
            }
        }
    }
}

fn line(line: &Line) -> Markup {
    let Some((name, arguments)) = line.command.split_first() else {
        return html! { span.faint { (line.remarks.join(", ")) } };
    };
    html! {
        a href=(Topic::Process(&line.id).href()) {
            @if let Some(daemon) = &line.daemon { span.hop { "⇒ " @if !daemon.is_empty() { (daemon) " → " } } }
            @if line.count > 1 { (line.count) " × " }
            @for name in line.earlier.iter().take(6) { (name) " → " }
            b { (shortened(&bytes(name), 60)) } " " (shortened(&command(arguments), 64))
            span.faint { " " (line.id) }
            @for remark in &line.remarks { " " span.tag { (remark) } }
            @if let Some(failure) = &line.failure { " " span.failure { (failure) } }
        }
    }
}

fn placement(placement: &Placement) -> Markup {
    let is_small = placement.hosts.len() <= MOST_HOSTS;
    let alike =
        grouped(&placement.hosts, |host| (is_small.then_some(&host.host), host.granted, host.ranks.len()));
    html! {
        p.remark {
            b { "Placement" }
            span {
                "ranks of " a href=(Topic::Process(&placement.process).href()) { (placement.process) } ": "
                (shortened(&placement.summary, 200))
                @if !placement.complete { " (of the ranks recorded)" }
                @for same in alike.iter().take(MOST_HOSTS) {
                    span.faint {
                        " · " (hosts(same.iter().map(|host| &*host.host))) ": "
                        (ranks(same.iter().flat_map(|host| host.ranks.iter().copied())).unwrap_or("no rank".to_owned()))
                    }
                }
            }
        }
    }
}

/// `connected tcp 127.0.0.1:15003 (pbs_mom 726)`.
pub fn socket(socket: &Socket) -> String {
    let peer = socket.peer_name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let error = socket.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    format!("{} {} {}{peer}{error}", verb(socket.state).1, socket.protocol, socket.address())
}

fn sockets(overview: &Overview<'_>) -> Markup {
    let mut folded = overview.sockets.folded(overview.graph);
    folded.retain(|it| !it.is_routine);
    let lookups = overview.sockets.folded_lookups(overview.graph);
    let has_failed = folded.iter().any(|it| it.first.state == State::Failed);
    html! {
        @if folded.len() + lookups.len() > 0 {
            details.other open[has_failed] {
                summary { "Sockets and name look-ups" }
                div.frame.scroll { table.sockets {
                    @for it in folded.iter().take(MOST_SOCKETS) {
                        tr {
                            th { (it.who) }
                            td.failure[it.first.state == State::Failed] {
                                (socket(it.first))
                                @if it.count > 1 { span.faint { " and " (it.count - 1) " more" } }
                            }
                        }
                    }
                    @for (who, lookup, _) in lookups.iter().take(MOST_SOCKETS) {
                        tr {
                            th { (who) }
                            td { "asked " (lookup.server.as_deref().unwrap_or("a name server")) " for " (bytes(&lookup.name)) }
                        }
                    }
                } }
                (rest(folded.len(), MOST_SOCKETS, "socket"))
                (rest(lookups.len(), MOST_SOCKETS, "look-up"))
            }
        }
    }
}
