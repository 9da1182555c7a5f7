//! The `trace` command: parses arguments, wires the crates together and picks the exit code.

mod commands;
mod help;
mod input;
mod message;
mod parallel;
mod screen;
mod secrets;
mod slips;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};

use crate::commands::{Reading, demo, doctor, export, manual, record};

/// The exit code for trouble, in every command that does not run another.
const TROUBLE: u8 = 2;

/// Records how a parallel job starts, and names what went wrong down to the file and line.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, arg_required_else_help = true)]
struct Cli {
    #[command(flatten)]
    record: record::Args,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Reading(Reading),
    Snapshot(record::snapshot::Args),
    Replay(Box<commands::replay::Args>),
    Bisect(commands::bisect::Args),
    Export(export::Args),
    Demo(demo::Args),
    Doctor(doctor::Args),
    Manual(manual::Args),
}

fn main() -> ExitCode {
    typed_name().into_iter().for_each(viewer::set_own_name);
    let matches = help::command(viewer::own_name()).try_get_matches();
    let matches = matches.unwrap_or_else(|error| slips::with_tip(error, viewer::own_name()).exit());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = match cli.command {
        None => record::run(cli.record),
        Some(Command::Reading(reading)) => reading.run(),
        Some(Command::Snapshot(args)) => record::snapshot::run(args),
        Some(Command::Replay(args)) => commands::replay::run(*args),
        Some(Command::Bisect(args)) => commands::bisect::run(args),
        Some(Command::Export(args)) => export::run(args),
        Some(Command::Demo(args)) => demo::run(args),
        Some(Command::Doctor(args)) => doctor::run(args),
        Some(Command::Manual(args)) => manual::run(args),
    };
    outcome.unwrap_or_else(|error| {
        message::say(&format!("{error:#}"));
        ExitCode::from(TROUBLE)
    })
}

/// None if it would need quotes in a hint.
fn typed_name() -> Option<String> {
    let path = PathBuf::from(std::env::args_os().next()?);
    let name = path.file_name()?.to_str()?;
    name.chars()
        .all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
        .then(|| name.to_owned())
}
