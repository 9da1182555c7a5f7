//! The differences between two launches, on one screen.

use replay::diff::{Diff, Difference};
use replay::words::{counted, some_of};

use crate::page::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW, bytes};

const MOST_LINES: usize = 25;
const WIDEST: usize = 240;
/// How many lines of a file, and how many consequences, the first difference and the others get.
const ROOM_OF_FIRST: (usize, usize) = (6, 7);
const ROOM_OF_OTHERS: (usize, usize) = (2, 2);
const MOST_NOT_COMPARABLE: usize = 2;

/// `good` names the good launch, where the viewer can compare the same two.
pub fn differences(page: &mut Page, diff: &Diff, good: Option<&str>) {
    let unseen = if page.shows_all { usize::MAX } else { MOST_NOT_COMPARABLE };
    // The counts of what is left out and of what is hidden take a line each, and the next command two.
    let room = MOST_LINES - diff.not_comparable.len().min(MOST_NOT_COMPARABLE + 1) - 4;
    if diff.differences.is_empty() {
        page.line(&[(GREEN, "no difference that matters")]);
    }
    for (index, difference) in diff.differences.iter().enumerate() {
        let (lines, consequences) = if index == 0 { ROOM_OF_FIRST } else { ROOM_OF_OTHERS };
        let needed =
            1 + difference.lines.len().min(lines + 1) + difference.consequences.len().min(consequences + 1);
        if !page.shows_all && page.rows.len() + needed > room {
            page.line(&[(
                DIM,
                &format!("and {} (--all)", counted(diff.differences.len() - index, "more difference")),
            )]);
            break;
        }
        let (style, lead) = if index == 0 { (RED, "first difference: ") } else { (YELLOW, "also: ") };
        page.line(&[
            (style, lead),
            (if index == 0 { BOLD } else { PLAIN }, &page.clipped(&difference.headline, WIDEST)),
        ]);
        changed_lines(page, difference, if page.shows_all { usize::MAX } else { lines });
        followed(page, difference, if page.shows_all { usize::MAX } else { consequences });
    }
    for difference in diff.not_comparable.iter().take(unseen) {
        page.line(&[(YELLOW, "not comparable: "), (PLAIN, &page.clipped(&difference.headline, WIDEST))]);
    }
    if diff.not_comparable.len() > unseen {
        page.line(&[(
            DIM,
            &format!("and {} more not comparable (--all)", diff.not_comparable.len() - unseen),
        )]);
    }
    for difference in &diff.noise {
        page.line(&[
            (DIM, &format!("noise ({}): ", difference.reason.unwrap_or_default())),
            (PLAIN, &difference.headline),
        ]);
        changed_lines(page, difference, usize::MAX);
    }
    hidden(page, diff);
    match (diff.differences.first(), good) {
        (Some(_), Some(good)) => page.next(&["view", "--against", good]),
        (Some(first), None) => page.next(&["show", "--process", &first.process]),
        (None, _) => page.next(&["explain"]),
    }
}

pub(crate) fn hidden(page: &mut Page, diff: &Diff) {
    let hidden: usize = diff.hidden.iter().map(|hidden| hidden.count).sum();
    if hidden > 0 && !page.shows_all {
        let reasons = some_of(&diff.hidden.iter().map(|hidden| hidden.reason).collect::<Vec<_>>(), 4);
        page.line(&[(
            DIM,
            &format!("{} in {reasons} hidden (--all shows them)", counted(hidden, "difference")),
        )]);
    }
}

/// Its parts, or itself if it has none.
pub(crate) fn parts(difference: &Difference) -> &[Difference] {
    if difference.parts.is_empty() { std::slice::from_ref(difference) } else { &difference.parts }
}

/// Those around the line that did the harm.
fn changed_lines(page: &mut Page, difference: &Difference, most: usize) {
    let lines = &difference.lines;
    let worst = lines.iter().position(|line| Some(line.number) == difference.line).unwrap_or(0);
    let first = worst.saturating_sub(most / 3).min(lines.len().saturating_sub(most));
    for line in lines.iter().skip(first).take(most) {
        let (style, sign) = if line.added { (GREEN, '+') } else { (RED, '-') };
        let text = bytes(&line.text).replace('\t', " ");
        // A blank after a backslash may be the whole difference.
        let text = page.clipped(&text.strip_suffix(' ').map_or(text.clone(), |it| format!("{it}␣")), WIDEST);
        page.row(&[(DIM, &format!("  {:4} ", line.number)), (style, &format!("{sign} ")), (style, &text)])
            .hang_at(2);
    }
    if lines.len() > most {
        page.line(&[(DIM, &format!("       and {}", counted(lines.len() - most, "more line")))]);
    }
}

/// The last consequence is how it ended, so it always stays.
fn followed(page: &mut Page, difference: &Difference, most: usize) {
    let all = &difference.consequences;
    let outcome = all.iter().position(|it| it.kind == replay::diff::Kind::Exit).filter(|&at| at >= most);
    let shown = all.iter().take(most - usize::from(outcome.is_some())).chain(outcome.map(|at| &all[at]));
    for consequence in shown {
        page.row(&[(DIM, "  → "), (PLAIN, &page.clipped(&consequence.headline, WIDEST))]).hang_at(1);
        for part in consequence.parts.iter().filter(|_| most == usize::MAX) {
            page.line(&[(DIM, "      "), (PLAIN, &part.headline)]);
        }
    }
    if all.len() > most {
        page.line(&[(DIM, &format!("  → and {} more", all.len() - most))]);
    }
}
