//! The two versions of a file that differs, for viewers that show them beside each other.

use std::collections::BTreeMap;

use recording::Bytes;

use super::Difference;
use crate::source::{Location, SourceLine, Sources};

/// How many equal lines show on each side of one that differs.
const CONTEXT: usize = 2;

/// A row of two files that are shown beside each other.
pub struct SideBySide {
    pub good: Option<SourceLine>,
    pub bad: Option<SourceLine>,
    pub differs: bool,
    /// Equal lines were left out before it.
    pub follows_gap: bool,
}

/// The lines in which a file differs, with their neighbours where both sides have the file.
pub fn side_by_side(difference: &Difference, good: &Sources<'_>, bad: &Sources<'_>) -> Vec<SideBySide> {
    let file = |sources: &Sources<'_>, path: &Option<Bytes>, process: &str| {
        sources.file(&Location { file: path.clone(), ..Location::default() }, Some(process))
    };
    let files = file(good, &difference.good, &difference.good_process)
        .zip(file(bad, &difference.bad, &difference.process))
        .filter(|_| !difference.lines.is_empty());
    let side = |file: Vec<SourceLine>, added: bool| {
        let mut lines: BTreeMap<u32, _> = file.into_iter().map(|it| (it.number, (it.text, false))).collect();
        let changed = difference.lines.iter().filter(|line| line.added == added);
        lines.extend(changed.map(|line| (line.number, (line.text.clone(), true))));
        lines.into_iter().map(|(number, (text, differs))| (SourceLine { number, text }, differs)).peekable()
    };
    let (good, bad) = files.unwrap_or_default();
    let (mut good, mut bad) = (side(good, false), side(bad, true));
    let mut rows = Vec::new();
    while good.peek().is_some() || bad.peek().is_some() {
        let differs = good.peek().into_iter().chain(bad.peek()).any(|(_, differs)| *differs);
        let [good, bad] = [&mut good, &mut bad].map(|side| side.next_if(|it| it.1 == differs).map(|it| it.0));
        rows.push(SideBySide { good, bad, differs, follows_gap: false });
    }
    let is_near = |at: usize| {
        rows[at.saturating_sub(CONTEXT)..].iter().take(at.min(CONTEXT) + 1 + CONTEXT).any(|it| it.differs)
    };
    let shown: Vec<bool> = (0..rows.len()).map(is_near).collect();
    let with_gap =
        |(at, row): (usize, SideBySide)| SideBySide { follows_gap: at > 0 && !shown[at - 1], ..row };
    rows.into_iter().enumerate().filter(|&(at, _)| shown[at]).map(with_gap).collect()
}
