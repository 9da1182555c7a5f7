//! Reads lines off the changes that were watched inside bash.

use bstr::ByteSlice;
use recording::{Bytes, Event, Frame, ShellPosition};
use rustc_hash::FxHashMap;

use super::evidence::{Evidence, Text};
use super::lists::Edits;

use super::{Blame, Cause, Step, Trail};
use crate::source::Location;

type Change<'a> = (Option<&'a Bytes>, &'a ShellPosition);

pub struct Observed<'a> {
    changes: FxHashMap<&'a [u8], Vec<Change<'a>>>,
    /// Where bash was as it ran the next program.
    launch: Option<&'a ShellPosition>,
    texts: FxHashMap<Option<Bytes>, std::rc::Rc<Text>>,
    trail: &'a Trail<'a>,
}

impl<'a> Observed<'a> {
    pub fn gather(trail: &'a Trail<'a>, evidence: &Evidence) -> Self {
        let (mut changes, mut launch) = (FxHashMap::<_, Vec<Change>>::default(), None);
        for step in &trail.steps {
            let Step::Record(record) = step else { continue };
            match &record.event {
                Event::ShellChange { name, value, at } => {
                    changes.entry(&name[..]).or_default().push((value.as_ref(), at))
                }
                Event::ShellAt(at) => launch = Some(at),
                Event::Source(_) => launch = None,
                _ => {}
            }
        }
        let mut texts: FxHashMap<_, _> = evidence
            .readings
            .iter()
            .map(|reading| (reading.text.path.clone(), reading.text.clone()))
            .collect();
        texts.extend(evidence.command.clone().map(|script| (None, Text::unnamed(script))));
        Self { changes, launch, texts, trail }
    }

    pub fn launch(&self) -> Option<Cause> {
        self.cause(self.launch?, b"")
    }

    /// None if what was watched does not account for the value that the next program got.
    pub fn blame(&self, name: &[u8]) -> Option<Blame> {
        self.last_change(name).or_else(|| self.in_launch(name))
    }

    /// What a command does for its own program alone leaves bash's variables as they are.
    fn in_launch(&self, name: &[u8]) -> Option<Blame> {
        let cause = self.cause(self.launch?, name)?;
        let text = cause.place.text.as_ref()?;
        let assignment = [name, b"="].concat();
        let means = match self.trail.after.get(name) {
            Some(_) if text.fields().any(|word| word.starts_with(&assignment)) => super::PREFIX_ASSIGNMENT,
            None if text.contains_str("exec -c") => "exec -c",
            _ => return None,
        };
        Some(Blame { observed: true, means: Some(means.into()), ..cause.into() })
    }

    fn last_change(&self, name: &[u8]) -> Option<Blame> {
        let (first, last) =
            (self.trail.before.and_then(|before| before.get(name)), self.trail.after.get(name));
        let lasting = self.lasting(name, first);
        let (value, at) = lasting.last()?;
        if value.map(|value| &value[..]) != last {
            return None;
        }
        let (mut edits, mut old) = (Edits::new(first, last), first.unwrap_or_default());
        for (value, at) in &lasting {
            let new = value.map_or(&[][..], |value| value);
            edits.note(old, new, true, || self.cause(at, name).unwrap_or_default());
            old = new;
        }
        Some(Blame { observed: true, edits: edits.finish(), ..self.cause(at, name)?.into() })
    }

    /// The changes, without those that a function's return or a command's end took back.
    fn lasting(&self, name: &[u8], first: Option<&[u8]>) -> Vec<Change<'a>> {
        let (mut lasting, mut shadows) = (Vec::<Change>::new(), Vec::<usize>::new());
        for &(value, at) in self.changes.get(name).into_iter().flatten() {
            let before = |index: usize| {
                index.checked_sub(1).map_or(first, |index| lasting[index].0.map(|value| &value[..]))
            };
            let is_restored =
                shadows.last().is_some_and(|&shadow| before(shadow) == value.map(|value| &value[..]));
            if is_restored {
                lasting.truncate(shadows.pop().unwrap_or_default());
                continue;
            }
            if self.is_temporary(at, name) {
                shadows.push(lasting.len());
            }
            lasting.push((value, at));
        }
        lasting
    }

    fn is_temporary(&self, at: &ShellPosition, name: &[u8]) -> bool {
        let Some(frame) = at.stack.first().filter(|frame| frame.function.is_some()) else { return false };
        let line =
            self.texts.get(&frame.file).and_then(|text| text.script.line(frame.line)).unwrap_or_default();
        let declares = line
            .split(|byte| !byte.is_ascii_alphabetic())
            .any(|word| matches!(word, b"local" | b"declare" | b"typeset"));
        declares && line.contains_str(name) && !line.contains_str(" -g")
    }

    pub fn cause(&self, at: &ShellPosition, name: &[u8]) -> Option<Cause> {
        let mut stack: Vec<Frame> =
            at.stack.iter().map(|frame| self.with_text(frame).unwrap_or_else(|| frame.clone())).collect();
        let line_of =
            |frame: &Frame, line: u32| self.texts.get(&frame.file).and_then(|text| text.script.line(line));
        let mut means = None;
        if let Some(line) = at.eval_line {
            let holds_eval = |frame: &Frame| {
                frame.line >= line && line_of(frame, line).is_some_and(|text| text.contains_str("eval"))
            };
            if let Some(index) = stack.iter().position(holds_eval) {
                stack[index].line = line;
                means = (index == 0).then(|| "eval".to_string());
            }
        }
        // What happens inside `module`, or in a function without a file, falls to the line that called it.
        let is_module = |frame: &Frame| {
            frame.function.as_ref().is_some_and(|name| matches!(&name[..], b"module" | b"ml"))
        };
        let has_no_text = |frame: &&Frame| self.with_text(frame).is_none();
        let inner = stack
            .iter()
            .rposition(is_module)
            .map_or_else(|| stack.iter().take_while(has_no_text).count(), |at| at + 1);
        let frame = stack.get(inner)?;
        let text = self.texts.get(&frame.file);
        let line = text.map_or(frame.line, |text| text.script.line_naming(frame.line, name));
        let place = self.place(frame, line);
        if let Some(function) = inner.checked_sub(1).and_then(|index| stack[index].function.as_ref()) {
            means = Some(match is_module(&stack[inner - 1]) {
                true => module_command(place.text.as_deref().unwrap_or_default(), function),
                false => format!("the function {}", function.as_bstr()),
            });
        }
        let through = stack[inner + 1..].iter().map(|frame| self.place(frame, frame.line)).collect();
        Some(Cause { place, through, means, log_line: None })
    }

    /// The frame with the text that its lines count in; none for a function from the environment
    /// or a pipe. Bash does not always say in which file a function was defined.
    fn with_text(&self, frame: &Frame) -> Option<Frame> {
        let file = match (&frame.file, &frame.function) {
            (Some(file), _) if file.starts_with(b"/dev/") => return None,
            (None, Some(name)) => {
                let name = &name[..];
                let forms = [[name, b"()"], [name, b" ()"], [b"function ", name]].map(|form| form.concat());
                let defines = |text: &Text| {
                    let mut lines = (1..=frame.line).filter_map(|line| text.script.line(line));
                    lines.any(|line| forms.iter().any(|form| line.contains_str(form)))
                };
                let mut files = self.texts.iter().filter(|(_, text)| defines(text)).map(|(file, _)| file);
                files.next().filter(|_| files.next().is_none())?
            }
            (file, _) => file,
        };
        Some(Frame { file: file.clone(), ..frame.clone() })
    }

    fn place(&self, frame: &Frame, line: u32) -> Location {
        let unread = || Location { file: frame.file.clone(), line: Some(line), ..Location::default() };
        self.texts.get(&frame.file).map_or_else(unread, |text| text.place(Some(line)))
    }
}

/// The module command in a line such as `test -d /opt && module load mpich # new`.
fn module_command(line: &[u8], function: &[u8]) -> String {
    let start = line.find([function, b" "].concat());
    let command = start.and_then(|start| line[start..].split(|byte| b";&|#>)".contains(byte)).next());
    command.unwrap_or(function).trim_end().as_bstr().to_string()
}
