//! The kernel refused an exec because its arguments and variables were too large.

use recording::{Bytes, Environment, Event, Program, Variable};

use super::evidence::{launch_line, merged};
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::variables::setter;
use crate::words::{counted, shortened, some_of, text};

/// With its final zero.
const LONGEST_STRING: usize = 128 << 10;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    merged(launch.failures_alike.iter().filter_map(|images| finding(launch.graph, images)))
}

fn refused(graph: &Graph, image: ImageId) -> Option<(&Program, Option<&Environment>)> {
    let node = &graph[image];
    if node.error.as_ref().is_some_and(|error| error.is("E2BIG")) {
        return Some((&node.program, node.environment.as_ref()));
    }
    let last = graph
        .events(image)
        .rev()
        .find_map(|event| if let Event::Exec(exec) = event { Some(exec) } else { None })?;
    last.error.as_ref().filter(|error| error.is("E2BIG"))?;
    Some((&last.program, last.environment.and_then(|id| graph.input_of(image).tables.environment(id))))
}

fn finding(graph: &Graph, images: &[ImageId]) -> Option<Finding> {
    let image = images[0];
    let (program, environment) = refused(graph, image)?;
    let bytes = |string: &Bytes| string.len() + 1;
    let mut entries: Vec<&Bytes> = environment.iter().flat_map(|it| it.entries()).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse((entry.is_cut(), entry.len())));
    let of_arguments: usize = program.argv.iter().map(bytes).sum();
    let of_variables: usize = entries.iter().copied().map(bytes).sum();
    let largest: Vec<String> = entries
        .iter()
        .take(3)
        .filter_map(|entry| {
            Some(format!("{} ({})", shortened(&text(Variable::parse(entry)?.name), 60), length(entry)))
        })
        .collect();
    let command = text(recording::file_name(&program.path));
    let mut finding = Finding {
        evidence: vec![launch_path(graph, image), outcome(graph, image, None)],
        origin: launch_line(graph, image),
        ..Finding::cause(graph, "arguments-too-long", images)
    };
    let is_over = |string: &Bytes| string.len() + 1 >= LONGEST_STRING;
    let (variable, word) = (entries.first().copied(), program.argv.iter().position(is_over));
    let has_long_variable = variable.is_some_and(is_over);
    let why = match (word, variable.and_then(Variable::parse)) {
        (Some(index), _) => {
            finding.fix = "put that text in a file, or pass it on standard input".to_owned();
            format!("argument {index} is longer than the 128 KiB that one string may have")
        }
        (None, Some(variable)) if has_long_variable || of_variables > of_arguments => {
            let (name, setter) = (text(variable.name), setter(graph, image, variable.name));
            let set = setter.as_ref().map(|setter| format!(", {},", setter.words(graph))).unwrap_or_default();
            finding.evidence.push(format!("the largest variables: {}", some_of(&largest, 3)));
            finding.fix =
                format!("shorten {name}, or keep it in a file and `unset {name}` before this command");
            finding = finding.about(setter);
            match has_long_variable {
                true => format!("{name}{set} is longer than the 128 KiB that one string may have"),
                false => format!("its environment is too large, and {name}{set} is the largest part"),
            }
        }
        _ => {
            finding.fix = "pass the list in a file or through xargs, or raise `ulimit -s`, a quarter of which they may fill".to_owned();
            format!(
                "its {} take at least {} KiB",
                counted(program.argv.len(), "argument"),
                of_arguments >> 10
            )
        }
    };
    Some(Finding { summary: format!("{command} could not be started (E2BIG): {why}"), ..finding })
}

fn length(string: &Bytes) -> String {
    format!("{}{} bytes", if string.is_cut() { "over " } else { "" }, string.len())
}
