//! Puts the answer for one start together, and judges which stalls are faults.

use recording::{Micros, Origin as Source};

use super::cause::Cause;
use super::hang::LONG;
use super::path::{Goal, Step};
use super::start::{Member, Start};
use super::sums::{Spine, Sum};
use super::threads::Threads;
use super::{Hang, Milestones, Phase, PhaseTime, Stall, StartUp, Straggler};
use crate::blame::Blamer;
use crate::graph::ImageId;
use crate::group::grouped;
use crate::net::address;
use crate::variables::Origin;
use crate::words::{duration, seconds, text};

/// A shorter stall is not worth a search for its line, nor a rank the name of straggler.
pub const NOTABLE: Micros = 20_000;
const MOST_STALLS: usize = 100;
/// With no stall as long as this in its start-up, a program that is not MPI is shown to its end.
const DULL: Micros = 200_000;

/// A critical path, summed.
pub struct Account<'a> {
    pub steps: Vec<Step<'a>>,
    sums: Vec<Sum<'a>>,
    pub spine: Spine<'a>,
}

impl<'a> Threads<'a> {
    pub fn report(&self, start: &Start, blamer: &mut Blamer) -> Option<StartUp> {
        let graph = self.graph;
        let hang = self.hang(start, blamer);
        let (last, ready) = self.finish(start)?;
        let account = |image: ImageId, time, rank: Option<&Member>| {
            let mut steps = self.critical_path(&Goal {
                process: graph[image].process(),
                time,
                in_init_since: rank.and_then(|rank| rank.first_word),
                init_called: rank.and_then(|rank| rank.init_called.or(rank.first_word)),
                floor: start.floor,
            });
            self.mark_queue(&mut steps);
            let spine = Spine::new(graph, image);
            Account { sums: self.sums(&spine, &steps), steps, spine }
        };
        let mut path = match &hang {
            // A snapshot has no history.
            Some(hang) if self.is_snapshot(hang.image) => account(hang.image, 0, None),
            Some(hang) => account(hang.image, hang.during.start.min(self.last_seen(hang.image)?), None),
            None => account(last.application, ready, Some(last)),
        };
        // A busy machine stretches whatever computes.
        let is_slight = |sum: &Sum<'a>| {
            sum.length
                < if matches!(sum.chief.wait.cause, Cause::Running | Cause::Tracer) { LONG } else { DULL }
        };
        let is_dull = hang.is_none() && last.first_word.is_none() && path.sums.iter().all(is_slight);
        if is_dull {
            let ends = start.members.iter().map(|member| member.rank.map_or(start.head, |rank| rank.start));
            let (end, image) = ends.filter_map(|image| Some((self.last_seen(image)?, image))).max()?;
            path = account(image, end.max(ready), None);
        }
        let is_plain = |sum: &&Sum<'a>| sum.chief.wait.cause != Cause::Tracer;
        let sums: Vec<&Sum<'a>> = path.sums.iter().filter(is_plain).take(MOST_STALLS).collect();
        let mut stalls: Vec<Stall> = sums.iter().map(|sum| self.stall(sum, &path.spine, blamer)).collect();
        let straggler =
            self.straggler(start, last, &path).filter(|_| hang.is_none() && !self.is_snapshot(start.head));
        if hang.is_none() && !is_dull && !self.is_snapshot(start.head) {
            self.judge(start, last, &path, &sums, &mut stalls);
        }
        let began = path.steps.last().map_or(ready, |step| step.from);
        let mut phases: Vec<(Phase, Micros)> =
            path.steps.iter().map(|step| (path.spine.phase(step), step.length())).collect();
        if let Some(hang) = &hang {
            let stall = self.hang_as_stall(hang);
            phases.push((stall.phase, hang.during.end - hang.during.start));
            stalls.insert(stalls.partition_point(|other| other.seconds > stall.seconds), stall);
        }
        let total = |same: &Vec<(Phase, Micros)>| PhaseTime {
            phase: same[0].0,
            seconds: seconds(same.iter().map(|it| it.1).sum()),
        };
        let mut phases: Vec<PhaseTime> = grouped(phases, |it| it.0).iter().map(total).collect();
        phases.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let length = phases.iter().fold(0.0, |sum, phase| sum + phase.seconds);
        let first = path
            .steps
            .iter()
            .rev()
            .map(|step| step.wait.image)
            .find(|&image| graph[image].is_known())
            .unwrap_or(start.head);
        let goal = match (&hang, is_dull, start.has_ranks()) {
            (Some(_), ..) => "the interruption",
            (_, true, true) => "the end of the last rank",
            (_, false, true) => "the last rank",
            _ if is_dull || Some(ready) == self.last_seen(last.application) => "its end",
            _ => &format!("the start of {}", graph.name(last.application)),
        };
        let is_live =
            !matches!(graph.input_of(last.application).header.origin, Source::Log { .. } | Source::Snapshot);
        let own = phases.iter().find(|it| it.phase == Phase::Tracer).map_or(0.0, |it| it.seconds);
        Some(StartUp {
            summary: match self.is_snapshot(start.head) {
                true if hang.is_some() => format!("{} of samples", duration(length)),
                true => {
                    format!("no hang seen in {} of samples of {}", duration(length), graph.label(start.head))
                }
                false => format!("{} from {} to {goal}", duration(length), graph.name(first)),
            },
            seconds: Some(length),
            phases,
            stalls,
            straggler,
            hang,
            ranks: self.milestones(start, began),
            tracer_seconds: (is_live && self.has_waits(graph[last.application].process())).then_some(own),
            path: path.steps.iter().rev().map(Into::into).collect(),
        })
    }

    fn stall(&self, sum: &Sum<'a>, spine: &Spine<'a>, blamer: &mut Blamer) -> Stall {
        let (graph, wait) = (self.graph, &sum.chief.wait);
        let is_notable = sum.length >= NOTABLE;
        let origin = sum
            .command
            .filter(|_| is_notable)
            .and_then(|command| self.line_of(command, blamer))
            .unwrap_or_default();
        let place = match origin.location.brief() {
            Some(place) => format!(", at {place}"),
            None => is_notable
                .then(|| self.last_file(&sum.chief))
                .flatten()
                .map(|file| format!(", after reading {file}"))
                .unwrap_or_default(),
        };
        let (who, doing) = (self.who(sum), self.doing(wait, &sum.steps, sum.path) + &place);
        let log_line = wait.span.record.and_then(|record| record.line());
        Stall {
            seconds: seconds(sum.length),
            process: graph.process_of(wait.image).id.clone(),
            summary: format!("{who} spent {} {doing}", duration(seconds(sum.length))),
            cause: wait.cause,
            phase: spine.phase(&sum.chief),
            rank: graph[wait.image].rank.map(|rank| rank.number),
            subject: wait.server.map(address).or(sum.path.map(text)),
            origin: Origin { log_line, ..origin },
            brief: format!("{who}: {doing}"),
            image: wait.image,
            fault: None,
        }
    }

    fn hang_as_stall(&self, hang: &Hang) -> Stall {
        let node = &self.graph[hang.image];
        let wait = self.last_wait(node.process(), hang.during.end).filter(|_| !hang.links.is_empty());
        let is_script = node.is_utility() || node.program.shell().is_some();
        Stall {
            seconds: seconds(hang.during.end - hang.during.start),
            process: hang.process.clone(),
            summary: hang.summary.clone(),
            cause: wait.map_or(Cause::Peer, |wait| wait.cause),
            phase: if node.role.is_some() {
                Phase::Launcher
            } else if is_script {
                Phase::Shell
            } else {
                Phase::Application
            },
            rank: node.rank.map(|rank| rank.number),
            subject: wait.and_then(|wait| wait.server.map(address).or(wait.path().map(|path| text(path)))),
            origin: hang.origin.clone(),
            brief: "hung, as above".to_owned(),
            image: hang.image,
            fault: None,
        }
    }

    pub fn straggler(&self, start: &Start, last: &Member, path: &Account<'a>) -> Option<Straggler> {
        let others = start.members.iter().filter(|member| member.application != last.application);
        let mut times: Vec<Micros> =
            others.filter_map(|member| Some(self.progress(start, member)?.0)).collect();
        times.sort_unstable();
        let late =
            self.progress(start, last)?.0.checked_sub(*times.get(times.len().saturating_sub(1) / 2)?)?;
        let process = self.graph.process_of(last.application).id.clone();
        // The tracer watches some ranks more closely than others, which is not their fault.
        let held = path
            .steps
            .iter()
            .filter(|step| step.wait.cause == Cause::Tracer && step.wait.image == last.application);
        let held: Micros = held.map(Step::length).sum();
        let late = late.saturating_sub(held);
        (late >= NOTABLE.max(held)).then_some(Straggler {
            rank: last.rank?.number,
            process,
            seconds: seconds(late),
        })
    }

    fn milestones(&self, start: &Start, began: Micros) -> Vec<Milestones> {
        let since = |time: Option<Micros>| {
            Some(seconds(time.filter(|_| !self.is_snapshot(start.head))?.saturating_sub(began)))
        };
        let milestones = |member: &Member| {
            Some(Milestones {
                rank: member.rank?.number,
                process: self.graph.process_of(member.application).id.clone(),
                spawned: since(member.spawned),
                execed: since(member.execed),
                first_word: since(member.first_word),
                init_returned: since(member.init_returned),
            })
        };
        let mut all: Vec<Milestones> = start.members.iter().filter_map(milestones).collect();
        all.sort_by_key(|it| it.rank);
        all
    }
}
