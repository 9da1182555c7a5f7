//! Folds records into processes and images, then runs the passes that link them.

use recording::{Event, Exec, Gap, GapKind, Header, ProcessId, Record, Spawn, Tables};
use rustc_hash::FxHashMap;

use super::part::{Asking, Contents, Item};
use super::{
    Detail, Edge, Graph, Host, Image, ImageId, Input, Part, Process, ProcessIndex, RecordIndex, Shared,
};

#[derive(Default)]
pub struct Builder {
    graph: Graph,
    /// The processes of the recording being read.
    known: FxHashMap<ProcessId, ProcessIndex>,
    default_host: usize,
    shared: Shared,
}

impl Builder {
    /// Adds one recording. Those added together make one launch.
    pub fn add<E>(
        &mut self,
        name: &str,
        header: Header,
        records: impl Iterator<Item = Result<Record, E>>,
    ) -> Result<(), E> {
        let part = Part::read(name, header, records, Detail::Whole, &mut self.shared)?;
        self.add_part(part);
        Ok(())
    }

    pub fn add_part(&mut self, part: Part) {
        self.known.clear();
        self.default_host = self.add_host(Host { name: part.header.host.clone(), ..Host::default() });
        let mut input = Input {
            name: part.name,
            label: String::new(),
            default_host: self.default_host,
            header: part.header,
            tables: part.tables,
            gaps: Vec::new(),
            offset: 0,
            last_time: part.last_time,
        };
        let (processes, images) = (self.graph.processes.len(), self.graph.edges.node_count());
        if self.graph.records.has_room(part.contents.records.len()) {
            self.take_all(&mut input, part.contents);
        } else {
            let detail = "it was not read: the launch has more than 4 billion events";
            input.gaps.push((None, Gap::new(GapKind::Unreadable, detail)));
        }
        for process in part.abridged.iter().filter_map(|id| self.known.get(id)) {
            self.graph.processes[process.0].is_abridged = true;
        }
        self.graph.processes[processes..].iter_mut().for_each(|process| process.records.shrink_to_fit());
        for image in (images..self.graph.edges.node_count()).map(ImageId::new) {
            self.graph[image].records.shrink_to_fit();
        }
        self.graph.inputs.push(input);
    }

    pub fn finish(self) -> Graph {
        let mut graph = self.graph;
        graph.assign_roles();
        graph.collect_endpoints();
        graph.join_hops();
        graph.name_hosts();
        graph.pair_endpoints();
        graph.align_clocks();
        graph.walk_paths();
        graph.find_ranks();
        graph.find_last_environments();
        graph.name_processes();
        graph
    }

    fn take_all(&mut self, input: &mut Input, contents: Contents) {
        for item in contents.into_items() {
            match item {
                Item::Record(record) => self.take(input, record),
                Item::Asking(Asking { process, questions, .. }) => {
                    let process = self.process(process);
                    let image = self.running(process);
                    self.graph.questions.entry(image).or_default().push(questions);
                }
            }
        }
    }

    /// Its spawn may have been lost.
    fn process(&mut self, id: ProcessId) -> ProcessIndex {
        self.known.get(&id).copied().unwrap_or_else(|| self.spawn(id, &Spawn::default()))
    }

    fn take(&mut self, input: &mut Input, record: Record) {
        let process = record.process.map(|id| match &record.event {
            Event::Spawn(spawn) => self.spawn(id, spawn),
            _ => self.process(id),
        });
        match (&record.event, process) {
            (Event::Gap(gap), _) => input.gaps.push((process, (**gap).clone())),
            (&Event::Clock { wall }, _) => {
                input.offset = record.time.map_or(input.offset, |time| wall.wrapping_sub(time) as i64);
            }
            (Event::Host { name, addresses, interfaces }, None) => {
                let host = &mut self.graph.hosts[self.default_host];
                host.name = name.clone().or(host.name.take());
                host.addresses.extend(addresses);
                host.interfaces = interfaces.to_vec();
            }
            (Event::Host { name, addresses, interfaces }, Some(process)) => {
                let (name, addresses, interfaces) = (name.clone(), addresses.to_vec(), interfaces.to_vec());
                let host = self.add_host(Host { name, addresses, interfaces });
                self.graph.processes[process.0].host = host;
            }
            (_, Some(process)) => self.attribute(process, record, &input.tables),
            (_, None) => {}
        }
    }

    fn add_host(&mut self, host: Host) -> usize {
        self.graph.hosts.push(host);
        self.graph.hosts.len() - 1
    }

    /// A creator must have come earlier, so the kernel's lineage has no cycle.
    fn spawn(&mut self, id: ProcessId, spawn: &Spawn) -> ProcessIndex {
        let creator = spawn.creator.and_then(|creator| self.known.get(&creator).copied());
        let process = Process {
            id: String::new(),
            pid: spawn.pid,
            inner_pid: spawn.inner_pid,
            input: self.graph.inputs.len(),
            creator,
            images: Vec::new(),
            forked_in: creator.map(|creator| self.running(creator)),
            exit: None,
            is_abridged: false,
            host: creator.map_or(self.default_host, |creator| self.graph[creator].host),
            records: Vec::new(),
            states: Vec::new(),
        };
        let index = ProcessIndex(self.graph.processes.len());
        self.graph.processes.push(process);
        self.known.insert(id, index);
        index
    }

    fn current(&self, process: ProcessIndex) -> Option<ImageId> {
        self.graph[process].images.last().copied().or(self.graph[process].forked_in)
    }

    /// A process that acts before any exec of its own is seen runs an unknown image.
    fn running(&mut self, process: ProcessIndex) -> ImageId {
        self.current(process).unwrap_or_else(|| self.add_image(process, Image::default()))
    }

    fn attribute(&mut self, process: ProcessIndex, record: Record, tables: &Tables) {
        let index = self.graph.records.next_index();
        let image = match &record.event {
            Event::Exec(exec) if exec.error.is_none() => Some(self.exec(process, exec, tables)),
            Event::Exec(_) | Event::Spawn(_) | Event::State(_) => self.current(process),
            // A first sample may come before the description of a process that was attached to.
            Event::Activity(_) if record.line.is_none() => self.current(process),
            &Event::Exit(exit) => {
                self.graph.processes[process.0].exit = Some(exit);
                self.give_up(process, tables);
                Some(self.running(process))
            }
            Event::Interpreter { argv } => {
                let image = self.running(process);
                self.graph[image].program.interpreter.clone_from(argv);
                Some(image)
            }
            _ => Some(self.running(process)),
        };
        if let Some(image) = image {
            self.graph[image].records.push(index);
        }
        let own = &mut self.graph.processes[process.0];
        own.records.push(index);
        own.states.extend(matches!(record.event, Event::State(_)).then_some(index));
        self.graph.records.push(process, record.into());
    }

    fn exec(&mut self, process: ProcessIndex, exec: &Exec, tables: &Tables) -> ImageId {
        let environment = exec.environment.and_then(|id| tables.environment(id)).cloned();
        let image = Image {
            program: exec.program.clone(),
            environment,
            error: exec.error.clone(),
            ..Image::default()
        };
        self.add_image(process, image)
    }

    /// A process that ends after a failed exec gets an image for the program that never ran.
    fn give_up(&mut self, process: ProcessIndex, tables: &Tables) {
        let mut last: Vec<RecordIndex> = Vec::new();
        let mut failed: Option<Exec> = None;
        for &index in self.graph[process].records.iter().rev() {
            match &self.graph.records[index].event {
                Event::Exec(exec) if exec.error.is_some() => {
                    // In a search of PATH, any other error says more than "not found".
                    let is_telling = exec.error.as_ref().is_some_and(|error| !error.is("ENOENT"));
                    if failed.is_none() || is_telling {
                        failed = Some((**exec).clone());
                    }
                }
                // It went on to do something else.
                Event::Exec(_) | Event::Spawn(_) | Event::Source(_) | Event::Socket(_) => break,
                _ => {}
            }
            last.push(index);
        }
        if let Some(exec) = failed {
            let image = self.exec(process, &exec, tables);
            self.graph[image].records.extend(last.into_iter().rev());
        }
    }

    fn add_image(&mut self, process: ProcessIndex, image: Image) -> ImageId {
        let parent = self.current(process);
        let edge = if self.graph[process].images.is_empty() { Edge::Fork } else { Edge::Exec };
        let image =
            self.graph.edges.add_node(Image { process: process.0, kernel_parent: parent, parent, ..image });
        if let Some(parent) = parent {
            self.graph.edges.add_edge(parent, image, edge);
        }
        self.graph.processes[process.0].images.push(image);
        image
    }
}

impl Graph {
    fn assign_roles(&mut self) {
        for image in self.edges.node_weights_mut() {
            image.role = launchers::claims(&image.program).next().map(|(_, role)| role);
        }
    }

    /// Names the hosts that no recording named, and makes those with the same name one.
    fn name_hosts(&mut self) {
        for image in self.edges.node_indices() {
            let host = self.process_of(image).host;
            if self.hosts[host].name.is_some() {
                continue;
            }
            let own = self[image].started_by.zip(self[image].environment.as_ref());
            let asked = || self.hop(image).filter(|hop| hop.is_certain)?.request.host.as_deref();
            let name = own.and_then(|(launcher, environment)| launcher.host(environment)).or_else(asked);
            self.hosts[host].name = name.map(crate::words::text);
        }
        let mut uses: FxHashMap<&Option<String>, usize> = FxHashMap::default();
        self.inputs
            .iter()
            .for_each(|input| *uses.entry(&self.hosts[input.default_host].name).or_default() += 1);
        for input in &mut self.inputs {
            let host = Some(&self.hosts[input.default_host].name).filter(|name| uses[name] == 1);
            input.label = host
                .cloned()
                .flatten()
                .unwrap_or_else(|| crate::words::text(recording::file_name(input.name.as_bytes())));
        }
        let mut first = FxHashMap::default();
        let same: Vec<usize> = (0..self.hosts.len())
            .map(|host| self.hosts[host].name.clone().map_or(host, |name| *first.entry(name).or_insert(host)))
            .collect();
        for (host, &same) in same.iter().enumerate() {
            let addresses = std::mem::take(&mut self.hosts[host].addresses);
            self.hosts[same].addresses.extend(addresses);
            if self.hosts[same].interfaces.is_empty() {
                self.hosts[same].interfaces = std::mem::take(&mut self.hosts[host].interfaces);
            }
        }
        self.processes.iter_mut().for_each(|process| process.host = same[process.host]);
        self.has_many_hosts = self.processes.windows(2).any(|pair| pair[0].host != pair[1].host);
    }

    fn name_processes(&mut self) {
        let mut uses: FxHashMap<String, u32> = FxHashMap::default();
        for process in &mut self.processes {
            let id = match &self.hosts[process.host].name {
                Some(host) if self.has_many_hosts => format!("{host}:{}", process.pid),
                _ => process.pid.to_string(),
            };
            let count = uses.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
            process.id = if *count == 1 { id } else { format!("{id}.{count}") };
        }
    }
}
