//! The files that a shell read, and where in them it was.

use serde::{Deserialize, Serialize};

use crate::{Bytes, TextId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub kind: SourceKind,
    /// Absolute where the working directory is known; `-` for a pipe.
    pub path: Bytes,
    /// Shells other than bash keep a file open while they run it, which shows the nesting.
    pub fd: i32,
    /// A large file comes in pieces; line 1 begins a new reading.
    pub first_line: u32,
    pub text: TextId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    /// A script, a start-up file or a sourced file.
    Script,
    /// What Lmod or Environment Modules printed for the shell to `eval`.
    ModuleOutput,
    /// A host file, or one of PAM's environment files.
    Steering,
}

/// A place in bash's files, read from its memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShellPosition {
    /// Innermost first: the running line, then each call or `source` that led to it.
    pub stack: Vec<Frame>,
    /// The line of the innermost `eval` under way. Bash counts the lines of its text on from
    /// there, so the frame that holds this `eval` may show a line that is too high.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eval_line: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// The path as [`Source`] has it; none for `-c` text or a function from the environment.
    pub file: Option<Bytes>,
    pub line: u32,
    /// The function that this line is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<Bytes>,
}
