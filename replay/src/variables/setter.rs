//! Who gave a variable the value that an image got.

use super::{Difference, Origin, Origins, differences};
use crate::graph::{Graph, ImageId};

pub struct Setter<'a> {
    /// The first image with this value.
    pub at: ImageId,
    pub difference: Difference<'a>,
    pub origin: Origin,
}

/// The last change to it on the image's launch path, which may be its removal.
pub fn setter<'a>(graph: &'a Graph, image: ImageId, name: &[u8]) -> Option<Setter<'a>> {
    graph.heritage(image).find_map(|at| {
        let difference = differences(graph, at).into_iter().find(|it| it.name == name)?;
        Some(Setter { at, difference, origin: Origins::new(graph).of(at, &[difference]).pop()? })
    })
}

impl Setter<'_> {
    /// `set at job.sh:3`, `set by mpirun 2841`, and so on.
    pub fn words(&self, graph: &Graph) -> String {
        let (node, verb) = (&graph[self.at], if self.difference.new.is_some() { "set" } else { "removed" });
        let daemon = node.kernel_parent.filter(|_| node.started_by.is_some());
        match (self.origin.location.brief(), daemon.or(node.heir_of)) {
            (Some(place), _) => format!("{verb} at {place}"),
            (None, Some(actor)) => format!("{verb} by {}", graph.label(actor)),
            (None, None) => format!("{verb} before the recording began"),
        }
    }
}
