//! A bell is a perf event that sends its thread a signal, which ptrace turns into one stop.
//!
//! The signal is one that programs ignore by default, so a bell that rings as we die does no harm.

use nix::errno::Errno;
use recording::Pid;

use super::filter::Filter;
use super::plan::Site;
use crate::features::Features;
use crate::sys::perf::{PerfEvent, Source};
use crate::sys::ptrace::SignalInfo;

/// The first is used unless the program wants it for itself, or blocks it.
pub const BELL_SIGNALS: [i32; 2] = [libc::SIGURG, libc::SIGWINCH];
/// The `si_code` of a signal that a descriptor sent.
const POLL_IN: i32 = 1;

/// What rings a bell.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    /// The return of a system call that passes this tracepoint filter.
    Calls(Filter),
    At(Site, u64),
}

impl Cause {
    fn is_calls(&self) -> bool {
        matches!(self, Self::Calls(_))
    }
}

struct Bell {
    cause: Cause,
    event: PerfEvent,
    heard: u64,
}

/// One thread's bells.
#[derive(Default)]
pub struct Bells {
    signal: i32,
    armed: Vec<Bell>,
}

pub fn is_ring(signal: i32, info: &SignalInfo) -> bool {
    BELL_SIGNALS.contains(&signal) && info.code == POLL_IN
}

impl Bells {
    /// Arms exactly these, keeping those that are armed already.
    pub fn set(
        &mut self,
        tid: Pid,
        mut wanted: Vec<Cause>,
        signal: i32,
        features: &Features,
    ) -> nix::Result<()> {
        if std::mem::replace(&mut self.signal, signal) != signal {
            self.clear();
        }
        let mut spare = Vec::from_iter(self.armed.extract_if(.., |bell| !wanted.contains(&bell.cause)));
        spare.retain(|bell| !bell.cause.is_calls());
        wanted.retain(|cause| self.armed.iter().all(|bell| bell.cause != *cause));
        for cause in wanted {
            let source = match &cause {
                Cause::Calls(filter) => {
                    features.tracepoint.as_ref().ok_or(Errno::ENOSYS)?.source(filter.text())
                }
                Cause::At(Site::BashChange, address) => Source::Write(*address),
                Cause::At(_, address) => Source::Instruction(*address),
            };
            if let Some(bell) = spare.pop_if(|_| features.moves_breakpoints && !cause.is_calls())
                && bell.event.move_to(&source).is_ok()
            {
                self.armed.push(Bell { cause, ..bell });
                continue;
            }
            // They take up the thread's few debug registers.
            spare.retain(|_| cause.is_calls());
            if PerfEvent::open_count() >= features.most_bells {
                return Err(Errno::EMFILE);
            }
            let event = PerfEvent::open(tid, &source)?;
            event.ring(tid, signal)?;
            self.armed.push(Bell { cause, event, heard: 0 });
        }
        Ok(())
    }

    pub fn clear(&mut self) {
        self.armed.clear();
    }

    pub fn uses_tracepoint(&self) -> bool {
        self.armed.iter().any(|bell| bell.cause.is_calls())
    }

    /// Notes a ring, and tells the breakpoint's site and address if it was one.
    pub fn hear(&mut self, fd: i32) -> Option<Option<(Site, u64)>> {
        let bell = self.armed.iter_mut().find(|bell| bell.event.fd() == fd)?;
        bell.heard += 1;
        Some(if let Cause::At(site, address) = bell.cause { Some((site, address)) } else { None })
    }

    /// Rings that never became a stop, because the thread blocks the signal or has yet to take it.
    pub fn unheard(&self) -> u64 {
        self.armed.iter().map(|bell| bell.event.count().saturating_sub(bell.heard)).sum()
    }

    pub fn signal(&self) -> Option<i32> {
        (!self.armed.is_empty()).then_some(self.signal)
    }
}
