//! The answer of `explain`. A rule is a function in a file of its own, and a line in its folder's `RULES`.

mod context;
mod files;
mod first_failure;
mod harmless_losses;
mod launch;
mod lost;
mod misplaced;
mod network;
mod not_forwarded;
mod order;
mod stalled;

use std::collections::BTreeSet;

use recording::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

use self::launch::{Launch, explained};
use crate::Certainty;
use crate::blind_spots::{self, BlindSpot};
use crate::graph::{Graph, ImageId};
use crate::variables::Origin;
use crate::words::counted;

/// A rule sees what those before it found, and may leave alone what they explained.
type Rule = fn(&Launch<'_>, &[Finding]) -> Vec<Finding>;

/// Causes come before what they lead to: a lost variable, then the library that it hid, then the hang.
const RULES: &[&[Rule]] = &[
    &[lost::find, lost::at_container::find, not_forwarded::find],
    files::FIRST_RULES,
    context::RULES,
    files::RULES,
    network::RULES,
    context::LAST_RULES,
    files::LAST_RULES,
    &[misplaced::find, stalled::find, first_failure::find, harmless_losses::find],
];

/// How many sets of ranks that fared differently are examined, the likeliest causes first.
const MOST_GROUPS: usize = 64;

#[derive(Serialize, JsonSchema)]
pub struct Explanation {
    /// The most likely cause first.
    pub findings: Vec<Finding>,
    pub blind_spots: Vec<BlindSpot>,
    /// Whether a command, a job script, a launcher or a rank ended badly.
    pub failed: bool,
    /// What the recordings hold, in a few words.
    pub scope: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub kind: &'static str,
    pub severity: Severity,
    pub certainty: Certainty,
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
    /// The variables that it is about.
    pub variables: Vec<Bytes>,
    #[serde(flatten)]
    pub origin: Origin,
    /// The process that did it.
    pub process: Option<String>,
    /// The ranks that it hit.
    pub ranks: Vec<u32>,
    /// The arguments of the `trace` command that tells more.
    pub next: Vec<String>,
    /// The images that it hit. A later finding about only these is folded under an error.
    #[serde(skip)]
    pub images: Vec<ImageId>,
    /// Whether it may be why the launch failed, and so comes before the bare fact that it did.
    #[serde(skip)]
    is_cause: bool,
    /// It tells how the launch went wrong and not why, so an error about any of its images takes it in.
    #[serde(skip)]
    is_symptom: bool,
    /// It names the very fault, so another such finding about its images would only say it again.
    #[serde(skip)]
    is_exact: bool,
}

impl Finding {
    fn new(graph: &Graph, kind: &'static str, severity: Severity, images: &[ImageId]) -> Self {
        let ranks = BTreeSet::from_iter(graph.rank_numbers(images));
        Self {
            kind,
            severity,
            certainty: Certainty::Observed,
            summary: String::new(),
            evidence: Vec::new(),
            fix: String::new(),
            variables: Vec::new(),
            origin: Origin::default(),
            process: None,
            ranks: ranks.into_iter().collect(),
            next: Vec::new(),
            images: images.to_vec(),
            is_cause: false,
            is_symptom: false,
            is_exact: false,
        }
    }

    /// An observed error that explains what happened to these images. The first is where to look.
    fn cause(graph: &Graph, kind: &'static str, images: &[ImageId]) -> Self {
        let process = images.first().map(|&first| graph.process_of(first).id.clone());
        let show = |id: &String| vec!["show".into(), "--process".into(), id.clone()];
        Self {
            next: process.as_ref().map_or(vec!["tree".into()], show),
            process,
            is_cause: true,
            ..Self::new(graph, kind, Severity::Error, images)
        }
    }
}

impl Explanation {
    /// Whether there is an error or a warning.
    pub fn has_problems(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity != Severity::Note)
    }
}

pub fn explain(graph: &Graph) -> Explanation {
    let launch = Launch::of(graph);
    let mut findings = Vec::new();
    for rule in RULES.iter().copied().flatten() {
        for finding in rule(&launch, &findings).into_iter().take(MOST_GROUPS) {
            order::add(&mut findings, finding);
        }
    }
    order::sort(&launch, &mut findings);
    Explanation {
        findings,
        blind_spots: blind_spots::find(graph),
        failed: !launch.failures.is_empty(),
        scope: scope(graph),
    }
}

fn scope(graph: &Graph) -> String {
    let ranks: Vec<ImageId> = graph.applications().collect();
    let programs = counted(graph.images().filter(|&image| graph[image].is_known()).count(), "program");
    let running = ranks.iter().filter(|&&rank| graph.exit(rank).is_none()).count();
    let unended = if running == 0 { String::new() } else { format!(", {running} not seen to end") };
    match ranks.len() {
        0 => programs,
        count => format!("{programs}, {}{}{unended}", counted(count, "rank"), graph.on_hosts(&ranks)),
    }
}
