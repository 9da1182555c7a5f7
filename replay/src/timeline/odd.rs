//! Finds the few processes that lack what nearly all of their like have.

use recording::{Bytes, Event, Limit, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Graph, ImageId};
use crate::group::{distinct, grouped};
use crate::variables::is_routine;
use crate::words::{shortened, some_of, text};

/// What fewer than this many quarters of a group have is no rule.
const QUARTERS: usize = 3;
/// What nearly all have, some of the first few have.
const SAMPLES: usize = 16;
/// With more kinds of exception than this, the least rare are told as one.
const MOST_KINDS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Trait<'a> {
    Entry(&'a Bytes),
    Arguments(&'a [Bytes]),
    Program(&'a Bytes),
    Library(&'a Bytes, Option<&'a str>),
    Limit(&'a str, Option<u64>),
    Folder(&'a Bytes),
}

impl Trait<'_> {
    /// None for what differs from rank to rank for good reasons.
    fn name(self) -> Option<String> {
        Some(match self {
            Self::Entry(entry) => {
                let name = Variable::parse(entry)?.name;
                (!is_routine(name) && !launchers::is_owned(name)).then(|| shortened(&text(name), 40))?
            }
            Self::Arguments(_) => "its arguments".to_owned(),
            Self::Program(_) => "its program's path".to_owned(),
            Self::Library(path, _) => shortened(&text(recording::file_name(path)), 40),
            Self::Limit(name, _) => format!("its {name} limit"),
            Self::Folder(_) => "its working directory".to_owned(),
        })
    }
}

fn traits(graph: &Graph, image: ImageId) -> Vec<Trait<'_>> {
    let node = &graph[image];
    let mut all = vec![Trait::Arguments(&node.program.argv), Trait::Program(&node.program.path)];
    all.extend(node.environment.iter().flat_map(|environment| environment.entries()).map(Trait::Entry));
    for event in graph.events(image) {
        match event {
            Event::Loaded { files } => {
                all.extend(files.iter().map(|file| Trait::Library(&file.path, file.build_id.as_deref())))
            }
            Event::State(state) => {
                let limits = state.limits.iter().flatten();
                all.extend(limits.map(|Limit { name, soft, .. }| Trait::Limit(name, *soft)));
                all.extend(state.cwd.iter().map(Trait::Folder));
            }
            _ => {}
        }
    }
    all
}

/// Whether the recording would show it: libraries, for one, are not read for every rank.
fn is_comparable(rule: Trait<'_>, known: &[Trait<'_>]) -> bool {
    known.iter().any(|other| match (rule, *other) {
        (Trait::Library(path, id), Trait::Library(other, other_id)) => {
            recording::file_name(path) == recording::file_name(other)
                && (path != other || id.is_some() == other_id.is_some())
        }
        (Trait::Limit(name, _), Trait::Limit(other, _)) => name == other,
        (rule, other) => std::mem::discriminant(&rule) == std::mem::discriminant(&other),
    })
}

/// What sets a process apart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Oddity {
    pub why: String,
    /// Those that it lacks, or has with another value.
    pub variables: Vec<Bytes>,
}

impl Oddity {
    pub fn new(why: String) -> Self {
        Self { why, variables: Vec::new() }
    }
}

/// The exceptions among these images, with what sets each kind apart.
pub fn exceptions(graph: &Graph, images: &[ImageId]) -> Vec<(Vec<ImageId>, Oddity)> {
    if images.len() <= QUARTERS {
        return Vec::new();
    }
    let sample = images.iter().step_by(images.len().div_ceil(SAMPLES)).flat_map(|&it| traits(graph, it));
    let rules: Vec<(Trait<'_>, String)> =
        distinct(sample).into_iter().filter_map(|rule| Some((rule, rule.name()?))).collect();
    let numbers: FxHashMap<Trait<'_>, usize> = rules.iter().map(|(rule, _)| *rule).zip(0..).collect();
    // For each rule: how many have it, and the last of them.
    let mut holders = vec![(0, usize::MAX); rules.len()];
    for (index, &image) in images.iter().enumerate() {
        for number in traits(graph, image).iter().filter_map(|it| numbers.get(it)) {
            let (count, last) = holders[*number];
            holders[*number] = (count + usize::from(last != index), index);
        }
    }
    let is_broken = |count: usize| count < images.len() && 4 * count >= QUARTERS * images.len();
    let broken: Vec<usize> = (0..rules.len()).filter(|&number| is_broken(holders[number].0)).collect();
    if broken.is_empty() {
        return Vec::new();
    }
    let lacked = |&image: &ImageId| {
        let known = traits(graph, image);
        let has: FxHashSet<&Trait<'_>> = known.iter().collect();
        let is_lacked = |rule: Trait<'_>| !has.contains(&rule) && is_comparable(rule, &known);
        Vec::from_iter(broken.iter().copied().filter(|&number| is_lacked(rules[number].0)))
    };
    let odd = images.iter().map(lacked).zip(images.iter().copied()).filter(|(lacked, _)| !lacked.is_empty());
    let mut kinds = grouped(odd, |(lacked, _)| lacked.clone());
    kinds.sort_by_key(Vec::len);
    let rest: Vec<ImageId> = kinds.drain(MOST_KINDS.min(kinds.len())..).flatten().map(|it| it.1).collect();
    let told = kinds.into_iter().map(|kind| {
        let names: Vec<&String> = kind[0].0.iter().map(|&number| &rules[number].1).collect();
        let variables = kind[0].0.iter().filter_map(|&number| match rules[number].0 {
            Trait::Entry(entry) => Some(Variable::parse(entry)?.name.into()),
            _ => None,
        });
        let why = format!("differs in {}", some_of(&names, 3));
        (kind.iter().map(|it| it.1).collect(), Oddity { why, variables: variables.collect() })
    });
    told.chain((!rest.is_empty()).then(|| (rest, Oddity::new("differs in other ways".to_owned())))).collect()
}
