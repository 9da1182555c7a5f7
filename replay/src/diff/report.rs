//! Words what was found.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::causes::Cause;
use super::compare::Comparison;
use super::found::{Found, Weight, brief};
use super::{Diff, Difference, Hidden, Kind};
use crate::Certainty;
use crate::graph::ImageId;
use crate::group::{distinct, grouped};
use crate::words::some_of;

const MOST_NAMES: usize = 5;

pub fn report(comparison: &Comparison<'_>, found: &[Found], causes: &[Cause], lists_noise: bool) -> Diff {
    let told: FxHashSet<usize> = causes.iter().flat_map(Cause::members).collect();
    let mut diff = Diff {
        differences: causes.iter().map(|cause| tell(comparison, found, cause)).collect(),
        ..Diff::default()
    };
    let mut hidden: BTreeMap<&str, usize> = BTreeMap::new();
    for (_, found) in found.iter().enumerate().filter(|(index, _)| !told.contains(index)) {
        match found.weight {
            Weight::Follows(reason) | Weight::Suspect(reason) | Weight::Noise(reason) => {
                *hidden.entry(reason).or_default() += found.at.len();
                diff.noise.extend(
                    lists_noise.then(|| Difference { reason: Some(reason), ..single(comparison, found) }),
                );
            }
            Weight::NotComparable => diff.not_comparable.push(single(comparison, found)),
            Weight::Matters => diff.differences.push(single(comparison, found)),
        }
    }
    diff.hidden = hidden.into_iter().map(|(reason, count)| Hidden { reason, count }).collect();
    diff.hidden.sort_by_key(|hidden| std::cmp::Reverse(hidden.count));
    diff
}

fn tell(comparison: &Comparison<'_>, found: &[Found], cause: &Cause) -> Difference {
    // Variables that fared alike share a line, those that were wanted first.
    let key = |&index: &usize| match &found[index] {
        it if it.kind == Kind::Variable => Ok((it.kind, it.good.is_some(), it.bad.is_some(), it.is_derived)),
        it if it.kind == Kind::Library && it.good.is_none() => Ok((it.kind, false, true, false)),
        _ => Err(index),
    };
    let mut groups = grouped(cause.consequences.iter().copied(), key);
    groups.iter_mut().for_each(|group| group.sort_by_key(|index| !cause.wanted.contains(index)));
    let rank = |group: &Vec<usize>| match &found[group[0]] {
        it if it.kind == Kind::Variable && !it.is_derived => {
            (0, !cause.wanted.contains(&group[0]), it.bad.is_some())
        }
        it => (if matches!(it.kind, Kind::Exit | Kind::Stderr | Kind::Time) { 2 } else { 1 }, false, false),
    };
    groups.sort_by_key(rank);
    let consequence = |group: &Vec<usize>| {
        let members: Vec<&Found> = group.iter().map(|&index| &found[index]).collect();
        Difference { certainty: Certainty::Inferred, ..several(comparison, &members) }
    };
    let mut difference = single(comparison, &found[cause.root]);
    difference.consequences = groups.iter().map(consequence).collect();
    if let Some(first) = difference.consequences.first() {
        difference.summary += &format!("; then {}", first.headline);
    }
    difference
}

fn images<'a>(comparison: &Comparison<'_>, all: impl Iterator<Item = &'a Found>) -> Vec<ImageId> {
    let graph = comparison.bad.graph;
    let mut all = all.peekable();
    let first = all
        .peek()
        .filter(|found| found.kind != Kind::Variable)
        .and_then(|found| found.images.first().copied());
    let mut images: Vec<ImageId> = all.flat_map(|found| found.images.iter().copied()).collect();
    images.sort_unstable_by_key(|&image| (graph[image].rank.map_or(u32::MAX, |rank| rank.number), image));
    images.dedup();
    // It is told of one program: where it arose or, for a variable, the ranks that it reached.
    let rank = images.first().filter(|&&first| graph[first].rank.is_some());
    let name = first.or(rank.or(images.last()).copied()).map(|first| graph[first].name());
    images.retain(|&image| Some(graph[image].name()) == name);
    images
}

fn several(comparison: &Comparison<'_>, members: &[&Found]) -> Difference {
    let [first, _, ..] = members else { return single(comparison, members[0]) };
    let names = some_of(&distinct(members.iter().map(|it| brief(&it.name))), MOST_NAMES);
    let who = comparison.bad.graph.group_label(&images(comparison, members.iter().copied()));
    let who = if who.is_empty() { "helpers".to_owned() } else { who };
    let headline = match (first.kind, &first.good, &first.bad) {
        (Kind::Library, ..) => format!("{who} also loaded {names}"),
        (_, _, None) => format!("{names} missing in {who}"),
        (_, None, _) => format!("{names} added in {who}"),
        _ => format!("{names} changed in {who}"),
    };
    let parts = members.iter().map(|found| single(comparison, found)).collect();
    Difference { summary: headline.clone(), headline, parts, ..single(comparison, first) }
}

fn single(comparison: &Comparison<'_>, found: &Found) -> Difference {
    let graph = comparison.bad.graph;
    let pair = &comparison.pairs[found.at[0]];
    let mut images = images(comparison, [found].into_iter());
    images.extend(images.is_empty().then_some(pair.bad));
    let who = if found.is_whole_sentence { String::new() } else { graph.group_label(&images) };
    let line = found
        .location
        .line
        .filter(|_| found.kind == Kind::File && found.good.is_some() && found.bad.is_some());
    let line = line.map(|line| format!(" at line {line}")).unwrap_or_default();
    let varies = if found.varies && found.weight == Weight::Matters && found.kind != Kind::Exit {
        " (the first of several)"
    } else {
        ""
    };
    let headline = format!("{}{who}{}{line}{varies}", found.before, found.after);
    let hosts: BTreeSet<&str> =
        images.iter().filter_map(|&image| comparison.bad.graph.host_of(image)).collect();
    let ranks: BTreeSet<u32> = graph.rank_numbers(&images).collect();
    Difference {
        kind: found.kind,
        summary: headline.clone(),
        name: found.name.clone(),
        good: found.good.clone(),
        bad: found.bad.clone(),
        file: found.location.file.clone(),
        line: found.location.line,
        lines: found.lines.clone(),
        good_process: comparison.good.graph.process_of(pair.good).id.clone(),
        process: graph.process_of(images[0]).id.clone(),
        ranks: ranks.into_iter().collect(),
        hosts: hosts.into_iter().map(str::to_owned).collect(),
        certainty: Certainty::observed_if(!found.is_inferred),
        reason: None,
        parts: Vec::new(),
        consequences: Vec::new(),
        headline,
    }
}
