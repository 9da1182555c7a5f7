//! Nothing can be created in the folder for temporary files.

use recording::{Errno, Event};

use super::facts;
use super::victims::{Account, failing_alike, is_relay};
use crate::Certainty;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{has_any, has_word, paths_in, stderr};
use crate::variables::Origins;
use crate::words::text;

const VARIABLES: [&str; 3] = ["TMPDIR", "TMP", "TEMP"];
const ERRORS: [&str; 4] = ["ENOENT", "EACCES", "EROFS", "ENOTDIR"];

/// How a complaint speaks of temporary files. A template or a temperature is none.
const WORDS: [&str; 7] = ["temporar", "tempfile", "tempdir", "mktemp", "mkstemp", "mkdtemp", "temp_dir"];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |((variable, folder), images): ((Option<&str>, &[u8]), Vec<ImageId>)| {
        let first = images[0];
        let (error, is_seen) = trouble(graph, first, folder)?;
        let file = facts::file(graph, first, folder);
        let origin =
            variable.and_then(|name| Origins::new(graph).of_element(first, name, folder)).unwrap_or_default();
        let by = origin.location.brief().map(|place| format!(", set at {place}")).unwrap_or_default();
        let source = variable.map(|name| format!(" ({name}{by})")).unwrap_or_default();
        let evidence = [
            line_naming(graph, first, folder).and_then(|line| facts::quote(graph, first, line)),
            file.and_then(facts::unreachable),
            file.and_then(facts::mount),
        ];
        let (folder, name) = (text(folder), variable.unwrap_or("TMPDIR"));
        let account = Account {
            summary: format!(
                "{} could not create its temporary files: {folder}{source} {}",
                graph.group_label(&images),
                facts::meaning(&error)
            ),
            evidence: evidence.into_iter().flatten().collect(),
            fix: format!(
                "set {name} to a folder that this user may write to on every host, or create {folder} there first"
            ),
        };
        Some(Finding {
            origin,
            certainty: Certainty::observed_if(is_seen),
            variables: Vec::from_iter(variable.map(Into::into)),
            ..account.explains(launch, "temporary-directory-unusable", &images)
        })
    };
    let sign = |image: ImageId| {
        let named = VARIABLES.iter().find_map(|&name| Some((Some(name), graph[image].variable(name)?)));
        let (variable, folder) = named.unwrap_or((None, b"/tmp"));
        (folder.len() > 1 && !is_relay(graph, image)).then_some(())?;
        trouble(graph, image, folder).map(|_| (variable, folder))
    };
    failing_alike(launch, sign).into_iter().filter_map(finding).collect()
}

/// Whether one path is the other, or lies in it.
fn are_nested(one: &[u8], other: &[u8]) -> bool {
    let (short, long) = if one.len() < other.len() { (one, other) } else { (other, one) };
    short.len() > 1
        && long
            .strip_prefix(short)
            .is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || short.ends_with(b"/"))
}

/// A line of its stderr that names the folder, something in it, or a part of its path.
fn line_naming<'a>(graph: &'a Graph, image: ImageId, folder: &[u8]) -> Option<&'a [u8]> {
    let names_it = |line: &&[u8]| paths_in(line).any(|word| are_nested(word, folder));
    stderr(graph, image).map(|(line, _)| line).find(names_it)
}

/// Why the folder is of no use, and whether that was seen and not only said.
fn trouble(graph: &Graph, image: ImageId, folder: &[u8]) -> Option<(Errno, bool)> {
    let line = line_naming(graph, image, folder)?;
    let file = facts::file(graph, image, folder);
    if let Some(file) = file.filter(|file| file.error.is_some() || !facts::is_folder(file)) {
        return Some((file.error.clone().unwrap_or("ENOTDIR".into()), true));
    }
    let refused = graph.events(image).rev().find_map(|event| match event {
        Event::CallFailed(call) if call.call == "mkdir" || call.error.is("EROFS") => {
            are_nested(call.path.as_ref()?, folder).then(|| call.error.clone())
        }
        _ => None,
    });
    // In a folder that exists, a missing or a closed file is another fault.
    let is_closed = |error: &Errno| match file {
        Some(file) => error.is("EROFS") || (error.is("EACCES") && file.mode & 0o002 == 0),
        None => refused.is_some() || has_any(line, &WORDS) || has_word(line, b"temp"),
    };
    let error =
        refused.clone().or_else(|| stderr(graph, image).find_map(|(line, _)| facts::error_in(line)))?;
    (ERRORS.iter().any(|it| error.is(it)) && is_closed(&error))
        .then(|| (error, refused.is_some() || file.is_some()))
}
