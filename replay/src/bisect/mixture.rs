//! Splits what differs between two plans into the smallest pieces, and builds any mixture of them.

use bstr::ByteSlice;
use recording::{Bytes, Limit, Variable, file_name};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::group::grouped;
use crate::plan::{Plan, name_of};
use crate::variables::is_list;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Difference {
    /// `variable`, `path-element`, `argument`, `program`, `limit`, `cwd`, `umask` or `affinity`.
    pub kind: &'static str,
    pub name: Bytes,
    /// Null where it is absent. An element that only moved has the same value on both sides.
    pub good: Option<Bytes>,
    pub bad: Option<Bytes>,
}

/// Something that one side or both have, and the number of the difference that decides on it.
enum Slot<T> {
    Both(T),
    Good(usize, T),
    Bad(usize, T),
}

enum Entry {
    Whole(Slot<Bytes>),
    List(Bytes, Vec<Slot<Bytes>>),
}

type Take = fn(&mut Plan, &Plan);

pub struct Mixer {
    pub differences: Vec<Difference>,
    good: Plan,
    bad: Plan,
    entries: Vec<Entry>,
    arguments: Vec<Slot<Bytes>>,
    limits: Vec<Slot<Limit>>,
    settings: Vec<(usize, Take)>,
    /// If PATH accounts for which program ran, then the program is no difference of its own.
    follows_path: bool,
}

impl<T: Clone> Slot<T> {
    fn pick(&self, is_bad: &[bool]) -> Option<T> {
        match self {
            Self::Both(item) => Some(item.clone()),
            Self::Good(number, item) => (!is_bad[*number]).then(|| item.clone()),
            Self::Bad(number, item) => is_bad[*number].then(|| item.clone()),
        }
    }
}

fn pick<T: Clone>(slots: &[Slot<T>], is_bad: &[bool]) -> Vec<T> {
    slots.iter().filter_map(|slot| slot.pick(is_bad)).collect()
}

impl Mixer {
    pub fn new(good: Plan, bad: Plan) -> Self {
        let mut mixer = Self {
            differences: Vec::new(),
            good: good.clone(),
            bad: bad.clone(),
            entries: Vec::new(),
            arguments: Vec::new(),
            limits: Vec::new(),
            settings: Vec::new(),
            follows_path: false,
        };
        mixer.follows_path =
            [&good, &bad].iter().all(|plan| mixer.first_on_path(plan) == Some(&plan.program.path));
        mixer.compare_settings(&good, &bad);
        mixer.compare_limits(&good, &bad);
        let [old, new] = [&good, &bad].map(|plan| plan.program.argv.get(1..).unwrap_or_default());
        mixer.arguments =
            mixer.compare_sequences("argument", old, new, |at| format!("argv[{}]", at + 1).as_str().into());
        mixer.compare_environments(&good, &bad);
        mixer
    }

    /// The good plan, with these differences taken from the bad one.
    pub fn mix(&self, chosen: &[usize]) -> Plan {
        let mut is_bad = vec![false; self.differences.len()];
        chosen.iter().for_each(|&number| is_bad[number] = true);
        let mut plan = self.good.clone();
        self.settings
            .iter()
            .filter(|(number, _)| is_bad[*number])
            .for_each(|(_, take)| take(&mut plan, &self.bad));
        plan.program.argv.truncate(1);
        plan.program.argv.extend(pick(&self.arguments, &is_bad));
        plan.state.limits = Some(pick(&self.limits, &is_bad));
        let entry = |entry: &Entry| match entry {
            Entry::Whole(slot) => slot.pick(&is_bad),
            Entry::List(name, slots) => {
                Some([&name[..], b"=", &bstr::join(":", pick(slots, &is_bad))].concat().into())
            }
        };
        plan.environment = self.entries.iter().filter_map(entry).collect();
        if let Some(path) = self.first_on_path(&plan).filter(|_| self.follows_path) {
            plan.program.path = path.clone();
        }
        plan
    }

    /// Which of the two programs, if they have one name, a search of this plan's PATH comes to first.
    fn first_on_path(&self, plan: &Plan) -> Option<&Bytes> {
        let paths = [&self.good.program.path, &self.bad.program.path];
        let name = file_name(paths[0]);
        plan.variable(b"PATH")?.value.split_str(":").find_map(|folder| {
            let found = [folder.trim_end_with(|letter| letter == '/'), b"/", name].concat();
            paths.into_iter().find(|path| path.replace("//", "/") == found)
        })
    }

    fn add(&mut self, kind: &'static str, name: Bytes, good: Option<Bytes>, bad: Option<Bytes>) -> usize {
        self.differences.push(Difference { kind, name, good, bad });
        self.differences.len() - 1
    }

    fn compare_settings(&mut self, good: &Plan, bad: &Plan) {
        type Show = fn(&Plan) -> Option<Bytes>;
        let settings: [(&str, Show, Take); 5] = [
            (
                "program",
                |it| Some(it.program.path.clone()),
                |to, it| to.program.path = it.program.path.clone(),
            ),
            (
                "argv[0]",
                |it| it.program.argv.first().cloned(),
                |to, it| {
                    to.program.argv = it.program.argv.iter().take(1).cloned().collect();
                },
            ),
            ("cwd", |it| it.state.cwd.clone(), |to, it| to.state.cwd = it.state.cwd.clone()),
            (
                "umask",
                |it| Some(format!("{:04o}", it.state.umask?).as_str().into()),
                |to, it| to.state.umask = it.state.umask,
            ),
            (
                "affinity",
                |it| Some(it.state.affinity.as_deref()?.into()),
                |to, it| {
                    to.state.affinity = it.state.affinity.clone();
                },
            ),
        ];
        for (name, show, take) in settings.into_iter().filter(|(_, show, _)| show(good) != show(bad)) {
            if name == "program" && self.follows_path {
                continue;
            }
            let kind = if name == "argv[0]" { "argument" } else { name };
            let number = self.add(kind, name.into(), show(good), show(bad));
            self.settings.push((number, take));
        }
    }

    fn compare_limits(&mut self, good: &Plan, bad: &Plan) {
        let [old, new] = [good, bad].map(|plan| plan.state.limits.as_deref().unwrap_or_default());
        let named = old.iter().map(|it| (it, true)).chain(new.iter().map(|it| (it, false)));
        for same in grouped(named, |(limit, _)| limit.name.clone()) {
            let [old, new] =
                [true, false].map(|side| same.iter().find(|it| it.1 == side).map(|it| it.0.clone()));
            if old == new {
                self.limits.extend(old.map(Slot::Both));
                continue;
            }
            let only_hard = old.as_ref().map(|it| it.soft) == new.as_ref().map(|it| it.soft);
            let show = |limit: &Limit| {
                let value = if only_hard { limit.hard } else { limit.soft };
                let value = value.map_or("unlimited".to_owned(), |value| value.to_string());
                Bytes::from(&*if only_hard { format!("{value} (hard)") } else { value })
            };
            let number =
                self.add("limit", (*same[0].0.name).into(), old.as_ref().map(show), new.as_ref().map(show));
            self.limits.extend(
                old.map(|it| Slot::Good(number, it)).into_iter().chain(new.map(|it| Slot::Bad(number, it))),
            );
        }
    }

    fn compare_environments(&mut self, good: &Plan, bad: &Plan) {
        let all =
            good.environment.iter().map(|it| (it, true)).chain(bad.environment.iter().map(|it| (it, false)));
        for same in grouped(all, |(entry, _)| name_of(entry)) {
            let name = Bytes::from(name_of(same[0].0));
            let [old, new] = [true, false]
                .map(|side| Vec::from_iter(same.iter().filter(|it| it.1 == side).map(|it| it.0.clone())));
            let value = |entries: &[Bytes]| {
                entries
                    .first()
                    .map(|entry| Variable::parse(entry).map_or(entry.clone(), |it| it.value.into()))
            };
            let is_plain = |entries: &[Bytes]| matches!(entries, [only] if only.contains(&b'=') && !recording::has_mask(only));
            if old == new {
                self.entries.extend(old.into_iter().map(|entry| Entry::Whole(Slot::Both(entry))));
            } else if is_list(&name) && is_plain(&old) && is_plain(&new) {
                let [old, new] = [old, new]
                    .map(|it| Vec::from_iter(value(&it).unwrap_or_default().split_str(":").map(Bytes::from)));
                let slots = self.compare_sequences("path-element", &old, &new, |_| name.clone());
                self.entries.push(Entry::List(name, slots));
            } else {
                let number = self.add("variable", name, value(&old), value(&new));
                self.entries.extend(old.into_iter().map(|entry| Entry::Whole(Slot::Good(number, entry))));
                self.entries.extend(new.into_iter().map(|entry| Entry::Whole(Slot::Bad(number, entry))));
            }
        }
    }

    /// An item that moved is one difference, and so is one that took another's place.
    fn compare_sequences(
        &mut self,
        kind: &'static str,
        old: &[Bytes],
        new: &[Bytes],
        name: impl Fn(usize) -> Bytes,
    ) -> Vec<Slot<Bytes>> {
        let runs = Vec::from_iter(
            capture_diff_slices(Algorithm::Myers, old, new).iter().map(|run| run.as_tag_tuple()),
        );
        let changed = || runs.iter().filter(|(tag, ..)| *tag != DiffTag::Equal);
        let gone: FxHashSet<&Bytes> = changed().flat_map(|(_, from, _)| &old[from.clone()]).collect();
        let come = changed().flat_map(|(.., to)| to.clone()).filter(|&at| gone.contains(&new[at]));
        let mut moved = FxHashMap::default();
        for at in come {
            moved
                .entry(&new[at])
                .or_insert_with(|| self.add(kind, name(at), Some(new[at].clone()), Some(new[at].clone())));
        }
        let mut slots = Vec::new();
        for (tag, from, to) in runs.iter().cloned() {
            if tag == DiffTag::Equal {
                slots.extend(old[from].iter().cloned().map(Slot::Both));
                continue;
            }
            let has_moves = old[from.clone()].iter().chain(&new[to.clone()]).any(|it| moved.contains_key(it));
            if from.len() == to.len() && !has_moves {
                for (was, at) in from.zip(to) {
                    let number = self.add(kind, name(at), Some(old[was].clone()), Some(new[at].clone()));
                    slots.extend([Slot::Good(number, old[was].clone()), Slot::Bad(number, new[at].clone())]);
                }
                continue;
            }
            for at in to {
                let number = moved.get(&new[at]).copied();
                let number = number.unwrap_or_else(|| self.add(kind, name(at), None, Some(new[at].clone())));
                slots.push(Slot::Bad(number, new[at].clone()));
            }
            for at in from {
                let number = moved.get(&old[at]).copied();
                let number = number.unwrap_or_else(|| self.add(kind, name(at), Some(old[at].clone()), None));
                slots.push(Slot::Good(number, old[at].clone()));
            }
        }
        slots
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn plan(argv: &[String], entries: &[String]) -> Plan {
        let mut plan =
            Plan { environment: entries.iter().map(|it| it.as_str().into()).collect(), ..Plan::default() };
        plan.state.limits = Some(Vec::new());
        plan.running(["app"].into_iter().chain(argv.iter().map(String::as_str)).map(Bytes::from).collect())
    }

    fn plans() -> impl Strategy<Value = Plan> {
        let entries = prop::collection::vec("(PATH|A|B)=?([abcd]?:){0,5}", 0..4);
        (prop::collection::vec("[abc]", 0..6), entries).prop_map(|(argv, entries)| plan(&argv, &entries))
    }

    fn by_name(mut plan: Plan) -> Plan {
        plan.environment.sort_by_key(|entry| name_of(entry).to_vec());
        plan
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_difference_gives_good_and_all_give_bad(good in plans(), bad in plans()) {
            let mixer = Mixer::new(good.clone(), bad.clone());
            prop_assert_eq!(by_name(mixer.mix(&[])), by_name(good));
            prop_assert_eq!(by_name(mixer.mix(&Vec::from_iter(0..mixer.differences.len()))), by_name(bad));
        }
    }

    #[test]
    fn a_move_is_one_difference() {
        let mixer = Mixer::new(plan(&[], &["PATH=a:b:c".into()]), plan(&[], &["PATH=c:a:b".into()]));
        let moved = Difference {
            kind: "path-element",
            name: "PATH".into(),
            good: Some("c".into()),
            bad: Some("c".into()),
        };
        assert_eq!(mixer.differences, [moved]);
    }
}
