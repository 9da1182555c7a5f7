//! One process has loaded two MPI libraries, whose handles do not fit each other.

use recording::file_name;

use super::facts;
use super::victims::{Account, alike};
use crate::Certainty;

use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::words::text;

const KIND: &str = "two-mpi-libraries";

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |([one, other], images): ([&[u8]; 2], Vec<ImageId>)| {
        let program = text(&graph[images[0]].program.path);
        let preload =
            graph[images[0]].variable("LD_PRELOAD").map(|list| format!("its LD_PRELOAD was {}", text(list)));
        let account = Account {
            summary: format!(
                "{} loaded two MPI libraries, {} and {}",
                graph.group_label(&images),
                text(one),
                text(other)
            ),
            evidence: preload
                .into_iter()
                .chain(images.iter().find_map(|&it| facts::quote(graph, it, "")))
                .collect(),
            fix: format!(
                "build {program} and every library that it uses with the same MPI; `ldd` on each shows which brings the other"
            ),
        };
        match launch.failures.first().is_some_and(|first| images.contains(first)) {
            true => Finding { certainty: Certainty::Inferred, ..account.explains(launch, KIND, &images) },
            false => account.warns(launch, KIND, &images),
        }
    };
    alike(graph.images().filter_map(|image| Some((pair(graph, image)?, image))))
        .into_iter()
        .map(finding)
        .collect()
}

fn pair(graph: &Graph, image: ImageId) -> Option<[&[u8]; 2]> {
    let is_named =
        |names: &[&str], file: &recording::LoadedFile| launchers::matches(names, file_name(&file.path));
    let mut libraries = graph.loaded(image).filter(|file| is_named(&launchers::MPI_CORES, file));
    let one = libraries.next()?;
    let other = libraries.find(|other| {
        other.path != one.path && (other.build_id.is_none() || other.build_id != one.build_id)
    })?;
    let is_translated = graph.loaded(image).any(|file| launchers::is_mpi_translator(&file.path));
    (!is_translated).then_some([&one.path, &other.path])
}
