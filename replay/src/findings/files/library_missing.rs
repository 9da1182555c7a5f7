//! The dynamic loader could not find a library.

use recording::{Event, Missing, file_name, folder_of};

use super::set_up_skipped::Skipped;
use super::victims::{Account, failing_alike, is_relay, spared, speakers};
use super::{facts, scripts};
use crate::failure::status;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{is_silent, last_words, stderr};
use crate::variables::{elements, setter};
use crate::words::{some_of, text};

const KIND: &str = "library-missing";
/// What strace's default of 32 bytes leaves of the loader's words.
const CUT_SHORT: &[u8] = b"error while loading shared libra";
const DAMAGED: (&str, &str) =
    ("the file that the loader found is damaged, or no library", "copy or build it again");
/// What the loader says of a file that it found, what that means, and what mends it.
const FLAWS: [(&str, (&str, &str)); 4] = [
    (
        ": wrong ELF class",
        (
            "one of the two is 32-bit and the other 64-bit",
            "put the folder with the other build in LD_LIBRARY_PATH",
        ),
    ),
    (": invalid ELF header", DAMAGED),
    (": file too short", DAMAGED),
    (
        ": cannot open shared object file: Permission denied",
        ("it, or a folder that was searched, is closed to this user", "open it with `chmod a+rX`"),
    ),
];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let sign = |image| match fatal_lack(launch.graph, image)? {
        Missing::Library(name) => Some(name),
        _ => None,
    };
    failing_alike(launch, sign).iter().map(|(name, images)| finding(launch, name, images)).collect()
}

/// Programs try optional plug-ins and say so. A lack counts if the loader gave up, or nothing followed.
pub fn fatal_lack(graph: &Graph, image: ImageId) -> Option<Missing<'_>> {
    let is_by_loader = status(graph, image) == Some(127) || is_relay(graph, image);
    // The loader's words may have been seen only as the launcher passed them on.
    let image = graph[image]
        .launcher
        .filter(|_| is_by_loader && is_silent(graph, image) && !graph.process_of(image).is_abridged)
        .unwrap_or(image);
    let lacks = |line| Missing::said_in(line).filter(|it| !matches!(it, Missing::Command(_)));
    match is_by_loader {
        true => stderr(graph, image).filter(|(line, _)| !launchers::is_ignored_plug_in(line)).find_map(
            |(line, _)| {
                lacks(line).or_else(|| last_sought(graph, image).filter(|_| line.ends_with(CUT_SHORT)))
            },
        ),
        false => last_words(graph, image)
            .into_iter()
            .filter(|line| !launchers::is_ignored_plug_in(line))
            .find_map(lacks),
    }
}

fn last_sought(graph: &Graph, image: ImageId) -> Option<Missing<'_>> {
    graph.events(image).rev().find_map(|event| match event {
        Event::OpenFailed { path, .. } => Some(Missing::Library(file_name(path))),
        _ => None,
    })
}

fn finding(launch: &Launch<'_>, name: &[u8], images: &[ImageId]) -> Finding {
    let (graph, first, shown) = (launch.graph, images[0], text(name));
    let flaw = FLAWS.iter().find_map(|(words, flaw)| {
        Some((facts::quote(graph, first, [name, words.as_bytes()].concat())?, flaw))
    });
    if let Some((quote, (flaw, fix))) = flaw {
        let summary = format!("{} cannot use the library {shown}: {flaw}", speakers(graph, images));
        let evidence = [quote].into_iter().chain(places(graph, images, name)).collect();
        return Account { summary, evidence, fix: (*fix).to_owned() }.explains(launch, KIND, images);
    }
    let hits = facts::hits(graph, images, name);
    let skipped = hits.iter().find_map(|hit| Skipped::of(graph, first, hit.set_up.clone()?));
    let copy = hits.iter().map(|hit| &hit.path[..]).find(|path| file_name(path) == name);
    let loaded = || {
        graph.images().find_map(|image| {
            Some((image, graph.loaded(image).find(|file| file_name(&file.path).starts_with(name))?))
        })
    };
    let export = |path| format!("`export LD_LIBRARY_PATH={}:$LD_LIBRARY_PATH`", text(folder_of(path)));
    let (why, fix) = match (&skipped, copy, loaded(), hits.first()) {
        (Some(skipped), ..) => {
            (format!(": {} supplies it, but {}", skipped.place(), skipped.why), skipped.fix.clone())
        }
        (_, Some(copy), ..) if is_relay(graph, first) => (
            format!(", which on this host is {}", text(copy)),
            format!(
                "have the launcher forward LD_LIBRARY_PATH with {} in it, and see that this folder exists on every host",
                text(folder_of(copy))
            ),
        ),
        (_, Some(copy), ..) => (
            format!(": it is {}, in a folder that the loader does not search", text(copy)),
            format!(
                "put {} in the job and forward it, or link with `-Wl,-rpath,{}`",
                export(copy),
                text(folder_of(copy))
            ),
        ),
        (_, _, Some((other, file)), _) => (
            format!(", which {} loaded from {}", graph.title(other), text(folder_of(&file.path))),
            format!("install it in that folder on every host, and reach it with {}", export(&file.path)),
        ),
        (.., Some(other)) => (
            format!(": the host has another version, {}", text(&other.path)),
            format!("rebuild the program against that version, or load the installation that has {shown}"),
        ),
        _ => (
            String::new(),
            format!(
                "add the folder with {shown} to LD_LIBRARY_PATH in the job, or load its module, or install it on that host"
            ),
        ),
    };
    let evidence = [facts::quote(graph, first, name), places(graph, images, name), spared(launch, images)];
    let account = Account {
        summary: format!("{} could not find the library {shown}{why}", speakers(graph, images)),
        evidence: evidence.into_iter().flatten().collect(),
        fix,
    };
    let origin = skipped.map(|it| scripts::origin_of(&it.line)).unwrap_or_default();
    Finding { origin, ..account.explains(launch, KIND, images) }
}

fn places(graph: &Graph, images: &[ImageId], name: &[u8]) -> Option<String> {
    let image = Some(images[0]).filter(|&it| !is_relay(graph, it) && !name.contains(&b'/'))?;
    let list = |folders: Vec<&[u8]>| match folders.is_empty() {
        true => "empty".to_owned(),
        false => some_of(&Vec::from_iter(folders.into_iter().map(text)), 8),
    };
    let own =
        facts::search(graph, images, name).map(|it| list(it.run_path.iter().map(|it| &it[..]).collect()));
    let variable = graph[image].environment.as_ref()?.get("LD_LIBRARY_PATH").map_or("not set".into(), |it| {
        let by = setter(graph, image, b"LD_LIBRARY_PATH").map(|it| format!(" ({})", it.words(graph)));
        list(elements(it).into_iter().filter(|it| !it.is_empty()).collect()) + &by.unwrap_or_default()
    });
    let denied = graph.events(image).find_map(|event| match event {
        Event::OpenFailed { path, error } if file_name(path) == name && !error.is("ENOENT") => {
            Some(format!("; {} {}", text(path), facts::meaning(error)))
        }
        _ => None,
    });
    let own = own.map(|it| format!(", and its run path {it}")).unwrap_or_default();
    Some(format!("its LD_LIBRARY_PATH was {variable}{own}{}", denied.unwrap_or_default()))
}
