//! Waits as plain data, for answers that draw them.

use std::ops::Range;

use recording::Micros;

use super::cause::{Cause, Wait};
use super::path::Step;
use super::threads::{Thread, Threads};
use crate::graph::{ImageId, ProcessIndex};

/// A stretch in which one image did one thing.
#[derive(Clone, Copy)]
pub struct Leg {
    pub from: Micros,
    pub to: Micros,
    pub image: ImageId,
    pub cause: Cause,
    /// None for a hang, in which many take part.
    pub(crate) thread: Option<Thread>,
}

impl From<&Step<'_>> for Leg {
    fn from(&Step { from, to, wait }: &Step<'_>) -> Self {
        Self { from, to, image: wait.image, cause: wait.cause, thread: Some(wait.thread) }
    }
}

impl Threads<'_> {
    /// When a process's first thread did not compute, in order.
    pub fn waits_of(&self, process: ProcessIndex, during: Range<Micros>) -> Vec<Leg> {
        let Some(spans) = self.life(process).and_then(|life| life.threads.get(&None)) else {
            return Vec::new();
        };
        let ends = spans.iter().skip(1).map(|next| next.from).chain([during.end]);
        let legs = spans.iter().zip(ends).filter_map(|(span, to)| {
            let (from, to) = (span.from.max(during.start), to.min(during.end));
            let wait = self.wait(process.into(), to).filter(|_| from < to)?;
            Some(Leg::from(&Step { from, to, wait }))
        });
        legs.filter(|leg| !matches!(leg.cause, Cause::Running | Cause::Unseen | Cause::Tracer)).collect()
    }

    /// As in `sleeping`.
    pub fn doing_in(&self, leg: &Leg) -> String {
        let Some(wait) = leg.thread.and_then(|thread| self.wait(thread, leg.to)) else {
            return String::new();
        };
        let step = Step { from: leg.from, to: leg.to, wait: Wait { cause: leg.cause, ..wait } };
        // What a sleep retries takes a search, and one sleep is no retry.
        let steps = if leg.cause == Cause::Sleep { &[] } else { std::slice::from_ref(&step) };
        self.doing(&step.wait, steps, wait.path().map(|path| &path[..]))
    }
}
