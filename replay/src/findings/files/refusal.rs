//! A program that could not be started: an exec failed, or a launcher would not try one.

use bstr::ByteSlice;
use recording::{Errno, FileFacts};

use super::facts;
use super::victims::is_relay;
use crate::graph::{Graph, ImageId};
use crate::stderr::stderr;
use crate::words::text;

pub struct Refusal<'a> {
    pub path: &'a [u8],
    /// None where no exec was seen.
    pub error: Option<&'a Errno>,
    /// The program's file, then its interpreters and its loader. Empty in a log.
    pub files: Vec<&'a FileFacts>,
}

pub fn of(graph: &Graph, image: ImageId) -> Option<Refusal<'_>> {
    let node = &graph[image];
    let path: &[u8] = match node.error {
        Some(_) => &node.program.path,
        None => stderr(graph, image).find_map(|(line, _)| launchers::refused_program(line))?,
    };
    // A search of PATH ends with the last folder, whichever held the file.
    let is_candidate = |file: &&FileFacts| {
        node.error.is_some()
            && file.error.is_none()
            && node.program.argv.first().is_some_and(|name| recording::file_name(&file.path) == &name[..])
    };
    let first = facts::file(graph, image, path).filter(|file| file.error.is_none());
    let first = first.or_else(|| facts::files(graph, image).find(is_candidate));
    let mut rest =
        facts::files(graph, image).skip_while(|file| first.is_none_or(|it| !std::ptr::eq(*file, it)));
    let files = std::iter::successors(rest.next(), |file| {
        rest.next().filter(|next| interpreter(file) == Some(&next.path[..]))
    });
    let mut files: Vec<&FileFacts> = files.collect();
    // That this host's copy is sound says nothing of another host's.
    if is_relay(graph, image) && files.iter().all(|file| file.error.is_none() && file.mode & 0o111 != 0) {
        files.clear();
    }
    Some(Refusal { path: first.map_or(path, |file| &file.path), error: node.error.as_ref(), files })
}

pub fn interpreter(file: &FileFacts) -> Option<&[u8]> {
    file.program.as_ref()?.interpreter()
}

/// A script, and the interpreter that bash or Slurm blames. Since version 5.2 bash does not say
/// which, and that is empty.
pub fn bad_interpreter(graph: &Graph, image: ImageId) -> Option<(&[u8], &[u8])> {
    let node = &graph[image];
    let script = match &node.error {
        Some(error) => error.is("ENOENT").then_some(&node.program.path[..])?,
        None if is_relay(graph, image) => {
            let mut operands = node.program.argv.iter().skip(1).filter(|word| !word.starts_with(b"-"));
            operands.find(|word| word.contains(&b'/')).map_or(&b"the script"[..], |word| word)
        }
        None => return None,
    };
    let interpreter =
        stderr(graph, image).find_map(|(line, _)| match line.split_once_str(": bad interpreter") {
            Some((_, [b'(', after @ ..])) => after.split_str(")").next(),
            Some((before, _)) => before.rsplit_str(": ").next(),
            None => line.ends_with(b"required file not found").then_some(b""),
        });
    Some((script, interpreter?))
}

impl Refusal<'_> {
    pub fn is(&self, error: &str) -> bool {
        self.error.is_some_and(|own| own.is(error))
    }

    /// A launcher's own test of a file that exists is one for permission.
    pub fn is_denial(&self) -> bool {
        self.is("EACCES")
            || (self.error.is_none() && self.files.last().is_some_and(|file| file.error.is_none()))
    }

    /// `exec ./app: EACCES`, as evidence.
    pub fn call(&self, graph: &Graph, image: ImageId) -> String {
        match self.error {
            Some(error) => {
                format!("exec {}: {error}{}", text(self.path), graph.cite(image, graph.log_line(image)))
            }
            None => format!("{} says that it could not run {}", graph.label(image), text(self.path)),
        }
    }
}

/// ` (ranks 0-3 on node1)`, or ` on node1` for a program that is no rank.
pub fn whom(graph: &Graph, images: &[ImageId]) -> String {
    let ranks = crate::words::ranks(graph.rank_numbers(images));
    ranks.map_or(graph.on_hosts(images), |ranks| format!(" ({ranks}{})", graph.on_hosts(images)))
}
