//! A program could not be started because something still had its file open for writing.

use recording::file_name;

use super::facts;
use super::refusal::{self, whom};
use super::victims::{Account, failing_alike};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::words::text;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |(path, images): (&[u8], Vec<ImageId>)| {
        let (first, shown) = (images[0], text(path));
        let refusal = refusal::of(graph, first)?;
        let holder = holder(graph, first, path);
        let evidence =
            [Some(refusal.call(graph, first)), refusal.files.first().and_then(|it| facts::mount(it))];
        let account = Account {
            summary: format!(
                "{shown}{} cannot be run while it is open for writing{}",
                whom(graph, &images),
                holder
                    .map(|(image, fd)| format!(": {} has it open as descriptor {fd}", graph.label(image)))
                    .unwrap_or_default()
            ),
            evidence: evidence.into_iter().flatten().collect(),
            fix: format!(
                "close {shown} before the launch, or wait for the copy or the build to end; `fuser` shows who has it open"
            ),
        };
        Some(account.explains(launch, "program-busy", &images))
    };
    let sign = |image| Some(refusal::of(graph, image).filter(|it| it.is("ETXTBSY"))?.path);
    failing_alike(launch, sign).into_iter().filter_map(finding).collect()
}

/// The process that handed down a descriptor of that file. A shell keeps its own script from descriptor 10 on.
fn holder(graph: &Graph, image: ImageId, path: &[u8]) -> Option<(ImageId, i32)> {
    let held = |image| {
        let descriptors = graph.state(image).descriptors?;
        Some(descriptors.iter().find(|it| it.fd < 10 && file_name(&it.target) == file_name(path))?.fd)
    };
    graph.ancestry(image).filter_map(|it| Some((graph[it].kernel_parent.unwrap_or(it), held(it)?))).last()
}
