//! Leaves out what tells nothing about a rank, where many on its host fared alike.
//!
//! `twins` finds those ranks. What they keep is still true, and every sign of trouble stays.

mod twins;

use std::sync::Arc;

use launchers::pmi;
use recording::{
    Address, Awaited, Bytes, Descriptor, Environment, Event, Micros, Pid, ProcessId, Record, Socket,
    SocketCall, SocketId, Tables,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::twins::Rank;
use super::part::{Asking, Contents};
use super::records::repeated;
use crate::net::{address, is_routine_probe};
use crate::stalls::{LONG, names_pmix_server};

/// A hang is looked for among this many of a thread's last waits.
const MOST_LAST_WAITS: usize = 8;

/// Returns the processes that were abridged.
pub fn abridge(contents: &mut Contents, tables: &Tables) -> Vec<ProcessId> {
    let mut is_kept = vec![true; contents.records.len()];
    let twins = twins::find(&contents.records, tables);
    let others = || twins.iter().flat_map(|(_, others)| others);
    others().for_each(|rank| abridge_rank(&mut contents.records, rank, &mut is_kept));
    contents.retain(&is_kept);
    drop_repeated_questions(&mut contents.askings, &twins);
    others().flat_map(|rank| &rank.processes).copied().collect()
}

fn abridge_rank(records: &mut [Record], rank: &Rank<'_>, is_kept: &mut [bool]) {
    let waits = if rank.ended_well { FxHashSet::default() } else { last_waits(records, rank) };
    let sockets = telling_sockets(records, rank, &waits);
    let mut last_message = None;
    for &at in &rank.records {
        is_kept[at] = match &records[at].event {
            Event::Activity(_) => waits.contains(&at),
            Event::Socket(socket) => sockets.contains(&socket.id) && !is_bind_anywhere(socket),
            Event::Message(message) if rank.ended_well && message.kind == pmi::FINALIZE => false,
            Event::Message(message) => last_message.replace(message) != Some(message) || !rank.ended_well,
            _ => true,
        };
    }
    // Without their times or sockets, the graph can share them among ranks.
    for &at in &rank.records {
        match &mut records[at].event {
            Event::Message(message) => Arc::make_mut(message).socket = None,
            Event::State(state) if rank.ended_well => {
                state.descriptors.iter_mut().flatten().for_each(forget_inode);
                records[at].time = None;
            }
            Event::State(_) => {}
            event if repeated(event).is_some() => records[at].time = None,
            _ => {}
        }
    }
}

/// `pipe:[812]` becomes `pipe:`.
fn forget_inode(descriptor: &mut Descriptor) {
    if let Some(kind) =
        ["pipe:", "socket:"].into_iter().find(|kind| descriptor.target.starts_with(kind.as_bytes()))
    {
        descriptor.target = kind.into();
    }
}

/// Those of a rank that ended well, which the first of its twins asked too.
fn drop_repeated_questions(askings: &mut Vec<Asking>, twins: &[(Rank<'_>, Vec<Rank<'_>>)]) {
    let (mut models, mut copies) = (FxHashMap::default(), FxHashMap::default());
    for (set, (model, others)) in twins.iter().enumerate().filter(|(_, (_, others))| !others.is_empty()) {
        models.extend(model.processes.iter().map(|&process| (process, set)));
        let processes = others.iter().filter(|rank| rank.ended_well).flat_map(|rank| &rank.processes);
        copies.extend(processes.map(|&process| (process, set)));
    }
    // Equal names share their memory.
    let key = |set: usize, (name, found): &(Bytes, bool)| (set, name.as_ptr(), *found);
    let of_models = askings.iter().filter_map(|it| Some((*models.get(&it.process)?, &it.questions)));
    let asked: FxHashSet<_> =
        of_models.flat_map(|(set, questions)| questions.iter().map(move |it| key(set, it))).collect();
    for Asking { process, questions, .. } in askings.iter_mut() {
        if let Some(&set) = copies.get(process) {
            *questions = questions.iter().filter(|it| !asked.contains(&key(set, it))).cloned().collect();
        }
    }
    askings.retain(|asking| !asking.questions.is_empty());
}

/// Of each thread, the waits from its last long one on. One that was left out in between would
/// make the one before it seem to last.
fn last_waits(records: &[Record], rank: &Rank<'_>) -> FxHashSet<usize> {
    let mut threads: FxHashMap<(Option<ProcessId>, Option<Pid>), Vec<usize>> = FxHashMap::default();
    for &at in rank.records.iter().filter(|&&at| matches!(records[at].event, Event::Activity(_))) {
        threads.entry((records[at].process, records[at].thread)).or_default().push(at);
    }
    let end = rank.records.last().and_then(|&last| match records[last].event {
        Event::Exit(_) => records[last].time,
        _ => None,
    });
    let mut kept = FxHashSet::default();
    for waits in threads.values() {
        let waits = &waits[waits.len().saturating_sub(MOST_LAST_WAITS)..];
        let start = |at: usize| waits.get(at).map_or(end, |&wait| records[wait].time).unwrap_or(Micros::MAX);
        let long = (0..waits.len()).rfind(|&at| start(at + 1).saturating_sub(start(at)) >= LONG);
        kept.extend(&waits[long.unwrap_or(waits.len() - 1)..]);
    }
    kept
}

/// Those that others may call, that lead to the launcher, or that it still waits on. Once one has
/// failed, all tell something: a later try may have worked.
fn telling_sockets(records: &[Record], rank: &Rank<'_>, waits: &FxHashSet<usize>) -> FxHashSet<SocketId> {
    let is_telling = |socket: &Socket| match rank.has_socket_trouble {
        true => !is_probe(socket),
        false => socket.call == SocketCall::Listen || calls_launcher(socket, rank.environment),
    };
    let mut sockets = FxHashSet::default();
    for at in &rank.records {
        match &records[*at].event {
            Event::Socket(socket) if is_telling(socket) => _ = sockets.insert(socket.id),
            Event::Activity(activity) if waits.contains(at) => {
                if let Awaited::Channels(channels) = &activity.on {
                    sockets.extend(channels.iter().filter_map(|channel| channel.socket));
                }
            }
            _ => {}
        }
    }
    sockets
}

fn has_failed(socket: &Socket) -> bool {
    socket.call == SocketCall::Unanswered
        || socket.error.as_ref().is_some_and(|error| !error.is("EINPROGRESS"))
}

/// One that fails at once in every healthy program.
fn is_probe(socket: &Socket) -> bool {
    socket.call != SocketCall::Unanswered
        && has_failed(socket)
        && socket.peer.as_ref().is_some_and(|peer| is_routine_probe(&address(peer)))
}

fn calls_launcher(socket: &Socket, environment: &Environment) -> bool {
    let is_local = |peer: &&Address| !matches!(peer, Address::Inet(peer) if !peer.ip().is_loopback());
    let peer = socket.peer.as_ref().filter(is_local);
    !has_failed(socket) && peer.is_some_and(|peer| names_pmix_server(environment, peer))
}

/// The listen that follows shows the port.
fn is_bind_anywhere(socket: &Socket) -> bool {
    socket.call == SocketCall::Bind
        && socket.error.is_none()
        && matches!(socket.local, Some(Address::Inet(local)) if local.port() == 0)
}
