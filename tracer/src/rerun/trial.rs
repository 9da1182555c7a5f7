//! Runs something out of the user's sight, for a limited time, and ends all that it started.
//!
//! A *keeper* process stands between us and the work. Orphans fall to it, even those that left their
//! session, and it clears them away when the work ends, when we ask, or when we are killed.

use std::fs::File;
use std::io::{self, PipeWriter, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout, getpid, getppid, setsid};

use super::{CANNOT_START, Signals, status};
use crate::inspect::processes::Family;
use crate::sys::process;
use crate::sys::ptrace::{self, Status};

/// Of longer output, the end is kept.
const LONGEST_OUTPUT: usize = 16 << 20;
/// The time that a launcher gets to end its ranks on other hosts.
const GRACE: Duration = Duration::from_secs(1);
/// A process that outlasts SIGKILL for this long is another user's, or is stuck in the kernel.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Trial {
    /// As a shell reports it; none if it ran out of time.
    pub status: Option<i32>,
    /// Standard output and error together.
    pub output: Vec<u8>,
}

/// `work` runs in a new process that reads `input`, or else nothing. Ctrl-C and the like give
/// [`io::ErrorKind::Interrupted`]. Call it before starting any thread.
pub fn trial(timeout: Duration, input: Option<File>, work: impl FnOnce() -> i32) -> io::Result<Trial> {
    let input = input.map_or_else(|| File::open("/dev/null"), Ok)?;
    let (mut reader, writer) = io::pipe()?;
    fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    let (signals, us) = (Signals::take()?, getpid());
    let keeper = process::fork(|| {
        let _ = (setsid(), prctl::set_child_subreaper(true), prctl::set_pdeathsig(Signal::SIGTERM));
        if getppid() == us { keep(&signals, &input, &writer, work) } else { CANNOT_START }
    })?;

    let mut deadline = Instant::now().checked_add(timeout);
    let (mut output, mut is_late, mut is_interrupted) = (Vec::new(), false, false);
    let exit = loop {
        let mut sources =
            [signals.queue.as_fd(), reader.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        wait(&mut sources, deadline);
        let is_signalled = sources[0].any() == Some(true);
        let ended = ptrace::collect(keeper, false)?;
        let _ = (&mut reader).take(1 << 20).read_to_end(&mut output);
        if output.len() > 2 * LONGEST_OUTPUT {
            output.drain(..LONGEST_OUTPUT);
        }
        let is_asked = is_signalled && is_ending(&signals);
        is_interrupted |= is_asked;
        if let Some((_, Status::Ended(exit))) = ended {
            break exit;
        }
        is_late |= deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_asked || (is_late && deadline.take().is_some()) {
            process::send_signal(keeper, libc::SIGTERM);
        }
    };
    match is_interrupted {
        true => Err(io::ErrorKind::Interrupted.into()),
        false => Ok(Trial { status: (!is_late).then_some(status(exit)), output }),
    }
}

fn keep(signals: &Signals, input: &File, output: &PipeWriter, work: impl FnOnce() -> i32) -> i32 {
    let _ = (dup2_stdin(input), dup2_stdout(output), dup2_stderr(output));
    let worker = process::fork(|| {
        // A script may end its whole process group.
        let _ = setsid();
        signals.restore();
        process::set_ignored(Signal::SIGPIPE, false);
        work()
    });
    let Ok(worker) = worker else { return CANNOT_START };
    let mut deadline: Option<Instant> = None;
    let status = 'running: loop {
        while let Ok(Some((pid, Status::Ended(exit)))) = ptrace::collect(-1, false) {
            if pid == worker {
                break 'running status(exit);
            }
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            break 128 + libc::SIGKILL;
        }
        if has_signal(signals, deadline) && is_ending(signals) && deadline.is_none() {
            process::send_signal(-worker, libc::SIGTERM);
            deadline = Some(Instant::now() + GRACE);
        }
    };
    sweep(signals);
    status
}

/// Kills only children, whose pids cannot be used again before we collect them. Their own children
/// then become ours.
fn sweep(signals: &Signals) {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        match ptrace::collect(-1, false) {
            Err(Errno::ECHILD) => return,
            Ok(Some(_)) => continue,
            _ => {}
        }
        for &child in Family::scan().children(getpid().as_raw()) {
            process::send_signal(child, libc::SIGKILL);
        }
        if has_signal(signals, Some(Instant::now() + Duration::from_millis(50))) {
            is_ending(signals);
        }
    }
}

fn wait(sources: &mut [PollFd<'_>], deadline: Option<Instant>) -> bool {
    let left = deadline.map(|it| it.saturating_duration_since(Instant::now()) + Duration::from_millis(1));
    let timeout = left.map_or(PollTimeout::NONE, |left| left.try_into().unwrap_or(PollTimeout::MAX));
    poll(sources, timeout).is_ok_and(|ready| ready > 0)
}

fn has_signal(signals: &Signals, deadline: Option<Instant>) -> bool {
    wait(&mut [PollFd::new(signals.queue.as_fd(), PollFlags::POLLIN)], deadline)
}

/// Takes the next signal, and tells whether it asks us to end.
fn is_ending(signals: &Signals) -> bool {
    matches!(signals.queue.read_signal(), Ok(Some(signal)) if signal.ssi_signo != libc::SIGCHLD as u32)
}
