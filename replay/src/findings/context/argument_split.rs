//! A shell split an argument that had been given as one: the remote shell of ssh, or a wrapper
//! script with an unquoted `$@`.

use bstr::ByteSlice;
use launchers::{Role, claims, matches};
use recording::{Bytes, Event, Exit, Shell, file_name};

use super::evidence::{launch_line, merged, with_failures};
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch, MOST_GROUPS, Severity};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::words::{counted, shortened, text};

/// Commands whose arguments are a command, or are joined again.
const INDIFFERENT: &[&str] = &[
    "echo", "eval", "exec", "sudo", "env", "nohup", "nice", "time", "timeout", "watch", "logger", "ssh",
    "cd", "source", ".", "module", "export", "kill", "rm",
];
/// The status with which ssh says that it ran nothing.
const NOT_CONNECTED: Exit = Exit::Code(255);

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let arrived =
        graph.images().filter_map(|image| Some((graph[image].parent?, &graph.hop(image)?.request, true)));
    let requests = arrived.chain(graph.unanswered.iter().map(|(client, request)| (*client, request, false)));
    // A launcher quotes its own commands.
    let of_user = requests.filter(|&(client, ..)| {
        let is_launchers = graph[client]
            .parent
            .is_some_and(|it| matches!(graph[it].role, Some(Role::Launcher | Role::Proxy)));
        !is_launchers && claims(&graph[client].program).any(|(launcher, _)| launcher.joins_command())
    });
    let alike = grouped(of_user, |(_, request, _)| &request.command);
    let remote =
        alike.iter().filter_map(|same| by_remote_shell(launch, same[0].0, &same[0].1.command, same[0].2));
    let wrapped = &launch.failures_alike;
    merged(remote.take(MOST_GROUPS).chain(wrapped.iter().filter_map(|images| by_script(graph, images))))
}

fn by_remote_shell(
    launch: &Launch<'_>,
    client: ImageId,
    command: &[Bytes],
    is_seen: bool,
) -> Option<Finding> {
    let graph = launch.graph;
    let word = meant_as_one(command).filter(|_| graph.exit(client) != Some(NOT_CONNECTED))?;
    let (tool, shown) = (graph.name(client), shortened(&text(word), 60));
    let finding = Finding {
        summary: format!(
            "the argument `{shown}` became {} on the other host: {tool} joins its arguments, and the remote shell splits them again",
            counted(word.fields().count(), "word")
        ),
        evidence: vec![
            launch_path(graph, client),
            format!("the remote shell was given: {}", shortened(&text(&bstr::join(" ", command)), 200)),
        ],
        fix: format!("quote it twice, as in \"'{shown}'\""),
        certainty: Certainty::observed_if(is_seen),
        origin: launch_line(graph, client),
        ..Finding::cause(graph, "argument-split", &with_failures(launch, &[client], client))
    };
    // The split is a fact, but that a command failed of it is not.
    let finding = finding.only_warning(launch);
    // A shell runs only the first word of its text. Any other command may have been meant to get several.
    let is_harmless =
        graph.exit(client) == Some(Exit::Code(0)) && Shell::named(&command[0]).is_none() && !finding.is_cause;
    Some(if is_harmless { Finding { severity: Severity::Note, ..finding } } else { finding })
}

/// People often write parts of a remote command line as one word each, and mean them to be split.
fn meant_as_one(command: &[Bytes]) -> Option<&Bytes> {
    let (name, arguments) = command.split_first().filter(|_| !command.iter().any(Bytes::is_cut))?;
    let has_space = |word: &&Bytes| word.fields().nth(1).is_some();
    let is_quoted = |word: &Bytes| word.find_byteset(b"'\"\\").is_some();
    if let (Some(_), [option, script, ..]) = (Shell::named(name), arguments)
        && option.starts_with(b"-")
        && option.ends_with(b"c")
    {
        return Some(script).filter(has_space).filter(|script| {
            !matches!(script.first(), Some(b'\'' | b'"' | b'$')) && !script.contains(&b'\\')
        });
    }
    let is_shell_text = command.iter().any(|word| is_quoted(word) || word.find_byteset(b";&|<>$`").is_some());
    if is_shell_text || has_space(&name) || name.contains(&b'=') || matches(INDIFFERENT, file_name(name)) {
        return None;
    }
    arguments.iter().filter(has_space).find(|word| !word.fields().any(|part| part.starts_with(b"-")))
}

fn by_script(graph: &Graph, images: &[ImageId]) -> Option<Finding> {
    let (image, argv) = (images[0], &graph[images[0]].program.argv);
    let script = graph[image].kernel_parent.filter(|&it| graph[it].program.shell().is_some())?;
    let word = graph[script].program.argv.iter().skip(1).take(MOST_GROUPS).find(|word| {
        let parts: Vec<&[u8]> = word.fields().collect();
        let is_parts = |run: &[Bytes]| run.iter().map(|it| &**it).eq(parts.iter().copied());
        parts.len() > 1
            && !parts.iter().any(|part| part.starts_with(b"-"))
            && argv.get(1..).is_some_and(|arguments| arguments.windows(parts.len()).any(is_parts))
    })?;
    let origin = launch_line(graph, image);
    let line = origin.location.text.as_ref()?;
    let unquoted = line.fields().find(|word| matches(&["$@", "$*", "${@}", "${*}"], word))?;
    // Otherwise the failure may have nothing to do with it.
    let named = |part: &[u8]| {
        graph.events(image).any(|event| match event {
            Event::Stderr { text } => {
                text.contains_str(part) || text.to_ascii_lowercase().contains_str("usage")
            }
            Event::OpenFailed { path, .. } => path.ends_with(part),
            _ => false,
        })
    };
    word.fields().any(named).then_some(())?;
    let place = origin.location.brief()?;
    Some(Finding {
        summary: format!(
            "the argument `{}` reached {} as {}: {place} passes it on with an unquoted {}",
            shortened(&text(word), 60),
            graph.group_label(images),
            counted(word.fields().count(), "word"),
            text(unquoted)
        ),
        evidence: vec![launch_path(graph, image), outcome(graph, image, None)],
        fix: format!("write \"$@\", with its quotes, at {place}"),
        certainty: Certainty::Inferred,
        origin,
        ..Finding::cause(graph, "argument-split", images)
    })
}
