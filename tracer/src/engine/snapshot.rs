//! `trace snapshot`: the same description as an attach gives, and a few samples, with nothing traced.

use std::time::{Duration, Instant};

use recording::EndReason;

use super::timers::TICK;
use super::{Engine, Mode};

/// Long enough to tell a thread that spins or naps from one that is blocked.
const SAMPLING_TIME: Duration = Duration::from_millis(500);

impl Engine {
    /// From now on, "attaching" only describes.
    pub fn only_look(&mut self) {
        self.mode = Mode::Looking;
    }

    pub(super) fn finish_snapshot(mut self) -> EndReason {
        let start = Instant::now();
        while start.elapsed() < SAMPLING_TIME {
            std::thread::sleep(TICK);
            self.timers.feed();
        }
        EndReason::Stopped
    }
}
