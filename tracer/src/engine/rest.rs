//! Gives the tracepoint up while a job only computes, since it slows every system call on the node.
//!
//! The daemons, shells and launchers that still use it are mostly asleep by then, so they are stepped
//! instead, and nothing is missed. One that turns out to be busy runs out of steps and takes it back.

use std::time::{Duration, Instant};

use recording::Pid;
use rustc_hash::FxHashSet;

use super::Engine;
use crate::arch::SleepingCall;
use crate::inspect::status::Status;
use crate::tracee::WINDOW;

const RESTING_STEPS: u32 = 2_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Rest {
    /// Of the latest process or program.
    serial: u64,
    /// It doubles at each try, until a rest outlasts it or something new starts.
    pause: Duration,
    next_try: Instant,
    stepped: FxHashSet<Pid>,
    has_begun: bool,
}

impl Rest {
    pub fn after(serial: u64) -> Self {
        Self {
            serial,
            pause: WINDOW,
            next_try: Instant::now() + WINDOW,
            stepped: FxHashSet::default(),
            has_begun: false,
        }
    }
}

impl Engine {
    pub(super) fn rest_if_quiet(&mut self, now: Instant) {
        let Some(tracepoint) = &self.shared.features.tracepoint else { return };
        if self.rest.serial != self.shared.last_serial {
            for tid in std::mem::replace(&mut self.rest, Rest::after(self.shared.last_serial)).stepped {
                if let Some(mut tracee) = self.tracee(tid) {
                    tracee.stop_stepping();
                }
            }
        } else if self.rest.has_begun && !self.tasks.values().any(|task| task.bells.uses_tracepoint()) {
            tracepoint.release();
            if now >= self.rest.next_try {
                self.rest.pause = WINDOW;
            }
        } else if now >= self.rest.next_try {
            self.rest.pause = (2 * self.rest.pause).min(LONGEST_PAUSE);
            self.rest.next_try = now + self.rest.pause;
            self.begin_rest();
        }
    }

    fn begin_rest(&mut self) {
        let users = self.tasks.iter().filter(|(_, task)| task.bells.uses_tracepoint());
        let users = Vec::from_iter(users.map(|(&tid, _)| tid));
        let may_wake = |&tid: &Pid| {
            SleepingCall::of(tid).is_some() && Status::of(tid).is_some_and(|status| !status.is_sandboxed())
        };
        if self.processes.values().all(|process| process.is_watched()) || !users.iter().all(may_wake) {
            return;
        }
        for &tid in &users {
            self.tasks.entry(tid).and_modify(|task| task.steps_left = RESTING_STEPS);
        }
        self.to_interrupt.extend(&users);
        self.rest.stepped.extend(users);
        self.rest.has_begun = true;
    }
}
