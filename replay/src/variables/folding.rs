//! Folds the changes of ranks that came the same way, and leaves the odd one out visible.

use std::collections::BTreeMap;

use recording::Bytes;
use rustc_hash::FxHashSet;

use super::difference::by_name;

use super::{Change, History, Stage};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::variables::value_of;

/// With more different values than this, each rank is taken to have its own.
const MOST_VARIANTS: usize = 3;

/// The changes between one program and the next.
pub struct Step {
    /// Who made them. At a hop, the client and the daemon.
    pub actor: String,
    pub next: String,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// Its index in [`History::changes`].
    pub change: usize,
    /// How many different values it stands for.
    pub values: usize,
    /// Who got this value, where others in the step got another.
    pub only: Option<String>,
}

/// What the programs at the ends of the paths had.
pub struct Arrived {
    pub name: Bytes,
    pub who: String,
    pub value: Option<Bytes>,
    pub values: usize,
    pub was_asked: bool,
}

/// Variables that were the same on both sides of a hop.
pub struct Crossing {
    /// The client and the daemon.
    pub actor: String,
    pub names: Vec<Bytes>,
    /// How many of [`History::changes`] come before it.
    pub after: usize,
}

/// Who gave these images their environments.
fn actor(graph: &Graph, images: &[ImageId], has_client: bool, is_hop: bool) -> Option<String> {
    let mut clients: Vec<ImageId> = images.iter().filter_map(|&image| graph[image].heir_of).collect();
    clients.dedup();
    let client = (has_client && !clients.is_empty()).then(|| graph.group_label(&clients));
    let daemon = graph[images[0]].kernel_parent.filter(|_| is_hop);
    let daemon = daemon.map(|daemon| graph.name(daemon) + &graph.on_hosts(images));
    client.into_iter().chain(daemon).reduce(|client, daemon| format!("{client} ⇒ {daemon}"))
}

/// `hops` are images that requests started, each with the number of changes before it.
pub(super) fn crossings(graph: &Graph, changes: &[Change], hops: Vec<(ImageId, usize)>) -> Vec<Crossing> {
    let changed: FxHashSet<_> = changes.iter().map(|it| (graph[it.image].history, &it.name[..])).collect();
    let told: FxHashSet<&[u8]> = changes.iter().map(|it| &it.name[..]).collect();
    let crossing = |alike: Vec<(ImageId, usize)>| {
        let (first, after) = (&graph[alike[0].0], alike[0].1);
        let before = by_name(graph[first.heir_of?].environment.as_ref()?);
        let same = first.environment.as_ref()?.variables().filter(|it| {
            told.contains(it.name)
                && !it.cut
                && before.get(it.name) == Some(it)
                && !changed.contains(&(first.history, it.name))
        });
        let images: Vec<ImageId> = alike.iter().map(|&(image, _)| image).collect();
        Some(Crossing {
            actor: actor(graph, &images, true, true)?,
            names: same.map(|it| it.name.into()).collect(),
            after,
        })
    };
    grouped(hops, |&(image, _)| graph[image].history).into_iter().filter_map(crossing).collect()
}

pub(super) fn steps(graph: &Graph, changes: &[Change]) -> Vec<Step> {
    let reached = |indices: &[usize]| {
        let mut images: Vec<ImageId> = indices.iter().map(|&index| changes[index].image).collect();
        images.dedup();
        let twins = FxHashSet::from_iter(indices.iter().flat_map(|&index| &changes[index].twins).copied());
        if !twins.is_empty() {
            images.extend(twins);
            images.sort_by_cached_key(|&image| graph.position(image));
            images.dedup();
        }
        images
    };
    let step = |indices: Vec<usize>| {
        let mut rows = Vec::new();
        for alike in grouped(indices.iter().copied(), |&index| (&changes[index].name, changes[index].action))
        {
            let variants = grouped(alike, |&index| (&changes[index].new, &changes[index].origin.location));
            match variants.len() {
                2..=MOST_VARIANTS if !launchers::is_owned(&changes[variants[0][0]].name) => {
                    let only = |variant: &[usize]| Some(graph.group_label(&reached(variant)));
                    rows.extend(variants.iter().map(|variant| Row {
                        change: variant[0],
                        values: 1,
                        only: only(variant),
                    }));
                }
                values => rows.push(Row { change: variants[0][0], values, only: None }),
            }
        }
        rows.sort_by_key(|row| (changes[row.change].action, changes[row.change].origin.location.line));
        let images = reached(&indices);
        let is_hop =
            !matches!(changes[indices[0]].origin.stage, Stage::Start | Stage::Shell | Stage::Program);
        let is_last = changes[indices[0]].is_last;
        let actor = actor(graph, &images, !is_last, is_hop);
        let next = graph.group_label(&images);
        Step {
            actor: actor.unwrap_or_else(|| next.clone()),
            next: if is_last { "its end".to_owned() } else { next },
            rows,
        }
    };
    grouped(0..changes.len(), |&index| (graph[changes[index].image].history, changes[index].is_last))
        .into_iter()
        .map(step)
        .collect()
}

pub(super) fn arrivals(graph: &Graph, history: &History) -> Vec<Arrived> {
    let mut ends = graph.workers();
    ends.extend(
        crate::failure::failures(graph)
            .into_iter()
            .filter(|&it| graph[it].role.is_none() && graph[it].rank.is_none()),
    );
    let for_all: FxHashSet<ImageId> = ends.iter().copied().collect();
    ends.extend(history.asked.iter().map(|asked| asked.image));
    ends.sort_unstable();
    ends.dedup();
    let asked: FxHashSet<_> = history.asked.iter().map(|asked| (asked.image, &asked.name)).collect();
    let names = history
        .changes
        .iter()
        .map(|change| &change.name)
        .chain(history.asked.iter().map(|asked| &asked.name));
    let mut found: BTreeMap<&Bytes, Vec<_>> = names.map(|name| (name, Vec::new())).collect();
    for end in ends {
        let Some(known) = graph[end]
            .last_environment
            .as_ref()
            .or(graph[end].environment.as_ref())
            .filter(|known| known.has_all_names())
            .map(by_name)
        else {
            continue;
        };
        let is_told = |name| for_all.contains(&end) || asked.contains(&(end, name));
        found
            .iter_mut()
            .filter(|(name, _)| is_told(**name))
            .for_each(|(name, found)| found.push((end, known.get(&name[..]).copied())));
    }
    let mut arrived = Vec::new();
    for (name, found) in found {
        for alike in grouped(found, |(end, variable)| (graph[*end].name(), variable.is_some())) {
            let variants =
                grouped(alike.iter().copied(), |(_, variable)| variable.map(|variable| variable.value));
            let (groups, values) =
                if variants.len() > MOST_VARIANTS { (vec![alike], variants.len()) } else { (variants, 1) };
            arrived.extend(groups.into_iter().map(|group| Arrived {
                name: name.clone(),
                who: graph.group_label(&group.iter().map(|&(end, _)| end).collect::<Vec<_>>()),
                value: group[0].1.map(value_of),
                values,
                was_asked: group.iter().any(|&(end, _)| asked.contains(&(end, name))),
            }));
        }
    }
    arrived
}
