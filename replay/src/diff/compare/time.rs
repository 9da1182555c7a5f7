//! Time on the critical path, and starts that hang.

use rustc_hash::FxHashMap;

use super::Comparison;
use crate::diff::found::{Findings, Found, Weight};
use crate::diff::{Kind, Side};
use crate::graph::ImageId;
use crate::stalls::{Cause, StartUp, start_ups};

/// A wait for one thing must grow by this many seconds, and by this factor.
const LONGER_WAIT: f64 = 0.9;
const FACTOR: f64 = 3.0;
/// Work takes longer whenever a host is busy, so it must grow by more.
const LONGER_WORK: f64 = 5.0;

/// The bad side's starts that hang or are slow and, if it has any, all of the good side's.
#[derive(Default)]
pub struct Starts {
    good: Vec<StartUp>,
    bad: Vec<StartUp>,
}

impl Starts {
    pub fn of(good: &Side<'_>, bad: &Side<'_>) -> Self {
        let starts = |side: &Side<'_>| {
            Vec::from_iter(start_ups(side.graph).into_iter().map(|it| StartUp { ranks: Vec::new(), ..it }))
        };
        let mut slow = if bad.is_part { Vec::new() } else { starts(bad) };
        slow.retain(|start| {
            start.hang.is_some() || start.stalls.first().is_some_and(|it| it.seconds > LONGER_WAIT)
        });
        if slow.is_empty() { Self::default() } else { Self { good: starts(good), bad: slow } }
    }
}

pub fn compare(comparison: &Comparison<'_>, findings: &mut Findings) {
    let (bad, Starts { good: ours, bad: theirs }) = (comparison.bad, &comparison.starts);
    let places: FxHashMap<ImageId, usize> = comparison.each().map(|(at, pair)| (pair.bad, at)).collect();
    let place = |image| bad.graph.ancestry(image).find_map(|step| places.get(&step).copied());
    let mut add = |image, found| place(image).map(|at| findings.add(at, image, found));
    let longest = |seconds: &dyn Fn(&StartUp) -> f64| ours.iter().map(seconds).fold(0.0, f64::max);
    let has_times = ours.iter().any(|start| start.seconds.is_some());
    for start in theirs {
        if let Some(hang) = start.hang.as_ref().filter(|_| ours.iter().all(|it| it.hang.is_none())) {
            let found = Found::sentence(Kind::Time, "hang", hang.summary.clone());
            add(hang.image, Found { location: hang.origin.location.clone(), ..found });
            continue;
        }
        let growth = unqueued(start) - longest(&unqueued);
        for stall in start.stalls.iter().filter(|it| it.seconds > LONGER_WAIT && !is_beside(it.cause)) {
            // What a program did before `trace` attached to it is no part of the launch.
            if bad.was_running(stall.image) && bad.graph[stall.image].role.is_none() {
                continue;
            }
            let same = |start: &StartUp| {
                start.stalls.iter().filter(|it| it.cause == stall.cause).map(|it| it.seconds).sum()
            };
            let (before, now) = (longest(&same), same(start));
            let is_wait = stall.cause.is_obstacle() || stall.cause == Cause::Sleep;
            // Launchers and their clients poll and sleep while the scheduler is busy.
            let is_polling = !stall.cause.is_obstacle() && bad.graph[stall.image].role.is_some();
            let least = if is_wait && !is_polling { LONGER_WAIT } else { LONGER_WORK };
            let is_seen_alike =
                place(stall.image).is_some_and(|at| comparison.is_seen_alike(&comparison.pairs[at]));
            let weight = match () {
                _ if !has_times => Weight::NotComparable,
                _ if now - before < least
                    || growth < least / 2.0
                    || now < FACTOR * before && now - before < 2.0 * LONGER_WORK =>
                {
                    continue;
                }
                _ if is_wait || is_seen_alike => Weight::Matters,
                _ => Weight::NotComparable,
            };
            let good = if has_times {
                format!("{before:.2} s in the good run")
            } else {
                "the good side has no times".to_owned()
            };
            let found = Found::sentence(
                Kind::Time,
                format!("{:?}", stall.cause).to_lowercase(),
                format!("{:.2} s ({good}): {}", stall.seconds, stall.brief),
            );
            let found =
                found.between(format!("{before:.2}"), format!("{:.2}", stall.seconds)).weighing(weight);
            add(
                stall.image,
                Found {
                    location: stall.origin.location.clone(),
                    gone: Vec::new(),
                    came: Vec::new(),
                    ..found
                },
            );
        }
    }
}

/// Time that says nothing about the launch.
fn is_beside(cause: Cause) -> bool {
    matches!(cause, Cause::Queue | Cause::Tracer)
}

fn unqueued(start: &StartUp) -> f64 {
    start.stalls.iter().filter(|stall| !is_beside(stall.cause)).map(|stall| stall.seconds).sum()
}
