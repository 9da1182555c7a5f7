//! Follows a command's words over a hop, where a remote shell splits and unquotes them again.

use recording::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::words::{shortened, some_of, text};

#[derive(Serialize, JsonSchema)]
pub struct ArgumentChange {
    /// The client.
    pub process: String,
    /// The process that ran the command.
    pub next: String,
    pub sent: Vec<Bytes>,
    pub ran: Vec<Bytes>,
    pub summary: String,
}

/// One for each set of hops that fared alike.
pub fn changes(graph: &Graph) -> Vec<ArgumentChange> {
    let hops = graph.images().filter(|&image| graph.hop(image).is_some());
    grouped(hops, |&image| graph[image].history).iter().filter_map(|alike| change(graph, alike[0])).collect()
}

fn change(graph: &Graph, arrival: ImageId) -> Option<ArgumentChange> {
    let (client, sent) = (graph[arrival].parent?, &graph.hop(arrival)?.request.command);
    if sent.is_empty() || *sent == graph[arrival].program.argv {
        return None;
    }
    let words = launchers::shell_words(sent);
    let below = std::iter::successors(Some(arrival), |&image| graph[image].children.last().copied());
    let ran = below
        .skip(1)
        .take(3)
        .find(|&image| graph[image].program.argv.first().is_some_and(|name| words.contains(&&**name)))?;
    let argv = &graph[ran].program.argv;
    if sent.iter().chain(argv).any(Bytes::is_cut) {
        return None;
    }
    // A lone word, or one with several commands, is shell text that is meant to be split.
    let is_text = sent.len() == 1 || sent.iter().any(|word| word.contains(&b';'));
    let before: Vec<&[u8]> = if is_text { words } else { sent.iter().map(|word| unquoted(word)).collect() };
    let after: Vec<&[u8]> =
        if is_text { launchers::shell_words(argv) } else { argv.iter().map(|word| &**word).collect() };
    let start = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let end =
        before[start..].iter().rev().zip(after[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&before[start..before.len() - end], &after[start..after.len() - end]);
    let quoted = |words: &[&[u8]]| {
        some_of(&words.iter().map(|word| format!("`{}`", shortened(&text(word), 60))).collect::<Vec<_>>(), 6)
    };
    let what = match (old, new) {
        ([], []) => return None,
        (_, []) if start == 0 => {
            let command = shortened(&text(&bstr::join(" ", &after[..after.len().min(2)])), 100);
            format!(
                "the shell first ran `{}`, then `{command} …`",
                shortened(&text(&bstr::join(" ", old)), 70)
            )
        }
        (_, []) => format!("{} did not arrive as arguments", quoted(old)),
        ([], _) => format!("{} came to be added", quoted(new)),
        _ => format!("{} became {}", quoted(old), quoted(new)),
    };
    Some(ArgumentChange {
        process: graph.process_of(client).id.clone(),
        next: graph.process_of(ran).id.clone(),
        sent: sent.clone(),
        ran: argv.clone(),
        summary: format!("{} ⇒ {}: {what}", graph.label(client), graph.label(ran)),
    })
}

fn unquoted(word: &[u8]) -> &[u8] {
    match word {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        _ => word,
    }
}
