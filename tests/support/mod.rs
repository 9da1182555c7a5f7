//! What the end-to-end tests share. They run as root, and become an ordinary user where they say so.
//!
//! ```ignore
//! let scratch = Scratch::new();
//! scratch.script("job.sh", "#!/bin/sh\nexit 3\n");
//! scratch.trace(User::Ordinary).args(["-o", "job.trace", "--", "./job.sh"]).run().expect_code(3);
//! let tree = scratch.json(["tree", "job.trace"]);
//! ```

// Each test file uses only some of this.
#![allow(dead_code, unused_imports)]

mod answers;
mod lab;
mod process;
pub mod pty;
mod scratch;
pub mod synthetic;
pub mod tracing;
mod tree;

use std::path::{Path, PathBuf};

pub use self::answers::{
    assert_blamed, assert_healthy, assert_mentions, first_problem, list, problems, records, unpacked,
};
pub use self::lab::Lab;
pub use self::process::{Launch, Run, Running, wait_until};
pub use self::scratch::{ORDINARY_ID, Scratch, User};
pub use self::tree::{Process, Tree};

/// The binary under test. An ordinary user may not reach it: see [`Scratch::trace_path`].
pub const TRACE: &str = env!("CARGO_BIN_EXE_trace");

/// Every value of `--trigger`. Only root can use `tracepoint`.
pub const TRIGGERS: [&str; 3] = ["step", "tracepoint", "breakpoint"];

/// A path from the top of the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(path: impl AsRef<Path>) -> PathBuf {
    repository("fixtures").join(path)
}

/// Runs a reading command, whose words are parted by spaces, in a folder. It needs no root.
#[track_caller]
pub fn ask_in(folder: impl AsRef<Path>, words: &str) -> Run {
    std::process::Command::new(TRACE).env_clear().current_dir(folder).args(words.split(' ')).run()
}
