//! What goes to stderr, and what becomes of output that cannot be written.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;

/// Every notice and error goes through here, and is escaped, since it may hold traced text. It is one
/// write, so that the job's own output does not tear the line.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(format!("trace: {}\n", viewer::hint(&viewer::escaped(text))).as_bytes());
}

/// A reader that has seen enough, as `head` has, is no trouble.
pub fn finish(written: io::Result<()>) -> anyhow::Result<ExitCode> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the answer")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
