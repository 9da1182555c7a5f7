//! Who gave a process its resource limit, and how to raise it there.

use bstr::ByteSlice;
use launchers::Role;
use recording::{Event, Limit, Shell, ShellInput, SourceKind};

use super::evidence::launch_line;
use super::resources::Resource;
use crate::blame::Step;
use crate::graph::{Graph, ImageId};
use crate::source::Location;
use crate::variables::{Origin, Stage};

const MOST_STEPS: usize = 64;

pub struct LimitSetter {
    /// To follow the limit in a sentence.
    pub words: String,
    pub fix: String,
    pub origin: Origin,
}

/// As the image last had it.
pub fn limit_in(graph: &Graph, image: ImageId, name: &str) -> Option<Limit> {
    let own = graph.events(image).rev().find_map(|event| match event {
        Event::State(state) => state.limits.as_ref()?.iter().find(|limit| limit.name == name).cloned(),
        _ => None,
    });
    own.or_else(|| at_start(graph, image, name))
}

fn at_start(graph: &Graph, image: ImageId, name: &str) -> Option<Limit> {
    graph.state(image).limits?.into_iter().find(|limit| limit.name == name)
}

pub fn find(graph: &Graph, victim: ImageId, resource: &Resource, limit: Option<&Limit>) -> LimitSetter {
    let (name, flag) = (resource.name, &resource.flags[..1]);
    let raise = match limit {
        Some(Limit { soft, hard, .. }) if soft != hard => {
            format!("run `ulimit -S{flag} hard` before the launch")
        }
        _ => format!(
            "raise `ulimit -{flag}` in the shell that starts the launch; its hard limit is set in /etc/security/limits.conf"
        ),
    };
    let plain = |words: String, fix: String| LimitSetter {
        words,
        fix,
        origin: Origin { is_observed: true, ..Origin::default() },
    };
    let Some(limit) = limit else { return plain(String::new(), raise) };
    let began_with_it = |image| at_start(graph, image, name).is_some_and(|it| it.soft == limit.soft);
    let service = |daemon: ImageId| {
        format!(
            "set `Limit{}=` higher in the service of {} and restart it; limits.conf does not govern a daemon",
            name.to_uppercase(),
            graph.name(daemon)
        )
    };
    let (mut image, mut child, mut carried) = (victim, None, String::new());
    for _ in 0..MOST_STEPS {
        if !began_with_it(image) {
            break;
        }
        let node = &graph[image];
        let client = node.parent.filter(|&client| {
            graph.hop(image).is_some()
                && node.started_by.is_some_and(|it| it.copies_limits())
                && began_with_it(client)
        });
        if let Some(client) = client {
            carried = format!(", and {} carried it to the node", graph.name(client));
        }
        match client.or(node.kernel_parent) {
            Some(above) => (child, image) = (Some(image), above),
            None if graph.hop(image).is_some() => {
                let words = format!(", which the daemon{} gave it", graph.on_hosts(&[image]));
                let fix = format!(
                    "raise `{name}` on that host: in /etc/security/limits.conf for ssh, or with `Limit{}=` in a scheduler's service",
                    name.to_uppercase()
                );
                return plain(words, fix);
            }
            None if node.role == Some(Role::Daemon) => {
                return plain(
                    format!(", which it inherited from the daemon {}", graph.label(image)),
                    service(image),
                );
            }
            None => return plain(format!(", which was set before the recording began{carried}"), raise),
        }
    }
    let who = graph.label(image);
    if graph[image].role == Some(Role::Daemon) || !graph[image].is_known() {
        let fix = format!(
            "raise `{name}` where {} takes it from: /etc/security/limits.conf under PAM, or the queue's limits",
            graph.name(image)
        );
        return plain(format!(", which {who} set for the job"), fix);
    }
    let line = graph[image].program.shell().and_then(|shell| line(graph, image, child, shell, resource));
    let origin = match line {
        Some(location) => Origin { location, stage: Stage::Shell, is_observed: true, ..Origin::default() },
        None => launch_line(graph, image),
    };
    match origin.location.brief().filter(|_| origin.stage == Stage::Shell) {
        Some(place) => LimitSetter {
            words: format!(", set at {place}{carried}"),
            fix: format!("raise the limit at {place}, or remove that line"),
            origin,
        },
        None => LimitSetter {
            words: format!(", set by {who}{carried}"),
            fix: format!("raise the limit that {} sets", graph.name(image)),
            origin,
        },
    }
}

/// The last line that the shell read, before it started `child`, that sets this limit.
fn line(
    graph: &Graph,
    image: ImageId,
    child: Option<ImageId>,
    shell: Shell,
    resource: &Resource,
) -> Option<Location> {
    let trail = child.and_then(|child| graph.trail(child));
    let events: Vec<&Event> = match &trail {
        Some(trail) => trail
            .steps
            .iter()
            .filter_map(|step| if let Step::Record(it) = step { Some(&it.event) } else { None })
            .collect(),
        None => graph.events(image).collect(),
    };
    // A script is read ahead of the line that runs.
    let launch = child.map(|child| launch_line(graph, child).location).unwrap_or_default();
    let mut lines = Vec::new();
    for event in events {
        let Event::Source(source) = event else { continue };
        let Some(piece) =
            graph.input_of(image).tables.text(source.text).filter(|_| source.kind == SourceKind::Script)
        else {
            continue;
        };
        let is_past = |number| {
            launch.file.as_ref() == Some(&source.path) && launch.line.is_some_and(|line| number > line)
        };
        let numbered = piece.lines().zip(source.first_line..=u32::MAX);
        let setting = numbered.filter(|&(line, number)| sets(line, shell, resource) && !is_past(number));
        lines.extend(setting.map(|(line, number)| Location::at(&source.path, number, line)));
    }
    let in_command = matches!(graph[image].program.shell_input(), ShellInput::Command(text) if sets(&text, shell, resource));
    // Start-up files run before the script's own lines, wherever those were read.
    lines.sort_by_key(|line| line.file == launch.file);
    lines.pop().filter(|_| !in_command)
}

fn sets(line: &[u8], shell: Shell, resource: &Resource) -> bool {
    let code = line.split_str("#").next().unwrap_or_default();
    code.split(|byte| b";&|()`".contains(byte)).any(|command| {
        let mut words = command.fields().skip_while(|word| !matches!(*word, b"ulimit" | b"limit"));
        let (Some(verb), rest) = (words.next(), words.collect::<Vec<_>>()) else { return false };
        let names_it = |word: &[u8]| match word.strip_prefix(b"-") {
            Some(letters) => verb == b"ulimit" && letters.find_byteset(resource.flags).is_some(),
            None => {
                matches!(shell, Shell::Tcsh | Shell::Zsh) && resource.csh_name.as_bytes().starts_with(word)
            }
        };
        rest.iter()
            .position(|word| names_it(word))
            .is_some_and(|at| rest[at + 1..].iter().any(|word| !word.starts_with(b"-")))
    })
}
