//! The comparisons: one file for each thing that shapes a run.

mod arguments;
mod branches;
mod files;
mod network;
mod outcome;
mod placement;
mod programs;
mod state;
mod time;
mod variables;

use std::cell::RefCell;
use std::rc::Rc;

use launchers::Role;
use recording::ShellInput;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::branches::CUT_SHORT;
pub use self::files::is_resolvers;
use super::Side;
use super::align::{Alignment, Pair, align};
use super::found::{Findings, Found};
use super::noise::scripts::Taints;
use super::noise::{Context, Noise};
use crate::graph::ImageId;
use crate::source::script_pieces;

/// Why a difference that comes of running on other hosts, or as another rank, does not matter.
const PLACE: &str = "where ranks ran";
const HELPERS: &str = "scripts' helpers";

pub struct Comparison<'a> {
    pub good: &'a Side<'a>,
    pub bad: &'a Side<'a>,
    pub pairs: Vec<Pair>,
    missing: Vec<ImageId>,
    extra: Vec<ImageId>,
    noise: Noise,
    starts: time::Starts,
    /// The ranks ran on other hosts, or other ranks on the same ones.
    is_relocated: bool,
    /// By the texts that a shell read, which many shells share.
    taints: RefCell<FxHashMap<Vec<*const u8>, Rc<Taints>>>,
    taints_of_pairs: RefCell<FxHashMap<usize, Rc<Taints>>>,
}

impl<'a> Comparison<'a> {
    pub fn of(good: &'a Side<'a>, bad: &'a Side<'a>) -> Self {
        // Finding these takes much memory for a while, so it comes before all that stays.
        let starts = time::Starts::of(good, bad);
        let Alignment { pairs, missing, extra } = align(good, bad);
        let noise = Noise::of(good, bad, &pairs);
        let places = |side: &Side<'a>| -> FxHashSet<_> {
            let ranks = side.images().filter(|&image| side.is_rank(image));
            ranks.map(|rank| (side.first_rank(rank), side.graph.host_of(rank))).collect()
        };
        let is_relocated = noise.has_moved() || places(good) != places(bad);
        let (taints, taints_of_pairs) = Default::default();
        Self { good, bad, pairs, missing, extra, noise, starts, is_relocated, taints, taints_of_pairs }
    }

    pub fn run(&self) -> Vec<Found> {
        let mut findings = Findings::default();
        // Variables come first, since they show most of what launchers and scripts made up.
        variables::compare(self, &mut findings);
        arguments::compare(self, &mut findings);
        files::compare(self, &mut findings);
        programs::compare(self, &mut findings);
        state::compare(self, &mut findings);
        branches::compare(self, &mut findings);
        placement::compare(self, &mut findings);
        network::compare(self, &mut findings);
        outcome::compare(self, &mut findings);
        time::compare(self, &mut findings);
        findings.all
    }

    pub fn each(&self) -> impl Iterator<Item = (usize, &Pair)> {
        self.pairs.iter().enumerate()
    }

    /// This pair, then those above it.
    pub fn ancestry(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |&at| self.pairs[at].up)
    }

    pub fn leads_to(&self, above: usize, at: usize) -> bool {
        (above..self.pairs[above].end).contains(&at)
    }

    pub fn is_work(&self, pair: &Pair) -> bool {
        self.good.is_work(pair.good) || self.bad.is_work(pair.bad)
    }

    /// Whether both come from logs, or both from the tracer. The two see different things.
    fn is_seen_alike(&self, pair: &Pair) -> bool {
        self.good.is_log(pair.good) == self.bad.is_log(pair.bad)
    }

    fn is_elsewhere(&self, pair: &Pair) -> bool {
        pair.is_stand_in || self.good.graph.host_of(pair.good) != self.bad.graph.host_of(pair.bad)
    }

    /// Whether a launcher, a proxy or a daemon started it, and not a script or the user.
    fn is_derived(&self, pair: &Pair) -> bool {
        let is_by_machinery = |side: &Side<'_>, image: ImageId| {
            let parent = side.graph[image].parent.map(|parent| &side.graph[parent]);
            let role =
                parent.filter(|parent| parent.program.shell().is_none()).and_then(|parent| parent.role);
            side.has_arrived(image) || matches!(role, Some(Role::Launcher | Role::Proxy | Role::Submitter))
        };
        pair.up.is_some() && (is_by_machinery(self.good, pair.good) || is_by_machinery(self.bad, pair.bad))
    }

    fn context(&self, pair: &Pair) -> Context {
        let key = |side: &Side<'a>, image| &side.graph.input_of(image).header.key_id;
        Context {
            is_inherited: pair.up.is_none() && self.bad.graph[pair.bad].parent.is_none(),
            is_in_job: self.bad.graph[pair.bad].job.is_some(),
            is_elsewhere: self.is_elsewhere(pair),
            masks_compare: key(self.good, pair.good) == key(self.bad, pair.bad),
            ..Context::default()
        }
    }

    /// What the shell above this pair builds from chance.
    fn taints_above(&self, pair: &Pair) -> Rc<Taints> {
        let graph = self.bad.graph;
        // `env` and its kin only pass on what the shell wrote on their command line.
        let above = pair.up.into_iter().flat_map(|up| self.ancestry(up)).take(3);
        let Some(up) = { above }.find(|&up| graph[self.pairs[up].bad].program.shell().is_some()) else {
            return Rc::default();
        };
        let read = || {
            let shell = self.pairs[up].bad;
            let command = match graph[shell].program.shell_input() {
                ShellInput::Command(command) if command.iter().any(|byte| b"$`".contains(byte)) => {
                    graph[shell].program.argv.iter().find(|word| **word == command)
                }
                _ => None,
            };
            let scripts = script_pieces(graph, shell).map(|(.., text)| text);
            let texts: Vec<_> = scripts.chain(command).collect();
            let scan = || {
                let mut taints = Taints::default();
                texts.iter().for_each(|text| taints.read(text));
                Rc::new(taints)
            };
            self.taints
                .borrow_mut()
                .entry(texts.iter().map(|text| text.as_ptr()).collect())
                .or_insert_with(scan)
                .clone()
        };
        self.taints_of_pairs.borrow_mut().entry(up).or_insert_with(read).clone()
    }

    /// The pieces that only the good side has, and only the bad one.
    fn changes(
        &self,
        good: &[&[u8]],
        bad: &[&[u8]],
        context: Context,
    ) -> (Vec<recording::Bytes>, Vec<recording::Bytes>) {
        let (mut gone, mut came) = (Vec::new(), Vec::new());
        for hunk in self.noise.hunks(good, bad, context) {
            gone.extend(good[hunk.gone].iter().map(|&piece| piece.into()));
            came.extend(bad[hunk.came].iter().map(|&piece| piece.into()));
        }
        (gone, came)
    }
}
