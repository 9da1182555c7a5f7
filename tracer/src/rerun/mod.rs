//! Starts a recorded program again: in the foreground, or as a trial that leaves nothing behind.
//!
//! To run one under the tracer, give [`Command::rerun`](crate::Command::rerun) to [`record`](crate::record).

mod account;
mod step;
mod trial;

use std::io;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use recording::Exit;

pub use self::account::Account;
pub use self::step::Step;
pub use self::trial::{Trial, trial};
pub use crate::inspect::host::name as host_name;
pub use crate::session::own_environment as callers_environment;
use crate::sys::process;
use crate::sys::ptrace::{self, Status};
pub use crate::tracee::{Blank, Meddling};

/// The status when the step's surroundings cannot be set up.
pub const CANNOT_START: i32 = 125;

const ENDING_SIGNALS: [Signal; 4] = [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGHUP];

/// Runs it with our standard descriptors, and returns its status. Call it before starting any thread.
pub fn run(step: &Step) -> io::Result<i32> {
    let signals = Signals::take()?;
    let child = process::fork(|| {
        signals.restore();
        step.exec_afresh()
    })?;
    loop {
        let Some(signal) = signals.queue.read_signal()? else { continue };
        if let Some((_, Status::Ended(exit))) = ptrace::collect(child, false)? {
            return Ok(status(exit));
        }
        // What the terminal sends has reached the child too.
        if signal.ssi_code <= 0 && signal.ssi_signo != libc::SIGCHLD as u32 {
            process::send_signal(child, signal.ssi_signo as i32);
        }
    }
}

/// As a shell reports it.
pub fn status(exit: Exit) -> i32 {
    match exit {
        Exit::Code(code) => code,
        Exit::Signal(signal) => 128 + signal,
    }
}

/// While it lives, SIGCHLD and the signals that would end us queue up instead.
struct Signals {
    queue: SignalFd,
    were_blocked: SigSet,
}

impl Signals {
    fn take() -> nix::Result<Self> {
        process::set_ignored(Signal::SIGCHLD, false);
        let mut taken = SigSet::from_iter(ENDING_SIGNALS.into_iter().chain([Signal::SIGCHLD]));
        // As under `nohup`.
        if process::is_ignored(Signal::SIGHUP) {
            taken.remove(Signal::SIGHUP);
        }
        let queue = SignalFd::with_flags(&taken, SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { queue, were_blocked: taken.thread_swap_mask(SigmaskHow::SIG_BLOCK)? })
    }

    fn restore(&self) {
        let _ = self.were_blocked.thread_set_mask();
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.restore();
    }
}
