//! A search failed, and the list that it went through had lost folders.

use recording::{Event, Missing};

use super::{Judge, Need, Victim};
use crate::failure::{status, was_ended};
use crate::findings::Severity;
use crate::graph::{Graph, ImageId};
use crate::stderr::{is_silent, said, stderr};
use crate::variables::{Loss, Stage, function_in};
use crate::words::{some_of, text};

/// The list, what is looked for in it, and what a program says when that is not found.
const SEARCHES: [(&str, &str, &[&str]); 3] = [
    ("LD_LIBRARY_PATH", "a library", &["cannot open shared object file", "Error loading shared library"]),
    ("PYTHONPATH", "a module", &["No module named"]),
    ("PERL5LIB", "a module", &["in @INC"]),
];
const MOST_COMMANDS: usize = 8;
const MOST_LEVELS: usize = 32;

pub(super) fn sign<'a>(victim: &'a Victim<'a>) -> Judge<'a> {
    let Victim { graph, image, .. } = *victim;
    let failed: Vec<_> =
        SEARCHES.iter().filter(|(.., phrases)| said(graph, image, phrases).is_some()).collect();
    let commands = missed_commands(graph, image);
    Box::new(move |loss, origin| {
        let (list, sought) = match loss.difference.name {
            // Every daemon gives a PATH of its own, so that alone does not tell a loss from a typing error.
            b"PATH" if !loss.is_absent && origin.stage == Stage::Daemon => return None,
            b"PATH" => {
                commands.iter().find(|&&command| may_be_in_lost_folder(graph, image, command, loss))?;
                ("PATH", "a command")
            }
            name => failed.iter().find(|it| it.0.as_bytes() == name).map(|it| (it.0, it.1))?,
        };
        let folders: Vec<String> = loss.missing.iter().map(|folder| text(folder)).collect();
        let evidence = format!(
            "{} could not find {sought}, and its {list} lacked {}",
            graph.title(image),
            some_of(&folders, 3)
        );
        Some(Need { severity: Severity::Error, strength: 4, is_direct: false, evidence })
    })
}

/// What it looked for in `PATH` in vain. An empty name stands for one that is not known.
fn missed_commands(graph: &Graph, image: ImageId) -> Vec<&[u8]> {
    let node = &graph[image];
    let said = stderr(graph, image).filter_map(|(line, _)| match Missing::said_in(line)? {
        Missing::Command(name) => Some(name),
        _ => None,
    });
    // One that is killed in mid-search has only failed execs to show.
    let found_nothing =
        !was_ended(graph, image) && node.error.as_ref().is_some_and(|error| error.is("ENOENT"));
    let executed = node.program.argv.first().filter(|_| found_nothing).map(|name| &**name);
    let is_mute_127 =
        node.program.shell().is_some() && status(graph, image) == Some(127) && is_silent(graph, image);
    let was_function = |name: &[u8]| {
        let environments = graph.ancestry(image).take(MOST_LEVELS).flat_map(|step| &graph[step].environment);
        environments.flat_map(|it| it.variables()).any(|variable| function_in(variable.name) == Some(name))
    };
    let names = said.take(MOST_COMMANDS).chain(executed).chain(is_mute_127.then_some(&b""[..]));
    // A command given with its folder is not searched for.
    names.filter(|name| !name.contains(&b'/') && !was_function(name)).collect()
}

/// The recorder looks for a missed command in the `PATH` that the shell began with.
fn may_be_in_lost_folder(graph: &Graph, image: ImageId, command: &[u8], loss: &Loss<'_>) -> bool {
    let search = graph.events(image).find_map(|event| match event {
        Event::Search(search) if *search.name == *command && loss.actor == image => Some(search),
        _ => None,
    });
    let is_lost = |path: &[u8]| loss.missing.iter().any(|folder| path.starts_with(folder));
    search.is_none_or(|search| search.hits.iter().any(|hit| is_lost(&hit.path)))
}
