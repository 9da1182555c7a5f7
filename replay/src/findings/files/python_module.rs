//! A Python lacks a module, often because it is not the Python that was meant.

use bstr::ByteSlice;
use recording::folder_of;

use super::facts;
use super::victims::{Account, failing_alike, is_relay, spared, speakers};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::last_words;
use crate::variables::{Origins, elements, losses};
use crate::words::{some_of, text};

const PHRASE: &str = ": No module named ";

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let sign = |image| missing(launch.graph, image);
    failing_alike(launch, sign).iter().map(|(name, images)| finding(launch, name, images)).collect()
}

pub fn missing(graph: &Graph, image: ImageId) -> Option<&[u8]> {
    let (_, name) = last_words(graph, image).into_iter().find_map(|line| line.split_once_str(PHRASE))?;
    Some(name.fields().next()?.trim_with(|it| "';".contains(it)))
}

/// The active virtual or conda environment, if another Python ran: its variable and its folder.
fn bypassed(graph: &Graph, image: ImageId) -> Option<(&'static str, &[u8])> {
    let active = |name| Some((name, graph[image].variable(name).filter(|it| !it.is_empty())?));
    let (own, (name, folder)) =
        (python(graph, image), active("VIRTUAL_ENV").or_else(|| active("CONDA_PREFIX"))?);
    (own.starts_with(b"/") && !own.starts_with(folder)).then_some((name, folder))
}

/// Why a Python was not taken from this environment, and the fix.
fn why_bypassed(graph: &Graph, image: ImageId, folder: &[u8]) -> (String, String) {
    let (name, bin) = (recording::file_name(python(graph, image)), [folder, b"/bin"].concat());
    let searched = elements(graph[image].variable("PATH").unwrap_or_default());
    let place = |folder: &[u8]| searched.iter().position(|it| *it == folder);
    let is_by_name = graph[image].program.interpreter.is_empty()
        && graph[image].program.argv.first().is_some_and(|it| !it.contains(&b'/'));
    let is_passed_over =
        is_by_name && place(&bin).is_some_and(|it| Some(it) < place(folder_of(python(graph, image))));
    let (folder, name) = (text(folder), text(name));
    match is_passed_over {
        true => (
            format!("the active environment {folder} has no {name} that runs"),
            "create the environment again where it is to be used: one that was moved or copied keeps its old path".into(),
        ),
        false => (format!("it is not that of the active environment {folder}"), format!("start {folder}/bin/python")),
    }
}

/// The path that it was started by, which decides its virtual environment.
fn python(graph: &Graph, image: ImageId) -> &[u8] {
    let program = &graph[image].program;
    program.interpreter.first().unwrap_or(&program.path)
}

fn finding(launch: &Launch<'_>, name: &[u8], images: &[ImageId]) -> Finding {
    let (graph, first, name) = (launch.graph, images[0], text(name));
    let own = python(graph, first);
    let is_other_python = |&other: &ImageId| {
        graph[other].launcher == graph[first].launcher
            && graph[other].name() == graph[first].name()
            && python(graph, other) != own
    };
    let other = graph.applications().find(is_other_python);
    let lost = losses(graph, first).into_iter().find(|loss| loss.difference.name == b"PATH");
    let lost = lost.map(|loss| {
        (loss.actor, Vec::from_iter(loss.missing.into_iter().filter(|it| !it.ends_with(b"sbin")).map(text)))
    });
    let bypassed = bypassed(graph, first).filter(|_| !is_relay(graph, first));
    let origin = match (other, bypassed) {
        (Some(_), _) => Origins::new(graph).of_element(first, "PATH", folder_of(own)),
        (_, active) => active.and_then(|(name, folder)| Origins::new(graph).of_element(first, name, folder)),
    };
    let evidence = [
        facts::quote(graph, first, PHRASE),
        graph[first].variable("PYTHONPATH").map(|list| format!("its PYTHONPATH was {}", text(list))),
        lost.filter(|(_, folders)| !folders.is_empty()).map(|(had, folders)| {
            format!("{} had these folders in PATH too: {}", graph.label(had), some_of(&folders, 4))
        }),
        spared(launch, images),
    ];
    let (own, who) = (text(own), speakers(graph, images));
    let (summary, fix) = match (other, bypassed) {
        _ if is_relay(graph, first) => (
            format!("{who} lacks the Python module {name}"),
            format!("start Python by its full path, so that every host runs the one that has {name}"),
        ),
        (Some(other), _) => (
            format!(
                "{who} ran {own}, which lacks the module {name}, while {} ran {}",
                graph.title(other),
                text(python(graph, other))
            ),
            format!("start Python by its full path, {}", text(python(graph, other))),
        ),
        _ if name == "encodings" => (
            format!("{who} ran {own}, which did not find its own standard library"),
            "unset PYTHONHOME, or put that Python back where it was installed".into(),
        ),
        (_, Some((_, folder))) => {
            let (why, fix) = why_bypassed(graph, first, folder);
            (format!("{who} ran {own}, which lacks the module {name}: {why}"), fix)
        }
        _ => (
            format!("{who} ran {own}, which lacks the module {name}"),
            format!("start the Python that has {name} by its full path, or install it with `{own} -m pip`"),
        ),
    };
    let account = Account { summary, evidence: evidence.into_iter().flatten().collect(), fix };
    Finding {
        origin: origin.unwrap_or_default(),
        ..account.explains(launch, "python-module-missing", images)
    }
}
