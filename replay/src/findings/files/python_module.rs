//! A Python lacks a module, often because it is not the Python that was meant.

use bstr::ByteSlice;
use recording::folder_of;

use super::facts;
use super::victims::{Account, failing_alike, is_relay, spared, speakers};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::last_words;
use crate::variables::{Origins, losses};
use crate::words::{some_of, text};

const PHRASE: &str = ": No module named ";

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let sign = |image| {
        let (_, name) =
            last_words(launch.graph, image).into_iter().find_map(|line| line.split_once_str(PHRASE))?;
        Some(name.fields().next()?.trim_with(|it| "';".contains(it)))
    };
    failing_alike(launch, sign).iter().map(|(name, images)| finding(launch, name, images)).collect()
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
    let origin = Origins::new(graph).of_element(first, "PATH", folder_of(own)).filter(|_| other.is_some());
    let evidence = [
        facts::quote(graph, first, PHRASE),
        graph[first].variable("PYTHONPATH").map(|list| format!("its PYTHONPATH was {}", text(list))),
        lost.filter(|(_, folders)| !folders.is_empty()).map(|(had, folders)| {
            format!("{} had these folders in PATH too: {}", graph.label(had), some_of(&folders, 4))
        }),
        spared(launch, images),
    ];
    let (own, who) = (text(own), speakers(graph, images));
    let (summary, fix) = match other {
        _ if is_relay(graph, first) => (
            format!("{who} lacks the Python module {name}"),
            format!("start Python by its full path, so that every host runs the one that has {name}"),
        ),
        Some(other) => (
            format!(
                "{who} ran {own}, which lacks the module {name}, while {} ran {}",
                graph.title(other),
                text(python(graph, other))
            ),
            format!("start Python by its full path, {}", text(python(graph, other))),
        ),
        None => (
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
