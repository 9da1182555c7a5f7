//! A start-up file starts another shell, which waits for input while the command is never run.

use launchers::matches;
use recording::{Exit, ShellInput};

use super::evidence::{has_token, host_name, with_victims};
use crate::Certainty;
use crate::blame::interactive_guard;
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::distinct_by;
use crate::variables::Origins;
use crate::words::{shortened, text};

/// Shells whose scripts trace does not read.
const OTHER_SHELLS: &[&str] = &["fish", "nu", "xonsh", "elvish"];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let mut origins = Origins::new(graph);
    let replaced = graph.images().filter_map(|usurper| Some((replaced(graph, usurper)?, usurper)));
    let findings = replaced
        .take(MOST_GROUPS)
        .filter_map(|(shell, usurper)| finding(launch, &mut origins, shell, usurper));
    distinct_by(findings, |finding| finding.origin.location.clone())
}

/// The `-c` shell that got no further than starting this one.
fn replaced(graph: &Graph, usurper: ImageId) -> Option<ImageId> {
    let (node, shell) = (&graph[usurper], graph[usurper].kernel_parent?);
    let takes_input = match node.program.shell() {
        Some(_) => node.program.shell_input() == ShellInput::Stdin,
        None => {
            matches(OTHER_SHELLS, node.name())
                && node.program.argv.iter().skip(1).all(|word| word.starts_with(b"-"))
        }
    };
    let is_stuck = graph[shell].children.last() == Some(&usurper) && graph.exit(shell) != Some(Exit::Code(0));
    (takes_input
        && graph[shell].program.runs_command_text()
        && (graph.successor(shell) == Some(usurper) || is_stuck))
        .then_some(shell)
}

fn finding(
    launch: &Launch<'_>,
    origins: &mut Origins<'_>,
    shell: ImageId,
    usurper: ImageId,
) -> Option<Finding> {
    let graph = launch.graph;
    let ShellInput::Command(command) = graph[shell].program.shell_input() else { return None };
    let origin = Some(origins.of_launch(usurper)).filter(|_| !has_token(&command, graph[usurper].name()))?;
    origin.through.last().unwrap_or(&origin.location).file.as_ref()?;
    let (name, place) = (graph.name(usurper), origin.location.brief()?);
    let guard = interactive_guard(graph[shell].program.shell()?);
    let client = graph[shell].parent.filter(|_| graph.hop(shell).is_some());
    let culprits: Vec<ImageId> = [usurper, shell].into_iter().chain(client).collect();
    Some(Finding {
        summary: format!(
            "{place} starts {name} on {}, which reads commands from its input, so the command that {} was given never ran",
            host_name(graph, shell),
            graph.label(shell)
        ),
        certainty: Certainty::observed_if(origin.is_observed),
        evidence: vec![
            format!("the command: {}", shortened(&text(&command), 120)),
            launch_path(graph, usurper),
        ],
        fix: format!("start {name} only in interactive shells, with `{guard}`"),
        origin,
        ..Finding::cause(graph, "shell-replaced", &with_victims(launch, &culprits))
    })
}
