//! A panel for each process that the page names.

use std::collections::HashMap;

use maud::{Markup, PreEscaped, html};
use recording::ranges;
use replay::group::grouped;
use replay::net::is_routine_probe;
use replay::overview::{Detail, EnvironmentStep};
use replay::show::Show;
use replay::sockets::Socket;
use replay::variables::Difference;
use replay::words::shortened;

use super::panel::{Topic, panel};
use super::{Report, graph, story, tree};
use crate::page::{Page, bytes};
use crate::row::Row;
use crate::show::{course, surroundings};

/// Past this size no more panels are written.
const MOST_BYTES: usize = 900_000;
/// A longer list opens on a click.
const MOST_OPEN: usize = 6;
const MOST_ITEMS: usize = 600;
const MOST_ALIKE: usize = 16;
const WIDEST: usize = 2000;

/// Processes share most of their variables and libraries, so the items of long lists are stored
/// once, and a script puts them in their places.
#[derive(Default)]
struct Pool {
    numbers: HashMap<String, u32>,
    items: String,
}

impl Pool {
    fn list(&mut self, items: impl ExactSizeIterator<Item = Markup>) -> Markup {
        if items.len() <= MOST_OPEN {
            return html! { ul.items { @for item in items { (item) } } };
        }
        let left_out = (items.len() > MOST_ITEMS)
            .then(|| html! { li.faint { "and " (items.len() - MOST_ITEMS) " more" } });
        let number = |item: Markup| {
            let next = self.numbers.len() as u32;
            *self.numbers.entry(item.into_string()).or_insert_with_key(|item| {
                self.items += item;
                next
            })
        };
        let numbers = ranges(items.take(MOST_ITEMS).chain(left_out).map(number));
        html! { ul.items data-items=(numbers) {} }
    }
}

pub fn panels(report: &Report<'_>) -> Markup {
    let by_process = grouped(&report.overview.sockets.sockets, |&socket| &socket.process);
    let sockets: HashMap<&str, &[&Socket]> =
        by_process.iter().map(|all| (&*all[0].process, &all[..])).collect();
    let (mut pool, mut panels) = (Pool::default(), String::new());
    for detail in &report.overview.processes {
        if panels.len() + pool.items.len() < MOST_BYTES {
            let sockets = sockets.get(&*detail.show.entry.id).copied().unwrap_or_default();
            panels += &process(report, detail, sockets, &mut pool).into_string();
        }
    }
    html! {
        (PreEscaped(panels))
        template #items { (PreEscaped(pool.items)) }
        (panel("left-out", "Process", "Not in this page", None, html! {
            p.intro { "The page has the details of one process of each kind. The recording has them all:" }
            (report.command(&["show", "--process", "ID"]))
        }))
    }
}

fn process(report: &Report<'_>, detail: &Detail<'_>, sockets: &[&Socket], pool: &mut Pool) -> Markup {
    let (overview, entry) = (report.overview, &detail.show.entry);
    let lane = detail.lane.map(|lane| &overview.timeline.lanes[lane]);
    let rank = entry.rank.map(|rank| format!(", rank {rank}")).unwrap_or_default();
    let title = format!("{} {}{rank}", detail.name, entry.id);
    let stands_for = lane.filter(|lane| lane.process == entry.id).map(|lane| &lane.rank_numbers[..]);
    let numbers = stands_for.unwrap_or(entry.rank.as_slice()).iter().copied();
    let ranks = Some(ranges(numbers)).filter(|it| (1..WIDEST).contains(&it.len()));
    let mut course = fields(&detail.show, course);
    course.retain(|(name, _)| !matches!(&**name, "process" | "rank"));
    let mut surroundings = fields(&detail.show, surroundings);
    let sockets =
        sockets.iter().filter(|socket| !is_routine_probe(socket.address()) || socket.error.is_none());
    surroundings.push(("sockets".to_owned(), sockets.map(|socket| tree::socket(socket)).collect()));
    surroundings.retain(|(_, lines)| !lines.is_empty());
    let (short, long): (Vec<_>, Vec<_>) =
        surroundings.iter().partition(|(_, lines)| lines.len() <= MOST_OPEN);
    let item = |line: &String| html! { li { (shortened(line.trim_start(), WIDEST)) } };
    let content = html! {
        @if let Some(why) = lane.and_then(|lane| lane.odd.as_ref()) { p.remark.odd { b { "Stands out" } span { (why) } } }
        @if let Some(lane) = lane.filter(|lane| lane.count > 1) {
            p.intro { "One of " (lane.count) " that fared alike" @if lane.ranks.is_some() { ": " (graph::who(lane)) } "." }
            p.chips {
                @for &first in lane.line.firsts.iter().filter(|_| lane.count <= MOST_ALIKE) {
                    @let id = &overview.graph.process_of(first).id;
                    @if *id != entry.id { a href=(Topic::Process(id).href()) { (id) } }
                }
            }
        }
        dl.fields {
            @for (name, lines) in &course {
                dt { (name) } dd.failure[name == "stderr"] { (pool.list(lines.iter().map(item))) }
            }
        }
        @for EnvironmentStep { from, to, differences } in &detail.steps {
            h3 { "Environment, from " (from) " to " (to) }
            (pool.list(by_action(differences).into_iter().map(|it| difference(report, it))))
        }
        h3 { "What it had to work with" }
        dl.fields { @for (name, lines) in short { dt { (name) } dd { (pool.list(lines.iter().map(item))) } } }
        @for (name, lines) in long {
            details { summary { (name) " " span.faint { (lines.len()) } } (pool.list(lines.iter().map(item))) }
        }
        h3 { "To run it again" }
        (report.command(&["replay", "--process", &entry.id]))
    };
    panel(&Topic::Process(&entry.id).id(), "Process", &title, ranks.as_deref(), content)
}

/// A part of what `show` prints, by the name of each field.
fn fields(show: &Show, print: fn(&mut Page, &Show)) -> Vec<(String, Vec<String>)> {
    let mut page = Page::new(Vec::new(), false);
    print(&mut page, show);
    let part = |row: &Row, index| row.pieces(row.part(index)).map(|(_, text)| text).collect::<String>();
    let field =
        |rows: &[Row]| (part(&rows[0], 0).trim().to_owned(), rows.iter().map(|row| part(row, 1)).collect());
    page.rows.chunk_by(|_, next| part(next, 0).trim().is_empty()).map(field).collect()
}

/// Losses first.
fn by_action<'a>(differences: &'a [Difference<'a>]) -> Vec<&'a Difference<'a>> {
    let mut all: Vec<_> = differences.iter().collect();
    all.sort_by_key(|difference| difference.action());
    all
}

fn difference(report: &Report<'_>, difference: &Difference<'_>) -> Markup {
    let value = |variable: recording::Variable<'_>| shortened(&bytes(&variable.value.into()), WIDEST);
    html! {
        li class=(story::class(difference.action())) {
            (story::link(report.overview, &difference.name.into()))
            @if let Some(new) = difference.new { "=" (value(new)) }
            @if let Some(old) = difference.old { span.faint { " was " (value(old)) } }
        }
    }
}
