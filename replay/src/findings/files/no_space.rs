//! A file system, often the one for shared memory, is full or too small.

use bstr::ByteSlice;
use recording::{FileFacts, signal_name};

use super::facts;
use super::victims::{Account, failing_alike, speakers};
use crate::Certainty;
use crate::failure::crash;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{has_any, last_words, stderr};
use crate::words::{size, text};

const SHARED_MEMORY: &[u8] = b"/dev/shm";
/// No MPI library starts a rank with less shared memory.
const LEAST_SHARED_MEMORY: u64 = 8 << 20;
/// These say ENOSPC of a table in the kernel, not of a file system.
const OTHER_CALLS: [&str; 6] = ["inotify*", "sem*", "shm*", "msg*", "epoll*", "fork"];

const MOST_EXAMINED: usize = 64;

struct Shortage<'a> {
    /// What shows it.
    sign: String,
    /// A file on the file system, where that is known.
    file: Option<&'a FileFacts>,
    path: Option<&'a [u8]>,
    is_quota: bool,
    is_certain: bool,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    // Each look goes through the launcher's stderr, and a small /dev/shm hits the first ranks too.
    let earliest = &launch.failures[..launch.failures.len().min(MOST_EXAMINED)];
    let shortage = |image| {
        let in_shared_memory = || earliest.contains(&image).then(|| by_size(graph, image))?;
        by_call(graph, image).or_else(|| by_crash(graph, image)).or_else(in_shared_memory)
    };
    let finding = |(_, images): ((), Vec<ImageId>)| {
        let best = images.iter().take(MOST_EXAMINED).filter_map(|&it| Some((it, shortage(it)?)));
        let (first, shortage) = best.min_by_key(|(_, it)| (it.file.is_none(), !it.is_certain))?;
        let certainty = Certainty::observed_if(shortage.is_certain);
        let mut account = account(graph, &shortage, &images);
        account
            .evidence
            .extend(["pace", "uota", "emory"].iter().find_map(|it| facts::quote(graph, first, it)));
        Some(Finding { certainty, ..account.explains(launch, "no-space", &images) })
    };
    failing_alike(launch, |image| shortage(image).map(drop)).into_iter().filter_map(finding).collect()
}

fn by_call(graph: &Graph, image: ImageId) -> Option<Shortage<'_>> {
    let is_shortage = |error: &recording::Errno| error.is("ENOSPC") || error.is("EDQUOT");
    let call = facts::failed_calls(graph, image).find(|call| is_shortage(&call.error));
    if call.is_some_and(|call| launchers::matches(&OTHER_CALLS, call.call.as_bytes())) {
        return None;
    }
    let said = || last_words(graph, image).into_iter().filter_map(facts::error_in).find(is_shortage);
    let error = call.map(|call| call.error.clone()).or_else(said)?;
    let path = call.and_then(|call| call.path.as_deref());
    let is_named = |file: &&FileFacts| {
        file.path.len() > 1 && stderr(graph, image).any(|(line, _)| line.contains_str(&file.path))
    };
    let is_small = |file: &&FileFacts| file.space.is_some_and(|it| it.free_bytes < LEAST_SHARED_MEMORY);
    let file = path.and_then(|path| facts::file(graph, image, path));
    let file =
        file.or_else(|| facts::files(graph, image).find(|it| it.space.as_ref().is_some_and(facts::is_full)));
    let file = file.or_else(|| facts::files(graph, image).filter(|it| it.program.is_none()).find(is_named));
    let name = call.map(|call| &call.call[..]).filter(|name| !name.is_empty()).unwrap_or("a call");
    Some(Shortage {
        sign: format!(
            "{name}{} failed with {error}",
            path.map(|it| format!(" on {}", text(it))).unwrap_or_default()
        ),
        file: file.or_else(|| facts::files(graph, image).find(is_small)),
        path,
        is_quota: error.is("EDQUOT"),
        is_certain: call.is_some(),
    })
}

/// A page of a mapped file is given space only when it is first touched.
fn by_crash(graph: &Graph, image: ImageId) -> Option<Shortage<'_>> {
    let (_, details) = crash(graph, image).filter(|(signal, _)| signal_name(*signal) == "SIGBUS")?;
    let mapped = details?.mapped.as_ref()?;
    let file =
        facts::file(graph, image, mapped).filter(|it| it.space.as_ref().is_some_and(facts::is_full))?;
    let sign = format!("it got SIGBUS as it touched a page of {}", text(mapped));
    Some(Shortage { sign, file: Some(file), path: Some(mapped), is_quota: false, is_certain: true })
}

/// MPI libraries test for room, or give a refused segment back at once, and then blame something else.
fn by_size(graph: &Graph, image: ImageId) -> Option<Shortage<'_>> {
    let tellers = || [Some(image), graph[image].launcher].into_iter().flatten();
    let mut files = tellers().filter_map(|it| facts::file(graph, it, SHARED_MEMORY));
    let file = files.find(|it| it.space.is_some_and(|it| it.free_bytes < LEAST_SHARED_MEMORY));
    let says = |words: &[&str]| {
        let mut lines = tellers().flat_map(|it| stderr(graph, it)).map(|(line, _)| line.to_ascii_lowercase());
        lines.any(|line| has_any(&line, words))
    };
    let sign = match file {
        _ if says(&["not enough space for /dev/shm"]) => {
            "its MPI library found too little room for a segment"
        }
        Some(_) if says(&["memory", "/dev/shm", "space"]) => "it complained of memory or space",
        Some(_) if says(&["mpi_init"]) => "it failed in MPI_Init, which makes segments of shared memory",
        _ => return None,
    };
    Some(Shortage { sign: sign.into(), file, path: Some(SHARED_MEMORY), is_quota: false, is_certain: false })
}

fn account(graph: &Graph, shortage: &Shortage<'_>, images: &[ImageId]) -> Account {
    let mount = shortage.file.and_then(|file| file.mount.as_ref());
    let place = mount.map(|mount| &mount.path[..]).or(shortage.path);
    let room = shortage.file.and_then(|file| file.space).filter(|_| !shortage.is_quota).map(|space| {
        match space.free_files {
            Some(0) => ", which can hold no more files".to_owned(),
            _ => format!(", which holds {} and has {} free", size(space.bytes), size(space.free_bytes)),
        }
    });
    let lack = if shortage.is_quota { "exceeded the disk quota" } else { "ran out of space" };
    let fix = match place {
        Some(place) if place.starts_with(SHARED_MEMORY) => {
            "enlarge /dev/shm (`mount -o remount,size=1G /dev/shm`; for a container, `--shm-size=1g`), or remove what old jobs left there".into()
        }
        _ if shortage.is_quota => "remove files, ask for a larger quota, or write to another file system".into(),
        _ => "free space there, or write to another file system; for temporary files, set TMPDIR".to_owned(),
    };
    let place = place.map(|place| format!(" in {}", text(place))).unwrap_or_default();
    Account {
        summary: format!("{} {lack}{place}{}", speakers(graph, images), room.unwrap_or_default()),
        evidence: [shortage.sign.clone()].into_iter().chain(shortage.file.and_then(facts::mount)).collect(),
        fix,
    }
}
