//! Variables by step: where on the way to a rank each was set, changed and lost.

use std::collections::BTreeMap;

use recording::Bytes;
use rustc_hash::FxHashSet;

use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::variables::{
    Action, Difference, Origin, Origins, differences, is_routine, last_differences, value_of,
};

const MOST_GRIDS: usize = 4;
/// The first step stays, and then the last ones.
const MOST_COLUMNS: usize = 24;
/// Of a longer path, only the end is read.
const MOST_STEPS: usize = 256;

/// One launch path, which stands for all that came the same way.
pub struct Grid {
    /// Such as `app (ranks 0-3)`.
    pub who: String,
    pub columns: Vec<Column>,
    /// Those in a focus come first, then the lost, the changed, the set and the untouched.
    pub rows: Vec<Row>,
}

/// The environment that a program began with, or that a shell which failed ended with.
pub struct Column {
    pub name: String,
    pub process: String,
    /// The daemon through which it was started.
    pub daemon: Option<String>,
    pub is_end: bool,
    pub image: ImageId,
}

pub struct Row {
    pub name: Bytes,
    pub fate: Fate,
    /// One for each column.
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fate {
    /// It is in a focus.
    Blamed,
    Lost,
    Changed,
    Set,
    Untouched,
}

#[derive(Clone)]
pub enum Cell {
    Absent,
    Kept,
    /// The new value is none for a removal.
    Touched(Action, Option<Bytes>, Box<Origin>),
}

/// Images that fared alike, and the variables to look at on the way to them.
pub struct Focus {
    pub images: Vec<ImageId>,
    pub variables: Vec<Bytes>,
}

/// One for each focus, then one for each other way that ranks came, the rarest first.
pub fn grids(graph: &Graph, focuses: &[Focus]) -> Vec<Grid> {
    let ends = graph.workers();
    let mut seen = FxHashSet::default();
    let mut unseen = |images: &[ImageId]| {
        Vec::from_iter(
            images.iter().copied().filter(|&it| graph[it].environment.is_some() && seen.insert(it)),
        )
    };
    let focused: Vec<Vec<ImageId>> = focuses.iter().map(|focus| unseen(&focus.images)).collect();
    let mut others = grouped(unseen(&ends), |&end| graph[end].history);
    others.sort_by_key(Vec::len);
    let blamed: FxHashSet<&[u8]> =
        focuses.iter().flat_map(|focus| &focus.variables).map(|it| &it[..]).collect();
    let mut origins = Origins::new(graph);
    let each = |all: &Vec<ImageId>| Grid {
        who: graph.group_label(all),
        ..grid(graph, all[0], &blamed, &mut origins)
    };
    focused.iter().chain(&others).filter(|all| !all.is_empty()).take(MOST_GRIDS).map(each).collect()
}

fn grid(graph: &Graph, end: ImageId, blamed: &FxHashSet<&[u8]>, origins: &mut Origins<'_>) -> Grid {
    let path = graph.heritage(end).take(MOST_STEPS);
    let mut steps: Vec<_> = path.map(|image| (image, false, differences(graph, image))).collect();
    steps.reverse();
    steps.extend(Some((end, true, last_differences(graph, end))).filter(|step| !step.2.is_empty()));
    steps.iter_mut().for_each(|step| step.2.retain(|difference| !is_routine(difference.name)));
    let mut spare = steps.len().saturating_sub(MOST_COLUMNS);
    steps.retain(|(image, _, differences)| {
        let is_dropped = spare > 0 && differences.is_empty() && *image != end;
        spare -= usize::from(is_dropped);
        !is_dropped
    });
    steps.drain(..spare);
    // What the first column has, it had from the beginning.
    if let Some((first, false, differences)) = steps.first_mut() {
        let variables = graph[*first].environment.iter().flat_map(crate::variables::by_name);
        let had = variables.map(|(name, variable)| Difference { name, old: None, new: Some(variable) });
        *differences = had.filter(|difference| !is_routine(difference.name)).collect();
    }

    let mut cells: BTreeMap<&[u8], Vec<Cell>> = BTreeMap::new();
    for (at, (image, is_end, differences)) in steps.iter().enumerate() {
        let found = match (at, is_end) {
            (0, _) => vec![Origin { is_observed: true, ..Origin::default() }; differences.len()],
            (_, true) => origins.of_last(*image, differences),
            _ => origins.of(*image, differences),
        };
        for (difference, origin) in differences.iter().zip(found) {
            let row = cells.entry(difference.name).or_insert_with(|| vec![Cell::Absent; steps.len()]);
            let value = difference.new.map(value_of);
            row[at..].fill(if value.is_some() { Cell::Kept } else { Cell::Absent });
            row[at] = Cell::Touched(difference.action(), value, Box::new(origin));
        }
    }
    let row = |(name, cells): (&[u8], Vec<Cell>)| {
        let is_blamed = blamed.contains(name);
        Row { name: name.into(), fate: if is_blamed { Fate::Blamed } else { fate(&cells) }, cells }
    };
    let mut rows: Vec<Row> = cells.into_iter().map(row).collect();
    let last_touch = |row: &Row| row.cells.iter().rposition(|cell| matches!(cell, Cell::Touched(..)));
    rows.sort_by_cached_key(|row| (row.fate, std::cmp::Reverse(last_touch(row))));
    let column = |&(image, is_end, _): &(ImageId, bool, _)| Column {
        name: graph.name(image),
        process: graph.process_of(image).id.clone(),
        daemon: graph.hop(image).and(graph[image].kernel_parent).filter(|_| !is_end).map(|it| graph.name(it)),
        is_end,
        image,
    };
    Grid { who: String::new(), columns: steps.iter().map(column).collect(), rows }
}

fn fate(cells: &[Cell]) -> Fate {
    let actions = cells.iter().skip(1).filter_map(|cell| match cell {
        Cell::Touched(action, ..) => Some(*action),
        _ => None,
    });
    match (cells.last(), actions.min()) {
        (Some(Cell::Absent | Cell::Touched(Action::Removed, ..)), _) => Fate::Lost,
        (_, Some(Action::Removed | Action::Changed)) => Fate::Changed,
        (_, Some(Action::Set)) => Fate::Set,
        (_, None) => Fate::Untouched,
    }
}
