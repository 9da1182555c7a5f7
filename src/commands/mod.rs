//! One file for each command.

pub mod bisect;
pub mod demo;
mod diff;
pub mod doctor;
mod env;
pub mod explain;
pub mod export;
pub mod manual;
mod reading;
pub mod record;
pub mod replay;
mod show;
mod sockets;
mod stalls;
mod tree;
mod view;
mod why;

use std::process::ExitCode;
use std::time::Duration;

use self::reading::Options;

/// The commands that answer a question about recordings.
#[derive(clap::Subcommand)]
pub enum Reading {
    /// What went wrong, cause first
    Explain(explain::Args),
    /// The launch as a tree, across daemons and hosts
    Tree(Options),
    /// Which variables were set, changed and lost at each step
    Env(Options),
    /// One variable's story: who set it, who dropped it, who asked for it
    Why(why::Args),
    /// Who listened, who connected to whom, and what failed
    Sockets(Options),
    /// Where start-up time went, or who waits for whom
    Stalls(Options),
    /// All about one process
    Show(show::Args),
    /// The differences that matter between a good launch and a bad one, cause first
    Diff(diff::Args),
    /// Browse a launch in the terminal, beginning at the cause
    View(view::Args),
}

impl Reading {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Explain(args) => explain::run(args),
            Self::Tree(options) => tree::run(&options),
            Self::Env(options) => env::run(&options),
            Self::Why(args) => why::run(args),
            Self::Sockets(options) => sockets::run(&options),
            Self::Stalls(options) => stalls::run(&options),
            Self::Show(args) => show::run(args),
            Self::Diff(args) => diff::run(&args),
            Self::View(args) => view::run(args),
        }
    }
}

/// Seconds, or a time with units. A much longer one than is allowed could not be added to a clock.
fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    const YEAR: Duration = Duration::from_secs(366 * 24 * 3600);
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let duration = seconds.map_or_else(|| humantime::parse_duration(text), Ok)?;
    anyhow::ensure!(duration <= 10 * YEAR, "it is more than ten years");
    Ok(duration)
}
