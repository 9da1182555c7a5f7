//! A launcher read the input that its shell was not done with: a loop's list, or the script itself.

use bstr::ByteSlice;
use recording::{Event, ShellInput};

use super::evidence::MOST_ANCESTORS;
use crate::blame::reading_loop;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId, Record};
use crate::group::distinct_by;
use crate::source::{Location, lines_read};
use crate::variables::{Origin, Origins};
use crate::words::counted;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let takings = graph.images().flat_map(|parent| {
        graph.records(parent).filter_map(move |record| match record.event {
            Event::InputTaken { child, bytes } => Some((parent, child, bytes, record)),
            _ => None,
        })
    });
    let findings = takings.take(MOST_GROUPS).filter_map(|(parent, child, bytes, record)| {
        let child = graph[parent].children.iter().copied().rfind(|&it| graph.process_of(it).pid == child)?;
        let images = &graph.process_of(child).images;
        finding(graph, images.iter().copied().find(|&image| graph[image].role.is_some())?, bytes, record)
    });
    distinct_by(findings, |finding| finding.origin.location.clone())
}

/// A command on the launcher's path that shares its standard input with a shell that still needs it.
struct Loser {
    shell: ImageId,
    origin: Origin,
    /// The first line of the loop; none where the input is the script.
    head: Option<u32>,
}

fn loser(graph: &Graph, launcher: ImageId) -> Option<Loser> {
    let mut origins = Origins::new(graph);
    let input = graph.descriptor(launcher, 0);
    let sharing = graph
        .ancestry(launcher)
        .take(MOST_ANCESTORS)
        .take_while(|&it| graph.descriptor(it, 0) == input && graph.hop(it).is_none());
    sharing.filter_map(|command| Some((command, graph[command].kernel_parent?))).find_map(
        |(command, shell)| {
            graph[shell].program.shell()?;
            let origin = origins.of_launch(command);
            if graph[shell].program.shell_input() == ShellInput::Stdin && graph.descriptor(shell, 0) == input
            {
                return Some(Loser { shell, origin, head: None });
            }
            let script = |place: &Location| match (&place.file, graph[shell].program.shell_input()) {
                (Some(file), _) => {
                    Some(bstr::join("\n", lines_read(graph, shell, file).iter().map(|line| &line.text[..])))
                }
                (None, ShellInput::Command(command)) => Some(command.to_vec()),
                _ => None,
            };
            let places = std::iter::once(&origin.location).chain(&origin.through);
            let head = places
                .into_iter()
                .find_map(|place| reading_loop(&script(place)?.as_bytes().into(), place.line.unwrap_or(1)))?;
            Some(Loser { shell, origin, head: Some(head) })
        },
    )
}

fn finding(graph: &Graph, launcher: ImageId, bytes: u64, record: &Record) -> Option<Finding> {
    let Loser { shell, origin, head } = loser(graph, launcher)?;
    let (name, shell_name) = (graph.name(launcher), graph.name(shell));
    let (what, outcome) = match head {
        Some(_) => {
            ("the input of the `while read` loop that runs it".to_owned(), "the loop never saw those lines")
        }
        None => (format!("the commands that {shell_name} reads from standard input"), "they were never run"),
    };
    let mut evidence = vec![format!(
        "{name} passes its standard input on, whether or not the program wants it{}",
        graph.cite(launcher, record.line())
    )];
    evidence.extend(
        head.filter(|&head| Some(head) != origin.location.line)
            .map(|head| format!("the loop begins at line {head}")),
    );
    Some(Finding {
        summary: format!(
            "{} swallowed {} of {what}, so {outcome}",
            graph.label(launcher),
            counted(bytes as usize, "byte")
        ),
        evidence,
        fix: format!("add `</dev/null` to the {name} command"),
        origin,
        ..Finding::cause(graph, "input-swallowed", &[launcher])
    })
}
