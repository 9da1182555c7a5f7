//! The recorded text of scripts, start-up files and host files, to show a line in its file.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use recording::{Bytes, Event, Source, SourceKind};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId};
use crate::words::text;

/// How many readings of one file are compared with a line's text.
const MOST_TRIED: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Location {
    /// Null where no file did it.
    pub file: Option<Bytes>,
    pub line: Option<u32>,
    /// Instead of `line`: the first and last line that it may be.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<(u32, u32)>,
    /// The text of the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<Bytes>,
}

impl Location {
    pub(crate) fn at(file: &[u8], line: u32, text: &[u8]) -> Self {
        Self { file: Some(file.into()), line: Some(line), range: None, text: Some(text.into()) }
    }

    /// `site.csh:2`; none where no file did it.
    pub fn brief(&self) -> Option<String> {
        let file = text(self.file.as_ref()?);
        Some(match (self.line, self.range) {
            (Some(line), _) => format!("{file}:{line}"),
            (None, Some((first, last))) => format!("{file}:{first}-{last}"),
            (None, None) => file,
        })
    }
}

#[derive(Clone)]
pub struct SourceLine {
    pub number: u32,
    pub text: Bytes,
}

/// One image's pass through one file.
struct Reading<'a> {
    reader: ImageId,
    pieces: Vec<&'a Source>,
}

pub struct Sources<'a> {
    graph: &'a Graph,
    readings: FxHashMap<&'a [u8], Vec<Reading<'a>>>,
}

impl<'a> Sources<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut readings: FxHashMap<&[u8], Vec<Reading<'_>>> = FxHashMap::default();
        // Narrowing leaves out the daemon that read PAM's files for a job. Other jobs must stay out.
        let daemons: BTreeSet<ImageId> = graph.tops().filter_map(|top| graph[top].kernel_parent).collect();
        for reader in graph.images().chain(daemons.into_iter().filter(|&it| graph.position(it).is_none())) {
            for event in graph.events(reader) {
                let Event::Source(source) = event else { continue };
                if source.kind == SourceKind::ModuleOutput {
                    continue;
                }
                let all = readings.entry(&source.path).or_default();
                match all.last_mut().filter(|last| last.reader == reader && source.first_line > 1) {
                    Some(last) => last.pieces.push(source),
                    None => all.push(Reading { reader, pieces: vec![source] }),
                }
            }
        }
        Self { graph, readings }
    }

    /// Every file with its first reader, in launch order.
    pub fn files(&self) -> Vec<(&'a Bytes, ImageId)> {
        let first = |all: &Vec<Reading<'a>>| all.first().map(|it| (&it.pieces[0].path, it.reader));
        let mut files: Vec<_> = self.readings.values().filter_map(first).collect();
        files.sort_by_key(|&(path, reader)| (self.graph.position(reader).unwrap_or(usize::MAX), path));
        files
    }

    /// The file of a location, as the process with this id read it, or else another on its host.
    /// Hosts may have different files under one name, so any other must hold the line's text.
    pub fn file(&self, location: &Location, process: Option<&str>) -> Option<Vec<SourceLine>> {
        let id = |reading: &Reading<'_>| self.graph.process_of(reading.reader).id.as_str();
        let host = |id| str::rsplit_once(id, ':').map(|(host, _)| host);
        let distance = |reading: &Reading<'_>| match process {
            Some(process) if process == id(reading) => 0,
            Some(process) if host(process) == host(self.graph.process_of(reading.reader).id.as_str()) => 1,
            _ => 2,
        };
        let mut readings: Vec<_> = self.readings.get(&location.file.as_ref()?[..])?.iter().collect();
        readings.sort_by_cached_key(|reading| distance(reading));
        let wanted = location.text.as_ref().and_then(|text| text.lines().next()).map(<[u8]>::trim);
        readings.into_iter().take(MOST_TRIED).find_map(|reading| {
            let lines = reading.lines(self.graph);
            let line = lines.iter().find(|line| Some(line.number) == location.line);
            let fits = match (wanted, location.line) {
                (Some(wanted), Some(_)) => line.is_some_and(|line| line.text.contains_str(wanted)),
                _ => distance(reading) < 2 || !self.graph.has_many_hosts(),
            };
            fits.then_some(lines)
        })
    }
}

/// The lines of a file, as one image read them.
pub(crate) fn lines_read(graph: &Graph, reader: ImageId, path: &[u8]) -> Vec<SourceLine> {
    let pieces = graph.events(reader).filter_map(|event| match event {
        Event::Source(source) if *source.path == *path => Some(source),
        _ => None,
    });
    Reading { reader, pieces: pieces.collect() }.lines(graph)
}

/// A piece of a script: its file, the number of its first line, and its text.
pub(crate) type Piece<'a> = (&'a Bytes, u32, &'a Bytes);

pub(crate) fn script_pieces(graph: &Graph, shell: ImageId) -> impl DoubleEndedIterator<Item = Piece<'_>> {
    graph.events(shell).filter_map(move |event| match event {
        Event::Source(source) if source.kind == SourceKind::Script => {
            Some((&source.path, source.first_line, graph.input_of(shell).tables.text(source.text)?))
        }
        _ => None,
    })
}

/// With their line ends.
pub(crate) fn script_lines(graph: &Graph, shell: ImageId) -> impl Iterator<Item = (&Bytes, u32, &[u8])> {
    script_pieces(graph, shell).flat_map(|(file, first, text)| {
        (first..=u32::MAX).zip(text.lines_with_terminator()).map(move |(number, line)| (file, number, line))
    })
}

impl Reading<'_> {
    fn lines(&self, graph: &Graph) -> Vec<SourceLine> {
        let tables = &graph.input_of(self.reader).tables;
        let mut lines: Vec<SourceLine> = Vec::new();
        for piece in &self.pieces {
            let Some(text) = tables.text(piece.text) else { continue };
            // A shell may go back, and read lines again.
            lines.truncate(lines.partition_point(|line| line.number < piece.first_line));
            let numbered = (piece.first_line..=u32::MAX).zip(text.lines());
            lines.extend(numbered.map(|(number, text)| SourceLine { number, text: text.into() }));
        }
        lines
    }
}
