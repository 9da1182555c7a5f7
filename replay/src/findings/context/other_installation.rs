//! An inherited variable pointed a program at the files of another installation of itself.

use super::evidence::merged;
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::said;
use crate::variables::setter;
use crate::words::{shortened, text};

/// The variable, and what a program says when it finds the wrong files, or none, there.
const POINTERS: [(&str, &[&str]); 3] = [
    ("PYTHONHOME", &["No module named 'encodings'", "No module named site", "SRE module mismatch"]),
    (
        "PYTHONPATH",
        &["SRE module mismatch", "Fatal Python error: init_", "Fatal Python error: Py_Initialize"],
    ),
    ("PERL5LIB", &["perl binaries are mismatched", "doesn't match executable", "does not match executable"]),
];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    merged(launch.failures_alike.iter().filter_map(|images| finding(launch.graph, images)))
}

fn finding(graph: &Graph, images: &[ImageId]) -> Option<Finding> {
    let image = images[0];
    let (name, value, complaint) = POINTERS.into_iter().find_map(|(name, complaints)| {
        let value = graph[image].variable(name).filter(|value| !value.is_empty())?;
        Some((name, value, said(graph, image, complaints)?))
    })?;
    let setter = setter(graph, image, name.as_bytes())?;
    let finding = Finding {
        summary: format!(
            "{name}, {}, sent {} to {} for its own files, and those there are not its own",
            setter.words(graph),
            graph.group_label(images),
            shortened(&text(value), 100)
        ),
        evidence: vec![launch_path(graph, image), outcome(graph, image, Some(complaint))],
        fix: format!("`unset {name}` before this program, or run the one that belongs to that folder"),
        certainty: Certainty::Inferred,
        ..Finding::cause(graph, "other-installation", images)
    };
    Some(finding.about(Some(setter)))
}
