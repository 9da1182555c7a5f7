//! A command that was not found, and the places where it was sought.

use bstr::ByteSlice;
use recording::{Event, Missing, file_name, folder_of};

use super::{refusal, scripts, victims};
use crate::failure::{status, was_ended};
use crate::graph::{Graph, ImageId, Record};
use crate::group::distinct;
use crate::source::script_pieces;
use crate::stderr::{has_any, is_silent, stderr};
use crate::variables::{Origin, Origins, elements};
use crate::words::{some_of, text};

const MOST_FOLDERS_SHOWN: usize = 12;

/// Each command that an image said it could not find, with its words.
pub fn missed(graph: &Graph, image: ImageId) -> impl Iterator<Item = (&[u8], &[u8])> {
    let speaks = graph[image].program.shell().is_some() || victims::is_relay(graph, image);
    stderr(graph, image).filter(move |_| speaks).filter_map(|(line, _)| match Missing::said_in(line)? {
        Missing::Command(name) => Some((name, line)),
        _ => None,
    })
}

/// The command for want of which this image failed.
pub fn fatal(graph: &Graph, image: ImageId) -> Option<&[u8]> {
    // One that is killed in mid-search has only failed execs to show.
    if was_ended(graph, image) && is_silent(graph, image) {
        return None;
    }
    if let Some(refusal) = refusal::of(graph, image) {
        let name =
            graph[image].program.argv.first().filter(|it| refusal.error.is_some() && !it.contains(&b'/'));
        let name = name.filter(|name| file_name(refusal.path) == &name[..]);
        let is_closed_folder =
            refusal.is("EACCES") && name.is_some() && super::facts::files(graph, image).next().is_some();
        let is_absent =
            refusal.is("ENOENT") || refusal.is("ENOTDIR") || refusal.error.is_none() || is_closed_folder;
        return (is_absent && refusal.files.is_empty()).then(|| name.map_or(refusal.path, |name| name));
    }
    let (name, line) = missed(graph, image).last()?;
    // A shell says the same of a redirection, and then has another status.
    let may_be_file = line.to_ascii_lowercase().contains_str("no such file");
    let ends_so = || {
        let is_last = stderr(graph, image).last().is_some_and(|(last, _)| last == line);
        is_last && !goes_on(graph, image) && !scripts::is_silenced(&origin(graph, image, name))
    };
    let is_relayed = victims::is_relay(graph, image) && graph[image].role == Some(launchers::Role::Launcher);
    (status(graph, image) == Some(127) || is_relayed || (!may_be_file && ends_so())).then_some(name)
}

/// Whether it started a program after its last words.
pub fn goes_on(graph: &Graph, shell: ImageId) -> bool {
    let when = |record: &Record| (graph.time(shell, record), record.line());
    let said = graph.records(shell).rfind(|record| matches!(record.event, Event::Stderr { .. })).map(when);
    let last = graph[shell].children.iter().rfind(|&&child| !graph[child].is_utility());
    last.is_some_and(|&child| graph.records(child).next().map(when) > said)
}

/// The line that asked for the command.
pub fn origin(graph: &Graph, image: ImageId, name: &[u8]) -> Origin {
    match missed(graph, image).find(|(other, _)| *other == name) {
        Some((_, line)) if graph[image].error.is_none() => {
            scripts::line_of_complaint(graph, image, line, name)
        }
        _ => Origins::new(graph).of_launch(image),
    }
}

/// The folders in which it was sought, and whether they are known to be all.
pub fn folders<'a>(graph: &'a Graph, image: ImageId, name: &[u8]) -> (Vec<&'a [u8]>, bool) {
    let tried = graph.events(image).filter_map(|event| match event {
        Event::Exec(exec) if exec.error.is_some() => Some(&exec.program.path),
        Event::OpenFailed { path, .. } => Some(path),
        _ => None,
    });
    let tried =
        tried.filter(|path| file_name(path) == name && path.contains(&b'/')).map(|path| folder_of(path));
    let tried = distinct(tried);
    if !tried.is_empty() {
        return (tried, true);
    }
    let (mut path, mut is_watched) = (graph[image].variable("PATH"), false);
    for event in graph.events(image) {
        match event {
            Event::Stderr { text } if text.contains_str(name) => break,
            Event::ShellChange { name, value, .. } if **name == *b"PATH" => {
                (path, is_watched) = (value.as_deref(), true)
            }
            &Event::ShellEnvironment { environment } => {
                path = graph.input_of(image).tables.environment(environment).and_then(|it| it.get("PATH"))
            }
            _ => {}
        }
    }
    let sets_path = |text: &[u8]| has_any(text, &["PATH=", "setenv PATH", "set path", "path=("]);
    let mut texts = script_pieces(graph, image).map(|(.., text)| text).chain(&graph[image].program.argv);
    (path.map(elements).unwrap_or_default(), is_watched || !texts.any(|text| sets_path(text)))
}

/// As evidence.
pub fn places(graph: &Graph, image: ImageId, name: &[u8]) -> Option<String> {
    if name.contains(&b'/') {
        return None;
    }
    if victims::is_relay(graph, image) {
        return Some("that host was not recorded: `trace --remote` shows where it looked".into());
    }
    let (folders, is_whole) = folders(graph, image, name);
    let folders: Vec<String> = folders.into_iter().map(text).collect();
    Some(match (folders.is_empty(), is_whole) {
        (true, _) => graph[image].environment.as_ref().map(|_| "it had no PATH".to_owned())?,
        (_, true) => format!("it looked in {}", some_of(&folders, MOST_FOLDERS_SHOWN)),
        _ => format!("its PATH held {} when last seen", some_of(&folders, MOST_FOLDERS_SHOWN)),
    })
}

/// `the bash that ssh started on node2`, or whoever else made the search.
pub fn seeker(graph: &Graph, images: &[ImageId]) -> String {
    let node = &graph[images[0]];
    match (node.kernel_parent, node.parent.filter(|_| graph.hop(images[0]).is_some())) {
        (Some(parent), _) if node.error.is_some() => graph.name(parent) + &refusal::whom(graph, images),
        (_, Some(client)) if node.program.shell().is_some() && node.program.interpreter.is_empty() => {
            format!("the {} that {} started{}", text(node.name()), graph.name(client), graph.on_hosts(images))
        }
        _ => victims::speakers(graph, images),
    }
}

/// Whether it failed for want of a command, a library or a module.
pub fn misses_something(graph: &Graph, image: ImageId) -> bool {
    let is_lack = |line: &[u8]| Missing::said_in(line).is_some() || line.contains_str("No module named");
    fatal(graph, image).is_some() || stderr(graph, image).any(|(line, _)| is_lack(line))
}
