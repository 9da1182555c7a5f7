//! Docker and its like run the container elsewhere, and relay only its stderr and its status.

use launchers::containers::runtime;
use launchers::matches;

use super::named_on_stderr;
use crate::Certainty;
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::variables::{Origins, container, is_routine};
use crate::words::text;

/// The container has its own, or the runtime itself may speak of them.
const NOT_MEANT: &[&str] =
    &["PATH", "HOME", "USER", "SHELL", "TERM", "TMPDIR", "LANG", "XDG_*", "DOCKER_*", "CONTAINER*", "DBUS_*"];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let is_open = |image: &ImageId| !earlier.iter().any(|finding| finding.images.first() == Some(image));
    let alike = grouped(launch.failures.iter().copied(), |&image| graph[image].history);
    let open = alike.iter().filter(|images| is_open(&images[0]));
    open.take(MOST_GROUPS).filter_map(|images| finding(graph, images)).collect()
}

fn finding(graph: &Graph, images: &[ImageId]) -> Option<Finding> {
    let (client, node) = (images[0], &graph[images[0]]);
    let runtime = runtime(&node.program).filter(|runtime| runtime.is_detached)?;
    let named = named_on_stderr::names(graph, client);
    let name = node.environment.as_ref()?.variables().map(|variable| variable.name).find(|name| {
        named.contains(name)
            && !is_routine(name)
            && !matches(NOT_MEANT, name)
            && !runtime.may_pass(&node.program.argv, name)
    })?;
    let origin = container::left_out(graph, (client, runtime), name, &Origins::new(graph).of_launch(client));
    Some(Finding {
        summary: format!(
            "{} never reached the container of {}: {} passes in only the variables that it is told to",
            text(name),
            graph.group_label(images),
            graph.name(client)
        ),
        evidence: vec![
            launch_path(graph, client),
            format!(
                "{} had {}, and its container named it on stderr and failed",
                graph.title(client),
                text(name)
            ),
        ],
        fix: origin.fix.clone()?,
        certainty: Certainty::Inferred,
        variables: vec![name.into()],
        origin,
        ..Finding::cause(graph, "variable-lost", images)
    })
}
