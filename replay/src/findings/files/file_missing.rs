//! A program could not open a file, and then said so or crashed.

use bstr::ByteSlice;
use recording::{Errno, Event, file_name, signal_name};

use super::facts;
use super::victims::{Account, failing_alike, spared};
use crate::Certainty;
use crate::evidence::{crash_site, end_of};
use crate::failure::{crash, is_routine_miss};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{last_words, paths_in};
use crate::words::text;

/// A fault below this address is the use of a null pointer, such as a failed `fopen` gives.
const NULL_PAGE: u64 = 4096;

pub struct Lack<'a> {
    pub path: &'a [u8],
    error: Errno,
    log_line: Option<u64>,
    /// The program named the file among its last words.
    is_named: bool,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    // Each rank may have a file of its own.
    let sign = |image| lack(graph, image).map(|lack| (graph[image].name(), lack.error, lack.is_named));
    let groups = failing_alike(launch, sign).into_iter().filter(|_| !launch.failures.is_empty());
    groups.filter_map(|(_, images)| finding(launch, &images)).collect()
}

pub fn lack(graph: &Graph, image: ImageId) -> Option<Lack<'_>> {
    let words = last_words(graph, image);
    let is_named = |path: &[u8]| {
        let names_it = |line: &[u8]| paths_in(line).any(|word| file_name(word) == file_name(path));
        !file_name(path).is_empty()
            && words.iter().any(|line| names_it(line) && !line.starts_with(b"File \""))
    };
    let misses = || {
        graph.records(image).rev().filter_map(|record| match &record.event {
            Event::OpenFailed { path, error } => {
                Some(Lack { path, error: error.clone(), log_line: record.line(), is_named: is_named(path) })
            }
            _ => None,
        })
    };
    let said = || {
        facts::files(graph, image).rev().find_map(|file| {
            let line = words.iter().find(|line| file.path.len() > 1 && line.contains_str(&file.path))?;
            let error = file
                .error
                .clone()
                .or_else(|| facts::error_in(line).filter(|it| it.is("EACCES") || it.is("EROFS")))?;
            (file.program.is_none() && !line.starts_with(b"File \"") && crash(graph, image).is_none())
                .then_some(Lack { path: &file.path, error, log_line: None, is_named: true })
        })
    };
    let before_crash = || {
        let (signal, details) = crash(graph, image)?;
        (signal_name(signal) == "SIGSEGV" && details.is_none_or(|it| it.address < NULL_PAGE)).then_some(())?;
        misses().find(|lack| !is_routine_miss(lack.path))
    };
    // The last file that it tried is one that it was told to read.
    let given = || {
        let is_given = |path: &[u8]| graph[image].program.argv.iter().skip(1).any(|word| **word == *path);
        let has_complained = !words.is_empty()
            && !words.iter().any(|line| line.starts_with(b"Traceback"))
            && crash(graph, image).is_none();
        misses()
            .find(|lack| !is_routine_miss(lack.path))
            .filter(|lack| has_complained && is_given(lack.path) && !graph[image].is_utility())
    };
    misses()
        .find(|lack| lack.is_named && !is_routine_miss(lack.path) && crash(graph, image).is_none())
        .or_else(said)
        .or_else(before_crash)
        .or_else(given)
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Option<Finding> {
    let (graph, first) = (launch.graph, images[0]);
    let Lack { path, error, log_line, is_named } = lack(graph, first)?;
    let (shown, file) = (text(path), facts::file(graph, first, path));
    let end = match crash(graph, first) {
        Some((signal, _)) => format!("then crashed with {}", signal_name(signal)),
        None => end_of(graph, first)?,
    };
    let cwd = graph.cwd(first).filter(|_| !path.starts_with(b"/"));
    let evidence = [
        Some(format!("last failed call: open {shown}: {error}{}", graph.cite(first, log_line))),
        facts::quote(graph, first, if is_named { file_name(path) } else { b"" }),
        crash(graph, first).and_then(|(_, details)| Some(crash_site(details?))),
        cwd.map(|cwd| facts::working_folder(graph, first, cwd)),
        file.and_then(|it| facts::unreachable(it).or(Some(format!("it has {}", facts::rights(it))))),
        file.and_then(facts::mount),
        spared(launch, images),
    ];
    let there = graph.on_hosts(images);
    let fix = match error.is("ENOENT") {
        true => {
            format!("create or copy {shown}{there}, or give a path on a file system that all hosts share")
        }
        false => format!("give this user access to {shown}{there}, or use another path"),
    };
    let who = if images.len() == 1 { graph.title(first) } else { graph.group_label(images) };
    let account = Account {
        summary: format!("{who} could not open {shown}, which {}{there}, and {end}", facts::meaning(&error)),
        evidence: evidence.into_iter().flatten().collect(),
        fix,
    };
    Some(Finding {
        certainty: Certainty::observed_if(is_named),
        ..account.explains(launch, "file-missing", images)
    })
}
