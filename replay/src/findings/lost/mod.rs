//! A program failed, and a variable that it needed was lost on the way.
//!
//! Each sign of need is a function in a file of its own, and a line in [`SIGNS`].

mod asked;
pub mod at_container;
mod named_on_stderr;
mod report;
mod search_path;
mod used_in_script;
mod wiring;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

pub(super) use self::asked::is_optional;
pub(super) use self::report::report;
use super::{Finding, Launch, MOST_GROUPS, Severity};
use crate::failure::was_ended;
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::speaker;
use crate::variables::{Loss, Origin, Origins, container, losses};

/// Prepares for one victim, and then judges each of its losses.
type Sign = for<'a> fn(&'a Victim<'a>) -> Judge<'a>;
type Judge<'a> = Box<dyn Fn(&Loss<'_>, &Origin) -> Option<Need> + 'a>;

const SIGNS: &[Sign] =
    &[named_on_stderr::sign, asked::sign, search_path::sign, used_in_script::sign, wiring::sign];

/// A failed image.
struct Victim<'a> {
    graph: &'a Graph,
    image: ImageId,
    /// All that came the same way, failed or not. Only a few of them were probed.
    peers: &'a [ImageId],
}

/// A sign that a program needed what it lost.
pub(super) struct Need {
    pub severity: Severity,
    /// Of the variables lost at one place, the finding names those with the strongest sign.
    pub strength: u8,
    /// Whether the recording shows the need, rather than suggests it.
    pub is_direct: bool,
    pub evidence: String,
}

/// One loss on the path to some images.
pub(super) struct Case<'a> {
    pub loss: Loss<'a>,
    pub origin: Origin,
    pub need: Option<Need>,
    pub images: &'a [ImageId],
}

impl Need {
    /// An overwritten value may well have been meant.
    fn of(loss: &Loss<'_>, strength: u8, is_direct: bool, evidence: String) -> Option<Self> {
        let severity = if loss.is_absent { Severity::Error } else { Severity::Warning };
        Some(Self { severity, strength, is_direct, evidence })
    }
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let has_failed = !launch.failures.is_empty();
    let mut failed = launch.suspects().to_vec();
    if failed.iter().any(|&image| !was_ended(graph, image)) {
        failed.retain(|&image| !was_ended(graph, image));
    }
    // A container runtime keeps the environment from its own helpers, which do not need it.
    failed.retain(|&image| {
        container::runtime_of(graph, image)
            .is_none_or(|(runtime, _)| runtime == image || graph[image].program.shell().is_some())
    });
    let mut victims = grouped(failed, |&image| (graph[image].history, graph.exit(image), &graph[image].job));
    victims.truncate(MOST_GROUPS);
    let mut peers: FxHashMap<u64, Vec<ImageId>> =
        victims.iter().map(|alike| (graph[alike[0]].history, Vec::new())).collect();
    for image in graph.images() {
        peers.entry(graph[image].history).and_modify(|peers| peers.push(image));
    }
    let mut origins = Origins::new(graph);
    let mut cases = Vec::new();
    for images in &victims {
        let image = speaker(graph, images);
        let victim = Victim { graph, image, peers: &peers[&graph[image].history] };
        cases.extend(judge(&victim, images, graph, &mut origins));
    }
    if !has_failed {
        for case in &mut cases {
            case.need = case.need.take().filter(|need| need.is_direct && need.severity == Severity::Error);
            case.need.iter_mut().for_each(|need| need.severity = Severity::Warning);
        }
    }
    report(graph, "variable-lost", &cases)
}

fn judge<'a>(
    victim: &Victim<'_>,
    images: &'a [ImageId],
    graph: &'a Graph,
    origins: &mut Origins<'_>,
) -> Vec<Case<'a>> {
    let judges: Vec<Judge<'_>> = SIGNS.iter().map(|sign| sign(victim)).collect();
    let mut cases = Vec::new();
    for step in grouped(losses(graph, victim.image), |loss| loss.actor) {
        for (origin, loss) in origins.of_losses(&step).into_iter().zip(step) {
            let needs = judges.iter().filter_map(|judge| judge(&loss, &origin));
            // Launchers and daemons overwrite variables all the time; only a line is suspect.
            let needs =
                needs.filter(|need| need.severity == Severity::Error || origin.location.file.is_some());
            let need = needs.min_by_key(|need| (need.severity, Reverse(need.strength)));
            let need = need.or_else(|| in_start_up_file(&loss, &origin));
            cases.push(Case { loss, origin, need, images });
        }
    }
    cases
}

/// That a program never called `getenv` proves nothing: interpreters copy the whole environment.
fn in_start_up_file(loss: &Loss<'_>, origin: &Origin) -> Option<Need> {
    let is_module =
        origin.means.as_ref().is_some_and(|means| means.starts_with("module") || means.starts_with("ml "));
    (loss.is_absent && origin.is_in_start_up_file && !is_module).then(|| Need {
        severity: Severity::Warning,
        strength: 0,
        is_direct: false,
        evidence: "the recording does not show whether the program needed what was removed".to_owned(),
    })
}

/// The words of a text that could be variables' names.
pub(super) fn names_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
}
