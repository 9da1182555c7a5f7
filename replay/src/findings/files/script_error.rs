//! A shell gave up at a line of its script.

use bstr::ByteSlice;
use recording::{Event, Shell, file_name, folder_of};

use super::victims::{Account, first_accounts};
use super::{facts, scripts, unfound};
use crate::Certainty;
use crate::failure::{has_failed, status, was_ended};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::{Location, script_lines};
use crate::stderr::{has_any, is_silent, last_words, unset_in};
use crate::variables::{Origin, Origins};
use crate::words::{ending, text};

const KIND: &str = "script-error";
const BAD_SYNTAX: [&str; 5] =
    ["yntax error", "unexpected EOF", "parse error", "unmatched", "ad substitution"];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let mut found = first_accounts(launch, earlier, KIND, |images| complained_of(graph, images));
    found.iter_mut().for_each(|it| it.certainty = Certainty::Observed);
    found.extend(first_accounts(launch, earlier, KIND, |images| stopped_by_option(graph, images[0])));
    found.extend(first_accounts(launch, earlier, KIND, |images| stopped_by_built_in(graph, images)));
    found
}

fn complained_of(graph: &Graph, images: &[ImageId]) -> Option<(Origin, Account)> {
    let shell = Some(images[0]).filter(|&it| graph[it].program.shell().is_some() && !was_ended(graph, it))?;
    let words = last_words(graph, shell);
    let said = *words.iter().find(|line| has_any(line, &BAD_SYNTAX)).or(words.last())?;
    let origin = scripts::line_of_complaint(graph, shell, said, unset_in(said).unwrap_or(b"\0"));
    let (place, line) = (origin.location.brief()?, origin.location.text.as_ref()?);
    let (why, fix) = if let Some(name) = unset_in(said).map(text) {
        (
            format!("{name} is not set"),
            match graph[shell].program.shell() {
                Some(Shell::Tcsh) => format!("put `if (! $?{name}) setenv {name} VALUE` before that line"),
                _ => format!("set {name} before that line, or give a default: `${{{name}:-VALUE}}`"),
            },
        )
    } else if has_any(said, &BAD_SYNTAX) {
        let fix = "look for an unclosed quote, bracket or block at that line or above it";
        ("the shell could not parse it".to_owned(), fix.to_owned())
    } else {
        failed_redirection(said, scripts::code(line))?
    };
    let summary = format!("{} failed at {place}: {why}", graph.group_label(images));
    let account = Account { summary, evidence: Vec::from_iter(facts::quote(graph, shell, said)), fix };
    (!unfound::goes_on(graph, shell)).then_some((origin, account))
}

/// Why, and the fix.
fn failed_redirection(said: &[u8], code: &[u8]) -> Option<(String, String)> {
    let error = facts::error_in(said).or(said.ends_with(b"nonexistent").then(|| "ENOENT".into()))?;
    let path = said
        .split_str(": ")
        .skip(1)
        .filter_map(|it| it.fields().last())
        .find(|it| has_any(it, &["/", "."]))?;
    let targets = |sign| {
        code.split_str(sign).skip(1).filter(|it| !it.starts_with(b"&")).filter_map(|it| it.fields().next())
    };
    // One with a variable in it may be any path.
    let has = |sign| targets(sign).any(|it| it.contains_str(path) || it.contains(&b'$'));
    let (shown, folder) = (text(path), text(folder_of(path)));
    match (has(">"), has("<")) {
        (false, false) => None,
        (true, false)
            if error.is("ENOENT")
                && targets(">").any(|it| file_name(it) == file_name(path) || it.contains(&b'/')) =>
        {
            Some((
                format!("it cannot write {shown}, as the folder {folder} does not exist"),
                format!("put `mkdir -p {folder}` before that line"),
            ))
        }
        _ => Some((format!("{shown} {}", facts::meaning(&error)), "correct that path".to_owned())),
    }
}

/// Under `set -e`, a helper such as `grep` that finds nothing ends the script without a word.
fn stopped_by_option(graph: &Graph, helper: ImageId) -> Option<(Origin, Account)> {
    let shell =
        graph[helper].kernel_parent.filter(|_| graph[helper].is_utility() && is_silent(graph, helper))?;
    (is_strict(graph, shell) && !was_ended(graph, helper) && status(graph, helper) == status(graph, shell))
        .then_some(())?;
    let origin = Origins::new(graph).of_launch(helper);
    let at = &origin.location;
    let is_tested = has_any(at.text.as_ref()?, &["||", "&&", "if ", "while ", "until "]);
    let (name, end) = (graph.name(helper), ending(graph.exit(helper)?));
    let account = Account {
        summary: format!("{name} {end} at {}, and `set -e` ended the script there", at.brief()?),
        evidence: Vec::new(),
        fix: format!("if {name} may fail there, add `|| true` to it"),
    };
    (has_more(graph, shell, at) && !is_tested && is_silent(graph, shell)).then_some((origin, account))
}

/// So does a built-in, such as `((i++))` from 0. Inside a block, bash tells only the block's line.
fn stopped_by_built_in(graph: &Graph, images: &[ImageId]) -> Option<(Origin, Account)> {
    let shell = Some(images[0]).filter(|&it| is_silent(graph, it) && is_strict(graph, it))?;
    // A trap may have exited, at whatever line the signal found it.
    graph.events(shell).all(|event| !matches!(event, Event::Signal { .. })).then_some(())?;
    let origin = Origins::new(graph).of_exit(shell)?;
    let code = scripts::code(origin.location.text.as_ref()?);
    let last_child = graph[shell].children.last();
    let is_its_own_doing =
        !has_any(code, &["exit", "return"]) && last_child.is_none_or(|&it| !has_failed(graph, it));
    let (who, place) = (graph.group_label(images), origin.location.brief()?);
    let account = Account {
        summary: format!(
            "a command failed silently in the statement at {place}, and `set -e` ended {who} there"
        ),
        evidence: Vec::new(),
        fix: match has_any(code, &["((", "let "]) {
            true => "arithmetic whose value is 0 counts as a failure: write `i=$((i + 1))`, or add `|| true`",
            false => "if that command may fail, add `|| true` to it; `bash -x` shows each command",
        }
        .to_owned(),
    };
    (is_its_own_doing && has_more(graph, shell, &origin.location)).then_some((origin, account))
}

fn is_strict(graph: &Graph, shell: ImageId) -> bool {
    let has_e = |word: &[u8]| {
        word == b"errexit" || (word.starts_with(b"-") && !word.starts_with(b"--") && word.contains(&b'e'))
    };
    let mut codes = script_lines(graph, shell).map(|(.., line)| scripts::code(line));
    graph[shell].program.interpreter.iter().any(|it| has_e(it))
        || codes.any(|code| code.starts_with(b"set ") && code.fields().any(has_e))
}

/// Whether the script had commands left after this line.
fn has_more(graph: &Graph, shell: ImageId, at: &Location) -> bool {
    script_lines(graph, shell).any(|(file, number, line)| {
        Some(file) == at.file.as_ref() && Some(number) > at.line && !scripts::code(line).is_empty()
    })
}
