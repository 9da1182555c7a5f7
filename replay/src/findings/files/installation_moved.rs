//! An MPI library looks for its own files under a prefix that does not have them.

use super::facts;
use super::victims::{Account, failing_alike, speakers};
use crate::Certainty;
use crate::findings::{Finding, Launch};
use crate::graph::ImageId;
use crate::stderr::stderr;
use crate::variables::Origins;
use crate::words::text;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let finding = |((variable, prefix), images): ((&str, &[u8]), Vec<ImageId>)| {
        let first = images[0];
        let is_set = graph[first].variable(variable).is_some();
        let origin = Origins::new(graph).of_element(first, variable, prefix).unwrap_or_default();
        let why = if is_set {
            format!("{variable} names that folder")
        } else {
            "it was moved after it was built".into()
        };
        let account = Account {
            summary: format!(
                "{} looks for its MPI's own files in {}, where they are not: {why}",
                speakers(graph, &images),
                text(prefix)
            ),
            evidence: Vec::from_iter(facts::quote(graph, first, prefix)),
            fix: format!(
                "set {variable} to the folder where that MPI now is{}",
                if is_set { ", or unset it" } else { "" }
            ),
        };
        Finding {
            origin,
            certainty: Certainty::Inferred,
            ..account.explains(launch, "installation-moved", &images)
        }
    };
    let sign = |image| launchers::empty_prefix(&Vec::from_iter(stderr(graph, image).map(|(line, _)| line)));
    failing_alike(launch, sign).into_iter().map(finding).collect()
}
