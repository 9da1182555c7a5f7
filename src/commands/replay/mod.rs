//! `trace replay`, and what `bisect` and `explain --confirm` share with it.

mod changed;
pub mod confirm;
pub mod consent;
pub mod stage;
mod start;
mod tools;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use replay::graph::{Graph, ImageId};
use replay::plan::{self, Plan};
use replay::playback;
use tracer::rerun::CANNOT_START;

use super::parse_duration;
use super::reading::Options;
use crate::message::{finish, say};

/// Play a launch back, or print a script that re-creates one process, or run that
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("runs").requires("process").conflicts_with_all(["at", "json"]))]
#[group(skip)]
pub struct Args {
    /// An id as `tree` prints it, a pid, rank:N, a program's name, or ID/NAME for a process's earlier program
    #[arg(long, value_name = "SEL")]
    process: Option<String>,
    /// Show the state this long after the first event, as in 1.5 or 200ms
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    at: Option<Duration>,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    start: start::Args,
    /// Become the plan in this file. This is how gdb starts its program.
    #[arg(long, hide = true, value_name = "FILE", requires = "run")]
    exec_wrapper: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(id = "changes", requires = "process", conflicts_with = "at")]
#[command(next_help_heading = "Changing the process")]
struct Changes {
    /// Give it this variable
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<OsString>,
    /// Take this variable away
    #[arg(long, value_name = "NAME")]
    unset: Vec<OsString>,
    /// Start it in this folder
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Start a rank as a job of its own, without its launcher's variables
    #[arg(long)]
    singleton: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(file) = &args.exec_wrapper {
        return tools::become_plan(file);
    }
    if !args.start.is_asked_for() {
        return show(&args);
    }
    // The other exit codes belong to the program.
    let status = rerun(&args).unwrap_or_else(|error| {
        say(&format!("{error:#}"));
        CANNOT_START
    });
    Ok(ExitCode::from(status as u8))
}

fn show(args: &Args) -> anyhow::Result<ExitCode> {
    let options = &args.options;
    let graph = args.process.as_ref().map_or_else(|| options.whole_graph(), |it| options.graph_around(it))?;
    match (args.at, &args.process) {
        (None, None) => options.answer(&playback::playback(graph), viewer::playback),
        (Some(at), wanted) => {
            let only = wanted.as_ref().map(|wanted| graph.select(wanted)).transpose()?;
            let moment =
                playback::moment(graph, at.as_micros().try_into()?, only.map(|(process, _)| process));
            options.answer(&moment.context("the recording has no times; give strace -tt")?, viewer::moment)
        }
        (None, Some(wanted)) => {
            let image = plan::choose(graph, wanted)?;
            let (plan, mut remarks) = planned(graph, image, &args.changes)?;
            if options.json {
                return options.answer(&plan, |_, _| {});
            }
            let lost = plan.program.argv.iter().any(|word| plan::Secrets::of(&plan).pieces(word).is_none());
            remarks.extend(lost.then(|| "an argument holds a masked secret, which is left out".to_owned()));
            remarks.iter().for_each(|remark| say(remark));
            let user = graph.state(image).ids.map(|ids| format!(", which ran with uid {}", ids.euid));
            remarks.insert(0, format!("Re-creates {}{}.", graph.title(image), user.unwrap_or_default()));
            finish(io::stdout().write_all(viewer::script(&plan, &remarks).as_bytes()))
        }
    }
}

fn rerun(args: &Args) -> anyhow::Result<i32> {
    let graph = args.options.graph()?;
    let image = plan::choose(graph, args.process.as_deref().unwrap_or_default())?;
    let image = args.start.reader_of_skipped_lines(graph, image);
    let (plan, notes) = planned(graph, image, &args.changes)?;
    let account = args.start.consent.account()?;
    start::start(&args.start, stage::Stage::new(graph, image, plan, notes, account)?)
}

/// With what the user should know of it.
fn planned(graph: &Graph, image: ImageId, changes: &Changes) -> anyhow::Result<(Plan, Vec<String>)> {
    let mut plan = Plan::of(graph, image)?;
    let mut notes = match changes.singleton {
        true => vec![plan::as_singleton(&mut plan, graph, image)],
        false => plan::job_ties(graph, image),
    };
    for name in &changes.unset {
        ensure!(!name.as_bytes().contains(&b'='), "--unset takes a name without a value, not {name:?}");
        if plan.variable(name.as_bytes()).is_none() {
            notes.push(format!("{} was not set in the first place", name.display()));
        }
        plan.unset(name.as_bytes());
    }
    for entry in &changes.set {
        match entry.as_bytes().iter().position(|&byte| byte == b'=') {
            Some(1..) => plan.set(entry.as_bytes().into()),
            _ => bail!("--set takes NAME=VALUE, not {entry:?}"),
        }
    }
    if let Some(cwd) = &changes.cwd {
        plan.state.cwd = Some(stage::bytes(&std::path::absolute(cwd)?));
    }
    notes.extend(plan.drop_cut_variables());
    Ok((plan, notes))
}
