//! One command or library is a different file for some ranks than for the others.

use std::hash::BuildHasher;

use bstr::ByteSlice;
use recording::{LoadedFile, file_name, folder_of};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::facts;
use super::victims::Account;
use crate::Certainty;
use crate::failure::was_ended;
use crate::findings::{Finding, Launch, MOST_GROUPS, Severity};
use crate::graph::{Graph, ImageId};
use crate::group::{distinct_by, grouped};
use crate::source::script_pieces;
use crate::variables::{Origin, Origins, elements};
use crate::words::{some_of, text};

const KIND: &str = "ranks-differ";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib*", "/usr/lib*", "/bin/*", "/usr/bin/*"];
const MOST_VARIANTS: usize = 16;

/// What ranks ask for: a command as it was written, and for a library the start of its name.
type Name<'a> = (&'a [u8], Option<&'a [u8]>);

/// One of the files that go by a name, and the images that got it.
struct Variant {
    file: LoadedFile,
    images: Vec<ImageId>,
}

/// False where that is not known.
pub fn differ(one: &LoadedFile, other: &LoadedFile) -> bool {
    match (&one.build_id, &other.build_id) {
        (Some(one), Some(other)) => one != other,
        _ => one.size.zip(other.size).is_some_and(|(one, other)| one != other),
    }
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let launches = grouped(graph.ranks().filter(|rank| graph[rank.start].launcher.is_some()), |rank| {
        graph[rank.start].launcher
    });
    let finding = |ranks: &Vec<crate::graph::Rank>| {
        let mut names: FxHashMap<Name<'_>, Vec<Variant>> = FxHashMap::default();
        for rank in ranks {
            let own = graph.ancestry(rank.application).take_while(|&image| graph.leads_to(rank.start, image));
            for image in own.filter(|&image| graph[image].error.is_none()) {
                files(graph, image)
                    .into_iter()
                    .for_each(|(name, file)| add(names.entry(name).or_default(), file, image));
            }
        }
        let mut split: Vec<_> = names
            .into_iter()
            .filter(|(name, variants)| variants.len() > 1 && !is_meant(graph, *name, variants))
            .collect();
        split.sort_by_key(|(name, variants)| (is_of_system(variants), name.1.is_some(), *name));
        let ((_, library), variants) = split.first()?;
        let others =
            split[1..].iter().map(|((command, library), _)| text(library.unwrap_or(command))).collect();
        Some(finding(launch, library.is_some(), variants, others))
    };
    let findings = launches.iter().filter(|ranks| ranks.len() > 1).filter_map(finding);
    distinct_by(findings.take(MOST_GROUPS), |finding| finding.fix.clone())
}

fn files(graph: &Graph, image: ImageId) -> Vec<(Name<'_>, std::borrow::Cow<'_, LoadedFile>)> {
    use std::borrow::Cow;
    let program = &graph[image].program;
    let Some(command) = program.argv.first().map(|word| &word[..]) else { return Vec::new() };
    if !program.interpreter.is_empty() {
        // A shell reads no further than it runs, so only the first piece can be compared.
        let own = script_pieces(graph, image)
            .find(|&(path, line, _)| line == 1 && file_name(path) == graph[image].name());
        let digest = |text: &[u8]| format!("{:016x}", FxBuildHasher.hash_one(text));
        let file =
            own.filter(|(.., text)| !text.is_cut() && !recording::has_mask(text)).map(|(path, _, text)| {
                LoadedFile { path: path.clone(), build_id: Some(digest(text)), ..LoadedFile::default() }
            });
        return Vec::from_iter(file.map(|file| ((command, None), Cow::Owned(file))));
    }
    let stem = |file: &'_ LoadedFile| file_name(&file.path).find(".so");
    let named = graph.loaded(image).map(|file| {
        let is_program = Some(&file.path) == program.binary.as_ref();
        (
            (
                command,
                stem(file).filter(|_| !is_program).map(|end| &file_name(&file.path)[..end + ".so".len()]),
            ),
            file,
        )
    });
    // Several files of one name in one process are plug-ins, each of its own package.
    let unique = grouped(named, |(name, _)| *name)
        .into_iter()
        .filter(|same| same.iter().all(|it| it.1.path == same[0].1.path));
    let files = unique.map(|same| (same[0].0, Cow::Borrowed(same[0].1)));
    // Of a binary, a log shows only the path.
    let path = program.path.strip_prefix(b"/usr").unwrap_or(&program.path);
    let unidentified =
        LoadedFile { path: program.path.clone(), build_id: Some(text(path)), ..LoadedFile::default() };
    files.chain(program.binary.is_none().then_some(((command, None), Cow::Owned(unidentified)))).collect()
}

fn add(variants: &mut Vec<Variant>, file: std::borrow::Cow<'_, LoadedFile>, image: ImageId) {
    if file.build_id.is_none() && file.size.is_none() {
        return;
    }
    match variants.iter().position(|variant| !differ(&variant.file, &file)) {
        Some(same) => variants[same].images.push(image),
        None if variants.len() < MOST_VARIANTS => {
            variants.push(Variant { file: file.into_owned(), images: vec![image] })
        }
        None => {}
    }
}

/// A launch of several programs may give each its own folder, and a wrapper may choose by rank.
fn is_meant(graph: &Graph, (command, library): Name<'_>, variants: &[Variant]) -> bool {
    let launcher = graph[variants[0].images[0]].launcher;
    let has_parts = launcher.is_some_and(|it| graph[it].program.argv.iter().any(|word| **word == *b":"));
    let paths_differ =
        |one: &Variant| graph[one.images[0]].program.binary != graph[variants[0].images[0]].program.binary;
    has_parts
        && command.contains(&b'/')
        && if library.is_some() {
            variants.iter().any(paths_differ)
        } else {
            variants[0].file.path != variants[1].file.path
        }
}

/// Nodes at different levels of their distribution's updates.
fn is_of_system(variants: &[Variant]) -> bool {
    variants.iter().all(|variant| {
        let path = &variant.file.path;
        launchers::matches(&SYSTEM_FOLDERS, path) && !path.contains_str("mpi")
    })
}

/// The line that made this variant's folder win, unless the other variant came by that line too.
fn chooser(graph: &Graph, variable: &str, own: &Variant, other: &Variant) -> Option<(Vec<u8>, Origin)> {
    let (image, rival) = (own.images[0], other.images[0]);
    let list = |image: ImageId| elements(graph[image].variable(variable).unwrap_or_default());
    let asked = if variable == "PATH" { &graph[image].program.path } else { &own.file.path };
    let is_its = |folder: &&[u8]| folder.strip_suffix(b"/").unwrap_or(folder) == folder_of(asked);
    let (own_list, other_list) = (list(image), list(rival));
    // A library's path has its links resolved, and the folder in the list may be one of them.
    let only_extra = || {
        Some(own_list.iter().filter(|it| !other_list.contains(it)).collect::<Vec<_>>())
            .filter(|it| it.len() == 1)
            .map(|it| *it[0])
    };
    let folder =
        own_list.iter().copied().find(is_its).or_else(|| only_extra().filter(|_| variable != "PATH"))?;
    let mut origins = Origins::new(graph);
    let origin = origins.of_element(image, variable, folder).unwrap_or_default();
    let is_shared = other_list.contains(&folder)
        && origins.of_element(rival, variable, folder).unwrap_or_default() == origin;
    (own_list != other_list && !is_shared).then(|| (folder.to_vec(), origin))
}

fn finding(launch: &Launch<'_>, is_library: bool, variants: &[Variant], others: Vec<String>) -> Finding {
    let graph = launch.graph;
    let variable = if is_library { "LD_LIBRARY_PATH" } else { "PATH" };
    let failed = launch.failures.iter().copied().find(|&it| !was_ended(graph, it));
    let has_failed = |variant: &Variant| {
        variant.images.iter().any(|&it| failed.is_some_and(|failed| graph.leads_to(it, failed)))
    };
    let (first, second) = (&variants[0], &variants[1]);
    let pairs = [(second, first), (first, second)]
        .map(|(odd, usual)| (odd, usual, chooser(graph, variable, odd, usual)));
    let is_remote = |variant: &Variant| graph.ancestry(variant.images[0]).any(|it| graph.hop(it).is_some());
    let best = pairs.into_iter().min_by_key(|(odd, _, chosen)| {
        let has_line = chosen.as_ref().is_some_and(|(_, origin)| origin.location.file.is_some());
        (!has_line, chosen.is_none(), !has_failed(odd), !is_remote(odd), odd.images.len())
    });
    let (odd, usual, chosen) = best.unwrap_or((second, first, None));
    let (odd_path, usual_path) = (text(&odd.file.path), text(&usual.file.path));
    let verb = if is_library { "loaded" } else { "ran" };
    let who = |variant: &Variant| graph.group_label(&variant.images);
    let mut summary = match odd_path == usual_path {
        true => format!(
            "{} {verb} another {odd_path} than {}: the hosts have different files at that path",
            who(odd),
            who(usual)
        ),
        false => format!("{} {verb} {odd_path}, but {} {usual_path}", who(odd), who(usual)),
    };
    let chosen = chosen.filter(|_| odd_path != usual_path);
    let fix = match &chosen {
        Some((folder, origin)) => {
            let (folder, place) = (text(folder), origin.location.brief());
            summary += &match &place {
                Some(place) => format!(": {place} puts {folder} in {variable}"),
                None => format!(": their {variable} has {folder} first"),
            };
            let instead = if is_library {
                format!("give every rank the same {variable}")
            } else {
                format!("write the full path {usual_path}")
            };
            format!(
                "take {folder} out of {variable}{}, or {instead}",
                place.map(|it| format!(" at {it}")).unwrap_or_default()
            )
        }
        None => format!(
            "install the same {} on every host, or use one copy on a shared file system",
            text(file_name(&usual.file.path))
        ),
    };
    let program = &graph[odd.images[0]].program;
    let is_unidentified = !is_library && program.binary.is_none() && program.interpreter.is_empty();
    let mut evidence: Vec<String> = match is_unidentified {
        true => vec!["a log does not show whether these paths lead to the same file".into()],
        false => variants.iter().take(4).map(|variant| identity(graph, variant)).collect(),
    };
    evidence.extend(mount_under(graph, odd));
    evidence
        .extend((!others.is_empty()).then(|| format!("also not the same for all: {}", some_of(&others, 4))));
    let account = Account { summary, evidence, fix };
    let all: FxHashSet<ImageId> =
        variants.iter().flat_map(|variant| variant.images.iter().copied()).collect();
    let is_hit = launch.failures.iter().any(|&it| graph.ancestry(it).any(|step| all.contains(&step)));
    let finding = match (is_of_system(variants), is_hit) {
        (false, false) if is_unidentified => Finding {
            severity: Severity::Note,
            certainty: Certainty::Inferred,
            ..account.warns(launch, KIND, &odd.images)
        },
        (false, true) => {
            let mut finding =
                Finding { certainty: Certainty::Inferred, ..account.explains(launch, KIND, &odd.images) };
            finding.images.extend(launch.failures.iter().filter(|it| all.contains(it)));
            finding
        }
        (true, false) => Finding { severity: Severity::Note, ..account.warns(launch, KIND, &odd.images) },
        _ => account.warns(launch, KIND, &odd.images),
    };
    let variables = Vec::from_iter(chosen.iter().map(|_| variable.into()));
    Finding { origin: chosen.map(|(_, origin)| origin).unwrap_or_default(), variables, ..finding }
}

fn identity(graph: &Graph, Variant { file, images }: &Variant) -> String {
    let id = file.build_id.as_ref().map(|id| {
        format!(
            "{} {}",
            if file.size.is_some() { "build id" } else { "digest" },
            crate::words::shortened(id, 12)
        )
    });
    let facts: Vec<String> = id.into_iter().chain(file.size.map(|size| format!("{size} bytes"))).collect();
    format!("{}{}: {}", text(&file.path), super::refusal::whom(graph, images), facts.join(", "))
}

fn mount_under(graph: &Graph, variant: &Variant) -> Option<String> {
    let mounts = graph.events(variant.images[0]).flat_map(|event| match event {
        recording::Event::Mounts { mounts } => &mounts[..],
        _ => &[],
    });
    // Only the mounts of the binary and the working directory are known, and `/` need not be the nearest.
    let is_binary = graph[variant.images[0]].program.binary.as_ref() == Some(&variant.file.path);
    let above = mounts
        .filter(|mount| variant.file.path.starts_with(&mount.path) && (is_binary || mount.path.len() > 1));
    let mount = Some(above.max_by_key(|mount| mount.path.len())?.clone());
    facts::mount(&recording::FileFacts { path: variant.file.path.clone(), mount, ..Default::default() })
}
