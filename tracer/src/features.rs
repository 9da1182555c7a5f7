//! Finds out by experiment what this kernel lets us do. Version numbers mislead on vendor kernels.

use std::fmt;

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::getpid;

use crate::arch;
use crate::inspect::memory::Memory;
use crate::inspect::status::Status;
use crate::sys::perf::{PerfEvent, Source};
use crate::sys::{process, ptrace};
use crate::watch::tracepoint::Tracepoint;

/// Names optional features to do without, separated by commas, or `all`.
const WITHOUT_VARIABLE: &str = "TRACE_WITHOUT";
/// Descriptors that bells must leave for reading `/proc` and writing the recording.
const SPARE_DESCRIPTORS: u64 = 24;

/// What stops a thread at the system calls that matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// A tracepoint, filtered in the kernel, signals the thread after a call.
    Tracepoint,
    /// Hardware breakpoints in the C library signal it before one.
    Breakpoint,
    /// It stops before and after every call.
    Step,
}

impl Trigger {
    /// Best first.
    pub const ALL: [Self; 3] = [Self::Tracepoint, Self::Breakpoint, Self::Step];
    /// The best that is safe on this processor.
    pub const BEST: Self = if arch::SIGNAL_STOPS_SHOW_CALLS { Self::Tracepoint } else { Self::Step };

    pub fn name(self) -> &'static str {
        match self {
            Self::Tracepoint => "tracepoint",
            Self::Breakpoint => "breakpoint",
            Self::Step => "step",
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

pub struct Features {
    pub trigger: Trigger,
    pub tracepoint: Option<Tracepoint>,
    pub breakpoints: bool,
    pub moves_breakpoints: bool,
    /// With CAP_SYS_PTRACE, set-id programs keep their privilege while we trace them.
    pub is_privileged: bool,
    pub copies_descriptors: bool,
    pub copies_memory: bool,
    pub peeks_at_stops: bool,
    pub reads_signal_masks: bool,
    pub most_bells: usize,
}

impl Features {
    /// Uses the best trigger that works, but none better than `best`.
    pub fn probe(best: Trigger) -> Self {
        let without = std::env::var(WITHOUT_VARIABLE).unwrap_or_default();
        let may_use = |feature| !without.split(',').any(|name| name == feature || name == "all");
        let best = best.max(Trigger::BEST);
        let tracepoint =
            (best == Trigger::Tracepoint && may_use("tracepoint")).then(Tracepoint::try_out).flatten();
        let breakpoint = (best != Trigger::Step && may_use("breakpoint")).then(try_breakpoint).flatten();
        let us = getpid().as_raw();
        let marker = [1u8];
        let (descriptors, _) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or_default();
        let features = Self {
            trigger: match (&tracepoint, &breakpoint) {
                (Some(_), _) => Trigger::Tracepoint,
                (None, Some(_)) => Trigger::Breakpoint,
                (None, None) => Trigger::Step,
            },
            tracepoint,
            breakpoints: breakpoint.is_some(),
            moves_breakpoints: may_use("modify_attributes"),
            is_privileged: Status::of(us).is_some_and(|status| status.may_trace_anyone()),
            copies_descriptors: may_use("pidfd")
                && process::copy_descriptor(us, -1).err() == Some(Errno::EBADF)
                && !sockets_are_classified(),
            copies_memory: may_use("process_vm_readv")
                && Memory::new(us, true).bytes(marker.as_ptr() as u64, 1) == marker,
            peeks_at_stops: may_use("waitid") && ptrace::peek(false) != Err(Errno::EINVAL),
            reads_signal_masks: may_use("getsigmask"),
            most_bells: descriptors.saturating_sub(SPARE_DESCRIPTORS) as usize,
        };
        // Closing the last one is slow, as for the tracepoint, but an open one costs nothing.
        std::mem::forget(breakpoint);
        features
    }
}

/// Some hypervisors accept a breakpoint and never report a hit.
fn try_breakpoint() -> Option<PerfEvent> {
    #[inline(never)]
    fn target() -> &'static str {
        std::hint::black_box("breakpoint probe")
    }
    let target: fn() -> &'static str = std::hint::black_box(target);
    let event = PerfEvent::open(0, &Source::Instruction(target as usize as u64)).ok()?;
    target();
    (event.count() == 1).then_some(event)
}

/// Copying a socket would move it into our own network class, where a site uses those.
fn sockets_are_classified() -> bool {
    let controllers = procfs::cgroups().map(|all| all.0).unwrap_or_default();
    controllers.iter().any(|it| it.name.starts_with("net_") && it.hierarchy != 0 && it.num_cgroups > 1)
}
