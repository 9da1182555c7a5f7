//! Compares an image's environment with the one before it.

use bstr::ByteSlice;
use launchers::Sends;
use recording::{Bytes, Environment, Variable, has_mask};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId};
use crate::group::distinct;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Removed,
    Changed,
    Set,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Difference<'a> {
    pub name: &'a [u8],
    pub old: Option<Variable<'a>>,
    pub new: Option<Variable<'a>>,
}

/// How a list such as `PATH` changed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct ListChange {
    pub added: Vec<Bytes>,
    pub dropped: Vec<Bytes>,
    /// The fewest elements whose moves give the new order.
    pub moved: Vec<Bytes>,
    /// Whether all that was added comes before all that was kept.
    pub added_in_front: bool,
}

pub(crate) fn is_list(name: &[u8]) -> bool {
    launchers::matches(&["*PATH", "*_DIRS", "LD_PRELOAD", "LOADEDMODULES", "_LMFILES_", "PERL5LIB"], name)
}

/// Without repeats, which a search never reaches.
pub(crate) fn elements(list: &[u8]) -> Vec<&[u8]> {
    distinct(list.split_str(":"))
}

impl Difference<'_> {
    pub fn action(&self) -> Action {
        match (self.old, self.new) {
            (None, _) => Action::Set,
            (_, None) => Action::Removed,
            _ => Action::Changed,
        }
    }

    /// Whether the variable is gone, or elements of it are.
    pub(crate) fn is_loss(&self) -> bool {
        self.new.is_none() || self.list().is_some_and(|list| !list.dropped.is_empty())
    }

    pub fn list(&self) -> Option<ListChange> {
        let (old, new) = self.old.zip(self.new).filter(|_| is_list(self.name))?;
        let (old, new) = (elements(old.value), elements(new.value));
        let was_at: FxHashMap<&[u8], usize> = old.iter().copied().zip(0..).collect();
        let remains: FxHashSet<&[u8]> = new.iter().copied().collect();
        let is_added = |element: &&[u8]| !was_at.contains_key(element);
        let kept: Vec<usize> = new.iter().filter_map(|element| was_at.get(element).copied()).collect();
        let in_order = longest_rising(&kept);
        Some(ListChange {
            added: new.iter().copied().filter(is_added).map(Bytes::from).collect(),
            dropped: old.iter().filter(|element| !remains.contains(*element)).map(|&it| it.into()).collect(),
            moved: kept.iter().filter(|at| !in_order.contains(at)).map(|&at| old[at].into()).collect(),
            added_in_front: !kept.is_empty()
                && !new.iter().copied().skip_while(is_added).any(|it| is_added(&it)),
        })
    }
}

fn longest_rising(numbers: &[usize]) -> FxHashSet<usize> {
    let (mut ends, mut before) = (Vec::new(), FxHashMap::default());
    for &number in numbers {
        let length = ends.partition_point(|&end| end < number);
        before.insert(number, ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = number,
            None => ends.push(number),
        }
    }
    std::iter::successors(ends.last().copied(), |number| before[number]).collect()
}

pub(crate) fn value_of(variable: Variable<'_>) -> Bytes {
    if variable.cut { Bytes::cut(variable.value) } else { variable.value.into() }
}

/// The first of each name, as `getenv` finds it.
pub(crate) fn by_name(environment: &Environment) -> FxHashMap<&[u8], Variable<'_>> {
    let mut names = FxHashMap::with_capacity_and_hasher(environment.entries().len(), Default::default());
    let variables = environment.entries().rev().filter_map(Variable::parse);
    names.extend(variables.map(|variable| (variable.name, variable)));
    names
}

/// By name. At the beginning of a path, everything counts as set. What was cut, or masked under
/// another key, is not comparable and so no difference.
pub fn differences(graph: &Graph, image: ImageId) -> Vec<Difference<'_>> {
    let Some(after) = &graph[image].environment else { return Vec::new() };
    let earlier = graph[image].heir_of;
    let before = earlier.and_then(|earlier| graph[earlier].environment.as_ref());
    if before.is_some_and(|before| before.is_copy_of(after)) {
        return Vec::new();
    }
    let key = |image| &graph.input_of(image).header.key_id;
    let masks_compare = earlier.is_none_or(|earlier| key(earlier) == key(image));
    let (mut old, new) = (before.map(by_name).unwrap_or_default(), by_name(after));
    if let Some(Sends::Exactly(sent)) = graph.hop(image).map(|hop| &hop.request.sends) {
        for variable in sent.variables().filter(|variable| !new.contains_key(variable.name)) {
            old.insert(variable.name, variable);
        }
    }
    let knows_names = (before.is_none_or(Environment::has_all_names), after.has_all_names());
    compare(old, new, knows_names, masks_compare)
}

/// Between a failed shell's start and its end.
pub fn last_differences(graph: &Graph, shell: ImageId) -> Vec<Difference<'_>> {
    let (Some(before), Some(after)) = (&graph[shell].environment, &graph[shell].last_environment) else {
        return Vec::new();
    };
    compare(by_name(before), by_name(after), (before.has_all_names(), after.has_all_names()), true)
}

fn compare<'a>(
    mut old: FxHashMap<&'a [u8], Variable<'a>>,
    new: FxHashMap<&'a [u8], Variable<'a>>,
    (knows_old_names, knows_new_names): (bool, bool),
    masks_compare: bool,
) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    for (name, new) in new {
        let old = old.remove(name);
        let differs = old.map_or(knows_old_names, |old| {
            let are_comparable = masks_compare || !(has_mask(old.value) || has_mask(new.value));
            old.value != new.value && !old.cut && !new.cut && are_comparable
        });
        found.extend(differs.then_some(Difference { name, old, new: Some(new) }));
    }
    if knows_new_names {
        found.extend(old.into_iter().map(|(name, old)| Difference { name, old: Some(old), new: None }));
    }
    found.sort_unstable_by_key(|difference| difference.name);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_told_by_its_elements() {
        let path =
            |value: &'static str| Some(Variable { name: b"PATH", value: value.as_bytes(), cut: false });
        let change = Difference { name: b"PATH", old: path("a:b:c:d:e"), new: path("x:e:a:b:d:x") }.list();
        let one = |element: &str| vec![Bytes::from(element)];
        let expected =
            ListChange { added: one("x"), dropped: one("c"), moved: one("e"), added_in_front: true };
        assert_eq!(change, Some(expected));
    }
}
