//! `trace --remote -- COMMAND` and `trace -w HOSTS --daemon NAME`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Error, bail};
use bytesize::ByteSize;
use recording::{Gap, Key};
use replay::words::counted;
use tracer::Subject;
use tracer::remote::{Expedition, Fleet, Folder, Gathered, Progress, Settings, Transport, Watch, fold_hosts};

use super::file::default_stem;
use crate::message::say;
use crate::secrets::key;

const MOST_GAPS_SHOWN: usize = 8;
const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Many hosts")]
pub struct Args {
    /// Follow the command onto other hosts, through ssh, srun, qrsh and pbs_tmrsh; -o then names a folder
    #[arg(long, requires = "command", conflicts_with_all = ["pids", "daemon", "hosts", "job", "user"])]
    pub remote: bool,
    /// Attach to the --daemon on these hosts, as in node[01-16], and gather the recordings in the folder that -o names
    #[arg(short = 'w', long, value_name = "HOSTS", requires = "daemon", conflicts_with = "command")]
    pub hosts: Vec<String>,
    /// How -w reaches the hosts
    #[arg(long, value_name = "PROGRAM", default_value = "ssh")]
    via: Via,
    /// One more argument for that program, as in --via-option=-lroot
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true, requires = "hosts")]
    via_option: Vec<OsString>,
    /// How many ssh logins -w may have under way at once
    #[arg(long, value_name = "N", default_value = "32")]
    fan_out: NonZero<u16>,
    /// Where trace is on the other hosts [default: where it is here]
    #[arg(long, value_name = "PATH")]
    remote_trace: Option<PathBuf>,
    /// How one trace starts another
    #[arg(long, hide = true, num_args = 1..)]
    pub far: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Via {
    Ssh,
    Srun,
    Clush,
}

pub fn begin(args: &super::Args, subject: &Subject, key: &Key) -> anyhow::Result<Expedition> {
    let settings = settings(args)?;
    Expedition::begin(folder(args, subject)?, settings, key.clone())
        .context("cannot write into the folder; name a place that you can write to with -o")
}

/// The job has run, so nothing here may change its exit code.
pub fn gather(expedition: Expedition, args: &super::Args) -> Vec<PathBuf> {
    match expedition.gather() {
        Ok(gathered) if args.file.quiet => gathered.files,
        Ok(gathered) => report(gathered),
        Err(error) => {
            say(&format!("cannot gather the recordings: {error}"));
            Vec::new()
        }
    }
}

pub fn watch(args: &super::Args) -> anyhow::Result<ExitCode> {
    let daemon = args.daemon.clone().unwrap_or_default();
    let hosts = tracer::remote::expand_hosts(&args.many.hosts.join(",")).map_err(Error::msg)?;
    if hosts.is_empty() {
        bail!("-w was given no host");
    }
    let (job, user) = (args.job.clone(), args.user.clone());
    let fleet = Fleet {
        hosts,
        transport: match args.many.via {
            Via::Ssh => Transport::Ssh,
            Via::Srun => Transport::Srun,
            Via::Clush => Transport::Clush,
        },
        transport_options: args.many.via_option.iter().map(|word| word.as_encoded_bytes().into()).collect(),
        fan_out: args.many.fan_out.get().into(),
        duration: args.duration,
        watch: Watch { daemon: daemon.clone(), job, user, keeps_only_failures: args.keep_failed },
        settings: settings(args)?,
        key: key()?,
    };
    let folder = folder(args, &Subject::Daemon(daemon.clone()))?;
    let has_line = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|it| it != "dumb");
    let mut display = Display { daemon, has_line, is_announced: false };
    let gathered = fleet.record(folder, &mut |progress| display.show(progress));
    display.draw("");
    let gathered = gathered.context("cannot gather the recordings")?;
    if gathered.files.is_empty() && !gathered.gaps.is_empty() {
        show_gaps(&gathered.gaps);
        bail!("no host could be recorded");
    }
    if args.file.quiet || args.keep_failed {
        show_gaps(&gathered.gaps);
    }
    let has_nothing = gathered.hosts == 0 && !args.keep_failed;
    let written = report(gathered);
    if !args.keep_failed {
        args.file.explain(&written);
    }
    Ok(if has_nothing { crate::TROUBLE } else { 0 }.into())
}

fn settings(args: &super::Args) -> anyhow::Result<Settings> {
    let own = || std::env::current_exe().context("cannot tell where trace is; say so with --remote-trace");
    let program = args.many.remote_trace.clone().map_or_else(own, Ok)?;
    Settings::new(&program, args.max_size.as_u64(), args.trigger).map_err(Error::msg)
}

fn folder(args: &super::Args, subject: &Subject) -> anyhow::Result<Folder> {
    match &args.file.output {
        Some(path) => Folder::open(&tracer::expand_name(path), args.file.force),
        None => Folder::numbered(&default_stem(subject)),
    }
    .map_err(Error::msg)
}

fn report(gathered: Gathered) -> Vec<PathBuf> {
    let Gathered { folder, files, hosts, processes, bytes, .. } = gathered;
    if !files.is_empty() {
        let (hosts, processes) = (counted(hosts, "host"), counted(processes, "process"));
        say(&format!("wrote {} ({hosts}, {processes}, {})", folder.display(), ByteSize(bytes)));
    }
    files
}

fn show_gaps(gaps: &[Gap]) {
    for gap in gaps.iter().take(MOST_GAPS_SHOWN) {
        let sentence = gap.remedy.iter().fold(gap.detail.clone(), |detail, remedy| detail + "; " + remedy);
        say(&sentence);
    }
    if gaps.len() > MOST_GAPS_SHOWN {
        say(&format!("and {} more like these", gaps.len() - MOST_GAPS_SHOWN));
    }
}

struct Display {
    daemon: String,
    /// Whether there is a line on a terminal to redraw.
    has_line: bool,
    is_announced: bool,
}

impl Display {
    fn show(&mut self, progress: &Progress) {
        let Progress { hosts, waiting, attached, gathered, failed, .. } = progress;
        if !self.is_announced && *waiting == 0 && !attached.is_empty() {
            self.is_announced = true;
            self.draw("");
            self.announce(progress);
        }
        let state = match (progress.is_gathering, self.is_announced) {
            (true, _) => format!("gathered {gathered} of {hosts} hosts"),
            (_, true) => {
                format!("recording {} of {hosts} hosts, {}", attached.len(), ByteSize(progress.spooled_bytes))
            }
            _ => format!("reached {} of {hosts} hosts", attached.len()),
        };
        self.draw(&if failed.is_empty() { state } else { format!("{state}; {} lost", failed.len()) });
    }

    fn announce(&self, Progress { attached, failed, .. }: &Progress) {
        let mut by_reason: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
        failed.iter().for_each(|(host, why)| by_reason.entry(why).or_default().push(host));
        for (why, hosts) in by_reason.into_iter().take(MOST_GAPS_SHOWN) {
            say(&format!("going on without {}: {why}", fold_hosts(hosts)));
        }
        say(&format!(
            "attached to {} on {}. Submit the job; Ctrl-C stops.",
            self.daemon,
            fold_hosts(attached)
        ));
    }

    fn draw(&self, line: &str) {
        if self.has_line {
            let _ = std::io::stderr().write_all(format!("{CLEAR_LINE}{line}").as_bytes());
        }
    }
}
