//! `trace view`, and the other commands' text, on a real pseudo-terminal. After a deliberate change,
//! run `tests/refresh-snapshots`.

mod endings;
mod hostile;
mod keys;
mod plain_text;
mod screens;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;

use support::pty::Pty;
use support::{TRACE, fixture};

const SMALL: (u16, u16) = (80, 24);

/// The viewer, once it has drawn.
fn view_in(folder: &Path, arguments: &str, size: (u16, u16)) -> Pty {
    let words: Vec<&str> = [TRACE, "view"].into_iter().chain(arguments.split(' ')).collect();
    let mut pty = Pty::start(folder, &words, size);
    pty.wait_for_frame(0);
    pty
}

/// Of kept recordings.
fn view(arguments: &str) -> Pty {
    view_in(&fixture("recordings"), arguments, SMALL)
}

/// The lines that the cursor of the active pane is on.
fn selected(pty: &Pty) -> String {
    pty.text().lines().filter(|line| line.starts_with('▌')).collect()
}
