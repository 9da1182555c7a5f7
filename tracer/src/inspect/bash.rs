//! Reads bash's exported variables and its place in its scripts from its memory.
//!
//! Bash sets `array_needs_making` whenever its exports change, so a watchpoint there stops it on
//! the very line. The layouts below are those of bash 4 and 5; each shell is checked against
//! the environment that it was given before they are trusted.

use std::cell::Cell;
use std::rc::Rc;

use recording::{Bytes, Environment, Event, Frame, ShellPosition};
use rustc_hash::FxHashMap;

use super::binaries::Mapped;
use super::memory::{CachedMemory, Memory, USUAL_CHUNKS};

const CONTEXT_OUTER: u64 = 24;
const CONTEXT_TABLE: u64 = 32;
const TABLE_BUCKET_COUNT: u64 = 8;
const BUCKET_DATA: u64 = 16;
const VARIABLE_VALUE: u64 = 8;
const VARIABLE_ATTRIBUTES: u64 = 40;
/// Where an array points to its list differs between versions.
const ARRAY_HEADS: [u64; 3] = [16, 24, 32];
const ELEMENT_VALUE: u64 = 8;
const ELEMENT_NEXT: u64 = 16;
const INPUT_NAME: u64 = 8;
const SAVED_STREAM_INPUT: u64 = 8;
const SAVED_STREAM_LINE: u64 = 48;

const EXPORTED: u64 = 0x1;
const ARRAY: u64 = 0x4;
const ASSOCIATIVE: u64 = 0x40;

const STACK_ARRAYS: [&[u8]; 3] = [b"BASH_SOURCE", b"BASH_LINENO", b"FUNCNAME"];
/// Bounds every walk, so that a loop in damaged memory ends.
const MOST_STEPS: usize = 1 << 20;
const DEEPEST_STACK: usize = 64;
const WALK_CHUNK: usize = 32 << 10;
const POSITION_CHUNK: usize = 512;

type Exports = FxHashMap<Bytes, Bytes>;

/// Forks share all of it until they change something.
#[derive(Clone)]
pub struct Bash {
    /// A function that it calls before it runs any command.
    pub command_start: u64,
    change_flag: u64,
    command_name: u64,
    contexts: u64,
    line: u64,
    input: u64,
    saved_streams: u64,
    stack_arrays: [u64; 3],
    exports: Rc<Exports>,
    files: Rc<Files>,
    /// Where its position was last read from, here or in a fork. Most of the next is there too.
    position_chunks: Rc<Cell<Vec<u64>>>,
    /// Where a `declare` has raised the flag, ahead of the change that it is about to make.
    declaring: Option<ShellPosition>,
}

/// Bash knows a file by the name that it was given, and we by the path that was opened.
#[derive(Clone, Default)]
struct Files {
    paths: FxHashMap<Bytes, Bytes>,
    /// The file last read at each depth of the stack, which is entered only after it is read.
    entering: FxHashMap<usize, Bytes>,
}

impl Bash {
    /// Begins to follow a bash that has set up its variables, from `given` if it has run nothing yet.
    pub fn start(memory: Memory, program: &Mapped, given: Option<&Environment>) -> Option<Self> {
        let mut bash = Self {
            change_flag: program.address("array_needs_making")?,
            command_start: program.address("expand_words")?,
            command_name: program.address("this_command_name")?,
            contexts: program.address("shell_variables")?,
            line: program.address("line_number")?,
            input: program.address("bash_input")?,
            saved_streams: program.address("stream_list")?,
            stack_arrays: [0; 3],
            exports: Rc::default(),
            files: Rc::default(),
            position_chunks: Rc::default(),
            declaring: None,
        };
        let exports = bash.walk(&mut memory.cached(WALK_CHUNK))?;
        let variables = given.into_iter().flat_map(Environment::variables);
        let agreement: i64 = variables
            .filter_map(|it| Some(if **exports.get(&it.name.into())? == *it.value { 1 } else { -1 }))
            .sum();
        bash.exports = Rc::new(exports);
        // Bash itself changes a few: PWD, SHLVL, `_`.
        (agreement >= -3 && bash.stack_arrays[0] != 0).then_some(bash)
    }

    /// The address to watch. After a `declare` has begun, the next line number marks its end.
    pub fn watched(&self) -> u64 {
        if self.declaring.is_some() { self.line } else { self.change_flag }
    }

    /// One event for each export that differs from the last look; none if the memory made no sense.
    pub fn changes(&mut self, memory: Memory) -> Option<Vec<Event>> {
        let mut memory = memory.cached(WALK_CHUNK);
        let exports = self.walk(&mut memory)?;
        let set = exports.iter().filter(|(name, value)| self.exports.get(*name) != Some(value));
        let removed = self.exports.keys().filter(|name| !exports.contains_key(*name));
        let mut changes: Vec<_> = set.map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
        changes.extend(removed.map(|name| (name.clone(), None)));
        // With the flag clear, bash is only building an environment: any change was made earlier.
        let is_here = memory.number(self.change_flag, 4)? != 0;
        let declared = self.declaring.take();
        let command = string_at(&mut memory, self.command_name).unwrap_or_default();
        if is_here && declared.is_none() && matches!(&command[..], b"declare" | b"typeset" | b"local") {
            self.declaring = Some(self.position_in(&mut memory)?);
        }
        if changes.is_empty() {
            return Some(Vec::new());
        }
        changes.sort();
        self.exports = Rc::new(exports);
        let at = match declared {
            Some(position) => position,
            None if is_here => self.position_in(&mut memory)?,
            None => ShellPosition::default(),
        };
        Some(
            changes
                .into_iter()
                .map(|(name, value)| Event::ShellChange { name, value, at: at.clone() })
                .collect(),
        )
    }

    /// Whether the exports may differ from the environment that it last built.
    pub fn has_changes(&self, memory: Memory) -> bool {
        memory.words(self.change_flag, 4) != Some([0])
    }

    /// Where it is, and the first word of the command there.
    pub fn command(&mut self, memory: Memory) -> Option<(ShellPosition, Option<Bytes>)> {
        let mut memory = memory.cached(POSITION_CHUNK);
        let usual = self.position_chunks.take();
        // Too many are mostly left from positions that are past.
        if usual.len() <= USUAL_CHUNKS {
            memory.fetch_ahead(&usual);
        }
        let command = (self.position_in(&mut memory)?, string_at(&mut memory, self.command_name));
        self.position_chunks.set(memory.fetched().collect());
        Some(command)
    }

    pub fn position(&mut self, memory: Memory) -> Option<ShellPosition> {
        self.command(memory).map(|(position, _)| position)
    }

    /// Bash is reading this file, to run it next. Its main script it has entered already.
    pub fn reads(&mut self, memory: Memory, path: &Bytes, is_main_script: bool) -> Option<ShellPosition> {
        let mut memory = memory.cached(POSITION_CHUNK);
        let depth = if is_main_script { 0 } else { array(&mut memory, self.stack_arrays[0]).len() };
        let position = (!is_main_script).then(|| self.position_in(&mut memory)).flatten();
        Rc::make_mut(&mut self.files).entering.insert(depth, path.clone());
        position
    }

    fn walk(&mut self, memory: &mut CachedMemory) -> Option<Exports> {
        let mut exports = Exports::with_capacity_and_hasher(self.exports.len(), Default::default());
        let mut steps = 0..MOST_STEPS;
        let mut context = memory.pointer(self.contexts)?;
        while context != 0 {
            steps.next()?;
            let table = memory.pointer(context.wrapping_add(CONTEXT_TABLE))?;
            let bucket_count =
                if table == 0 { 0 } else { memory.number(table.wrapping_add(TABLE_BUCKET_COUNT), 4)? };
            let buckets = if table == 0 { 0 } else { memory.pointer(table)? };
            for index in 0..bucket_count {
                steps.next()?;
                let mut bucket = memory.pointer(buckets.wrapping_add(8 * index))?;
                while bucket != 0 {
                    steps.next()?;
                    let variable = memory.pointer(bucket.wrapping_add(BUCKET_DATA))?;
                    self.visit(memory, variable, &mut exports)?;
                    bucket = memory.pointer(bucket)?;
                }
            }
            context = memory.pointer(context.wrapping_add(CONTEXT_OUTER))?;
        }
        Some(exports)
    }

    fn visit(&mut self, memory: &mut CachedMemory, variable: u64, exports: &mut Exports) -> Option<()> {
        let attributes = memory.number(variable.wrapping_add(VARIABLE_ATTRIBUTES), 4)?;
        let is_array = attributes & (ARRAY | ASSOCIATIVE) != 0;
        if is_array && self.stack_arrays.contains(&0) {
            let name = string_at(memory, variable)?;
            if let Some(index) = STACK_ARRAYS.iter().position(|known| **known == *name) {
                self.stack_arrays[index] = variable;
            }
        } else if !is_array && attributes & EXPORTED != 0 {
            let name = string_at(memory, variable)?;
            // Bash rewrites `_` for each command without raising the flag.
            if *name != *b"_"
                && let Some(value) = string_at(memory, variable + VARIABLE_VALUE)
            {
                exports.entry(name).or_insert(value);
            }
        }
        Some(())
    }

    fn position_in(&mut self, memory: &mut CachedMemory) -> Option<ShellPosition> {
        let [names, callers, functions] = self.stack_arrays.map(|variable| array(memory, variable));
        let callers =
            callers.iter().map(|line| std::str::from_utf8(line).ok().and_then(|line| line.parse().ok()));
        let lines = std::iter::once(Some(memory.number(self.line, 4)? as u32)).chain(callers);
        let mut stack = Vec::new();
        for (index, line) in lines.enumerate() {
            let line = line.unwrap_or(0);
            let function =
                functions.get(index).filter(|name| !matches!(&name[..], b"source" | b"main")).cloned();
            let file = match names.get(index) {
                Some(name) => self.path_of(name, function.is_none().then_some(names.len() - 1 - index)),
                // Below the last file there may be the text of `-c`.
                None if line == 0 && index > 0 => break,
                None => None,
            };
            stack.push(Frame { file, line, function });
        }
        Some(ShellPosition { stack, eval_line: self.eval_line(memory) })
    }

    /// `depth` is given where the frame is the file itself, rather than a function from it.
    fn path_of(&mut self, name: &Bytes, depth: Option<usize>) -> Option<Bytes> {
        if let Some(path) = depth.and_then(|depth| self.files.entering.get(&depth)).cloned()
            && self.files.paths.get(name) != Some(&path)
        {
            Rc::make_mut(&mut self.files).paths.insert(name.clone(), path);
        }
        self.files.paths.get(name).or(name.contains(&b'/').then_some(name)).cloned()
    }

    /// Each `eval` saves the line that it was on; of nested ones, the outermost is in the file.
    fn eval_line(&self, memory: &mut CachedMemory) -> Option<u32> {
        let (mut input, mut link, mut line) = (self.input, self.saved_streams, None);
        for _ in 0..DEEPEST_STACK {
            let name = string_at(memory, input + INPUT_NAME).unwrap_or_default();
            let saved = memory.pointer(link).filter(|&saved| saved != 0);
            let (b"eval" | b"command substitution", Some(saved)) = (&name[..], saved) else { break };
            line = memory.number(saved.wrapping_add(SAVED_STREAM_LINE), 4).map(|line| line as u32);
            (input, link) = (saved.wrapping_add(SAVED_STREAM_INPUT), saved);
        }
        line
    }
}

/// The string that the pointer at this address leads to.
fn string_at(memory: &mut CachedMemory, address: u64) -> Option<Bytes> {
    let pointer = memory.pointer(address).filter(|&pointer| pointer != 0)?;
    memory.string(pointer)
}

/// The values of an indexed array: a ring of elements around a head whose index is -1.
fn array(memory: &mut CachedMemory, variable: u64) -> Vec<Bytes> {
    let mut values = Vec::new();
    let mut read = || {
        let array = memory.pointer(variable + VARIABLE_VALUE)?;
        let head = ARRAY_HEADS.into_iter().find_map(|offset| {
            let head =
                memory.pointer(array.wrapping_add(offset)).filter(|&head| head > u64::from(u16::MAX))?;
            (memory.pointer(head)? == u64::MAX).then_some(head)
        })?;
        let mut element = memory.pointer(head + ELEMENT_NEXT)?;
        while element != head && values.len() < DEEPEST_STACK {
            values.push(string_at(memory, element.wrapping_add(ELEMENT_VALUE))?);
            element = memory.pointer(element.wrapping_add(ELEMENT_NEXT))?;
        }
        Some(())
    };
    read();
    values
}
