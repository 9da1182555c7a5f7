//! `trace bisect`: runs the mixtures that the search asks for.

use std::ffi::OsString;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use recording::Bytes;
use replay::bisect::{Bisection, Mixer, Stop, Trial, search};
use replay::graph::{Graph, ImageId};
use replay::plan::{self, Plan, Secrets};
use replay::words::{counted, shortened, some_of, text};
use tracer::rerun::{self, Account};

use super::parse_duration;
use super::reading::Options;
use super::replay::consent;
use super::replay::stage::{self, Stage};
use crate::message::say;

/// As `timeout` reports it.
const TIMED_OUT: i32 = 124;
/// Without --timeout: the time for the first run, and the least for any other.
const FIRST_TIMEOUT: Duration = Duration::from_secs(600);
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

/// Find, by running it again, the smallest difference that turns a good launch into a bad one
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A recording, a strace log or a folder of them
    good: PathBuf,
    bad: PathBuf,
    /// The step to run: a program's name, rank:N, or an id from either recording [default: the recorded command]
    #[arg(long, value_name = "SEL")]
    process: Option<String>,
    /// A shell command that judges each run: 0 is good. It gets the run's output on stdin, and $TRACE_STATUS
    #[arg(long, value_name = "CMD")]
    test: Option<OsString>,
    /// End a run after this long, and count it as failed [default: ten times the good run, at least 10s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    consent: consent::Args,
    /// Answer in JSON
    #[arg(long)]
    json: bool,
}

struct Runner<'a> {
    args: &'a Args,
    mixer: &'a Mixer,
    account: &'a Account,
    timeout: Option<Duration>,
    /// How the good plan last failed.
    complaint: String,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let answer = bisect(&args)?;
    Options { json: args.json, ..Options::of(&[args.bad]) }.answer(&answer, viewer::bisection)
}

fn bisect(args: &Args) -> anyhow::Result<Bisection> {
    let graph = |path: &PathBuf| Options::of(std::slice::from_ref(path)).graph();
    let (good, bad) = (graph(&args.good)?, graph(&args.bad)?);
    let [in_good, in_bad] =
        plan::choose_pair(good, bad, args.process.as_deref()).map_err(anyhow::Error::msg)?;
    let account = args.consent.account()?;
    let stages = [stage("good", good, in_good, &account)?, stage("bad", bad, in_bad, &account)?];
    args.consent.obtain(&account, &[(good, in_good), (bad, in_bad)])?;
    for stage in &stages {
        let cwd = text(stage.plan.state.cwd.as_deref().unwrap_or_default());
        ensure!(stage.has_cwd(), "the folder {cwd} does not exist here; make it, or bisect where it does");
    }

    let mixer = Mixer::new(stages[0].plan.clone(), stages[1].plan.clone());
    let is_masked = |value: &Option<Bytes>| value.as_ref().is_some_and(|value| Secrets::are_in(value));
    let secrets = mixer.differences.iter().filter(|it| is_masked(&it.good) && is_masked(&it.bad));
    let secrets: Vec<String> = secrets.map(|difference| text(&difference.name)).collect();
    if !secrets.is_empty() {
        say(&format!(
            "masked in both recordings, so a difference there cannot be tried: {}",
            some_of(&secrets, 8)
        ));
    }
    let mut runner =
        Runner { args, mixer: &mixer, account: &account, timeout: args.timeout, complaint: String::new() };
    search(&mixer.differences, |trial| runner.run(&trial)).map_err(|stop| match stop {
        Stop::Runner(error) => error,
        Stop::GoodFails => {
            anyhow!("the good run does not pass here, so there is nothing to compare: {}", runner.complaint)
        }
        Stop::BadPasses => anyhow!(
            "the bad run passes here, so its arguments, variables, limits and folder do not make it fail; \
             try an earlier --process, `trace diff`, or --test if the failure is not in its exit status"
        ),
        Stop::Flaky { chosen } => {
            anyhow!(
                "the result is flaky: {} both passed and failed, so no cause is named",
                runner.describe(&chosen)
            )
        }
    })
}

fn stage<'a>(side: &str, graph: &'a Graph, image: ImageId, account: &Account) -> anyhow::Result<Stage<'a>> {
    let mut plan = Plan::of(graph, image)?;
    let mut notes = Vec::from_iter(plan.drop_cut_variables());
    match graph[image].rank {
        Some(_) => notes.push(plan::as_singleton(&mut plan, graph, image)),
        None => notes.extend(plan::job_ties(graph, image)),
    }
    let stage = Stage::new(graph, image, plan, notes, account.clone())?;
    stage.announce(&format!("the {side} command, to be run many times"), &stage.plan);
    Ok(stage)
}

impl Runner<'_> {
    fn run(&mut self, trial: &Trial<'_>) -> anyhow::Result<i32> {
        let plan = self.mixer.mix(trial.chosen);
        let start = Instant::now();
        let (mut status, mut output) = self.once(&plan, None)?;
        self.timeout.get_or_insert(LEAST_TIMEOUT.max(start.elapsed() * 10));
        let mut outcome = match status {
            0 => "passed".to_owned(),
            TIMED_OUT => "failed: timed out".to_owned(),
            _ => format!("failed with status {status}"),
        };
        if let Some(test) = &self.args.test {
            let mut judge = plan.running(vec!["/bin/sh".into(), "-c".into(), test.as_bytes().into()]);
            judge.set(format!("TRACE_STATUS={status}").as_str().into());
            (status, output) = self.once(&judge, Some(&output))?;
            outcome = if status == 0 {
                "passed".to_owned()
            } else {
                format!("failed the test with status {status}")
            };
        }
        say(&format!("run {}: {} {outcome}", trial.number, self.describe(trial.chosen)));
        if trial.chosen.is_empty() && status != 0 {
            let said =
                text(&output).lines().rfind(|line| !line.trim().is_empty()).map(|line| shortened(line, 200));
            self.complaint =
                format!("it {outcome}{}", said.map(|said| format!(" and said: {said}")).unwrap_or_default());
        }
        Ok(status)
    }

    fn once(&self, plan: &Plan, input: Option<&[u8]>) -> anyhow::Result<(i32, Vec<u8>)> {
        let as_file = |input: &[u8]| {
            let mut file = tempfile::tempfile()?;
            file.write_all(input).and_then(|()| file.rewind())?;
            io::Result::Ok(file)
        };
        let input = input.map(as_file).transpose().context("cannot keep the run's output for the test")?;
        let step = stage::step(plan, self.account);
        let trial = rerun::trial(self.timeout.unwrap_or(FIRST_TIMEOUT), input, || step.exec());
        let trial = trial.context("the search was ended")?;
        Ok((trial.status.unwrap_or(TIMED_OUT), trial.output))
    }

    fn describe(&self, chosen: &[usize]) -> String {
        let all = &self.mixer.differences;
        match chosen.len() {
            0 => "the good run".to_owned(),
            count if count == all.len() => "the bad run".to_owned(),
            1..=3 => {
                let names: Vec<String> = chosen.iter().map(|&number| text(&all[number].name)).collect();
                format!("good with the bad {}", some_of(&names, 3))
            }
            count => format!("good with {count} of {}", counted(all.len(), "difference")),
        }
    }
}
