//! `explain --confirm`.

use std::time::Duration;

use anyhow::Context;
use replay::findings::{Explanation, Severity};
use replay::graph::Graph;
use replay::plan::{Experiment, Ingredients, Plan, Verdict};
use replay::words::text;
use tracer::Destination;
use tracer::rerun::{self, Blank, CANNOT_START, Meddling};

use super::changed::read_script;
use super::consent;
use super::stage::{self, Stage, bytes, path};
use crate::commands::parse_duration;
use crate::commands::reading::Options;
use crate::message::say;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Confirming")]
pub struct Args {
    /// Run the shell behind each blamed line again, with the line and without, up to the program that it starts
    #[arg(long)]
    confirm: bool,
    /// Give up on such a run after this long
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    consent: consent::Args,
}

pub fn run(args: &Args, graph: &Graph, explanation: &mut Explanation) -> anyhow::Result<()> {
    if !args.confirm {
        return Ok(());
    }
    let mut has_any = false;
    for finding in explanation.findings.iter_mut().filter(|finding| finding.severity != Severity::Note) {
        if let Some(mut experiment) = Experiment::of(graph, finding) {
            let verdict = test(args, graph, &mut experiment)?;
            experiment.conclude(graph, finding, verdict);
            has_any = true;
        }
    }
    if !has_any {
        say("nothing was run: no finding blames a line that a shell ran");
    }
    Ok(())
}

fn test(args: &Args, graph: &Graph, experiment: &mut Experiment<'_>) -> anyhow::Result<Verdict> {
    let (shell, account) = (experiment.shell, args.consent.account()?);
    let staged = Plan::of(graph, shell).map_err(anyhow::Error::from).and_then(|mut plan| {
        let notes = Vec::from_iter(plan.drop_cut_variables());
        let stage = Stage::new(graph, shell, plan, notes, account)?;
        let blank = stage.blank(path(&experiment.file), experiment.line)?;
        Ok((stage, blank))
    });
    let (mut stage, (blank, witness)) = match staged {
        Ok(staged) => staged,
        Err(error) => return Ok(Verdict::Open(error.to_string())),
    };
    let place = format!("{}:{}", text(&experiment.file), experiment.line);
    if has_changed(graph, experiment, &blank) {
        return Ok(Verdict::Open(format!("the file has changed, so {place} is no longer the line that ran")));
    }
    if !stage.has_cwd() {
        stage.plan.state.cwd = Some(bytes(&stage.folder()?));
    }
    stage.announce(
        &format!("about to run with and without {place}, up to the program that it starts"),
        &stage.plan,
    );
    args.consent.obtain(&stage.account, &[(graph, shell)])?;
    if !experiment.narrow_to(&stage::step(&stage.plan, &stage.account).environment.into_iter().collect()) {
        return Ok(Verdict::Open(
            "the recording lacks the lost values, which were masked or cut short".into(),
        ));
    }

    let with = rerun(args, &mut stage, experiment, None)?;
    let without = rerun(args, &mut stage, experiment, Some(blank))?;
    Ok(match with.zip(without) {
        None => Verdict::Open("the shell could not be traced, or did not get far enough in time".into()),
        Some(_) if !witness.saw_it() => Verdict::Open(format!("here the shell never reads {place}")),
        Some((with, without)) => experiment.judge(with, without),
    })
}

fn has_changed(graph: &Graph, experiment: &Experiment<'_>, blank: &Blank) -> bool {
    let ingredients = Ingredients::of(graph, experiment.shell);
    let both = ingredients.texts.get(&experiment.file).zip(read_script(path(&blank.path)));
    both.is_some_and(|(recorded, now)| !recorded.has_same_line(&now, experiment.line))
}

/// The recording of one run.
fn rerun(
    args: &Args,
    stage: &mut Stage<'_>,
    experiment: &Experiment<'_>,
    blank: Option<Blank>,
) -> anyhow::Result<Option<&'static Graph>> {
    let file = stage.folder()?.join(if blank.is_some() { "without.trace" } else { "with.trace" });
    let (step, destination) = (stage::step(&stage.plan, &stage.account), Destination::open(&file, false)?);
    let meddling = Meddling::new(Vec::from_iter(blank), Some(experiment.helpers.clone()));
    let work = || stage::traced(step, meddling, destination).map_or(CANNOT_START, |_| 0);
    let trial = rerun::trial(args.timeout, None, work).context("the re-run was ended")?;
    (trial.status == Some(0)).then(|| Options::of(&[file]).graph()).transpose()
}
