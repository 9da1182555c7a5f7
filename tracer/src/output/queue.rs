//! The bounded queue between the ptrace thread and the writer.
//!
//! A recording with calls missing from its middle could name a wrong cause, so when the writer
//! cannot keep up, the recording ends instead.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use nix::time::ClockId;
use recording::{Action, Bytes, Call, EndReason, Event, Gap, GapKind, Micros, Pid};

const CAPACITY: usize = 12 << 20;
/// The writer is not woken for each call, which would cost a thread switch a stop.
const WAKE_AT: usize = CAPACITY / 8;
const WRITER_PERIOD: Duration = Duration::from_millis(50);
/// In each period, the tracees may be held this long for a burst to be written.
const PATIENCE: Duration = Duration::from_millis(750);
const PATIENCE_PERIOD: Duration = Duration::from_secs(2);
/// What a call or a string takes besides its bytes.
const OVERHEAD: usize = 64;

#[derive(Default)]
struct Inner {
    state: Mutex<State>,
    has_calls: Condvar,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    calls: Vec<Call>,
    bytes: usize,
    batches: u64,
    is_closed: bool,
    has_overflowed: bool,
    end: Option<EndReason>,
}

impl Inner {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Clone)]
pub struct Queue {
    inner: Arc<Inner>,
    period_start: Instant,
    waited: Duration,
}

/// The writer's end. Dropping it closes the queue.
pub struct Drain(Arc<Inner>);

pub fn queue() -> (Queue, Drain) {
    let inner = Arc::new(Inner::default());
    (Queue { inner: inner.clone(), period_start: Instant::now(), waited: Duration::ZERO }, Drain(inner))
}

/// Microseconds since boot, time asleep included.
pub fn now() -> Micros {
    ClockId::CLOCK_BOOTTIME.now().map_or(0, |time| Duration::from(time).as_micros() as Micros)
}

/// Roughly the memory that a call holds.
pub fn weight(action: &Action) -> usize {
    fn strings<'a>(strings: impl IntoIterator<Item = &'a Bytes>) -> usize {
        strings.into_iter().map(|string| string.len() + OVERHEAD).sum()
    }
    4 * OVERHEAD
        + match action {
            Action::Exec { program, environment, .. } => {
                strings(&program.argv) + environment.as_ref().map_or(0, |it| strings(it.entries()))
            }
            Action::ShellEnvironment(environment) => strings(environment.entries()),
            Action::Transfer { data, .. } | Action::Event(Event::ShellChange { value: Some(data), .. }) => {
                data.len()
            }
            Action::Event(Event::State(state)) => {
                (16 + state.descriptors.as_ref().map_or(0, Vec::len)) * OVERHEAD
            }
            _ => 0,
        }
}

impl Queue {
    pub fn push(&mut self, pid: Option<Pid>, thread: Option<Pid>, action: Action) {
        let mut state = self.inner.lock();
        let is_full = |state: &mut State| state.bytes > CAPACITY && !state.is_closed;
        if is_full(&mut state) {
            if self.period_start.elapsed() > PATIENCE_PERIOD {
                (self.period_start, self.waited) = (Instant::now(), Duration::ZERO);
            }
            let start = Instant::now();
            let waited =
                self.inner.has_room.wait_timeout_while(state, PATIENCE.saturating_sub(self.waited), is_full);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            self.waited += start.elapsed();
            let is_still_full = is_full(&mut state);
            state.has_overflowed |= is_still_full;
            state.is_closed |= state.has_overflowed;
        }
        if state.is_closed {
            return;
        }
        let before = state.bytes;
        state.bytes += weight(&action);
        state.calls.push(Call { time: Some(now()), line: None, pid, thread, action });
        if before < WAKE_AT && state.bytes >= WAKE_AT {
            self.inner.has_calls.notify_one();
        }
    }

    pub fn push_clock(&mut self) {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as Micros;
        self.push(None, None, Action::Event(Event::Clock { wall }));
    }

    /// Whether the writer has failed or fallen behind, so that tracing is in vain.
    pub fn is_closed(&self) -> bool {
        self.inner.lock().is_closed
    }

    /// Waits for the writer to finish.
    pub fn await_close(&self, patience: Duration) {
        drop(self.inner.has_room.wait_timeout_while(self.inner.lock(), patience, |state| !state.is_closed));
    }

    pub fn has_overflowed(&self) -> bool {
        self.inner.lock().has_overflowed
    }

    /// Goes up while the writer is making progress.
    pub fn batches(&self) -> u64 {
        self.inner.lock().batches
    }

    pub fn end(&self, reason: EndReason, trouble: Option<(GapKind, &str)>) {
        let mut state = self.inner.lock();
        let gap = trouble.map(|(kind, detail)| Action::Event(Gap::new(kind, detail).into()));
        state.calls.extend(gap.map(|action| Call {
            time: Some(now()),
            line: None,
            pid: None,
            thread: None,
            action,
        }));
        state.end = Some(reason);
        self.inner.has_calls.notify_one();
    }
}

impl Drain {
    /// The calls of the last moment, and why the recording ends if they are its last.
    pub fn next_batch(&self) -> (Vec<Call>, Option<EndReason>) {
        let is_idle = |state: &mut State| state.bytes < WAKE_AT && state.end.is_none();
        let waited = self.0.has_calls.wait_timeout_while(self.0.lock(), WRITER_PERIOD, is_idle);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        state.bytes = 0;
        state.batches += 1;
        self.0.has_room.notify_one();
        (std::mem::take(&mut state.calls), state.end)
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.has_room.notify_one();
    }
}
