//! What a trail shows of a shell's work: the texts that it read and the programs that it ran.

use std::cell::OnceCell;
use std::rc::Rc;

use bstr::ByteSlice;
use recording::{Bytes, Environment, Event, Program, Shell, ShellInput, SourceKind, file_name};

use super::itself::is_start_up_file;
use super::pattern::HOLE;
use super::syntax::{Dialect, Script, Scripts};
use super::{Step, Trail};
use crate::source::Location;

/// One reading of a file. The text of `-c`, or from a pipe, has no path.
pub struct Text {
    pub path: Option<Bytes>,
    pub script: Rc<Script>,
    /// The first line of each piece, and where a log shows it being read.
    pieces: Vec<(u32, Option<u64>)>,
}

impl Text {
    pub fn unnamed(script: Rc<Script>) -> Rc<Self> {
        Rc::new(Self { path: None, script, pieces: Vec::new() })
    }

    pub fn place(&self, line: Option<u32>) -> Location {
        let text = line.and_then(|line| self.script.line(line)).map(Bytes::from);
        Location { file: self.path.clone(), line, range: None, text }
    }

    pub fn log_line(&self, line: Option<u32>) -> Option<u64> {
        self.pieces.iter().rfind(|(first, _)| *first <= line.unwrap_or(u32::MAX))?.1
    }
}

pub struct Reading<'a> {
    pub kind: SourceKind,
    pub path: &'a Bytes,
    pub fd: i32,
    pub text: Rc<Text>,
    /// How many programs had been run by then.
    pub runs_before: usize,
    /// What the shell exported as it began and ended the file.
    pub at_start: Option<&'a Environment>,
    pub at_end: Option<&'a Environment>,
    is_anonymous: OnceCell<bool>,
}

pub struct Evidence<'a> {
    pub readings: Vec<Reading<'a>>,
    pub runs: Vec<&'a Program>,
    /// Files that it failed to open.
    pub unopened: Vec<&'a Bytes>,
    pub dialect: Dialect,
    /// The text of `-c`.
    pub command: Option<Rc<Script>>,
}

/// A reading whose pieces are still being gathered.
struct Open<'a> {
    source: &'a recording::Source,
    texts: Vec<Bytes>,
    pieces: Vec<(u32, Option<u64>)>,
    runs_before: usize,
    at_start: Option<&'a Environment>,
    at_end: Option<&'a Environment>,
}

impl<'a> Evidence<'a> {
    pub fn gather(trail: &Trail<'a>, scripts: &mut Scripts) -> Self {
        let dialect = if trail.program.shell() == Some(Shell::Tcsh) { Dialect::Csh } else { Dialect::Sh };
        let (mut all, mut runs, mut unopened) = (Vec::<Open>::new(), Vec::new(), Vec::new());
        // A snapshot belongs to the read that follows it.
        let mut snapshot = None;
        for step in &trail.steps {
            let exported = snapshot.take();
            let record = match *step {
                Step::Record(record) => record,
                Step::Ran(program) => {
                    runs.push(program);
                    continue;
                }
            };
            match &record.event {
                Event::ShellEnvironment { environment } => snapshot = trail.tables.environment(*environment),
                Event::Source(source) => {
                    let continues =
                        |open: &Open| open.source.fd == source.fd && open.source.path == source.path;
                    let earlier = (source.first_line > 1).then(|| all.iter().rposition(continues)).flatten();
                    let index = earlier.unwrap_or_else(|| {
                        let (texts, pieces, runs_before) = (Vec::new(), Vec::new(), runs.len());
                        all.push(Open {
                            source,
                            texts,
                            pieces,
                            runs_before,
                            at_start: exported,
                            at_end: None,
                        });
                        all.len() - 1
                    });
                    let text = trail.tables.text(source.text);
                    all[index].texts.push(text.cloned().unwrap_or_else(|| Bytes::cut(b"")));
                    all[index].pieces.push((source.first_line, record.line()));
                }
                Event::OpenFailed { path, .. } => unopened.push(path),
                Event::SourceEnd { fd } => {
                    // Without a final newline, the end is read before the last line has run.
                    if let Some(open) = all.iter_mut().rfind(|open| open.source.fd == *fd)
                        && open.texts.last().is_some_and(|text| text.ends_with(b"\n"))
                    {
                        open.at_end = open.at_end.or(exported);
                    }
                }
                _ => {}
            }
        }
        let readings = all.into_iter().map(|open| open.finish(dialect, scripts)).collect();
        let command = match trail.program.shell_input() {
            ShellInput::Command(text) if trail.program.shell().is_some() => {
                Some(scripts.scan(&text, dialect))
            }
            _ => None,
        };
        Self { readings, runs, unopened, dialect, command }
    }

    /// Whether no text leads to this file by its name or folder. A live recording resolves links,
    /// so such a file may be what a `source` under any other name has read.
    pub fn is_anonymous(&self, reading: &Reading) -> bool {
        *reading.is_anonymous.get_or_init(|| {
            let name = file_name(reading.path);
            let folder =
                reading.path[..reading.path.len() - name.len()].strip_suffix(b"/").unwrap_or_default();
            let starts_up = is_start_up_file(name) && (name.starts_with(b".") || folder.starts_with(b"/etc"));
            let leads = |script: &Rc<Script>| {
                script.sourced.contains(name) || script.globbed.contains(file_name(folder))
            };
            let mut scripts = self.readings.iter().map(|reading| &reading.text.script).chain(&self.command);
            reading.kind == SourceKind::Script && !starts_up && !scripts.any(leads)
        })
    }

    /// The module command that printed this output.
    pub fn module_command(&self, output: &Reading) -> Option<&'a Program> {
        self.runs[..output.runs_before]
            .iter()
            .rev()
            .take(8)
            .copied()
            .find(|program| program.is_module_command())
    }
}

impl<'a> Open<'a> {
    fn finish(self, dialect: Dialect, scripts: &mut Scripts) -> Reading<'a> {
        let Self { source, texts, pieces, runs_before, at_start, at_end } = self;
        let script = scripts.scan(&joined(&texts, &pieces), dialect);
        let path = Some(source.path.clone()).filter(|path| path[..] != *b"-");
        let text = Rc::new(Text { path, script, pieces });
        Reading {
            kind: source.kind,
            path: &source.path,
            fd: source.fd,
            text,
            runs_before,
            at_start,
            at_end,
            is_anonymous: OnceCell::new(),
        }
    }
}

/// The text up to the first place where some of it is missing.
fn joined(texts: &[Bytes], pieces: &[(u32, Option<u64>)]) -> Bytes {
    if let ([text], [(1, _)]) = (texts, pieces) {
        return text.clone();
    }
    let (mut whole, mut next_line) = (Vec::new(), 1);
    for (text, (first_line, _)) in texts.iter().zip(pieces) {
        if *first_line != next_line {
            return Bytes::cut(&whole);
        }
        whole.extend_from_slice(text);
        next_line += memchr::memchr_iter(b'\n', text).count() as u32;
        if text.is_cut() {
            return Bytes::cut(&whole);
        }
    }
    whole.into()
}

/// Whether `written`, as a script or a command line has it, can mean the file at `path`.
pub fn names_file(written: &[u8], path: &[u8]) -> bool {
    fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
        let all = path.rsplit_str("/").filter(|part| !part.is_empty() && *part != b".");
        all.take_while(|part| *part != b"..")
    }
    for (part, actual) in components(written).zip(components(path)) {
        // A hole may stand for several folders.
        if let Some(hole) = part.rfind_byte(HOLE) {
            let start = &written[..written.find_byte(HOLE).unwrap_or_default()];
            let is_comparable =
                start.starts_with(b"/") && path.starts_with(b"/") && !start.contains_str("/.");
            return actual.ends_with(&part[hole + 1..]) && (!is_comparable || path.starts_with(start));
        } else if part != actual {
            return false;
        }
    }
    !file_name(written).is_empty()
}
