//! A shell could not find a command that bash had exported as a function further up.

use recording::Shell;

use super::evidence::merged;
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::said;
use crate::variables::{Origins, function_in, losses};
use crate::words::text;

const NOT_FOUND: [&str; 3] = [": command not found", ": not found", ": Command not found"];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |images: &Vec<ImageId>| {
        // A script goes on after a command that it cannot find, and what it runs next fails.
        let mut shells = graph.ancestry(images[0]).take(3).filter(|&it| graph[it].program.shell().is_some());
        shells.find_map(|shell| finding(graph, shell, images))
    };
    merged(launch.failures_alike.iter().filter_map(finding))
}

fn finding(graph: &Graph, shell: ImageId, failed: &[ImageId]) -> Option<Finding> {
    let missed = |variable: &[u8]| {
        let function = text(function_in(variable)?);
        let phrases = NOT_FOUND.map(|phrase| format!("{function}{phrase}"));
        let (line, log_line) = said(graph, shell, &phrases)?;
        text(line).split([' ', ':']).any(|word| word == function).then_some((function, (line, log_line)))
    };
    let finding = |variable: &[u8], complaint| Finding {
        evidence: vec![launch_path(graph, shell), outcome(graph, shell, Some(complaint))],
        variables: vec![variable.into()],
        ..Finding::cause(graph, "function-lost", &[failed, &[shell]].concat())
    };
    let who = if graph[shell].rank.is_some() && failed[0] == shell {
        graph.group_label(failed)
    } else {
        graph.label(shell)
    };
    let is_bash = graph[shell].program.shell() == Some(Shell::Bash);
    let mut had = graph[shell].environment.as_ref()?.variables().filter(|_| !is_bash);
    if let Some((variable, (function, complaint))) = had.find_map(|it| Some((it.name, missed(it.name)?))) {
        let program = &graph[shell].program;
        let interpreter = text(program.interpreter.first().unwrap_or(&program.path));
        return Some(Finding {
            summary: format!(
                "{who} could not find `{function}`, an exported bash function, because {interpreter} does not import those"
            ),
            fix: format!("run it with bash instead of {interpreter}, as with `#!/bin/bash`"),
            ..finding(variable, complaint)
        });
    }
    let lost = losses(graph, shell).into_iter().filter(|loss| loss.is_absent);
    let (loss, (function, complaint)) =
        lost.rev().find_map(|loss| missed(loss.difference.name).map(|it| (loss, it)))?;
    let origin = Origins::new(graph).of_losses(std::slice::from_ref(&loss)).pop()?;
    let dropper = graph[loss.actor]
        .program
        .shell()
        .filter(|&shell| shell != Shell::Bash && graph.hop(loss.at).is_none());
    let place = origin.location.brief().unwrap_or_else(|| graph.label(loss.actor));
    let why = match (graph.hop(loss.at), &origin.means) {
        (Some(_), _) => format!("{place} did not pass it on"),
        (None, Some(means)) => format!("{place} removed it ({means})"),
        (None, None) => format!("{place} removed it"),
    };
    let define = format!("define `{function}` in the script that calls it, or source the file that does");
    let define = if function == "module" || function == "ml" {
        format!("{define}, as `#!/bin/bash -l` would")
    } else {
        define
    };
    Some(Finding {
        summary: format!("the exported bash function `{function}` never reached {who}: {why}"),
        fix: match dropper.filter(|_| is_bash) {
            Some(_) => format!("use bash in place of the shell of {}, or {define}", graph.label(loss.actor)),
            None => define,
        },
        process: Some(graph.process_of(loss.actor).id.clone()),
        origin,
        ..finding(loss.difference.name, complaint)
    })
}
