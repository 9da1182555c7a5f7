//! The state of every process, brought forward one record at a time.

use std::collections::BTreeMap;

use recording::{Activity, Bytes, Environment, Event, Micros, Pid, Variable};

use crate::graph::{Graph, ImageId, ProcessIndex, Record};

pub struct Living<'a> {
    pub graph: &'a Graph,
    lives: BTreeMap<ProcessIndex, Life<'a>>,
}

#[derive(Default)]
pub struct Life<'a> {
    pub image: Option<ImageId>,
    pub environment: Option<Environment>,
    /// By thread, each with its beginning.
    pub activities: BTreeMap<Option<Pid>, (Micros, &'a Activity)>,
    has_ended: bool,
}

impl<'a> Living<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, lives: BTreeMap::new() }
    }

    pub fn alive(&self) -> impl Iterator<Item = (ProcessIndex, &Life<'a>)> {
        self.lives.iter().filter(|(_, life)| !life.has_ended).map(|(&process, life)| (process, life))
    }

    pub fn image(&self, process: ProcessIndex) -> Option<ImageId> {
        self.lives.get(&process)?.image
    }

    pub fn environment(&self, process: ProcessIndex) -> Option<&Environment> {
        self.lives.get(&process)?.environment.as_ref()
    }

    pub fn name(&self, process: ProcessIndex) -> String {
        self.image(process).map_or("process".to_owned(), |image| self.graph.name(image))
    }

    pub fn take(&mut self, index: ProcessIndex, record: &'a Record, time: Micros) {
        let (graph, process) = (self.graph, &self.graph[index]);
        let inherited = process.creator.and_then(|creator| self.environment(creator)).cloned();
        let life = self.lives.entry(index).or_insert_with(|| Life {
            image: process.forked_in.or(process.images.first().copied().filter(|&it| !graph[it].is_known())),
            environment: inherited,
            ..Life::default()
        });
        match &record.event {
            Event::Exec(exec) if exec.error.is_none() => {
                let own = life.image.filter(|&image| graph[image].process() == index);
                life.image = own.map_or(process.images.first().copied(), |own| graph.successor(own));
                life.environment = life.image.and_then(|image| graph[image].environment.clone());
                life.activities.clear();
            }
            Event::ShellChange { name, value, .. } => {
                life.environment = life.environment.as_ref().map(|old| changed(old, name, value.as_ref()));
            }
            Event::ShellEnvironment { environment } => {
                life.environment = graph.inputs[process.input].tables.environment(*environment).cloned();
            }
            Event::Activity(activity) => _ = life.activities.insert(record.thread(), (time, activity)),
            Event::Exit(_) => (life.has_ended, life.environment) = (true, None),
            _ => {}
        }
    }
}

fn changed(old: &Environment, name: &[u8], value: Option<&Bytes>) -> Environment {
    let kept = old.entries().filter(|entry| Variable::parse(entry).is_none_or(|it| it.name != name));
    kept.cloned().chain(value.map(|value| value.with_content(&[name, b"=", value].concat()))).collect()
}
