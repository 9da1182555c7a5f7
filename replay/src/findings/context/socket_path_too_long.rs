//! A local socket's path has room for 107 bytes, and a long temporary folder used it up.

use bstr::ByteSlice;
use recording::{Address, Event};

use super::evidence::merged;
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{Said, has_any, stderr};
use crate::variables::setter;
use crate::words::text;

const LONGEST_PATH: usize = 107;
/// Programs add up to about 70 bytes of their own.
const LONG_FOLDER: usize = 36;
/// In the order in which programs look at them.
const FOLDERS: [&str; 7] = [
    "RAY_TMPDIR",
    "OMPI_MCA_orte_tmpdir_base",
    "PMIX_SERVER_TMPDIR",
    "TMPDIR",
    "TEMP",
    "TMP",
    "XDG_RUNTIME_DIR",
];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    merged(launch.failures_alike.iter().filter_map(|images| finding(launch.graph, images)))
}

fn finding(graph: &Graph, images: &[ImageId]) -> Option<Finding> {
    let image = images[0];
    let (complaint, full) = (complaint(graph, image), full_path(graph, image));
    let named = complaint.and_then(|(line, _)| {
        line.fields_with(|it| " '\"".contains(it)).find(|word| word.len() > LONGEST_PATH)
    });
    let socket = full.or(named);
    (complaint.is_some() || full.is_some()).then_some(())?;
    let folder = FOLDERS.into_iter().find_map(|name| {
        let value = graph[image].variable(name).filter(|value| value.len() >= LONG_FOLDER)?;
        socket
            .is_none_or(|socket| socket.contains_str(&value[..value.len().min(LONGEST_PATH)]))
            .then_some((name, value))
    });
    let mut evidence = vec![launch_path(graph, image), outcome(graph, image, complaint)];
    evidence.extend(full.map(|path| format!("its socket's path was cut to {}", text(path))));
    let finding = Finding { evidence, ..Finding::cause(graph, "socket-path-too-long", images) };
    let who = graph.group_label(images);
    let Some((name, value)) = folder else {
        return Some(Finding {
            summary: format!(
                "the path of a socket of {who} does not fit in the {LONGEST_PATH} bytes that Linux allows: {}",
                text(socket?)
            ),
            fix: "put the socket in a folder with a short path, such as /tmp".to_owned(),
            ..finding
        });
    };
    let setter = setter(graph, image, name.as_bytes());
    let set = setter.as_ref().map(|setter| format!(", {},", setter.words(graph))).unwrap_or_default();
    let finding = Finding {
        summary: format!(
            "{name}{set} is {} bytes long, so a socket of {who} under it does not fit in the {LONGEST_PATH} that Linux allows",
            value.len()
        ),
        fix: format!(
            "give the job a short one, as in `export {name}=/tmp`, or a short symbolic link to this one"
        ),
        certainty: Certainty::observed_if(socket.is_some()),
        ..finding
    };
    Some(finding.about(setter))
}

/// Most programs refuse before they make any call.
fn complaint(graph: &Graph, image: ImageId) -> Option<Said<'_>> {
    stderr(graph, image).find(|(line, _)| {
        let line = line.to_ascii_lowercase();
        let has = |phrases: &[&str]| has_any(&line, phrases);
        has(&["af_unix", "socket", "sun_path", "sockaddr_un", "ipc path", "controlpath"])
            && has(&["too long", "longer than", "exceed", "truncated"])
            && has(&["path", "name", "address"])
    })
}

/// A path that fills all the room, and on which a call failed.
fn full_path(graph: &Graph, image: ImageId) -> Option<&[u8]> {
    graph.events(image).find_map(|event| match event {
        Event::Socket(socket) if socket.error.is_some() => {
            match socket.peer.as_ref().or(socket.local.as_ref())? {
                Address::Unix(path) if path.len() >= LONGEST_PATH => Some(&**path),
                _ => None,
            }
        }
        _ => None,
    })
}
