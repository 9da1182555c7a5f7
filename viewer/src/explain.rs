//! Findings, laid out like a compiler's diagnostics.

use replay::Certainty;
use replay::findings::{Explanation, Finding, Severity};
use replay::source::Location;
use replay::variables::Origin;
use replay::words::{counted, some_of};

use crate::page::{BLUE, BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW, bytes};

/// Those after these get only their first line.
const MOST_IN_FULL: usize = 2;
const MOST_SHOWN: usize = 8;

pub fn explanation(page: &mut Page, answer: &Explanation) {
    if !answer.has_problems() {
        page.line(&[(GREEN, "no error or warning found"), (PLAIN, &format!(" in {}", answer.scope))]);
    }
    let most = if page.shows_all { usize::MAX } else { MOST_SHOWN };
    for (index, finding) in answer.findings.iter().take(most).enumerate() {
        let is_in_full = page.shows_all || (index < MOST_IN_FULL && finding.severity != Severity::Note);
        if answer.has_problems() && (is_in_full || index <= MOST_IN_FULL) {
            page.gap();
        }
        headline(page, finding);
        if is_in_full {
            body(page, finding);
        }
    }
    if answer.findings.len() > most {
        page.line(&[(
            DIM,
            &format!("and {} (--all)", counted(answer.findings.len() - most, "more finding")),
        )]);
    }
    page.blind_spots(&answer.blind_spots);
    match answer.findings.first() {
        Some(finding) => page.next(&finding.next),
        None => page.next(&["tree"]),
    }
}

pub(crate) fn severity(finding: &Finding) -> (anstyle::Style, &'static str) {
    match finding.severity {
        Severity::Error => (RED, "error"),
        Severity::Warning => (YELLOW, "warning"),
        Severity::Note => (BLUE, "note"),
    }
}

pub(crate) fn headline(page: &mut Page, finding: &Finding) {
    let (style, severity) = severity(finding);
    let text = if finding.severity == Severity::Note { PLAIN } else { BOLD };
    page.line(&[(style, &format!("{severity}[{}]", finding.kind)), (text, ": "), (text, &finding.summary)]);
}

pub(crate) fn body(page: &mut Page, finding: &Finding) {
    let Origin { location, through, candidates, .. } = &finding.origin;
    let margin = " ".repeat(location.line.map_or(1, |line| line.to_string().len()) + 1);
    if let Some(place) = location.brief() {
        let chain: String =
            through.iter().filter_map(Location::brief).take(4).map(|it| format!(", from {it}")).collect();
        page.row(&[(PLAIN, &margin), (BLUE, "--> "), (PLAIN, &place), (PLAIN, &chain)]).hang_at(2);
    }
    if let Some(text) = &location.text {
        let number = location.line.map_or(" ".to_owned(), |line| line.to_string());
        let text = page.clipped(bytes(text).replace('\t', " ").trim(), 160);
        page.line(&[(PLAIN, &margin), (BLUE, " |")]);
        page.row(&[(BLUE, &format!(" {number} | ")), (PLAIN, &text)]).hang_at(1);
        page.line(&[(PLAIN, &margin), (BLUE, " |")]);
    }
    let mut remark = |lead: &str, text: &str| {
        page.row(&[(PLAIN, &margin), (BLUE, " = "), (BOLD, lead), (PLAIN, text)]).hang_at(2);
    };
    if !candidates.is_empty() {
        remark(
            "",
            &format!(
                "it is one of {}",
                some_of(&candidates.iter().filter_map(Location::brief).collect::<Vec<_>>(), 5)
            ),
        );
    }
    finding.evidence.iter().for_each(|evidence| remark("", evidence));
    doubt(finding).into_iter().for_each(|doubt| remark("", doubt));
    remark("fix: ", &crate::hint(&finding.fix));
}

/// What of it is inferred, if anything is.
pub(crate) fn doubt(finding: &Finding) -> Option<&'static str> {
    (finding.certainty == Certainty::Inferred).then_some(
        match (finding.origin.is_observed, &finding.origin.location.file) {
            (true, _) | (_, None) if finding.kind != "variable-lost" => {
                "this cause is inferred from the evidence above"
            }
            (true, _) => "the loss was observed; that it caused the failure is inferred",
            (false, Some(_)) => "the line is inferred from the text that the shell read",
            (false, None) => "the place is inferred",
        },
    )
}
