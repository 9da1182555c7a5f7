//! A guilty line among its neighbours, and in its whole file.

use maud::{Markup, html};
use recording::Bytes;
use replay::findings::Finding;
use replay::overview::Overview;
use replay::source::{Location, SourceLine};
use replay::words::shortened;

use super::panel::{Topic, panel};
use crate::page::bytes;

/// How many lines show on each side of the guilty one: in a finding, and in its panel.
const NEAR: u32 = 3;
const FAR: u32 = 200;
/// The first findings have a panel with their file.
const MOST_FILES: usize = 8;
const WIDEST: usize = 400;

pub fn line_text(text: &Bytes) -> String {
    shortened(&bytes(text).replace('\t', "    "), WIDEST)
}

fn file(overview: &Overview<'_>, finding: &Finding) -> Option<Vec<SourceLine>> {
    overview.sources.file(&finding.origin.location, finding.process.as_deref())
}

pub fn excerpt(overview: &Overview<'_>, at: usize, finding: &Finding) -> Markup {
    let location = &finding.origin.location;
    let Some(place) = location.brief() else { return html! {} };
    let lines = file(overview, finding);
    html! {
        figure.source {
            figcaption {
                span {
                    b { (place) }
                    @for caller in finding.origin.through.iter().filter_map(Location::brief).take(4) {
                        span.faint { " from " (caller) }
                    }
                }
                @if lines.is_some() && at < MOST_FILES { a href=(Topic::File(at).href()) { "Whole file" } }
            }
            @match (&lines, &location.text) {
                (Some(lines), _) => (listing(lines, location, NEAR)),
                (None, Some(text)) => div.lines {
                    div.guilty { i { @if let Some(line) = location.line { (line) } } code { (line_text(text)) } }
                },
                (None, None) => {},
            }
        }
    }
}

pub fn panels(overview: &Overview<'_>) -> Markup {
    html! {
        @for (at, finding) in overview.explanation.findings.iter().take(MOST_FILES).enumerate() {
            @let location = &finding.origin.location;
            @if let Some((lines, place)) = file(overview, finding).zip(location.brief()) {
                (panel(&Topic::File(at).id(), "File", &place, None, html! {
                    p.intro { "As it was read in this launch, up to " (FAR) " lines each way." }
                    figure.source { (listing(&lines, location, FAR)) }
                }))
            }
        }
    }
}

fn listing(lines: &[SourceLine], location: &Location, margin: u32) -> Markup {
    let guilty = location.line.map(|line| (line, line)).or(location.range);
    let (first, last) = guilty.unwrap_or((1, 1));
    let shown =
        first.saturating_sub(margin)..=last.min(first.saturating_add(2 * margin)).saturating_add(margin);
    html! {
        div.lines {
            @for line in lines.iter().filter(|line| shown.contains(&line.number)) {
                div.guilty[guilty.is_some() && (first..=last).contains(&line.number)] {
                    i { (line.number) } code { (line_text(&line.text)) }
                }
            }
        }
    }
}
