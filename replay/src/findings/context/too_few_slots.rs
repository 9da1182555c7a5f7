//! A launcher refused to start more ranks than it had been given room for.

use launchers::{Role, claims};

use super::evidence::{launch_line, merged};
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::said;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    merged(launch.failures_alike.iter().filter_map(|images| finding(launch.graph, images)))
}

fn finding(graph: &Graph, images: &[ImageId]) -> Option<Finding> {
    let (image, node) = (images[0], &graph[images[0]]);
    let environment = node.environment.as_ref().filter(|_| node.role == Some(Role::Launcher))?;
    let (shortage, complaint) = claims(&node.program).find_map(|(launcher, _)| {
        let shortage = launcher.shortage(&node.program.argv, environment)?;
        said(graph, image, &[shortage.complaint]).map(|complaint| (shortage, complaint))
    })?;
    Some(Finding {
        summary: format!("{} was asked for more than it had room for: {}", graph.label(image), shortage.why),
        evidence: vec![launch_path(graph, image), outcome(graph, image, Some(complaint))],
        fix: format!("ask for fewer ranks; or {}", shortage.fix),
        origin: launch_line(graph, image),
        ..Finding::cause(graph, "too-few-slots", images)
    })
}
