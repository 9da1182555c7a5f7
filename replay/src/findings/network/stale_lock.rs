//! Processes poll a lock file that was there before they started, and that nothing recorded removes.

use bstr::ByteSlice;
use recording::{Exit, Micros, file_name};

use super::evidence::polls::{Poll, polls};
use super::evidence::{Trouble, with_victims};
use crate::Certainty;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::words::{duration, seconds, text};

const LOCK_WORDS: [&str; 6] = ["lock", ".lck", ".pid", "mutex", "baton", "busy"];
const MOST_LOCKS: usize = 8;

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let mut polls = polls(graph, &Trouble::new(launch, earlier));
    polls.retain(|poll| poll.file.exists && (poll.maker.is_some() || is_named_as_lock(&poll.file.path)));
    let locks = grouped(polls, |poll| poll.file.path.clone()).into_iter().take(MOST_LOCKS);
    locks
        .filter(|polls| !is_from_this_launch(graph, &polls[0]))
        .map(|polls| finding(launch, &polls))
        .collect()
}

fn is_named_as_lock(path: &[u8]) -> bool {
    let name = file_name(path).to_ascii_lowercase().replace("block", "").replace("clock", "");
    LOCK_WORDS.iter().any(|word| name.contains_str(word))
}

fn start(graph: &Graph, poll: &Poll) -> Option<Micros> {
    graph.began(graph[poll.image].launcher.unwrap_or(poll.image))
}

/// Then its holder is only slow, or has a failure of its own.
fn is_from_this_launch(graph: &Graph, poll: &Poll) -> bool {
    if let Some((age, seen)) = poll.file.age.zip(poll.seen) {
        return Some(seen.saturating_sub(age)) > start(graph, poll);
    }
    let made_it = |&image: &ImageId| {
        let name = graph[image].program.argv.last().map(|path| file_name(path));
        name == Some(file_name(&poll.file.path))
            && matches!(graph[image].name(), b"mkdir" | b"ln" | b"touch" | b"lockfile")
            && graph.exit(image) == Some(Exit::Code(0))
    };
    graph.images().filter(made_it).any(|image| graph.began(image) > start(graph, poll))
}

fn finding(launch: &Launch<'_>, polls: &[Poll]) -> Finding {
    let (graph, first) = (launch.graph, &polls[0]);
    let (pollers, path): (Vec<ImageId>, _) =
        (polls.iter().map(|poll| poll.image).collect(), text(&first.file.path));
    let length = duration(seconds(first.length(graph).unwrap_or(0)));
    let age = match first.file.age {
        Some(age) => {
            format!("it had last been changed {} earlier, before this launch began", duration(seconds(age)))
        }
        None => "nothing recorded in this launch made it".to_owned(),
    };
    let how = match first.maker {
        Some(maker) => format!("{} failed each time, between sleeps", graph.name(maker)),
        None => "it was there each time, between sleeps".to_owned(),
    };
    let mut images = with_victims(launch, &pollers);
    images.extend(polls.iter().flat_map(|poll| &poll.rounds));
    Finding {
        summary: format!(
            "{} waited {length} for the lock {path} to go away: probably an earlier run that was killed left it behind",
            graph.group_label(&pollers)
        ),
        certainty: Certainty::Inferred,
        evidence: vec![
            how + &graph.cite(first.image, first.log_line),
            age,
            "its holder could also be a job that still runs, here or on another host".to_owned(),
        ],
        fix: format!("if no other job is using it, remove {path}"),
        origin: first.origin(graph),
        ..Finding::cause(graph, "stale-lock", &images)
    }
}
