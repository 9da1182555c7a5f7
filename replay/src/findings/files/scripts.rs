//! Points at the line of a script that a shell complained of.

use bstr::ByteSlice;
use recording::{SetUp, ShellInput, file_name};

use crate::graph::{Graph, ImageId};
use crate::source::{Location, script_lines};
use crate::stderr::has_any;
use crate::variables::Origin;

const MOST_CALLERS: usize = 4;
const MOST_COMMANDS: usize = 256;

/// A shell on an image's path, and its command that led to the image; none if it is the image.
#[derive(Clone, Copy)]
pub struct Caller {
    pub shell: ImageId,
    pub command: Option<ImageId>,
}

impl Caller {
    /// The latest first.
    pub fn earlier_commands(self, graph: &Graph) -> impl Iterator<Item = ImageId> {
        let all = &graph[self.shell].children;
        let end = all.iter().position(|&it| Some(it) == self.command).unwrap_or(all.len());
        all[..end].iter().rev().take(MOST_COMMANDS).copied()
    }
}

/// The nearest first.
pub fn callers(graph: &Graph, image: ImageId) -> impl Iterator<Item = Caller> {
    let above = graph
        .ancestry(image)
        .filter_map(|it| Some(Caller { shell: graph[it].kernel_parent?, command: Some(it) }));
    let all = [Caller { shell: image, command: None }].into_iter().chain(above);
    all.filter(|it| graph[it.shell].program.shell().is_some()).take(MOST_CALLERS)
}

/// A line without its indentation and comment.
pub fn code(line: &[u8]) -> &[u8] {
    let line = line.trim_start();
    if line.starts_with(b"#") { b"" } else { line.split_str(" #").next().unwrap_or(line).trim_end() }
}

pub fn origin(file: &[u8], line: u32, text: &[u8]) -> Origin {
    Origin::observed(Location::at(file, line, text.trim_end()))
}

pub fn origin_of(set_up: &SetUp) -> Origin {
    origin(&set_up.file, set_up.line, &set_up.text)
}

/// The line at which a shell complained about `word`. Most shells give its number; for the others
/// it must be the only line with that word.
pub fn line_of_complaint(graph: &Graph, shell: ImageId, complaint: &[u8], word: &[u8]) -> Origin {
    let mut fields = complaint.split(|byte| b":[]".contains(byte)).map(<[u8]>::trim);
    let speaker = file_name(fields.next().unwrap_or_default());
    let numbers: Vec<u32> =
        fields.filter_map(|it| it.strip_prefix(b"line ").unwrap_or(it).to_str().ok()?.parse().ok()).collect();
    let has_word = |line: &[u8]| {
        !line.trim_start().starts_with(b"#")
            && line.split(|it| b" \t\n;&|()`\"'".contains(it)).any(|it| it == word)
    };
    let numbered = || script_lines(graph, shell).filter(|(_, number, _)| numbers.contains(number));
    let only = || {
        let mut naming = script_lines(graph, shell).filter(|(.., line)| has_word(line));
        naming.next().filter(|first| naming.all(|other| other == *first))
    };
    let found = numbered()
        .find(|(.., line)| has_word(line))
        .or_else(|| numbered().find(|(file, ..)| file_name(file) == speaker))
        .or_else(only);
    match (found, graph[shell].program.shell_input()) {
        (Some((file, number, line)), _) => origin(file, number, line),
        (None, ShellInput::Command(command)) if graph[shell].program.shell().is_some() => {
            Origin::observed(Location { text: Some(command), ..Location::default() })
        }
        _ => Origin::default(),
    }
}

/// Whether the line throws its errors away, as one that only tries something does.
pub fn is_silenced(origin: &Origin) -> bool {
    origin.location.text.as_ref().is_some_and(|text| has_any(text, &["2>", "&>", ">&"]))
}
