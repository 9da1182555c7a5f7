//! The shell did not make of a line what its writer meant: an empty variable, a broken `\`, a pasted dash.

use bstr::ByteSlice;
use launchers::matches;
use recording::Bytes;

use super::scripts::{self, Caller};
use super::victims::{Account, first_accounts};
use super::{file_missing, unfound, working_folder};
use crate::evidence::outcome;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_lines;
use crate::stderr::{has_word, last_words, paths_in};
use crate::variables::Origins;
use crate::words::text;

/// What word processors and web pages make of dashes, quotes and blanks.
const LOOK_ALIKES: [(char, &str); 6] =
    [('–', "-"), ('—', "--"), ('−', "-"), ('“', "\""), ('‘', "'"), ('\u{a0}', " ")];
const COUNT_OPTIONS: [&str; 7] = ["-n", "-np", "--np", "-N", "-ppn", "--ntasks", "--nodes"];

const PLACE_OPTIONS: [&str; 9] =
    ["-f", "-hostfile", "--hostfile", "-machinefile", "--machinefile", "-H", "--host", "-hosts", "-wdir"];

type Line<'a> = (&'a Bytes, u32, &'a [u8]);
/// A line, what is wrong with it, and the fix.
type Slip<'a> = (Line<'a>, String, String);

struct Suspect<'a> {
    graph: &'a Graph,
    victim: ImageId,
    shell: ImageId,
    /// All that the shell read.
    lines: Vec<Line<'a>>,
    /// The failed command's own, with those that a backslash was meant to join to them.
    own: Vec<Line<'a>>,
    argv: &'a [Bytes],
    /// The command or file that was not found.
    missed: Option<&'a [u8]>,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    first_accounts(launch, earlier, "command-garbled", |images| {
        let ((file, number, line), what, fix) = scripts::callers(graph, images[0]).find_map(|caller| {
            let suspect = Suspect::of(graph, images[0], caller);
            let checks =
                [broken_continuation, look_alike, empty_option, empty_folder, sent_home, quoted_too_much];
            checks.iter().find_map(|check| check(&suspect))
        })?;
        let summary = format!("{}:{number} {what}", text(file));
        let evidence = vec![outcome(graph, images[0], None)];
        Some((scripts::origin(file, number, line), Account { summary, evidence, fix }))
    })
}

impl<'a> Suspect<'a> {
    fn of(graph: &'a Graph, victim: ImageId, Caller { shell, command }: Caller) -> Self {
        let missed = unfound::fatal(graph, victim).or_else(|| Some(file_missing::lack(graph, victim)?.path));
        let origin = match command {
            Some(command) => Origins::new(graph).of_launch(command),
            None => missed.map(|name| unfound::origin(graph, shell, name)).unwrap_or_default(),
        };
        let lines: Vec<Line<'_>> = script_lines(graph, shell).collect();
        let is_there = |line: &Line<'_>| {
            (Some(line.0), Some(line.1)) == (origin.location.file.as_ref(), origin.location.line)
        };
        let continues = |a: &Line<'_>, _: &Line<'_>| {
            scripts::code(a.2).ends_with(b"\\") || a.2.trim_end().ends_with(b" \\")
        };
        let own =
            lines.chunk_by(continues).find(|chunk| chunk.iter().any(is_there)).unwrap_or_default().to_vec();
        let argv = command.map_or(&[][..], |it| &graph[it].program.argv);
        Self { graph, victim, shell, lines, own, argv, missed }
    }

    /// It began without a value, and the text only ever expands it.
    fn is_never_set(&self, name: &[u8]) -> bool {
        let lacks = |image: ImageId| {
            let known = self.graph[image].environment.as_ref().filter(|it| it.has_all_names());
            known.is_some_and(|it| it.get(name).is_none_or(<[u8]>::is_empty))
        };
        let assigns = |line: &[u8]| has_word(&scripts::code(line).replace("${", "_").replace("$", "_"), name);
        lacks(self.shell) && lacks(self.victim) && !self.lines.iter().any(|line| assigns(line.2))
    }
}

/// The name and the rest of a word that begins with `$NAME` or `${NAME}`.
fn expansion(word: &[u8]) -> Option<(&[u8], &[u8])> {
    let word = word.trim_with(|it| it == '"').strip_prefix(b"$")?;
    let (name, rest) = match word.strip_prefix(b"{") {
        Some(braced) => braced.split_once_str("}")?,
        None => {
            word.split_at(word.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count())
        }
    };
    let is_name = name.first()?.is_ascii_alphabetic()
        && name.iter().all(|it| it.is_ascii_alphanumeric() || *it == b'_');
    is_name.then_some((name, rest.trim_start_with(|it| it == '"')))
}

fn broken_continuation<'a>(suspect: &Suspect<'a>) -> Option<Slip<'a>> {
    suspect.own.windows(2).find_map(|pair| {
        let (code, next) = (scripts::code(pair[0].2), pair[1].2);
        let (line, what, fix) = if !code.ends_with(b"\\") {
            return None;
        } else if next.trim_start().starts_with(b"#") && next.trim_end().ends_with(b"\\") {
            (
                pair[1],
                "is a comment inside a continued command, which therefore ends there",
                "move the comment out of the command",
            )
        } else if pair[0].2.trim_start()[code.len()..].first().is_some_and(|it| b" \t".contains(it)) {
            (
                pair[0],
                "has a blank after its `\\`, so the command ends there",
                "remove what follows the backslash",
            )
        } else {
            return None;
        };
        Some((line, what.into(), fix.into()))
    })
}

fn look_alike<'a>(suspect: &Suspect<'a>) -> Option<Slip<'a>> {
    let words = suspect.argv.iter().map(|it| &it[..]).chain(suspect.missed);
    let (sign, plain) = words.into_iter().find_map(|word| {
        let is_in = |sign: char| {
            word.chars().next() == Some(sign) || (sign.is_whitespace() && word.chars().any(|it| it == sign))
        };
        LOOK_ALIKES.into_iter().find(|&(sign, _)| is_in(sign) && !word.contains(&b' '))
    })?;
    let line = suspect.own.iter().find(|line| line.2.chars().any(|it| it == sign))?;
    let what = format!("has the typographic `{sign}` (U+{:04X}) in place of `{plain}`", u32::from(sign));
    Some((*line, what, "type that line again, rather than paste it".into()))
}

/// `mpiexec -n $NP ./app` became `mpiexec -n ./app`.
fn empty_option<'a>(suspect: &Suspect<'a>) -> Option<Slip<'a>> {
    let launcher = &suspect.graph[suspect.graph[suspect.victim].launcher?];
    let is_count = |word: &Bytes| word.first().is_some_and(u8::is_ascii_digit);
    suspect.own.iter().filter(|_| launcher.program.argv == suspect.argv).find_map(|&line| {
        Vec::from_iter(line.2.fields()).windows(2).find_map(|pair| {
            let (option, (name, b"")) = (pair[0], expansion(pair[1])?) else { return None };
            let given = suspect.argv.get(suspect.argv.iter().position(|word| **word == *option)? + 1);
            let lacks = if matches(&COUNT_OPTIONS, option) && !given.is_some_and(is_count) {
                "number"
            } else {
                Some("value").filter(|_| matches(&PLACE_OPTIONS, option) && suspect.is_never_set(name))?
            };
            Some((
                line,
                format!("gave `{}` no {lacks}, as ${} held none", text(option), text(name)),
                set_it(name),
            ))
        })
    })
}

/// `$APP/bin/solver` became `/bin/solver`.
fn empty_folder<'a>(suspect: &Suspect<'a>) -> Option<Slip<'a>> {
    let said = last_words(suspect.graph, suspect.victim).into_iter().flat_map(paths_in);
    let paths: Vec<&[u8]> =
        said.chain(suspect.missed).filter(|it| it.len() > 1 && it.starts_with(b"/")).collect();
    let (line, name, path) = suspect.lines.iter().find_map(|&line| {
        let mut words = scripts::code(line.2).fields_with(|it| " \t=;<>".contains(it)).filter_map(expansion);
        words.find(|(_, rest)| paths.contains(rest)).map(|(name, path)| (line, name, path))
    })?;
    let what = format!("named {}, as ${} was not set", text(path), text(name));
    suspect.is_never_set(name).then(|| (line, what, set_it(name)))
}

/// `cd $WORK` became `cd`.
fn sent_home<'a>(suspect: &Suspect<'a>) -> Option<Slip<'a>> {
    let Suspect { graph, victim, .. } = *suspect;
    let cwd = graph.cwd(victim).filter(|&it| Some(&it[..]) == graph[victim].variable("HOME"))?;
    let missed = suspect.missed.filter(|_| working_folder::misses_a_file(graph, victim))?;
    let (line, name) = suspect.lines.iter().find_map(|&line| {
        let word =
            scripts::code(line.2).strip_prefix(b"cd ")?.fields().next().filter(|it| it.starts_with(b"$"))?;
        expansion(word).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| (line, name))
    })?;
    let what = format!(
        "went to the home folder {}, which has no {}, as ${} was not set",
        text(cwd),
        text(missed),
        text(name)
    );
    suspect.is_never_set(name).then(|| (line, what, set_it(name)))
}

fn quoted_too_much<'a>(suspect: &Suspect<'a>) -> Option<Slip<'a>> {
    let (missed, &line) = (suspect.missed?, suspect.own.first()?);
    if missed.starts_with(b"~/") {
        let line = *suspect.lines.iter().find(|line| line.2.contains_str(missed))?;
        let what = format!("has a `~` that the shell left as it is, and there is no {}", text(missed));
        return Some((line, what, "write `$HOME` in place of `~`".into()));
    }
    let (name, _) = expansion(line.2.fields().next()?)?;
    (missed.contains(&b' ') && suspect.argv.first().is_none_or(|it| **it == *missed)).then_some(())?;
    let what = format!("took all of ${}, `{}`, for the name of one command", text(name), text(missed));
    Some((line, what, format!("write `${0}` without quotes; in zsh, `${{={0}}}`", text(name))))
}

fn set_it(name: &[u8]) -> String {
    format!("set {0} before that line; `${{{0}:?}}` stops the script when it is empty", text(name))
}
