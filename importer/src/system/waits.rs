//! Turns a log's times into what each thread waits for.
//!
//! A long call is recorded with its own times. Short ones are sampled: only a call that is under
//! way at a tick of the clock is decoded, and it stands for the time until the next such call.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use recording::{Activity, Awaited, Channel, Direction, Event, Micros, Pid};
use rustc_hash::FxHashMap;

use super::descriptors::Open;
use super::{Process, System};
use crate::order::{Kind, Place};
use crate::syntax::{Blocking, Value};

/// A prime, so that no loop keeps step with it.
const TICK: Micros = 1999;
/// A thread's tick doubles with each so many records, which bounds those of a long run.
const RECORDS_A_DOUBLING: u32 = 1024;
const MOST_DOUBLINGS: u32 = 10;
const MOST_CHANNELS: usize = 16;
const SECOND: Micros = 1_000_000;
const STOP_SIGNALS: std::ops::RangeInclusive<i32> = 19..=22;

#[derive(Default)]
pub struct Waits {
    threads: FxHashMap<Pid, Thread>,
    /// The thread whose call the last line gave whole.
    last_whole: Option<Pid>,
    /// Other threads' lines split calls in this log, so a whole call ended before the next line.
    splits_calls: bool,
    now: Micros,
}

/// The descriptors that each of a process's epoll descriptors watches.
pub type Watched = BTreeMap<(i32, i32), Direction>;

#[derive(Default)]
struct Thread {
    call: Option<Call>,
    text: Vec<u8>,
    /// Where its last call ended.
    free_since: Option<Place>,
    /// What its last record says; none for running.
    recorded: Option<Awaited>,
    last_wait: Option<Awaited>,
    records: u32,
}

#[derive(Clone, Copy)]
struct Call {
    blocking: Blocking,
    place: Place,
    end: Option<Micros>,
    /// Whether the log gives its end, rather than only a time by which it had ended.
    is_timed: bool,
}

impl System {
    /// Notes the time of a line.
    pub(super) fn clock(
        &mut self,
        process: &mut Process,
        place: Place,
        kind: Kind,
        text: &[u8],
    ) -> Option<()> {
        let now = place.time?;
        let (blocking, took, is_whole) = match kind {
            Kind::Began { blocking, took, is_whole } => (Some(blocking), took, is_whole),
            Kind::Signal(number) if STOP_SIGNALS.contains(&number) => (Some(Blocking::Stop), None, false),
            Kind::Resumed | Kind::Signal(_) | Kind::Exit(_) => (None, None, false),
            Kind::Appeared | Kind::Call(_) => return None,
        };
        let waits = &mut self.waits;
        waits.now = waits.now.max(now);
        waits.splits_calls |= kind == Kind::Resumed;
        if let Some(last) = waits.last_whole.take().filter(|&last| waits.splits_calls && last != place.thread)
            && let Some(call) = waits.threads.get_mut(&last).and_then(|thread| thread.call.as_mut())
        {
            call.end.get_or_insert(waits.now);
        }
        waits.last_whole = is_whole.then_some(place.thread);
        let mut thread = std::mem::take(waits.threads.entry(place.thread).or_default());
        self.settle_call(process, &mut thread, now, false);
        if let Some(blocking) = blocking {
            if let Some(free) = thread.free_since.take().filter(|free| thread.ticks(free.time, now)) {
                self.note(process, &mut thread, free, Awaited::Cpu, None);
            }
            match blocking {
                Blocking::EpollControl => _ = watch(&mut process.watched, Value(text)),
                Blocking::Exec => process.watched.clear(),
                _ => {}
            }
            let end = took.map(|took| now.saturating_add(took));
            thread.call = Some(Call { blocking, place, end, is_timed: took.is_some() || !is_whole });
            text.clone_into(&mut thread.text);
        }
        match kind {
            Kind::Exit(_) => _ = self.waits.threads.remove(&place.thread),
            _ => _ = self.waits.threads.insert(place.thread, thread),
        }
        Some(())
    }

    /// Records the calls in which a process's threads are as it ends, or as the log does.
    pub(super) fn end_waits(&mut self, process: &mut Process) {
        let mut ids = Vec::from_iter(process.threads.iter().copied());
        ids.sort_unstable();
        for id in ids {
            if let Some(mut thread) = self.waits.threads.remove(&id) {
                thread.call = thread.call.filter(|call| call.is_timed || call.end.is_some());
                self.settle_call(process, &mut thread, self.waits.now, true);
            }
        }
    }

    pub(super) fn end_all_waits(&mut self) {
        let mut open = Vec::from_iter(self.waits.threads.keys().copied());
        open.sort_unstable();
        for id in open {
            if let Some(process) = self.threads.get(&id).filter(|_| self.waits.threads.contains_key(&id)) {
                self.end_waits(&mut process.clone().borrow_mut());
            }
        }
    }

    fn settle_call(
        &mut self,
        process: &mut Process,
        thread: &mut Thread,
        now: Micros,
        is_last: bool,
    ) -> Option<()> {
        let call = thread.call.take()?;
        let start = call.place.time?;
        let end = call.end.unwrap_or(now).min(now).max(start);
        let length = end - start;
        let free = Place { time: Some(end), ..call.place };
        thread.free_since = Some(free);
        if call.blocking == Blocking::Exec && thread.recorded.is_some() {
            // Whether or not it works, this ends the last wait.
            self.note(process, thread, call.place, Awaited::Cpu, None);
        }
        let is_open = is_last && call.end.is_none();
        // With `-t`, any call may seem to take a second.
        let is_rounding = length == SECOND && start % SECOND == 0;
        if !(is_open || thread.ticks(Some(start), end)) || is_rounding {
            return None;
        }
        let is_long = length >= thread.tick() || is_open;
        let on = match call.blocking {
            Blocking::Restart => thread.last_wait.clone().or(Some(Awaited::Kernel)),
            Blocking::Other if call.is_timed && length >= SECOND / 10 => Some(Awaited::Kernel),
            blocking => self.awaited(process, blocking, Value(&thread.text)),
        };
        if on.is_some() && is_long {
            thread.last_wait.clone_from(&on);
        }
        let sampled = (!is_long || !call.is_timed).then_some(length.max(thread.tick()));
        self.note(process, thread, call.place, on.unwrap_or(Awaited::Cpu), sampled);
        if is_long && !is_open {
            self.note(process, thread, free, Awaited::Cpu, None);
        }
        Some(())
    }

    fn note(
        &mut self,
        process: &Process,
        thread: &mut Thread,
        place: Place,
        on: Awaited,
        sampled: Option<Micros>,
    ) {
        if *thread.recorded.as_ref().unwrap_or(&Awaited::Cpu) == on {
            return;
        }
        thread.recorded = Some(on.clone()).filter(|on| *on != Awaited::Cpu);
        thread.records += 1;
        let before = self.output.place();
        self.output.move_to(place, process.pid);
        self.output.event(Event::Activity(Box::new(Activity { on, sampled })));
        self.output.move_to(before, process.pid);
    }

    /// None for a call that does not wait.
    fn awaited(&mut self, process: &mut Process, blocking: Blocking, text: Value<'_>) -> Option<Awaited> {
        let argument = |index| text.parts().nth(index).map(Value::unnamed).unwrap_or_default();
        let is_instant =
            |index| argument(index).word() == b"0" || argument(index).0.starts_with(b"{tv_sec=0, tv_nsec=0}");
        let file = |path| Awaited::Path { path, is_fifo: false, mount: None };
        let path_of = |fd: Value<'_>| {
            let known =
                process.table.borrow().get(fd.int()?).and_then(|slot| slot.open.borrow().path().cloned());
            known.or_else(|| fd.noted_path())
        };
        let lock = || Awaited::Lock { path: path_of(argument(0)).unwrap_or_default(), holder: None };
        Some(match blocking {
            Blocking::Descriptor(direction) => match path_of(argument(0)) {
                Some(path) if !path.starts_with(b"/dev/") => file(path),
                _ => channels(process, [(argument(0).int()?, direction)]),
            },
            Blocking::Poll if !is_instant(2) => {
                let wanted = argument(0).items().filter_map(|item| {
                    let reads = item.field("events")?.has(("POLLIN", 1));
                    Some((item.field("fd")?.int()?, if reads { Direction::In } else { Direction::Out }))
                });
                channels(process, wanted)
            }
            Blocking::Select if !is_instant(4) => {
                let set = |index, direction| {
                    let words = argument(index).0.strip_prefix(b"[").unwrap_or_default().fields();
                    words.filter_map(move |word| Some((Value(word).int()?, direction)))
                };
                channels(process, set(1, Direction::In).chain(set(2, Direction::Out)))
            }
            Blocking::Epoll if !is_instant(3) => {
                let epoll = argument(0).int()?;
                let watched = process.watched.range((epoll, 0)..=(epoll, i32::MAX));
                let watched = watched.map(|(&(_, fd), &direction)| (fd, direction));
                channels(process, watched.chain([(epoll, Direction::In)]))
            }
            Blocking::Child | Blocking::WaitId if !text.0.contains_str("WNOHANG") => {
                let pid = argument(usize::from(blocking == Blocking::WaitId)).int();
                Awaited::Child { pid: pid.filter(|&pid| pid > 0 && !process.has_inner_pids) }
            }
            Blocking::Sleep => Awaited::Sleep,
            Blocking::Flock if !argument(1).has(("LOCK_NB", 4)) && !argument(1).has(("LOCK_UN", 8)) => lock(),
            Blocking::Fcntl if argument(1).word().contains_str("SETLKW") => lock(),
            Blocking::PathAt if argument(1).0 == b"\"\"" => file(path_of(argument(0))?),
            Blocking::PathAt => file(self.path_at(process, Some(argument(0)), argument(1))?),
            Blocking::Path | Blocking::Exec => file(self.path_at(process, None, argument(0))?),
            Blocking::Futex if argument(1).word().contains_str("WAIT") => Awaited::Thread,
            Blocking::Semaphore => Awaited::Thread,
            Blocking::Signal => Awaited::Signal,
            Blocking::Stop => Awaited::Stopped,
            _ => return None,
        })
    }
}

impl Thread {
    fn tick(&self) -> Micros {
        TICK << (self.records / RECORDS_A_DOUBLING).min(MOST_DOUBLINGS)
    }

    /// Whether the clock ticks between these times.
    fn ticks(&self, from: Option<Micros>, to: Micros) -> bool {
        from.is_some_and(|from| from / self.tick() < to / self.tick())
    }
}

fn channels(process: &Process, wanted: impl IntoIterator<Item = (i32, Direction)>) -> Awaited {
    let table = process.table.borrow();
    let channel = |(fd, direction)| {
        let open = table.get(fd).map(|slot| slot.open.borrow());
        let socket = if let Some(Open::Socket(socket)) = open.as_deref() { Some(socket.id) } else { None };
        let target = open.and_then(|open| open.link()).unwrap_or_default();
        Channel { direction, fd, target, socket, peers: Vec::new() }
    };
    let channels: Vec<Channel> = wanted.into_iter().take(MOST_CHANNELS).map(channel).collect();
    if channels.is_empty() { Awaited::Sleep } else { Awaited::Channels(channels.into()) }
}

fn watch(watched: &mut Watched, text: Value<'_>) -> Option<()> {
    let mut arguments = text.parts().map(Value::unnamed);
    let (epoll, operation, fd) = (arguments.next()?.int()?, arguments.next()?, arguments.next()?.int()?);
    if operation.is(("EPOLL_CTL_DEL", 2)) {
        watched.remove(&(epoll, fd));
    } else {
        let writes = text.field("events").is_some_and(|events| !events.has(("EPOLLIN", 1)));
        watched.insert((epoll, fd), if writes { Direction::Out } else { Direction::In });
    }
    Some(())
}
