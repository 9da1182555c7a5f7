//! A launch event by event, and its state at one moment.

use std::collections::{HashMap, HashSet};

use recording::Bytes;
use replay::plan::name_of;
use replay::playback::{Alive, Moment, Playback};
use replay::words::counted;

use crate::page::{BLUE, BOLD, DIM, PLAIN, Page, bytes, command};
use crate::row::Link;

const LONGEST_LINE: usize = 200;

pub fn playback(page: &mut Page, answer: &Playback) {
    let id_width = answer.events.iter().map(|event| event.process.len()).max().unwrap_or(0).min(32);
    for event in &answer.events {
        let time = event.seconds.map_or("-".to_owned(), |seconds| format!("{seconds:.6}"));
        let cited = event.log_line.map(|line| format!("  [log line {line}]")).filter(|_| page.shows_all);
        page.row(&[
            (DIM, &format!("{time:>10}  ")),
            (PLAIN, &format!("{:id_width$}  {:15}  ", event.process, event.program)),
            (BLUE, &format!("{:8} ", event.kind)),
            (PLAIN, &page.clipped(&event.summary, LONGEST_LINE)),
            (DIM, &cited.unwrap_or_default()),
        ])
        .hang_at(3);
    }
    page.blind_spots(&answer.blind_spots);
    page.next(&["view"]);
}

pub fn moment(page: &mut Page, answer: &Moment) {
    let count = counted(answer.processes.len(), "process");
    page.line(&[
        (BOLD, &format!("at {:.6} s: {count} alive", answer.seconds)),
        (PLAIN, &format!(" (the last event is at {:.6} s)", answer.last_event)),
    ]);
    let by_id: HashMap<&str, &Alive> = answer.processes.iter().map(|it| (it.id.as_str(), it)).collect();
    for alive in &answer.processes {
        page.gap();
        doings(page, alive);
        let creator = alive.creator.as_deref().and_then(|id| by_id.get(id)).filter(|_| !page.shows_all);
        environment(page, alive, creator.copied());
    }
    page.blind_spots(&answer.blind_spots);
    page.next(&["view"]);
}

pub(crate) fn doings(page: &mut Page, alive: &Alive) {
    let rank = alive.rank.map(|rank| format!("  [rank {rank}]")).unwrap_or_default();
    let command = if alive.argv.is_empty() { alive.program.clone() } else { command(&alive.argv) };
    page.row(&[
        (BOLD, &alive.id),
        (PLAIN, "  "),
        (PLAIN, &page.clipped(&command, LONGEST_LINE)),
        (DIM, &rank),
    ])
    .hang_at(2)
    .link(Link::Process(alive.id.clone()));
    for doing in &alive.activities {
        let thread = doing.thread.map(|thread| format!("thread {thread} ")).unwrap_or_default();
        let since = format!(", since {:.6} s", doing.since);
        page.line(&[(PLAIN, "  "), (PLAIN, &thread), (BLUE, &doing.summary), (DIM, &since)]);
    }
    if alive.activities.is_empty() {
        page.line(&[(DIM, "  no wait was recorded")]);
    }
}

/// As a change to that of its creator, where that is on the page too.
pub(crate) fn environment(page: &mut Page, alive: &Alive, creator: Option<&Alive>) {
    let Some(entries) = &alive.environment else {
        return page.line(&[(DIM, "  its environment was not captured")]);
    };
    let base = creator.and_then(|creator| Some((&creator.id, creator.environment.as_ref()?)));
    let inherited: HashSet<&Bytes> = base.iter().flat_map(|(_, entries)| *entries).collect();
    let names: HashSet<&[u8]> = entries.iter().map(name_of).collect();
    let lost =
        base.iter().flat_map(|(_, entries)| *entries).map(name_of).filter(|name| !names.contains(name));
    let mut lines: Vec<String> = lost.map(|name| format!("without {}", bytes(&name.into()))).collect();
    lines.extend(entries.iter().filter(|entry| !inherited.contains(entry)).map(bytes));
    let heading = match base {
        Some((id, _)) => format!("  the environment of {id}{}", if lines.is_empty() { "" } else { ", but:" }),
        None => format!("  {}:", counted(entries.len(), "variable")),
    };
    page.line(&[(DIM, &heading)]);
    for line in lines {
        page.line(&[(PLAIN, "    "), (PLAIN, &page.clipped(&line, LONGEST_LINE))]);
    }
}
