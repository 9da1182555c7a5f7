//! The answer of `env` and `why`.

use launchers::Role;
use recording::Bytes;
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::folding::{self, Arrived, Crossing, Step};
use super::{Action, Difference, ListChange, Origin, Origins, Stage, differences, last_differences};
use crate::arguments::{self, ArgumentChange};
use crate::blind_spots::{self, BlindSpot};
use crate::graph::{Graph, ImageId};
use crate::source::Location;
use crate::variables::value_of;
use crate::{Certainty, failure};

#[derive(Default, Serialize, JsonSchema)]
pub struct History {
    /// In launch order.
    pub changes: Vec<Change>,
    /// For `why`: who called `getenv` for the variable.
    pub asked: Vec<Asked>,
    /// For `env`: where a command's words changed on the way to another host.
    pub arguments: Vec<ArgumentChange>,
    pub blind_spots: Vec<BlindSpot>,
    /// The changes again, with ranks folded.
    #[serde(skip)]
    pub steps: Vec<Step>,
    #[serde(skip)]
    pub arrived: Vec<Arrived>,
    #[serde(skip)]
    pub crossings: Vec<Crossing>,
}

#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub name: Bytes,
    pub action: Action,
    /// The process that made the change; at a hop, the client.
    pub process: String,
    /// The first process that got the result.
    pub next: String,
    pub old: Option<Bytes>,
    pub new: Option<Bytes>,
    #[serde(flatten)]
    pub origin: Origin,
    pub certainty: Certainty,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<ListChange>,
    /// True for a removal that is undone for every rank, and for a change that undoes one.
    pub restored: bool,
    /// The first image that got the result.
    #[serde(skip)]
    pub image: ImageId,
    /// Abridged ranks on its host that got the same, and so have no change of their own.
    #[serde(skip)]
    pub twins: Vec<ImageId>,
    /// `image` is a shell that made the change itself, and then failed.
    #[serde(skip)]
    pub is_last: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Asked {
    pub name: Bytes,
    pub process: String,
    pub found: bool,
    #[serde(skip)]
    pub image: ImageId,
}

impl History {
    /// Of every variable.
    pub fn all(graph: &Graph) -> Self {
        Self { arguments: arguments::changes(graph), ..Self::of_changes(graph, &|_| true) }
    }

    /// Of the variables that `is_wanted` picks, with who asked for them and what arrived.
    pub fn of(graph: &Graph, is_wanted: &dyn Fn(&[u8]) -> bool) -> Self {
        let mut asked = Vec::new();
        for image in graph.images() {
            let wanted = graph.questions(image).filter(|(name, _)| is_wanted(name));
            asked.extend(wanted.map(|(name, found)| Asked {
                name: name.clone(),
                process: graph.process_of(image).id.clone(),
                found,
                image,
            }));
        }
        let mut history = Self { asked, ..Self::of_changes(graph, is_wanted) };
        history.arrived = folding::arrivals(graph, &history);
        history
    }

    /// What one image got, against the step before it, wherever it is in the launch.
    pub fn of_step(graph: &Graph, image: ImageId) -> Vec<Change> {
        let mut log = Log::new(graph);
        log.add(actor(graph, image), image, differences(graph, image));
        log.changes
    }

    fn of_changes(graph: &Graph, is_wanted: &dyn Fn(&[u8]) -> bool) -> Self {
        let mut matters = vec![false; graph.edges.node_count()];
        let failures = failure::failures(graph);
        for end in ends(graph).into_iter().chain(failures.iter().copied()) {
            for image in graph.ancestry(end) {
                if std::mem::replace(&mut matters[image.index()], true) {
                    break;
                }
            }
        }
        let (mut log, mut hops) = (Log::new(graph), Vec::new());
        // A daemon's own environment goes to no job.
        for image in
            graph.images().filter(|&image| matters[image.index()] && graph[image].role != Some(Role::Daemon))
        {
            let mut differences = differences(graph, image);
            differences.retain(|difference| is_wanted(difference.name));
            hops.extend(graph.hop(image).map(|_| (image, log.changes.len())));
            log.add(actor(graph, image), image, differences);
        }
        for shell in failures {
            let mut differences = last_differences(graph, shell);
            differences
                .retain(|difference| is_wanted(difference.name) && !super::is_routine(difference.name));
            log.add(Some(shell), shell, differences);
        }
        for (index, (ranks, restored)) in log.restorations {
            log.changes[index].restored = restored.is_some_and(|restored| restored >= ranks);
        }
        let steps = folding::steps(graph, &log.changes);
        let crossings = folding::crossings(graph, &log.changes, hops);
        Self {
            changes: log.changes,
            blind_spots: blind_spots::find(graph),
            steps,
            crossings,
            ..Self::default()
        }
    }
}

/// Who gave this image its environment.
fn actor(graph: &Graph, image: ImageId) -> Option<ImageId> {
    graph[image].heir_of.or(graph[image].kernel_parent.filter(|_| graph[image].started_by.is_some()))
}

/// The images whose paths are worth telling. Where there are ranks, scripts' helpers are not.
fn ends(graph: &Graph) -> Vec<ImageId> {
    let mut ends: Vec<ImageId> = graph.applications().collect();
    if ends.is_empty() {
        // What a daemon or a helper such as Lmod runs for itself is no part of the job.
        let mut is_aside = vec![false; graph.edges.node_count()];
        for image in graph.images().filter(|&image| graph[image].started_by.is_none()) {
            is_aside[image.index()] = graph[image].parent.is_some_and(|parent| {
                let is_helpers_child =
                    graph[parent].is_utility() && graph[parent].process() != graph[image].process();
                is_aside[parent.index()] || is_helpers_child || graph[parent].role == Some(Role::Daemon)
            });
        }
        return graph.images().filter(|image| !is_aside[image.index()]).collect();
    }
    // A script's last command may be the work, even if it looks like a helper.
    let scripts = ends.iter().filter(|&&end| graph[end].program.shell().is_some());
    let last_commands: Vec<ImageId> =
        scripts.filter_map(|&script| graph[script].children.last().copied()).collect();
    ends.extend(last_commands);
    ends.extend(graph.unanswered.iter().map(|&(client, _)| client));
    let started =
        graph.images().filter(|&image| graph[image].started_by.is_some() && graph[image].role.is_none());
    ends.extend(started.map(|image| graph.application(image)));

    ends
}

struct Log<'a> {
    graph: &'a Graph,
    origins: Origins<'a>,
    changes: Vec<Change>,
    /// A shell's change shows in each command that it runs afterwards, but happened once.
    /// By shell: the differences that its latest command showed, with their changes.
    latest: FxHashMap<ImageId, FxHashMap<&'a [u8], (Difference<'a>, usize)>>,
    /// By recording, history and name: the latest change that a twin may have got too.
    models: FxHashMap<(usize, u64, &'a [u8]), (Difference<'a>, usize)>,
    /// By name, with the first image that lacked it.
    removals: FxHashMap<&'a [u8], Vec<(ImageId, usize)>>,
    /// For each removal: how many ranks it hit, and how many of them got the variable back.
    restorations: FxHashMap<usize, (usize, Option<usize>)>,
    ranks: Vec<ImageId>,
}

impl<'a> Log<'a> {
    fn new(graph: &'a Graph) -> Self {
        let (changes, latest, models, removals, restorations) = Default::default();
        let ranks = graph.ranks().map(|rank| rank.start).collect();
        Self { graph, origins: Origins::new(graph), changes, latest, models, removals, restorations, ranks }
    }

    fn ranks_below(&self, image: ImageId) -> usize {
        let first =
            self.ranks.partition_point(|&rank| self.graph.position(rank) < self.graph.position(image));
        self.ranks[first..].partition_point(|&rank| self.graph.leads_to(image, rank))
    }

    /// A shell that failed is the actor of its own last changes.
    fn add(&mut self, actor: Option<ImageId>, image: ImageId, mut differences: Vec<Difference<'a>>) {
        let (graph, is_last) = (self.graph, actor == Some(image));
        let actor = actor.unwrap_or(image);
        let earlier = self.latest.remove(&actor).unwrap_or_default();
        let known = |difference: &Difference<'a>| {
            earlier.get(difference.name).filter(|(known, _)| known == difference).map(|&(_, index)| index)
        };
        // An earlier command may have had the same difference by another line, as in `(unset X; ls)`.
        let needs_own_line = is_last
            || graph[actor].children.last() == Some(&image)
            || graph.application(actor) == graph.application(image)
            || graph[image].role.is_some()
            || failure::has_failed(graph, image);
        let process = graph.process_of(image);
        let place = |difference: &Difference<'a>| (process.input, graph[image].history, difference.name);
        differences.retain(|difference| {
            let mut index = known(difference).filter(|_| !needs_own_line);
            if index.is_none() && process.is_abridged && !is_last {
                index = self.models.get(&place(difference)).filter(|it| it.0 == *difference).map(|it| it.1);
                index.inspect(|&index| self.changes[index].twins.push(image));
            }
            index.inspect(|&index| self.note(index, actor, image, difference)).is_none()
        });
        let origins =
            if is_last { Origins::of_last } else { Origins::of }(&mut self.origins, image, &differences);
        for (difference, origin) in differences.iter().zip(origins) {
            let is_news = |index: usize| {
                origin.location != Location::default()
                    && origin.location != self.changes[index].origin.location
            };
            if let Some(index) = known(difference).filter(|&index| !is_news(index)) {
                self.note(index, actor, image, difference);
                continue;
            }
            self.changes.push(Change {
                name: difference.name.into(),
                action: difference.action(),
                process: graph.process_of(actor).id.clone(),
                next: graph.process_of(image).id.clone(),
                old: difference.old.map(value_of),
                new: difference.new.map(value_of),
                certainty: Certainty::observed_if(origin.is_observed),
                origin,
                list: difference.list(),
                restored: false,
                image,
                twins: Vec::new(),
                is_last,
            });
            if graph[image].rank.is_some() && !is_last {
                self.models.insert(place(difference), (*difference, self.changes.len() - 1));
            }
            self.note(self.changes.len() - 1, actor, image, difference);
        }
    }

    /// Takes note that this change reached `image`.
    fn note(&mut self, index: usize, actor: ImageId, image: ImageId, difference: &Difference<'a>) {
        if self.changes[index].origin.stage == Stage::Shell {
            self.latest.entry(actor).or_default().insert(difference.name, (*difference, index));
        }
        self.match_with_removal(index, image, difference);
    }

    fn match_with_removal(&mut self, index: usize, image: ImageId, difference: &Difference<'a>) {
        if difference.action() == Action::Changed
            || (difference.old.is_none() && !self.removals.contains_key(difference.name))
        {
            return;
        }
        let ranks = self.ranks_below(image);
        let removals = self.removals.entry(difference.name).or_default();
        while removals.pop_if(|(at, _)| !self.graph.leads_to(*at, image)).is_some() {}
        match (difference.action(), removals.last()) {
            (Action::Removed, _) => {
                removals.push((image, index));
                self.restorations.entry(index).or_default().0 += ranks;
            }
            (Action::Set, Some(&(_, removal))) if self.changes[removal].old == self.changes[index].new => {
                *self.restorations.entry(removal).or_default().1.get_or_insert(0) += ranks;
                self.changes[index].restored = true;
            }
            _ => {}
        }
    }
}
