//! A script has Windows line ends, so a carriage return is part of each line's last word.

use bstr::ByteSlice;
use recording::Event;

use super::refusal::{self, whom};
use super::victims::{Account, failing_alike};
use super::{facts, scripts};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_lines;
use crate::stderr::has_any;
use crate::words::text;

/// A script, and the number and text of its first line that ends so.
type Line<'a> = (&'a [u8], u32, &'a [u8]);

/// How shells and other programs show a carriage return.
const SHOWN: [&str; 3] = ["\r", "\\r", "^M"];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let sign = |image| in_first_line(graph, image).or_else(|| in_commands(graph, image));
    let finding = |((file, number, line), images): (Line<'_>, Vec<ImageId>)| {
        let is_interpreter = in_first_line(graph, images[0]).is_some();
        let (name, word) = (text(file), text(line.fields().last().unwrap_or_default()));
        let line = if is_interpreter {
            [b"#!", line.strip_prefix(b"#!").unwrap_or(line)].concat()
        } else {
            line.to_vec()
        };
        let effect = match is_interpreter {
            true => format!("it asks for the interpreter `{}\\r`", word.trim_start_matches("#!")),
            false => "a carriage return is part of each line's last word".to_owned(),
        };
        let account = Account {
            summary: format!("{name}{} has Windows line ends (CRLF), so {effect}", whom(graph, &images)),
            evidence: Vec::from_iter(
                SHOWN.iter().chain([&""]).find_map(|it| facts::quote(graph, images[0], it)),
            ),
            fix: format!("convert it with `dos2unix {name}`, or `sed -i 's/\\r$//' {name}`"),
        };
        let mut origin = scripts::origin(file, number, &[line.trim_end(), b"\\r"].concat());
        // Of the line with `env`, only its last word is known.
        origin.location.text.take_if(|_| is_interpreter && !line.contains(&b'/'));
        Finding { origin, ..account.explains(launch, "windows-line-ends", &images) }
    };
    failing_alike(launch, sign).into_iter().map(finding).collect()
}

fn in_first_line(graph: &Graph, image: ImageId) -> Option<Line<'_>> {
    if let Some(refusal) = refusal::of(graph, image)
        && let Some(file) = refusal.files.first()
        && let Some(recording::ProgramStart::Script { line }) = &file.program
        && line.ends_with(b"\r")
    {
        return Some((refusal.path, 1, line));
    }
    // `env` or the interpreter itself was started, and given a word with the carriage return.
    let script = [Some(image), graph[image].kernel_parent].into_iter().flatten().find_map(|image| {
        let program = &graph[image].program;
        Some((&program.path[..], 1, &program.interpreter.last().filter(|it| it.ends_with(b"\r"))?[..]))
    });
    script.or_else(|| in_log(graph, image))
}

/// A log shows no `#!` line, only what bash said of it or what `env` then looked for.
fn in_log(graph: &Graph, image: ImageId) -> Option<Line<'_>> {
    let node = &graph[image];
    if let Some((script, interpreter)) = refusal::bad_interpreter(graph, image)
        && let Some(interpreter) = interpreter.strip_suffix(b"^M").or(interpreter.strip_suffix(b"\r"))
    {
        return Some((script, 1, interpreter));
    }
    let ([word, script, ..], Some(_)) = (&node.program.argv[..], &node.error) else { return None };
    (word.ends_with(b"\r") && *script == graph[node.kernel_parent?].program.path).then_some((script, 1, word))
}

fn in_commands(graph: &Graph, image: ImageId) -> Option<Line<'_>> {
    let node = &graph[image];
    let is_shown = |event: &Event| matches!(event, Event::Stderr { text } if has_any(text, &SHOWN));
    let values = node.environment.iter().flat_map(|it| it.entries());
    let has_met_one = graph.events(image).any(is_shown)
        || node.program.argv.iter().chain(values).any(|it| it.ends_with(b"\r"));
    let is_syntax_error =
        || node.program.shell().is_some() && facts::quote(graph, image, "yntax error").is_some();
    let readers = if has_met_one { usize::MAX } else { usize::from(is_syntax_error()) };
    let (file, number, line) = graph.ancestry(image).take(readers).find_map(|shell| {
        script_lines(graph, shell).find(|(.., line)| line.ends_with(b"\r\n") && !line.starts_with(b"#"))
    })?;
    Some((file, number, line))
}
