//! `trace export`: a launch in another form.
//!
//! A form is a variant of [`Format`] and a function in `forms`; `save` writes what that returns.

mod forms;
mod load;
mod save;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use recording::{Anonymizer, EndReason, Event, Identity, Writer};

use self::load::Replaced;
use self::save::{Document, save};
use crate::input::{self, Recording};
use crate::message::say;
use crate::secrets::masker;

/// Writes a launch as a web page to attach to a ticket, in another tool's format, or as a small recording
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Recordings, strace logs or folders of them [default: the newest recording here]
    #[arg(value_name = "REC")]
    recordings: Vec<PathBuf>,
    /// The form to write
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    /// The file to write, or - for stdout; with --to trace, a folder for the recordings of several
    /// hosts [default: named after REC, in this folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also show what differs from this launch, which works (html and json)
    #[arg(long, value_name = "GOOD")]
    against: Option<PathBuf>,
    /// Only this job (not with --to trace)
    #[arg(long, value_name = "ID")]
    job: Option<String>,
    /// Only this job of GOOD
    #[arg(long, value_name = "ID", requires = "against")]
    good_job: Option<String>,
    /// Only this user's launches (not with --to trace)
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Draw every process by itself (dot), and abridge no rank of a large launch
    #[arg(long)]
    all: bool,
    /// Also replace user names, host names and addresses, and list them on stderr
    #[arg(long)]
    anonymize: bool,
    /// Overwrite FILE if it exists
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// One page that needs no network: the findings, and pictures of the launch
    Html,
    /// Processes, waits and requests, for ui.perfetto.dev
    Perfetto,
    /// The launch graph, for Graphviz
    Dot,
    /// The answers of explain, tree, env, sockets and stalls, and the timeline
    Json,
    /// A recording, with its secrets masked
    Trace,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Perfetto => "pftrace",
            Self::Dot => "dot",
            Self::Json => "json",
            Self::Trace => "trace",
        }
    }
}

fn documents(args: &Args) -> anyhow::Result<(Vec<Document>, Replaced)> {
    let compares = matches!(args.to, Format::Html | Format::Json);
    ensure!(compares || args.against.is_none(), "--against needs --to html or --to json");

    let form: fn(&Args, &forms::Launch, Option<&forms::Launch>) -> _ = match args.to {
        Format::Html => |_, launch, good| forms::html(launch, good),
        Format::Json => |_, launch, good| forms::json(launch, good),
        Format::Perfetto => |_, launch, _| Ok(forms::perfetto(launch.graph)),
        Format::Dot => |args, launch, _| Ok(forms::dot(launch.graph, args.all)),
        Format::Trace => {
            ensure!(
                args.job.is_none() && args.user.is_none(),
                "--to trace writes whole recordings, since a daemon's own events mix all its jobs; to send one job, \
                 use --to html or --to json, or record it with `trace --job ID -p PID`"
            );
            let mut recordings = input::recordings(&args.recordings)?;
            let replaced = if args.anonymize { Anonymizer::apply(&mut recordings)? } else { Vec::new() };
            return Ok((as_recordings(recordings)?, replaced));
        }
    };
    let (launch, good, replaced) = load::launches(args)?;
    let content = form(args, &launch, good.as_ref())?;
    Ok((vec![Document { name: String::new(), content, is_text: args.to != Format::Perfetto }], replaced))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (documents, replaced) = documents(&args)?;
    let path = args.output.clone().unwrap_or_else(|| default_path(&args));
    save(&path, &documents, args.force)?;

    for (identity, old, new) in &replaced {
        let identity = match identity {
            Identity::User => "user",
            Identity::Host => "host",
            Identity::Domain => "domain",
            Identity::Address => "address",
        };
        say(&format!("replaced {identity} {old} with {new}"));
    }
    if args.anonymize && replaced.is_empty() {
        say("found no user name, host name or address to replace");
    }
    if path.as_os_str() != "-" {
        let size: usize = documents.iter().map(|document| document.content.len()).sum();
        say(&format!("wrote {} ({} KiB)", path.display(), size.div_ceil(1024)));
    }
    Ok(ExitCode::SUCCESS)
}

/// `bad.strace.gz` gives `bad.trace`.
fn default_path(args: &Args) -> PathBuf {
    let first = args.recordings.first().filter(|path| path.as_os_str() != "-" && !args.anonymize);
    let name = first.map(PathBuf::as_path).and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let stem = name.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or("launch");
    format!("{stem}.{}", args.to.extension()).into()
}

fn as_recordings(recordings: Vec<Recording>) -> anyhow::Result<Vec<Document>> {
    let width = recordings.len().to_string().len();
    let mut documents = Vec::new();
    for ((header, mut records), number) in recordings.into_iter().zip(1..) {
        // The reader has put a gap in place of a missing end.
        if !records.iter().rev().any(|record| matches!(record.event, Event::End { .. })) {
            records.push(Event::End { reason: EndReason::Trouble }.into());
        }
        let mut content = Vec::new();
        Writer::new(&mut content, &header, masker()?)?.write(&mut records)?;
        let host = header.host.as_deref().unwrap_or("host").chars().take(64);
        let host: String =
            host.map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' }).collect();
        documents.push(Document { name: format!("{number:0width$}-{host}.trace"), content, is_text: false });
    }
    Ok(documents)
}
