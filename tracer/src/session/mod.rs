//! One run of the recorder, in two processes.
//!
//! The *front* is the process that the user started. It is the command's parent and shows notices,
//! but traces nothing, so stopping or killing it holds nobody up. The *recorder* is its child, in a
//! session of its own; it may be killed at any moment without the command's parent noticing.

mod command;
mod front;
mod recorder;
mod sentinel;
mod status_line;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use recording::{Environment, Exit, Key, Pid};

pub use self::command::{Command, CommandError};
pub use self::front::record;
pub(crate) use self::front::release_descriptors;
use crate::features::Trigger;
use crate::output::{Destination, Judge, Scope};

pub enum Subject {
    Command(Command),
    Processes(Vec<Pid>),
    /// Every daemon of this name, and each that replaces it.
    Daemon(String),
    /// These processes, or else those of this job, looked at and not traced.
    Snapshot {
        pids: Vec<Pid>,
        job: Option<String>,
    },
}

pub enum Output {
    File {
        destination: Destination,
        size_limit: u64,
    },
    /// One file in the folder for each launch that failed.
    Failures {
        folder: PathBuf,
        judge: Judge,
    },
}

pub struct Options {
    pub subject: Subject,
    pub output: Output,
    pub scope: Scope,
    /// The best trigger to try.
    pub trigger: Trigger,
    pub duration: Option<Duration>,
    pub key: Key,
    /// Keep a status line, if stderr is a terminal.
    pub shows_progress: bool,
    pub rewriter: Option<crate::Rewriter>,
}

pub struct Outcome {
    /// How the command ended, if there was one.
    pub exit: Option<Exit>,
    /// The recording ended early, or some of it is lost.
    pub had_trouble: bool,
}

/// Nothing was traced or run, and no file is left.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("{0}")]
    Refused(String),
    #[error("cannot start recording")]
    Io(#[from] io::Error),
}

impl From<nix::Error> for StartError {
    fn from(error: nix::Error) -> Self {
        Self::Io(error.into())
    }
}

pub fn own_environment() -> Environment {
    let entry = |(name, value): (OsString, OsString)| [name, value].join("=".as_ref()).into_encoded_bytes();
    std::env::vars_os().map(entry).collect()
}
