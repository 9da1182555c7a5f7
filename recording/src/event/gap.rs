//! What a recording lacks.

use serde::{Deserialize, Serialize};

use crate::Event;

/// Something that was not captured, so that "not seen" is never taken for "not there".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub kind: GapKind,
    /// One plain sentence: what is missing, and why.
    pub detail: String,
    /// How to capture it next time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Gap {
    pub fn new(kind: GapKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), remedy: None }
    }

    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

impl From<Gap> for Event {
    fn from(gap: Gap) -> Self {
        Self::Gap(Box::new(gap))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    /// Environments are missing, or some of their values.
    Environment,
    /// The text that shells read is missing or cut.
    ShellText,
    /// Bash could not be watched, so its lines are inferred.
    ShellLines,
    Getenv,
    Stderr,
    /// Some system calls went unseen. Routine in a rank past its start-up.
    Calls,
    Times,
    /// A process was let go, or could not be followed; so were its descendants.
    Untraced,
    /// Events were lost because the output was too slow.
    Dropped,
    /// Lines of the input could not be read.
    Unreadable,
    /// The recording ends before the launch did.
    Cut,
    /// A traced daemon ended or was restarted.
    Restart,
    /// A host of the launch was not recorded.
    Host,
    #[serde(other)]
    Other,
}
