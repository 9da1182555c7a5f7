//! The stack that the kernel builds for a new program: its arguments, environment and auxiliary vector.

use bstr::ByteSlice;
use recording::{Bytes, Environment, Program};

use super::memory::{Memory, words};

const FIRST_READ: usize = 32 << 10;
/// The kernel follows at most four `#!` lines, of two words each.
const MOST_INTERPRETER_WORDS: usize = 8;

/// The parts of the auxiliary vector that we use.
#[derive(Clone, Copy, Default)]
pub struct Auxiliary {
    pub entry: u64,
    /// Where the dynamic loader is; 0 for a static program.
    pub loader: u64,
    pub path: u64,
    /// The program is set-id or has file capabilities, whether or not that took effect.
    pub is_secure: bool,
}

impl Auxiliary {
    pub fn parse(mut words: impl Iterator<Item = u64>) -> Self {
        let mut auxiliary = Self::default();
        while let (Some(key @ 1..), Some(value)) = (words.next(), words.next()) {
            match key {
                libc::AT_ENTRY => auxiliary.entry = value,
                libc::AT_BASE => auxiliary.loader = value,
                libc::AT_EXECFN => auxiliary.path = value,
                libc::AT_SECURE => auxiliary.is_secure = value != 0,
                _ => {}
            }
        }
        auxiliary
    }
}

pub struct ExecStack {
    pub path: Bytes,
    pub argv: Vec<Bytes>,
    pub environment: Environment,
    pub auxiliary: Auxiliary,
    /// The argument count, then the pointers and the auxiliary vector.
    pub table: Vec<u64>,
}

impl ExecStack {
    /// `start` is the stack pointer at the exec event, before any instruction has run.
    /// Entries that `similar` has in the same place are shared with it.
    pub fn read(memory: Memory, start: u64, word: usize, similar: &Environment) -> Option<Self> {
        let mut stack = memory.bytes(start, FIRST_READ);
        let mut asked = FIRST_READ;
        loop {
            // The path comes last, so when it is there, all is.
            if let Some(parsed) = Self::parse(&stack, start, word, similar) {
                return Some(parsed);
            }
            if stack.len() < asked {
                return None;
            }
            stack.extend(memory.bytes(start + asked as u64, 3 * asked));
            asked *= 4;
        }
    }

    fn parse(stack: &[u8], start: u64, word: usize, similar: &Environment) -> Option<Self> {
        let string = |pointer: u64| {
            let rest = stack.get(usize::try_from(pointer.checked_sub(start)?).ok()?..)?;
            Some(&rest[..rest.find_byte(0)?])
        };
        let mut words = words(stack, word).skip(1);
        let mut strings =
            || words.by_ref().take_while(|&pointer| pointer != 0).map(string).collect::<Option<Vec<_>>>();
        let argv: Vec<Bytes> = strings()?.into_iter().map(Bytes::from).collect();
        let shared = |(index, entry): (usize, &[u8])| {
            similar.entry(index).filter(|known| ***known == *entry).cloned().unwrap_or_else(|| entry.into())
        };
        let entries = strings()?;
        let environment = match entries.iter().copied().eq(similar.entries().map(|entry| &entry[..])) {
            true => similar.clone(),
            false => entries.into_iter().enumerate().map(shared).collect(),
        };
        let mut length = 1 + (argv.len() + 1) + (environment.entries().len() + 1);
        let auxiliary = Auxiliary::parse(words.inspect(|_| length += 1));
        let table = super::memory::words(stack, word).take(length).collect();
        Some(Self { path: string(auxiliary.path)?.into(), argv, environment, auxiliary, table })
    }

    /// The call as it was made. For a script the kernel has put the `#!` line's words and the path
    /// in place of the first argument, which is known only if we saw the call begin.
    pub fn program(&self, first_argument: Option<Bytes>, binary: Option<Bytes>) -> Program {
        let is_rewritten = self.argv.first().is_some_and(|first| match &first_argument {
            Some(passed) => first != passed,
            None => first.starts_with(b"/") && *first != self.path,
        });
        let path_at =
            self.argv.iter().take(MOST_INTERPRETER_WORDS + 1).skip(1).position(|word| *word == self.path);
        let (interpreter, argv) = self.argv.split_at(path_at.filter(|_| is_rewritten).map_or(0, |at| at + 1));
        let mut argv = argv.to_vec();
        if let Some(passed) = first_argument.filter(|_| !interpreter.is_empty()) {
            argv[0] = passed;
        }
        Program { path: self.path.clone(), argv, binary, interpreter: interpreter.to_vec() }
    }
}
