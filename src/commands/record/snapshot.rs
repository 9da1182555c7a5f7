//! `trace snapshot`.

use std::process::ExitCode;

use tracer::{Notice, Options, Output, Scope, Subject, Trigger};

use super::{file, pids};
use crate::message::say;
use crate::secrets::key;

/// Record a job that already hangs, from /proc alone, without stopping it
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// These processes and their descendants
    #[arg(short, long = "pid", value_name = "PID", num_args = 0.., required_unless_present = "job")]
    pids: Option<Vec<String>>,
    /// This job's processes on this host
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    #[command(flatten)]
    file: file::Args,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let pids = args.pids.as_deref().map(pids).transpose()?.unwrap_or_default();
    let subject = Subject::Snapshot { pids, job: args.job.clone() };
    let options = Options {
        key: key()?,
        output: Output::File { destination: args.file.destination(&subject)?, size_limit: u64::MAX },
        subject,
        scope: Scope { job: args.job, uid: None },
        trigger: Trigger::Step,
        duration: None,
        rewriter: None,
        shows_progress: false,
    };
    let mut written = Vec::new();
    let outcome = tracer::record(options, &mut |notice| match notice {
        Notice::Note(text) | Notice::Trouble(text) => say(&text),
        Notice::Wrote(file) => {
            file::announce(&file);
            written.extend(file.path());
        }
        _ => {}
    })?;
    args.file.explain(&written);
    Ok(if outcome.had_trouble { crate::TROUBLE.into() } else { ExitCode::SUCCESS })
}
