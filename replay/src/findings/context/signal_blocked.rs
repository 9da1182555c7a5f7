//! A program began with SIGCHLD blocked, and so never learns that its child has ended.

use recording::Event;

use super::evidence::{launch_line, merged, with_failures};
use crate::Certainty;
use crate::evidence::launch_path;
use crate::failure::was_ended;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;

fn has(graph: &Graph, image: ImageId, is_pending: bool) -> bool {
    graph.events(image).any(|event| *event == Event::ChildSignalBlocked { is_pending })
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let is_stuck = |&image: &ImageId| {
        let has_ended = |&child: &ImageId| graph.exit(child).is_some();
        (graph.exit(image).is_none() || was_ended(graph, image))
            && graph.successor(image).is_none()
            && graph[image].role.is_none()
            && has(graph, image, true)
            && has(graph, image, false)
            && graph[image].children.iter().all(has_ended)
    };
    let alike = grouped(graph.images().filter(is_stuck), |&image| graph[image].history);
    merged(alike.iter().take(MOST_GROUPS).map(|images| finding(launch, images)))
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Finding {
    let (graph, image) = (launch.graph, images[0]);
    let mut above = graph.kernel_ancestry(image);
    let blocker = above.find(|&step| !has(graph, step, false));
    let from = blocker.map_or("whatever started the recording".to_owned(), |blocker| graph.label(blocker));
    Finding {
        summary: format!(
            "{} never learnt that its child had ended: it inherited a blocked SIGCHLD from {from}",
            graph.group_label(images)
        ),
        evidence: vec![
            launch_path(graph, image),
            format!(
                "{} has a handler for SIGCHLD, and was waiting with one pending and blocked",
                graph.title(image)
            ),
        ],
        fix: format!("unblock it first, as in `env --default-signal=CHLD {} ...`", graph.name(image)),
        certainty: Certainty::Inferred,
        origin: launch_line(graph, image),
        ..Finding::cause(graph, "signal-blocked", &with_failures(launch, images, image))
    }
}
