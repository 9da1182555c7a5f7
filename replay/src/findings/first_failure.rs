//! A launch failed and no other rule says why: tell what failed first, and its last words.

use recording::{Event, signal_name};

use super::{Finding, Launch, MOST_GROUPS, explained};
use crate::evidence::{aftermath, crash_site, end_of, excerpt, its_complaint, launch_path};
use crate::failure::{crash, is_crash, is_routine_miss, status, was_ended};
use crate::graph::{Graph, ImageId, Record};
use crate::group::grouped;
use crate::net::{address, is_routine_probe};
use crate::stderr::{complaint, is_silent, stderr_and_commands};
use crate::variables::{Origins, losses};
use crate::words::{shortened, some_of, text};

const MOST_STDERR_LINES: usize = 4;
/// What a shell reports of SIGPIPE.
const PIPE_STATUS: i32 = 141;

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let explained = explained(earlier);
    let jobs = grouped(launch.failures.iter().copied(), |&image| {
        (&graph[image].job, graph[image].job.is_none().then_some(graph[image].launcher))
    });
    let open = jobs.iter().filter(|failures| !explained.contains(&failures[0]));
    open.take(MOST_GROUPS).map(|failures| finding(graph, failures)).collect()
}

fn finding(graph: &Graph, failures: &[ImageId]) -> Finding {
    let first = failures[0];
    let what = |image: ImageId| match &graph[image].error {
        Some(error) => format!("could not be started ({error})"),
        None => end_of(graph, image).unwrap_or_default(),
    };
    // Open MPI's ranks leave their messages to the launcher.
    let teller = graph[first].launcher.filter(|_| is_silent(graph, first) && !was_ended(graph, first));
    let relayed = teller.and_then(|it| Some((it, complaint(graph, it)?.0)));
    let lines: Vec<_> = stderr_and_commands(graph, first).collect();
    let said = its_complaint(graph, first, 120);
    let mut evidence = vec![launch_path(graph, first)];
    for (index, &line) in lines.iter().enumerate() {
        let lead = match index + 1 {
            number if number < MOST_STDERR_LINES || lines.len() <= MOST_STDERR_LINES => "stderr".to_owned(),
            number if number == lines.len() => format!("stderr, last of {number} lines"),
            _ => continue,
        };
        evidence.push(format!("{lead}: {}", excerpt(graph, first, line)));
    }
    evidence.extend(crash(graph, first).and_then(|(_, details)| details).map(crash_site));
    evidence.extend(
        relayed.map(|(it, line)| format!("{} said: {}", graph.name(it), shortened(&text(line), 200))),
    );
    evidence.extend(last_failed_calls(graph, first));
    let exit_line = graph.records_of(graph.process_of(first)).next_back().and_then(|record| record.line());
    evidence.extend(exit_line.map(|_| format!("it {}{}", what(first), graph.cite(first, exit_line))));
    let line = Origins::new(graph).of_launch(first).location;
    evidence.extend(line.brief().map(|place| format!("it was started at {place}")));
    let exit = Origins::new(graph).of_exit(first).map(|it| it.location);
    evidence.extend(exit.and_then(|it| {
        Some(format!(
            "it ended in the statement at {}: {}",
            it.brief()?,
            shortened(text(&it.text?).trim(), 120)
        ))
    }));
    evidence.extend(last_command(graph, first));
    evidence.extend(sender(graph, first));
    evidence.extend(removals(graph, first));
    evidence.extend(aftermath(graph, &failures[1..]));
    let is_silent_127 = lines.is_empty()
        && status(graph, first) == Some(127)
        && graph[first].program.shell().is_none()
        && graph[first].role.is_none();
    let has_stack_limit =
        || graph.state(first).limits.iter().flatten().any(|it| it.name == "stack" && it.soft.is_some());
    let fix = match crash(graph, first) {
        Some((signal, None)) if signal_name(signal) == "SIGBUS" => {
            "look for a full /dev/shm or another full file system, and for a program that was overwritten as it ran"
        }
        Some((signal, None)) if signal_name(signal) == "SIGSEGV" && has_stack_limit() => {
            "raise `ulimit -s`, in case its stack overflowed; if that does not help, run it under gdb"
        }
        None if status(graph, first) == Some(PIPE_STATUS) && has_outlived_its_ranks(graph, first) => {
            "its ranks had all exited 0, probably before it could pass on the end of its input; longer runs are spared"
        }
        None if status(graph, first) == Some(PIPE_STATUS) => {
            "it wrote to a pipe or socket whose reader had gone: look at what was to read it"
        }
        None if is_silent_127 => {
            "the loader exits so when a symbol is missing: record again with LD_BIND_NOW=1 to see its words"
        }
        Some(_) => {
            "the program itself went wrong: run it under gdb, or build it with `-g -fsanitize=address`"
        }
        None if was_ended(graph, first) && said.is_empty() => {
            "something else ended it: look for a time limit, a memory limit or an interrupt"
        }
        None => "trace knows no cause for this failure; start from what this process said and tried last",
    };
    Finding {
        summary: format!("{} {}{said}", graph.title(first), what(first)),
        evidence,
        fix: fix.to_owned(),
        is_cause: false,
        ..Finding::cause(graph, "launch-failed", &[first])
    }
}

fn last_failed_calls(graph: &Graph, image: ImageId) -> Vec<String> {
    let call = |record: &Record| match &record.event {
        // A search of PATH fails in every folder but the right one.
        Event::Exec(_) if graph[image].error.is_none() && !graph[image].children.is_empty() => None,
        Event::Exec(exec) => Some(format!("exec {}: {}", text(&exec.program.path), exec.error.as_ref()?)),
        Event::OpenFailed { path, error } => {
            (!is_routine_miss(path) || !error.is("ENOENT")).then(|| format!("open {}: {error}", text(path)))
        }
        // Only `errno` as it spoke, which its words say better.
        Event::CallFailed(failed) if failed.call.is_empty() && failed.error.is("ENOENT") => None,
        Event::CallFailed(failed) => {
            let name = if failed.call.is_empty() { "a call" } else { &failed.call };
            let path = failed.path.as_ref().map(|path| format!(" {}", text(path))).unwrap_or_default();
            Some(format!("{name}{path}: {}", failed.error))
        }
        Event::Lookup { name, .. } => Some(format!("asked a name server for {}", text(name))),
        Event::Socket(socket) => {
            let error =
                socket.error.as_ref().filter(|error| !error.is("EINPROGRESS") && !error.is("EAGAIN"))?;
            let (verb, end) =
                if socket.peer.is_some() { ("connect", &socket.peer) } else { ("bind", &socket.local) };
            let end = address(end.as_ref()?);
            (!is_routine_probe(&end)).then(|| format!("{verb} {end}: {error}"))
        }
        _ => None,
    };
    // What a crash handler or an error message looks up afterwards explains nothing.
    let has_crashed = crash(graph, image).is_some();
    let is_fault = |record: &Record| matches!(record.event, Event::Signal { number, .. } if is_crash(number));
    let before_crash = graph.records(image).take_while(|record| !has_crashed || !is_fault(record));
    let mut calls: Vec<_> = before_crash.filter_map(|record| Some((call(record)?, record.line()))).collect();
    calls.dedup_by(|a, b| a.0 == b.0);
    let last = calls.iter().rev().zip(["last failed call", "before that", "before that"]);
    last.map(|((call, line), when)| format!("{when}: {}{}", shortened(call, 200), graph.cite(image, *line)))
        .collect()
}

fn has_outlived_its_ranks(graph: &Graph, launcher: ImageId) -> bool {
    let mut ranks = graph.below(launcher).filter(|&it| graph[it].rank.is_some()).peekable();
    graph[launcher].launcher == Some(launcher)
        && ranks.peek().is_some()
        && ranks.all(|it| status(graph, it) == Some(0))
}

/// How far a script came.
fn last_command(graph: &Graph, shell: ImageId) -> Option<String> {
    let &last = graph[shell].program.shell().and(graph[shell].children.last())?;
    let place = Origins::new(graph).of_launch(last).location.brief()?;
    Some(format!("the last program that it started was {}, at {place}", graph.name(last)))
}

/// Who sent the signal that ended it. Nobody sees who sends SIGKILL.
fn sender(graph: &Graph, image: ImageId) -> Option<String> {
    let own = graph.process_of(image);
    let (number, pid) = graph.events(image).rev().find_map(|event| match *event {
        Event::Signal { number, sender } if signal_name(number) != "SIGCONT" => {
            Some((number, sender.filter(|&pid| pid != own.pid && pid != 0)?))
        }
        _ => None,
    })?;
    let mut known = graph.images().rev().filter(|&it| graph.process_of(it).input == own.input);
    let name = known
        .find(|&it| graph.process_of(it).pid == pid)
        .map_or(format!("process {pid}"), |it| graph.label(it));
    Some(format!("{name} sent it {}", signal_name(number)))
}

/// Not known to matter, but the first thing that an expert would check.
fn removals(graph: &Graph, image: ImageId) -> Option<String> {
    let mut losses = losses(graph, image);
    losses.retain(|loss| {
        loss.is_absent && graph.hop(loss.at).is_none() && !launchers::is_owned(loss.difference.name)
    });
    let last = losses.last()?;
    let origin = Origins::new(graph).of_losses(std::slice::from_ref(last)).pop()?;
    let names: Vec<String> = losses.iter().rev().map(|loss| text(loss.difference.name)).collect();
    let place = origin.location.brief().or(origin.means).map(|place| format!(" ({} by {place})", names[0]));
    Some(format!(
        "removed on its path, but not seen to be needed: {}{}",
        some_of(&names, 4),
        place.unwrap_or_default()
    ))
}
