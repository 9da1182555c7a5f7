//! Folds events into the launch graph and answers questions about it.
//!
//! Start at [`graph`]. Each answer is a plain function of it, and its type is its JSON form.

pub mod arguments;
pub mod bisect;
mod blame;
pub mod blind_spots;
pub mod diff;
mod evidence;
mod failure;
pub mod findings;
pub mod graph;
pub mod grid;
pub mod group;
pub mod net;
pub mod overview;
pub mod placement;
pub mod plan;
pub mod playback;
pub mod show;
pub mod sockets;
pub mod source;
pub mod stalls;
mod stderr;
pub mod timeline;
pub mod tree;
pub mod variables;
pub mod words;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Certainty {
    /// The recording shows it happening.
    Observed,
    /// Worked out from what the recording shows.
    Inferred,
    /// Shown by a re-run.
    Confirmed,
}

impl Certainty {
    fn observed_if(is_observed: bool) -> Self {
        if is_observed { Self::Observed } else { Self::Inferred }
    }
}
