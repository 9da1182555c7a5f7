//! A line of the job set a variable that a program needed, but in a way that reached no program.

use bstr::ByteSlice;
use recording::{Event, Shell, ShellInput, ShellPosition, file_name};
use rustc_hash::FxHashSet;

use super::scripts::{self, Caller};
use super::unfound;
use super::victims::{Account, first_accounts};
use super::wants::{self, Want};
use crate::blame::Step;
use crate::evidence::outcome;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId, Record};
use crate::source::script_lines;
use crate::stderr::{has_any, has_word};
use crate::variables::{Origin, Origins, elements, is_list, setter};
use crate::words::text;

/// Shorter names are one letter apart by chance.
const SHORTEST_MISSPELT: usize = 8;

/// A line, what is wrong with it, and the fix.
type Slip = (Origin, String, String);

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    first_accounts(launch, earlier, "setting-unused", |images| {
        wants::of(graph, images[0]).into_iter().find_map(|Want { variable, sign }| {
            let (origin, what, fix) = scripts::callers(graph, images[0]).find_map(|caller| {
                in_other_script(graph, caller, variable)
                    .or_else(|| watched(graph, caller, variable))
                    .or_else(|| unexported(graph, caller, variable))
                    .or_else(|| misspelt(graph, images[0], variable))
            })?;
            let summary =
                format!("{} {sign}, and {} {what}", unfound::seeker(graph, images), origin.location.brief()?);
            Some((origin, Account { summary, evidence: vec![outcome(graph, images[0], None)], fix }))
        })
    })
}

/// A script that does nothing but set variables was run, and not sourced.
fn in_other_script(graph: &Graph, caller: Caller, name: &[u8]) -> Option<Slip> {
    let exports = |reader: ImageId, script: &[u8]| {
        let mut own = script_lines(graph, reader).filter(|(file, ..)| file_name(file) == file_name(script));
        own.any(|(.., line)| has_word(scripts::code(line), name) && has_any(line, &["export ", "setenv "]))
    };
    let with_interpreter = caller.earlier_commands(graph).find_map(|it| {
        graph[it].program.shell()?;
        let ShellInput::Script(path) = graph[it].program.shell_input() else { return None };
        let is_idle = graph[it].children.iter().all(|&child| graph[child].is_utility());
        let sets_it = || changes(graph.records(it), name).next().is_some() || exports(it, &path);
        (is_idle && sets_it()).then(|| (text(&path), Origins::new(graph).of_launch(it)))
    });
    // Without `#!`, a fork of the shell reads it.
    let (path, origin) = with_interpreter.or_else(|| {
        let path = graph.events(caller.shell).find_map(|event| match event {
            Event::Exec(exec) if exec.error.as_ref()?.is("ENOEXEC") => Some(exec.program.argv.first()?),
            _ => None,
        })?;
        let origin = scripts::line_of_complaint(graph, caller.shell, b"", path);
        exports(caller.shell, path).then(|| (text(path), origin))
    })?;
    let verb = if is_csh(graph, caller.shell) { "source" } else { "." };
    let what = format!("ran {path} in a shell of its own, so the {} set there ended with it", text(name));
    Some((origin, what, format!("source it: `{verb} {path}`")))
}

/// Bash was seen to set it, in a subshell or before a line that took it back.
fn watched(graph: &Graph, caller: Caller, name: &[u8]) -> Option<Slip> {
    let shell = &graph[caller.shell];
    let trail = caller.command.map_or_else(|| graph.last_trail(caller.shell), |it| graph.trail(it))?;
    let parts = |value| if is_list(name) { elements(value) } else { vec![value] };
    let users = shell.children.iter().map(|&it| &graph[graph.application(it)]).filter(|it| !it.is_utility());
    let values = users.chain([shell]).filter_map(|it| it.variable(name)).chain(trail.after.get(name));
    let used: FxHashSet<&[u8]> = values.flat_map(parts).chain([&b""[..]]).collect();
    // What start-up files set is often not wanted.
    let is_by_job = |at: &ShellPosition| match (shell.program.shell_input(), at.stack.last()) {
        (ShellInput::Script(own), Some(top)) => {
            top.file.as_ref().is_some_and(|it| file_name(it) == file_name(&own))
        }
        (_, top) => top.is_some_and(|it| it.file.is_none()),
    };
    let end = caller.command.and_then(|it| graph.began(it));
    let before =
        graph.records(caller.shell).take_while(|it| end.is_none() || graph.time(caller.shell, it) <= end);
    let (record, part, at) =
        changes(before, name).filter(|(.., at)| is_by_job(at)).find_map(|(record, value, at)| {
            Some((record, parts(value?).into_iter().find(|it| !used.contains(it))?, at))
        })?;

    let setting = if is_list(name) {
        format!("put {} in {}", text(part), text(name))
    } else {
        format!("set {}", text(name))
    };
    let mut origins = Origins::new(graph);
    let set_at = origins.of_position(&trail, at, name)?;
    let on_line =
        trail.steps.iter().filter_map(|step| if let Step::Record(it) = step { Some(*it) } else { None });
    let mut since = changes(on_line, name).skip_while(|(other, ..)| !std::ptr::eq(*other, record)).peekable();
    if since.peek().is_none() {
        let fix = "take it out of the pipeline, `( )` or `$( )`; to log its output, use `>FILE 2>&1`";
        return Some((set_at, format!("{setting} only in a subshell, which then ended"), fix.into()));
    }
    let (.., at) = since.find(|(_, value, _)| value.is_none_or(|it| !parts(it).contains(&part)))?;
    let what = format!("undid {}, which had {setting}", set_at.location.brief()?);
    let origin = origins.of_position(&trail, at, name)?;
    let is_overwritten = is_list(name) && origin.location.text.as_ref()?.contains_str([name, b"="].concat());
    let fix = match is_overwritten {
        true => format!("keep the old folders there, as in `{0}=NEW:${0}`", text(name)),
        false => "remove that line, or move it above the one that it undoes".into(),
    };
    Some((origin, what, fix))
}

fn changes<'a>(
    records: impl Iterator<Item = &'a Record>,
    wanted: &[u8],
) -> impl Iterator<Item = (&'a Record, Option<&'a [u8]>, &'a ShellPosition)> {
    records.filter_map(move |record| match &record.event {
        Event::ShellChange { name, value, at } if **name == *wanted => Some((record, value.as_deref(), at)),
        _ => None,
    })
}

/// The text assigns it, and the command still lacks it.
fn unexported(graph: &Graph, caller: Caller, name: &[u8]) -> Option<Slip> {
    graph[caller.command?].environment.as_ref().filter(|it| it.has_all_names() && it.get(name).is_none())?;
    // One that stands on the command's own line is meant as an argument.
    let own = Origins::new(graph).of_launch(caller.command?).location.text;
    own.is_none_or(|line| !has_word(&line, name)).then_some(())?;
    let (shown, is_csh) = (text(name), is_csh(graph, caller.shell));
    let lines = || script_lines(graph, caller.shell).filter(|(.., line)| has_word(scripts::code(line), name));
    let is_dealt_with = lines().any(|(.., line)| has_any(line, &["export ", "setenv ", "unset "]));
    lines().find_map(|(file, number, line)| {
        let code = scripts::code(line);
        let rest = if is_csh { code.strip_prefix(b"set ")? } else { code }.strip_prefix(name)?;
        let (what, fix) = match rest {
            [b' ', b'=', ..] if !is_csh => (
                "has a blank before `=`, which makes it a command".to_owned(),
                format!("write `export {shown}=VALUE`, without blanks"),
            ),
            [b'=', ..] | [b' ', b'=', ..] if is_csh && !is_dealt_with => (
                format!("sets {shown} with `set`, which is for the shell alone"),
                format!("write `setenv {shown} VALUE`"),
            ),
            // With a command after it, it is meant for that command alone.
            [b'=', value @ ..]
                if !is_dealt_with && (!value.contains(&b' ') || b"\"')".contains(value.last()?)) =>
            {
                (format!("sets {shown} without exporting it"), format!("write `export {shown}=...` there"))
            }
            _ => return None,
        };
        Some((scripts::origin(file, number, line), what, fix))
    })
}

/// A line set a name that is one letter off.
fn misspelt(graph: &Graph, image: ImageId, name: &[u8]) -> Option<Slip> {
    let is_near = |other: &&[u8]| {
        launchers::settings::distance(other, name) == 1 && !other.iter().any(u8::is_ascii_digit)
    };
    let environment = graph[image].environment.as_ref().filter(|_| name.len() >= SHORTEST_MISSPELT)?;
    let other = environment.variables().map(|it| it.name).find(is_near)?;
    let what = format!("sets {}, not {}", text(other), text(name));
    Some((setter(graph, image, other)?.origin, what, format!("write {}", text(name))))
}

fn is_csh(graph: &Graph, shell: ImageId) -> bool {
    graph[shell].program.shell() == Some(Shell::Tcsh)
}
