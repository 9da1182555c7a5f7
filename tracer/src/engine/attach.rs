//! Takes hold of a command that we forked, or of running processes with all their descendants.

use std::collections::VecDeque;
use std::io::Read;
use std::rc::Rc;

use nix::errno::Errno;
use nix::unistd::{getpid, getppid, gettid};
use recording::{Action, Activity, Awaited, Bytes, Event, Exit, Gap, GapKind, Pid, Program, Shell};
use rustc_hash::FxHashSet;

use super::{Engine, Mode};
use crate::arch::Abi;
use crate::features::Trigger;
use crate::inspect::processes::{Family, is_trace};
use crate::inspect::status::Status;
use crate::inspect::{host, proc_link};
use crate::refusal::Refusal;
use crate::sys::ptrace::{self, Request};
use crate::tracee::{Image, Process};

impl Engine {
    /// `pid` is our own fork, which waits to be told to exec.
    pub fn attach_to_command(&mut self, pid: Pid) -> Result<(), Refusal> {
        ptrace::request(Request::Seize, pid, 0).map_err(|error| Refusal::of(pid, error))?;
        self.describe_host();
        self.command = Some(pid);
        self.shared.queue.push(
            Some(pid),
            None,
            Action::Spawn { creator: None, inner_pid: None, existing: false },
        );
        let environment = crate::session::own_environment();
        // Started by a launcher, it may have lost variables on a way that we did not see.
        let is_remote_command =
            environment.get("SSH_CONNECTION").is_some() && environment.get("SSH_TTY").is_none();
        let losses = (is_remote_command || launchers::job_id(&environment).is_some()).into();
        let image = Rc::new(Image { environment: Some(environment), ..Image::default() });
        self.processes.insert(pid, Process { image, losses, ..self.new_root() });
        self.add_thread(pid, pid);
        self.tasks.entry(pid).and_modify(|task| (task.is_newborn, task.is_stepped) = (false, true));
        // From this stop on it is stepped, so that its exec is seen to begin.
        let _ = ptrace::request(Request::Interrupt, pid, 0);
        Ok(())
    }

    /// Attaches to each of `pids` that it can, and tells why not for the rest.
    pub fn attach_to_processes(&mut self, pids: &[Pid]) -> Vec<Result<Pid, Refusal>> {
        self.describe_host();
        let family = Family::scan();
        let mut pids: Vec<Pid> =
            pids.iter().map(|&tid| Status::of(tid).and_then(|it| it.pid("Tgid")).unwrap_or(tid)).collect();
        // Ancestors first, so that a named child hangs under its named parent.
        pids.sort_by_key(|&pid| (family.depth(pid), pid));
        pids.dedup();
        let mut outcomes = Vec::new();
        for pid in pids {
            let is_known = self.processes.contains_key(&pid);
            let outcome = if is_known { Ok(()) } else { self.seize_process(pid, None) };
            outcomes.push(outcome.map(|()| pid).map_err(|error| Refusal::of(pid, error)));
            if outcome.is_ok() && !is_known {
                self.note_daemon(pid);
                self.seize_descendants(pid);
            }
        }
        self.interrupt_waiting();
        outcomes
    }

    fn describe_host(&mut self) {
        if self.shared.last_serial == 0 {
            self.shared.queue.push(None, None, Action::Event(host::ours()));
            self.describe_trigger();
        }
    }

    fn describe_trigger(&mut self) {
        let features = &self.shared.features;
        let remedy = "`trace doctor` says how to allow hardware breakpoints";
        if features.trigger == Trigger::Breakpoint {
            let detail =
                "with four breakpoints a thread, bash's socket calls and a few of other programs' are missed";
            let gap = Gap::new(GapKind::Calls, detail).remedy("record as root, or with --trigger step");
            self.shared.queue.push(None, None, Action::Event(gap.into()));
        }
        let gaps = [
            (GapKind::ShellLines, "without hardware breakpoints, bash's lines are inferred from its scripts"),
            (
                GapKind::Getenv,
                "without hardware breakpoints, the variables that programs asked for are unknown",
            ),
        ];
        for (kind, detail) in gaps.into_iter().filter(|_| !features.breakpoints && self.mode == Mode::Tracing)
        {
            self.shared.queue.push(None, None, Action::Event(Gap::new(kind, detail).remedy(remedy).into()));
        }
    }

    fn new_root(&self) -> Process {
        let uts_namespace = proc_link(getpid().as_raw(), "ns/uts").map(Into::into);
        Process { is_resident: true, uts_namespace, ..Process::default() }
    }

    /// Children that were forked before their parent was seized show only in a later scan.
    fn seize_descendants(&mut self, root: Pid) {
        let mut tried = FxHashSet::from_iter([getpid().as_raw(), getppid().as_raw()]);
        loop {
            let tried_before = tried.len();
            let family = Family::scan();
            let mut parents = VecDeque::from([root]);
            while let Some(parent) = parents.pop_front() {
                for &child in family.children(parent) {
                    if !self.processes.contains_key(&child) && !is_ours(child) && tried.insert(child) {
                        self.seize_child(child, parent);
                    }
                    parents.extend(self.processes.contains_key(&child).then_some(child));
                }
            }
            if tried.len() == tried_before {
                return;
            }
        }
    }

    fn seize_child(&mut self, child: Pid, parent: Pid) {
        let refusal = self.seize_process(child, Some(parent)).err().map(|error| Refusal::of(child, error));
        if refusal.as_ref().is_some_and(Refusal::is_gone) {
            self.describe_defunct(child, parent);
        } else if let Some(refusal) = refusal {
            let gap = Gap::new(GapKind::Untraced, format!("its child was not recorded: {refusal}"));
            self.shared.queue.push(
                self.processes.contains_key(&parent).then_some(parent),
                None,
                Action::Event(gap.into()),
            );
        }
        // Those that we hold already must not wait for the rest.
        self.serve_all_ready();
        self.timers.feed();
    }

    /// A child that has ended without its parent noticing may be why the parent waits.
    fn describe_defunct(&mut self, pid: Pid, parent: Pid) {
        let Ok(stat) = procfs::process::Process::new(pid).and_then(|process| process.stat()) else { return };
        let name = Bytes::from(stat.comm.as_str());
        let program = Box::new(Program { path: name.clone(), argv: vec![name], ..Program::default() });
        let exit = stat.exit_code.map(|status| match status & 0x7f {
            0 => Exit::Code(status >> 8),
            signal => Exit::Signal(signal),
        });
        let actions = [
            Action::Spawn { creator: Some(parent), inner_pid: None, existing: true },
            Action::Exec { program, environment: None, error: None },
            Action::Event(Event::Activity(Box::new(Activity { on: Awaited::Defunct, sampled: None }))),
            exit.map_or(Action::LetGo, |exit| Action::Event(Event::Exit(exit))),
        ];
        actions.into_iter().for_each(|action| self.shared.queue.push(Some(pid), None, action));
    }

    /// Seizes every thread, until a pass over them finds no new one.
    fn seize_process(&mut self, pid: Pid, parent: Option<Pid>) -> nix::Result<()> {
        if is_trace(pid) {
            return Err(Errno::EDEADLK);
        }
        let (mut threads, mut tried, mut refusal) = (Vec::new(), FxHashSet::default(), Errno::ESRCH);
        loop {
            let listed = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            let tids = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            let new: Vec<Pid> = tids.filter(|&tid| !is_ours(tid) && tried.insert(tid)).collect();
            if new.is_empty() {
                break;
            }
            for tid in new {
                // A leader that has exited is refused, though its other threads live.
                match if self.mode == Mode::Looking {
                    may_look_at(tid)
                } else {
                    ptrace::request(Request::Seize, tid, 0)
                } {
                    Ok(()) => threads.push(tid),
                    Err(error) => refusal = error,
                }
            }
            self.timers.feed();
        }
        let first = *threads.first().ok_or(refusal)?;
        let parent = parent.filter(|parent| self.processes.contains_key(parent));
        let mut process = parent
            .and_then(|parent| self.processes.get(&parent))
            .map_or_else(|| self.new_root(), Process::forked);
        process.inner_pid = Status::of(pid).and_then(|status| status.inner_pid());
        self.shared.queue.push(
            Some(pid),
            None,
            Action::Spawn { creator: parent, inner_pid: process.inner_pid, existing: true },
        );
        self.processes.insert(pid, process);
        threads.iter().for_each(|&tid| self.add_thread(tid, pid));
        self.describe_running(first, parent.is_none());
        threads.into_iter().for_each(|tid| self.watch_running(tid, parent.is_none()));
        self.replan_if_needed(pid, None);
        Ok(())
    }

    fn describe_running(&mut self, tid: Pid, is_named: bool) {
        let abi = self.shared.errands.run(move || abi_of(tid)).unwrap_or_default();
        let is_tracing = self.mode == Mode::Tracing;
        let Some(mut tracee) = self.tracee(tid) else { return };
        tracee.note_host();
        let state = tracee.describe_from_proc(abi, true);
        let image = tracee.process.image.clone();
        // What a user names is a daemon to watch for life, unless it is a rank at work.
        tracee.process.is_resident |= is_named && image.rank.is_none() && image.environment.is_some();
        tracee.process.talks =
            image.payloads.protocol().is_some_and(|it| it.uses_sockets()) && tracee.process.is_resident;
        if is_tracing && !is_named && !tracee.process.is_resident {
            tracee.close_window();
        }
        tracee.describe_sockets(&state.descriptors.unwrap_or_default());
        tracee.find_libraries();
        // It is past the call, or not to be stopped.
        tracee.process.mpi = Default::default();
        if image.payloads.shell() == Some(Shell::Bash)
            && tracee.shared.features.breakpoints
            && abi == Abi::Native
        {
            tracee.follow_bash(false);
        }
    }

    fn watch_running(&mut self, tid: Pid, is_named: bool) {
        let is_tracing = self.mode == Mode::Tracing;
        let (Some(status), Some(mut tracee)) = (Status::of(tid), self.tracee(tid)) else { return };
        tracee.begin_sampling(true);
        if !is_tracing {
            return;
        }
        tracee.task.is_newborn = false;
        tracee.task.blocked = status.bits("SigBlk");
        tracee.note_handlers(&status);
        // It may be waiting in `accept` already, past the breakpoint at its start.
        let is_past_breakpoint =
            tracee.shared.features.trigger == Trigger::Breakpoint && tracee.process.listens;
        tracee.task.steps_left = (is_named && is_past_breakpoint).into();
        tracee.process.needs_replan = true;
    }
}

/// Whether it was born to a process that we hold, and so became ours by itself.
fn is_ours(tid: Pid) -> bool {
    Status::of(tid).and_then(|status| status.pid("TracerPid")) == Some(gettid().as_raw())
}

fn may_look_at(tid: Pid) -> nix::Result<()> {
    proc_link(tid, "exe").map(drop).ok_or(Errno::EPERM)
}

fn abi_of(tid: Pid) -> Option<Abi> {
    let mut identity = [0; 5];
    std::fs::File::open(format!("/proc/{tid}/exe")).ok()?.read_exact(&mut identity).ok()?;
    Some(if identity == *b"\x7fELF\x01" { Abi::Compat } else { Abi::Native })
}
