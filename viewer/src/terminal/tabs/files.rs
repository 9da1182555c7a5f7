//! The scripts and start-up files that were read, as they were then, with the blamed lines marked.

use replay::findings::Finding;
use replay::source::Location;
use replay::words::counted;

use crate::page::{BLUE, BOLD, DIM, PLAIN, YELLOW, bytes};
use crate::row::Link;
use crate::terminal::answers::Answers;
use crate::terminal::pane::Pane;

const TAB: &str = "    ";

fn covers(location: &Location, number: u32) -> bool {
    location.line == Some(number)
        || location.range.is_some_and(|(first, last)| (first..=last).contains(&number))
}

fn label(finding: &Finding) -> String {
    format!("{}{}", finding.kind, if finding.origin.is_observed { "" } else { " (inferred)" })
}

pub fn list(answers: &Answers) -> Pane {
    let mut page = answers.page();
    let findings = answers.explanation.findings.iter().filter(|it| it.origin.location.file.is_some());
    for finding in findings.clone() {
        let (location, reader) = (&finding.origin.location, super::findings::process(answers, finding));
        page.row(&[
            (BOLD, &location.brief().unwrap_or_default()),
            (PLAIN, "  "),
            (crate::explain::severity(finding).0, &label(finding)),
        ])
        .link(Link::to_file(location, &reader.unwrap_or_default()));
    }
    for (path, reader) in answers.sources.files() {
        if findings.clone().all(|finding| finding.origin.location.file.as_ref() != Some(path)) {
            let location = Location { file: Some(path.clone()), ..Location::default() };
            let name = if **path == *b"-" { "(a pipe)".to_owned() } else { bytes(path) };
            page.row(&[(PLAIN, &name), (DIM, &format!("  read by {}", answers.graph.label(reader)))])
                .link(Link::to_file(&location, &answers.graph.process_of(reader).id));
        }
    }
    Pane::table(format!("{} that shells and launchers read", counted(page.rows.len(), "file")), page.rows)
}

pub fn detail(answers: &Answers, location: &Location, process: &str) -> Pane {
    let (mut page, title) = (answers.page(), location.brief().unwrap_or_default());
    let Some(lines) = answers.sources.file(location, Some(process)) else {
        page.line(&[(PLAIN, "the recording does not hold this file's text")]);
        location.text.iter().for_each(|text| page.line(&[(BOLD, &bytes(text).replace('\t', TAB))]));
        return Pane::new(title, page.rows);
    };
    let width = lines.last().map_or(1, |line| line.number.to_string().len());
    let mut cursor = None;
    for line in &lines {
        // Another host may have another file under this name.
        let is_this = |it: &Location| {
            let has_text = |text: &recording::Bytes| {
                bytes(text).lines().next().is_none_or(|text| bytes(&line.text).contains(text.trim()))
            };
            it.file == location.file
                && covers(it, line.number)
                && (it == location || it.text.as_ref().is_some_and(has_text))
        };
        let blamed = answers.explanation.findings.iter().find(|finding| is_this(&finding.origin.location));
        let (style, mark) = match blamed {
            Some(finding) => (crate::explain::severity(finding).0, '>'),
            None if covers(location, line.number) => (YELLOW, '>'),
            None => (DIM, ' '),
        };
        cursor = cursor.or(covers(location, line.number).then_some(page.rows.len()));
        page.row(&[
            (style, &format!("{mark} {:width$} ", line.number)),
            (if mark == ' ' { DIM } else { BLUE }, "│ "),
            (if mark == ' ' { PLAIN } else { BOLD }, &bytes(&line.text).replace('\t', TAB)),
            (style, &blamed.map(|finding| format!("  ← {}", label(finding))).unwrap_or_default()),
        ])
        .link(blamed.and_then(|finding| finding.variables.first().cloned()).map(Link::Variable))
        .hang = Some(format!("  {:width$} │ ", ""));
    }
    let mut pane = Pane::new(title, page.rows);
    pane.jump(cursor.unwrap_or(0));
    pane
}
