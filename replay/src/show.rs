//! The answer of `show`: all about one process.

use recording::{Bytes, Descriptor, Errno, Event, Ids, Limit, SourceKind, State};
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId, ProcessIndex};
use crate::group::distinct;
use crate::stderr::stderr_and_commands;
use crate::tree::{Entry, entry};

#[derive(Serialize, JsonSchema)]
pub struct Show {
    #[serde(flatten)]
    pub entry: Entry,
    /// Its launch path, in words.
    pub launch_path: String,
    /// The program that the fields below belong to.
    pub path: Bytes,
    pub argv: Vec<Bytes>,
    /// The binary that ran, links resolved.
    pub binary: Option<Bytes>,
    /// The entries as given, in order and with duplicates. Null if they were not captured.
    pub environment: Option<Vec<Bytes>>,
    pub cwd: Option<Bytes>,
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub ids: Option<Ids>,
    pub umask: Option<u32>,
    /// The CPUs that it may run on.
    pub affinity: Option<String>,
    /// Each with `name`, `soft` and `hard`; null is unlimited.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub limits: Vec<Limit>,
    /// Each with `fd` and `target`.
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub descriptors: Vec<Descriptor>,
    /// The shared libraries that the loader mapped.
    pub libraries: Vec<Bytes>,
    /// The scripts, start-up files and host files that it read.
    pub files_read: Vec<Bytes>,
    /// The names that it called `getenv` for and did not find.
    pub asked_in_vain: Vec<Bytes>,
    pub failed_opens: Vec<(Bytes, Errno)>,
    pub stderr: Vec<Bytes>,
}

pub fn show(graph: &Graph, process: ProcessIndex, image: ImageId) -> Show {
    let node = &graph[image];
    let State { cwd, ids, umask, limits, affinity, descriptors } = graph.state(image);
    let events = || graph.events(image);
    let read = events().filter_map(|event| match event {
        Event::Source(source) if source.kind != SourceKind::ModuleOutput => Some(source.path.clone()),
        _ => None,
    });
    let asked = graph.questions(image).filter(|(_, found)| !found).map(|(name, _)| name.clone());
    let failed_opens = events().filter_map(|event| match event {
        Event::OpenFailed { path, error } => Some((path.clone(), error.clone())),
        _ => None,
    });
    let loaded = graph.loaded(image).map(|file| file.path.clone());
    Show {
        entry: entry(graph, &graph[process]),
        launch_path: graph.path(image),
        path: node.program.path.clone(),
        argv: node.program.argv.clone(),
        binary: node.program.binary.clone(),
        environment: node.environment.as_ref().map(|environment| environment.entries().cloned().collect()),
        cwd,
        ids,
        umask,
        affinity,
        limits: limits.unwrap_or_default(),
        descriptors: descriptors.unwrap_or_default(),
        libraries: loaded.filter(|path| Some(path) != node.program.binary.as_ref()).collect(),
        files_read: distinct(read),
        asked_in_vain: asked.collect(),
        failed_opens: failed_opens.collect(),
        stderr: stderr_and_commands(graph, image).map(|(line, _)| line.into()).collect(),
    }
}
