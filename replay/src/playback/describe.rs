//! One record in a few words.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use recording::{
    Activity, Awaited, Bytes, Direction, Environment, Errno, Event, Milestone, Socket, SocketCall,
    SourceKind, State, signal_name,
};

use super::living::Living;
use crate::graph::{ProcessIndex, Record};
use crate::net::address;
use crate::variables::is_routine;
use crate::words::{counted, ending, some_of, text};

const MOST_NAMES: usize = 4;

/// Its kind and what it says; none if it says nothing new. `living` has taken the record already,
/// and `before` is the environment that the process had until then.
pub fn event(
    living: &Living<'_>,
    process: ProcessIndex,
    before: Option<&Environment>,
    record: &Record,
) -> Option<(&'static str, String)> {
    let graph = living.graph;
    let changes = || changes(before?, living.environment(process)?);
    let (kind, summary) = match &record.event {
        Event::Spawn(spawn) => match graph[process].creator {
            _ if spawn.existing => ("spawn", "was already running".to_owned()),
            Some(creator) => ("spawn", format!("forked by {}", graph[creator].id)),
            None => ("spawn", "began".to_owned()),
        },
        Event::Exec(exec) => {
            let command = words([&exec.program.path].into_iter().chain(exec.program.argv.iter().skip(1)));
            let asker =
                living.image(process).filter(|&it| graph.hop(it).is_some()).and_then(|it| graph[it].parent);
            let remarks = [asker.map(|asker| format!("asked for by {}", graph.label(asker))), changes()];
            let remarks: String = remarks.iter().flatten().map(|remark| format!("  [{remark}]")).collect();
            match &exec.error {
                Some(error) => ("exec", format!("{command}: {error}")),
                None => ("exec", command + &remarks),
            }
        }
        Event::Interpreter { argv } => ("script", format!("#!{}", words(argv))),
        Event::State(state) => ("state", self::state(state)?),
        &Event::Exit(exit) => ("exit", ending(exit)),
        Event::Signal { number, sender } => {
            ("signal", signal_name(*number) + &sender.map(|pid| format!(" from {pid}")).unwrap_or_default())
        }
        Event::Source(source) => match (source.kind, source.first_line) {
            (SourceKind::ModuleOutput, _) => ("read", "a module command's output".to_owned()),
            (_, 1) => ("read", text(&source.path)),
            (_, line) => ("read", format!("{}, from line {line}", text(&source.path))),
        },
        Event::ShellChange { name, value, at } => {
            let place =
                at.stack.first().and_then(|it| Some(format!("  [{}:{}]", text(it.file.as_ref()?), it.line)));
            let (name, place) = (text(name), place.unwrap_or_default());
            match value {
                Some(value) => ("set", format!("{name}={}{place}", text(value))),
                None => ("unset", name + &place),
            }
        }
        Event::ShellEnvironment { .. } => ("exports", changes()?),
        Event::Asked { name, found } => ("getenv", text(name) + if *found { "" } else { ": not set" }),
        Event::Stderr { text: said } => ("stderr", text(said.trim_end())),
        Event::OpenFailed { path, error } => ("open", format!("{}: {error}", text(path))),
        Event::CallFailed(failed) => {
            let path = failed.path.as_ref().map(|path| text(path)).unwrap_or_default();
            ("failed", format!("{}: {}", [&failed.call[..], &path].join(" ").trim(), failed.error))
        }
        Event::Search(search) => {
            let hits: Vec<String> = search.hits.iter().map(|hit| text(&hit.path)).collect();
            ("missing", format!("{}  [elsewhere: {}]", text(&search.name), hits.join(" ")))
        }
        Event::Socket(call) => ("socket", socket(call)),
        Event::Lookup { name, server } => (
            "lookup",
            text(name) + &server.as_ref().map(|it| format!(" at {}", address(it))).unwrap_or_default(),
        ),
        Event::PortHeld(held) => {
            let holder =
                held.holder.as_ref().map_or(format!("uid {}", held.uid), |it| format!("pid {}", it.pid));
            ("socket", format!("port {} is held by {holder}", held.port))
        }
        Event::Polled(file) => ("poll", text(&file.path) + if file.exists { "" } else { ": ENOENT" }),
        Event::InputTaken { child, bytes } => ("stdin", format!("its child {child} took {bytes} bytes")),
        Event::Printed { bytes, .. } => ("stdout", format!("{bytes} bytes")),
        Event::Message(message) => {
            let kind = if message.direction == Direction::In { "receive" } else { "send" };
            (kind, format!("{} {}", message.kind, words(&message.argv)).trim_end().to_owned())
        }
        Event::Activity(doing) => {
            let thread = record.thread().map(|thread| format!("  [thread {thread}]")).unwrap_or_default();
            ("activity", activity(doing) + &thread)
        }
        Event::Milestone(Milestone::MpiInitCalled) => ("mpi", "called MPI_Init".to_owned()),
        Event::Milestone(Milestone::MpiInitReturned) => ("mpi", "MPI_Init returned".to_owned()),
        Event::Loaded { files } => ("loaded", counted(files.len(), "file")),
        _ => return None,
    };
    Some((kind, summary))
}

fn words<'a>(words: impl IntoIterator<Item = &'a Bytes>) -> String {
    let word = |word: &Bytes| match text(word) + if word.is_cut() { "…" } else { "" } {
        word if word.is_empty() || word.contains(char::is_whitespace) => format!("'{word}'"),
        word => word,
    };
    words.into_iter().map(word).collect::<Vec<_>>().join(" ")
}

fn changes(before: &Environment, after: &Environment) -> Option<String> {
    if before.is_copy_of(after) || !before.has_all_names() || !after.has_all_names() {
        return None;
    }
    let [before, after]: [BTreeMap<&[u8], &[u8]>; 2] = [before, after].map(|environment| {
        environment.variables().filter(|it| !is_routine(it.name)).map(|it| (it.name, it.value)).collect()
    });
    let lost = before.keys().filter(|&name| !after.contains_key(name));
    let changed = after.keys().filter(|&name| before.get(name).is_some_and(|old| *old != after[name]));
    let set = after.keys().filter(|&name| !before.contains_key(name));
    let parts = [("lost", Vec::from_iter(lost)), ("changed", changed.collect()), ("set", set.collect())];
    let parts = parts.iter().filter(|(_, names)| !names.is_empty()).map(|(verb, names)| {
        format!("{verb} {}", some_of(&names.iter().map(|name| text(name)).collect::<Vec<_>>(), MOST_NAMES))
    });
    Some(parts.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
}

fn state(state: &State) -> Option<String> {
    let parts = [
        state.cwd.as_ref().map(|cwd| format!("in {}", text(cwd))),
        state.ids.as_ref().map(|ids| format!("uid {}", ids.euid)),
        state.umask.map(|umask| format!("umask {umask:04o}")),
        state.affinity.as_ref().map(|cpus| format!("CPUs {cpus}")),
        state.limits.as_ref().map(|limits| {
            let value = |soft: Option<u64>| soft.map_or("unlimited".to_owned(), |soft| soft.to_string());
            match &limits[..] {
                [only] => format!("{} {}", only.name, value(only.soft)),
                all => counted(all.len(), "limit"),
            }
        }),
    ];
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}

fn socket(socket: &Socket) -> String {
    let (verb, end) = match socket.call {
        SocketCall::Bind => ("bind", &socket.local),
        SocketCall::Listen => ("listen on", &socket.local),
        SocketCall::Connect => ("connect to", &socket.peer),
        SocketCall::Connected => ("end of connect to", &socket.peer),
        SocketCall::Unanswered => ("no answer yet from", &socket.peer),
        SocketCall::Accept => ("accept from", &socket.peer),
        SocketCall::Named => ("has", &socket.local),
        SocketCall::Received => ("was passed", &socket.local),
    };
    let error = socket.error.as_ref().map(|error: &Errno| format!(": {error}")).unwrap_or_default();
    format!("{verb} {}{error}", end.as_ref().map_or(format!("socket:[{}]", socket.id.0), address))
}

pub fn activity(activity: &Activity) -> String {
    match &activity.on {
        Awaited::Cpu => "runs".to_owned(),
        Awaited::Channels(channels) => {
            let channels = channels.iter().map(|channel| {
                let verb = if channel.direction == Direction::In { "read" } else { "write" };
                let peer = channel.peers.first().map(|peer| format!(" (pid {})", peer.pid));
                format!("{verb} {}{}", text(&channel.target), peer.unwrap_or_default())
            });
            match &channels.collect::<Vec<_>>()[..] {
                [] => "waits in a poll".to_owned(),
                channels => format!("waits to {}", some_of(channels, MOST_NAMES)),
            }
        }
        Awaited::Child { pid: Some(pid) } => format!("waits for its child {pid}"),
        Awaited::Child { pid: None } => "waits for a child".to_owned(),
        Awaited::Sleep => "sleeps".to_owned(),
        Awaited::Lock { path, holder } => {
            let holder = holder.as_ref().map(|holder| format!(", held by pid {}", holder.pid));
            format!("waits for a lock on {}{}", text(path), holder.unwrap_or_default())
        }
        Awaited::Path { path, .. } => format!("waits on {}", text(path)),
        Awaited::Thread => "waits for another thread".to_owned(),
        Awaited::Signal => "waits for a signal".to_owned(),
        Awaited::Stopped => "is stopped".to_owned(),
        Awaited::Defunct => "has ended, and waits to be collected".to_owned(),
        Awaited::Tracer => "is held by the tracer".to_owned(),
        Awaited::Kernel => "waits in the kernel".to_owned(),
    }
}
