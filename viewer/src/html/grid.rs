//! Variables by step: a line for each, from where it was set to where it was lost.

use maud::{Markup, html};
use replay::grid::{Cell, Fate, Grid, Row};
use replay::group::grouped;
use replay::overview::Overview;
use replay::variables::{Action, Origin};
use replay::words::{counted, shortened};

use super::panel::Topic;
use super::{rest, story};
use crate::page::bytes;
use crate::variables::stage;

const MOST_ROWS: usize = 300;
/// Of variables that fared alike, so many show before the rest are counted.
const MOST_ALIKE: usize = 3;

pub fn grids(overview: &Overview<'_>) -> Markup {
    let Some((first, others)) = overview.grids.split_first() else {
        return html! { p.intro { "No environment was recorded." } };
    };
    html! {
        p.intro { "What each program on the way to " b { (first.who) } " started with. Open a variable for its story." }
        (table(overview, first, 0))
        p.legend {
            span { i.dot.set { "+" } "set" }
            span { i.dot.changed { "~" } "changed" }
            span { i.dot.removed { "×" } "lost" }
            span { i.key.fork {} "passed on" }
        }
        @for (at, grid) in (1..).zip(others) {
            details.other { summary { "On the way to " (grid.who) } (table(overview, grid, at)) }
        }
    }
}

fn table(overview: &Overview<'_>, grid: &Grid, number: usize) -> Markup {
    let alike = grouped(grid.rows.iter().take(MOST_ROWS), |row| {
        (row.fate, row.cells.iter().enumerate().map(|(at, cell)| class(at, cell)).collect::<Vec<_>>())
    });
    let shown = |same: &[&Row]| match same[0].fate {
        Fate::Blamed | Fate::Lost | Fate::Changed if same.len() <= 2 * MOST_ALIKE => same.len(),
        _ if same.len() <= MOST_ALIKE + 1 => same.len(),
        Fate::Blamed | Fate::Lost | Fate::Changed => MOST_ALIKE,
        Fate::Set | Fate::Untouched => {
            if alike.len() > MOST_ALIKE {
                1
            } else {
                MOST_ALIKE
            }
        }
    };
    let switch = format!("all-variables-{number}");
    html! {
        div.frame.variables {
            @if alike.iter().any(|same| shown(same) < same.len()) {
                input id=(switch) type="checkbox";
                label for=(switch) { "Show all " (counted(grid.rows.len().min(MOST_ROWS), "variable")) }
            }
            div.scroll {
                table.grid {
                    thead { tr {
                        td {}
                        @for column in &grid.columns {
                            th scope="col" {
                                a href=(Topic::Process(&column.process).href()) title=(column.name) { (shortened(&column.name, 16)) }
                                small {
                                    @if column.is_end { "at its end" }
                                    @else if let Some(daemon) = &column.daemon { "via " (daemon) }
                                    @else { (column.process) }
                                }
                            }
                        }
                        td {}
                    } }
                    tbody {
                        @for same in &alike {
                            @for (at, row) in same.iter().enumerate() {
                                tr.blamed[row.fate == Fate::Blamed].more[at >= shown(same)] {
                                    th scope="row" { (story::link(overview, &row.name)) }
                                    (cells(row, true))
                                    td.outcome { (outcome(row)) }
                                }
                            }
                            @if shown(same) < same.len() {
                                tr.fewer {
                                    th scope="row" { label for=(switch) { "and " (same.len() - shown(same)) " more" } }
                                    (cells(same[0], false))
                                    td {}
                                }
                            }
                        }
                    }
                }
            }
        }
        (rest(grid.rows.len(), MOST_ROWS, "variable"))
    }
}

fn class(column: usize, cell: &Cell) -> Option<&'static str> {
    match cell {
        Cell::Absent => None,
        Cell::Kept => Some("kept"),
        Cell::Touched(..) if column == 0 => Some("had"),
        Cell::Touched(Action::Set, ..) => Some("set"),
        Cell::Touched(Action::Changed, ..) => Some("changed"),
        Cell::Touched(Action::Removed, ..) => Some("removed"),
    }
}

fn cells(row: &Row, has_tips: bool) -> Markup {
    html! {
        @for (at, cell) in row.cells.iter().enumerate() {
            @let class = class(at, cell);
            td class=[class] {
                @if let (Cell::Touched(action, value, origin), Some(class)) = (cell, class) {
                    @let value = value.as_ref().map(|value| format!(": {}", shortened(&bytes(value), 100)));
                    @let tip = format!("{class}{}{}", place(origin), value.unwrap_or_default());
                    i.dot.(class) title=[has_tips.then_some(tip)] {
                        @if at > 0 { (match action { Action::Set => "+", Action::Changed => "~", Action::Removed => "×" }) }
                    }
                }
            }
        }
    }
}

/// ` at site.csh:3`, or `, never sent`.
fn place(origin: &Origin) -> String {
    let file = origin.location.brief().map(|place| format!(" at {place}"));
    let how = || origin.means.as_deref().or(stage(origin.stage)).map(|how| format!(", {how}"));
    let doubt = if origin.is_observed { "" } else { " (inferred)" };
    file.or_else(how).map(|place| place + doubt).unwrap_or_default()
}

/// Where it was lost, or else the value that arrived.
fn outcome(row: &Row) -> Markup {
    let last = row.cells.iter().rev().find_map(|cell| match cell {
        Cell::Touched(_, value, origin) => Some((value, origin)),
        _ => None,
    });
    html! {
        @match last {
            Some((None, origin)) => span.failure { "lost" (place(origin)) },
            Some((Some(value), origin)) => {
                code { (shortened(&bytes(value), 40)) }
                @if origin.location.file.is_some() { (place(origin)) }
            },
            None => {},
        }
    }
}
