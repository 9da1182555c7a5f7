//! What a process inherits besides its environment: folder, ids, umask, limits, CPUs and mounts.

use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::ByteSlice;
use recording::{Bytes, Descriptor, Event, Ids, Limit, Mount, State};
use rustc_hash::FxHashMap;

use super::{Comparison, PLACE};
use crate::diff::align::Pair;
use crate::diff::found::{Findings, Found, Weight, brief};
use crate::diff::noise::{self, Context};
use crate::diff::{Kind, Side};
use crate::graph::ImageId;
use crate::placement::cpus_in;
use crate::words::{some_of, text};

const UNSEEN: &str = "what only one side shows";
/// The kernel derives these from a host's memory.
const SIZED_BY_HOST: [&str; 2] = ["nproc", "sigpending"];

#[derive(Clone, Default)]
struct Inherited<'a> {
    cwd: Option<&'a Bytes>,
    ids: Option<&'a Ids>,
    umask: Option<u32>,
    affinity: Option<&'a str>,
    limits: Rc<BTreeMap<&'a str, &'a Limit>>,
    descriptors: Option<&'a [Descriptor]>,
}

/// What held after each change, so that no lineage is gone through twice.
#[derive(Default)]
struct States<'a>(FxHashMap<*const State, Inherited<'a>>);

impl<'a> States<'a> {
    fn of(&mut self, side: &Side<'a>, image: ImageId) -> Inherited<'a> {
        let (mut newer, mut state) = (Vec::new(), Inherited::default());
        for change in side.graph.state_changes(image) {
            if let Some(known) = self.0.get(&std::ptr::from_ref(change)) {
                state = known.clone();
                break;
            }
            newer.push(change);
        }
        for change in newer.into_iter().rev() {
            state.cwd = change.cwd.as_ref().or(state.cwd);
            state.ids = change.ids.as_ref().or(state.ids);
            state.umask = change.umask.or(state.umask);
            state.affinity = change.affinity.as_deref().or(state.affinity);
            state.descriptors = change.descriptors.as_deref().or(state.descriptors);
            for limit in change.limits.iter().flatten() {
                if state.limits.get(&*limit.name) != Some(&limit) && state.limits.len() < 64 {
                    Rc::make_mut(&mut state.limits).insert(&limit.name, limit);
                }
            }
            // A change that abridged ranks share stands in many lineages.
            if !side.graph.process_of(image).is_abridged {
                self.0.insert(change, state.clone());
            }
        }
        state
    }
}

pub fn compare<'a>(comparison: &'a Comparison<'a>, findings: &mut Findings) {
    let [mut of_good, mut of_bad] = [States::default(), States::default()];
    // For each pair, what differs there. Below it that is no news.
    let mut differing: Vec<Vec<_>> = Vec::new();
    for (at, pair) in comparison.each() {
        let mut differ = |(good, bad)| {
            let (good, bad) = (of_good.of(comparison.good, good), of_bad.of(comparison.bad, bad));
            Case { comparison, pair, good, bad }.differences()
        };
        // A program that never ran has no state of its own.
        let has_run = comparison.good.graph[pair.good].error.is_none()
            && comparison.bad.graph[pair.bad].error.is_none();
        let all = if has_run { differ((pair.good, pair.bad)) } else { Vec::new() };
        let before_detour = (pair.has_detour() && !all.is_empty()).then(|| differ(pair.tops()));
        let mut own = Vec::new();
        for mut found in all {
            found.is_detour =
                before_detour.as_ref().is_some_and(|before| before.iter().all(|it| it.after != found.after));
            let key = (found.kind, found.name.clone(), found.good.clone(), found.bad.clone());
            if !comparison.ancestry(at).skip(1).take(16).any(|up| differing[up].contains(&key)) {
                findings.add(at, pair.bad, Found { is_derived: comparison.is_derived(pair), ..found });
            }
            own.push(key);
        }
        differing.push(own);
    }
}

struct Case<'a> {
    comparison: &'a Comparison<'a>,
    pair: &'a Pair,
    good: Inherited<'a>,
    bad: Inherited<'a>,
}

impl Case<'_> {
    fn differences(&self) -> Vec<Found> {
        let single = [self.ids(), self.cwd(), self.umask(), self.affinity(), self.descriptor()];
        single.into_iter().flatten().chain(self.limits()).chain(self.mounts()).collect()
    }

    /// A log shows only what was set while it ran.
    fn setting(&self, kind: Kind, name: &str, good: Option<String>, bad: Option<String>) -> Option<Found> {
        let found = |after| Found::new(kind, name, after).values(good.as_ref(), bad.as_ref());
        match (&good, &bad) {
            (Some(old), Some(new)) => (old != new).then(|| found(format!("has {name} {new}, not {old}"))),
            (None, Some(new)) if self.comparison.is_seen_alike(self.pair) => Some(
                found(format!("has {name} {new}, which the good run did not set"))
                    .weighing(Weight::Follows(UNSEEN)),
            ),
            _ => None,
        }
    }

    fn cwd(&self) -> Option<Found> {
        let Comparison { good, bad, noise, .. } = self.comparison;

        let (old, new) = match (self.good.cwd, self.bad.cwd) {
            (Some(old), Some(new)) => (old.clone(), new.clone()),
            _ if self.pair.up.is_none() => {
                good.variable(self.pair.good, "PWD").zip(bad.variable(self.pair.bad, "PWD"))?
            }
            _ => return None,
        };
        if old == new {
            return None;
        }
        let context = self.comparison.context(self.pair);
        let is_drawn = self.comparison.taints_above(self.pair).command(b"cd").on(context);
        let weight = match noise.explain(&old, &new, Context { is_inherited: false, ..is_drawn }) {
            Some(noise::FOLDER) if self.pair.up.is_none() => Weight::Matters,
            Some(reason) => Weight::Noise(reason),
            // A log gives a folder as it was named, and the tracer with its links resolved.
            None if !self.comparison.is_seen_alike(self.pair)
                && recording::file_name(&old) == recording::file_name(&new) =>
            {
                Weight::Suspect(UNSEEN)
            }
            None if self.is_on_other_route() => Weight::Noise(PLACE),
            None => Weight::Matters,
        };
        let after = format!("started in {}, not in {}", brief(&new), brief(&old));
        Some(Found::new(Kind::Cwd, "cwd", after).between(old, new).weighing(weight))
    }

    /// A proxy that one side started itself, and the other through a daemon.
    fn is_on_other_route(&self) -> bool {
        self.pair.has_detour()
            && self.comparison.bad.graph[self.pair.bad].role == Some(launchers::Role::Proxy)
    }

    fn ids(&self) -> Option<Found> {
        let Comparison { good, bad, .. } = self.comparison;
        let user = |side: &Side<'_>, image: ImageId| side.variable(image, "USER").as_deref().map(brief);
        let users = user(good, self.pair.good).zip(user(bad, self.pair.bad)).filter(|(old, new)| old != new);
        let is_top = self.pair.up.is_none();
        let found = |name, old: String, new: String| {
            Found::new(Kind::Ids, name, format!("ran with {name} {new}, not {old}")).between(old, new)
        };
        let Some((old, new)) = self.good.ids.zip(self.bad.ids) else {
            return users.filter(|_| is_top).map(|(old, new)| found("user", old, new));
        };
        if (old.uid, old.euid) != (new.uid, new.euid) {
            let named = |ids: &Ids| {
                if ids.uid == ids.euid {
                    ids.uid.to_string()
                } else {
                    format!("{} (effective {})", ids.uid, ids.euid)
                }
            };
            let mut found = found("uid", named(old), named(new));
            found.after +=
                &users.as_ref().map(|(old, new)| format!(" ({new}, not {old})")).unwrap_or_default();
            return Some(found.weighing(if users.is_some() && !is_top {
                Weight::Follows(noise::USER)
            } else {
                Weight::Matters
            }));
        }
        if let Some((old, new)) = old.egid.zip(new.egid).filter(|(old, new)| old != new) {
            return Some(found("gid", old.to_string(), new.to_string()));
        }
        // Grid Engine marks each job with a group of its own.
        let is_marked = bad.graph[self.pair.bad].variable("SGE_JOB_SPOOL_DIR").is_some();
        let [old, new] = [old, new].map(|ids| std::collections::BTreeSet::from_iter(&ids.groups));
        let is_known =
            !(good.is_log(self.pair.good) && old.is_empty() || bad.is_log(self.pair.bad) && new.is_empty());
        let is_mark = is_marked && old.difference(&new).count() <= 1 && new.difference(&old).count() <= 1;
        (old != new && is_known).then(|| {
            let found = found("groups", format!("{old:?}"), format!("{new:?}"));
            found.weighing(if is_mark { Weight::Noise(noise::JOB) } else { Weight::Matters })
        })
    }

    fn umask(&self) -> Option<Found> {
        let [old, new] = [&self.good, &self.bad].map(|state| state.umask);
        let octal = |umask| format!("{umask:04o}");
        (old != new).then(|| self.setting(Kind::Umask, "umask", old.map(octal), new.map(octal)))?
    }

    fn affinity(&self) -> Option<Found> {
        let (old, new) = (self.good.affinity, self.bad.affinity);
        let found = (old != new).then(|| {
            self.setting(Kind::Affinity, "CPUs", old.map(str::to_owned), new.map(str::to_owned))
        })??;
        let count = |list: &str| cpus_in(list).len();
        let context = self.comparison.context(self.pair);
        let is_picked = context.is_in_job || context.is_elsewhere || self.comparison.is_relocated;
        let weight = match old.map(count) == new.map(count) {
            true if is_picked => Weight::Suspect(PLACE),
            _ if self.comparison.is_relocated && self.comparison.bad.graph[self.pair.bad].rank.is_none() => {
                Weight::Follows(PLACE)
            }
            _ => found.weight,
        };
        Some(found.weighing(weight))
    }

    fn limits(&self) -> Vec<Found> {
        let amount = |value: Option<u64>| value.map_or("unlimited".to_owned(), |value| value.to_string());
        let differing = self.bad.limits.iter().filter(|(name, new)| self.good.limits.get(*name) != Some(new));
        let found = |(name, new): (&&str, &&Limit)| {
            let old = self.good.limits.get(name);
            let is_soft = old.is_none_or(|old| old.soft != new.soft);
            let told = |limit: &Limit| amount(if is_soft { limit.soft } else { limit.hard });
            let title = format!("{}limit {name}", if is_soft { "" } else { "hard " });
            let found = self.setting(Kind::Limit, &title, old.map(|old| told(old)), Some(told(new)))?;
            let is_near = old
                .and_then(|old| old.soft)
                .zip(new.soft)
                .is_some_and(|(old, new)| old.abs_diff(new) < old / 10);
            let weight =
                if is_near && SIZED_BY_HOST.contains(name) { Weight::Noise(PLACE) } else { found.weight };
            Some(Found { name: (*name).into(), ..found.weighing(weight) })
        };
        differing.filter_map(found).collect()
    }

    /// A descriptor that a variable names, as `PMI_FD` does.
    fn descriptor(&self) -> Option<Found> {
        let (ours, theirs) = self
            .good
            .descriptors
            .zip(self.bad.descriptors)
            .filter(|(ours, theirs)| ours.len() > theirs.len())?;
        let (good, bad) =
            (&self.comparison.good.graph[self.pair.good], &self.comparison.bad.graph[self.pair.bad]);
        let is_open = |all: &[Descriptor], fd: &[u8]| all.iter().any(|it| it.fd.to_string().as_bytes() == fd);
        let mut named = bad.environment.as_ref()?.variables().filter(|it| it.name.ends_with(b"_FD"));
        let closed = named.find(|it| {
            !is_open(theirs, it.value) && good.variable(it.name).is_some_and(|fd| is_open(ours, fd))
        })?;
        let after = format!("lacks descriptor {}, which {} names", brief(closed.value), brief(closed.name));
        self.comparison
            .is_seen_alike(self.pair)
            .then(|| Found::new(Kind::Descriptor, closed.name, after).between("open", "closed"))
    }

    fn mounts(&self) -> Vec<Found> {
        fn mounts<'a>(side: &Side<'a>, image: ImageId) -> &'a [Mount] {
            let mut all = side.graph.events(image).filter_map(|event| match event {
                Event::Mounts { mounts } => Some(&mounts[..]),
                _ => None,
            });
            all.next().unwrap_or_default()
        }
        let (ours, theirs) =
            (mounts(self.comparison.good, self.pair.good), mounts(self.comparison.bad, self.pair.bad));
        let context = self.comparison.context(self.pair);
        let is_same_place =
            |old: &Mount, new: &Mount| self.comparison.noise.is_same(&old.path, &new.path, context);
        let differ = |new: &Mount| {
            let same = ours.iter().take(16).find(|old| is_same_place(old, new));
            let old = same.or_else(|| {
                ours.iter()
                    .take(16)
                    .filter(|old| new.path.starts_with(&old.path) || old.path.starts_with(&new.path))
                    .max_by_key(|old| old.path.len())
            })?;
            let only = |one: &Mount, other: &Mount| -> Vec<String> {
                let is_own = |option: &&[u8]| !other.options.split_str(",").any(|it| it == *option);
                let is_sized = |option: &&[u8]| {
                    context.is_elsewhere && launchers::matches(&["size=*", "nr_inodes=*"], option)
                };
                one.options
                    .split_str(",")
                    .take(64)
                    .filter(is_own)
                    .filter(|it| !is_sized(it))
                    .map(text)
                    .collect()
            };
            let (gone, came, path) = (only(old, new), only(new, old), brief(&new.path));
            let told = |lead, options: &[String]| {
                (!options.is_empty()).then(|| format!("{lead} {}", some_of(options, 4)))
            };
            let options: Vec<String> =
                [told("with", &came), told("without", &gone)].into_iter().flatten().collect();
            let after = match () {
                _ if old.kind != new.kind => format!("has {path} on {}, not on {}", new.kind, old.kind),
                _ if options.is_empty() => return None,
                _ => format!("has {path} mounted {}", options.join(" and ")),
            };
            let [good, bad] = [old, new].map(|mount| format!("{} {}", mount.kind, text(&mount.options)));
            let weight = if same.is_some() || self.good.cwd == self.bad.cwd {
                Weight::Matters
            } else {
                Weight::Follows(noise::FOLDER)
            };
            Some(Found::new(Kind::Mount, &new.path, after).between(good, bad).weighing(weight))
        };
        if ours == theirs { Vec::new() } else { theirs.iter().take(16).filter_map(differ).collect() }
    }
}
