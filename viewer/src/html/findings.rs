//! The findings, the first of them as the page's headline.

use maud::{Markup, html};
use replay::Certainty;
use replay::findings::{Finding, Severity};
use replay::overview::Overview;
use replay::source::Location;
use replay::words::some_of;

use super::panel::Topic;
use super::{Report, graph, rest, source, story};
use crate::explain::{doubt, severity};
use crate::page::bytes;

const MOST_FINDINGS: usize = 40;
/// Later ones open on a click.
const MOST_OPEN: usize = 2;
const MOST_VARIABLES: usize = 8;
const MOST_LISTED: usize = 12;

pub fn findings(report: &Report<'_>, leads: bool) -> Markup {
    let answer = &report.overview.explanation;
    let spots: Vec<_> = answer.blind_spots.iter().filter(|spot| !spot.routine).collect();
    html! {
        @if !answer.has_problems() && leads {
            div.lead.healthy {
                p.eyebrow { span.badge { "no finding" } }
                h1 { "No error or warning found in " (answer.scope) }
            }
        } @else if !answer.has_problems() {
            p.intro { "No error or warning was found in this launch by itself." }
        }
        @for (at, finding) in answer.findings.iter().take(MOST_FINDINGS).enumerate() {
            @let (id, class) = (format!("finding-{}", at + 1), severity(finding).1);
            @if at == 0 && answer.has_problems() {
                article.lead.(class) id=(id) data-title=(finding.summary) {
                    p.eyebrow { (labels(finding, &id)) }
                    h1 { (finding.summary) }
                    (body(report, at, finding))
                }
            } @else {
                details.finding.(class) id=(id) data-title=(finding.summary)
                    open[at < MOST_OPEN && finding.severity != Severity::Note] {
                    summary { span.badge { (class) } " " (finding.summary) }
                    p.eyebrow { (kind(finding, &id)) }
                    (body(report, at, finding))
                }
            }
        }
        (rest(answer.findings.len(), MOST_FINDINGS, "finding"))
        (odd_ones(report.overview))
        @for spot in spots.iter().take(MOST_LISTED) {
            p.remark {
                b { "Not seen" }
                span { (spot.summary) @if let Some(remedy) = &spot.remedy { span.faint { " — " (prose(remedy)) } } }
            }
        }
        (rest(spots.len(), MOST_LISTED, "blind spot"))
    }
}

pub fn certainty(certainty: Certainty) -> &'static str {
    match certainty {
        Certainty::Observed => "observed",
        Certainty::Inferred => "inferred",
        Certainty::Confirmed => "confirmed by a re-run",
    }
}

fn labels(finding: &Finding, id: &str) -> Markup {
    html! { span.badge { (severity(finding).1) } " " (kind(finding, id)) }
}

fn kind(finding: &Finding, id: &str) -> Markup {
    html! { a href={ "#" (id) } title="A link to this finding" { (finding.kind) } " · " (certainty(finding.certainty)) }
}

fn body(report: &Report<'_>, at: usize, finding: &Finding) -> Markup {
    let candidates: Vec<String> = finding.origin.candidates.iter().filter_map(Location::brief).collect();
    let further = html! {
        p.chips {
            @if let Some(id) = &finding.process { a href=(Topic::Process(id).href()) { "process " (id) } }
            @for name in finding.variables.iter().take(MOST_VARIABLES) {
                @if story::is_told(report.overview, name) { a href=(Topic::Variable(name).href()) { (bytes(name)) } }
            }
        }
        (report.command(&finding.next))
    };
    let evidence = html! {
        h3 { "Evidence" }
        ul.evidence {
            @if !candidates.is_empty() { li { "it is one of " (some_of(&candidates, 5)) } }
            @for line in &finding.evidence { li.path[line.starts_with("path: ")] { (line) } }
            @if let Some(doubt) = doubt(finding) { li.faint { (doubt) } }
        }
    };
    let fix = html! { @if !finding.fix.is_empty() { div.fix { h3 { "Fix" } p { (prose(&finding.fix)) } } } };
    html! {
        div.columns {
            @if finding.origin.location.file.is_some() {
                div { (source::excerpt(report.overview, at, finding)) (fix) }
                div { (evidence) (further) }
            } @else {
                div { (evidence) }
                div { (fix) (further) }
            }
        }
    }
}

/// A rank that is unlike the others is worth a line, even if no rule knows what is wrong with it.
fn odd_ones(overview: &Overview<'_>) -> Markup {
    let odd = overview.timeline.lanes.iter().filter_map(|lane| Some((lane, lane.odd.as_ref()?)));
    html! {
        @for (lane, why) in odd.take(MOST_LISTED / 2) {
            p.remark.odd {
                b { "Stands out" }
                span { a href=(Topic::Process(&lane.process).href()) { (lane.name) " (" (graph::who(lane)) ")" } ": " (why) }
            }
        }
    }
}

/// Advice, in which backticks set off code.
fn prose(text: &str) -> Markup {
    html! {
        @if text.matches('`').count().is_multiple_of(2) {
            @for (at, part) in text.split('`').enumerate() {
                @if at.is_multiple_of(2) { (part) } @else { code { (part) } }
            }
        } @else { (text) }
    }
}
