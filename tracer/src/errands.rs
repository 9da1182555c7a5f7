//! Runs file system calls on another thread, so that a hung mount cannot stall the tracees.

use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(250);
/// After an errand hangs, the next ones are skipped for this long.
const REST: Duration = Duration::from_secs(2);
const MOST_HUNG_THREADS: usize = 64;

type Errand = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Errands {
    runner: Option<Sender<Errand>>,
    resting_until: Option<Instant>,
    hung_threads: usize,
}

impl Errands {
    /// The errand's result, unless it takes too long.
    pub fn run<T: Send + 'static>(
        &mut self,
        errand: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> Option<T> {
        if self.hung_threads == MOST_HUNG_THREADS
            || self.resting_until.is_some_and(|end| Instant::now() < end)
        {
            return None;
        }
        let runner = self.runner.take().or_else(start_runner)?;
        let (reply, result) = mpsc::sync_channel(1);
        runner.send(Box::new(move || _ = reply.send(errand()))).ok()?;
        let Ok(result) = result.recv_timeout(PATIENCE) else {
            self.resting_until = Some(Instant::now() + REST);
            self.hung_threads += 1;
            return None;
        };
        self.runner = Some(runner);
        result
    }

    /// For an errand that changes its thread's ids or namespaces, and so needs one of its own.
    pub fn run_apart<T: Send + 'static>(
        &mut self,
        errand: impl FnOnce() -> Option<T> + Send + 'static,
    ) -> Option<T> {
        self.run(|| std::thread::Builder::new().spawn(errand).ok()?.join().ok()?)
    }
}

/// Leaves slow work to a thread of its own, and tells whether one could be started.
pub fn leave(work: impl FnOnce() + Send + 'static) -> bool {
    let run = move || {
        // Signals are for the ptrace thread, whose wait they must end.
        let _ = nix::sys::signal::SigSet::all().thread_block();
        work();
    };
    std::thread::Builder::new().name("errand".into()).spawn(run).is_ok()
}

fn start_runner() -> Option<Sender<Errand>> {
    let (sender, errands) = mpsc::channel::<Errand>();
    leave(move || errands.into_iter().for_each(|errand| errand())).then_some(sender)
}
