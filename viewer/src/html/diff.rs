//! What differs from a good launch, side by side.

use std::collections::HashSet;

use maud::{Markup, html};
use recording::Bytes;
use replay::diff::{Difference, Kind, SideBySide, side_by_side};
use replay::words::{counted, shortened, some_of};

use super::findings::certainty;
use super::panel::Topic;
use super::source::line_text;
use super::{Against, Report, rest};
use crate::diff::parts;
use crate::page::bytes;

const MOST_DIFFERENCES: usize = 30;
const MOST_OPEN: usize = 3;
const MOST_LISTED: usize = 12;
const MOST_ROWS: usize = 60;
const MOST_WORDS: usize = 100;
const WIDEST: usize = 300;

pub fn differences(report: &Report<'_>, against: &Against<'_>, leads: bool) -> Markup {
    let diff = against.diff;
    let hidden: usize = diff.hidden.iter().map(|hidden| hidden.count).sum();
    let reasons: Vec<&str> = diff.hidden.iter().map(|hidden| hidden.reason).collect();
    html! {
        @if !leads {
            p.intro {
                @if diff.differences.is_empty() { "No difference that matters sets this launch apart from " (against.name) "." }
                @else { "What sets this launch apart from " (against.name) ", the likeliest cause first." }
            }
        }
        @for (at, difference) in diff.differences.iter().take(MOST_DIFFERENCES).enumerate() {
            @let id = format!("difference-{}", at + 1);
            @if at == 0 && leads {
                article.lead.error id=(id) data-title=(difference.headline) {
                    p.eyebrow { span.badge { "first difference" } " from " (against.name) " · " (certainty(difference.certainty)) }
                    h1 { (difference.headline) }
                    (body(report, against, difference))
                }
            } @else {
                details.finding.error[at == 0].warning[at > 0] id=(id) data-title=(difference.headline) open[at < MOST_OPEN] {
                    summary { span.badge { @if at == 0 { "first" } @else { "also" } } " " (difference.headline) }
                    (body(report, against, difference))
                }
            }
        }
        (rest(diff.differences.len(), MOST_DIFFERENCES, "difference"))
        @for difference in diff.not_comparable.iter().take(MOST_LISTED) {
            p.remark { b { "Not comparable" } span { (difference.headline) } }
        }
        (rest(diff.not_comparable.len(), MOST_LISTED, "gap"))
        @if hidden > 0 { p.note { "Left out as noise: " (counted(hidden, "difference")) " in " (some_of(&reasons, 4)) "." } }
    }
}

fn body(report: &Report<'_>, against: &Against<'_>, difference: &Difference) -> Markup {
    let rows = side_by_side(difference, &against.sources, &report.overview.sources);
    html! {
        table.sides {
            thead { tr { th { b.good { "Good" } " " (against.name) } th { b.bad { "Bad" } " " (report.name) } } }
            tbody {
                @for row in rows.iter().take(MOST_ROWS) { (file_row(row, difference.line)) }
                @if rows.len() > MOST_ROWS { tr { td.gap colspan="2" { "and " (counted(rows.len() - MOST_ROWS, "more line")) } } }
                @if rows.is_empty() { (values(difference)) }
                @for consequence in difference.consequences.iter().take(MOST_LISTED) {
                    tr { th.then colspan="2" { span.faint { "then " } (consequence.headline) } }
                    (values(consequence))
                }
            }
        }
        (rest(difference.consequences.len(), MOST_LISTED, "consequence"))
        p.chips { a href=(Topic::Process(&difference.process).href()) { "process " (difference.process) } }
    }
}

fn file_row(row: &SideBySide, guilty: Option<u32>) -> Markup {
    html! {
        @if row.follows_gap { tr { td.gap colspan="2" { "⋯" } } }
        tr {
            @for (line, class) in [(&row.good, "good"), (&row.bad, "bad")] {
                @match line {
                    Some(line) => td class=[row.differs.then_some(class)] {
                        div.line.worst[class == "bad" && row.differs && Some(line.number) == guilty] { i { (line.number) } code { (line_text(&line.text)) } }
                    },
                    None => td.none {},
                }
            }
        }
    }
}

/// One row for the difference, or for each of its parts.
fn values(difference: &Difference) -> Markup {
    let shown = |value: &Option<Bytes>| value.as_ref().map(bytes);
    html! {
        @for part in parts(difference).iter().filter(|part| part.good != part.bad).take(MOST_LISTED) {
            @let (good, bad) = (shown(&part.good), shown(&part.bad));
            @let name = if part.kind == Kind::Variable { bytes(&part.name) + "=" } else { String::new() };
            tr {
                @for (own, other, class) in [(&good, &bad, "good"), (&bad, &good, "bad")] {
                    @match own {
                        Some(own) => td class=(class) { code { (name) (contrast(own, other.as_deref())) } },
                        None => td.none { "absent" },
                    }
                }
            }
        }
    }
}

/// The value, with the words or list elements marked that the other lacks.
fn contrast(own: &str, other: Option<&str>) -> Markup {
    const SEPARATORS: [char; 3] = [':', ' ', ','];
    let others: Option<HashSet<&str>> = other.map(|other| other.split(SEPARATORS).collect());
    html! {
        @for piece in own.split_inclusive(SEPARATORS).take(MOST_WORDS) {
            @let word = piece.trim_end_matches(SEPARATORS);
            @let shown = shortened(word, WIDEST);
            @if others.as_ref().is_some_and(|others| !others.contains(word)) { mark { (shown) } } @else { (shown) }
            (piece[word.len()..])
        }
        @if own.split_inclusive(SEPARATORS).nth(MOST_WORDS).is_some() { "…" }
    }
}
