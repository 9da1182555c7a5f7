//! A launcher was given a setting that nothing looked up. No launcher says so.

use launchers::settings::{Given, nearest};
use launchers::{Role, Settings};
use recording::GapKind;
use rustc_hash::FxHashSet;

use super::evidence::{launch_line, merged, with_failures};
use crate::Certainty;
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch, MOST_GROUPS, Severity};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::variables::{Stage, setter};
use crate::words::{counted, text};

const MOST_SETTINGS: usize = 32;
const MOST_LAUNCHERS: usize = 16;
/// Enough of a component's names to show that it was loaded, and so looked for all of them.
const SIBLINGS: usize = 4;

/// The settings that were looked up in one launch.
#[derive(Default)]
struct Read<'a> {
    names: Vec<&'a [u8]>,
    has_gaps: bool,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let launchers = graph.images().filter(|&image| {
        matches!(graph[image].role, Some(Role::Launcher | Role::Submitter))
            && graph[image].program.shell().is_none()
    });
    let mut found = Vec::new();
    let mut seen = FxHashSet::default();
    let alike = grouped(launchers, |&image| (graph[image].history, &graph[image].program.argv));
    let given = alike.iter().take(MOST_GROUPS).filter_map(|same| {
        let given =
            launchers::doubtful_settings(&graph[same[0]].program, graph[same[0]].environment.as_ref()?);
        (!given.is_empty()).then_some((same[0], given))
    });
    for (launcher, given) in given.take(MOST_LAUNCHERS) {
        for same in grouped(given, |(settings, _)| settings.listed_by) {
            let read = read(graph, launcher, same[0].0);
            let unread = same.iter().filter(|(_, it)| !read.names.contains(&it.name) && seen.insert(it.name));
            let unread = unread.take(MOST_SETTINGS);
            found.extend(
                unread.filter_map(|(settings, given)| finding(launch, launcher, settings, *given, &read)),
            );
        }
    }
    merged(found)
}

fn read<'a>(graph: &'a Graph, launcher: ImageId, settings: &Settings) -> Read<'a> {
    let (mut names, mut readers) = (FxHashSet::default(), FxHashSet::default());
    for image in graph.below(launcher) {
        for name in graph.questions(image).filter_map(|(name, _)| settings.name_in(name)) {
            names.insert(name);
            readers.insert(graph[image].process());
        }
    }
    let mut gaps = graph.inputs.iter().flat_map(|input| &input.gaps);
    let has_gaps = gaps
        .any(|(process, gap)| gap.kind == GapKind::Getenv && process.is_some_and(|it| readers.contains(&it)));
    Read {
        has_gaps: has_gaps || !readers.contains(&graph[launcher].process()),
        names: names.into_iter().collect(),
    }
}

fn finding(
    launch: &Launch<'_>,
    launcher: ImageId,
    settings: &Settings,
    given: Given<'_>,
    read: &Read<'_>,
) -> Option<Finding> {
    let graph = launch.graph;
    let is_option = given.by.starts_with(b"-");
    let setter = setter(graph, launcher, given.by).filter(|_| !is_option);
    // What a launcher sets for a job is for the job to read.
    let is_users =
        setter.as_ref().is_none_or(|it| it.origin.stage == Stage::Shell || it.origin.means.is_some());
    let is_inherited = setter.as_ref().is_some_and(|it| it.origin.stage == Stage::Start);
    (is_users || is_inherited).then_some(())?;
    let real: Vec<&[u8]> =
        read.names.iter().copied().chain(settings.known().map(|name| -> &[u8] { name })).collect();
    let is_set = |name: &[u8]| graph[launcher].variable(name).is_some();
    let meant = settings.meant(given.name, &real).filter(|name| !is_set(name));
    let component = given
        .name
        .iter()
        .enumerate()
        .filter(|&(_, &byte)| byte == b'_')
        .nth(1)
        .map(|(end, _)| &given.name[..=end]);
    let siblings: Vec<&[u8]> =
        read.names.iter().copied().filter(|name| component.is_some_and(|it| name.starts_with(it))).collect();
    let is_unknown = !settings.prefixes.is_empty() && siblings.len() >= SIBLINGS;
    let others = if is_unknown { &siblings } else { &read.names };
    let near = meant
        .or_else(|| nearest(given.name, others.iter().copied()).filter(|_| !read.has_gaps && is_users))?;

    let (name, near_name, tool) = (text(given.name), text(near), graph.name(launcher));
    let from =
        setter.as_ref().map_or(format!("given to {tool} with {}", text(given.by)), |it| it.words(graph));
    let was_read = read.names.contains(&near);
    let mut evidence = vec![launch_path(graph, launcher)];
    evidence.push(match was_read {
        true => format!("{} were looked up, {near_name} among them", counted(read.names.len(), "name")),
        false => format!("{near_name} is a well-known name"),
    });
    let finding = Finding {
        summary: match meant {
            Some(_) => format!("the {} {name}, {from}, was ignored: it is spelt {near_name}", settings.noun),
            None => format!(
                "nothing read the {} {name}, {from}; the nearest name that was read is {near_name}",
                settings.noun
            ),
        },
        evidence,
        fix: match meant {
            Some(_) => format!("write {near_name} for {name}"),
            None => format!(
                "look for the name that {name} has in this version in {}, or leave it out",
                settings.listed_by
            ),
        },
        certainty: Certainty::observed_if(was_read && !read.has_gaps),
        origin: launch_line(graph, launcher),
        ..Finding::cause(graph, "setting-ignored", &with_failures(launch, &[launcher], launcher))
    };
    let finding = finding.about(setter).only_warning(launch);
    Some(match (meant, is_unknown) {
        (Some(_), _) => finding,
        (None, true) => Finding { is_cause: false, ..finding },
        // It may belong to a part that this launch had no use for.
        (None, false) => Finding { severity: Severity::Note, is_cause: false, ..finding },
    })
}
