//! A prologue, an epilogue or another script that a scheduler runs around a job failed.

use super::facts;
use super::victims::{Account, alike, is_relay};
use crate::Certainty;
use crate::failure::{has_failed, origin_below};
use crate::findings::{Finding, Launch};
use crate::graph::ImageId;
use crate::stderr::{last_words, stderr};
use crate::variables::Origins;
use crate::words::{ending, text};

pub const KIND: &str = "hook-failed";

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let failed = graph.images().filter(|&image| has_failed(graph, image));
    let hooks =
        alike(failed.filter_map(|image| Some(((graph.hook(image)?, &graph[image].program.path), image))));
    let finding = |((name, path), images): ((&str, &recording::Bytes), Vec<ImageId>)| {
        let (first, path) = (images[0], text(path));
        let inner = origin_below(graph, first);
        if earlier.iter().any(|it| it.kind == KIND && it.images.contains(&inner)) {
            return None;
        }
        let origin = Some(inner).filter(|&it| it != first).map(|it| Origins::new(graph).of_launch(it));
        let step = (inner != first).then(|| {
            let command: Vec<String> =
                graph[inner].program.argv.iter().take(6).map(|word| text(word)).collect();
            format!("`{}` {}", command.join(" "), graph.exit(inner).map(ending).unwrap_or_default())
        });
        let said = last_words(graph, inner).pop().or_else(|| last_words(graph, first).pop());
        let why =
            said.map(text).or(step.clone()).map(|it| format!(": {}", crate::words::shortened(&it, 160)));
        let account = Account {
            summary: format!(
                "{name} {path} {}{}{}",
                ending(graph.exit(first)?),
                graph.on_hosts(&images),
                why.unwrap_or_default()
            ),
            evidence: step.into_iter().chain(facts::quote(graph, inner, "")).collect(),
            fix: format!(
                "mend what {path} checks, or the script itself, so that it exits 0; then return the node or queue to service, if the scheduler took it out"
            ),
        };
        let job = &graph[first].job;
        let later = launch.failures.iter().copied().filter(|&it| job.is_some() && graph[it].job == *job);
        let is_epilogue = !name.contains("prologue");
        let mut finding = account.explains(launch, KIND, &images);
        finding.images.extend(later.filter(|_| !is_epilogue));
        finding.severity = crate::findings::Severity::Error;
        Some(Finding { origin: origin.unwrap_or_default(), ..finding })
    };
    if hooks.is_empty() {
        Vec::from_iter(as_reported(launch))
    } else {
        hooks.into_iter().filter_map(finding).collect()
    }
}

/// Without root the daemon is not recorded, but its client may tell.
fn as_reported(launch: &Launch<'_>) -> Option<Finding> {
    let graph = launch.graph;
    let &client = launch.failures.first().filter(|&&it| is_relay(graph, it))?;
    let (line, name) =
        stderr(graph, client).find_map(|(line, _)| Some((line, launchers::failed_hook(line)?)))?;
    let account = Account {
        summary: format!("{name} failed, as {} reports, so the job's program never ran", graph.label(client)),
        evidence: Vec::from_iter(facts::quote(graph, client, line)),
        fix: "run that script by hand on the node to see why, or record the node's daemon as root".into(),
    };
    Some(Finding { certainty: Certainty::Inferred, ..account.explains(launch, KIND, &[client]) })
}
