//! The timeline. Marks are placed in percent of the stretch of time that shows first; a script zooms.

use maud::{Markup, html};
use replay::overview::Overview;
use replay::stalls::{Cause, StartUp};
use replay::timeline::{Lane, Pause, Timeline};
use replay::words::{duration, shortened};

use super::graph::{host_name, who};
use super::panel::Topic;
use crate::stalls::{SHORTEST, phases};

/// The height of each row, as in the style sheet, and of a bar in it.
const ROW: usize = 26;
const BAR: usize = 18;
/// The axis and the critical path have the first rows.
const FIRST_ROW: usize = 2;
const MOST_STALLS: usize = 5;

/// The times at the two edges.
#[derive(Clone, Copy)]
struct Window {
    from: f64,
    to: f64,
    /// Times are the lines of a log.
    is_in_lines: bool,
}

impl Window {
    /// Up to the last program's start, and the ends that follow soon: a job may run on for hours.
    /// Among many jobs, only the one start that is told of.
    fn of(timeline: &Timeline) -> Self {
        let path = timeline.critical_path.first().zip(timeline.critical_path.last());
        let path = path.map(|(first, last)| (first.pause.from, last.pause.to));
        let runs = || timeline.lanes.iter().flat_map(|lane| &lane.images);
        let started = runs().map(|run| run.from).chain(path.map(|path| path.1)).fold(0.0, f64::max);
        let ends = runs().map(|run| run.to).filter(|&end| end <= 2.0 * started || started == 0.0);
        let ended = ends.fold(started, f64::max);
        let (from, to) =
            path.filter(|(from, to)| from < to && to - from < ended / 20.0).unwrap_or((0.0, ended));
        let margin = (to - from).max(1e-4) / 50.0;
        Self { from: from - margin, to: to + 3.0 * margin, is_in_lines: timeline.log_lines.is_some() }
    }

    fn share(self, seconds: f64) -> f64 {
        100.0 * seconds / (self.to - self.from)
    }

    fn x(self, time: f64) -> String {
        format!("{:.4}%", self.share(time - self.from))
    }

    fn bar(self, class: &str, row: usize, (from, to): (f64, f64), label: &str, tip: &str) -> Markup {
        let width = self.share(to - from).max(0.0);
        html! {
            svg.bar.(class).tight[width < 5.0] x=(self.x(from)) y=(row * ROW + (ROW - BAR) / 2)
                width=(format!("{width:.4}%")) height=(BAR) {
                title { (self.length(to - from)) ": " (shortened(tip, 200)) }
                rect width="100%" height="100%" {}
                @if !label.is_empty() { text x="5" y="13" { (shortened(label, 120)) } }
            }
        }
    }

    fn point(self, class: &str, row: usize, time: f64, shape: &str, tip: &str) -> Markup {
        html! {
            svg.point.(class) x=(self.x(time)) y=(row * ROW + ROW / 2) {
                title { "at " (self.length(time)) ": " (tip) }
                path d=(shape) {}
            }
        }
    }

    fn length(self, time: f64) -> String {
        match time {
            _ if self.is_in_lines => format!("{time:.0} lines"),
            ..0.1 => format!("{:.1} ms", time * 1e3),
            _ => duration(time),
        }
    }
}

pub fn timeline(overview: &Overview<'_>) -> Markup {
    let timeline = &overview.timeline;
    let Some(length) = timeline.seconds.or(timeline.log_lines.map(|lines| lines as f64)) else {
        return html! { p.intro { "The recording has no times." } };
    };
    let window = Window::of(timeline);
    let row = |at: usize| FIRST_ROW + at + timeline.lanes[at].hosts + 1;
    let height = ROW * (FIRST_ROW + timeline.lanes.len() + timeline.hosts.len());
    let has_path = !timeline.critical_path.is_empty();
    let is_first_on_host = |at: usize| at == 0 || timeline.lanes[at - 1].hosts != timeline.lanes[at].hosts;
    html! {
        @if let Some(start) = &timeline.start { (account(start)) }
        @if window.is_in_lines {
            p.intro { "The log has no times, so this goes by its line numbers. strace writes times with " code { "-ttt" } "." }
        }
        div.frame.chart data-from=(window.from) data-to=(window.to) data-length=(length) data-lines[window.is_in_lines] {
            div.labels {
                div.zoom {
                    span.scripted {
                        button type="button" data-key="+" aria-label="Zoom in" { "+" }
                        button type="button" data-key="-" aria-label="Zoom out" { "−" }
                        button type="button" data-key="0" { "All" }
                    }
                }
                div.critical { @if has_path { "Critical path" } }
                @for (at, lane) in timeline.lanes.iter().enumerate() {
                    @if is_first_on_host(at) {
                        @let name = host_name(&timeline.hosts[lane.hosts]);
                        div.host title=(name) { (name) }
                    }
                    a.failed[lane.failure.is_some()].alone[lane.odd.is_some()] href=(Topic::Process(&lane.process).href())
                        title={ (lane.name) " " (who(lane)) } {
                        b { (lane.name) } " " (who(lane))
                    }
                }
            }
            svg.plot height=(height) tabindex="0" role="group" aria-label="Timeline; plus and minus zoom, the arrows move it" {
                @for at in (0..timeline.lanes.len()).filter(|&at| is_first_on_host(at)) {
                    rect.band y=((row(at) - 1) * ROW) width="100%" height=(ROW) {}
                }
                g.axis {
                    text x="4" y="17" { (window.length(window.from.max(0.0))) }
                    text.last x="100%" dx="-4" y="17" { (window.length(window.to)) }
                }
                @for (at, lane) in timeline.lanes.iter().enumerate() { (bars(window, row(at), lane)) }
                (critical_path(window, timeline, &row))
                @for (at, lane) in timeline.lanes.iter().enumerate() { (points(window, row(at), lane)) }
            }
        }
        p.legend {
            @if timeline.has_waits {
                span { i.key.run {} "running" }
                span { i.key.idle {} "waiting for others, or asleep" }
                span { i.key.stall {} "held up" }
            } @else {
                span { i.key.run {} "running or waiting: the recording does not say" }
            }
            @if has_path { span { i.key.critical {} "critical path" } }
            @if timeline.lanes.iter().any(|lane| lane.count > 1) {
                span { i.key.spread {} "first to last of the alike" }
            }
            @if timeline.lanes.iter().any(|lane| !lane.milestones.is_empty()) { span { "◆ milestone" } }
            @if timeline.lanes.iter().any(|lane| lane.failure.is_some()) { span { b.failure { "× " } "failed" } }
        }
        p.readout.scripted aria-live="polite" { "Point at a bar to read it. Drag to move; Ctrl and the wheel, or a double click, to zoom." }
    }
}

fn account(start: &StartUp) -> Markup {
    let longest = start.stalls.first().map_or(0.0, |stall| stall.seconds);
    let stalls =
        start.stalls.iter().take(MOST_STALLS).filter(|it| it.seconds >= SHORTEST.max(longest / 100.0));
    html! {
        p.intro { b { (start.summary) } (phases(start)) "." }
        div.stalls {
            @for stall in stalls {
                @let is_hang = start.hang.as_ref().is_some_and(|hang| hang.summary == stall.summary);
                a href=(Topic::Process(&stall.process).href()) {
                    b { (duration(stall.seconds)) }
                    svg.fault[is_hang || stall.cause.is_obstacle() || stall.fault.is_some()] height="8" {
                        rect width=(format!("{:.1}%", 100.0 * stall.seconds / longest)) height="8" rx="2" {}
                    }
                    span { @if is_hang { (stall.summary) } @else { (stall.brief) } }
                }
            }
        }
    }
}

fn bars(window: Window, row: usize, lane: &Lane) -> Markup {
    html! {
        @if let Some(span) = lane.span.filter(|_| lane.count > 1) {
            (window.bar("spread", row, span, "", &format!("from the first to the last of {}", who(lane))))
        }
        @for run in &lane.images {
            // Waits are drawn over the label, and the row has the last program's name.
            @let label = if lane.images.len() > 1 && (lane.waits.is_empty() || run.name != lane.name) { &*run.name } else { "" };
            (window.bar("run", row, (run.from, run.to), label, &format!("{} {}", run.name, lane.process)))
        }
        @for wait in &lane.waits {
            @let (class, label) = if wait.cause.is_obstacle() { ("stall", &*wait.doing) } else { ("idle", "") };
            (window.bar(class, row, (wait.from, wait.to), label, &wait.doing))
        }
    }
}

fn points(window: Window, row: usize, lane: &Lane) -> Markup {
    html! {
        @for mark in &lane.milestones { (window.point("milestone", row, mark.at, "M0 -5l4 5l-4 5l-4 -5z", &mark.what)) }
        @if let Some((failure, last)) = lane.failure.as_ref().zip(lane.images.last()) {
            (window.point("end", row, last.to, "M3 -4l8 8m0 -8l-8 8", failure))
        }
    }
}

/// As a row of its own, and as a line that goes from lane to lane.
fn critical_path(window: Window, timeline: &Timeline, row: &dyn Fn(usize) -> usize) -> Markup {
    let level = |lane: usize| (row(lane) + 1) * ROW - (ROW - BAR) / 2;
    let path = &timeline.critical_path;
    html! {
        @for (at, stretch) in path.iter().enumerate() {
            @let Pause { from, to, cause, doing } = &stretch.pause;
            @let words = if stretch.is_hang { doing.clone() } else { format!("{}: {doing}", stretch.who) };
            @let is_lost = cause.is_obstacle() || stretch.is_hang || *cause == Cause::Sleep;
            (window.bar(if is_lost { "stall" } else { "step" }, 1, (*from, *to), &words, &words))
            @let (x, y) = (window.x(*from), level(stretch.lane));
            line.path x1=(x) x2=(window.x(*to)) y1=(y) y2=(y) {}
            @if let Some(before) = path[..at].last().filter(|before| before.lane != stretch.lane) {
                line.jump x1=(x) x2=(x) y1=(level(before.lane)) y2=(y) {}
            }
        }
    }
}
