//! How programs ended, what they complained of, and the file that one missed last.

use bstr::ByteSlice;
use recording::{Event, Exit, GapKind, file_name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Comparison;
use crate::diff::found::{Findings, Found, Weight, brief};
use crate::diff::noise::Context;
use crate::diff::{Kind, Side};
use crate::failure::{is_crash, was_ended};
use crate::graph::ImageId;
use crate::stderr::{complaint, stderr_and_commands};
use crate::words::ending;

/// So many of the good side's other lines are held against a new one, to see whether it is noise.
const MOST_RIVALS: usize = 64;

/// What healthy launchers say now and then: on losing a race with a child, or on meeting a new host.
const CHATTER: [&str; 2] = ["Warning: setpgid(", "Warning: Permanently added"];

pub fn compare(comparison: &Comparison<'_>, findings: &mut Findings) {
    let told = exits(comparison, findings);
    complaints(comparison, findings, told);
}

/// Returns the failures whose complaints it has told.
fn exits(comparison: &Comparison<'_>, findings: &mut Findings) -> FxHashSet<ImageId> {
    let (good, bad) = (comparison.good, comparison.bad);
    let places: FxHashMap<ImageId, usize> = comparison.each().map(|(at, pair)| (pair.bad, at)).collect();
    let mut told = FxHashSet::default();
    let has_own_failure = bad.failures.iter().any(|&image| !was_ended(bad.graph, image));
    // Those that a launcher ended only follow the first.
    for &image in bad.failures.iter().filter(|&&image| !has_own_failure || !was_ended(bad.graph, image)) {
        let nearest = bad.graph.ancestry(image).find_map(|step| places.get(&step).copied());
        let Some((at, exit)) =
            nearest.or((!comparison.pairs.is_empty()).then_some(0)).zip(bad.graph.exit(image))
        else {
            continue;
        };
        let counterpart = places.contains_key(&image).then(|| comparison.pairs[at].good);
        let before = counterpart.and_then(|it| good.graph.exit(it));
        if before == Some(exit) {
            continue;
        }
        let said =
            complaint(bad.graph, image).map(|(line, _)| format!(": \"{}\"", brief(line))).unwrap_or_default();
        let instead = before
            .filter(|&it| it != Exit::Code(0))
            .map(|it| format!(" (good: {})", ending(it)))
            .unwrap_or_default();
        let found =
            Found::new(Kind::Exit, bad.graph[image].name(), format!("{}{instead}{said}", ending(exit)));
        findings.add(at, image, found.values(before.map(ending), Some(ending(exit))));
        missed_file(comparison, counterpart, image)
            .into_iter()
            .for_each(|found| _ = findings.add(at, image, found));
        told.insert(image);
    }
    let were_failures: FxHashSet<_> = good.failures.iter().collect();
    // A failure is passed up the path, and ends all that is still running.
    for (at, pair) in
        comparison.each().filter(|(_, pair)| told.is_empty() && bad.graph.successor(pair.bad).is_none())
    {
        let (Some(old), Some(new)) = (good.graph.exit(pair.good), bad.graph.exit(pair.bad)) else { continue };
        let is_passed_on = |&child: &ImageId| {
            bad.graph.exit(child) == Some(new)
                && places
                    .get(&child)
                    .is_some_and(|&below| good.graph.exit(comparison.pairs[below].good) == Some(old))
        };
        if old == new || bad.children(pair.bad).iter().any(is_passed_on) {
            continue;
        }
        let is_by_chance = was_ended(good.graph, pair.good)
            || was_ended(bad.graph, pair.bad)
            || bad.graph[pair.bad].role.is_some();
        let weight = match () {
            _ if were_failures.contains(&pair.good) => Weight::Matters,
            _ if is_by_chance || !good.failures.is_empty() => Weight::Noise("how helpers ended"),
            _ if !comparison.is_work(pair) || pair.is_stand_in => Weight::Follows("how helpers ended"),
            _ => Weight::Matters,
        };
        let found = Found::new(
            Kind::Exit,
            bad.graph[pair.bad].name(),
            format!("{}; in the good run it {}", ending(new), ending(old)),
        );
        findings.add(at, pair.bad, found.between(ending(old), ending(new)).weighing(weight));
    }
    told
}

fn missed_file(comparison: &Comparison<'_>, counterpart: Option<ImageId>, image: ImageId) -> Option<Found> {
    fn missed<'a>(
        side: &Side<'a>,
        image: ImageId,
    ) -> impl DoubleEndedIterator<Item = (&'a recording::Bytes, &'a recording::Errno)> {
        side.graph.events(image).filter_map(|event| match event {
            Event::OpenFailed { path, error } => Some((path, error)),
            _ => None,
        })
    }
    let graph = comparison.bad.graph;
    let usual: FxHashSet<_> = counterpart.into_iter().flat_map(|it| missed(comparison.good, it)).collect();
    let new = || missed(comparison.bad, image).rev().filter(|it| !usual.contains(it)).take(MOST_RIVALS);
    let is_named = |path: &[u8]| {
        stderr_and_commands(graph, image)
            .take(MOST_RIVALS)
            .any(|(line, _)| line.contains_str(file_name(path)))
    };
    let named = new().find(|(path, _)| is_named(path));
    let (path, error) = named.or_else(|| new().find(|(path, _)| !crate::failure::is_routine_miss(path)))?;
    let has_crashed = matches!(graph.exit(image), Some(Exit::Signal(number)) if is_crash(number));
    // Healthy programs miss files too, and recordings keep that only for those that fail.
    let weight = if named.is_some() || has_crashed {
        Weight::Matters
    } else {
        Weight::Suspect("files looked for in vain")
    };
    let found =
        Found::new(Kind::Open, path, format!("could not open {} ({error}) before it failed", brief(path)));
    let is_search =
        crate::failure::status(graph, image) == Some(127) && graph[image].program.shell().is_some();
    (!is_search)
        .then(|| Found { is_inferred: true, ..found.values(None::<&[u8]>, Some(path)).weighing(weight) })
}

/// Without the words that hold a number: messages are full of times, pids and counts.
fn gist(line: &[u8]) -> Vec<u8> {
    let words = line.split(|byte| !byte.is_ascii_alphanumeric());
    bstr::join(" ", words.filter(|word| !word.is_empty() && !word.iter().any(u8::is_ascii_digit)))
}

fn complaints(comparison: &Comparison<'_>, findings: &mut Findings, told: FxHashSet<ImageId>) {
    let (good, bad) = (comparison.good, comparison.bad);
    let lines = |side: &Side<'_>| -> FxHashMap<Vec<u8>, Vec<u8>> {
        side.images()
            .flat_map(|image| stderr_and_commands(side.graph, image))
            .map(|(line, _)| (gist(line), line.to_vec()))
            .collect()
    };
    let (ours, theirs) = (lines(good), lines(bad));
    let rivals: Vec<_> =
        ours.iter().filter(|(gist, _)| !theirs.contains_key(*gist)).take(MOST_RIVALS).collect();
    let mut passed_on: FxHashSet<Vec<u8>> = told
        .iter()
        .flat_map(|&image| stderr_and_commands(bad.graph, image))
        .map(|(line, _)| gist(line))
        .collect();
    // From the bottom up, since launchers repeat what their ranks wrote.
    let mut above: FxHashMap<Vec<u8>, Vec<u8>> = FxHashMap::default();
    for (at, pair) in comparison.pairs.iter().enumerate().rev() {
        let context =
            Context { is_drawn: true, holds_id: true, is_elsewhere: true, ..comparison.context(pair) };
        let is_new = |line: &[u8]| {
            let gist = gist(line);
            !gist.is_empty()
                && !CHATTER.iter().any(|it| line.contains_str(it))
                && !ours.contains_key(&gist)
                && !rivals.iter().any(|(_, old)| comparison.noise.is_same(old, line, context))
        };
        let name = bad.graph[pair.bad].name();
        let is_own = |line: &[u8]| {
            !passed_on.contains(&gist(line)) || above.get(&gist(line)).is_some_and(|it| it == name)
        };
        let Some((line, _)) =
            stderr_and_commands(bad.graph, pair.bad).find(|(line, _)| is_own(line) && is_new(line))
        else {
            continue;
        };
        let is_unseen = good.has_own_gap(pair.good, GapKind::Stderr)
            || good.is_partly_seen(pair.good)
            || line.len() >= 30
                && (good.has_gap(pair.good, GapKind::Stderr) || bad.has_gap(pair.bad, GapKind::Stderr))
                && ours.values().take(MOST_RIVALS).any(|old| old.starts_with(&line[..30]));
        let weight = match () {
            _ if is_unseen => Weight::NotComparable,
            _ if !told.is_empty() && bad.graph[pair.bad].role.is_some() => {
                Weight::Noise("launchers' reports of the failure")
            }
            // Often only the first rank speaks.
            _ if bad.is_part => Weight::Follows(super::PLACE),
            _ => Weight::Matters,
        };
        let found = Found::new(Kind::Stderr, name, format!("wrote \"{}\"", brief(line)));
        findings.add(at, pair.bad, found.values(None::<&[u8]>, Some(line)).weighing(weight));
        above.insert(gist(line), name.to_vec());
        passed_on.extend(stderr_and_commands(bad.graph, pair.bad).map(|(line, _)| gist(line)));
    }
}
