//! Records calls into one file as they come.

use std::fs::File;
use std::io;
use std::time::{Duration, Instant};

use launchers::Known;
use recording::{
    Action, Call, EndReason, Event, Gap, GapKind, Header, Key, Masker, Record, Recorder, Writer,
};

use super::destination::give_to_caller;
use super::{Destination, Sink, queue};
use crate::notice::{Notice, Notifier, Written};

/// Records wait this long, during which a later one may show that they hold a secret.
const FRAME_PERIOD: Duration = Duration::from_millis(500);
const MOST_PENDING_BYTES: u64 = 16 << 20;

pub struct RecordingFile {
    destination: Destination,
    writer: Writer<File>,
    recorder: Recorder,
    notifier: Notifier,
    pending: Vec<Record>,
    /// More than the pending records will take in the file.
    pending_bytes: u64,
    flushed: Instant,
    processes: u64,
    size_limit: u64,
    /// Once this is set, no more calls are taken.
    failure: Option<io::Error>,
}

impl RecordingFile {
    /// Writes the header, so that the file opens from now on.
    pub fn new(
        destination: Destination,
        header: &Header,
        key: Key,
        size_limit: u64,
        notifier: Notifier,
    ) -> io::Result<Self> {
        Ok(Self {
            writer: Writer::new(destination.file.try_clone()?, header, Masker::new(key, &Known))?,
            destination,
            recorder: Recorder::new(&Known),
            notifier,
            pending: Vec::new(),
            pending_bytes: 0,
            flushed: Instant::now(),
            processes: 0,
            size_limit,
            failure: None,
        })
    }

    /// Writes records that were made elsewhere.
    pub fn add(&mut self, records: Vec<Record>) {
        self.processes +=
            records.iter().filter(|record| matches!(record.event, Event::Spawn(_))).count() as u64;
        self.pending.extend(records);
    }

    fn add_event(&mut self, event: Event) {
        self.pending.push(Record { time: Some(queue::now()), ..event.into() });
    }

    fn flush(&mut self) -> io::Result<()> {
        (self.flushed, self.pending_bytes) = (Instant::now(), 0);
        self.writer.write(&mut self.pending)?;
        if self.writer.written() < self.size_limit {
            return Ok(());
        }
        let detail = format!("the recording reached its size limit of {} bytes", self.size_limit);
        self.add_event(Gap::new(GapKind::Cut, &detail).remedy("raise it with --max-size").into());
        Err(io::Error::new(io::ErrorKind::QuotaExceeded, detail + " (see --max-size)"))
    }
}

impl Sink for RecordingFile {
    fn begin(&mut self) -> io::Result<()> {
        self.destination.begin()
    }

    fn take(&mut self, call: Call) {
        if self.failure.is_some() {
            return;
        }
        self.processes += u64::from(matches!(call.action, Action::Spawn { .. }));
        self.pending_bytes += queue::weight(&call.action) as u64;
        self.recorder.record(call, &mut self.pending);
        if self.pending_bytes >= MOST_PENDING_BYTES.min(self.size_limit.saturating_sub(self.writer.written()))
        {
            self.failure = self.flush().err();
        }
    }

    fn flush_if_due(&mut self) -> io::Result<()> {
        match self.failure.take() {
            Some(failure) => Err(failure),
            None if self.flushed.elapsed() >= FRAME_PERIOD => self.flush(),
            None => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>, reason: EndReason) -> io::Result<()> {
        self.recorder.finish(&mut self.pending);
        self.add_event(Event::End {
            reason: if self.failure.is_some() { EndReason::Trouble } else { reason },
        });
        self.writer.write(&mut self.pending)?;
        let written =
            Written::new(self.destination.path().map(Into::into), self.processes, self.writer.written());
        if let Some(path) = self.destination.path() {
            self.writer.scrub(path)?;
            // The scrub may have put another file in its place.
            give_to_caller(path);
        }
        self.notifier.send(&Notice::Wrote(written));
        self.failure.map_or(Ok(()), Err)
    }
}
