//! The answer of `diff`: what sets a bad launch apart from a good one.
//!
//! `align` pairs the images of two [`Side`]s by role. Each file in `compare` looks at one thing
//! that shapes a run, and asks `noise` whether two values differ by more than chance. `causes`
//! puts each difference beneath the one that led to it, and `report` words the outcome.

mod align;
mod causes;
mod compare;
mod found;
mod learned;
mod noise;
mod report;
mod side;
mod side_by_side;

use recording::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

use self::compare::Comparison;
use self::learned::Learned;
pub use self::side::Side;
pub use self::side_by_side::{SideBySide, side_by_side};
use crate::Certainty;

#[derive(Default, Serialize, JsonSchema)]
pub struct Diff {
    /// Those that matter, the most likely cause first.
    pub differences: Vec<Difference>,
    /// What one side did not capture.
    pub not_comparable: Vec<Difference>,
    /// How many differences do not matter, for each reason.
    pub hidden: Vec<Hidden>,
    /// With `--all`, those differences themselves.
    pub noise: Vec<Difference>,
}

#[derive(Serialize, JsonSchema)]
pub struct Hidden {
    pub reason: &'static str,
    pub count: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Difference {
    pub kind: Kind,
    /// One sentence, which ends with the first consequence.
    pub summary: String,
    /// The variable, file, program or limit.
    pub name: Bytes,
    /// Null where that side lacks it.
    pub good: Option<Bytes>,
    pub bad: Option<Bytes>,
    /// The line at which it arose, where a file did it.
    pub file: Option<Bytes>,
    pub line: Option<u32>,
    /// For a file, the lines that differ.
    pub lines: Vec<Line>,
    /// The first process on each side that shows it.
    pub good_process: String,
    pub process: String,
    /// The bad launch's ranks and hosts that show it.
    pub ranks: Vec<u32>,
    pub hosts: Vec<String>,
    /// That one difference led to another is always inferred.
    pub certainty: Certainty,
    /// Why it is hidden.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// For several variables that fared alike, each of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Difference>,
    /// What followed from it, in launch order.
    pub consequences: Vec<Difference>,
    /// The summary without the consequence.
    #[serde(skip)]
    pub headline: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The text of a script, a start-up file or a host file.
    File,
    Ids,
    Cwd,
    Variable,
    Arguments,
    /// Which file a command resolved to, or that file's contents.
    Command,
    /// A wrapper or a branch that only one side has.
    Step,
    Library,
    Limit,
    Umask,
    Affinity,
    Descriptor,
    Mount,
    RankCount,
    Placement,
    Lookup,
    Address,
    /// A file that a failing program could not open.
    Open,
    Time,
    Stderr,
    Exit,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Line {
    /// Whether the bad side has it, rather than the good one.
    pub added: bool,
    pub number: u32,
    pub text: Bytes,
}

/// `healthy` are further good launches: what varies among them and `good` is noise.
pub fn diff(good: &Side<'_>, bad: &Side<'_>, healthy: &[Side<'_>], lists_noise: bool) -> Diff {
    let mut learned = Learned::default();
    for other in healthy {
        learned.add(&Comparison::of(good, other).run());
    }
    let comparison = Comparison::of(good, bad);
    let mut found = comparison.run();
    learned.apply(&mut found);
    let causes = causes::arrange(&comparison, &mut found);
    report::report(&comparison, &found, &causes, lists_noise)
}
