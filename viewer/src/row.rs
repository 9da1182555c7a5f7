//! One line of an answer, before it is fitted to a width.

use std::ops::Range;

use anstyle::Style;
use recording::Bytes;
use replay::source::Location;
use unicode_width::UnicodeWidthStr;

use crate::page::escaped;

#[derive(Clone, Default)]
pub(crate) struct Row {
    /// Escaped already.
    text: String,
    /// Each part's style, and where it ends in the text.
    parts: Vec<(Style, usize)>,
    /// What further lines begin with, where it does not fit on one.
    pub hang: Option<String>,
    /// The part that is shortened first, where it does not fit.
    pub elastic: Option<usize>,
    /// It is there to be copied, so no line break may get into it.
    pub is_command: bool,
    pub link: Option<Link>,
    /// The right-hand column, where two things stand side by side.
    pub beside: Option<Box<Row>>,
}

/// What a row is about. The terminal viewer shows that next to it, and goes there on Enter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Link {
    /// As `--process` takes it.
    Process(String),
    Variable(Bytes),
    /// A place in a file, as this process read it.
    File(Box<Location>, String),
    /// A process's lane in the timeline.
    Lane(String),
    Event(usize),
    Difference(usize),
}

impl Link {
    /// None where no file did it.
    pub fn to_file(location: &Location, process: &str) -> Option<Self> {
        location.file.as_ref().map(|_| Self::File(Box::new(location.clone()), process.to_owned()))
    }
}

impl Row {
    pub fn new(parts: &[(Style, &str)]) -> Self {
        let mut row = Self::default();
        parts.iter().for_each(|&(style, part)| row.push(style, &escaped(part)));
        row
    }

    /// The text must be escaped already.
    pub fn push(&mut self, style: Style, text: &str) {
        self.text.push_str(text);
        self.parts.push((style, self.text.len()));
    }

    pub fn text(&self) -> &str {
        self.text.trim_end_matches(' ')
    }

    /// With the spaces at its end.
    pub fn width(&self) -> usize {
        self.text.width()
    }

    pub fn part(&self, index: usize) -> Range<usize> {
        index.checked_sub(1).map_or(0, |before| self.parts[before].1)..self.parts[index].1
    }

    /// The styled pieces of this part of the text.
    pub fn pieces(&self, range: Range<usize>) -> impl Iterator<Item = (Style, &str)> {
        (0..self.parts.len()).filter_map(move |index| {
            let part = self.part(index);
            let common = part.start.max(range.start)..part.end.min(range.end);
            (!common.is_empty()).then(|| (self.parts[index].0, &self.text[common]))
        })
    }

    /// Further lines begin below the part with this index.
    pub fn hang_at(&mut self, part: usize) -> &mut Self {
        self.hang = Some(" ".repeat(self.text[..self.part(part).start].width()));
        self
    }

    pub fn link(&mut self, link: impl Into<Option<Link>>) -> &mut Self {
        self.link = link.into();
        self
    }
}
