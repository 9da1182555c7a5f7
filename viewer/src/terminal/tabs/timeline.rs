//! Lanes of processes across time, with their waits and the critical path.

use anstyle::Style;
use replay::timeline::{Lane, Pause};
use replay::words::{counted, duration};
use unicode_width::UnicodeWidthStr;

use crate::page::{BLUE, BOLD, DIM, PLAIN, Page, RED};
use crate::row::{Link, Row};
use crate::terminal::answers::Answers;
use crate::terminal::clock::Clock;
use crate::terminal::pane::Pane;

const WIDEST_LABEL: usize = 44;
const DEEPEST: usize = 6;
/// Columns from one label of the axis to the next, at least.
const TICK: f64 = 10.0;

const RUNNING: (Style, char) = (PLAIN, '━');
const WAITING: (Style, char) = (DIM, '┄');
const CRITICAL: (Style, char) = (BLUE, '▒');
const STALLED: (Style, char) = (RED, '█');
/// While others of a lane's processes are alive.
const OTHERS: (Style, char) = (DIM, '·');
const FAILED: (Style, char) = (RED, '×');

pub fn list(answers: &Answers) -> Pane {
    let mut pane = Pane::table("", lanes(answers, &mut Clock::new(answers), 80).1);
    pane.jump_to(|_| true);
    pane
}

/// That of the process, or else of the nearest one above it that has a lane.
pub fn lane_of(answers: &Answers, process: &str) -> Option<usize> {
    let (graph, timeline) = (answers.graph, &*answers.timeline);
    let (image, places) = (graph.select(process).ok()?.1, timeline.lanes_of_images(graph));
    graph.ancestry(image).find_map(|image| places[image.index()])
}

fn label(lane: &Lane) -> Row {
    let which = match (&lane.ranks, lane.count) {
        (Some(ranks), _) => ranks.clone(),
        (None, 1) => lane.process.rsplit(':').next().unwrap_or_default().to_owned(),
        (None, count) => format!("× {count}"),
    };
    Row::new(&[
        (PLAIN, &" ".repeat(lane.line.depth.min(DEEPEST))),
        (PLAIN, &lane.name),
        (DIM, &format!(" {which}")),
    ])
}

/// The axis, and the rows. The clock learns where they are on the screen.
pub fn lanes(answers: &Answers, clock: &mut Clock, width: usize) -> (Option<Row>, Vec<Row>) {
    let timeline = &*answers.timeline;
    if timeline.seconds.is_none() {
        return (None, vec![Row::new(&[(PLAIN, "the recording has no times; give strace -tt")])]);
    }
    let widest = timeline.lanes.iter().map(|lane| label(lane).text().width()).max().unwrap_or(0);
    let left = widest.min(WIDEST_LABEL).min(width * 2 / 5) + 1;
    clock.columns = left..width;
    let mut rows = Vec::new();
    for (index, lane) in timeline.lanes.iter().enumerate() {
        if timeline.hosts.len() > 1 && (index == 0 || timeline.lanes[index - 1].hosts != lane.hosts) {
            let mut row = Row::new(&[(BOLD, &timeline.hosts[lane.hosts].name)]);
            row.push(PLAIN, &" ".repeat((left + clock.column(clock.now)).saturating_sub(row.width())));
            row.push(DIM, if row.width() == left + clock.column(clock.now) { "│" } else { "" });
            rows.push(row);
        }
        let mut row = label(lane).cut(left - 1);
        row.push(PLAIN, &" ".repeat(left.saturating_sub(row.width())));
        for same in cells(answers, clock, index).chunk_by(|a, b| a.0 == b.0) {
            row.push(same[0].0, &same.iter().map(|cell| cell.1).collect::<String>());
        }
        row.link(Link::Lane(lane.process.clone()));
        rows.push(row);
    }
    let more =
        (timeline.left_out > 0).then(|| format!("and {} (--all)", counted(timeline.left_out, "more lane")));
    rows.extend(more.map(|more| Row::new(&[(DIM, &more)])));
    (Some(axis(clock)), rows)
}

fn cells(answers: &Answers, clock: &Clock, index: usize) -> Vec<(Style, char)> {
    let (timeline, mut cells) = (&*answers.timeline, vec![(PLAIN, ' '); clock.columns.len()]);
    let lane = &timeline.lanes[index];
    let mut paint = |from: f64, to: f64, cell| {
        if to >= clock.window.start && from <= clock.window.end {
            cells[clock.column(from)..=clock.column(to)].fill(cell);
        }
    };
    lane.span.filter(|_| lane.count > 1).inspect(|&(from, to)| paint(from, to, OTHERS));
    lane.images.iter().for_each(|run| paint(run.from, run.to, RUNNING));
    let is_visible = |pause: &&Pause| pause.to - pause.from >= clock.column_width() / 2.0;
    lane.waits.iter().filter(is_visible).for_each(|wait| paint(wait.from, wait.to, WAITING));
    let critical = timeline.critical_path.iter().filter(|it| it.lane == index).map(|it| &it.pause);
    critical.clone().for_each(|pause| paint(pause.from, pause.to, CRITICAL));
    critical
        .filter(|it| it.cause.is_obstacle())
        .filter(is_visible)
        .for_each(|it| paint(it.from, it.to, STALLED));
    lane.images.last().filter(|_| lane.failure.is_some()).inspect(|last| paint(last.to, last.to, FAILED));
    let now = &mut cells[clock.column(clock.now)];
    *now = match now.1 {
        ' ' | '·' => (DIM, '│'),
        '━' => (PLAIN, '┿'),
        '┄' => (DIM, '┼'),
        '×' => FAILED,
        _ => (now.0.invert(), '│'),
    };
    cells
}

/// Round times, and `▼` at the present.
fn axis(clock: &Clock) -> Row {
    let least = TICK * clock.column_width();
    let power = 10_f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|it| it * power).find(|&it| it >= least).unwrap_or(10.0 * power);
    let decimals = (-step.log10().floor()).max(0.0) as usize;
    let mut line = vec!['─'; clock.columns.len()];
    let first = ((clock.window.start + clock.offset) / step).ceil();
    for time in (0..line.len()).map(|count| (first + count as f64) * step) {
        let (column, label) = (clock.column(time - clock.offset), format!("┬{time:.decimals$}s"));
        let place = column..column + label.chars().count();
        if place.end <= line.len() && !place.contains(&clock.column(clock.now)) {
            line.splice(place, label.chars());
        }
    }
    let (before, after) = line.split_at(clock.column(clock.now));
    let before = "─".repeat(clock.columns.start + 1) + &String::from_iter(before);
    Row::new(&[(DIM, &before), (BLUE, "▼"), (DIM, &String::from_iter(&after[1..]))])
}

fn where_time_went(page: &mut Page, answers: &Answers) {
    page.shows_all = answers.launch.page.shows_all;
    match &answers.timeline.start {
        Some(start) => {
            crate::stalls::critical_path(page, start);
            crate::stalls::own_cost(page, start);
        }
        None => page.line(&[(PLAIN, "no start could be timed")]),
    }
}

pub fn summary(answers: &Answers) -> Pane {
    let mut page = answers.page();
    where_time_went(&mut page, answers);
    Pane::new("where the time went", page.rows)
}

/// What the lane's process and the critical path are doing at the clock's present.
pub fn at(answers: &Answers, process: &str, clock: &Clock) -> Pane {
    let (timeline, now, mut page) = (&*answers.timeline, clock.now, answers.page());
    let Some(index) = timeline.lanes.iter().position(|lane| lane.process == process) else {
        return summary(answers);
    };
    let lane = &timeline.lanes[index];
    let is_now = |pause: &Pause| (pause.from..=pause.to).contains(&now);
    let lasting = |pause: &Pause| format!("{} ({})", pause.doing, duration(pause.to - pause.from));
    let critical = timeline.critical_path.iter().rfind(|it| is_now(&it.pause));
    let own = critical.filter(|it| it.lane == index);
    let run = lane.images.iter().rfind(|run| (run.from..=run.to).contains(&now));
    let who =
        own.map_or_else(|| answers.graph.title(run.map_or(lane.image, |run| run.image)), |it| it.who.clone());
    let doing = match own.map(|it| &it.pause).or(lane.waits.iter().find(|it| is_now(it))) {
        Some(pause) => lasting(pause),
        None if run.is_some() => "running, or in a short wait".to_owned(),
        None if lane.images.first().is_none_or(|first| now < first.from) => "not yet started".to_owned(),
        None => lane.failure.clone().unwrap_or("no longer seen".to_owned()),
    };
    let remark = lane.odd.as_ref().map(|odd| format!("; {odd}")).unwrap_or_default();
    page.row(&[(BOLD, &who), (PLAIN, ": "), (PLAIN, &doing), (PLAIN, &remark)])
        .link(Link::Process(process.to_owned()));
    if let Some(other) = critical.filter(|_| own.is_none()) {
        page.line(&[
            (BOLD, "critical path: "),
            (PLAIN, &format!("{}: {}", other.who, lasting(&other.pause))),
        ]);
    }
    if let Some(event) = answers.tape.0.events.get(clock.event) {
        super::events::tell(&mut page, "last event: ", event);
    }
    let mut key = Row::default();
    let names = ["running", "waiting", "critical path", "stalled", "failed", "others alive"];
    for ((style, mark), name) in [RUNNING, WAITING, CRITICAL, STALLED, FAILED, OTHERS].into_iter().zip(names)
    {
        key.push(style, &mark.to_string());
        key.push(DIM, &format!(" {name}  "));
    }
    page.rows.insert(0, key);
    page.gap();
    where_time_went(&mut page, answers);
    let mut pane = Pane::new(format!("at {:.6} s", now + clock.offset), page.rows);
    pane.cursor = 1;
    pane
}
