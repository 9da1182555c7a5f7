use std::process::ExitCode;

use super::reading::Options;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// An id as `tree` prints it, a pid, rank:N, or a program's name
    #[arg(long, value_name = "SEL")]
    process: String,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { process, options }: Args) -> anyhow::Result<ExitCode> {
    let graph = options.graph_around(&process)?;
    let (process, image) = graph.select(&process)?;
    options.answer(&replay::show::show(graph, process, image), viewer::process)
}
