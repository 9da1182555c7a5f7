//! What we do at each stop of one thread: decode it, and choose the next stop.

mod calls;
mod complaints;
mod early_output;
mod exec;
mod held_ports;
mod interruptions;
mod late_libraries;
mod lent_input;
mod loading;
mod meddling;
mod missing;
mod polling;
mod probes;
mod program;
mod rewrite;
mod rings;
mod settings;
mod shells;
mod sockets;
mod state;
mod terminal;
mod transfers;
mod trouble;
mod untraceable;
mod watching;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use recording::{Action, Environment, Event, Gap, Pid};

pub use self::calls::errno;
pub use self::meddling::{Blank, Meddling};
pub use self::probes::{Losses, ProbeQuota};
pub use self::rewrite::Rewriter;
pub use self::sockets::Listeners;
pub use self::state::{BashWatch, Image, MpiWatch, Process, Stage, Task};
pub use self::watching::WINDOW;
use crate::errands::Errands;
use crate::features::Features;
use crate::inspect::binaries::Binaries;
use crate::inspect::cgroups::MemoryKills;
use crate::inspect::memory::Memory;
use crate::inspect::mounts::Mounts;
use crate::output::Queue;
use crate::sampler::Sampler;
use crate::watch::budget::{Budgets, Flood};

/// How a stopped thread goes on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    /// With this signal, or 0 for none.
    Resume(i32),
    /// It stays stopped as job control wants, until a SIGCONT.
    Listen,
    /// Its process is to be traced no longer.
    LetGo,
    /// It is a debugger, and waits until we have let go of the thread that it wants.
    HandOver(Pid),
}

pub const RESUME: Next = Next::Resume(0);

/// Something to do for a process after a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alarm {
    CloseWindow,
    Refill(Flood),
    CheckConnects,
}

/// What all tracees share.
pub struct Shared {
    pub features: Features,
    pub queue: Queue,
    pub errands: Errands,
    pub binaries: Binaries,
    pub mounts: Mounts,
    pub sampler: Sampler,
    pub probes: ProbeQuota,
    pub losses: Losses,
    pub listeners: Listeners,
    pub port_search: Option<held_ports::PortSearch>,
    pub loans: lent_input::Loans,
    /// Limits how often the files of processes in trouble are looked at.
    pub examinations: Budgets,
    pub memory_kills: MemoryKills,
    /// The latest exec's, whose entries the next one mostly shares.
    pub last_environment: Environment,
    pub rewriter: Option<Rewriter>,
    pub meddling: Meddling,
    /// With the process and its serial number, since an exec or a reused pid makes an alarm void.
    pub alarms: BinaryHeap<Reverse<(Instant, Pid, u64, Alarm)>>,
    /// Of the latest process or program.
    pub last_serial: u64,
    pub last_start: Instant,
}

/// One thread, with all that handling it needs.
pub struct Tracee<'a> {
    pub tid: Pid,
    pub task: &'a mut Task,
    pub process: &'a mut Process,
    pub shared: &'a mut Shared,
}

impl Tracee<'_> {
    fn memory(&self) -> Memory {
        Memory::new(self.tid, self.shared.features.copies_memory)
    }

    pub fn act(&mut self, action: Action) {
        let pid = self.task.pid;
        self.shared.meddling.before(pid, &action);
        self.shared.queue.push(Some(pid), (self.tid != pid).then_some(self.tid), action);
    }

    pub fn emit(&mut self, event: Event) {
        self.act(Action::Event(event));
    }

    /// Each kind is recorded once for each program.
    pub fn gap(&mut self, gap: Gap) {
        if !self.process.gaps.contains(&gap.kind) {
            self.process.gaps.push(gap.kind);
            self.emit(gap.into());
        }
    }

    fn set_alarm(&mut self, after: Duration, alarm: Alarm) {
        self.shared.alarms.push(Reverse((Instant::now() + after, self.task.pid, self.process.serial, alarm)));
    }
}
