//! Processes that were still polling for a file when they ended, or when the recording did.

use launchers::matches;
use recording::{Awaited, Bytes, Event, Exit, Micros, PolledFile};

use super::{SECOND, Trouble, waits};
use crate::failure::has_failed;
use crate::graph::{Graph, ImageId};
use crate::stderr::complaint;
use crate::variables::{Origin, Origins};
use crate::words::text;

/// Commands that take a lock by making a file, and fail if it is there.
const MAKERS: &[&str] = &["mkdir", "ln", "lockfile", "dotlockfile"];
const FEWEST_TRIES: usize = 2;

pub struct Poll {
    pub image: ImageId,
    pub file: PolledFile,
    /// When the file was seen, and the line of a log that shows it.
    pub seen: Option<Micros>,
    pub log_line: Option<u64>,
    /// The last of the commands that tried to make the file.
    pub maker: Option<ImageId>,
    /// The commands of a shell's loop.
    pub rounds: Vec<ImageId>,
}

impl Poll {
    pub fn origin(&self, graph: &Graph) -> Origin {
        let command = self.maker.or(self.rounds.first().copied());
        command.map(|command| Origins::new(graph).of_launch(command)).unwrap_or_default()
    }

    /// For how long it had been polling, at the least.
    pub fn length(&self, graph: &Graph) -> Option<Micros> {
        let first_round = self.rounds.last().and_then(|&command| graph.began(command));
        let naps = waits(graph, self.image).take_while(|(on, _)| **on == Awaited::Sleep);
        let first_nap = naps.last().and_then(|(_, record)| graph.time(self.image, record));
        graph.last_seen(self.image)?.checked_sub(first_round.or(first_nap).or(self.seen)?)
    }
}

pub fn polls(graph: &Graph, trouble: &Trouble<'_>) -> Vec<Poll> {
    trouble
        .images()
        .filter(|&image| graph.successor(image).is_none())
        .flat_map(|image| of(graph, image))
        .collect()
}

fn of(graph: &Graph, image: ImageId) -> Vec<Poll> {
    let children = graph[image].children.iter().rev().copied();
    let rounds: Vec<ImageId> = children
        .take_while(|&child| graph[child].is_utility() || matches(MAKERS, graph[child].name()))
        .collect();
    let naps = rounds.iter().filter(|&&child| graph[child].name() == b"sleep").count();
    let is_asleep = || waits(graph, image).next().is_some_and(|(on, _)| *on == Awaited::Sleep);
    let is_at_work = |&child: &ImageId| {
        !graph[child].is_utility() && graph.exit(child).is_none_or(|exit| matches!(exit, Exit::Signal(_)))
    };
    if (naps < FEWEST_TRIES && !is_asleep()) || graph[image].children.iter().any(is_at_work) {
        return Vec::new();
    }
    let since = rounds.last().and_then(|&first| graph.began(first));
    let is_progress =
        |event: &Event| matches!(event, Event::Socket(_) | Event::Milestone(_) | Event::Message(_));
    let latest = graph.records(image).rev().take_while(|record| !is_progress(&record.event));
    let probed = latest.filter_map(|record| match &record.event {
        Event::Polled(file) if graph.time(image, record) >= since => {
            let (seen, log_line) = (graph.time(image, record), record.line());
            Some(Poll { image, file: (**file).clone(), seen, log_line, maker: None, rounds: rounds.clone() })
        }
        _ => None,
    });
    let polls = by_command(graph, image, &rounds).into_iter().chain(probed.take(8));
    polls.filter(|poll| poll.length(graph) >= Some(SECOND)).collect()
}

/// As in `until mkdir lock; do sleep 1; done`.
fn by_command(graph: &Graph, shell: ImageId, rounds: &[ImageId]) -> Option<Poll> {
    let mut tries = rounds
        .iter()
        .copied()
        .filter(|&it| matches(MAKERS, graph[it].name()) && matches!(graph.exit(it), Some(Exit::Code(_))));
    let maker = tries.next()?;
    let path = graph[maker].program.argv.last()?;
    let is_same = |it: ImageId| has_failed(graph, it) && graph[it].program.argv.last() == Some(path);
    let is_other_error = complaint(graph, maker).is_some_and(|(line, _)| {
        ["No such file", "denied", "Read-only", "No space", "quota"]
            .iter()
            .any(|error| text(line).contains(error))
    });
    (is_same(maker) && tries.next().is_some_and(is_same) && !is_other_error).then(|| Poll {
        image: shell,
        file: PolledFile { path: absolute(graph, maker, path), exists: true, age: None },
        seen: graph.began(maker),
        log_line: graph.log_line(maker),
        maker: Some(maker),
        rounds: rounds.to_vec(),
    })
}

fn absolute(graph: &Graph, image: ImageId, path: &Bytes) -> Bytes {
    match graph.cwd(image).filter(|_| !path.starts_with(b"/")) {
        Some(cwd) => [&cwd[..], path.strip_prefix(b"./").unwrap_or(path)].join(&b'/').into(),
        None => path.clone(),
    }
}
