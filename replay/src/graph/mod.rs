//! The launch graph. Its nodes are program images: one process from one exec to the next.
//!
//! A [`Builder`] makes it from recordings. Every image has at most one parent on its *launch path*,
//! the way that its environment came: the request that started it if there is one, else its fork
//! or exec. The paths form a forest, which [`Graph::images`] walks parents first.

mod abridge;
mod builder;
mod clocks;
mod hops;
mod last_environment;
mod part;
mod paths;
mod ranks;
mod records;
mod select;
mod shared;
mod sockets;
mod state;
mod trail;
mod walks;

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use launchers::{Launcher, Request, Role};
use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use recording::{
    Bytes, Environment, Errno, Event, Exit, Gap, Header, LoadedFile, Micros, Milestone, Pid, Program, Tables,
    file_name,
};
use rustc_hash::FxHashMap;

pub use self::builder::Builder;
pub use self::part::{Detail, Part};
pub use self::records::Record;
use self::records::{RecordIndex, Records};
pub use self::select::SelectError;
pub use self::shared::Shared;
pub use self::sockets::{Endpoint, Side};

pub type ImageId = NodeIndex;
type Questions = Arc<[(Bytes, bool)]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessIndex(usize);

impl ProcessIndex {
    pub(crate) fn index(self) -> usize {
        self.0
    }
}

#[derive(Default)]
pub struct Graph {
    /// All edges, for algorithms that need more than the launch paths.
    pub edges: DiGraph<Image, Edge>,
    pub inputs: Vec<Input>,
    pub endpoints: Vec<Endpoint>,
    /// Requests for which nothing recorded was started.
    pub unanswered: Vec<(ImageId, Request)>,
    processes: Vec<Process>,
    pub hosts: Vec<Host>,
    records: Records,
    /// Of abridged recordings. One MPI library asks the same thousands on every host.
    questions: FxHashMap<ImageId, Vec<Questions>>,
    order: Vec<ImageId>,
    has_many_hosts: bool,
}

/// One recording or log.
pub struct Input {
    pub name: String,
    /// What tells it from the others in few words: its host, or else its file's name.
    pub label: String,
    default_host: usize,
    pub header: Header,
    pub tables: Tables,
    pub gaps: Vec<(Option<ProcessIndex>, Gap)>,
    /// Added to its times, this puts them on the clock of the whole launch.
    offset: i64,
    last_time: Option<Micros>,
}

#[derive(Default)]
pub struct Host {
    pub name: Option<String>,
    /// Of a log's host, only those that its programs used.
    pub addresses: Vec<std::net::IpAddr>,
    /// Empty where they are not known.
    pub interfaces: Vec<recording::Interface>,
}

pub struct Process {
    /// What the user sees and types: the pid, with the host if there are several.
    pub id: String,
    pub pid: Pid,
    pub inner_pid: Option<Pid>,
    pub input: usize,
    pub creator: Option<ProcessIndex>,
    /// Empty for a fork that never called exec: it counts as part of `forked_in`.
    pub images: Vec<ImageId>,
    /// The image that it began as a copy of.
    pub forked_in: Option<ImageId>,
    pub exit: Option<Exit>,
    /// It is, or works for, one of many ranks that fared alike, and some of its records were left
    /// out: see [`Detail::Abridged`].
    pub is_abridged: bool,
    /// Its place in [`Graph::hosts`].
    pub host: usize,
    /// The first is its spawn.
    records: Vec<RecordIndex>,
    /// Those of them that are changes of its state.
    states: Vec<RecordIndex>,
}

#[derive(Default)]
pub struct Image {
    /// Empty where the exec was not seen.
    pub program: Program,
    pub environment: Option<Environment>,
    /// For a shell that failed: what it exported at its end, as far as that is known.
    pub last_environment: Option<Environment>,
    /// Set if the exec failed and the process gave up, so that the program never ran.
    pub error: Option<Errno>,
    pub role: Option<Role>,
    /// The image that forked or exec'd it.
    pub kernel_parent: Option<ImageId>,
    /// On the launch path.
    pub parent: Option<ImageId>,
    pub children: Vec<ImageId>,
    /// The launcher whose daemon built this image's environment afresh.
    pub started_by: Option<&'static dyn Launcher>,
    /// The nearest image up the path whose environment is known and led to this one's.
    pub heir_of: Option<ImageId>,
    /// The `mpiexec` or `srun` that it is or that it works for.
    pub launcher: Option<ImageId>,
    /// It asked for something that was not recorded, or a client that works for it did.
    pub has_unseen_part: bool,
    pub job: Option<Bytes>,
    /// The rank that it is, wraps or was started by.
    pub rank: Option<Rank>,
    /// Equal for images that came by the same programs and got the same variables' names.
    pub history: u64,
    process: usize,
    request: Option<EdgeIndex>,
    application: Option<ImageId>,
    /// Its places in the walk, and that of the first image after those below it.
    span: (u32, u32),
    /// Its exec, then its own records and those of its forks.
    records: Vec<RecordIndex>,
}

#[derive(Clone, Copy)]
pub struct Rank {
    pub number: u32,
    pub size: Option<u32>,
    /// What the launcher started, which may be a wrapper.
    pub start: ImageId,
    pub application: ImageId,
    pub convention: &'static dyn Launcher,
}

pub enum Edge {
    Fork,
    Exec,
    Request(Box<Hop>),
    /// From the image that connected to the one that listened.
    Channel,
}

/// A request, joined to what a daemon started for it.
pub struct Hop {
    pub request: Request,
    /// What the two sides have in common.
    pub evidence: &'static str,
    pub is_certain: bool,
}

impl Image {
    pub fn process(&self) -> ProcessIndex {
        ProcessIndex(self.process)
    }

    /// Whether its exec was seen.
    pub fn is_known(&self) -> bool {
        !self.program.path.is_empty()
    }

    pub fn name(&self) -> &[u8] {
        file_name(&self.program.path)
    }

    pub fn variable(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.environment.as_ref()?.get(name)
    }
}

impl Graph {
    /// The request that started it.
    pub fn hop(&self, image: ImageId) -> Option<&Hop> {
        match &self.edges[self[image].request?] {
            Edge::Request(hop) => Some(hop),
            _ => None,
        }
    }

    /// The program that does this image's work: itself, unless it is a shell or a wrapper.
    pub fn application(&self, image: ImageId) -> ImageId {
        self[image].application.unwrap_or(image)
    }

    pub fn process_of(&self, image: ImageId) -> &Process {
        &self.processes[self[image].process]
    }

    pub fn processes(&self) -> impl Iterator<Item = (ProcessIndex, &Process)> {
        (0..).map(ProcessIndex).zip(&self.processes)
    }

    pub fn input_of(&self, image: ImageId) -> &Input {
        &self.inputs[self.process_of(image).input]
    }

    pub fn host(&self, process: &Process) -> Option<&str> {
        self.hosts[process.host].name.as_deref()
    }

    pub(crate) fn host_of(&self, image: ImageId) -> Option<&str> {
        self.host(self.process_of(image))
    }

    pub(crate) fn has_many_hosts(&self) -> bool {
        self.has_many_hosts
    }

    /// What the same process exec'd next.
    pub(crate) fn successor(&self, image: ImageId) -> Option<ImageId> {
        let images = &self.process_of(image).images;
        images.get(images.binary_search(&image).ok()? + 1).copied()
    }

    /// How its process ended.
    pub fn exit(&self, image: ImageId) -> Option<Exit> {
        self.process_of(image).exit
    }

    /// What it and its forks did, from its exec on.
    pub fn records(&self, image: ImageId) -> impl DoubleEndedIterator<Item = &Record> {
        self[image].records.iter().map(|&index| &self.records[index])
    }

    /// The same, each with the process that it is of.
    pub(crate) fn records_with_processes(
        &self,
        image: ImageId,
    ) -> impl Iterator<Item = (ProcessIndex, &Record)> {
        self[image].records.iter().map(|&index| (self.records.actor(index), &self.records[index]))
    }

    pub fn events(&self, image: ImageId) -> impl DoubleEndedIterator<Item = &Event> {
        self.records(image).map(|record| &record.event)
    }

    /// The names that it called `getenv` for, and whether each was found.
    pub(crate) fn questions(&self, image: ImageId) -> impl DoubleEndedIterator<Item = (&Bytes, bool)> {
        let apart = self.questions.get(&image).into_iter().flatten().flat_map(|some| some.iter());
        let recorded = self.events(image).filter_map(|event| match event {
            Event::Asked { name, found } => Some((name, *found)),
            _ => None,
        });
        apart.map(|(name, found)| (name, *found)).chain(recorded)
    }

    /// The binary and the libraries that it was seen to be made of.
    pub(crate) fn loaded(&self, image: ImageId) -> impl Iterator<Item = &LoadedFile> {
        self.events(image)
            .flat_map(|event| if let Event::Loaded { files } = event { &files[..] } else { &[] })
    }

    pub(crate) fn has_reached(&self, image: ImageId, milestone: Milestone) -> bool {
        self.events(image).any(|event| *event == Event::Milestone(milestone))
    }

    /// What one process did, across its execs.
    pub fn records_of<'a>(&'a self, process: &'a Process) -> impl DoubleEndedIterator<Item = &'a Record> {
        process.records.iter().map(|&index| &self.records[index])
    }
}

impl Index<ImageId> for Graph {
    type Output = Image;

    fn index(&self, image: ImageId) -> &Image {
        &self.edges[image]
    }
}

impl IndexMut<ImageId> for Graph {
    fn index_mut(&mut self, image: ImageId) -> &mut Image {
        &mut self.edges[image]
    }
}

impl Index<ProcessIndex> for Graph {
    type Output = Process;

    fn index(&self, process: ProcessIndex) -> &Process {
        &self.processes[process.0]
    }
}
