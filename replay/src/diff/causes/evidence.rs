//! How likely a difference is to have changed the outcome.

use recording::{Milestone, file_name};
use rustc_hash::FxHashSet;

use super::{Cause, MOST_CANDIDATES, MOST_PIECES};
use crate::diff::Kind;
use crate::diff::compare::Comparison;
use crate::diff::found::Found;
use crate::stderr::{has_word, stderr};
use crate::variables::is_wiring;

/// What the failing programs said, and which variables they asked for.
pub struct Evidence<'a> {
    lines: Vec<&'a [u8]>,
    asked: FxHashSet<&'a [u8]>,
    /// The questions of `MPI_Init` are not always recorded.
    called_init: bool,
}

impl<'a> Evidence<'a> {
    pub fn of(comparison: &Comparison<'a>, found: &'a [Found]) -> Self {
        let graph = comparison.bad.graph;
        let failures = || comparison.bad.failures.iter().copied().take(MOST_PIECES);
        let said = failures().flat_map(|image| stderr(graph, image).take(MOST_PIECES).map(|(line, _)| line));
        let warned = found.iter().filter(|it| it.kind == Kind::Stderr).filter_map(|it| it.bad.as_deref());
        let asked = failures().flat_map(|image| graph.questions(image)).map(|(name, _)| &name[..]);
        let called_init = failures().any(|image| graph.has_reached(image, Milestone::MpiInitCalled));
        Self {
            lines: said.chain(warned).take(MOST_CANDIDATES).collect(),
            asked: asked.collect(),
            called_init,
        }
    }

    pub fn wants(&self, found: &Found) -> bool {
        let is_said = |word: &[u8]| self.lines.iter().any(|line| has_word(line, word));
        match found.kind {
            Kind::Variable => {
                is_said(&found.name)
                    || self.asked.contains(&found.name[..])
                    || (self.called_init && launchers::mpi::is_setting(&found.name))
                    || (is_wiring(&found.name) && found.bad.is_none())
            }
            Kind::Open | Kind::Lookup | Kind::Library => is_said(file_name(&found.name)),
            Kind::Command => found.bad.is_none() || found.after.contains("could not"),
            _ => false,
        }
    }
}

/// From 0, for who ran it and where, to 6, for what a failing program wanted.
pub fn strength(cause: &Cause, found: &[Found]) -> u8 {
    let members = || cause.members().map(|it| &found[it]);
    // Two launches may be of different sizes, or wrapped differently, on purpose.
    let is_setting =
        members().any(|it| it.kind == Kind::RankCount || (it.kind == Kind::Step && it.is_detour));
    let of = |it: &Found| match it.kind {
        Kind::Ids | Kind::Cwd | Kind::RankCount => 0,
        Kind::Arguments | Kind::Step | Kind::Placement | Kind::File | Kind::Affinity if is_setting => 1,
        Kind::Variable if it.is_derived && is_setting => 1,
        Kind::Variable if it.location.file.is_some() => 4,
        Kind::Variable if it.bad.is_none() || it.name.ends_with(b"PATH") || launchers::is_owned(&it.name) => {
            3
        }
        Kind::Step => 3,
        Kind::Variable | Kind::Umask | Kind::File => 2,
        Kind::Arguments | Kind::Limit | Kind::Affinity | Kind::Mount => 4,
        Kind::Stderr | Kind::Exit => 2,
        _ => 5,
    };
    if cause.wanted.is_empty() { members().map(of).max().unwrap_or(0) } else { 6 }
}
