//! The launch, drawn like `ps f`.

use replay::blind_spots::BlindSpot;
use replay::group::grouped;
use replay::placement::Placement;
use replay::tree::Line;
use replay::words::{counted, hosts, ranks, some_of};

use crate::page::{BLUE, BOLD, DIM, PLAIN, Page, RED, bytes, command};
use crate::row::Link;

/// Deeper lines are indented no further.
const DEEPEST: usize = 30;
const MOST_LINES: usize = 400;
const MOST_HOST_LINES: usize = 6;

pub fn tree(page: &mut Page, lines: &[Line], placements: &[Placement], blind_spots: &[BlindSpot]) {
    let shown = &lines[..if page.shows_all { lines.len() } else { lines.len().min(MOST_LINES) }];
    let with_ids = lines.iter().enumerate().filter(|(_, line)| !line.id.is_empty());
    let pick = with_ids.max_by_key(|&(at, line)| {
        (line.failure.is_some(), line.failure.is_some() || at < shown.len(), line.depth)
    });
    outline(page, shown);
    if lines.is_empty() {
        page.line(&[(PLAIN, "no process was recorded")]);
    } else if shown.len() < lines.len() {
        page.line(&[(DIM, &format!("and {} (--all)", counted(lines.len() - shown.len(), "more line")))]);
        // The deepest failure must not be among the hidden.
        if let Some((at, _)) = pick.filter(|&(at, _)| at >= shown.len()) {
            outline(page, &lines[at..=at]);
        }
    }
    placements.iter().take(if page.shows_all { usize::MAX } else { 4 }).for_each(|it| placement(page, it));
    page.blind_spots(blind_spots);
    if let Some((_, line)) = pick {
        page.next(&["show", "--process", &line.id]);
    }
}

pub(crate) fn id_width(lines: &[Line]) -> usize {
    lines.iter().map(|line| line.id.chars().count()).max().unwrap_or(0).min(40)
}

/// One row for each line.
pub(crate) fn outline(page: &mut Page, lines: &[Line]) {
    let width = id_width(lines);
    let mut rails: Vec<&str> = Vec::new();
    for line in lines {
        rails.truncate(line.depth.saturating_sub(1).min(DEEPEST));
        let mut branch = rails.concat();
        if line.depth > 0 {
            branch += if line.is_last_child { "└─ " } else { "├─ " };
            rails.push(if line.is_last_child { "   " } else { "│  " });
        }
        let hop = line
            .daemon
            .as_ref()
            .map(|daemon| if daemon.is_empty() { "⇒ ".to_owned() } else { format!("⇒ {daemon} → ") });
        let earlier: String = line.earlier.iter().take(6).map(|name| format!("{name} → ")).collect();
        let times = if line.count > 1 { format!("{} × ", line.count) } else { String::new() };
        let (name, arguments) = line.command.split_at(line.command.len().min(1));
        let arguments = if arguments.is_empty() {
            String::new()
        } else {
            format!(" {}", page.clipped(&command(arguments), 56))
        };
        let remarks = match (line.remarks.join(", "), name) {
            (remarks, []) => format!("({remarks})"),
            (remarks, _) if remarks.is_empty() => remarks,
            (remarks, _) => format!("  [{remarks}]"),
        };
        let (shows_all, under) = (page.shows_all, format!("{:width$}  {}  ", "", rails.concat()));
        let row = page.row(&[
            (DIM, &format!("{:width$}  {branch}", line.id)),
            (BLUE, &hop.unwrap_or_default()),
            (PLAIN, &(times + &earlier)),
            (BOLD, &name.iter().map(bytes).collect::<String>()),
            (PLAIN, &arguments),
            (if name.is_empty() { DIM } else { BLUE }, &remarks),
            (RED, &line.failure.as_ref().map(|failure| format!("  {failure}")).unwrap_or_default()),
        ]);
        (row.hang, row.elastic) = (Some(under), Some(4).filter(|_| !shows_all));
    }
}

pub(crate) fn placement(page: &mut Page, placement: &Placement) {
    page.gap();
    let decided = placement.decided_by.as_ref().zip(placement.host_file.as_ref());
    let decided =
        decided.map(|(setting, file)| format!(", by {setting} ({})", bytes(file))).unwrap_or_default();
    let partial = if placement.complete { "" } else { " (of the ranks recorded)" };
    page.row(&[
        (BOLD, &format!("ranks of {}: ", placement.process)),
        (PLAIN, &placement.summary),
        (PLAIN, &decided),
        (DIM, partial),
    ])
    .link(Link::Process(placement.process.clone()));
    let is_small = page.shows_all || placement.hosts.len() <= MOST_HOST_LINES;
    let alike = grouped(&placement.hosts, |host| (is_small.then_some(&host.host), host.granted, &host.cpus));
    for alike in alike.iter().take(if is_small { usize::MAX } else { MOST_HOST_LINES }) {
        let numbers =
            ranks(alike.iter().flat_map(|host| host.ranks.iter().copied())).unwrap_or("no rank".to_owned());
        let slots = alike[0]
            .granted
            .map(|slots| format!(" on {}", counted(slots as usize, "slot")))
            .unwrap_or_default();
        let mut masks: Vec<&String> = alike[0].cpus.iter().flatten().collect();
        masks.dedup();
        let cpus = if masks.is_empty() { String::new() } else { format!(", CPUs {}", some_of(&masks, 8)) };
        page.line(&[(
            PLAIN,
            &format!("  {}: {numbers}{slots}{cpus}", hosts(alike.iter().map(|host| &*host.host))),
        )]);
    }
}
