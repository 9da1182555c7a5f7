//! Look-ups of names, and the addresses that programs listen on and call.

use std::collections::BTreeSet;

use recording::{Address, Bytes, Errno, Event, GapKind};
use rustc_hash::FxHashMap;

use super::Comparison;
use crate::diff::align::Pair;
use crate::diff::found::{Findings, Found, Weight, brief};
use crate::diff::noise::{Context, PORT};
use crate::diff::{Kind, Side};
use crate::graph::{self, Endpoint, Graph, ImageId};
use crate::net::{DNS_PORT, FIRST_EPHEMERAL_PORT, address};

/// Of a program's addresses and names, so many are compared.
const MOST_COMPARED: usize = 64;
const LONGEST_SEARCH: u16 = 512;

pub fn compare(comparison: &Comparison<'_>, findings: &mut Findings) {
    let (ours, theirs) = (endpoints(comparison.good.graph), endpoints(comparison.bad.graph));
    for (at, pair) in comparison.each() {
        let uses = ours.get(&pair.good).zip(theirs.get(&pair.bad));
        let addresses = uses.map(|(good, bad)| addresses(comparison, pair, good, bad)).unwrap_or_default();
        lookup(comparison, pair)
            .into_iter()
            .chain(addresses)
            .for_each(|found| _ = findings.add(at, pair.bad, found));
    }
}

fn lookups<'a>(side: &Side<'a>, image: ImageId) -> Vec<(&'a Bytes, Option<String>)> {
    let all = side.graph.events(image).filter_map(|event| match event {
        Event::Lookup { name, server } => Some((name, server.as_ref().map(address))),
        _ => None,
    });
    all.take(MOST_COMPARED).collect()
}

fn lookup(comparison: &Comparison<'_>, pair: &Pair) -> Option<Found> {
    let (ours, theirs) = (lookups(comparison.good, pair.good), lookups(comparison.bad, pair.bad));
    let context = comparison.context(pair);
    let same = |name: &Bytes| ours.iter().find(|(other, _)| comparison.noise.is_same(other, name, context));
    let is_asked = |server: &Option<String>| {
        server.is_none() || ours.iter().any(|(_, other)| other.is_none() || other == server)
    };
    let (name, server) = theirs.iter().find(|(name, server)| same(name).is_none() || !is_asked(server))?;
    let host = |server: &Option<String>| {
        server.as_deref().map_or("a name server", |it| it.trim_end_matches(":53")).to_owned()
    };
    let asked = format!("asked {} for \"{}\"", host(server), brief(name));
    Some(match same(name) {
        Some((_, other)) => {
            Found::new(Kind::Lookup, name, format!("{asked}; the good run asked {}", host(other)))
                .values(other.as_ref(), server.as_ref())
        }
        None => {
            let is_unseen = comparison.good.has_own_gap(pair.good, GapKind::Calls)
                || comparison.good.is_partly_seen(pair.good)
                || (!comparison.good.is_log(pair.good) && comparison.bad.is_log(pair.bad));
            let found = match is_unseen {
                true => Found::new(Kind::Lookup, name, format!("{asked}; the good side may not show that"))
                    .weighing(Weight::Suspect("what only one side shows")),
                false => Found::new(
                    Kind::Lookup,
                    name,
                    format!("{asked}; the good run asked no name server for it"),
                ),
            };
            found.values(None::<&[u8]>, Some(name))
        }
    })
}

/// Whether it listens, the address, and how that failed.
type Use<'a> = (bool, &'a Address, Option<&'a Errno>);

fn endpoints(graph: &Graph) -> FxHashMap<ImageId, Vec<Use<'_>>> {
    fn used(end: &Endpoint) -> Option<Use<'_>> {
        let error = end.error.as_ref().filter(|_| end.has_failed());
        match end.side {
            graph::Side::Caller => Some((false, end.peer.as_ref()?, error)),
            graph::Side::Listener => Some((true, end.local.as_ref()?, error)),
            graph::Side::Idle => Some((true, end.local.as_ref()?, Some(error?))),
            _ => None,
        }
    }
    let mut uses: FxHashMap<_, Vec<_>> = FxHashMap::default();
    let ends = graph.endpoints.iter().filter(|end| !graph.process_of(end.image).is_abridged);
    for (image, used) in ends.filter_map(|end| Some((end.image, used(end)?))) {
        let known = uses.entry(image).or_default();
        let is_lookup = matches!(used.1, Address::Inet(address) if address.port() == DNS_PORT || (address.port() == 0 && used.2.is_none()));
        if known.len() < MOST_COMPARED && !is_lookup && !known.contains(&used) {
            known.push(used);
        }
    }
    uses
}

fn ports_are_near(good: &Address, bad: &Address) -> bool {
    matches!((good, bad), (Address::Inet(good), Address::Inet(bad)) if good.ip() == bad.ip() && good.port().abs_diff(bad.port()) < LONGEST_SEARCH)
}

fn addresses(comparison: &Comparison<'_>, pair: &Pair, ours: &[Use<'_>], theirs: &[Use<'_>]) -> Vec<Found> {
    let is_rank = comparison.bad.graph[pair.bad].rank.is_some();
    // Which of two ranks calls the other is a race.
    let is_elsewhere = comparison.is_relocated || is_rank || comparison.is_elsewhere(pair);
    let context = Context {
        is_elsewhere,
        is_inherited: false,
        is_derived: true,
        holds_id: true,
        ..comparison.context(pair)
    };
    let is_same_address = |good: &Use<'_>, bad: &Use<'_>| {
        good.0 == bad.0
            && match (good.1, bad.1) {
                _ if good.1 == bad.1 => true,
                (Address::Inet(old), Address::Inet(new)) => {
                    let is_same = |old: String, new: String| {
                        comparison.noise.is_same(
                            old.as_bytes(),
                            new.as_bytes(),
                            Context { is_derived: false, ..context },
                        )
                    };
                    // The far end of a call need not be recorded; a listener shows who chose its port.
                    let is_ephemeral = !good.0 && old.port().min(new.port()) >= FIRST_EPHEMERAL_PORT;
                    (old.ip() == new.ip() || is_same(old.ip().to_string(), new.ip().to_string()))
                        && (old.port() == new.port()
                            || is_ephemeral
                            || is_same(old.port().to_string(), new.port().to_string()))
                }
                (Address::Unix(old), Address::Unix(new)) => comparison.noise.is_same(old, new, context),
                _ => false,
            }
    };
    let has_worked = |used: &&Use<'_>| used.2.is_none();
    let is_matched = |good: &Use<'_>, bad: &Use<'_>| good.2 == bad.2 && is_same_address(good, bad);
    let mut unmatched: Vec<&Use<'_>> = ours
        .iter()
        .filter(has_worked)
        .filter(|good| !theirs.iter().any(|bad| is_matched(good, bad)))
        .collect();
    let mut found = Vec::new();
    let mut told = BTreeSet::new();
    for bad in theirs
        .iter()
        .filter(|bad| !unmatched.is_empty() && !ours.iter().any(|good| is_matched(good, bad)))
        .collect::<Vec<_>>()
    {
        let is_like = |good: &&Use<'_>| {
            good.0 == bad.0 && matches!((good.1, bad.1), (Address::Inet(_), Address::Inet(_)))
        };
        let same = unmatched.iter().position(|good| is_same_address(good, bad));
        let Some(at) = same.or_else(|| unmatched.iter().position(is_like)).filter(|_| told.insert(bad.0))
        else {
            continue;
        };
        let old_address = unmatched.remove(at).1;
        let (old, new) = (address(old_address), address(bad.1));
        let (verb, did) = if bad.0 { ("listen on", "listened on") } else { ("connect to", "connected to") };
        let after = match bad.2 {
            Some(error) if same.is_some() => {
                format!("could not {verb} {new} ({error}); the good run could")
            }
            Some(error) => format!("could not {verb} {new} ({error}); the good run {did} {old}"),
            None => format!("{did} {new}, not {old}"),
        };
        // The tracer sees only a rank's first calls, and hosts in other places are reached in other ways.
        let is_sure =
            same.is_some() || (!comparison.is_relocated && !pair.is_stand_in && (!is_rank || bad.0));
        // Some try one port after another until one is free.
        let is_searched = bad.0
            && bad.2.is_none()
            && (is_rank || ours.iter().chain(theirs).any(|it| it.0 && it.2.is_some()));
        let is_searched = (is_searched && ports_are_near(old_address, bad.1))
            || (bad.0 && bad.2.is_some() && theirs.iter().any(|it| it.0 && it.2.is_none()));
        let failures = &comparison.bad.failures;
        let is_aftermath =
            bad.2.is_some() && is_rank && failures.first().is_some_and(|&first| first != pair.bad);
        let weight = match () {
            _ if is_searched => Weight::Noise(PORT),
            _ if is_sure && !is_aftermath => Weight::Matters,
            _ => Weight::Suspect(super::PLACE),
        };
        found.push(Found::new(Kind::Address, verb, after).between(old, new).weighing(weight));
    }
    found
}
