//! Where the time of a start went, or who waits for whom in one that hangs.
//!
//! `threads` says what each thread did when, and `cause` what that means. `start` finds the rank
//! that was last, `path` walks back from it, and `sums` adds up. `judge` picks the faults.
//! `hang` looks at the last moment, by way of `chain` and `lost_proxy`.

mod advice;
mod cause;
mod chain;
mod hang;
mod judge;
mod legs;
mod lost_proxy;
mod path;
mod report;
mod start;
mod sums;
mod threads;
mod wording;

use std::ops::Range;

use recording::Micros;
use schemars::JsonSchema;
use serde::Serialize;

pub use self::cause::Cause;
pub(crate) use self::cause::names_pmix_server;
pub(crate) use self::hang::LONG;
pub use self::legs::Leg;
pub(crate) use self::start::is_word;
pub(crate) use self::threads::{MOST_SEARCHED, Threads};
use crate::blame::Blamer;
use crate::blind_spots::{self, BlindSpot};
use crate::graph::{Graph, ImageId};
use crate::variables::Origin;

/// Of a recording with more starts, this many of the longest are examined, and of the latest.
const MOST_STARTS: usize = 256;

pub(crate) const SLOW_LOOKUP: &str = "slow-name-lookup";
pub(crate) const DISPLAY_PROBE: &str = "display-probe";
pub(crate) const ABSENT_RANK_FIX: &str =
    "start a program that calls MPI_Init in every slot, and let nothing hold it up or end it before that";

#[derive(Serialize, JsonSchema)]
pub struct Stalls {
    /// Of the start that hangs, or else of the slowest.
    #[serde(flatten)]
    pub start: StartUp,
    /// The other starts in the recordings, slowest first.
    pub others: Vec<StartUp>,
    pub blind_spots: Vec<BlindSpot>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct StartUp {
    /// Such as `5.31 s from mpirun to the last rank`.
    pub summary: String,
    /// The length of the critical path; null where the recording has no times.
    pub seconds: Option<f64>,
    /// Longest first.
    pub phases: Vec<PhaseTime>,
    /// On the critical path, longest first.
    pub stalls: Vec<Stall>,
    /// The rank that the others waited for, if one was clearly last.
    pub straggler: Option<Straggler>,
    pub hang: Option<Hang>,
    pub ranks: Vec<Milestones>,
    /// How much of the path the tracer took; null for a log, which does not show it.
    pub tracer_seconds: Option<f64>,
    /// The critical path, earliest first.
    #[serde(skip)]
    pub path: Vec<Leg>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Queue,
    Scheduler,
    Shell,
    Launcher,
    Application,
    Tracer,
}

#[derive(Serialize, JsonSchema)]
pub struct PhaseTime {
    pub phase: Phase,
    pub seconds: f64,
}

/// All the waits for one thing.
#[derive(Serialize, JsonSchema)]
pub struct Stall {
    pub seconds: f64,
    /// The process with the longest of the waits.
    pub process: String,
    pub summary: String,
    pub cause: Cause,
    pub phase: Phase,
    pub rank: Option<u32>,
    /// The server's address or the path, for a cause that has one.
    pub subject: Option<String>,
    /// The line of a script that ran the command.
    #[serde(flatten)]
    pub origin: Origin,
    /// The summary without the time.
    #[serde(skip)]
    pub brief: String,
    #[serde(skip)]
    pub image: ImageId,
    /// Set if it is long, most of the start-up, and no part of a healthy one.
    #[serde(skip)]
    pub fault: Option<Fault>,
}

pub struct Fault {
    pub kind: &'static str,
    pub evidence: Vec<String>,
    pub fix: &'static str,
    pub is_certain: bool,
    /// The user asked for this wait.
    pub is_meant: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Straggler {
    pub rank: u32,
    pub process: String,
    /// How much later it was than the median rank.
    pub seconds: f64,
}

/// In seconds from the beginning of the critical path; null where unknown.
#[derive(Serialize, JsonSchema)]
pub struct Milestones {
    pub rank: u32,
    pub process: String,
    pub spawned: Option<f64>,
    pub execed: Option<f64>,
    /// To its launcher, by PMI or PMIx.
    pub first_word: Option<f64>,
    pub init_returned: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hang {
    pub summary: String,
    /// How long it was seen to last.
    pub seconds: f64,
    /// The process at the end of the chain.
    pub process: String,
    pub waiting_ranks: Vec<u32>,
    /// Each waits for the next.
    pub links: Vec<Link>,
    /// Whether the last link leads back to an earlier one.
    pub cycle: bool,
    #[serde(flatten)]
    pub origin: Origin,
    pub evidence: Vec<String>,
    pub fix: String,
    #[serde(skip)]
    pub is_certain: bool,
    #[serde(skip)]
    pub kind: &'static str,
    #[serde(skip)]
    pub image: ImageId,
    #[serde(skip)]
    pub during: Range<Micros>,
}

#[derive(Serialize, JsonSchema)]
pub struct Link {
    pub process: String,
    pub waits_for: Option<String>,
    pub summary: String,
}

pub fn stalls(graph: &Graph) -> Stalls {
    let mut others = start_ups(graph);
    let start = if others.is_empty() {
        StartUp { summary: "no start with times was recorded".into(), ..StartUp::default() }
    } else {
        others.remove(0)
    };
    Stalls { start, others, blind_spots: blind_spots::find(graph) }
}

/// Each launcher's, or command's, in the recordings: those that hang first, then the slowest.
pub fn start_ups(graph: &Graph) -> Vec<StartUp> {
    Threads::new(graph).start_ups()
}

impl Threads<'_> {
    pub(crate) fn start_ups(&self) -> Vec<StartUp> {
        let (starts, mut blamer) = (self.starts(), Blamer::default());
        let mut latest = Vec::from_iter(starts.iter().rev());
        let mut longest = latest.split_off(MOST_STARTS.min(latest.len()));
        longest.sort_by_cached_key(|start| {
            let end = self.interruption(start).or_else(|| Some(self.finish(start)?.1));
            std::cmp::Reverse(
                end.zip(self.graph.began(start.head)).map(|(end, began)| end.saturating_sub(began)),
            )
        });
        let examined = latest.iter().chain(longest.iter().take(MOST_STARTS));
        let mut all: Vec<StartUp> = examined.filter_map(|start| self.report(start, &mut blamer)).collect();
        let weight = |it: &StartUp| {
            (
                it.hang.is_some(),
                it.stalls.iter().any(|stall| stall.fault.is_some()),
                !it.ranks.is_empty(),
                it.seconds.map(f64::to_bits),
            )
        };
        all.sort_by_key(|it| std::cmp::Reverse(weight(it)));
        all
    }
}
