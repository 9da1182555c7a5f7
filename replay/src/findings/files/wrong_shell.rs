//! A script was run by a shell that does not know its language.

use bstr::ByteSlice;
use recording::{Missing, Shell, ShellInput, file_name};

use super::victims::{Account, alike};
use super::{facts, scripts, unfound, wants};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_pieces;
use crate::stderr::{has_word, last_words, stderr};
use crate::words::text;

const KIND: &str = "wrong-shell";
const OF_BASH: [&str; 10] =
    ["source", "[[", "declare", "typeset", "shopt", "pushd", "popd", "let", "function", "mapfile"];
/// What dash says of bash's syntax, and what the line must then hold.
const SYNTAX_OF_BASH: [(&str, &str); 5] = [
    ("Bad substitution", "${"),
    ("Illegal option -o pipefail", "pipefail"),
    ("Syntax error: \"(\" unexpected", "=("),
    ("Syntax error: redirection unexpected", "<<<"),
    ("Syntax error: Bad for loop variable", "(("),
];

/// The shell that the script is written for, the word that shows it, and the complaint.
type Sign<'a> = (&'static str, &'a [u8], &'a [u8]);

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let (graph, suspects) = (launch.graph, launch.suspects());
    let finding = |((meant, word), images): ((&str, &[u8]), Vec<ImageId>)| {
        let first = images[0];
        let (.., complaint) = sign(graph, first)?;
        let origin = scripts::line_of_complaint(graph, first, complaint, word);
        let is_fatal = suspects.contains(&first) && last_words(graph, first).last() == Some(&complaint);
        let victims = suspects.iter().copied().filter(|&it| {
            graph.leads_to(first, it)
                && (unfound::misses_something(graph, it) || wants_own_variable(graph, first, it))
        });
        let hit: Vec<ImageId> = images.iter().copied().chain(victims).collect();
        let is_cause = is_fatal || hit.len() > images.len();
        // Scripts for several shells try one's words, and then another's.
        (is_fatal || (!scripts::is_silenced(&origin) && !launch.failures.is_empty())).then_some(())?;
        let program = &graph[first].program;
        let shell =
            text(file_name(program.binary.as_ref().or(program.interpreter.first()).unwrap_or(&program.path)));
        let fix = match program.shell_input() {
            ShellInput::Script(_) if !program.interpreter.is_empty() => {
                format!("begin the script with `#!/bin/{meant}`")
            }
            ShellInput::Script(_) | ShellInput::Stdin if graph[first].started_by.is_some() => {
                format!("have the scheduler run it with {meant}, as with `-S /bin/{meant}`")
            }
            ShellInput::Script(script) => format!("run it as `{meant} {}`", text(&script)),
            _ => format!("run the command with `{meant} -c`"),
        };
        let account = Account {
            summary: format!(
                "{} is written for {meant}, but {shell} ran it, and does not know `{}`",
                graph.group_label(&images),
                text(word)
            ),
            evidence: Vec::from_iter(facts::quote(graph, first, complaint)),
            fix,
        };
        let finding = if is_cause {
            account.explains(launch, KIND, &hit)
        } else {
            account.warns(launch, KIND, &images)
        };
        Some(Finding { origin, is_exact: is_fatal, ..finding })
    };
    let signs =
        graph.images().filter_map(|image| sign(graph, image).map(|(meant, word, _)| ((meant, word), image)));
    alike(signs).into_iter().filter_map(finding).collect()
}

/// Whether the program lacked a variable that the script names.
fn wants_own_variable(graph: &Graph, shell: ImageId, program: ImageId) -> bool {
    let is_named = |name| script_pieces(graph, shell).any(|(.., text)| has_word(text, name));
    wants::of(graph, program).iter().any(|want| is_named(want.variable))
}

fn sign(graph: &Graph, image: ImageId) -> Option<Sign<'_>> {
    let shell = graph[image].program.shell()?;
    stderr(graph, image).find_map(|(line, _)| match (shell, Missing::said_in(line)) {
        (Shell::Tcsh, Some(Missing::Command(word))) => {
            (word == b"export" || word.contains(&b'=')).then_some(("bash", word, line))
        }
        (_, Some(Missing::Command(word @ b"setenv"))) => Some(("tcsh", word, line)),
        (Shell::Dash | Shell::Posix, Some(Missing::Command(word))) => {
            launchers::matches(&OF_BASH, word).then_some(("bash", word, line))
        }
        (Shell::Dash | Shell::Posix, _) => {
            let (_, word) = SYNTAX_OF_BASH.iter().find(|(said, _)| line.contains_str(said))?;
            let text = scripts::line_of_complaint(graph, image, line, b"").location.text?;
            text.contains_str(word).then_some(("bash", word.as_bytes(), line))
        }
        _ => None,
    })
}
