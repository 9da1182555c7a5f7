//! Groups the failures that have one cause, and puts beneath them those that followed.

use std::hash::Hash;

use launchers::Role;
use rustc_hash::FxHashSet;

use crate::Certainty;
use crate::evidence::{aftermath, launch_path};
use crate::failure::{has_failed, was_ended};
use crate::findings::{Finding, Launch, Severity, explained};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::{is_silent, stderr};
use crate::variables::Origin;
use crate::words::text;

/// One rule tells no more causes apart.
const MOST_CAUSES: usize = 8;

/// The suspects that show a sign, with those that show the same one together.
pub fn failing_alike<K: Hash + Eq + Clone>(
    launch: &Launch<'_>,
    sign: impl Fn(ImageId) -> Option<K>,
) -> Vec<(K, Vec<ImageId>)> {
    alike(launch.suspects().iter().filter_map(|&image| Some((sign(image)?, image))))
}

pub fn alike<K: Hash + Eq + Clone>(signs: impl Iterator<Item = (K, ImageId)>) -> Vec<(K, Vec<ImageId>)> {
    let groups = grouped(signs, |(sign, _)| sign.clone()).into_iter().take(MOST_CAUSES);
    let group = |same: Vec<(K, ImageId)>| {
        let mut images: Vec<ImageId> = same.iter().map(|(_, image)| *image).collect();
        images.dedup();
        (same[0].0.clone(), images)
    };
    groups.map(group).collect()
}

/// For a slip in a script: an inferred finding at each line that `tell` blames for failures without a cause so far.
pub fn first_accounts(
    launch: &Launch<'_>,
    earlier: &[Finding],
    kind: &'static str,
    tell: impl Fn(&[ImageId]) -> Option<(Origin, Account)>,
) -> Vec<Finding> {
    let (graph, explained) = (launch.graph, explained(earlier));
    let open = launch.suspects().iter().copied().filter(|it| !explained.contains(it));
    let mut findings: Vec<Finding> = Vec::new();
    for mut images in grouped(open, |&it| graph[it].history).into_iter().take(MOST_CAUSES) {
        // Only the first ranks are probed, and often only one says why.
        images.sort_by_cached_key(|&it| (is_silent(graph, it), graph[it].rank.map(|rank| rank.number)));
        let is_bystander =
            was_ended(graph, images[0]) && is_silent(graph, images[0]) && graph[images[0]].rank.is_some();
        if is_bystander || findings.iter().any(|it| it.images.contains(&images[0])) {
            continue;
        }
        let Some((origin, account)) = tell(&images) else { continue };
        match findings.iter_mut().find(|it| it.origin.location == origin.location) {
            Some(same) => same.images.extend(images),
            None => {
                let finding = account.explains(launch, kind, &images);
                findings.push(Finding { origin, certainty: Certainty::Inferred, ..finding });
            }
        }
    }
    findings
}

/// What a rule has to say.
pub struct Account {
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
}

impl Account {
    /// The finding that these images' failure has this cause. A warning if the launch succeeded.
    pub fn explains(self, launch: &Launch<'_>, kind: &'static str, images: &[ImageId]) -> Finding {
        let (graph, mut finding) = (launch.graph, self.warns(launch, kind, images));
        if launch.failures.is_empty() {
            return finding;
        }
        (finding.severity, finding.is_cause, finding.is_exact) = (Severity::Error, true, true);
        let later = later_failures(launch, images);
        finding.evidence.extend(aftermath(graph, &later));
        finding.images.extend(later);
        finding.images.extend(graph.ancestry(images[0]).skip(1).take_while(|&it| has_failed(graph, it)));
        finding
    }

    /// The finding that something is wrong, though it is not known to have done harm.
    pub fn warns(mut self, launch: &Launch<'_>, mut kind: &'static str, images: &[ImageId]) -> Finding {
        let graph = launch.graph;
        if let Some((hook, name)) = graph
            .enclosing_hook(images[0])
            .filter(|&(hook, _)| kind != super::hook_failed::KIND && has_failed(graph, hook))
        {
            self.summary = format!("{name} {} failed: {}", text(&graph[hook].program.path), self.summary);
            kind = super::hook_failed::KIND;
        }
        self.evidence.insert(0, launch_path(graph, images[0]));
        let Self { summary, evidence, fix } = self;
        let severity = Severity::Warning;
        Finding { summary, evidence, fix, severity, is_cause: false, ..Finding::cause(graph, kind, images) }
    }
}

/// The failures that came after these images' own, in their launch or below them.
fn later_failures(launch: &Launch<'_>, images: &[ImageId]) -> Vec<ImageId> {
    let graph = launch.graph;
    let own: FxHashSet<ImageId> = images.iter().copied().collect();
    let launchers: FxHashSet<ImageId> = images.iter().filter_map(|&image| graph[image].launcher).collect();
    let first = launch.failures.iter().position(|image| own.contains(image)).unwrap_or(0);
    let is_in_hook = graph.enclosing_hook(images[0]).is_some();
    let tells_of_hook = |image| stderr(graph, image).any(|(line, _)| launchers::failed_hook(line).is_some());
    let follows = |&(at, &image): &(usize, &ImageId)| {
        let is_near = (is_in_hook && tells_of_hook(image))
            || graph[image].launcher.is_some_and(|it| launchers.contains(&it))
            || graph.leads_to(images[0], image)
            || graph.leads_to(image, images[0]);
        // The words of a rank that failed in the same way may have been missed.
        let is_mute_twin = graph[image].history == graph[images[0]].history && is_silent(graph, image);
        is_near && !own.contains(&image) && (at >= first || was_ended(graph, image) || is_mute_twin)
    };
    launch.failures.iter().enumerate().filter(follows).map(|(_, &image)| image).collect()
}

/// The images by name, unless they only passed on the words of a host that was not recorded.
pub fn speakers(graph: &Graph, images: &[ImageId]) -> String {
    let asked = graph.unanswered.iter().filter(|(client, _)| graph.leads_to(images[0], *client));
    let hosts: Vec<String> = asked.filter_map(|(_, request)| Some(text(request.host.as_ref()?))).collect();
    match is_relay(graph, images[0]) {
        true if hosts.is_empty() => format!("what {} started", graph.label(images[0])),
        true => {
            let hosts = crate::words::hosts(hosts.iter().map(String::as_str));
            format!("what {} started on {hosts}", graph.label(images[0]))
        }
        false => graph.group_label(images),
    }
}

/// Whether its stderr is that of processes which were not recorded.
pub fn is_relay(graph: &Graph, image: ImageId) -> bool {
    matches!(graph[image].role, Some(Role::Client | Role::Launcher)) && graph[image].has_unseen_part
}

/// Names the ranks on other hosts, which were spared.
pub fn spared(launch: &Launch<'_>, images: &[ImageId]) -> Option<String> {
    let graph = launch.graph;
    let launcher = graph[images[0]].launcher?;
    let host = |image| graph.host_of(image);
    let hit: FxHashSet<_> = images.iter().map(|&image| host(image)).collect();
    let others = graph.applications().filter(|&other| {
        graph[other].launcher == Some(launcher) && !hit.contains(&host(other)) && graph[other].error.is_none()
    });
    let others: Vec<ImageId> = others.collect();
    (!others.is_empty()).then(|| format!("this did not happen to {}", graph.group_label(&others)))
}
