//! A shell gave up at a line of its script.

use bstr::ByteSlice;
use recording::{Shell, file_name, folder_of};

use super::victims::{Account, first_accounts};
use super::{facts, scripts, unfound};
use crate::Certainty;
use crate::failure::{status, was_ended};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_lines;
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
    let has_e = |word: &[u8]| {
        word == b"errexit" || (word.starts_with(b"-") && !word.starts_with(b"--") && word.contains(&b'e'))
    };
    let codes = || script_lines(graph, shell).map(|(file, number, line)| (file, number, scripts::code(line)));
    let is_strict = graph[shell].program.interpreter.iter().any(|it| has_e(it))
        || codes().any(|(.., code)| code.starts_with(b"set ") && code.fields().any(has_e));
    (is_strict && !was_ended(graph, helper) && status(graph, helper) == status(graph, shell)).then_some(())?;
    let origin = Origins::new(graph).of_launch(helper);
    let at = &origin.location;
    let has_more = codes().any(|(file, number, code)| {
        Some(file) == at.file.as_ref() && Some(number) > at.line && !code.is_empty()
    });
    let is_tested = has_any(at.text.as_ref()?, &["||", "&&", "if ", "while ", "until "]);
    let (name, end) = (graph.name(helper), ending(graph.exit(helper)?));
    let account = Account {
        summary: format!("{name} {end} at {}, and `set -e` ended the script there", at.brief()?),
        evidence: Vec::new(),
        fix: format!("if {name} may fail there, add `|| true` to it"),
    };
    (has_more && !is_tested && is_silent(graph, shell)).then_some((origin, account))
}
