//! A program or a library lies on a file system that is mounted `noexec`.

use bstr::ByteSlice;
use recording::{FileFacts, Missing, file_name};

use super::facts;
use super::refusal::{self, whom};
use super::victims::{Account, failing_alike, spared};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::stderr;
use crate::words::text;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |(path, images): (&[u8], Vec<ImageId>)| {
        let first = images[0];
        let file = on_noexec(graph, first)?;
        let (path, mount) = (text(path), text(&file.mount.as_ref()?.path));
        let evidence = [
            refusal::of(graph, first).map(|it| it.call(graph, first)),
            facts::quote(graph, first, file_name(&file.path)),
            facts::mount(file),
            spared(launch, &images),
        ];
        let account = Account {
            summary: format!(
                "{path}{} cannot be run, because {mount} is mounted noexec",
                whom(graph, &images)
            ),
            evidence: evidence.into_iter().flatten().collect(),
            fix: format!("copy it to another file system, or have {mount} mounted with `exec`"),
        };
        Some(account.explains(launch, "noexec-mount", &images))
    };
    failing_alike(launch, |image| Some(&on_noexec(graph, image)?.path[..]))
        .into_iter()
        .filter_map(finding)
        .collect()
}

fn on_noexec(graph: &Graph, image: ImageId) -> Option<&FileFacts> {
    let is_noexec = |file: &&FileFacts| {
        file.error.is_none()
            && file.mount.as_ref().is_some_and(|it| it.options.split_str(",").any(|it| it == b"noexec"))
    };
    if let Some(refusal) = refusal::of(graph, image).filter(refusal::Refusal::is_denial) {
        return refusal.files.into_iter().find(is_noexec);
    }
    let library = stderr(graph, image).find_map(|(line, _)| match Missing::said_in(line)? {
        Missing::Unmappable(library) => Some(file_name(library)),
        _ => None,
    })?;
    facts::files(graph, image).filter(|file| file_name(&file.path) == library).find(is_noexec)
}
