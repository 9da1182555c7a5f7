//! Which processes share a lane: those on one line of the tree, less the odd ones, host by host.

use recording::Micros;
use rustc_hash::{FxHashMap, FxHashSet};

use super::odd::{self, Oddity};
use super::{Hosts, Lane, Timeline};
use crate::graph::{Graph, ImageId};
use crate::group::{distinct, grouped};
use crate::stalls::{StartUp, Straggler};
use crate::tree::{Line, line, outline, run};
use crate::words::{duration, hosts, ranks};

const MOST_LANES: usize = 200;
/// So few hosts are told apart even if they ran the same.
const FEW_HOSTS: usize = 4;
const MOST_HOST_GROUPS: usize = 12;
/// A script's helper gets a lane if it has a fiftieth of the critical path, and this long.
const NOTABLE: Micros = 20_000;
/// In seconds. Some rank is always the last, and a busy machine makes it a little late.
const LATE: f64 = 0.25;

struct Fold {
    /// The first image of each process.
    firsts: Vec<ImageId>,
    depth: usize,
    odd: Option<Oddity>,
    is_helper: bool,
}

/// For each image in one of these runs of processes, the index of that one.
pub fn places<'a>(graph: &Graph, folds: impl Iterator<Item = &'a [ImageId]>) -> Vec<Option<usize>> {
    let mut places = vec![None; graph.edges.node_count()];
    for (index, firsts) in folds.enumerate() {
        let images = firsts.iter().flat_map(|&first| run(graph, first));
        images.for_each(|image| places[image.index()] = Some(index));
    }
    places
}

/// Gives each image without a place that of the nearest one up its launch path.
pub fn inherit(graph: &Graph, mut places: Vec<Option<usize>>) -> Vec<Option<usize>> {
    for image in graph.images() {
        places[image.index()] = places[image.index()].or_else(|| places[graph[image].parent?.index()]);
    }
    places
}

fn last(graph: &Graph, first: ImageId) -> ImageId {
    run(graph, first).last().unwrap_or(first)
}

/// The hosts and lanes, as yet without times.
pub fn lanes(graph: &Graph, start: Option<&StartUp>, unfolded: bool) -> Timeline {
    let mut critical: FxHashMap<ImageId, Micros> = FxHashMap::default();
    for leg in start.iter().flat_map(|start| &start.path) {
        *critical.entry(leg.image).or_default() += leg.to - leg.from;
    }
    let time_on_path = |first: ImageId| run(graph, first).filter_map(|image| critical.get(&image)).sum();
    let lines = outline(graph, unfolded).into_iter().filter(|line| !line.firsts.is_empty());
    let odd = odd_ones(graph, start);
    let folds = lines.flat_map(|line| split(graph, &odd, line)).collect();
    let folds = with_slow_helpers(graph, folds, &critical);
    let need = |fold: &Fold| {
        let node = &graph[last(graph, fold.firsts[0])];
        let has_failed = crate::failure::has_failed(graph, last(graph, fold.firsts[0]));
        let is_critical = fold.firsts.iter().any(|&first| time_on_path(first) > 0);
        let is_rare = fold.odd.is_some() || (node.rank.is_some() && fold.firsts.len() == 1);
        (!is_critical, !has_failed, !is_rare, node.rank.is_none() && node.role.is_none())
    };
    let needs: Vec<_> = folds.iter().map(need).collect();
    let groups = host_groups(graph, &folds, &needs, unfolded);
    let group_of: FxHashMap<Option<&str>, usize> =
        groups.iter().zip(0..).flat_map(|(hosts, at)| hosts.iter().map(move |&host| (host, at))).collect();

    let mut parts: Vec<(usize, usize, Vec<ImageId>)> = Vec::new();
    for (at, fold) in folds.iter().enumerate() {
        let group = |first: &ImageId| group_of[&graph.host_of(*first)];
        let by_host = grouped(fold.firsts.iter().copied(), group).into_iter();
        parts.extend(by_host.map(|firsts| (group(&firsts[0]), at, firsts)));
    }
    parts.sort_by_key(|&(_, at, _)| needs[at]);
    let room = if unfolded { parts.len() } else { parts.len().min(MOST_LANES) };
    let left_out = parts.drain(room..).map(|(.., firsts)| firsts.len()).sum();
    parts.sort_by_key(|&(group, at, _)| (group, at));

    let nearest = inherit(graph, places(graph, parts.iter().map(|(.., firsts)| &firsts[..])));
    let mut timeline = Timeline { left_out, ..Timeline::default() };
    for on_group in parts.chunk_by(|a, b| a.0 == b.0) {
        let names = &groups[on_group[0].0];
        for (_, at, firsts) in on_group {
            let chief = firsts.iter().rev().copied().max_by_key::<Micros, _>(|&first| time_on_path(first));
            let lane = lane(graph, &folds[*at], firsts, chief.unwrap_or(firsts[0]), &nearest);
            timeline.lanes.push(Lane { hosts: timeline.hosts.len(), ..lane });
        }
        timeline.hosts.push(Hosts { name: hosts(names.iter().flatten().copied()), count: names.len() });
    }
    timeline
}

/// What sets a process apart: a rank that is unlike the others of its launcher, or one that held
/// the start up.
fn odd_ones(graph: &Graph, start: Option<&StartUp>) -> FxHashMap<ImageId, Oddity> {
    let applications = graph.applications();
    let mut odd = FxHashMap::default();
    for peers in
        grouped(applications, |&image| (graph[image].launcher, &graph[image].job, graph[image].name()))
    {
        for (images, why) in odd::exceptions(graph, &peers) {
            odd.extend(images.into_iter().map(|image| (image, why.clone())));
        }
    }
    let hang = start.and_then(|start| start.hang.as_ref()).filter(|hang| graph[hang.image].rank.is_some());
    odd.extend(hang.map(|hang| (last(graph, hang.image), Oddity::new("the hang ends here".to_owned()))));
    if let Some(late) = start.and_then(lone_straggler) {
        let rank = graph.ranks().find(|rank| graph.process_of(rank.application).id == late.process);
        let why = Oddity::new(format!("{} late", duration(late.seconds)));
        rank.into_iter().for_each(|rank| _ = odd.entry(rank.application).or_insert(why.clone()));
    }
    odd
}

/// A straggler is late against the median rank, and may be just the last of a slow host's or of a queue.
fn lone_straggler(start: &StartUp) -> Option<&Straggler> {
    let late = start.straggler.as_ref().filter(|late| late.seconds >= LATE)?;
    let arrival = |is_wanted: bool| {
        let ranks = start.ranks.iter().filter(|it| (it.rank == late.rank) == is_wanted);
        ranks.filter_map(|it| it.first_word.or(it.execed)).fold(0.0, f64::max)
    };
    let is_at_fault = start.stalls.iter().any(|stall| stall.fault.is_some() && stall.rank == Some(late.rank));
    (is_at_fault || arrival(true) - arrival(false) >= late.seconds / 2.0).then_some(late)
}

/// The usual ones of a line first, then each kind of exception.
fn split(graph: &Graph, odd: &FxHashMap<ImageId, Oddity>, line: Line) -> Vec<Fold> {
    let why = |first: &ImageId| odd.get(&last(graph, *first));
    let fold = |firsts: Vec<ImageId>| Fold {
        odd: why(&firsts[0]).cloned(),
        firsts,
        depth: line.depth,
        is_helper: false,
    };
    let mut folds: Vec<Fold> = grouped(line.firsts, why).into_iter().map(fold).collect();
    folds.sort_by_key(|fold| fold.odd.is_some());
    folds
}

/// The tree only counts a `sleep` in a start-up file, or a daemon's fork, but the time went there.
fn with_slow_helpers(graph: &Graph, folds: Vec<Fold>, critical: &FxHashMap<ImageId, Micros>) -> Vec<Fold> {
    let own = places(graph, folds.iter().map(|fold| &fold.firsts[..]));
    let least = NOTABLE.max(critical.values().sum::<Micros>() / 50);
    let is_slow = |image: &ImageId| critical.get(image).is_some_and(|&time| time >= least);
    let slow: Vec<ImageId> = graph.images().filter(|it| own[it.index()].is_none() && is_slow(it)).collect();
    let nearest = inherit(graph, own);
    let mut taken = FxHashSet::default();
    let mut helpers: Vec<(Option<usize>, Fold)> = Vec::new();
    for image in slow.into_iter().filter(|&image| taken.insert(graph[image].process())) {
        let above = nearest[image.index()];
        let depth = above.map_or(0, |above| folds[above].depth + 1);
        helpers.push((above, Fold { firsts: vec![image], depth, odd: None, is_helper: true }));
    }
    let mut all: Vec<_> = (0..).map(Some).zip(folds).chain(helpers).collect();
    all.sort_by_key(|(place, _)| *place);
    all.into_iter().map(|(_, fold)| fold).collect()
}

/// The hosts that have processes in the same folds, in the order in which the launch came to them.
fn host_groups<'a>(
    graph: &'a Graph,
    folds: &[Fold],
    needs: &[impl Ord + Copy],
    unfolded: bool,
) -> Vec<Vec<Option<&'a str>>> {
    let on_hosts = folds
        .iter()
        .zip(0_usize..)
        .flat_map(|(fold, at)| fold.firsts.iter().map(move |&first| (graph.host_of(first), at)));
    let mut on_hosts: Vec<_> = on_hosts.collect();
    on_hosts.sort_by_key(|(_, at)| folds[*at].is_helper);
    let mut each = grouped(on_hosts, |(host, _)| *host);
    each.iter_mut().for_each(Vec::dedup);
    let stay_apart = unfolded || each.len() <= FEW_HOSTS;
    let groups = grouped(each, |of_host| {
        (stay_apart.then_some(of_host[0].0), Vec::from_iter(of_host.iter().map(|(_, at)| *at)))
    });
    let mut groups: Vec<_> = groups.into_iter().zip(0_usize..).collect();
    // The first group holds the launcher. Of the others, a host is as notable as its rarest fold.
    groups.sort_by_cached_key(|(group, order)| {
        let rarest = group[0].iter().min_by_key(|(_, at)| folds[*at].firsts.len());
        (*order > 0, rarest.map(|(_, at)| needs[*at]))
    });
    let room = if unfolded { groups.len() } else { groups.len().min(MOST_HOST_GROUPS) };
    let rest: Vec<_> = groups.drain(room..).flat_map(|(group, _)| group).collect();
    groups.sort_by_key(|(_, order)| *order);
    let groups = groups.into_iter().map(|(group, _)| group).chain((!rest.is_empty()).then_some(rest));
    groups.map(|group| group.iter().map(|of_host| of_host[0].0).collect()).collect()
}

fn lane(graph: &Graph, fold: &Fold, firsts: &[ImageId], chief: ImageId, nearest: &[Option<usize>]) -> Lane {
    let chief_first: Vec<ImageId> =
        [chief].into_iter().chain(firsts.iter().copied().filter(|&first| first != chief)).collect();
    let line = Line { depth: fold.depth, ..line(graph, &chief_first) };
    let parents = chief_first.iter().filter_map(|&first| nearest[graph[first].parent?.index()]);
    let numbers = firsts.iter().flat_map(|&first| run(graph, first)).filter_map(|image| {
        graph[image].rank.filter(|rank| rank.application == image).map(|rank| rank.number)
    });
    let mut rank_numbers: Vec<u32> = numbers.collect();
    rank_numbers.sort_unstable();
    let image = last(graph, chief);
    Lane {
        process: line.id.clone(),
        name: graph.name(image),
        count: firsts.len(),
        ranks: ranks(rank_numbers.iter().copied()),
        rank_numbers,
        hosts: 0,
        parents: distinct(parents),
        daemon: line.daemon.clone(),
        // Daemons' forks end in all sorts of ways.
        failure: line.failure.clone().filter(|_| !fold.is_helper || graph[image].role.is_none()),
        odd: fold.odd.as_ref().map(|odd| odd.why.clone()),
        odd_variables: fold.odd.iter().flat_map(|odd| odd.variables.clone()).collect(),
        is_helper: fold.is_helper,
        images: Vec::new(),
        waits: Vec::new(),
        milestones: Vec::new(),
        span: None,
        line,
        image,
    }
}
