//! A process used the terminal from the background, was stopped for it, and never went on.

use launchers::Role;
use recording::{Awaited, Event, Exit, Micros, signal_name};

use super::evidence::{SECOND, head, waits, with_victims};
use crate::Certainty;
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId, Record};
use crate::group::grouped;
use crate::variables::Origins;
use crate::words::{duration, seconds};

/// A shell or `timeout` continues a stopped job only so that it can die.
const DYING: Micros = SECOND / 2;

struct Stop<'a> {
    image: ImageId,
    signal: String,
    record: &'a Record,
    length: Option<Micros>,
    used_terminal: bool,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let stops = graph.images().filter_map(|image| stop(graph, image));
    // The whole process group gets the signal.
    let jobs =
        grouped(stops, |stop| head(graph, graph[head(graph, stop.image)].parent.unwrap_or(stop.image)));
    jobs.iter().filter_map(|stops| finding(launch, stops)).take(MOST_GROUPS).collect()
}

fn signal(record: &Record) -> Option<String> {
    if let Event::Signal { number, .. } = record.event { Some(signal_name(number)) } else { None }
}

fn stop(graph: &Graph, image: ImageId) -> Option<Stop<'_>> {
    if graph.exit(image) == Some(Exit::Code(0)) || graph.successor(image).is_some() {
        return None;
    }
    let own = || graph.records_of(graph.process_of(image)).rev();
    let is_stop = |record: &&Record| signal(record).is_some_and(|name| name.starts_with("SIGTT"));
    let record = own().find(is_stop)?;
    let time = |record: &Record| graph.time(image, record);
    let later = || own().take_while(|record| !is_stop(record));
    let named =
        |names: &[&str]| later().filter(|it| signal(it).is_some_and(|name| names.contains(&&*name))).last();
    let continued = named(&["SIGCONT"]).and_then(time);
    let dying = named(&["SIGTERM", "SIGHUP", "SIGINT"]).and_then(time).or(graph.ended(image));
    let went_on =
        continued.is_some_and(|continued| dying.is_none_or(|dying| dying > continued.saturating_add(DYING)));
    let is_stopped =
        |record: &Record| matches!(&record.event, Event::Activity(it) if it.on == Awaited::Stopped);
    let is_quiet = |record: &Record| matches!(record.event, Event::Signal { .. } | Event::Exit(_));
    let length =
        continued.or(graph.last_seen(image)).zip(time(record)).map(|(end, start)| end.saturating_sub(start));
    let has_lasted = length.is_none_or(|length| length >= SECOND);
    let mut waits = waits(graph, image).skip_while(|(on, _)| **on != Awaited::Stopped).take(4);
    let used_terminal = waits.any(
        |(on, _)| matches!(on, Awaited::Channels(it) if matches!(&it[..], [only] if only.is_terminal())),
    );
    (!went_on && has_lasted && (later().any(is_stopped) || (length.is_none() && later().all(is_quiet))))
        .then(|| Stop { image, signal: signal(record).unwrap_or_default(), record, length, used_terminal })
}

fn finding(launch: &Launch<'_>, stops: &[Stop<'_>]) -> Option<Finding> {
    let graph = launch.graph;
    let stop = stops.iter().rev().max_by_key(|stop| {
        let node = &graph[stop.image];
        (
            stop.used_terminal,
            node.role == Some(Role::Client),
            node.role == Some(Role::Launcher),
            node.children.is_empty(),
        )
    })?;
    let (who, name) = (graph.title(stop.image), graph.name(stop.image));
    let deed = if stop.signal == "SIGTTIN" { "reading from" } else { "setting up or writing to" };
    let has_timeout = graph.ancestry(stop.image).any(|image| graph[image].name() == b"timeout");
    let (why, fix) = match graph[stop.image].role {
        Some(Role::Client) if stop.signal == "SIGTTOU" || graph[stop.image].launcher.is_some() => (
            ", probably to ask a question",
            format!(
                "run {name} to that host once by hand, and settle what it asks; `-o BatchMode=yes` turns the question into an error"
            ),
        ),
        _ if stop.signal == "SIGTTIN" => {
            ("", format!("give {name} no terminal to read: add `</dev/null`, or run it in the foreground"))
        }
        _ => ("", format!("run {name} in the foreground, or keep it off the terminal")),
    };
    let lasted = stop.length.map(|length| format!(" for {}", duration(seconds(length)))).unwrap_or_default();
    let mut evidence = vec![
        format!(
            "it got {}{}, and stayed stopped{lasted}",
            stop.signal,
            graph.cite(stop.image, stop.record.line())
        ),
        launch_path(graph, stop.image),
    ];
    evidence.extend(
        has_timeout.then(|| {
            "`timeout` runs its command in the background, unless it is given --foreground".to_owned()
        }),
    );
    let culprits: Vec<ImageId> = [stop].into_iter().chain(stops).map(|stop| stop.image).collect();
    Some(Finding {
        summary: format!("{who} was stopped for {deed} the terminal from the background{why}"),
        certainty: Certainty::observed_if(stop.used_terminal || stops.len() == 1),
        evidence,
        fix,
        origin: Origins::new(graph).of_launch(stop.image),
        ..Finding::cause(graph, "stopped-by-terminal", &with_victims(launch, &culprits))
    })
}
