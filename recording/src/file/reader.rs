//! Reads a recording, however cut or damaged. What is missing comes out as gaps at the end.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use bstr::ByteSlice;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::frames::{Chunk, Frames};
use crate::{BYTE_ORDER_MARK, Edit, Event, FORMAT_VERSION, Gap, GapKind, Header, Record};

const LONGEST_LINE: usize = 64 << 20;
const MOST_LINES: u64 = 100_000_000;
const MOST_UNREADABLE: u64 = 1_000_000;
/// Environments are stored as changes, so a small file could describe very large ones.
const MOST_COPIES_PER_BYTE: u64 = 500;
const FREE_COPIES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is empty")]
    Empty,
    #[error("it is not a recording, or its first line is cut or damaged")]
    NotRecording,
    #[error("it has format version {0}, and this trace reads up to {FORMAT_VERSION}; upgrade trace")]
    Newer(u32),
    #[error("it is several recordings joined into one file; name them one by one, or their folder")]
    Joined,
    #[error("it is past a limit: {0}")]
    Limit(&'static str),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Whether this is how a recording begins, once it is unpacked.
pub fn is_recording(start: &[u8]) -> bool {
    ByteSlice::lines(start)
        .next()
        .is_some_and(|line| line.contains_str("\"launchtrace\":") && line.contains(&b'{'))
}

#[derive(Deserialize)]
struct Version {
    launchtrace: u32,
}

/// Takes a recording as it was written, or unpacked.
pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
    has_ended: bool,
    unreadable: u64,
    unknown: u64,
    /// Blank lines, which count towards the limit on unreadable ones.
    blank: u64,
    /// How many variables its environments took over from earlier ones.
    copies: u64,
    /// The gaps still to give out, once the input has ended.
    closing: Option<std::vec::IntoIter<Gap>>,
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> Result<Self, ReadError> {
        if input.fill_buf()?.is_empty() {
            return Err(ReadError::Empty);
        }
        let mut lines =
            Lines { frames: Frames::new(input)?, text: Vec::new(), start: 0, count: 0, damaged: 0 };
        let line = lines.next()?.ok_or(ReadError::NotRecording)?;
        let (length, line) = (line.len(), line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line));
        let header = match serde_json::from_slice(line) {
            Ok(Version { launchtrace: version }) if version > FORMAT_VERSION => {
                return Err(ReadError::Newer(version));
            }
            Ok(_) => serde_json::from_slice(line).map_err(|_| ReadError::NotRecording)?,
            // The header's frame was damaged, but the events can do without it.
            Err(_) if serde_json::from_slice::<Record>(line).is_ok() && lines.damaged > 0 => {
                lines.start -= length;
                Header { launchtrace: FORMAT_VERSION, ..Header::default() }
            }
            Err(_) => return Err(ReadError::NotRecording),
        };
        Ok(Self {
            lines,
            header,
            has_ended: false,
            unreadable: 0,
            unknown: 0,
            blank: 0,
            copies: 0,
            closing: None,
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    pub fn bytes_read(&self) -> u64 {
        self.lines.frames.size()
    }

    fn next_record(&mut self) -> Result<Option<Record>, ReadError> {
        while let Some(line) = self.lines.next()? {
            // One check of the whole line is quicker than one for each string.
            let parsed: Result<Record, _> =
                str::from_utf8(line).map_or_else(|_| serde_json::from_slice(line), serde_json::from_str);
            match parsed {
                Ok(record) => {
                    self.has_ended |= matches!(record.event, Event::End { .. });
                    self.count_copies(&record.event)?;
                    return Ok(Some(record));
                }
                Err(_) if line.trim().is_empty() => self.blank += 1,
                Err(_) if is_recording(line) && serde_json::from_slice::<Version>(line).is_ok() => {
                    return Err(ReadError::Joined);
                }
                Err(error) if is_unknown_event(line, &error) => self.unknown += 1,
                Err(_) => self.unreadable += 1,
            }
            if self.unreadable + self.blank > MOST_UNREADABLE {
                return Err(ReadError::Limit("it has more than a million unreadable lines"));
            }
        }
        Ok(None)
    }

    fn count_copies(&mut self, event: &Event) -> Result<(), ReadError> {
        let Event::Environment { edits, .. } = event else { return Ok(()) };
        // A run that no base could have is refused where it is applied, at no cost.
        let counts = edits
            .iter()
            .map(|edit| if let Edit::Copy(_, count @ ..=0x10_0000) = edit { *count as u64 } else { 0 });
        self.copies += counts.sum::<u64>();
        if self.copies > FREE_COPIES + MOST_COPIES_PER_BYTE * self.lines.frames.size() {
            return Err(ReadError::Limit(
                "its environments hold more than 500 variables for each of its bytes",
            ));
        }
        Ok(())
    }

    fn gaps(&self) -> Vec<Gap> {
        let mut gaps = Vec::new();
        if self.unreadable + self.lines.damaged > 0 {
            let places = self.unreadable + self.lines.damaged;
            let detail =
                format!("the recording is damaged in {places} place(s), and the events there are lost");
            gaps.push(Gap::new(GapKind::Unreadable, detail).remedy("copy it again, as a binary file"));
        }
        if self.unknown > 0 {
            let detail = format!("{} event(s) of a newer trace were skipped", self.unknown);
            gaps.push(Gap::new(GapKind::Other, detail).remedy("upgrade trace"));
        }
        if !self.has_ended {
            let detail =
                "the recording is cut short: trace is still running or was killed, or the file is incomplete";
            gaps.push(Gap::new(GapKind::Cut, detail));
        }
        gaps
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.closing.is_none() {
            match self.next_record() {
                Ok(Some(record)) => return Some(Ok(record)),
                Ok(None) => self.closing = Some(self.gaps().into_iter()),
                Err(error) => {
                    self.closing = Some(Vec::new().into_iter());
                    return Some(Err(error));
                }
            }
        }
        self.closing.as_mut()?.next().map(|gap| Ok(Event::from(gap).into()))
    }
}

fn is_unknown_event(line: &[u8], error: &serde_json::Error) -> bool {
    #[derive(Deserialize)]
    struct AnyRecord {
        event: BTreeMap<String, IgnoredAny>,
    }
    error.to_string().starts_with("unknown variant")
        && serde_json::from_slice::<AnyRecord>(line).is_ok_and(|record| record.event.len() == 1)
}

struct Lines<R> {
    frames: Frames<R>,
    text: Vec<u8>,
    start: usize,
    count: u64,
    damaged: u64,
}

impl<R: BufRead> Lines<R> {
    /// The next whole line. What follows the last newline counts only if it is whole JSON.
    fn next(&mut self) -> Result<Option<&[u8]>, ReadError> {
        self.count += 1;
        if self.count > MOST_LINES {
            return Err(ReadError::Limit("it has more than 100 million lines"));
        }
        let mut searched = self.start;
        let end = loop {
            if let Some(newline) = memchr::memchr(b'\n', &self.text[searched..]) {
                break searched + newline + 1;
            }
            self.text.drain(..std::mem::take(&mut self.start));
            searched = self.text.len();
            if searched > LONGEST_LINE {
                return Err(ReadError::Limit("it has a line of more than 64 MiB"));
            }
            match self.frames.next(&mut self.text)? {
                Chunk::Text => {}
                Chunk::Damaged => {
                    self.damaged += 1;
                    self.text.clear();
                    searched = 0;
                }
                Chunk::End if serde_json::from_slice::<IgnoredAny>(&self.text).is_ok() => break searched,
                Chunk::End => return Ok(None),
            }
        };
        Ok(Some(&self.text[std::mem::replace(&mut self.start, end)..end]))
    }
}
