//! A program's environment, and its stored form: a change to an earlier one.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::Bytes;

/// Linux passes at most 6 MiB of arguments and variables, at 9 bytes or more for each.
const MOST_ENTRIES: usize = 1 << 20;

const MOST_REPLACEMENTS: usize = 16;

/// The entries given to a program, in order, with duplicates and entries that lack `=`.
#[derive(Clone, Default)]
pub struct Environment {
    shared: Arc<[Bytes]>,
    own: Option<Arc<Replacements>>,
}

/// The few entries in which a rank's environment differs from another's, by their places.
struct Replacements {
    /// A bit for each place, modulo 64, so that most places need no search.
    places: u64,
    entries: Box<[(usize, Bytes)]>,
}

/// One `NAME=value` entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// Only the beginning of the value is known.
    pub cut: bool,
}

/// One step in building an environment from its base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Edit {
    Entry(Bytes),
    /// A run of the base's entries: where it starts, and how many.
    Copy(usize, usize),
}

/// The derived code would copy each edit, and word an error for each variant that does not fit.
impl<'de> Deserialize<'de> for Edit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = Edit;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string, or a start and a count")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Edit, E> {
                Bytes::deserialize(de::value::StrDeserializer::new(text)).map(Edit::Entry)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, pair: A) -> Result<Edit, A::Error> {
                let (start, count) = Deserialize::deserialize(de::value::SeqAccessDeserializer::new(pair))?;
                Ok(Edit::Copy(start, count))
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl<'a> Variable<'a> {
    pub fn parse(entry: &'a Bytes) -> Option<Self> {
        let equals = memchr::memchr(b'=', entry)?;
        Some(Self { name: &entry[..equals], value: &entry[equals + 1..], cut: entry.is_cut() })
    }
}

impl Environment {
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Bytes> + ExactSizeIterator {
        self.shared.iter().enumerate().map(|(place, shared)| self.replacement(place).unwrap_or(shared))
    }

    pub fn entry(&self, place: usize) -> Option<&Bytes> {
        self.replacement(place).or(self.shared.get(place))
    }

    #[inline]
    fn replacement(&self, place: usize) -> Option<&Bytes> {
        let own = self.own.as_ref().filter(|own| own.places >> (place % 64) & 1 == 1)?;
        own.entries.iter().find(|(at, _)| *at == place).map(|(_, entry)| entry)
    }

    /// The same for an environment and its clones, as long as one of them lives.
    pub fn identity(&self) -> usize {
        self.own.as_ref().map_or(self.shared.as_ptr().addr(), |own| Arc::as_ptr(own).addr())
    }

    pub fn is_copy_of(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// An equal environment that shares the model's memory; none unless the two are nearly the same.
    pub(crate) fn sharing(&self, model: &Self) -> Option<Self> {
        let differing =
            self.entries().enumerate().filter(|&(place, entry)| model.shared.get(place) != Some(entry));
        let entries: Box<[_]> =
            differing.take(MOST_REPLACEMENTS + 1).map(|(place, entry)| (place, entry.clone())).collect();
        let places = entries.iter().fold(0, |places, (place, _)| places | 1 << (place % 64));
        let is_near = self.shared.len() == model.shared.len()
            && entries.len() <= MOST_REPLACEMENTS.min(self.shared.len() / 4);
        is_near.then(|| Self {
            shared: model.shared.clone(),
            own: Some(Arc::new(Replacements { places, entries })),
        })
    }

    pub fn variables(&self) -> impl Iterator<Item = Variable<'_>> {
        self.entries().filter_map(Variable::parse)
    }

    /// The first value under this name, as `getenv` finds it.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        let name = name.as_ref();
        // Most entries are ruled out by one byte.
        let is_named = |entry: &&Bytes| entry.get(name.len()) == Some(&b'=') && entry.starts_with(name);
        self.entries().find(is_named).map(|entry| &entry[name.len() + 1..])
    }

    /// Whether every name is known, so that a name not found is really absent.
    pub fn has_all_names(&self) -> bool {
        self.entries().all(|entry| !entry.is_cut() || entry.contains(&b'='))
    }

    /// The edits that build this environment from `base`.
    pub fn edits_from(&self, base: &Self) -> Vec<Edit> {
        let mut positions = None;
        let mut edits = Vec::new();
        for entry in self.entries() {
            if let Some(Edit::Copy(start, count)) = edits.last_mut()
                && base.entry(*start + *count) == Some(entry)
            {
                *count += 1;
                continue;
            }
            let positions: &FxHashMap<&Bytes, usize> =
                positions.get_or_insert_with(|| base.entries().zip(0..).collect());
            edits.push(
                positions.get(entry).map_or_else(|| Edit::Entry(entry.clone()), |&at| Edit::Copy(at, 1)),
            );
        }
        edits
    }

    /// The result of the edits; none if they do not fit this base.
    pub fn edited(&self, edits: &[Edit]) -> Option<Self> {
        let mut entries = Vec::with_capacity(self.shared.len() + edits.len());
        for edit in edits {
            match edit {
                Edit::Entry(entry) => entries.push(entry.clone()),
                &Edit::Copy(start, count) => {
                    let run = (start..).zip(self.shared.get(start..)?.get(..count)?);
                    entries
                        .extend(run.map(|(place, shared)| self.replacement(place).unwrap_or(shared).clone()));
                }
            }
            if entries.len() > MOST_ENTRIES {
                return None;
            }
        }
        Some(Self { shared: entries.into(), own: None })
    }
}

impl<T: Into<Bytes>> FromIterator<T> for Environment {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        Self { shared: entries.into_iter().map(Into::into).collect(), own: None }
    }
}

impl PartialEq for Environment {
    fn eq(&self, other: &Self) -> bool {
        self.is_copy_of(other)
            || (self.shared.len() == other.shared.len() && self.entries().eq(other.entries()))
    }
}

impl Eq for Environment {}

impl Hash for Environment {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.entries().for_each(|entry| entry.hash(hasher));
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.entries()).finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn environments() -> impl Strategy<Value = Environment> {
        prop::collection::vec("[AB]{0,2}=?[xy]?", 0..12)
            .prop_map(|entries| entries.iter().map(String::as_str).collect())
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn edits_rebuild_the_environment(base in environments(), next in environments()) {
            prop_assert_eq!(base.edited(&next.edits_from(&base)), Some(next));
        }
    }

    #[test]
    fn one_that_shares_a_models_memory_reads_as_before() {
        let of_rank = |rank| {
            Environment::from_iter(
                (0..200).map(|at| Bytes::from(&*format!("V{at}={}", if at % 70 == 3 { rank } else { 0 }))),
            )
        };
        let second = of_rank(2).sharing(&of_rank(1)).unwrap();
        assert_eq!((second.get("V73"), second.get("V67")), (Some(&b"2"[..]), Some(&b"0"[..])));
        assert_eq!(second.edited(&[Edit::Copy(0, 200)]), Some(of_rank(2)));
        assert_eq!(of_rank(1).sharing(&second), Some(of_rank(1)));
        assert_eq!(Environment::from_iter(["V0=0"]).sharing(&second), None);
    }

    #[test]
    fn edits_beyond_the_base_are_refused() {
        let base = Environment::from_iter(["A=1"]);
        assert_eq!(base.edited(&[Edit::Copy(1, usize::MAX)]), None);
    }
}
