//! Carries out the plan for a thread, and changes it as windows close and budgets run out.

use std::time::{Duration, Instant};

use nix::errno::Errno;
use recording::{Gap, GapKind};

use super::{Alarm, BashWatch, Tracee};
use crate::inspect::status::{Status, signal_bit};
use crate::sampler::News;
use crate::sys::ptrace;
use crate::watch::bells::BELL_SIGNALS;
use crate::watch::budget::Flood;
use crate::watch::plan::{self, Thread};

/// How long a program that is neither a shell nor a launcher is watched.
pub const WINDOW: Duration = Duration::from_secs(10);
/// Many threads block all signals first thing.
const NEW_THREAD_STEPS: u32 = 6;

impl Tracee<'_> {
    /// Arms what the plan wants. A thread that no bell can reach is stepped instead.
    pub fn replan(&mut self) {
        let thread = Thread { is_first: self.tid == self.task.pid, is_stepped: self.task.steps_left > 0 };
        let plan = plan::plan(self.process, thread, &self.shared.features);
        let mut signals = BELL_SIGNALS.into_iter().skip(self.process.handles_sigurg.into());
        let armed = match signals.find(|&signal| self.task.blocked & signal_bit(signal) == 0) {
            Some(signal) => self.task.bells.set(self.tid, plan.bells, signal, &self.shared.features),
            None => Err(Errno::EAGAIN),
        };
        self.task.is_stepped = plan.steps;
        if armed.is_err_and(|error| error != Errno::ESRCH) {
            self.task.bells.clear();
            self.task.is_stepped = self.process.is_watched();
            self.stop_following_bash("no breakpoint could be placed in it");
        }
    }

    pub fn wants_steps(&self) -> bool {
        self.task.is_stepped || self.task.steps_left > 0
    }

    /// Stops it at each of its next calls, to see what follows from this one.
    pub(super) fn step(&mut self, calls: u32) {
        self.task.steps_left = self.task.steps_left.max(calls);
    }

    pub fn stop_stepping(&mut self) {
        self.task.steps_left = self.task.steps_left.min(1);
    }

    pub(super) fn count_step(&mut self) {
        if self.task.steps_left > 0 {
            self.task.steps_left -= 1;
            self.task.awaited.take_if(|_| self.task.steps_left == 0);
            if self.task.steps_left == 0 && self.shared.features.tracepoint.is_some() {
                self.replan();
            }
        } else if !self.process.is_resident && self.process.budgets.spend(Flood::Steps) {
            self.close_window();
        }
    }

    pub fn on_first_stop(&mut self) {
        self.task.is_newborn = false;
        if self.tid != self.task.pid && self.process.is_watched() {
            self.task.steps_left = NEW_THREAD_STEPS;
        }
        self.spare_exit_stop();
        self.foresee_exec();
        self.read_signal_mask();
        self.task.blocked &= self.task.restored_mask.unwrap_or(u64::MAX);
        self.replan();
    }

    pub(super) fn read_signal_mask(&mut self) {
        if self.shared.features.tracepoint.is_none() && !self.shared.features.breakpoints {
            return;
        }
        let asked =
            self.shared.features.reads_signal_masks.then(|| ptrace::blocked_signals(self.tid).ok()).flatten();
        self.task.blocked = asked.or_else(|| Some(Status::of(self.tid)?.bits("SigBlk"))).unwrap_or(0);
    }

    /// A program's own SIGURG could merge with a ring, so one that handles it gets the other bell.
    pub fn note_handlers(&mut self, status: &Status) {
        if status.bits("SigCgt") & signal_bit(libc::SIGURG) != 0 && !self.process.handles_sigurg {
            self.process.handles_sigurg = true;
            self.process.needs_replan = true;
        }
    }

    /// Begins the watch over a new process or program.
    pub fn open_window(&mut self) {
        self.shared.last_serial += 1;
        self.shared.last_start = Instant::now();
        self.process.serial = self.shared.last_serial;
        if !self.process.is_resident {
            self.set_alarm(WINDOW, Alarm::CloseWindow);
        }
    }

    /// Has the sampler follow this thread, as it runs its present program.
    pub fn begin_sampling(&self, existing: bool) {
        let image = &self.process.image;
        let name = recording::file_name(&image.program.path).into();
        let (rank, is_native) = (image.rank, image.abi == crate::arch::Abi::Native);
        self.shared
            .sampler
            .tell(self.tid, News::Began { pid: self.task.pid, name, rank, is_native, existing });
    }

    pub fn close_window(&mut self) {
        self.process.is_past_window = true;
        self.process.needs_replan = true;
        let detail = "past its start-up, only its forks, execs, signals and exit are recorded";
        self.gap(Gap::new(GapKind::Calls, detail));
    }

    /// Counts a ring against its budget. When that is used up, the bell falls silent for a second.
    pub(super) fn spend(&mut self, flood: Flood) {
        if !self.process.budgets.spend(flood) {
            return;
        }
        self.process.needs_replan = true;
        self.set_alarm(Duration::from_secs(1), Alarm::Refill(flood));
        let (kind, detail) = match flood {
            Flood::Writes => (GapKind::Stderr, "it wrote so often that some of its stderr may be missing"),
            Flood::Reads => (GapKind::ShellText, "it read so often that some of what it read may be missing"),
            Flood::Getenv => (GapKind::Getenv, "it asked for so many variables that some are missing"),
            // Neither is promised to be complete.
            Flood::Opens | Flood::Failures => return,
            Flood::Probes | Flood::Steps => (GapKind::Calls, "it made so many calls that some are missing"),
        };
        let gap = Gap::new(kind, detail);
        self.gap(if flood == Flood::Getenv { gap } else { gap.remedy("record with --trigger step") });
        if flood == Flood::Probes && matches!(self.process.bash, BashWatch::Followed(_)) {
            self.stop_following_bash("it changed its variables too often");
        }
    }

    pub fn on_alarm(&mut self, alarm: Alarm) {
        match alarm {
            Alarm::CloseWindow => self.close_window(),
            Alarm::CheckConnects => self.check_connects(),
            Alarm::Refill(flood) => {
                self.process.budgets.refill(flood);
                self.process.needs_replan = true;
            }
        }
    }

    /// Notices a running thread that has blocked its bell since we last looked.
    pub fn patrol(&mut self) {
        let Some(signal) = self.task.bells.signal().filter(|_| self.task.bells.unheard() > 0) else { return };
        if let Some(blocked) = Status::of(self.tid).map(|status| status.bits("SigBlk"))
            && blocked & signal_bit(signal) != 0
        {
            self.report_missed_calls();
            self.task.blocked = blocked;
            self.process.needs_replan = true;
        }
    }

    pub fn report_missed_calls(&mut self) {
        let detail = "some of its calls were missed while it blocked signals";
        self.gap(Gap::new(GapKind::Calls, detail).remedy("record with --trigger step"));
    }
}
