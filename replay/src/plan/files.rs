//! The files that a step was made of, to hold against today's.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use recording::{Bytes, Event, LoadedFile, Shell, SourceKind, has_mask};

use crate::graph::{Graph, ImageId};

/// No shell reads less at a time, so a shorter text is the whole file.
const SMALLEST_BUFFER: usize = 1024;

/// Those of a program and of all that it started on its host.
#[derive(Default)]
pub struct Ingredients<'a> {
    pub loaded: BTreeMap<&'a Bytes, &'a LoadedFile>,
    /// Scripts and start-up files.
    pub texts: BTreeMap<&'a Bytes, Text>,
}

/// A file as far as a shell read it, the first time.
#[derive(Default)]
pub struct Text {
    pub content: Vec<u8>,
    has_ended: bool,
    next_line: u32,
}

impl<'a> Ingredients<'a> {
    pub fn of(graph: &'a Graph, top: ImageId) -> Self {
        let mut found = Self::default();
        for image in graph.below(top).filter(|&image| graph.host_of(image) == graph.host_of(top)) {
            let is_bash = graph[image].program.shell() == Some(Shell::Bash);
            let mut open = BTreeMap::new();
            for event in graph.events(image) {
                match event {
                    Event::Loaded { files } => {
                        files.iter().for_each(|it| _ = found.loaded.entry(&it.path).or_insert(it))
                    }
                    Event::Source(source)
                        if source.kind == SourceKind::Script && source.path.starts_with(b"/") =>
                    {
                        let text = found
                            .texts
                            .entry(&source.path)
                            .or_insert(Text { next_line: 1, ..Text::default() });
                        let piece = graph.input_of(image).tables.text(source.text);
                        if let Some(piece) = piece.filter(|_| source.first_line == text.next_line) {
                            text.add(piece);
                            // Bash reads a sourced file whole.
                            text.has_ended |= is_bash && source.fd < 253 && !piece.is_cut();
                            open.extend((!piece.is_cut()).then_some((source.fd, &source.path)));
                        }
                    }
                    Event::SourceEnd { fd } => {
                        open.remove(fd)
                            .and_then(|path| found.texts.get_mut(path))
                            .into_iter()
                            .for_each(|it| it.has_ended = true);
                    }
                    _ => {}
                }
            }
        }
        found
    }
}

impl Text {
    fn add(&mut self, piece: &Bytes) {
        let whole =
            if piece.is_cut() { piece.rfind_byte(b'\n').map_or(0, |end| end + 1) } else { piece.len() };
        self.content.extend(&piece[..whole]);
        self.has_ended = !piece.is_cut() && self.content.len() < SMALLEST_BUFFER;
        self.next_line = match piece.is_cut() {
            true => 0,
            false => self.next_line.saturating_add(piece.lines().count() as u32),
        };
    }

    /// True too where the recording cannot tell.
    pub fn has_same_line(&self, now: &[u8], line: u32) -> bool {
        let index = (line as usize).saturating_sub(1);
        self.content.lines().nth(index).is_none_or(|old| has_mask(old) || Some(old) == now.lines().nth(index))
    }

    /// The first line at which the file differs now. A line with a mask cannot be compared.
    pub fn first_change(&self, now: &[u8]) -> Option<usize> {
        let mut now = now.lines();
        let mut is_in_secret = false;
        let changed = self.content.lines().position(|old| {
            // A secret of many lines leaves empty ones, and its closing quote.
            is_in_secret = has_mask(old) || (is_in_secret && matches!(old, b"" | b"'" | b"\""));
            now.next().is_none_or(|new| new != old && !is_in_secret)
        });
        let added = || now.next().filter(|_| self.has_ended).map(|_| self.content.lines().count());
        changed.or_else(added).map(|index| index + 1)
    }
}

/// Where a line begins, and as many other bytes as make it do nothing. A command that goes on
/// over several lines goes whole. None if there is no such line.
pub fn blanking(file: &[u8], line: u32) -> Option<(u64, Vec<u8>)> {
    let lines: Vec<&[u8]> = file.lines_with_terminator().collect();
    let index = (line as usize).checked_sub(1).filter(|&index| index < lines.len())?;
    let goes_on = |line: &&[u8]| line.ends_with(b"\\\n") && !line.trim_start().starts_with(b"#");
    let is_continuation = index > 0 && goes_on(&lines[index - 1]);
    let count =
        if is_continuation { 1 } else { 1 + lines[index..].iter().copied().take_while(goes_on).count() };
    let mut text = lines[index..lines.len().min(index + count)].concat();
    let mut command = text.len() - text.trim_start().len()..text.trim_end().len();
    if command.is_empty() || text[command.start] == b'#' {
        command = 0..0;
    } else if text[..command.end].ends_with(b";;") {
        // An arm of `case` keeps its pattern and its end.
        let pattern = text.find_byte(b')').filter(|&end| !text[..end].contains_str("$("));
        command = pattern.map_or(command.start, |end| end + 1)..command.end - 2;
    } else if is_continuation && goes_on(&lines[index]) {
        command.end -= 1;
    }
    let blank = &mut text[command];
    blank.iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    // `then` and `do` need a command, and this one does nothing in every shell.
    if let Some(first) = blank.first_mut().filter(|_| !is_continuation) {
        *first = b':';
    }
    Some((lines[..index].iter().map(|line| line.len() as u64).sum(), text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(file: &str, line: u32) -> String {
        let (start, text) = blanking(file.as_bytes(), line).unwrap();
        let mut file = file.as_bytes().to_vec();
        file[start as usize..][..text.len()].copy_from_slice(&text);
        String::from_utf8(file).unwrap()
    }

    #[test]
    fn a_blanked_line_leaves_the_syntax_whole() {
        assert_eq!(without("if a; then\n  b c\nfi", 2), "if a; then\n  :  \nfi");
        assert_eq!(without("a \\\n b\nc\n", 1), ":  \n  \nc\n");
        assert_eq!(without("a \\\n b \\\n c\n", 2), "a \\\n   \\\n c\n");
        assert_eq!(without("x|y) b ;;\n", 1), "x|y):  ;;\n");
        assert_eq!(without("a\n\n# b", 3), "a\n\n# b");
        assert_eq!(blanking(b"a\n", 2), None);
    }

    #[test]
    fn a_change_is_found_unless_a_mask_hides_it() {
        let mut text = Text::default();
        text.add(&"a\nKEY=[masked:0123456789ab]\nb\n".into());
        assert_eq!(text.first_change(b"a\nKEY=k\nb\n"), None);
        assert_eq!(text.first_change(b"a\nKEY=k\nc\n"), Some(3));
        assert_eq!(text.first_change(b"a\nKEY=k\nb\nc\n"), Some(4));
        assert_eq!(text.first_change(b"a\n"), Some(2));
    }
}
