//! A script went on after `module load` or `source` had failed, and a program then lacked something.

use bstr::ByteSlice;
use launchers::matches;
use recording::file_name;

use super::victims::{Account, first_accounts};
use super::{facts, scripts, unfound, wants};
use crate::evidence::outcome;
use crate::failure::has_failed;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{has_any, stderr};
use crate::variables::{Origin, Origins};
use crate::words::text;

const MOST_REFUSALS: usize = 8;
const CONDA: [&str; 3] = ["conda", "mamba", "micromamba"];
const ACTIVATE: &str = "activate an environment";
const SET_UP_CONDA: &str =
    "source conda's etc/profile.d/conda.sh before that line, and check the environment's name";

/// A line, what went wrong there, the evidence and the fix.
type Step = (Origin, &'static str, String, &'static str);

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    first_accounts(launch, earlier, "set-up-failed", |images| {
        let want = wants::of(graph, images[0]).into_iter().next()?;
        // That is the failed step itself.
        unfound::fatal(graph, images[0]).is_none_or(|name| !matches(&CONDA, name)).then_some(())?;
        let (origin, what, evidence, fix) = scripts::callers(graph, images[0]).find_map(|caller| {
            let module = caller.earlier_commands(graph).find_map(|it| failed_load(graph, it));
            module
                .or_else(|| failed_source(graph, caller.shell))
                .or_else(|| unknown_tool(graph, caller.shell))
        })?;
        let (who, place) = (unfound::seeker(graph, images), origin.location.brief()?);
        let summary = format!("{who} {}, after {place} had failed to {what}", want.sign);
        Some((
            origin,
            Account {
                summary,
                evidence: vec![evidence],
                fix: format!("{fix}; if that was not to supply it, the cause is another"),
            },
        ))
    })
}

fn failed_load(graph: &Graph, command: ImageId) -> Option<Step> {
    let has = |words: &[&str]| graph[command].program.argv.iter().any(|it| matches(words, file_name(it)));
    let (what, fix) = if has(&["lmod", "modulecmd*"]) && has(&["load", "add", "swap", "switch"]) {
        ("load a module", "find the module's name with `module avail`, and load first what it needs")
    } else {
        Some((ACTIVATE, SET_UP_CONDA)).filter(|_| has(&CONDA) && has(&["activate", "shell.*"]))?
    };
    let origin = has_failed(graph, command).then(|| Origins::new(graph).of_launch(command))?;
    (!is_only_tried(&origin)).then(|| (origin, what, outcome(graph, command, None), fix))
}

fn unknown_tool(graph: &Graph, shell: ImageId) -> Option<Step> {
    let (name, said) = unfound::missed(graph, shell).find(|(name, _)| matches(&CONDA, name))?;
    let origin = unfound::origin(graph, shell, name);
    (!is_only_tried(&origin)).then(|| (origin, ACTIVATE, format!("stderr: {}", text(said)), SET_UP_CONDA))
}

fn failed_source(graph: &Graph, shell: ImageId) -> Option<Step> {
    let refusals = stderr(graph, shell).filter(|(line, _)| facts::error_in(line).is_some());
    refusals.take(MOST_REFUSALS).find_map(|(said, _)| {
        let origin = scripts::line_of_complaint(graph, shell, said, b"source");
        let verb = origin.location.text.as_ref()?.fields().next()?;
        (matches(&["source", "."], verb) && !is_only_tried(&origin) && !scripts::is_silenced(&origin))
            .then_some(())?;
        Some((origin, "read a file", format!("stderr: {}", text(said)), "give that file's full path"))
    })
}

fn is_only_tried(origin: &Origin) -> bool {
    origin.location.text.as_ref().is_none_or(|line| has_any(line, &["||", "if "]))
}
