//! A launch as a picture: lanes of processes by host, with what they ran and waited for, and the
//! critical path across them.
//!
//! `folds` decides which processes share a lane, with help from `odd`. `times` fills the lanes.

mod folds;
mod log_order;
mod odd;
mod times;

use recording::{Bytes, Micros};
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId};
use crate::stalls::{Cause, StartUp, Threads};
use crate::tree::Line;

/// All times are in seconds from its beginning.
#[derive(Default, Serialize, JsonSchema)]
pub struct Timeline {
    /// Its length; null where the recordings have no times.
    pub seconds: Option<f64>,
    /// Its length, if [`Self::or_in_log_order`] has made lines the unit.
    #[serde(skip)]
    pub log_lines: Option<u64>,
    /// Whether the recordings say what processes waited for.
    pub has_waits: bool,
    pub hosts: Vec<Hosts>,
    /// Host by host, and in launch order on each.
    pub lanes: Vec<Lane>,
    /// How many processes that would have had a lane were left out for want of room.
    pub left_out: usize,
    /// That of the start which `stalls` tells of, earliest first.
    pub critical_path: Vec<Stretch>,
    /// That start.
    #[serde(skip)]
    pub start: Option<StartUp>,
    /// The beginning, on the clock of the whole launch.
    #[serde(skip)]
    pub origin: Micros,
}

/// One host, or several that ran the same.
#[derive(Serialize, JsonSchema)]
pub struct Hosts {
    /// Such as `node[01-16]`; empty where the recording names no host.
    pub name: String,
    pub count: usize,
}

/// One process, or several that fared alike. Its times are those of the one that stands for all.
#[derive(Serialize, JsonSchema)]
pub struct Lane {
    /// The one that stands for all: the one on the critical path, or else the first.
    pub process: String,
    /// Its last program.
    pub name: String,
    pub count: usize,
    /// Such as `ranks 0-3`.
    pub ranks: Option<String>,
    /// The same in full, in rising order.
    #[serde(skip)]
    pub rank_numbers: Vec<u32>,
    /// An index into `hosts`.
    pub hosts: usize,
    /// The lanes before it on the launch paths.
    pub parents: Vec<usize>,
    /// For a lane that a request started: the daemon that served it.
    pub daemon: Option<String>,
    /// How it ended, unless well.
    pub failure: Option<String>,
    /// Why it is not folded with its like, such as `differs in OMP_NUM_THREADS`.
    pub odd: Option<String>,
    /// The variables among that.
    #[serde(skip)]
    pub odd_variables: Vec<Bytes>,
    /// It has a lane only for its time on the critical path.
    pub is_helper: bool,
    /// In order; empty without times.
    pub images: Vec<Run>,
    /// Of its first thread, in order. Between them it computes, as far as is known.
    pub waits: Vec<Pause>,
    pub milestones: Vec<Mark>,
    /// From the first beginning to the last end among all its processes.
    pub span: Option<(f64, f64)>,
    /// As `tree` would tell it. `line.firsts` has the first image of each of its processes.
    #[serde(skip)]
    pub line: Line,
    /// The last image of `process`.
    #[serde(skip)]
    pub image: ImageId,
}

/// The time of one program in a process.
#[derive(Serialize, JsonSchema)]
pub struct Run {
    pub name: String,
    pub from: f64,
    pub to: f64,
    #[serde(skip)]
    pub image: ImageId,
}

#[derive(Serialize, JsonSchema)]
pub struct Pause {
    pub from: f64,
    pub to: f64,
    pub cause: Cause,
    /// Such as `waiting for a lock on /tmp/a`.
    pub doing: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Mark {
    pub at: f64,
    pub what: String,
}

/// A part of the critical path.
#[derive(Serialize, JsonSchema)]
pub struct Stretch {
    /// An index into `lanes`: that of its process, or else of the nearest one that has a lane.
    pub lane: usize,
    /// Such as `rank 3 (app 2841)`.
    pub who: String,
    /// For the last of a start that hangs, whose `doing` is a whole sentence.
    pub is_hang: bool,
    #[serde(flatten)]
    pub pause: Pause,
}

impl Timeline {
    /// For each image that is in a lane, the lane's index.
    pub fn lanes_of_images(&self, graph: &Graph) -> Vec<Option<usize>> {
        folds::places(graph, self.lanes.iter().map(|lane| &lane.line.firsts[..]))
    }
}

/// With `unfolded`, each process that ran a program has a lane of its own, and every wait is kept.
/// Without it, the answer's size has a bound, however large the launch.
pub fn timeline(graph: &Graph, unfolded: bool) -> Timeline {
    let threads = Threads::new(graph);
    let start = threads.start_ups().into_iter().next();
    let mut timeline = folds::lanes(graph, start.as_ref(), unfolded);
    timeline.start = start;
    times::fill(&mut timeline, &threads, unfolded);
    timeline
}
