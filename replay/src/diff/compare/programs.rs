//! Which file each command and library resolved to, and whether its contents changed.

use bstr::ByteSlice;
use recording::{LoadedFile, file_name};
use rustc_hash::FxHashMap;

use super::Comparison;
use crate::diff::align::Pair;
use crate::diff::found::{Findings, Found, Weight, brief};
use crate::diff::noise::Context;
use crate::diff::{Kind, Side};
use crate::graph::ImageId;

const SAME_FILE: &str = "other paths to the same file";

pub fn compare(comparison: &Comparison<'_>, findings: &mut Findings) {
    for (at, pair) in comparison.each() {
        let (good, bad) = (
            Vec::from_iter(comparison.good.graph.loaded(pair.good)),
            Vec::from_iter(comparison.bad.graph.loaded(pair.bad)),
        );
        let command = command(comparison, pair, &good, &bad);
        // Another program has other libraries as a matter of course.
        let is_same = command.as_ref().is_none_or(|found| found.weight != Weight::Matters);
        let libraries =
            if is_same && good != bad { libraries(comparison, pair, good, bad) } else { Vec::new() };
        command.into_iter().chain(libraries).for_each(|found| _ = findings.add(at, pair.bad, found));
    }
}

/// What shows that two files' contents differ; `Some(None)` if they are the same, none if unknown.
fn contrast(good: &LoadedFile, bad: &LoadedFile, is_same_host: bool) -> Option<Option<String>> {
    let sizes = good.size.zip(bad.size);
    let dates = good.modified.zip(bad.modified).filter(|_| is_same_host && good.path == bad.path);
    match (good.build_id.as_ref().zip(bad.build_id.as_ref()), sizes, dates) {
        (Some((good, bad)), ..) => Some((good != bad).then(|| format!("build id {bad:.10}, not {good:.10}"))),
        (_, Some((good, bad)), _) if good != bad => Some(Some(format!("{bad} bytes, not {good}"))),
        (.., Some((good, bad))) => Some((good != bad).then(|| "it was written in between".to_owned())),
        _ => None,
    }
}

fn command(
    comparison: &Comparison<'_>,
    pair: &Pair,
    ours: &[&LoadedFile],
    theirs: &[&LoadedFile],
) -> Option<Found> {
    let (good, bad) = (&comparison.good.graph[pair.good], &comparison.bad.graph[pair.bad]);
    let found =
        |after| Found::new(Kind::Command, bad.name(), after).between(&good.program.path, &bad.program.path);
    let (old, new) = (brief(&good.program.path), brief(&bad.program.path));
    if let Some(error) = bad.error.as_ref().filter(|_| good.error != bad.error) {
        return Some(found(format!("could not be started ({error}); the good run ran {old}")));
    }
    let context = Context { holds_id: bad.job.is_some(), ..comparison.context(pair) };
    let is_same = |good: &[u8], bad: &[u8]| comparison.noise.is_same(good, bad, context);
    let binaries = good.program.binary.as_ref().zip(bad.program.binary.as_ref());
    let contents = binaries.and_then(|(good, bad)| {
        let (good, bad) =
            (ours.iter().find(|it| it.path == *good)?, theirs.iter().find(|it| it.path == *bad)?);
        contrast(good, bad, !comparison.is_elsewhere(pair))
    });
    let is_script = !bad.program.interpreter.is_empty();
    let how = contents.clone().flatten().map(|how| format!(" ({how})")).unwrap_or_default();
    // What was running already shows only its binary.
    let was_running = comparison.good.was_running(pair.good) || comparison.bad.was_running(pair.bad);
    // A shell may call `./app` by its full path.
    let is_short_for = |short: &[u8], full: &[u8]| {
        short.starts_with(b"./") && full.starts_with(b"/") && full.ends_with(&short[1..])
    };
    let (one, other) = (&good.program.path, &bad.program.path);
    if !is_same(one, other) && !is_short_for(one, other) && !is_short_for(other, one) && !was_running {
        let is_same_file =
            contents.map_or(binaries.is_some_and(|(good, bad)| good == bad), |how| how.is_none());
        let is_same_name = is_same(good.name(), bad.name());
        let weight = if is_same_file && is_same_name && !is_script {
            Weight::Noise(SAME_FILE)
        } else {
            Weight::Matters
        };
        return Some(found(format!("is {new}, not {old}{how}")).weighing(weight));
    }
    let (good, bad) = binaries?;
    let is = if is_script { "is run by" } else { "is" };
    let after = match (is_same(good, bad), contents) {
        (true, Some(Some(_))) => format!("{is} {}, whose contents changed{how}", brief(bad)),
        (false, Some(Some(_)) | None) => format!("{is} {}, not {}{how}", brief(bad), brief(good)),
        _ => return None,
    };
    Some(found(after).between(good, bad))
}

/// `libmpi` for `libmpi.so.40.30.4`, and `libc` for `libc-2.17.so`.
fn stem(path: &[u8]) -> &[u8] {
    let name = file_name(path);
    let name = name.find(".so").map_or(name, |end| &name[..end]);
    let is_version =
        |version: &[u8]| version.contains(&b'.') && version.iter().all(|it| b"0123456789.".contains(it));
    name.rsplit_once_str("-").filter(|(_, version)| is_version(version)).map_or(name, |(name, _)| name)
}

fn libraries<'a>(
    comparison: &Comparison<'_>,
    pair: &Pair,
    good: Vec<&'a LoadedFile>,
    bad: Vec<&'a LoadedFile>,
) -> Vec<Found> {
    let by_stem = |side: &Side<'_>, image: ImageId, files: Vec<&'a LoadedFile>| {
        let mut stems: FxHashMap<&[u8], Vec<&LoadedFile>> = FxHashMap::default();
        let libraries =
            files.into_iter().filter(|file| Some(&file.path) != side.graph[image].program.binary.as_ref());
        libraries.for_each(|file| stems.entry(stem(&file.path)).or_default().push(file));
        stems
    };
    let (good, bad) = (by_stem(comparison.good, pair.good, good), by_stem(comparison.bad, pair.bad, bad));
    if good.is_empty() || bad.is_empty() {
        return Vec::new();
    }
    let (context, is_seen_alike) = (comparison.context(pair), comparison.is_seen_alike(pair));
    let contrast = |good: &LoadedFile, bad: &LoadedFile| contrast(good, bad, !context.is_elsewhere);
    let is_same_path =
        |good: &LoadedFile, bad: &LoadedFile| comparison.noise.is_same(&good.path, &bad.path, context);
    let is_same = |good: &LoadedFile, bad: &LoadedFile| {
        contrast(good, bad).map_or_else(|| !is_seen_alike || is_same_path(good, bad), |how| how.is_none())
    };
    let mut found = Vec::new();
    for (stem, files) in &bad {
        let rivals = good.get(stem).map_or(&[][..], Vec::as_slice);
        let Some(new) =
            files.iter().take(16).find(|new| !rivals.iter().take(16).any(|old| is_same(old, new)))
        else {
            continue;
        };
        let (name, path) = (file_name(&new.path), brief(&new.path));
        let old = rivals.iter().take(16).find(|old| !files.iter().take(16).any(|new| is_same(old, new)));
        found.extend(match old {
            Some(old) => {
                let how = contrast(old, new).flatten().map(|how| format!(" ({how})")).unwrap_or_default();
                let after = match is_same_path(old, new) {
                    true => format!("loaded {path}, whose contents changed{how}"),
                    false => format!("loaded {path}, not {}{how}", brief(&old.path)),
                };
                Some(Found::new(Kind::Library, name, after).between(&old.path, &new.path))
            }
            // Plug-ins come and go, and the tracer looks only now and then.
            None => is_seen_alike.then(|| {
                let found = Found::new(Kind::Library, name, format!("also loaded {path}"));
                found.values(None::<&[u8]>, Some(&new.path)).weighing(Weight::Follows("plug-ins"))
            }),
        });
    }
    found.sort_by(|one, other| one.name.cmp(&other.name));
    found
}
