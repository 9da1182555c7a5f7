//! The ptrace loop. It runs on one thread, which owns the tracees: when it ends, so does the trace.

mod attach;
mod daemons;
mod family;
mod letting_go;
mod rest;
mod snapshot;
mod timers;

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use recording::{EndReason, Pid};
use rustc_hash::FxHashMap;

use self::daemons::Daemon;
use self::rest::Rest;
use self::timers::{TICK, Timers};
use crate::arch::Registers;
use crate::features::Features;
use crate::inspect::cgroups::MemoryKills;
use crate::notice::Notifier;
use crate::output::Queue;
use crate::sampler::{Copies, News, Sampler};
use crate::sys::process;
use crate::sys::ptrace::{self, Request, Status};
use crate::tracee::{Next, Process, RESUME, Rewriter, Shared, Task, Tracee};

/// The kernel reports the first ready tracee in its list, so busy ones would starve the rest.
/// After this many stops, all that are ready get a turn.
const STOPS_PER_ROUND: u32 = 64;
const PATROLLED_PER_TICK: usize = 32;
const LONGEST_LAST_WRITE: Duration = Duration::from_millis(500);
const SHORTEST_CLOCK_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_CLOCK_INTERVAL: Duration = Duration::from_secs(60);

#[derive(PartialEq)]
enum Mode {
    Tracing,
    /// For a snapshot: nothing is seized or armed.
    Looking,
}

pub struct Engine {
    mode: Mode,
    tasks: FxHashMap<Pid, Task>,
    processes: FxHashMap<Pid, Process>,
    shared: Shared,
    notifier: Notifier,
    timers: Timers,
    /// Tasks that reported before their creator did.
    early: FxHashMap<Pid, (Status, Instant)>,
    /// Debuggers that wait, each for a thread, since when.
    handovers: Vec<(Pid, Pid, Instant)>,
    /// Running threads that are to be stepped, and so must be interrupted.
    to_interrupt: Vec<Pid>,
    to_patrol: Vec<Pid>,
    rest: Rest,
    /// The command that we started, whose exit ends the recording.
    command: Option<Pid>,
    daemons: Vec<Daemon>,
    /// The name of the daemon to follow, and when we last looked for it.
    followed_name: Option<(String, Instant)>,
    own_pid_namespace: Option<Vec<u8>>,
    last_tick: Instant,
    last_clock: Instant,
    end: Option<EndReason>,
}

impl Engine {
    /// Call it on the thread that will run the engine.
    pub fn new(
        features: Features,
        mut queue: Queue,
        notifier: Notifier,
        shows_progress: bool,
        rewriter: Option<Rewriter>,
    ) -> nix::Result<Self> {
        queue.push_clock();
        let copies = Copies { memory: features.copies_memory, descriptors: features.copies_descriptors };
        let sampler = Sampler::start(queue.clone(), copies, shows_progress.then(|| notifier.clone()));
        Ok(Self {
            mode: Mode::Tracing,
            tasks: FxHashMap::default(),
            processes: FxHashMap::default(),
            shared: Shared {
                features,
                queue,
                errands: Default::default(),
                binaries: Default::default(),
                mounts: Default::default(),
                sampler,
                probes: Default::default(),
                losses: Default::default(),
                listeners: Default::default(),
                port_search: None,
                loans: Default::default(),
                examinations: Default::default(),
                memory_kills: MemoryKills::from_now(),
                last_environment: Default::default(),
                rewriter,
                meddling: Default::default(),
                alarms: Default::default(),
                last_serial: 0,
                last_start: Instant::now(),
            },
            notifier,
            timers: Timers::start()?,
            early: FxHashMap::default(),
            handovers: Vec::new(),
            to_interrupt: Vec::new(),
            to_patrol: Vec::new(),
            rest: Rest::after(0),
            command: None,
            daemons: Vec::new(),
            followed_name: None,
            own_pid_namespace: crate::inspect::proc_link(std::process::id() as Pid, "ns/pid"),
            last_tick: Instant::now(),
            last_clock: Instant::now(),
            end: None,
        })
    }

    pub fn meddle(&mut self, meddling: crate::tracee::Meddling) {
        self.shared.meddling = meddling;
    }

    /// Serves the tracees until the recording is over, and readies them for the thread's end.
    pub fn run(mut self, duration: Option<Duration>) -> EndReason {
        if self.mode == Mode::Looking {
            return self.finish_snapshot();
        }
        let deadline = duration.and_then(|duration| Instant::now().checked_add(duration));
        for stops in (0..STOPS_PER_ROUND).cycle() {
            match self.wait(true) {
                Ok(Some((tid, status))) => self.serve(tid, status),
                Err(Errno::ECHILD) if self.followed_name.is_some() => std::thread::sleep(TICK),
                Err(Errno::ECHILD) => self.end = Some(EndReason::Finished),
                _ => {}
            }
            if stops == 0 && self.end.is_none() {
                self.serve_all_ready();
            }
            self.tick();
            if self.shared.queue.is_closed() {
                self.end = Some(EndReason::Trouble);
            } else if process::is_asked_to_stop()
                || deadline.is_some_and(|deadline| self.last_tick >= deadline)
            {
                self.end.get_or_insert(EndReason::Stopped);
            }
            if self.end.is_some() {
                break;
            }
        }
        if self.end == Some(EndReason::Finished) && self.tasks.is_empty() && self.command.is_none() {
            // A scheduler kills all that is left of a job, us too, once it hears that the task has ended.
            self.shared.queue.end(EndReason::Finished, None);
            self.shared.queue.await_close(LONGEST_LAST_WRITE);
        } else {
            self.silence_bells();
        }
        self.end.unwrap_or(EndReason::Trouble)
    }

    fn wait(&mut self, block: bool) -> nix::Result<Option<(Pid, Status)>> {
        let peeks = self.shared.features.peeks_at_stops;
        let report = if peeks { ptrace::peek(block) } else { ptrace::collect(-1, block) }?;
        if let Some((tid, Status::Ended(exit))) = report
            && let Some(mut tracee) = self.tracee(tid)
        {
            tracee.before_collection(exit);
        }
        if !peeks {
            return Ok(report);
        }
        // The kernel frees an ended task, and accepts requests after an exec, only once the
        // report is taken.
        match report {
            // Left for the thread's end to release: see `run`.
            Some((tid, status @ Status::Ended(_))) if self.is_last_attached(tid) => Ok(Some((tid, status))),
            Some((tid, Status::Ended(_) | Status::Exec)) => ptrace::collect(tid, false),
            report => Ok(report),
        }
    }

    fn is_last_attached(&self, tid: Pid) -> bool {
        let is_last = self.tasks.len() == 1 && self.tasks.contains_key(&tid) && self.early.is_empty();
        is_last && self.command.is_none() && self.followed_name.is_none()
    }

    /// Takes a report that was only peeked at, so that the task can be left stopped.
    fn hold(&mut self, tid: Pid) -> Option<Status> {
        let collected = self.shared.features.peeks_at_stops.then(|| ptrace::collect(tid, false).ok()?)?;
        collected.map(|(_, status)| status)
    }

    fn serve_all_ready(&mut self) {
        let (mut ready, mut signals) = (Vec::new(), 0..STOPS_PER_ROUND);
        while let Ok(Some((tid, status))) = self.wait(false) {
            match status {
                // Passed on at once: a signal that we had taken would die with us.
                Status::Signal(signal)
                    if !crate::watch::bells::BELL_SIGNALS.contains(&signal) && signals.next().is_some() =>
                {
                    self.serve(tid, status);
                }
                Status::Ended(_) if self.is_last_attached(tid) => {
                    ready.push((tid, status));
                    break;
                }
                Status::Ended(_) | Status::Exec => ready.push((tid, status)),
                _ => ready.push((tid, self.hold(tid).unwrap_or(status))),
            }
            self.timers.feed();
        }
        for (tid, status) in ready {
            self.serve(tid, status);
            self.timers.feed();
        }
    }

    fn serve(&mut self, tid: Pid, status: Status) {
        #[cfg(debug_assertions)]
        crate::faults::inject(tid);
        match status {
            Status::Ended(exit) => return self.on_end(tid, exit),
            Status::Exec => self.take_over_leader(tid),
            Status::Created { is_vfork } => return self.on_creation(tid, is_vfork),
            _ => {}
        }
        let Some(mut tracee) = self.tracee(tid) else { return self.on_stranger(tid, status) };
        if tracee.task.is_newborn {
            tracee.on_first_stop();
        }
        let is_stopped = status == Status::GroupStop;
        if std::mem::replace(&mut tracee.task.is_group_stopped, is_stopped) != is_stopped {
            tracee.shared.sampler.tell(tid, News::Stopped(is_stopped));
        }
        let next = match status {
            Status::Signal(signal) => tracee.on_signal(signal),
            Status::Syscall => tracee.on_step(),
            Status::Exec => tracee.on_exec(),
            Status::Exiting => tracee.on_bash_exit(),
            Status::GroupStop => Next::Listen,
            _ => {
                if let Some(registers) = Registers::of(tid) {
                    tracee.hide_interruption(registers);
                }
                RESUME
            }
        };
        self.go_on(tid, next);
    }

    fn go_on(&mut self, tid: Pid, next: Next) {
        let Some(tracee) = self.tracee(tid) else { return };
        let (pid, is_leaving) = (tracee.task.pid, tracee.process.is_leaving);
        let is_in_call = tracee.task.is_in_call;
        self.replan_if_needed(pid, Some(tid));
        let (request, signal) = match next {
            Next::HandOver(target) => return self.hand_over(tid, target),
            Next::LetGo => return self.let_go(pid, Some((tid, 0))),
            // A detach would fail the wait that it is entering with EINTR. Our end lets go of it instead.
            Next::Resume(signal) if is_leaving && is_in_call && self.end.is_some() => {
                (Request::Continue, signal)
            }
            Next::Resume(signal) if is_leaving => return self.detach(tid, signal),
            Next::Listen if is_leaving => return self.detach(tid, 0),
            Next::Listen => (Request::Listen, 0),
            Next::Resume(signal) => {
                let Some(mut tracee) = self.tracee(tid) else { return };
                // It has kept the tracepoint until steps could take over.
                if tracee.wants_steps() && tracee.task.bells.uses_tracepoint() {
                    tracee.replan();
                }
                tracee.task.stops_at_calls = tracee.wants_steps();
                tracee.task.is_in_call &= tracee.task.stops_at_calls;
                (if tracee.task.stops_at_calls { Request::Step } else { Request::Continue }, signal)
            }
        };
        // It fails only if the task was killed meanwhile, and then its end is reported next.
        let _ = ptrace::request(request, tid, signal);
        if let Some(mut tracee) = self.tracee(tid) {
            tracee.task.is_interrupted &= matches!(request, Request::Step) && !tracee.task.is_in_call;
            tracee.read_state_ahead();
        }
    }

    /// Applies a changed plan to every thread. Those that run must be stopped to be stepped.
    fn replan_if_needed(&mut self, pid: Pid, stopped: Option<Pid>) {
        let Some(process) = self.processes.get_mut(&pid).filter(|process| process.needs_replan) else {
            return;
        };
        process.needs_replan = false;
        for tid in process.threads.clone() {
            let Some(mut tracee) = self.tracee(tid).filter(|tracee| !tracee.task.is_newborn) else {
                continue;
            };
            tracee.replan();
            if Some(tid) != stopped && tracee.wants_steps() && !tracee.task.stops_at_calls {
                self.to_interrupt.push(tid);
            }
        }
    }

    fn tracee(&mut self, tid: Pid) -> Option<Tracee<'_>> {
        let task = self.tasks.get_mut(&tid)?;
        Some(Tracee { tid, process: self.processes.get_mut(&task.pid)?, task, shared: &mut self.shared })
    }

    /// All that is done by the clock.
    fn tick(&mut self) {
        let now = Instant::now();
        if now - self.last_tick < TICK / 2 {
            return;
        }
        self.last_tick = now;
        self.timers.feed();
        // In a recording that is read early or cut short, these alone show how long a silent hang has lasted.
        let quiet = now - self.shared.last_start;
        if now - self.last_clock > (quiet / 4).clamp(SHORTEST_CLOCK_INTERVAL, LONGEST_CLOCK_INTERVAL) {
            self.last_clock = now;
            self.shared.queue.push_clock();
        }
        self.ring_alarms(now);
        self.patrol();
        for pid in self.shared.sampler.restless() {
            if let Some(mut tracee) = self.tracee(pid) {
                tracee.watch_polling();
            }
            self.replan_if_needed(pid, None);
        }
        self.rest_if_quiet(now);
        self.interrupt_waiting();
        self.adopt_strangers();
        self.finish_handovers();
        self.look_for_daemon();
    }

    fn ring_alarms(&mut self, now: Instant) {
        while let Some(&Reverse((due, pid, serial, alarm))) = self.shared.alarms.peek()
            && due <= now
        {
            self.shared.alarms.pop();
            let process = self.processes.get(&pid).filter(|process| process.serial == serial);
            let thread = process.and_then(|it| it.threads.get(&pid).or(it.threads.iter().next()).copied());
            if let Some(mut tracee) = thread.and_then(|tid| self.tracee(tid)) {
                tracee.on_alarm(alarm);
                self.replan_if_needed(pid, None);
                self.timers.feed();
            }
        }
    }

    fn patrol(&mut self) {
        if self.to_patrol.is_empty() {
            self.to_patrol.extend(self.tasks.keys());
        }
        for tid in self.to_patrol.split_off(self.to_patrol.len().saturating_sub(PATROLLED_PER_TICK)) {
            if let Some(mut tracee) = self.tracee(tid) {
                tracee.patrol();
                let pid = tracee.task.pid;
                self.replan_if_needed(pid, None);
            }
        }
    }
}
