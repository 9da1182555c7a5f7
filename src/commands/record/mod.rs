//! `trace -- COMMAND` and `trace -p PID`.

mod file;
mod many_hosts;
pub mod snapshot;

use std::ffi::OsString;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use replay::words::some_of;
use tracer::remote::Expedition;
use tracer::{Command, CommandError, Notice, Options, Output, Scope, Subject, Trigger};

use super::{explain, parse_duration};
use crate::message::say;
use crate::secrets::key;

/// The exit code when trace itself cannot start the command.
const CANNOT_START: u8 = 125;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Recording")]
pub struct Args {
    /// Attach to these running processes, their threads and their descendants
    #[arg(short, long = "pid", value_name = "PID", num_args = 0.., conflicts_with_all = ["command", "daemon"])]
    pids: Option<Vec<String>>,
    /// Attach to the daemon of this name, and again when it is restarted
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    daemon: Option<String>,
    #[command(flatten)]
    file: file::Args,
    /// Stop recording after this long, as in 30s or 2h
    #[arg(long = "for", value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Stop recording when the file reaches this size
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    max_size: bytesize::ByteSize,
    /// Write one recording for each launch that fails, into the folder given with -o, and nothing for the rest
    #[arg(long, conflicts_with = "command")]
    keep_failed: bool,
    /// Record only this job's processes
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// Record only this user's processes
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The best way to stop at system calls that may be used; `step` is slow and misses nothing
    #[arg(long, env = "TRACE_TRIGGER", default_value_t = Trigger::Tracepoint, value_parser = trigger_parser())]
    trigger: Trigger,
    #[command(flatten)]
    many: many_hosts::Args,
    /// The command to run and record
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn trigger_parser() -> impl TypedValueParser<Value = Trigger> {
    let named = |name: String| Trigger::ALL.into_iter().find(|it| it.name() == name).unwrap_or(Trigger::Step);
    PossibleValuesParser::new(Trigger::ALL.map(Trigger::name)).map(named)
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if !args.many.far.is_empty() {
        return Ok(tracer::remote::serve(&args.many.far, &args.command, explain::has_failed).into());
    }
    if !args.many.hosts.is_empty() {
        return many_hosts::watch(&args);
    }
    if args.command.is_empty() {
        return record(args);
    }
    // The other exit codes belong to the command.
    record(args).or_else(|error| {
        say(&format!("{error:#}"));
        Ok(error.downcast_ref().map_or(CANNOT_START, CommandError::exit_code).into())
    })
}

fn record(args: Args) -> anyhow::Result<ExitCode> {
    let subject = subject(&args)?;
    let uid = |user: &String| {
        tracer::user_id(user).with_context(|| format!("there is no user {user:?}; check with `id`"))
    };
    let scope = Scope { job: args.job.clone(), uid: args.user.as_ref().map(uid).transpose()? };
    let key = key()?;
    let expedition = args.many.remote.then(|| many_hosts::begin(&args, &subject, &key)).transpose()?;
    let output = match &expedition {
        Some(expedition) => {
            Output::File { destination: expedition.destination()?, size_limit: args.max_size.as_u64() }
        }
        None => output(&args, &subject)?,
    };
    let options = Options {
        subject,
        output,
        scope,
        trigger: args.trigger,
        duration: args.duration,
        key,
        shows_progress: !args.file.quiet,
        rewriter: expedition.as_ref().map(Expedition::rewriter),
    };

    let mut written = Vec::new();
    let outcome = tracer::record(options, &mut |notice| show(notice, &args, &mut written));
    if let Some(expedition) = expedition {
        written = many_hosts::gather(expedition, &args);
    }
    let outcome = outcome?;
    args.file.explain(&written);
    Ok(match outcome.exit {
        Some(exit) => tracer::rerun::status(exit) as u8,
        None if outcome.had_trouble => crate::TROUBLE,
        None => 0,
    }
    .into())
}

fn subject(args: &Args) -> anyhow::Result<Subject> {
    if let Some(name) = &args.daemon {
        return Ok(Subject::Daemon(name.clone()));
    }
    let Some(words) = &args.pids else {
        if args.command.is_empty() {
            bail!("nothing to record; use `trace -- COMMAND` or `trace -p PID`");
        }
        return Ok(Subject::Command(Command::find(args.command.clone())?));
    };
    Ok(Subject::Processes(pids(words)?))
}

fn pids(words: &[String]) -> anyhow::Result<Vec<recording::Pid>> {
    // A quoted "$(pgrep …)" is one word, and `pgrep -d,` joins with commas.
    let words = words.iter().flat_map(|word| word.split(|it: char| it == ',' || it.is_whitespace()));
    let pid = |word: &str| {
        let pid = word.parse().ok().filter(|&pid| pid > 0);
        pid.with_context(|| format!("{word:?} is not a pid; to attach by name, use --daemon {word}"))
    };
    let pids = words.filter(|word| !word.is_empty()).map(pid).collect::<anyhow::Result<Vec<_>>>()?;
    if pids.is_empty() {
        bail!(
            "-p was given no pid; if it came from `pgrep`, no such process runs on this host (check with `ps -e`)"
        );
    }
    Ok(pids)
}

fn output(args: &Args, subject: &Subject) -> anyhow::Result<Output> {
    if args.keep_failed {
        let named = args.file.output.as_deref().map(tracer::expand_name);
        return Ok(Output::Failures { folder: named.unwrap_or(".".into()), judge: explain::has_failed });
    }
    let destination = args.file.destination(subject)?;
    Ok(Output::File { destination, size_limit: args.max_size.as_u64() })
}

fn show(notice: Notice, args: &Args, written: &mut Vec<PathBuf>) {
    match notice {
        Notice::Attached { processes, host } if !processes.is_empty() => {
            let names = Vec::from_iter(processes.iter().map(|(name, pid)| format!("{name} {pid}")));
            let (names, host) = (some_of(&names, 4), host.unwrap_or_default());
            say(&format!("attached to {names} on {host}. Submit the job; Ctrl-C stops."));
        }
        Notice::Note(text) | Notice::Trouble(text) => say(&text),
        Notice::Wrote(file) if !args.many.remote => {
            // A wrapper that is told to be quiet adds nothing to its command's stderr.
            if !args.file.quiet || args.command.is_empty() {
                file::announce(&file);
            }
            written.extend(file.path().filter(|_| !args.keep_failed));
        }
        _ => {}
    }
}
