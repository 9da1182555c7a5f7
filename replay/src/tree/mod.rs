//! The answer of `tree`: every process, with its parent on the launch path.

mod outline;

use recording::{Bytes, Errno, Event, Exit, Pid, signal_name};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::outline::{Line, outline};
pub(crate) use self::outline::{line, run};
use crate::blind_spots::{self, BlindSpot};
use crate::graph::{Graph, Process};
use crate::placement::{Placement, placements};

#[derive(Serialize, JsonSchema)]
pub struct Tree {
    /// Unfolded, and without threads.
    pub processes: Vec<Entry>,
    pub placements: Vec<Placement>,
    pub blind_spots: Vec<BlindSpot>,
}

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    pub id: String,
    pub host: Option<String>,
    pub pid: Pid,
    /// Its parent on the launch path.
    pub parent: Option<String>,
    /// Set for a rank's application, and not for its wrappers or children.
    pub rank: Option<u32>,
    /// The exec calls seen, failed ones too.
    pub execs: Vec<ExecCall>,
    /// The process that forked it. After a hop that is a daemon's, and not the parent.
    pub creator: Option<String>,
    pub hop: Option<Join>,
    pub job: Option<Bytes>,
    pub exit_code: Option<i32>,
    /// The signal that killed it.
    pub signal: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct ExecCall {
    pub path: Bytes,
    pub argv: Vec<Bytes>,
    pub error: Option<Errno>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_line: Option<u64>,
}

/// What ties a process to the request that started it.
#[derive(Serialize, JsonSchema)]
pub struct Join {
    pub evidence: &'static str,
    pub certain: bool,
}

pub fn tree(graph: &Graph) -> Tree {
    let kept = graph.processes().filter(|(_, process)| graph.is_kept(process));
    let mut processes: Vec<Entry> = kept.map(|(_, process)| entry(graph, process)).collect();
    let ids: rustc_hash::FxHashSet<String> = processes.iter().map(|entry| entry.id.clone()).collect();
    processes.iter_mut().for_each(|entry| _ = entry.parent.take_if(|parent| !ids.contains(parent)));
    Tree { processes, placements: placements(graph), blind_spots: blind_spots::find(graph) }
}

pub(crate) fn entry(graph: &Graph, process: &Process) -> Entry {
    let execs = graph.records_of(process).filter_map(|record| match &record.event {
        Event::Exec(exec) => Some(ExecCall {
            path: exec.program.path.clone(),
            argv: exec.program.argv.clone(),
            error: exec.error.clone(),
            log_line: record.line(),
        }),
        _ => None,
    });
    let images = || process.images.iter().copied();
    let hop = images().find_map(|image| Some((graph[image].parent?, graph.hop(image)?)));
    let creator = process.creator.map(|creator| graph[creator].id.clone());
    let rank = images().find_map(|image| graph[image].rank.filter(|rank| rank.application == image));
    Entry {
        id: process.id.clone(),
        host: graph.host(process).map(str::to_owned),
        pid: process.pid,
        parent: hop.map(|(client, _)| graph.process_of(client).id.clone()).or(creator.clone()),
        rank: rank.map(|rank| rank.number),
        execs: execs.collect(),
        creator,
        hop: hop.map(|(_, hop)| Join { evidence: hop.evidence, certain: hop.is_certain }),
        job: images().next_back().or(process.forked_in).and_then(|image| graph[image].job.clone()),
        exit_code: process.exit.and_then(|exit| if let Exit::Code(code) = exit { Some(code) } else { None }),
        signal: process
            .exit
            .and_then(|exit| if let Exit::Signal(it) = exit { Some(signal_name(it)) } else { None }),
    }
}
