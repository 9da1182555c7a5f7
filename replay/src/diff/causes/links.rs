//! Whether one difference led to another.

use bstr::ByteSlice;
use recording::{Bytes, file_name};

use super::{MOST_PIECES, stage};
use crate::diff::Kind;
use crate::diff::compare::{Comparison, is_resolvers};
use crate::diff::found::Found;
use crate::stderr::has_word;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// It is the sort of thing that the earlier one brings about.
    Likely,
    /// The one names the other.
    Shown,
}

fn pieces(found: &Found) -> impl Iterator<Item = &Bytes> {
    found.gone.iter().take(MOST_PIECES).chain(found.came.iter().take(MOST_PIECES))
}

/// Whether an earlier difference on the path, at pair `above`, led to this one.
pub fn link(
    comparison: &Comparison<'_>,
    (above, earlier): (usize, &Found),
    (at, later): (usize, &Found),
) -> Option<Link> {
    let mentions = |word: &[u8]| pieces(earlier).any(|piece| has_word(piece, word));
    // The same text differs in both, on the same side.
    let shares = |ours: &[Bytes], theirs: &[Bytes]| {
        let is_in = |one: &Bytes, other: &Bytes| one == other || (other.len() > 3 && has_word(one, other));
        ours.iter().take(MOST_PIECES).any(|one| {
            theirs.iter().take(MOST_PIECES).any(|other| {
                is_in(one, other) || is_in(other, one) || (earlier.kind == Kind::File && has_word(one, other))
            })
        })
    };
    let is_copy = || shares(&earlier.came, &later.came) || shares(&earlier.gone, &later.gone);
    let is_parent = comparison.pairs[at].up == Some(above);
    let is_acting = match earlier.kind {
        Kind::Step => at == above && earlier.is_detour && (later.is_detour || later.kind == Kind::Arguments),
        _ if later.is_own_doing() => at == above,
        _ => is_parent || (at == above && stage(earlier).0 == 0),
    };
    if earlier.kind == Kind::File && is_resolvers(&earlier.name) {
        return matches!(later.kind, Kind::Lookup | Kind::Address).then_some(Link::Shown);
    }
    let is_shown = match (earlier.kind, later.kind) {
        (Kind::Arguments, Kind::File)
            if shares(&later.came, &earlier.came) && shares(&later.gone, &earlier.gone) =>
        {
            true
        }
        (_, Kind::File) if later.good.is_some() && later.bad.is_some() => {
            later.good != later.bad
                && earlier.kind != Kind::Cwd
                && earlier.kind != Kind::Variable
                && is_copy_of_path(earlier, later)
        }
        (_, Kind::File) => {
            mentions(file_name(&later.name))
                || (earlier.kind == Kind::Variable && pieces(earlier).any(|it| *it == later.name))
        }
        (Kind::File, Kind::Variable) => {
            later
                .location
                .file
                .as_ref()
                .is_some_and(|file| *file == earlier.name || Some(file) == earlier.good.as_ref())
                || (is_acting && mentions(&later.name))
        }
        (Kind::Variable, Kind::Variable) => {
            later
                .location
                .text
                .as_ref()
                .is_some_and(|line| has_word(line, &earlier.name) && earlier.name != later.name)
                || (above != at && is_copy() && pieces(later).any(|it| it.len() > 3))
        }
        (Kind::Arguments, Kind::Variable) => {
            mentions(&later.name)
                || (above != at && is_copy())
                || pieces(earlier).any(|it| it.len() > 3 && later.name.ends_with(it))
        }
        (Kind::Variable, Kind::Placement) => has_word(later.after.as_bytes(), &earlier.name),
        (Kind::Cwd, Kind::Command) => later.bad.as_ref().is_some_and(|path| !path.starts_with(b"/")),
        // The same path with other contents is nobody's choice.
        (_, Kind::Command | Kind::Library) if later.good == later.bad => false,
        (Kind::Variable, Kind::Command | Kind::Library) if earlier.name.ends_with(b"PATH") => {
            let folders = || pieces(later).filter_map(|path| Some(path.rsplit_once_str("/")?.0));
            pieces(earlier).any(|element| {
                folders().any(|folder| folder.ends_with(element.trim_end_with(|it| it == '/')))
            })
        }
        (Kind::Cwd, Kind::Open) => earlier
            .bad
            .as_ref()
            .is_some_and(|cwd| later.name.starts_with(cwd) || !later.name.starts_with(b"/")),
        (Kind::Ids, Kind::Ids) | (Kind::RankCount, Kind::Step) => true,
        (Kind::File | Kind::Variable | Kind::Arguments | Kind::Step, _) => is_copy(),
        _ => false,
    };
    let is_instruction = matches!(earlier.kind, Kind::File | Kind::Arguments | Kind::Step | Kind::Command);
    let steers_launcher = || match earlier.kind {
        Kind::Variable => {
            launchers::is_owned(&earlier.name)
                || launchers::matches(&["HYDRA_*", "I_MPI_*", "SBATCH_*"], &earlier.name)
        }
        Kind::Arguments | Kind::Command | Kind::File => {
            comparison.bad.graph[comparison.pairs[above].bad].role.is_some()
        }
        kind => matches!(kind, Kind::RankCount | Kind::Placement),
    };
    let is_likely = match later.kind {
        Kind::Lookup => false,
        Kind::Library => {
            (earlier.kind == Kind::Library && later.good.is_none())
                || (earlier.kind == Kind::Variable
                    && earlier.name.starts_with(b"LD_")
                    && later.good != later.bad)
        }
        Kind::File => {
            later.good.is_none() != later.bad.is_none()
                && at == above
                && matches!(earlier.kind, Kind::Command | Kind::Arguments)
                && (earlier.kind == Kind::Command
                    || *earlier.name == *b"login"
                    || pieces(earlier).any(|it| it.starts_with(b"-")))
        }
        Kind::Open | Kind::Mount | Kind::Address => false,
        // A line that is the same on both sides does not follow from other arguments.
        Kind::Variable if later.location.file.is_some() => is_acting && earlier.kind == Kind::File,
        Kind::Command if later.good == later.bad => false,
        Kind::Command if earlier.kind == Kind::Variable => *earlier.name == *b"PATH" && later.bad.is_none(),
        Kind::Arguments if at == above && earlier.kind == Kind::Command => true,
        _ => (later.is_derived && steers_launcher()) || (is_acting && is_instruction),
    };
    if is_shown { Some(Link::Shown) } else { is_likely.then_some(Link::Likely) }
}

/// Another script was named, and so another was read.
fn is_copy_of_path(earlier: &Found, later: &Found) -> bool {
    earlier.kind == Kind::Arguments
        && earlier.came.iter().take(MOST_PIECES).any(|it| file_name(it) == file_name(&later.name))
}
