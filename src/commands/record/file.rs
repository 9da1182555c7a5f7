//! Where a recording goes, and what is said of it once it is there.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytesize::ByteSize;
use replay::words::counted;
use tracer::{Destination, Subject, Written};

use crate::commands::explain;
use crate::message::say;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Where to write; `-` is stdout, and %h, %p and %r are the host, pid and rank [default: a new *.trace here]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Replace the output file if it exists
    #[arg(long)]
    pub force: bool,
    /// Do not explain the recording when it ends
    #[arg(short, long)]
    pub quiet: bool,
}

impl Args {
    pub fn destination(&self, subject: &Subject) -> anyhow::Result<Destination> {
        let output = self.output.as_deref();
        Ok(match output.map(tracer::expand_name) {
            Some(folder) if folder.is_dir() => Destination::numbered(&folder, &default_stem(subject))?,
            Some(path) => {
                // Under a launcher, each rank names its own file in a folder that none of them made.
                if let Some(folder) = path.parent().filter(|_| output != Some(&path)) {
                    let _ = std::fs::create_dir_all(folder);
                }
                Destination::open(&path, self.force)?
            }
            None => Destination::numbered(Path::new(""), &default_stem(subject))?,
        })
    }

    /// The job has run, so nothing here may change its exit code.
    pub fn explain(&self, written: &[PathBuf]) {
        if !self.quiet
            && !written.is_empty()
            && let Err(error) = explain::after_recording(written)
        {
            say(&format!("{error:#}"));
        }
    }
}

/// The program's name and the time of day in UTC, as in `pbs_mom-0915`.
pub fn default_stem(subject: &Subject) -> String {
    let name = match subject {
        Subject::Command(command) => command.path().file_name().unwrap_or_default().to_string_lossy().into(),
        Subject::Processes(pids) => tracer::process_name(pids[0]),
        Subject::Daemon(name) => name.clone(),
        Subject::Snapshot { .. } => "snapshot".into(),
    };
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._".contains(letter), "_");
    let minutes = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() / 60;
    format!("{:.64}-{:02}{:02}", name.trim_start_matches('.'), minutes / 60 % 24, minutes % 60)
}

pub fn announce(file: &Written) {
    let name = file.path().map_or("the recording".into(), |path| path.display().to_string());
    say(&format!("wrote {name} ({}, {})", counted(file.processes as usize, "process"), ByteSize(file.bytes)));
}
