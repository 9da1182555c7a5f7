//! What the rules of this folder have in common.

use recording::Exit;

use crate::Certainty;
use crate::failure::{has_failed, was_ended};
use crate::findings::{Finding, Launch, Severity};
use crate::graph::{Graph, ImageId};
use crate::group::{distinct, grouped};
use crate::variables::{Origin, Origins, Setter};
use crate::words::text;

/// The line that ran it. That only shows where to look, so any doubt about it is none about the cause.
pub fn launch_line(graph: &Graph, image: ImageId) -> Origin {
    Origin { is_observed: true, ..Origins::new(graph).of_launch(image) }
}

/// Whether it failed, or was still there when the recording ended.
pub fn went_wrong(graph: &Graph, image: ImageId) -> bool {
    graph.exit(image) != Some(Exit::Code(0))
}

/// These images, then the failures at or below `top`, and what was killed above it as it waited.
pub fn with_failures(launch: &Launch<'_>, images: &[ImageId], top: ImageId) -> Vec<ImageId> {
    let graph = launch.graph;
    let below = launch.failures.iter().filter(|&&failure| {
        graph.leads_to(top, failure) || (was_ended(graph, failure) && graph.leads_to(failure, top))
    });
    distinct(images.iter().chain(below).copied())
}

/// Keeps the first of the findings with the same fix and place, and gives it the others' images.
pub fn merged(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let merge = |same: Vec<Finding>| {
        let mut merged = same.into_iter().reduce(|mut first, other| {
            first.images.extend(other.images);
            first.ranks.extend(other.ranks);
            first
        })?;
        merged.ranks.sort_unstable();
        merged.ranks.dedup();
        Some(merged)
    };
    grouped(findings, |it| (it.fix.clone(), it.origin.location.clone()))
        .into_iter()
        .filter_map(merge)
        .collect()
}

impl Finding {
    /// Makes it about a variable, at the line that set it.
    pub(super) fn about(self, setter: Option<Setter<'_>>) -> Self {
        let Some(Setter { difference, origin, .. }) = setter else { return self };
        Self {
            certainty: if origin.is_observed { self.certainty } else { Certainty::Inferred },
            variables: vec![difference.name.into()],
            next: vec!["why".into(), text(difference.name)],
            origin,
            ..self
        }
    }

    /// For what is wrong in any case, and may be why the launch failed if it did.
    pub(super) fn only_warning(self, launch: &Launch<'_>) -> Self {
        let is_cause =
            !launch.failures.is_empty() && self.images.iter().any(|&it| has_failed(launch.graph, it));
        Self { severity: Severity::Warning, is_cause, ..self }
    }
}
