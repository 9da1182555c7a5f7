//! What to type instead, when the first word is none of our commands.

use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

/// Adds a tip to clap's refusal of `trace ./job`, `trace job.trace` and the like.
pub fn with_tip(mut error: clap::Error, name: &str) -> clap::Error {
    let words: Vec<String> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into()).collect();
    let command = crate::help::command("trace");
    let is_ours = words.first().is_some_and(|first| command.find_subcommand(first).is_some());
    let refused = match error.get(ContextKind::InvalidArg) {
        Some(ContextValue::String(word)) if error.kind() == ErrorKind::UnknownArgument && !is_ours => word,
        _ => return error,
    };
    let Some(at) = words.iter().position(|word| word == refused && !word.starts_with('-')) else {
        return error;
    };
    let line = |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    let (own, rest) = words.split_at(at);
    let is_recording = Path::new(refused)
        .extension()
        .is_some_and(|it| ["trace", "gz", "log", "strace"].iter().any(|known| it == *known));
    let letters = |word: &str| std::collections::BTreeSet::from_iter(word.chars());
    let meant =
        command.get_subcommands().map(clap::Command::get_name).find(|it| letters(it) == letters(refused));
    let tip = match meant {
        Some(meant) if at > 0 && meant == refused => format!("`{meant}` goes first, before any option"),
        Some(meant) => format!("did you mean `{name} {meant}`?"),
        None if is_recording => format!("to read it, run `{name} explain {}`", line(rest)),
        None if ["record", "run"].contains(&refused.as_str()) => {
            format!("to record, run `{name} -- COMMAND`")
        }
        None => format!("to record it, run `{name} {}`", line(&[own, &["--".into()], rest].concat())),
    };
    error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    error
}
