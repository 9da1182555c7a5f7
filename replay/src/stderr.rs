//! What a program said.

use bstr::ByteSlice;
use recording::Event;

use crate::graph::{Graph, ImageId};

const LAST_LINES: usize = 3;

/// A line of stderr, and where a log shows it.
pub type Said<'a> = (&'a [u8], Option<u64>);

/// The lines that an image wrote to stderr, with the commands that `set -x` repeats there.
pub fn stderr_and_commands(graph: &Graph, image: ImageId) -> impl Iterator<Item = Said<'_>> {
    let texts = graph.records(image).filter_map(|record| match &record.event {
        Event::Stderr { text } => Some((text, record.line())),
        _ => None,
    });
    let lines = texts.flat_map(|(text, log_line)| text.lines().map(move |line| (line.trim(), log_line)));
    lines.filter(|(line, _)| line.iter().any(|byte| !b" -=*".contains(byte)))
}

/// Its own words. A command may hold an error's words, as in `grep 'not found'`, and is no complaint.
pub fn stderr(graph: &Graph, image: ImageId) -> impl Iterator<Item = Said<'_>> {
    stderr_and_commands(graph, image).filter(|(line, _)| !line.starts_with(b"+"))
}

pub fn is_silent(graph: &Graph, image: ImageId) -> bool {
    stderr(graph, image).next().is_none()
}

/// Often only one of the ranks that fail alike says why.
pub fn speaker(graph: &Graph, images: &[ImageId]) -> ImageId {
    images.iter().copied().find(|&image| !is_silent(graph, image)).unwrap_or(images[0])
}

/// The first line with one of these phrases.
pub fn said<'a>(graph: &'a Graph, image: ImageId, phrases: &[impl AsRef<[u8]>]) -> Option<Said<'a>> {
    stderr(graph, image).find(|(line, _)| has_any(line, phrases))
}

/// The line of its stderr that most likely says what is wrong: a traceback's last, else the first
/// that sounds like an error, else the first.
pub fn complaint(graph: &Graph, image: ImageId) -> Option<Said<'_>> {
    let lines = || stderr(graph, image);
    if lines().any(|(line, _)| line.starts_with(b"Traceback")) {
        return lines().last();
    }
    // Open MPI writes paragraphs between rules.
    if graph
        .events(image)
        .find_map(|it| if let Event::Stderr { text } = it { Some(text) } else { None })?
        .starts_with(b"-----")
    {
        return lines().next();
    }
    let is_error = |line: &[u8]| {
        let line = line.to_ascii_lowercase();
        let words =
            ["error", "fatal", "fail", "abort", "cannot", "could not", "unable", "signal", "not found"];
        words.iter().any(|word| line.contains_str(word)) && !line.contains_str("warning")
    };
    lines()
        .find(|(line, _)| is_error(line))
        .or_else(|| lines().next())
        .or_else(|| stderr_and_commands(graph, image).last())
}

/// The last lines of its stderr, without what a library adds as it aborts.
pub fn last_words(graph: &Graph, image: ImageId) -> Vec<&[u8]> {
    let own = stderr(graph, image).map(|(line, _)| line).take_while(|line| !launchers::begins_abort(line));
    let mut lines: Vec<&[u8]> = own.collect();
    let is_traceback = lines.iter().any(|line| line.starts_with(b"Traceback"));
    lines.drain(..lines.len().saturating_sub(if is_traceback { 1 } else { LAST_LINES }));
    lines
}

pub fn has_any(line: &[u8], phrases: &[impl AsRef<[u8]>]) -> bool {
    phrases.iter().any(|phrase| line.contains_str(phrase))
}

/// Whether the word stands in the text, and not just as a part of a longer name.
pub fn has_word(text: &[u8], word: &[u8]) -> bool {
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_');
    !word.is_empty()
        && text
            .find_iter(word)
            .any(|at| !is_in_word(text[..at].last()) && !is_in_word(text.get(at + word.len())))
}

/// The words of a message, among which a path stands without its quotes.
pub fn paths_in(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| !byte.is_ascii() || b" \t'\"`:,()[]".contains(byte))
}

/// The variable of which a shell says that it is not set.
pub fn unset_in(line: &[u8]) -> Option<&[u8]> {
    /// What tcsh, bash and the others say after a variable's name when it is not set.
    const COMPLAINTS: [&str; 5] = [
        ": Undefined variable",
        ": unbound variable",
        ": parameter not set",
        ": parameter null",
        ": parameter is unset",
    ];

    COMPLAINTS.iter().find_map(|complaint| line.split_once_str(complaint))?.0.rsplit_str(" ").next()
}
