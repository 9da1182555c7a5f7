//! What rules have to go on.

use rustc_hash::FxHashSet;

use super::{Finding, MOST_GROUPS, Severity};
use crate::failure::{failures, ignored_failures};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;

pub struct Launch<'a> {
    pub graph: &'a Graph,
    /// Where failures began, the likeliest first cause first.
    pub failures: Vec<ImageId>,
    /// The same, with those that came the same way and ended alike together.
    pub failures_alike: Vec<Vec<ImageId>>,
    /// The main programs whose failure their script ignored.
    pub ignored_failures: Vec<ImageId>,
    /// The ranks' applications, with those that came the same way together.
    pub ranks: Vec<Vec<ImageId>>,
}

impl<'a> Launch<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let failures = failures(graph);
        let mut failures_alike = grouped(failures.iter().copied(), |&it| (graph[it].history, graph.exit(it)));
        let mut ranks = grouped(graph.applications(), |&it| (graph[it].history, graph[it].launcher));
        failures_alike.truncate(MOST_GROUPS);
        ranks.truncate(MOST_GROUPS);
        Self { graph, failures, failures_alike, ignored_failures: ignored_failures(graph), ranks }
    }

    /// The failures or, if nothing failed, those that were ignored.
    pub fn suspects(&self) -> &[ImageId] {
        if self.failures.is_empty() { &self.ignored_failures } else { &self.failures }
    }
}

/// The images that an earlier error is about.
pub fn explained(earlier: &[Finding]) -> FxHashSet<ImageId> {
    let errors = earlier.iter().filter(|finding| finding.severity == Severity::Error);
    errors.flat_map(|finding| finding.images.iter().copied()).collect()
}
