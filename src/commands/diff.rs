use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use replay::diff::{Diff, Side, diff};
use replay::graph::Graph;

use super::reading::Options;

#[derive(clap::Args)]
pub struct Args {
    /// The launch that works: a recording, a strace log or a folder of them
    #[arg(value_name = "GOOD")]
    good: PathBuf,
    /// The launch that does not. Leave it out to compare two jobs, ranks or hosts within GOOD
    #[arg(value_name = "BAD")]
    bad: Option<PathBuf>,
    /// A further healthy launch: what varies between the good ones is noise (may be repeated)
    #[arg(long = "good", value_name = "MORE")]
    more: Vec<PathBuf>,
    /// Only this job of GOOD
    #[arg(long, value_name = "ID")]
    good_job: Option<String>,
    /// Only this job of BAD
    #[arg(long, value_name = "ID")]
    bad_job: Option<String>,
    /// Only the way to this rank of GOOD
    #[arg(long, value_name = "N", requires = "bad_rank", conflicts_with = "good_host")]
    good_rank: Option<u32>,
    /// Only the way to this rank of BAD
    #[arg(long, value_name = "N", requires = "good_rank")]
    bad_rank: Option<u32>,
    /// Only the way to this host of GOOD
    #[arg(long, value_name = "HOST", requires = "bad_host")]
    good_host: Option<String>,
    /// Only the way to this host of BAD
    #[arg(long, value_name = "HOST", requires = "good_host")]
    bad_host: Option<String>,
    /// Only this job, on both sides
    #[arg(long, value_name = "ID", conflicts_with_all = ["good_job", "bad_job"])]
    job: Option<String>,
    /// Only this user's launches, on both sides
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Answer in JSON
    #[arg(long)]
    json: bool,
    /// Show noise too, and shorten nothing
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let has_jobs = args.good_job.is_some() && args.bad_job.is_some();
    if args.bad.is_none() && !has_jobs && args.good_rank.is_none() && args.good_host.is_none() {
        bail!(
            "name a second launch, or two parts of this one: --good-job and --bad-job, \
             --good-rank and --bad-rank, or --good-host and --bad-host"
        );
    }
    let bad_path = args.bad.as_ref().unwrap_or(&args.good);
    let good = args.graph(&args.good, args.good_job.as_ref().or(args.job.as_ref()))?;
    let bad = match *bad_path == args.good && args.good_job == args.bad_job {
        true => good,
        false => args.graph(bad_path, args.bad_job.as_ref().or(args.job.as_ref()))?,
    };
    let good_side = |graph, path| side(graph, path, args.good_rank, args.good_host.as_deref());
    let healthy = args.more.iter().map(|path| good_side(args.graph(path, None)?, path));
    let healthy = healthy.collect::<anyhow::Result<Vec<_>>>()?;
    let bad = side(bad, bad_path, args.bad_rank, args.bad_host.as_deref())?;
    let diff = diff(&good_side(good, &args.good)?, &bad, &healthy, args.all);
    let is_whole = args.good_rank.is_none() && args.good_host.is_none();
    let against = (is_whole && args.good_job.is_none() && args.job.is_none() && args.more.is_empty())
        .then(|| args.good.display().to_string());
    let options = Options {
        recordings: vec![bad_path.clone()],
        job: args.bad_job.clone().or(args.job.clone()),
        user: args.user.clone(),
        json: args.json,
        all: args.all,
    };
    options.answer(&diff, |page, diff| viewer::differences(page, diff, against.as_deref()))?;
    Ok(ExitCode::from(u8::from(!diff.differences.is_empty())))
}

impl Args {
    fn graph(&self, path: &Path, job: Option<&String>) -> anyhow::Result<&'static Graph> {
        Options {
            job: job.cloned(),
            user: self.user.clone(),
            all: self.all,
            ..Options::of(&[path.to_owned()])
        }
        .graph()
    }
}

/// Compares two whole launches, each given with its name.
pub fn of_whole(good: (&Graph, &str), bad: (&Graph, &str), shows_noise: bool) -> anyhow::Result<Diff> {
    let [good, bad] = [good, bad].map(|(graph, name)| side(graph, name.as_ref(), None, None));
    Ok(diff(&good?, &bad?, &[], shows_noise))
}

fn side<'a>(
    graph: &'a Graph,
    path: &Path,
    rank: Option<u32>,
    host: Option<&str>,
) -> anyhow::Result<Side<'a>> {
    let side = match (rank, host) {
        (Some(rank), _) => Side::process(graph, &format!("rank:{rank}"))?,
        (_, Some(host)) => Side::host(graph, host)?,
        _ => Side::whole(graph),
    };
    let name = path.display();
    ensure!(!side.is_empty(), "{name} shows no program being started, so there is nothing to compare");
    Ok(side)
}
