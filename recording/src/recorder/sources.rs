//! Joins a process's reads of scripts and steering files into numbered, whole lines.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::mask::ends_inside_key;
use crate::{Bytes, Payloads, Program, Shell, ShellInput, SourceKind, Target, Transfer};

/// Of a longer file only this much is kept.
const LONGEST_FILE: u64 = 4 << 20;
const PIPE: &str = "-";

pub enum Piece {
    Lines { kind: SourceKind, path: Bytes, fd: i32, first_line: u32, text: Bytes },
    End { fd: i32 },
}

#[derive(Default)]
pub struct Sources {
    readings: BTreeMap<i32, Reading>,
    /// The first thing read as commands from stdin. Anything else there is data, redirected.
    stdin: Option<Bytes>,
    data_descriptors: DataDescriptors,
    pub expects_module_output: bool,
}

/// One file, being read from its start.
struct Reading {
    kind: SourceKind,
    path: Bytes,
    offset: u64,
    next_line: u32,
    partial: Vec<u8>,
    /// Bytes were missed, so later lines could not be numbered.
    broken: bool,
}

impl Sources {
    pub fn for_program(program: &Program) -> Self {
        let mut sources = Self::default();
        if program.shell() == Some(Shell::Ksh)
            && let ShellInput::Command(text) = program.shell_input()
        {
            sources.data_descriptors.note(&text);
        }
        sources
    }

    pub fn for_child(&self) -> Self {
        // A subshell reads no commands from stdin: in a pipeline it finds data there.
        Self { stdin: Some(Bytes::default()), data_descriptors: self.data_descriptors, ..Self::default() }
    }

    /// The output of an earlier module command is over, even if the read of its end was missed.
    pub fn expect_module_output(&mut self) {
        self.readings.retain(|_, reading| reading.kind != SourceKind::ModuleOutput);
        self.expects_module_output = true;
    }

    pub fn read(
        &mut self,
        kind: SourceKind,
        payloads: &Payloads,
        transfer: &Transfer,
        data: &Bytes,
    ) -> Vec<Piece> {
        let fd = transfer.fd;
        let (path, offset, size) = match &transfer.target {
            Target::File { path, offset, size, .. } => (path.clone(), Some(*offset), *size),
            _ => (PIPE.into(), None, None),
        };
        if !self.admits(kind, payloads, fd, &path) || data.contains(&0) {
            return Vec::new();
        }
        let mut pieces = Vec::new();
        let is_same = self.readings.get(&fd).is_some_and(|reading| reading.path == path);
        if transfer.moved == 0 {
            self.expects_module_output &= kind != SourceKind::ModuleOutput;
            if is_same && let Some(mut reading) = self.readings.remove(&fd) {
                pieces.extend(reading.take(fd, Take::All));
                pieces.push(Piece::End { fd });
            }
            return pieces;
        }
        if !is_same || (offset == Some(0) && !payloads.is_main_script(fd)) {
            let is_one_word =
                kind == SourceKind::Script && !data.trim().iter().any(|byte| b" \t\n=/".contains(byte));
            if offset.is_some_and(|offset| offset > 0 || (is_one_word && !payloads.is_main_script(fd))) {
                return pieces;
            }
            let new = Reading { kind, path, offset: 0, next_line: 1, partial: Vec::new(), broken: false };
            pieces.extend(self.readings.insert(fd, new).and_then(|mut old| old.take(fd, Take::All)));
        }
        let Some(reading) = self.readings.get_mut(&fd) else { return pieces };
        let start = offset.unwrap_or(reading.offset);
        let end = start.saturating_add(transfer.moved as u64);
        // Bash reads a sourced file whole, and never looks for its end.
        let is_whole = payloads.shell() == Some(Shell::Bash) && !payloads.is_main_script(fd);
        let is_short = transfer.moved < transfer.requested || is_whole;
        let at_end = offset.is_some() && size.map_or(is_short, |size| end >= size);
        pieces.extend(reading.append(fd, start, end, data, at_end));
        if payloads.shell() == Some(Shell::Ksh) {
            self.data_descriptors.note(data);
        }
        pieces
    }

    pub fn flush(&mut self) -> Vec<Piece> {
        let readings = std::mem::take(&mut self.readings);
        readings.into_iter().filter_map(|(fd, mut reading)| reading.take(fd, Take::All)).collect()
    }

    fn admits(&mut self, kind: SourceKind, payloads: &Payloads, fd: i32, path: &Bytes) -> bool {
        match kind {
            SourceKind::ModuleOutput => self.expects_module_output,
            SourceKind::Steering => true,
            SourceKind::Script if payloads.is_commands_on_stdin(fd) => {
                self.stdin.get_or_insert_with(|| path.clone()) == path
            }
            SourceKind::Script => {
                !self.data_descriptors.contains(fd)
                    || self.readings.get(&fd).is_some_and(|open| open.path == *path)
            }
        }
    }
}

#[derive(PartialEq)]
enum Take {
    WholeLines,
    All,
    AllAndCut,
}

impl Reading {
    /// Adds what is new of the bytes from `start` to `end`: shells seek back and read again.
    fn append(&mut self, fd: i32, start: u64, end: u64, data: &Bytes, at_end: bool) -> Option<Piece> {
        if self.broken || end <= self.offset {
            return None;
        }
        let new = self.offset.checked_sub(start).and_then(|known| data.get(known as usize..));
        self.partial.extend_from_slice(new.unwrap_or_default());
        self.offset = end;
        self.broken = new.is_none() || data.is_cut() || end > LONGEST_FILE;
        match (self.broken, at_end) {
            (true, _) => self.take(fd, Take::AllAndCut),
            (false, true) => self.take(fd, Take::All),
            (false, false) if data.contains(&b'\n') && !ends_inside_key(&self.partial) => {
                self.take(fd, Take::WholeLines)
            }
            (false, false) => None,
        }
    }

    fn take(&mut self, fd: i32, take: Take) -> Option<Piece> {
        let length =
            if take == Take::WholeLines { self.partial.rfind_byte(b'\n')? + 1 } else { self.partial.len() };
        if length == 0 && take != Take::AllAndCut {
            return None;
        }
        let rest = self.partial.split_off(length);
        let mut text = std::mem::replace(&mut self.partial, rest);
        if self.kind == SourceKind::ModuleOutput {
            // Whatever else came down the same pipe is not a module command's statement.
            text = text
                .lines_with_terminator()
                .filter(|line| line.trim_end().ends_with(b";"))
                .flatten()
                .copied()
                .collect();
        }
        let first_line = self.next_line;
        self.next_line += memchr::memchr_iter(b'\n', &text).count() as u32;
        let text = if take == Take::AllAndCut { Bytes::cut(&text) } else { text.into() };
        Some(Piece::Lines { kind: self.kind, path: self.path.clone(), fd, first_line, text })
    }
}

/// Descriptors that a ksh script opens on data, as in `exec 3<file`. Ksh reads those exactly as
/// it reads commands, so only the script's own text tells them apart.
#[derive(Clone, Copy, Default)]
struct DataDescriptors {
    /// Bit 10 stands for all that the shell picks itself, as in `{name}<file`.
    bits: u16,
}

impl DataDescriptors {
    fn note(&mut self, text: &[u8]) {
        for at in memchr::memchr_iter(b'<', text).filter(|&at| at > 0) {
            match text[at - 1] {
                digit @ b'3'..=b'9' => self.bits |= 1 << (digit - b'0'),
                b'}' => self.bits |= 1 << 10,
                _ => {}
            }
        }
    }

    fn contains(self, fd: i32) -> bool {
        self.bits & (1 << fd.clamp(0, 10)) != 0
    }
}
