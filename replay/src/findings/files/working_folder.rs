//! The folder in which a job was to run is missing, so it stopped or ran elsewhere.

use bstr::ByteSlice;
use launchers::Role;
use recording::{Bytes, Errno};

use super::victims::{Account, alike, is_relay, speakers};
use super::{facts, scripts};
use crate::Certainty;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::{last_words, stderr};
use crate::words::text;

const KIND: &str = "directory-missing";
/// How launchers and shells speak of entering a folder, just before its name.
const PHRASES: [&str; 7] = [
    "chdir to ",
    "wdir to ",
    "Working directory: ",
    "cd: can't cd to ",
    "cd: no such file or directory: ",
    "cd: ",
    "chdir ",
];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let may_enter = |&image: &ImageId| {
        graph[image].role.is_some() || graph[image].program.shell().is_some() || !graph[image].is_known()
    };
    let refused =
        graph.images().filter(may_enter).filter_map(|image| Some((refusal(graph, image)?.0, image)));
    let suspects = launch.suspects();
    let findings =
        alike(refused).into_iter().filter_map(|(path, images)| finding(launch, path, &images, suspects));
    let findings: Vec<Finding> = findings.collect();
    if findings.is_empty() { sent_home(launch) } else { findings }
}

/// The last folder that it could not enter, why, and whether the call was seen.
fn refusal(graph: &Graph, image: ImageId) -> Option<(&[u8], Errno, bool)> {
    let seen = facts::failed_calls(graph, image).rfind(|call| call.call == "chdir");
    let seen = seen.and_then(|call| Some((call.path.as_deref()?, call.error.clone(), true)));
    let said = stderr(graph, image).filter_map(|(line, _)| {
        let after = PHRASES.iter().find_map(|phrase| Some(line.split_once_str(phrase)?.1))?;
        let path =
            after.rsplit_str("or directory: ").next().filter(|it| it.starts_with(b"/")).unwrap_or(after);
        let path = path.fields().next()?.trim_with(|it| "`'\":".contains(it));
        let error = facts::file(graph, image, path)
            .filter(|_| !is_relay(graph, image))
            .and_then(|it| it.error.clone());
        let is_seen = error.is_some();
        let is_shells = line.contains_str("can't cd").then(|| "ENOENT".into());
        Some((path, error.or_else(|| facts::error_in(line)).or(is_shells)?, is_seen))
    });
    // Bash tries the path as it was written after the one that it made of it.
    said.last()
        .filter(|(path, ..)| seen.as_ref().is_none_or(|it| it.0.ends_with(path)))
        .map(|(path, error, is_seen)| (path, error, is_seen || seen.is_some()))
        .or(seen)
}

fn finding(launch: &Launch<'_>, path: &[u8], images: &[ImageId], suspects: &[ImageId]) -> Option<Finding> {
    let graph = launch.graph;
    // The launcher repeats what its proxy said.
    let first = images.iter().copied().rfind(|&it| graph.leads_to(images[0], it))?;
    let (_, error, is_seen) = refusal(graph, first)?;
    let said = stderr(graph, first).map(|(line, _)| line).find(|line| line.contains_str(path));
    let is_shell = graph[first].program.shell().is_some();
    let origin = said
        .filter(|_| is_shell)
        .map(|it| scripts::line_of_complaint(graph, first, it, b"cd"))
        .unwrap_or_default();
    if is_shell && (said.is_none() || scripts::is_silenced(&origin)) {
        return None;
    }
    let is_below =
        |image: ImageId| graph.leads_to(first, image) || graph.kernel_ancestry(image).any(|it| it == first);
    let has_stopped = match is_shell {
        true => suspects.contains(&first) && last_words(graph, first).iter().any(|it| it.contains_str(path)),
        false => {
            suspects.contains(&first)
                || (graph[first].role == Some(Role::Daemon)
                    && crate::failure::has_failed(graph, first)
                    && graph[first].children.is_empty())
        }
    };
    let failed_below = suspects.iter().copied().filter(|&it| is_below(it));
    let victims: Vec<ImageId> = failed_below.filter(|&it| it != first && misses_a_file(graph, it)).collect();
    let stray = graph
        .tops()
        .chain(graph.ranks().map(|rank| rank.start))
        .find(|&it| it != first && is_below(it) && has_strayed(graph, it, path));
    let effect = match (has_stopped, stray.or(victims.first().copied())) {
        (true, _) if victims.is_empty() => "stopped".to_owned(),
        (_, Some(other)) => format!(
            "ran {} in {}",
            graph.name(other),
            graph.cwd(other).map_or("another folder".into(), |it| text(it))
        ),
        _ => return None,
    };
    let own: Vec<ImageId> =
        images.iter().copied().filter(|&it| graph[it].name() == graph[first].name()).collect();
    let file = facts::file(graph, first, path).filter(|_| !is_relay(graph, first));
    let evidence =
        [facts::quote(graph, first, path), file.and_then(facts::unreachable), file.and_then(facts::mount)];
    let account = Account {
        summary: format!(
            "the working directory {} {}{}, so {} {effect}",
            text(path),
            facts::meaning(&error),
            graph.on_hosts(&own),
            if is_relay(graph, first) { speakers(graph, &own) } else { graph.name(first) }
        ),
        evidence: evidence.into_iter().flatten().collect(),
        fix: fix(path, &error),
    };
    let hit = [&own[..], &victims].concat();
    let finding = if has_stopped || !victims.is_empty() {
        account.explains(launch, KIND, &hit)
    } else {
        account.warns(launch, KIND, &hit)
    };
    Some(Finding { origin, certainty: Certainty::observed_if(is_seen), ..finding })
}

fn fix(path: &[u8], error: &Errno) -> String {
    let remedy = if error.is("EACCES") { "open" } else { "create or mount" };
    format!("{remedy} {} on every host, or start the job in a folder that all hosts share", text(path))
}

/// Sshd fails to enter a home that nobody needs, and the proxy then goes where the launcher is.
fn has_strayed(graph: &Graph, image: ImageId, wanted: &[u8]) -> bool {
    let names_it = |it: ImageId| {
        graph[it].program.argv.iter().any(|word| word.ends_with(wanted))
            || graph.cwd(it).map(Bytes::as_ref) == Some(wanted)
    };
    let is_work = graph[image].rank.is_some() || graph[image].job.is_some();
    let askers = || {
        graph.ancestry(image).filter(|&it| matches!(graph[it].role, Some(Role::Launcher | Role::Submitter)))
    };
    is_work
        && graph.cwd(image).map(Bytes::as_ref) != Some(wanted)
        && (askers().next().is_none() || askers().any(names_it))
}

pub fn misses_a_file(graph: &Graph, image: ImageId) -> bool {
    let is_relative = |path: &[u8]| !path.starts_with(b"/");
    super::unfound::fatal(graph, image).is_some_and(|path| path.contains(&b'/') && is_relative(path))
        || super::file_missing::lack(graph, image).is_some_and(|lack| {
            is_relative(lack.path) || graph.cwd(image).is_some_and(|cwd| lack.path.starts_with(cwd))
        })
}

/// Where calls are not seen: a launcher's ranks on some hosts are at home, and the others in its own folder.
fn sent_home(launch: &Launch<'_>) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |ranks: &Vec<ImageId>| {
        let launcher = graph[ranks[0]]
            .launcher
            .filter(|&it| !graph[it].program.argv.iter().any(|word| **word == *b":"))?;
        let wanted = graph.cwd(launcher)?;
        let is_at = |rank: &ImageId, folder: Option<&[u8]>| graph.cwd(*rank).map(Bytes::as_ref) == folder;
        let at_home = |rank: &&ImageId| {
            !is_at(rank, Some(wanted))
                && graph[**rank].variable("HOME").is_some_and(|it| is_at(rank, Some(it)))
        };
        let strays: Vec<ImageId> = ranks.iter().filter(at_home).copied().collect();
        let kept = ranks.iter().find(|rank| !strays.is_empty() && is_at(rank, Some(wanted)))?;
        let victims = launch
            .failures
            .iter()
            .copied()
            .filter(|&it| graph[it].launcher == Some(launcher) && misses_a_file(graph, it));
        let hit: Vec<ImageId> = strays.iter().copied().chain(victims).collect();
        let account = Account {
            summary: format!(
                "{} ran in the home folder, probably because the working directory {} does not exist there",
                graph.group_label(&strays),
                text(wanted)
            ),
            evidence: vec![format!("{} ran in {}", graph.title(*kept), text(wanted))],
            fix: fix(wanted, &"ENOENT".into()),
        };
        let finding = if hit.len() > strays.len() {
            account.explains(launch, KIND, &hit)
        } else {
            account.warns(launch, KIND, &hit)
        };
        Some(Finding { certainty: Certainty::Inferred, ..finding })
    };
    if !graph.has_many_hosts() {
        return Vec::new();
    }
    grouped(graph.ranks().map(|rank| rank.start), |&rank| graph[rank].launcher)
        .iter()
        .filter_map(finding)
        .take(MOST_GROUPS)
        .collect()
}
