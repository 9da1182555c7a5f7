//! Puts the times into a timeline's lanes, and lays the critical path across them.

use std::cmp::Reverse;

use recording::{Event, Micros, Milestone};

use super::{Lane, Mark, Pause, Run, Stretch, Timeline, folds};
use crate::graph::ImageId;
use crate::stalls::{Cause, Leg, StartUp, Threads};
use crate::stderr::stderr_and_commands;
use crate::tree::run;
use crate::words::{seconds, shortened, text};

/// In a folded timeline, only the longest are kept.
const MOST_WAITS: usize = 24;
const MOST_IMAGES: usize = 12;
/// There, a stretch of the critical path below this share of it counts as part of the one before.
const FINEST_SHARE: Micros = 400;

struct Clock<'a> {
    threads: &'a Threads<'a>,
    origin: Micros,
}

pub fn fill<'a>(timeline: &mut Timeline, threads: &'a Threads<'a>, unfolded: bool) {
    let graph = threads.graph;
    let start = timeline.start.as_ref();
    let legs = start.map_or(Vec::new(), |start| legs(threads, start));
    let beginnings = |of_running: bool| {
        let firsts = timeline.lanes.iter().flat_map(|lane| &lane.line.firsts);
        let lives = firsts.filter_map(|&first| threads.life(graph[first].process()));
        lives.filter(move |life| life.is_existing == of_running).map(|life| life.birth)
    };
    // A daemon may idle for minutes before the job comes.
    let origin = beginnings(false).chain(legs.first().map(|leg| leg.from)).min();
    let Some(origin) = origin.or_else(|| beginnings(true).min()) else { return };
    let clock = Clock { threads, origin };
    timeline.lanes.iter_mut().for_each(|lane| clock.fill(lane, unfolded));
    let places = folds::inherit(graph, timeline.lanes_of_images(graph));
    timeline.critical_path = clock.critical_path(&legs, &places, unfolded);
    let last = timeline.critical_path.last_mut().filter(|last| last.is_hang);
    if let Some((last, hang)) = last.zip(start.and_then(|start| start.hang.as_ref())) {
        last.pause.doing = hang.summary.clone();
    }
    let ends = timeline.lanes.iter().filter_map(|lane| Some(lane.span?.1));
    timeline.seconds = ends.chain(timeline.critical_path.last().map(|it| it.pause.to)).reduce(f64::max);
    timeline.has_waits = timeline.lanes.iter().any(|lane| threads.has_waits(graph[lane.image].process()));
    timeline.origin = origin;
}

/// With the hang, if there is one, as the last.
fn legs(threads: &Threads<'_>, start: &StartUp) -> Vec<Leg> {
    let hang = start.hang.as_ref().map(|hang| {
        let stall = start.stalls.iter().find(|stall| stall.summary == hang.summary);
        let cause = stall.map_or(Cause::Peer, |stall| stall.cause);
        // If the chain ends at a process that is gone, it is its launcher that waits.
        let is_gone =
            threads.end(hang.image).is_some_and(|end| end < hang.during.start.midpoint(hang.during.end));
        let image = threads.graph[hang.image].launcher.filter(|_| is_gone).unwrap_or(hang.image);
        Leg { from: hang.during.start, to: hang.during.end, image, cause, thread: None }
    });
    start.path.iter().copied().chain(hang).collect()
}

/// Whether the second is more of the same work.
fn goes_on(first: &Leg, second: &Leg) -> bool {
    (first.image, first.cause) == (second.image, second.cause)
        && matches!(first.cause, Cause::Running | Cause::Init | Cause::Unseen)
}

/// Keeps the order.
fn keep_longest<T>(all: &mut Vec<T>, most: usize, span: impl Fn(&T) -> (Micros, Micros)) {
    if all.len() > most {
        all.sort_by_key(|it| Reverse(span(it).1 - span(it).0));
        all.truncate(most);
        all.sort_by_key(&span);
    }
}

impl Clock<'_> {
    fn at(&self, time: Micros) -> f64 {
        seconds(time.saturating_sub(self.origin))
    }

    /// Each program's time, in the process that begins with this image.
    fn runs(&self, first: ImageId) -> Option<Vec<(ImageId, Micros, Micros)>> {
        let (threads, graph) = (self.threads, self.threads.graph);
        let is_own_birth = graph.process_of(first).images.first() == Some(&first);
        let birth = threads.life(graph[first].process())?.birth;
        let mut from = if is_own_birth { birth } else { threads.graph.began(first)? };
        let each = |image: ImageId| {
            let next = graph.successor(image).and_then(|next| threads.graph.began(next));
            let to = next.or_else(|| threads.last_seen(image))?.max(from);
            Some((image, std::mem::replace(&mut from, to), to))
        };
        run(graph, first).map(each).collect()
    }

    fn fill(&self, lane: &mut Lane, unfolded: bool) {
        let graph = self.threads.graph;
        let Some(mut runs) = self.runs(lane.line.firsts[0]) else { return };
        let span = |runs: &[(ImageId, Micros, Micros)]| (runs[0].1, runs[runs.len() - 1].2);
        let (from, to) = span(&runs);
        let all = lane.line.firsts.iter().filter_map(|&first| Some(span(&self.runs(first)?)));
        lane.span = all.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).map(|it| (self.at(it.0), self.at(it.1)));
        let mut waits = self.threads.waits_of(graph[lane.image].process(), from.max(self.origin)..to);
        if !unfolded {
            keep_longest(&mut waits, MOST_WAITS, |leg| (leg.from, leg.to));
            keep_longest(&mut runs, MOST_IMAGES, |run| (run.1, run.2));
        }
        lane.waits = waits.iter().map(|leg| self.pause(leg, leg.from, leg.to)).collect();
        let run =
            |(image, from, to)| Run { name: graph.name(image), from: self.at(from), to: self.at(to), image };
        lane.images = runs.into_iter().map(run).collect();
        lane.milestones = self.milestones(lane.image);
    }

    fn pause(&self, leg: &Leg, from: Micros, to: Micros) -> Pause {
        Pause { from: self.at(from), to: self.at(to), cause: leg.cause, doing: self.threads.doing_in(leg) }
    }

    fn milestones(&self, image: ImageId) -> Vec<Mark> {
        let graph = self.threads.graph;
        let first = |is_wanted: &dyn Fn(&Event) -> bool| {
            graph.time(image, graph.records(image).find(|record| is_wanted(&record.event))?)
        };
        let reached = |milestone| first(&|event| *event == Event::Milestone(milestone));
        let returned = reached(Milestone::MpiInitReturned);
        let word = first(&|event| crate::stalls::is_word(graph, image, event));
        let said = stderr_and_commands(graph, image).next().map(|(line, _)| shortened(&text(line), 120));
        let marks = [
            (reached(Milestone::MpiInitCalled), "called MPI_Init".to_owned()),
            (word.filter(|_| word != returned), "first word to its launcher".to_owned()),
            (returned, "MPI_Init returned".to_owned()),
            (
                first(&|event| matches!(event, Event::Stderr { .. })).filter(|_| said.is_some()),
                format!("wrote to stderr: {}", said.unwrap_or_default()),
            ),
        ];
        let mut marks: Vec<Mark> =
            marks.into_iter().filter_map(|(time, what)| Some(Mark { at: self.at(time?), what })).collect();
        marks.sort_by(|a, b| a.at.total_cmp(&b.at));
        marks
    }

    fn critical_path(&self, legs: &[Leg], places: &[Option<usize>], unfolded: bool) -> Vec<Stretch> {
        let length = |leg: &Leg| leg.to - leg.from;
        let finest = if unfolded { 0 } else { legs.iter().map(length).sum::<Micros>() / FINEST_SHARE };
        // Each with its lane, its longest leg, and its bounds.
        let mut stretches: Vec<(usize, &Leg, Micros, Micros)> = Vec::new();
        for (at, leg) in legs.iter().enumerate() {
            // A daemon's time goes to what it started.
            let mut later = legs[at..].iter().take(crate::stalls::MOST_SEARCHED);
            let lane = later.find_map(|leg| places[leg.image.index()]).or(stretches.last().map(|it| it.0));
            let Some(lane) = lane else { continue };
            match stretches.last_mut() {
                Some((known, chief, from, to))
                    if leg.thread.is_some()
                        && (length(leg).max(*to - *from) < finest || goes_on(chief, leg)) =>
                {
                    *to = leg.to.max(*to);
                    if length(leg) > length(chief) {
                        (*known, *chief) = (lane, leg);
                    }
                }
                _ => stretches.push((lane, leg, leg.from, leg.to)),
            }
        }
        let stretch = |(lane, chief, from, to): (usize, &Leg, Micros, Micros)| Stretch {
            lane,
            is_hang: chief.thread.is_none(),
            who: self.threads.graph.title(chief.image),
            pause: self.pause(chief, from, to),
        };
        stretches.into_iter().map(stretch).collect()
    }
}
