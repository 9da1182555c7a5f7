//! The launcher ended a job because a rank finished without joining the others. Where they wait on
//! instead, `stalls` finds the same.

use recording::{Event, Exit, Milestone};
use rustc_hash::FxHashMap;

use super::evidence::{Trouble, with_victims};
use crate::evidence::{launch_path, quote_with};
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{ImageId, Rank};
use crate::group::grouped;
use crate::stalls::{ABSENT_RANK_FIX, is_word};
use crate::variables::Origins;
use crate::words::ranks;

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let has_failed = |rank: &Rank| {
        graph[rank.start].launcher.is_some_and(|it| matches!(graph.exit(it), Some(Exit::Code(1..))))
    };
    let worlds = grouped(graph.ranks().filter(has_failed), |rank| graph[rank.start].launcher);
    if worlds.is_empty() {
        return Vec::new();
    }
    let spoke = |&image: &ImageId| {
        graph
            .events(image)
            .any(|event| is_word(graph, image, event) || *event == Event::Milestone(Milestone::MpiInitCalled))
    };
    let speakers = graph.images().filter(|&image| graph[image].rank.is_some()).filter(spoke);
    let speakers: FxHashMap<ImageId, ImageId> =
        speakers.filter_map(|image| Some((graph[image].rank?.start, image))).collect();
    worlds.iter().filter_map(|world| finding(launch, &trouble, world, &speakers)).take(MOST_GROUPS).collect()
}

fn finding(
    launch: &Launch<'_>,
    trouble: &Trouble<'_>,
    world: &[Rank],
    speakers: &FxHashMap<ImageId, ImageId>,
) -> Option<Finding> {
    let graph = launch.graph;
    let waiting: Vec<ImageId> = world.iter().filter_map(|rank| speakers.get(&rank.start).copied()).collect();
    let (&speaker, launcher) = (waiting.first()?, graph[world[0].start].launcher?);
    // Not every word of a rank is seen, so silence proves something only in another program.
    let is_absent = |rank: &&Rank| {
        !speakers.contains_key(&rank.start)
            && graph.exit(rank.start) == Some(Exit::Code(0))
            && graph[rank.application].name() != graph[speaker].name()
    };
    let absent: Vec<ImageId> = world.iter().filter(is_absent).map(|rank| rank.start).collect();
    let &first = absent.first()?;
    let never_began = |&image: &ImageId| {
        trouble.counts(image)
            && !graph.has_reached(image, Milestone::MpiInitReturned)
            && graph.ended(image).is_none_or(|end| Some(end) > graph.ended(first))
    };
    if !waiting.iter().all(never_began) {
        return None;
    }
    let hint = quote_with(graph, launcher, &["without calling", "exiting improperly"]);
    let is_sure = hint.is_some();
    if !is_sure && !waiting.iter().all(|&image| crate::failure::was_ended(graph, image)) {
        return None;
    }
    Some(Finding {
        summary: format!(
            "{} exited 0 without ever contacting the launcher, so {} could not get through MPI_Init, and {} ended the job",
            graph.group_label(&absent),
            ranks(graph.rank_numbers(&waiting))?,
            graph.name(launcher)
        ),
        certainty: crate::Certainty::observed_if(is_sure),
        evidence: hint.into_iter().chain([launch_path(graph, first)]).collect(),
        fix: ABSENT_RANK_FIX.to_owned(),
        origin: Origins::new(graph).of_launch(launcher),
        ..Finding::cause(graph, "rank-absent", &with_victims(launch, &[absent, waiting].concat()))
    })
}
