//! The events of a playback, with what it takes to give the state after any one of them at once.

use recording::Micros;
use rustc_hash::FxHashMap;

use super::living::Living;
use super::{Alive, Happening, alive, happenings};
use crate::graph::{Graph, ProcessIndex, Record};

pub struct Tape<'a> {
    pub events: Vec<Happening>,
    /// The time of the first, on the clock of the whole launch.
    pub origin: Micros,
    graph: &'a Graph,
    timeline: Vec<(Option<Micros>, ProcessIndex, &'a Record)>,
    /// The place in `timeline` of each event.
    places: Vec<usize>,
    /// The places of each process's records.
    of_process: FxHashMap<ProcessIndex, Vec<usize>>,
}

impl<'a> Tape<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let timeline = graph.records_by_time();
        let origin = timeline.iter().find_map(|&(time, ..)| time).unwrap_or(0);
        let (places, events) = happenings(graph, &timeline).unzip();
        let mut of_process = FxHashMap::<_, Vec<_>>::default();
        timeline.iter().zip(0..).for_each(|(it, place)| of_process.entry(it.1).or_default().push(place));
        Self { events, origin, graph, timeline, places, of_process }
    }

    /// The process of this event just after it, unless it has ended, and its creator if that lives.
    pub fn after(&self, event: usize) -> Option<(Alive, Option<Alive>)> {
        let (graph, last) = (self.graph, *self.places.get(event)?);
        let process = self.timeline[last].1;
        // Only what it inherited can shape it, so the records of its creators are enough.
        let creators = std::iter::successors(Some(process), |&process| graph[process].creator);
        let creators = creators.take(self.of_process.len()).filter_map(|it| self.of_process.get(&it));
        let mut places: Vec<usize> = creators.flatten().copied().filter(|&place| place <= last).collect();
        places.sort_unstable();
        let mut living = Living::new(graph);
        for (time, process, record) in places.into_iter().map(|place| self.timeline[place]) {
            living.take(process, record, time.map_or(0, |time| time - self.origin));
        }
        let state =
            |wanted| living.alive().find(|it| it.0 == wanted).map(|(_, life)| alive(&living, wanted, life));
        Some((state(process)?, graph[process].creator.and_then(state)))
    }
}
