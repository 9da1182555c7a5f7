//! Reads strace logs as recordings.
//!
//! `files` finds the inputs and gives their lines, `syntax` parses one line, `order` joins lines
//! into whole entries, and `system` follows processes and descriptors through them. That yields
//! the same decoded calls as the tracer does, for the same recorder.

mod files;
mod gaps;
mod order;
mod syntax;
mod system;

use std::io::{self, BufReader, Read};

use recording::{EndReason, Event, FORMAT_VERSION, Header, Masker, Origin, ReadError, Reader, Record};

pub use self::files::{Input, find, newest_recording};
use self::files::{Lines, Stream, host_in_name, open_file, unpack};
use self::order::{Joiner, read_family};
use self::system::System;

const MOST_RECORDS: usize = 10_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error("it is not a recording, and has no strace line")]
    NoStrace,
    #[error("it is cut short or damaged before its first whole line; copy it again, as a binary file")]
    Damaged,
    #[error("it holds no recording and no strace log")]
    EmptyFolder,
    #[error("it is {0}; unpack it first (gzip and zstd files are read as they are)")]
    Packed(&'static str),
    #[error("it is past a limit: {0}")]
    Limit(&'static str),
    #[error(transparent)]
    Recording(#[from] ReadError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub enum Opened {
    Recording(Box<Reader<BufReader<Stream>>>),
    Log(Log),
}

/// A log that has been read. Its records come out only through [`mask`].
pub struct Log {
    header: Header,
    records: Vec<Record>,
}

/// Opens a recording, or reads a log to its end.
pub fn open(input: &Input) -> Result<Opened, Error> {
    let name = input.name();
    let (mut opened, path) = match input {
        Input::Stdin => return open_stream(name, io::stdin()),
        Input::File(path) => (open_stream(name, open_file(path)?)?, path),
        Input::Family { prefix, members } => {
            let mut joiner = Joiner::new(System::new());
            let is_cut = read_family(members, &mut joiner, check_size)?;
            (Opened::Log(finish(name, joiner, is_cut)?), prefix)
        }
    };
    if let Opened::Log(Log { header, records }) = &mut opened
        && let Some(Record { event: Event::Host { name: name @ None, .. }, .. }) = records.first_mut()
    {
        *name = host_in_name(path);
        header.host.clone_from(name);
    }
    Ok(opened)
}

pub fn open_stream(name: String, stream: impl Read + Send + 'static) -> Result<Opened, Error> {
    let unpacked = unpack(Box::new(stream))?;
    if unpacked.is_recording {
        return Ok(Opened::Recording(Box::new(Reader::new(BufReader::new(unpacked.stream))?)));
    }
    let mut lines = Lines::new(unpacked.stream);
    let mut joiner = Joiner::new(System::new());
    while let Some((number, text)) = lines.next()? {
        if joiner.line(number, text) {
            lines.mark_understood();
            check_size(joiner.sink())?;
        }
    }
    if unpacked.head.is_empty() && !lines.is_cut() {
        return Err(Error::Empty);
    }
    Ok(Opened::Log(finish(name, joiner, lines.is_cut())?))
}

/// The header and records of each log. What any of them shows to be a secret is masked in all.
pub fn mask(logs: Vec<Log>, masker: &mut Masker) -> Vec<(Header, Vec<Record>)> {
    let mut all = Vec::new();
    let mut parts = Vec::new();
    for Log { header, records } in logs {
        parts.push((Header { key_id: masker.key().id(), ..header }, all.len()));
        if all.is_empty() {
            all = records;
        } else {
            all.extend(records);
        }
    }
    masker.mask(&mut all);
    let mut take_from = |start| if start == 0 { std::mem::take(&mut all) } else { all.split_off(start) };
    let mut masked: Vec<_> =
        parts.into_iter().rev().map(|(header, start)| (header, take_from(start))).collect();
    masked.reverse();
    masked
}

fn check_size(system: &System) -> Result<(), Error> {
    if system.size() > MOST_RECORDS {
        Err(Error::Limit("it holds more than 10 million events"))
    } else {
        Ok(())
    }
}

fn finish(name: String, joiner: Joiner<System>, is_cut: bool) -> Result<Log, Error> {
    let (system, summary) = joiner.finish();
    if !summary.has_entries {
        return Err(if is_cut { Error::Damaged } else { Error::NoStrace });
    }
    let (mut records, host, coverage) = system.finish(summary.first_id);
    let header = Header {
        launchtrace: FORMAT_VERSION,
        origin: Origin::Log { name },
        host: host.name.clone(),
        kernel: host.kernel,
        ..Header::default()
    };
    let host = Event::Host {
        name: host.name,
        addresses: host.addresses.into_iter().collect(),
        interfaces: Box::default(),
    };
    let clock = summary.date.map(|wall| Record { time: Some(wall), ..Event::Clock { wall }.into() });
    records.splice(..0, std::iter::once(host.into()).chain(clock));
    records.extend(gaps::of(&summary, &coverage, is_cut).into_iter().map(|gap| Event::from(gap).into()));
    records.push(Record { time: summary.last_time, ..Event::End { reason: EndReason::Finished }.into() });
    Ok(Log { header, records })
}
