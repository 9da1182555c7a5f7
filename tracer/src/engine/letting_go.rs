//! Detaching: from one process, for a debugger or its privilege, or from all at the end.

use std::time::{Duration, Instant};

use recording::{Action, Gap, GapKind, Pid};

use super::Engine;
use crate::arch::{Abi, Name, Registers, SIGNAL_STOPS_SHOW_CALLS, SleepingCall};
use crate::inspect::status::Status;
use crate::inspect::{descriptors, sockets};
use crate::sys::ptrace::{self, Request};
use crate::tracee::{RESUME, Tracee};

/// A thread that is stuck in the kernel never stops, and its debugger should not wait for ever.
const LONGEST_HANDOVER: Duration = Duration::from_secs(1);
/// Nor should we, at the end.
const LONGEST_WAKING: Duration = Duration::from_secs(1);
/// Time for a ring that is on its way to arrive, and be swallowed.
const LAST_RINGS: Duration = Duration::from_millis(10);

impl Engine {
    /// Detaches each of the process's threads as it stops; `stopped` has, with a signal to deliver.
    pub(super) fn let_go(&mut self, pid: Pid, stopped: Option<(Pid, i32)>) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.is_leaving = true;
        for tid in process.threads.clone() {
            if let Some(task) = self.tasks.get_mut(&tid) {
                task.bells.clear();
            }
            match stopped {
                Some((stopped, signal)) if stopped == tid => self.detach(tid, signal),
                _ => self.interrupt(tid),
            }
        }
    }

    fn interrupt(&mut self, tid: Pid) {
        if let Some(task) = self.tasks.get_mut(&tid) {
            task.is_interrupted = ptrace::request(Request::Interrupt, tid, 0).is_ok();
        }
    }

    pub(super) fn detach(&mut self, tid: Pid, signal: i32) {
        let Some(task) = self.tasks.get_mut(&tid) else { return };
        let pid = task.pid;
        task.bells.clear();
        // If it was killed meanwhile it is still ours, and its end will be reported.
        if ptrace::request(Request::Detach, tid, signal).is_ok() && self.forget(tid).is_some() {
            self.shared.queue.push(Some(pid), None, Action::LetGo);
        }
        self.finish_handovers();
    }

    /// A debugger in the job was refused because we trace `target`. It tries again once we do not.
    pub(super) fn hand_over(&mut self, debugger: Pid, target: Pid) {
        let namespace = |pid| crate::inspect::proc_link(pid, "ns/pid");
        let debuggers_namespace = namespace(debugger);
        let target = if debuggers_namespace == self.own_pid_namespace {
            Some(target)
        } else {
            let namesakes = self.processes.iter().filter(|(_, process)| process.inner_pid == Some(target));
            namesakes.map(|(&pid, _)| pid).find(|&pid| namespace(pid) == debuggers_namespace)
        };
        let own_process = self.tasks.get(&debugger).map(|task| task.pid);
        let Some(mut tracee) =
            target.and_then(|tid| self.tracee(tid)).filter(|it| Some(it.task.pid) != own_process)
        else {
            return self.go_on(debugger, RESUME);
        };
        tracee.gap(Gap::new(GapKind::Untraced, "it was let go, so that a debugger could attach to it"));
        let (target, pid) = (tracee.tid, tracee.task.pid);
        if let Some(ended @ ptrace::Status::Ended(_)) = self.hold(debugger) {
            return self.serve(debugger, ended);
        }
        self.handovers.push((debugger, target, Instant::now()));
        self.let_go(pid, None);
    }

    pub(super) fn finish_handovers(&mut self) {
        for (debugger, target, since) in std::mem::take(&mut self.handovers) {
            let is_free = !self.tasks.contains_key(&target);
            if !is_free && since.elapsed() < LONGEST_HANDOVER {
                self.handovers.push((debugger, target, since));
                continue;
            }
            if is_free && let Some(registers) = Registers::of(debugger) {
                registers.rewound().store(debugger);
            }
            self.go_on(debugger, RESUME);
        }
    }

    /// Interrupts the threads that are to be stepped, but for those in a write that would come up short.
    pub(super) fn interrupt_waiting(&mut self) {
        for tid in std::mem::take(&mut self.to_interrupt) {
            let Some(mut tracee) = self.tracee(tid).filter(|it| it.wants_steps() && !it.task.stops_at_calls)
            else {
                continue;
            };
            if Status::of(tid).is_none_or(|status| status.is_sandboxed()) {
                // Were we killed just after waking it, its filter could kill it for restarting its sleep.
                let detail =
                    "it is in a seccomp sandbox, so its calls were missed until it next stopped by itself";
                tracee.gap(Gap::new(GapKind::Calls, detail));
            } else if !SIGNAL_STOPS_SHOW_CALLS && would_fail_if_woken(&tracee) {
                let detail = "waking it would have failed its wait, so its calls were missed until it next stopped by itself";
                tracee.gap(Gap::new(GapKind::Calls, detail));
            } else if is_writing(tid, tracee.process.image.abi) {
                self.to_interrupt.push(tid);
            } else {
                self.interrupt(tid);
            }
            self.timers.feed();
        }
    }

    /// The end of the ptrace thread detaches every tracee without waking any, which no request can
    /// do. What remains to be done first is to see that no ring of ours reaches a program.
    pub(super) fn silence_bells(&mut self) {
        let had_bells = self.tasks.values().any(|task| task.bells.signal().is_some());
        self.processes.values_mut().for_each(|process| process.is_leaving = true);
        for task in self.tasks.values_mut() {
            task.bells.clear();
            self.timers.feed();
        }
        if had_bells {
            std::thread::sleep(LAST_RINGS);
        }
        self.serve_all_ready();
        // A thread that we have woken would get EINTR, unless we see it back into its call.
        let deadline = Instant::now() + LONGEST_WAKING;
        while self.tasks.values().any(|task| task.is_interrupted) && Instant::now() < deadline {
            std::thread::sleep(LAST_RINGS);
            self.serve_all_ready();
            self.timers.feed();
        }
    }
}

/// Whether it sleeps in one of the calls that the kernel does not restart.
fn would_fail_if_woken(tracee: &Tracee<'_>) -> bool {
    let Some(call) = SleepingCall::of(tracee.tid) else { return false };
    let fd = call.args[0] as i32;
    match tracee.process.image.abi.name(call.number) {
        Some(Name::EpollWait | Name::SignalWait | Name::OtherWait) => true,
        Some(Name::Read | Name::Receive | Name::ReceiveMessage | Name::Accept | Name::Connect) => {
            descriptors::link(tracee.tid, fd).is_some_and(|target| descriptors::socket_id(&target).is_some())
                && !(tracee.shared.features.copies_descriptors
                    && sockets::waits_for_ever(tracee.task.pid, fd))
        }
        _ => false,
    }
}

fn is_writing(tid: Pid, abi: Abi) -> bool {
    matches!(
        SleepingCall::of(tid).and_then(|call| abi.name(call.number)),
        Some(Name::Write | Name::WriteVector | Name::Send | Name::SendMessage)
    )
}
