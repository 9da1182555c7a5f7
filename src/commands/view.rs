//! `trace view`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, ensure};
use viewer::terminal::{Comparison, Launch};

use super::diff::of_whole;
use super::reading::Options;

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("json", |json| json.hide(true)))]
pub struct Args {
    #[command(flatten)]
    options: Options,
    /// Show the differences from this launch, which works, side by side
    #[arg(long, value_name = "GOOD")]
    against: Option<PathBuf>,
}

pub fn run(Args { options, against }: Args) -> anyhow::Result<ExitCode> {
    ensure!(!options.json, "the viewer has no JSON; `trace export --to json` writes all that it shows");
    ensure!(
        io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb"),
        "the viewer needs a terminal (with ssh, use -t); `trace explain` prints the findings, \
         and `trace export --to html` writes a page"
    );
    let graph = options.graph()?;
    let names: Vec<String> = match options.recordings.len() {
        0 => graph.inputs.iter().map(|input| input.name.clone()).collect(),
        _ => options.recordings.iter().map(|path| path.display().to_string()).collect(),
    };
    let name = replay::words::some_of(&names, 2);
    let compare = |path: PathBuf| {
        // A job's id is not that of the good one.
        let good =
            Options { user: options.user.clone(), ..Options::of(std::slice::from_ref(&path)) }.graph()?;
        let good_name = path.display().to_string();
        let diff = of_whole((good, &good_name), (graph, &name), options.all)?;
        anyhow::Ok(Comparison { good, name: good_name, diff })
    };
    let comparison = against.map(compare).transpose()?;
    let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let copied = viewer::terminal::view(Launch { graph, name, page: options.page(), comparison }, has_colour);
    // Not every terminal lets a program fill the clipboard.
    if let Some(command) = copied.context("cannot use the terminal")? {
        writeln!(io::stdout(), "{command}")?;
    }
    Ok(ExitCode::SUCCESS)
}
