//! The answers of `replay` that run nothing: the launch event by event, and its state at a moment.
//!
//! They depend on the recording alone. A log is masked with its reader's key, so no digest is shown.

mod describe;
mod living;
mod tape;

use recording::{Bytes, Micros};
use schemars::JsonSchema;
use serde::Serialize;

use self::living::{Life, Living};
pub use self::tape::Tape;
use crate::blind_spots::{self, BlindSpot};
use crate::graph::{Graph, ProcessIndex, Record};
use crate::plan::without_digests;
use crate::words::seconds;

#[derive(Serialize, JsonSchema)]
pub struct Playback {
    pub events: Vec<Happening>,
    pub blind_spots: Vec<BlindSpot>,
}

#[derive(Serialize, JsonSchema)]
pub struct Happening {
    /// Since the first event. Null if a log has no times.
    pub seconds: Option<f64>,
    pub process: String,
    pub program: String,
    pub kind: &'static str,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_line: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Moment {
    pub seconds: f64,
    /// When the last event happened.
    pub last_event: f64,
    /// Those that were alive, the oldest first.
    pub processes: Vec<Alive>,
    pub blind_spots: Vec<BlindSpot>,
}

#[derive(Serialize, JsonSchema)]
pub struct Alive {
    pub id: String,
    pub creator: Option<String>,
    pub program: String,
    pub rank: Option<u32>,
    pub argv: Vec<Bytes>,
    /// As of its exec, or for a shell as it was last seen. Null if it was not captured.
    pub environment: Option<Vec<Bytes>>,
    /// What each of its threads was last seen to do. Empty if that was not recorded.
    pub activities: Vec<Doing>,
}

#[derive(Serialize, JsonSchema)]
pub struct Doing {
    /// Null for the process's first thread.
    pub thread: Option<i32>,
    pub since: f64,
    pub summary: String,
}

pub fn playback(graph: &Graph) -> Playback {
    let events = happenings(graph, &graph.records_by_time()).map(|(_, happening)| happening).collect();
    Playback { events, blind_spots: blind_spots::find(graph) }
}

/// Each with the place of its record in the timeline.
fn happenings<'a>(
    graph: &'a Graph,
    timeline: &[(Option<Micros>, ProcessIndex, &'a Record)],
) -> impl Iterator<Item = (usize, Happening)> {
    let start = timeline.iter().find_map(|&(time, ..)| time).unwrap_or(0);
    let mut living = Living::new(graph);
    timeline.iter().enumerate().filter_map(move |(place, &(time, process, record))| {
        let before = living.environment(process).cloned();
        living.take(process, record, 0);
        let (kind, summary) = describe::event(&living, process, before.as_ref(), record)?;
        let happening = Happening {
            seconds: time.map(|time| seconds(time - start)),
            process: graph[process].id.clone(),
            program: living.name(process),
            kind,
            summary: crate::words::text(&without_digests(summary.as_bytes())),
            log_line: record.line(),
        };
        Some((place, happening))
    })
}

/// The state this long after the first event, of one process or of all. None if no time is known.
pub fn moment(graph: &Graph, at: Micros, only: Option<ProcessIndex>) -> Option<Moment> {
    let timeline = graph.records_by_time();
    let (start, end) = (timeline.iter().find_map(|&(time, ..)| time)?, timeline.last()?.0?);
    let mut living = Living::new(graph);
    for (time, process, record) in timeline {
        match time.map_or(0, |time| time - start) {
            elapsed if elapsed <= at => living.take(process, record, elapsed),
            _ => break,
        }
    }
    let wanted = living.alive().filter(|&(process, _)| only.is_none_or(|only| only == process));
    let processes = wanted.map(|(process, life)| alive(&living, process, life));
    Some(Moment {
        seconds: seconds(at),
        last_event: seconds(end - start),
        processes: processes.collect(),
        blind_spots: blind_spots::find(graph),
    })
}

fn alive(living: &Living<'_>, process: ProcessIndex, life: &Life<'_>) -> Alive {
    let graph = living.graph;
    let plain = |word: &Bytes| word.with_content(&without_digests(word));
    let doing = life.activities.iter().map(|(&thread, &(since, activity))| Doing {
        thread,
        since: seconds(since),
        summary: crate::words::text(&without_digests(describe::activity(activity).as_bytes())),
    });
    Alive {
        id: graph[process].id.clone(),
        creator: graph[process].creator.map(|creator| graph[creator].id.clone()),
        program: living.name(process),
        rank: life
            .image
            .filter(|&it| graph[it].process() == process)
            .and_then(|it| graph[it].rank)
            .map(|it| it.number),
        argv: life
            .image
            .map(|image| graph[image].program.argv.iter().map(plain).collect())
            .unwrap_or_default(),
        environment: life.environment.as_ref().map(|environment| environment.entries().map(plain).collect()),
        activities: doing.collect(),
    }
}
