//! The differences from a good launch, and the two sides of each next to one another.

use anstyle::Style;
use replay::diff::{Difference, Kind, SideBySide, side_by_side};
use replay::source::Location;

use crate::page::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW, bytes};
use crate::row::{Link, Row};
use crate::terminal::answers::Answers;
use crate::terminal::pane::Pane;

/// In the order of the list, each with its lead.
fn all(answers: &Answers) -> impl Iterator<Item = (Style, &'static str, &Difference)> {
    answers.launch.comparison.iter().flat_map(|comparison| {
        let diff = &comparison.diff;
        let causes = diff.differences.iter().enumerate().flat_map(|(index, cause)| {
            let (style, lead) = if index == 0 { (RED, "first difference: ") } else { (YELLOW, "also: ") };
            [(style, lead, cause)].into_iter().chain(cause.consequences.iter().map(|it| (DIM, "  → ", it)))
        });
        let unknown = diff.not_comparable.iter().map(|it| (YELLOW, "not comparable: ", it));
        causes.chain(unknown).chain(diff.noise.iter().map(|it| (DIM, "noise: ", it)))
    })
}

pub fn difference(answers: &Answers, index: usize) -> Option<&Difference> {
    all(answers).nth(index).map(|(.., difference)| difference)
}

pub fn list(answers: &Answers) -> Pane {
    let Some(comparison) = &answers.launch.comparison else { return Pane::default() };
    let mut page = answers.launch.page.clone();
    if comparison.diff.differences.is_empty() {
        page.line(&[(GREEN, "no difference that matters")]);
    }
    for (index, (style, lead, difference)) in all(answers).enumerate() {
        let row = page.row(&[(style, lead), (if style == RED { BOLD } else { PLAIN }, &difference.headline)]);
        row.link(Link::Difference(index)).hang = Some(if style == DIM { "    " } else { "  " }.to_owned());
    }
    crate::diff::hidden(&mut page, &comparison.diff);
    Pane::new(format!("{} against {}", answers.launch.name, comparison.name), page.rows)
}

fn pair<'a>(page: &'a mut Page, good: &[(Style, &str)], bad: &[(Style, &str)]) -> &'a mut Row {
    let mut right = Row::new(bad);
    right.hang_at(bad.len() - 1);
    let row = page.row(good).hang_at(good.len() - 1);
    row.beside = Some(Box::new(right));
    row
}

pub fn detail(answers: &Answers, index: usize) -> Pane {
    let Some((comparison, chosen)) = answers.launch.comparison.as_ref().zip(difference(answers, index))
    else {
        return Pane::default();
    };
    let mut page = answers.page();
    let (good, bad) = (&comparison.name, &answers.launch.name);
    pair(&mut page, &[(GREEN.bold(), "good: "), (BOLD, good)], &[(RED, "bad: "), (BOLD, bad)])
        .link(Link::Process(chosen.process.clone()));
    for difference in [chosen].into_iter().chain(&chosen.consequences) {
        crate::diff::parts(difference).iter().for_each(|part| sides(&mut page, answers, part));
    }
    Pane::new("side by side", page.rows)
}

fn sides(page: &mut Page, answers: &Answers, difference: &Difference) {
    let Difference { kind, name, good, bad, process, .. } = difference;
    let file = Location { file: difference.file.clone(), line: difference.line, ..Location::default() };
    let link = match kind {
        Kind::Variable => Link::Variable(name.clone()),
        _ => Link::to_file(&file, process).unwrap_or_else(|| Link::Process(process.clone())),
    };
    let (first, name) = (page.rows.len(), bytes(name));
    if difference.lines.is_empty() {
        let lead = match kind {
            Kind::Variable | Kind::Limit | Kind::File | Kind::Library => format!("{name}: "),
            Kind::Exit => String::new(),
            _ => format!("{}: ", format!("{kind:?}").to_lowercase()),
        };
        let absent = if *kind == Kind::Variable { "(not set)" } else { "(none)" };
        let [good, bad] = [good, bad].map(|value| value.as_ref().map_or(absent.to_owned(), bytes));
        pair(page, &[(PLAIN, &lead), (GREEN, &good)], &[(PLAIN, &lead), (RED, &bad)]);
    } else {
        pair(page, &[(DIM, &name)], &[(DIM, &name)]);
        let rows = answers.good_sources.as_ref().map(|good| side_by_side(difference, good, &answers.sources));
        changed_lines(page, rows.unwrap_or_default());
    }
    page.rows[first..].iter_mut().for_each(|row| row.link = Some(link.clone()));
}

fn changed_lines(page: &mut Page, rows: Vec<SideBySide>) {
    for row in rows {
        let [good, bad] = [(row.good, GREEN, '-'), (row.bad, RED, '+')].map(|(line, style, sign)| {
            let Some(line) = line else { return (PLAIN, String::new(), String::new()) };
            let (style, sign) = if row.differs { (style, sign) } else { (PLAIN, ' ') };
            (style, format!("{:3} {sign} ", line.number), bytes(&line.text).replace('\t', " "))
        });
        pair(page, &[(DIM, &good.1), (good.0, &good.2)], &[(DIM, &bad.1), (bad.0, &bad.2)]);
    }
}
