//! What was on an image's launch path and did not reach it.

use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use super::difference::{by_name, elements, is_list};
use super::{Difference, differences, is_routine, last_differences};
use crate::graph::{Graph, ImageId};

pub struct Loss<'a> {
    pub difference: Difference<'a>,
    /// The last image that started with it.
    pub actor: ImageId,
    /// The first image without it; the actor itself if that is a shell that failed.
    pub at: ImageId,
    /// The variable is gone, rather than overwritten.
    pub is_absent: bool,
    /// The value that is gone, or a list's elements that are.
    pub missing: Vec<&'a [u8]>,
}

/// In launch order, the last for each name. What was restored on the way is no loss.
pub fn losses(graph: &Graph, image: ImageId) -> Vec<Loss<'_>> {
    let Some(environment) = graph[image].last_environment.as_ref().or(graph[image].environment.as_ref())
    else {
        return Vec::new();
    };
    let arrived = by_name(environment);
    let mut found = Vec::new();
    let mut settled = FxHashSet::default();
    let path = graph.heritage(image);
    let steps = path.filter_map(|at| Some((graph[at].heir_of?, at, differences(graph, at))));
    for (actor, at, differences) in [(image, image, last_differences(graph, image))].into_iter().chain(steps)
    {
        for difference in differences.into_iter().rev() {
            let Difference { name, old: Some(old), new } = difference else { continue };
            let now = arrived.get(name);
            let missing = match now {
                _ if is_routine(name) || settled.contains(name) => continue,
                None if new.is_some() => continue,
                Some(now) if now.cut || old.cut => continue,
                Some(now) if is_list(name) => {
                    let kept = [now.value, new.map_or(b"", |new| new.value)];
                    let kept: FxHashSet<&[u8]> = kept.into_iter().flat_map(elements).collect();
                    elements(old.value)
                        .into_iter()
                        .filter(|it| !it.is_empty() && !kept.contains(it))
                        .collect()
                }
                // A value that was added to, as flags are, is still there.
                Some(now) if now.value.contains_str(old.value) => continue,
                _ => vec![old.value],
            };
            if !missing.is_empty() {
                settled.insert(name);
                found.push(Loss { difference, actor, at, is_absent: now.is_none(), missing });
            }
        }
    }
    found.reverse();
    found
}
