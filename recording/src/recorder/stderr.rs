//! Keeps the start and the end of a program's stderr, in whole lines so that no secret is split.

use std::collections::VecDeque;

use crate::mask::ends_inside_key;
use crate::{Bytes, Event, Gap, GapKind};

const START_BYTES: usize = 32 << 10;
const END_BYTES: usize = 8 << 10;
const LONGEST_LINE: usize = 64 << 10;

#[derive(Default)]
pub struct Stderr {
    partial: Vec<u8>,
    written: usize,
    end: VecDeque<Bytes>,
    end_bytes: usize,
    skipped: usize,
}

impl Stderr {
    pub fn write(&mut self, data: &Bytes, events: &mut Vec<Event>) {
        if data.contains(&0) {
            return;
        }
        let held = self.partial.len();
        self.partial.extend_from_slice(data);
        if data.is_cut() || self.partial.len() > LONGEST_LINE {
            let text = Bytes::cut(&std::mem::take(&mut self.partial));
            self.keep(text, events);
        } else if let Some(newline) = memchr::memrchr(b'\n', data)
            && !ends_inside_key(&self.partial)
        {
            let rest = self.partial.split_off(held + newline + 1);
            let text = std::mem::replace(&mut self.partial, rest).into();
            self.keep(text, events);
        }
    }

    pub fn flush(mut self, events: &mut Vec<Event>) {
        if !self.partial.is_empty() {
            let text = std::mem::take(&mut self.partial).into();
            self.keep(text, events);
        }
        if self.skipped > 0 {
            let detail = format!("{} bytes from the middle of its stderr were left out", self.skipped);
            events.push(Gap::new(GapKind::Stderr, detail).into());
        }
        events.extend(self.end.into_iter().map(|text| Event::Stderr { text }));
    }

    fn keep(&mut self, text: Bytes, events: &mut Vec<Event>) {
        if self.written < START_BYTES {
            self.written += text.len();
            return events.push(Event::Stderr { text });
        }
        while self.end_bytes > END_BYTES
            && let Some(oldest) = self.end.pop_front()
        {
            self.end_bytes -= oldest.len();
            self.skipped += oldest.len();
        }
        self.end_bytes += text.len();
        self.end.push_back(text);
    }
}
