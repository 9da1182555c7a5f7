//! Differences as the comparisons find them, folded over ranks and hosts as they come.

use std::hash::{BuildHasher, Hash};

use recording::Bytes;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::align::shape;
use super::{Kind, Line};
use crate::graph::ImageId;
use crate::source::Location;
use crate::words::{shortened, text};

const LONGEST_VALUE: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Weight {
    Matters,
    /// Healthy runs may differ so too. It is told only beneath a cause.
    Follows(&'static str),
    /// Chance, as far as can be told. It is told only if nothing else explains a failure.
    Suspect(&'static str),
    Noise(&'static str),
    NotComparable,
}

pub struct Found {
    pub kind: Kind,
    pub weight: Weight,
    pub name: Bytes,
    /// The words before and after the processes that it is told of.
    pub before: String,
    pub after: String,
    /// `after` names its own subject.
    pub is_whole_sentence: bool,
    pub good: Option<Bytes>,
    pub bad: Option<Bytes>,
    /// The words, elements or lines that only the good side has, and only the bad one.
    pub gone: Vec<Bytes>,
    pub came: Vec<Bytes>,
    pub location: Location,
    pub lines: Vec<Line>,
    /// A launcher or a daemon worked it out from what it was given.
    pub is_derived: bool,
    pub is_inferred: bool,
    /// It is, or came about in, a step that only one side has on the way to its pair.
    pub is_detour: bool,
    /// The pairs at which it arose.
    pub at: Vec<usize>,
    /// The bad side's images that it is told of.
    pub images: Vec<ImageId>,
    /// Some of those have other numbers in it than the first.
    pub varies: bool,
}

impl Found {
    /// `after` completes a sentence that begins with the process.
    pub fn new(kind: Kind, name: impl AsRef<[u8]>, after: String) -> Self {
        Self {
            kind,
            weight: Weight::Matters,
            name: name.as_ref().into(),
            before: String::new(),
            after: format!(" {after}"),
            is_whole_sentence: false,
            good: None,
            bad: None,
            gone: Vec::new(),
            came: Vec::new(),
            location: Location::default(),
            lines: Vec::new(),
            is_derived: false,
            is_inferred: false,
            is_detour: false,
            at: Vec::new(),
            images: Vec::new(),
            varies: false,
        }
    }

    pub fn sentence(kind: Kind, name: impl AsRef<[u8]>, sentence: String) -> Self {
        Self { after: sentence, is_whole_sentence: true, ..Self::new(kind, name, String::new()) }
    }

    pub fn values(self, good: Option<impl AsRef<[u8]>>, bad: Option<impl AsRef<[u8]>>) -> Self {
        let (good, bad) = (good.map(|it| it.as_ref().into()), bad.map(|it| it.as_ref().into()));
        Self { gone: Vec::from_iter(good.clone()), came: Vec::from_iter(bad.clone()), good, bad, ..self }
    }

    pub fn between(self, good: impl AsRef<[u8]>, bad: impl AsRef<[u8]>) -> Self {
        self.values(Some(good), Some(bad))
    }

    /// Whether it is what its process did, rather than what it was given.
    pub fn is_own_doing(&self) -> bool {
        match self.kind {
            Kind::Step => !self.is_detour,
            Kind::Command => self.bad.is_none(),
            kind => matches!(kind, Kind::RankCount | Kind::Placement),
        }
    }

    pub fn weighing(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }
}

/// A traced value, short enough for a sentence.
pub fn brief(value: &[u8]) -> String {
    shortened(&text(&value[..value.len().min(4 * LONGEST_VALUE + 4)]), LONGEST_VALUE)
}

#[derive(Default)]
pub struct Findings {
    pub all: Vec<Found>,
    places: FxHashMap<u64, usize>,
}

impl Findings {
    /// Those that read alike, numbers aside, are one.
    pub fn add(&mut self, at: usize, image: ImageId, found: Found) -> usize {
        let key = (found.kind, found.weight, shape(&found.name), shape(found.after.as_bytes()));
        let after = found.after.clone();
        let index = self.add_once(key, at, || found);
        self.all[index].varies |= self.all[index].after != after;
        self.all[index].images.push(image);
        index
    }

    /// Builds it only if nothing has this key yet.
    pub fn add_once(&mut self, key: impl Hash, at: usize, build: impl FnOnce() -> Found) -> usize {
        let index = *self.places.entry(FxBuildHasher.hash_one(key)).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(build());
        }
        self.all[index].at.push(at);
        index
    }
}
