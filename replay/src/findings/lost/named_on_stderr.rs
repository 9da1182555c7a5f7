//! The program named it in its last words.

use rustc_hash::FxHashSet;

use super::{Judge, Need, Victim, names_in};
use crate::graph::{Graph, ImageId};
use crate::stderr::stderr;
use crate::words::text;

/// A shorter name turns up by chance.
const SHORTEST_NAME: usize = 3;

/// The words on its stderr that may be variables.
pub(super) fn names(graph: &Graph, image: ImageId) -> FxHashSet<&[u8]> {
    let lines = stderr(graph, image).map(|(line, _)| line);
    let looks_like_one =
        |name: &&[u8]| name.len() >= SHORTEST_NAME && name.iter().any(|byte| !byte.is_ascii_lowercase());
    lines.flat_map(names_in).filter(looks_like_one).collect()
}

pub(super) fn sign<'a>(victim: &'a Victim<'a>) -> Judge<'a> {
    let words = names(victim.graph, victim.image);
    Box::new(move |loss, _| {
        let name = loss.difference.name;
        words.get(name)?;
        Need::of(
            loss,
            5,
            true,
            format!("{} named {} on stderr", victim.graph.title(victim.image), text(name)),
        )
    })
}
