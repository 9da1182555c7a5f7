//! Where the time of a start went, or who waits for whom.

use replay::stalls::{Milestones, Phase, Stalls, StartUp};
use replay::words::{counted, duration};

use crate::page::{BLUE, BOLD, DIM, PLAIN, Page, RED};
use crate::row::Link;

const MOST_STALLS: usize = 8;
const MOST_OTHERS: usize = 4;
const BAR_WIDTH: usize = 20;
/// What rounds to nothing is left out.
pub(crate) const SHORTEST: f64 = 0.005;

pub fn stalls(page: &mut Page, answer: &Stalls) {
    let start = &answer.start;
    if let Some(hang) = &start.hang {
        page.line(&[(RED, "hang: "), (BOLD, &hang.summary)]);
        let place = hang.origin.location.brief().map(|place| format!("at {place}"));
        let links = hang.links.iter().filter(|_| hang.links.len() > 1).map(|link| &link.summary);
        for line in links.chain(&place).chain(&hang.evidence) {
            page.row(&[(BLUE, "  = "), (PLAIN, line)]).hang_at(1);
        }
        page.row(&[(BLUE, "  = "), (BOLD, "fix: "), (PLAIN, &crate::hint(&hang.fix))]).hang_at(1);
        page.gap();
    }
    critical_path(page, start);
    milestones(page, start);
    own_cost(page, start);
    let most = if page.shows_all { usize::MAX } else { MOST_OTHERS };
    for other in answer.others.iter().take(most) {
        let longest = other.stalls.first().map(|stall| format!("; {}", stall.summary)).unwrap_or_default();
        page.line(&[(DIM, "also: "), (PLAIN, &other.summary), (PLAIN, &page.clipped(&longest, 120))]);
    }
    if answer.others.len() > most {
        page.line(&[(
            DIM,
            &format!("and {} (--all, --job)", counted(answer.others.len() - most, "more start")),
        )]);
    }
    page.blind_spots(&answer.blind_spots);
    match start.stalls.first() {
        Some(stall) => page.next(&["show", "--process", &stall.process]),
        None => page.next(&["tree"]),
    }
}

pub(crate) fn own_cost(page: &mut Page, start: &StartUp) {
    match (start.seconds, start.tracer_seconds) {
        (_, Some(own)) => page.line(&[(DIM, &format!("trace itself took about {} of this", duration(own)))]),
        (Some(_), None) if start.stalls.iter().any(|stall| stall.origin.log_line.is_some()) => {
            page.line(&[(DIM, "these times include strace's own cost, which a log does not show")])
        }
        _ => {}
    }
}

pub(crate) fn critical_path(page: &mut Page, start: &StartUp) {
    page.line(&[(BOLD, &start.summary), (PLAIN, &phases(start))]);
    let longest = start.stalls.first().map_or(0.0, |stall| stall.seconds);
    let is_shown = |at: usize| {
        page.shows_all || (at < MOST_STALLS && start.stalls[at].seconds >= SHORTEST.max(longest / 100.0))
    };
    let (shown, rest) = start.stalls.split_at((0..start.stalls.len()).take_while(|&at| is_shown(at)).count());
    let width = duration(longest).len() + 2;
    for stall in shown {
        let time = format!("{:>width$}  ", duration(stall.seconds));
        page.row(&[
            (PLAIN, &time),
            (BLUE, &format!("{:BAR_WIDTH$}  ", bar(stall.seconds / longest))),
            (PLAIN, &stall.brief),
        ])
        .hang_at(2)
        .link(Link::Lane(stall.process.clone()));
    }
    let left: f64 = rest.iter().map(|stall| stall.seconds).sum();
    if left >= SHORTEST {
        let what = counted(rest.len(), "shorter step");
        page.line(&[(DIM, &format!("{:>width$}  {:BAR_WIDTH$}  {what} (--all)", duration(left), ""))]);
    }
}

fn milestones(page: &mut Page, start: &StartUp) {
    type Milestone = fn(&Milestones) -> Option<f64>;
    let names: [(&str, Milestone); 4] = [
        ("spawned", |it| it.spawned),
        ("exec'd", |it| it.execed),
        ("first word", |it| it.first_word),
        ("MPI_Init returned", |it| it.init_returned),
    ];
    let row = |ranks: &[Milestones]| {
        let cells = names.map(|(name, time)| {
            let times = || ranks.iter().filter_map(time);
            let Some((first, last)) = times().reduce(f64::min).zip(times().reduce(f64::max)) else {
                return format!("{name} unknown");
            };
            let from = if last - first < 2.0 * SHORTEST { String::new() } else { format!("{first:.2}-") };
            let some = if times().count() < ranks.len() {
                format!(" (seen for {})", times().count())
            } else {
                String::new()
            };
            format!("{name} {from}{}{some}", duration(last))
        });
        let who = replay::words::ranks(ranks.iter().map(|it| it.rank)).unwrap_or_default();
        format!("{who}: {}", cells.join(", "))
    };
    if start.ranks.iter().any(|it| it.spawned.is_some()) {
        page.gap();
        let size = if page.shows_all { 1 } else { start.ranks.len() };
        start.ranks.chunks(size).for_each(|ranks| page.line(&[(PLAIN, &row(ranks))]));
    }
    if let Some(late) = &start.straggler {
        let words = format!(
            "rank {} ({}), {} after the median rank",
            late.rank,
            late.process,
            duration(late.seconds)
        );
        page.line(&[(BOLD, "straggler: "), (PLAIN, &words)]);
    }
}

/// What follows the summary: how its time is shared out.
pub(crate) fn phases(start: &StartUp) -> String {
    let phases = start.phases.iter().filter(|it| it.phase != Phase::Tracer && it.seconds >= SHORTEST);
    let phases: Vec<String> =
        phases.map(|it| format!("{} in {}", duration(it.seconds), place(it.phase))).collect();
    if phases.is_empty() { String::new() } else { format!(": {}", phases.join(", ")) }
}

fn place(phase: Phase) -> &'static str {
    match phase {
        Phase::Queue => "the queue",
        Phase::Scheduler => "the scheduler",
        Phase::Shell => "shells",
        Phase::Launcher => "the launcher",
        Phase::Application => "the application",
        Phase::Tracer => "trace",
    }
}

fn bar(share: f64) -> String {
    let eighths = ((share * (BAR_WIDTH * 8) as f64).round() as usize).clamp(1, BAR_WIDTH * 8);
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
