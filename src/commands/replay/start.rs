//! `--run`, `--shell` and `--under`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use clap::builder::{OsStringValueParser, TypedValueParser};
use recording::Event;
use replay::graph::{Graph, ImageId};
use replay::words::text;
use tracer::Destination;
use tracer::rerun::{self, Meddling};

use super::stage::{self, Stage, path};
use super::{consent, tools};
use crate::commands::explain;
use crate::message::say;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Running the process")]
pub struct Args {
    /// Run it
    #[arg(long, group = "runs")]
    run: bool,
    /// Open a shell with its environment, folder and limits
    #[arg(long, group = "runs")]
    shell: bool,
    /// Hand it to a tool, such as gdb or 'strace -f'
    #[arg(long, value_name = "TOOL", group = "runs")]
    under: Option<String>,
    /// Have every shell skip this line; the file itself is not touched
    #[arg(long, value_name = "FILE:LINE", requires = "runs", value_parser = OsStringValueParser::new().try_map(place))]
    without: Vec<(PathBuf, u32)>,
    /// Record the new run in this file, and explain it
    #[arg(short, long, value_name = "FILE", requires = "runs")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "output")]
    force: bool,
    /// Do not explain the new recording
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    pub consent: consent::Args,
}

fn place(word: OsString) -> Result<(PathBuf, u32), &'static str> {
    let mut parts = word.as_bytes().rsplitn(2, |&byte| byte == b':');
    let line = parts.next().and_then(|line| text(line).parse().ok()).filter(|&line| line > 0);
    let file = parts.next().filter(|file| !file.is_empty()).map(|file| path(file).to_owned());
    file.zip(line).ok_or("give a file and a line, as in /etc/profile:12")
}

impl Args {
    pub fn is_asked_for(&self) -> bool {
        self.run || self.shell || self.under.is_some()
    }

    /// A pid stands for its process's last program, but a line is skipped by the shell before that.
    pub fn reader_of_skipped_lines(&self, graph: &Graph, image: ImageId) -> ImageId {
        let is_skipped = |name: &[u8]| {
            let is_it = |file: &Path| {
                path(name).ends_with(file) || file.canonicalize().is_ok_and(|it| it == path(name))
            };
            self.without.iter().any(|(file, _)| is_it(file))
        };
        let reads = |&it: &ImageId| {
            graph.events(it).any(|event| matches!(event, Event::Source(it) if is_skipped(&it.path)))
        };
        graph
            .process_of(image)
            .images
            .iter()
            .copied()
            .take_while(|&it| it != image)
            .find(reads)
            .unwrap_or(image)
    }
}

pub fn start(args: &Args, mut stage: Stage<'_>) -> anyhow::Result<i32> {
    let cwd = text(stage.plan.state.cwd.as_deref().unwrap_or_default());
    let blanks = args.without.iter().map(|(file, line)| stage.blank(file, *line));
    let (blanks, witnesses): (Vec<_>, Vec<_>) = blanks.collect::<anyhow::Result<_>>()?;
    let (lead, plan) = match &args.under {
        Some(tool) => (format!("about to run under {tool}"), tools::under(tool, &mut stage)?),
        None if args.shell => {
            ("about to open a shell in the place of this".to_owned(), tools::shell(&stage.plan))
        }
        None => ("about to run".to_owned(), stage.plan.clone()),
    };
    stage.announce(&lead, &stage.plan);
    args.consent.obtain(&stage.account, &[(stage.graph, stage.image)])?;
    ensure!(stage.has_cwd(), "its folder, {cwd}, does not exist here; name another with --cwd");

    let step = stage::step(&plan, &stage.account);
    if blanks.is_empty() && args.output.is_none() {
        return Ok(rerun::run(&step)?);
    }
    let destination =
        Destination::open(args.output.as_deref().unwrap_or(Path::new("/dev/null")), args.force)?;
    let (status, written) = stage::traced(step, Meddling::new(blanks, None), destination)?;
    for ((file, line), witness) in args.without.iter().zip(witnesses) {
        if !witness.saw_it() {
            say(&format!("--without changed nothing: no shell read {}:{line} in this run", file.display()));
        }
    }
    if let Some(written) = written {
        say(&format!("wrote {}", written.display()));
        if !args.quiet
            && let Err(error) = explain::after_recording(&[written])
        {
            say(&format!("{error:#}"));
        }
    }
    Ok(status)
}
