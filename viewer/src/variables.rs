//! `env` goes step by step, and `why` variable by variable.

use std::collections::BTreeMap;

use anstyle::Style;
use recording::Bytes;
use replay::group::grouped;
use replay::variables::{Action, Arrived, Change, Crossing, History, Origin, Row, Stage, Step, is_routine};
use replay::words::{counted, some_of};

use crate::page::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW, bytes};
use crate::row::Link;

/// More changes of one kind than this in a step, with no line to show, are listed by name.
const MOST_LISTED: usize = 4;
/// Where one file sets more than this, they are listed by name too.
const MOST_OF_A_FILE: usize = 2;
const WIDEST_COLUMN: usize = 44;

pub fn environment(page: &mut Page, history: &History) {
    let telling = history
        .changes
        .iter()
        .filter(|it| !it.restored && !is_routine(&it.name) && it.origin.stage != Stage::Start);
    removed_by_files(page, telling.clone());
    let mut shown = 0;
    for step in &history.steps {
        let rows = step.rows.iter().map(|row| (row, &history.changes[row.change]));
        let rows: Vec<_> = rows.filter(|(_, change)| page.shows_all || !is_routine(&change.name)).collect();
        let Some((_, first)) = rows.first() else { continue };
        shown += 1;
        if first.origin.stage == Stage::Start && !page.shows_all {
            page.line(&[
                (BOLD, &step.actor),
                (PLAIN, &format!(" started with {}", counted(step.rows.len(), "variable"))),
            ]);
            continue;
        }
        page.line(&[(BOLD, &step.actor), (PLAIN, " → "), (PLAIN, &step.next)]);
        changes(page, rows);
    }
    if shown == 0 {
        page.line(&[(PLAIN, "no environment was recorded")]);
    }
    for change in &history.arguments {
        page.line(&[(BOLD, "arguments: "), (PLAIN, &change.summary)]);
    }
    page.blind_spots(&history.blind_spots);
    let example = telling.min_by_key(|change| (change.origin.location.file.is_none(), change.action));
    page.next(&["why", &example.map_or("PATH".to_owned(), |change| bytes(&change.name))]);
}

/// What a reader looks for first: the lines that took variables away for good.
fn removed_by_files<'a>(page: &mut Page, changes: impl Iterator<Item = &'a Change>) {
    let removals = changes.filter(|it| it.action == Action::Removed && it.origin.location.file.is_some());
    for alike in grouped(removals, |it| &it.origin.location).iter().take(MOST_LISTED) {
        let names: Vec<String> =
            grouped(alike, |it| &it.name).iter().map(|same| bytes(&same[0].name)).collect();
        let Origin { location, is_observed, .. } = &alike[0].origin;
        let place = format!(" at {}", location.brief().unwrap_or_default());
        let doubt = if *is_observed { "" } else { " (inferred)" };
        page.row(&[(RED, "removed: "), (BOLD, &some_of(&names, 5)), (PLAIN, &place), (DIM, doubt)])
            .hang_at(1);
    }
    page.gap();
}

/// Those of one step.
fn changes(page: &mut Page, rows: Vec<(&Row, &Change)>) {
    let is_plain = |change: &Change| change.origin.location.file.is_none() && change.list.is_none();
    let kinds = grouped(rows, |(row, it)| {
        let removal = (it.action == Action::Removed).then(|| cause(page, it));
        let file = it.origin.location.file.as_ref().filter(|_| it.action == Action::Set);
        let is_foldable = removal.is_some() || file.is_some() || is_plain(it);
        (it.action, is_foldable, it.origin.stage, it.restored, removal, file, &row.only)
    });
    for alike in kinds {
        let (row, first) = alike[0];
        let origin = &first.origin;
        let (is_folded, most, why) = match (&origin.location.file, first.action) {
            // A line that is blamed for a loss keeps all its names.
            (file, Action::Removed) => {
                (true, if file.is_some() { usize::MAX } else { 5 }, cause(page, first))
            }
            (Some(file), Action::Set) => {
                let doubt = if origin.is_observed { "" } else { "  (inferred)" };
                (alike.len() > MOST_OF_A_FILE, 5, format!("  {}{doubt}", bytes(file)))
            }
            _ => (alike.len() > MOST_LISTED && is_plain(first), 5, cause(page, first)),
        };
        if page.shows_all || !is_folded {
            alike.into_iter().for_each(|(row, it)| change(page, row, it));
            continue;
        }
        let (style, verb) = verb(first);
        let names: Vec<String> = alike.iter().map(|(_, change)| bytes(&change.name)).collect();
        let only = row.only.as_ref().map(|only| format!(" for {only}")).unwrap_or_default();
        page.row(&[(style, &format!("  {verb:9}")), (PLAIN, &(some_of(&names, most) + &only)), (DIM, &why)])
            .hang_at(1);
    }
}

pub(crate) fn change(page: &mut Page, row: &Row, change: &Change) {
    let (style, verb) = verb(change);
    let what = format!("{}{}", bytes(&change.name), effect(page, row, change, true));
    page.row(&[(style, &format!("  {verb:9}")), (PLAIN, &what), (DIM, &cause(page, change))])
        .hang_at(1)
        .link(Link::Variable(change.name.clone()));
}

/// What happened to one variable, and who had it in the end.
#[derive(Default)]
pub(crate) struct Story<'a> {
    pub changes: Vec<(&'a Step, &'a Row, &'a Change)>,
    pub crossings: Vec<&'a Crossing>,
    pub arrived: Vec<&'a Arrived>,
}

pub(crate) fn stories(history: &History) -> BTreeMap<&Bytes, Story<'_>> {
    let mut stories = BTreeMap::<&Bytes, Story<'_>>::new();
    for step in &history.steps {
        for row in &step.rows {
            let change = &history.changes[row.change];
            stories.entry(&change.name).or_default().changes.push((step, row, change));
        }
    }
    for crossing in &history.crossings {
        crossing.names.iter().for_each(|name| stories.entry(name).or_default().crossings.push(crossing));
    }
    stories.values_mut().for_each(|story| story.crossings.dedup_by_key(|crossing| &crossing.actor));
    history.arrived.iter().for_each(|it| stories.entry(&it.name).or_default().arrived.push(it));
    stories
}

pub fn story(page: &mut Page, pattern: &str, history: &History) {
    let stories = stories(history);
    if stories.is_empty() {
        page.line(&[(
            PLAIN,
            &format!("{pattern} is in no recorded environment on the launch paths, and nothing asked for it"),
        )]);
    }
    for (name, story) in stories {
        page.gap();
        page.line(&[(BOLD, &bytes(name))]);
        tell(page, &story);
    }
    page.blind_spots(&history.blind_spots);
    page.next(&["env"]);
}

pub(crate) fn tell(page: &mut Page, Story { changes, crossings, arrived }: &Story<'_>) {
    let actors =
        changes.iter().map(|(step, ..)| &step.actor).chain(arrived.iter().map(|arrived| &arrived.who));
    let actors = actors.chain(crossings.iter().map(|crossing| &crossing.actor));
    let width =
        actors.map(|actor| actor.chars().count()).filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0);
    let mut crossings = crossings.iter().peekable();
    let mut cross = |page: &mut Page, change: usize| {
        while let Some(crossing) = crossings.next_if(|crossing| crossing.after <= change) {
            page.line(&[(PLAIN, &format!("  {:width$}  ", crossing.actor)), (DIM, "unchanged")]);
        }
    };
    for (step, row, change) in changes {
        cross(page, row.change);
        let (style, verb) = verb(change);
        let place = Link::to_file(&change.origin.location, &change.process);
        page.row(&[
            (PLAIN, &format!("  {:width$}  ", step.actor)),
            (style, &format!("{verb:8}")),
            (PLAIN, &effect(page, row, change, false)),
            (DIM, &cause(page, change)),
        ])
        .hang_at(1)
        .link(place.unwrap_or_else(|| Link::Process(change.process.clone())));
    }
    cross(page, usize::MAX);
    for arrived in arrived {
        let (style, verb, value) = match &arrived.value {
            Some(value) => (GREEN, "got", values(page, value, arrived.values)),
            None => (RED, "lacks it", String::new()),
        };
        let asked = if arrived.was_asked { "  and asked for it" } else { "" };
        page.row(&[
            (PLAIN, &format!("  {:width$}  ", arrived.who)),
            (style, &format!("{verb:8}")),
            (PLAIN, &value),
            (DIM, asked),
        ])
        .hang_at(1);
    }
}

pub(crate) fn verb(change: &Change) -> (Style, &'static str) {
    match (change.action, change.restored) {
        (Action::Set, _) if change.origin.stage == Stage::Start => (PLAIN, "had"),
        (Action::Set, true) => (GREEN, "restored"),
        (Action::Set, false) => (GREEN, "set"),
        (Action::Changed, _) => (YELLOW, "changed"),
        (Action::Removed, true) => (DIM, "removed"),
        (Action::Removed, false) => (RED, "removed"),
    }
}

fn values(page: &Page, value: &Bytes, count: usize) -> String {
    let more = if count > 1 { format!(" (one of {count} values)") } else { String::new() };
    format!(
        " {}{more}",
        if value.is_empty() { "(empty)".to_owned() } else { page.clipped(&bytes(value), 100) }
    )
}

pub(crate) fn effect(page: &Page, row: &Row, change: &Change, follows_name: bool) -> String {
    let mut effect = String::new();
    match (&change.list, &change.new) {
        (Some(list), _) if [&list.added, &list.dropped, &list.moved].iter().any(|part| !part.is_empty()) => {
            let front = if list.added_in_front { " (front)" } else { "" };
            for (sign, elements, place) in
                [("+", &list.added, front), ("-", &list.dropped, ""), ("moved", &list.moved, "")]
            {
                let shown = |it: &Bytes| {
                    if it.is_empty() { "(empty: the current folder)".to_owned() } else { bytes(it) }
                };
                let elements: Vec<String> = elements.iter().map(shown).collect();
                if !elements.is_empty() {
                    effect += &format!(
                        " {sign} {}{place}",
                        some_of(&elements, if page.shows_all { usize::MAX } else { 3 })
                    );
                }
            }
        }
        (Some(_), _) => effect += " (only repeats differ)",
        (None, Some(new)) => {
            effect += &format!("{}{}", if follows_name { " =" } else { "" }, values(page, new, row.values))
        }
        (None, None) => {}
    }
    effect + &row.only.as_ref().map(|only| format!(" for {only}")).unwrap_or_default()
}

pub(crate) fn stage(stage: Stage) -> Option<&'static str> {
    match stage {
        Stage::NeverSent => Some("never sent"),
        Stage::DroppedByDaemon => Some("sent, then dropped by the daemon"),
        Stage::Hop => Some("lost between client and daemon"),
        _ => None,
    }
}

pub(crate) fn cause(page: &Page, change: &Change) -> String {
    let origin = &change.origin;
    let text =
        origin.location.text.as_ref().map(|text| page.clipped(bytes(text).replace('\t', " ").trim(), 60));
    let parts = [
        origin.location.brief(),
        origin.means.clone().or(text),
        stage(origin.stage).map(str::to_owned),
        (change.restored && change.action == Action::Removed).then(|| "(restored later)".to_owned()),
        (!origin.is_observed).then(|| "(inferred)".to_owned()),
    ];
    parts.into_iter().flatten().map(|part| format!("  {part}")).collect()
}
