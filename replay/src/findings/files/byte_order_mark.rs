//! An editor put a byte-order mark before a script's `#!`, so the kernel does not see that.

use bstr::ByteSlice;
use recording::{BYTE_ORDER_MARK, Event, ProgramStart};

use super::refusal::whom;
use super::victims::{Account, failing_alike};
use super::{facts, scripts};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_lines;
use crate::words::text;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |((file, line), images): ((&[u8], &[u8]), Vec<ImageId>)| {
        let (name, line) = (text(file), line.trim_end());
        let effect = match *graph[images[0]].program.path == *file && graph[images[0]].error.is_some() {
            true => "it could not be started",
            false => "a shell ran it instead of the interpreter that it names",
        };
        let account = Account {
            summary: format!(
                "{name}{} has a byte-order mark before its `#!`, so {effect}",
                whom(graph, &images)
            ),
            evidence: [format!("exec {name}: ENOEXEC")]
                .into_iter()
                .chain(facts::quote(graph, images[0], ""))
                .collect(),
            fix: format!("save it as UTF-8 without the mark, or run `sed -i '1s/^\\xef\\xbb\\xbf//' {name}`"),
        };
        let origin = scripts::origin(file, 1, &[br"\xef\xbb\xbf", line].concat());
        Finding { origin, ..account.explains(launch, "byte-order-mark", &images) }
    };
    failing_alike(launch, |image| sign(graph, image).or_else(|| in_first_command(graph, image)))
        .into_iter()
        .map(finding)
        .collect()
}

/// The script and its first line. Without a failed exec the mark does no harm.
fn sign<'a>(graph: &'a Graph, image: ImageId) -> Option<(&'a [u8], &'a [u8])> {
    let refused = |event: &'a Event| match event {
        Event::Exec(exec) if exec.error.as_ref()?.is("ENOEXEC") => Some(&exec.program.path[..]),
        _ => None,
    };
    let path = graph.events(image).chain(own_events(graph, image)).filter_map(refused).next_back()?;
    let recorded = graph.events(image).chain(own_events(graph, image)).find_map(|event| match event {
        Event::File(file) if *file.path == *path => match &file.program {
            Some(ProgramStart::Script { line }) => Some(&line[..]),
            _ => None,
        },
        _ => None,
    });
    let read =
        || script_lines(graph, image).map(|(.., line)| line).find(|it| it.starts_with(BYTE_ORDER_MARK));
    Some((path, recorded.or_else(read)?.strip_prefix(BYTE_ORDER_MARK).filter(|it| it.starts_with(b"#!"))?))
}

/// Also those from before its exec.
fn own_events(graph: &Graph, image: ImageId) -> impl DoubleEndedIterator<Item = &Event> {
    graph.records_of(graph.process_of(image)).map(|record| &record.event)
}

/// That shell takes the marked line for a command.
fn in_first_command(graph: &Graph, image: ImageId) -> Option<(&[u8], &[u8])> {
    graph[image].program.path.starts_with(BYTE_ORDER_MARK).then_some(())?;
    sign(graph, graph[image].kernel_parent?)
}
