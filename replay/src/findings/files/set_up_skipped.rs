//! A command was not found because the shell did not run the start-up line that supplies it.

use recording::{Effect, SetUp, Shell, ShellInput, file_name, folder_of, set_up_lines};

use super::victims::{Account, alike, is_relay};
use super::{facts, scripts, unfound};
use crate::Certainty;

use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::source::script_pieces;
use crate::variables::elements;
use crate::words::text;

const KIND: &str = "shell-set-up-skipped";
/// Functions that a login shell gets from `/etc/profile.d`.
const LOGIN_FUNCTIONS: [&str; 2] = ["module", "ml"];
const READ_OVER_SSH: [&str; 5] = [".bashrc", "bash.bashrc", ".cshrc", ".tcshrc", ".zshenv"];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let (graph, suspects) = (launch.graph, launch.suspects());
    let passed_over =
        graph.images().flat_map(|image| unfound::missed(graph, image).map(move |(name, _)| (name, image)));
    let passed_over = passed_over.filter(|&(name, image)| is_supplied(graph, image, name));
    let fatal = suspects.iter().filter_map(|&image| Some((unfound::fatal(graph, image)?, image)));
    let missed = alike(passed_over.chain(fatal).filter(|(name, _)| !name.contains(&b'/')));
    let mut findings: Vec<Finding> = Vec::new();
    for (name, images) in missed {
        if !findings.iter().any(|earlier| earlier.images.contains(&images[0])) {
            findings.extend(finding(launch, name, &images, suspects));
        }
    }
    findings
}

fn is_supplied(graph: &Graph, image: ImageId, name: &[u8]) -> bool {
    launchers::matches(&LOGIN_FUNCTIONS, name)
        || facts::hits(graph, &[image], name).iter().any(|it| it.set_up.is_some())
}

fn finding(launch: &Launch<'_>, name: &[u8], images: &[ImageId], suspects: &[ImageId]) -> Option<Finding> {
    let (graph, first) = (launch.graph, images[0]);
    let asked = unfound::origin(graph, first, name);
    let is_fatal = suspects.contains(&first) && unfound::fatal(graph, first) == Some(name);
    if !is_fatal && scripts::is_silenced(&asked) {
        return None;
    }
    // A folder that a script took out of PATH again was set up well enough.
    let had = |folder| {
        shells(graph, first)
            .any(|it| elements(graph[it].variable("PATH").unwrap_or_default()).contains(&folder))
    };
    let mut hits = facts::hits(graph, images, name).iter().filter(|hit| !had(folder_of(&hit.path)));
    let proven = hits.find_map(|hit| Some((Skipped::of(graph, first, hit.set_up.clone()?)?, hit)));
    let program = proven.as_ref().map(|(_, hit)| &hit.path).filter(|path| file_name(path) == name);
    let certainty = Certainty::observed_if(proven.is_some() && !is_relay(graph, first));
    let skipped = proven
        .clone()
        .map(|(skipped, _)| skipped)
        .or_else(|| likely_line(graph, images, name).filter(|_| is_fatal));
    let (why, fix, origin) = match skipped {
        Some(skipped) => {
            let verb = if proven.is_some() { "supplies" } else { "probably supplies" };
            let why = format!("{} {verb} it, but {}", skipped.place(), skipped.why);
            (why, skipped.fix, scripts::origin_of(&skipped.line))
        }
        None if launchers::matches(&LOGIN_FUNCTIONS, name) && !has_read(graph, first, b"/etc/profile") => (
            "it is a function that login shells get from /etc/profile.d, and this is no login shell".into(),
            login_fix(graph, first, b"/etc/profile"),
            asked.clone(),
        ),
        None => return None,
    };
    let evidence = [
        facts::quote(graph, first, name),
        asked.location.brief().filter(|_| asked != origin).map(|place| format!("{place} asked for it")),
        unfound::places(graph, first, name).filter(|_| !launchers::matches(&LOGIN_FUNCTIONS, name)),
        program.map(|path| format!("it is {}", text(path))),
    ];
    let account = Account {
        summary: format!("{} could not find `{}`: {why}", unfound::seeker(graph, images), text(name)),
        evidence: evidence.into_iter().flatten().collect(),
        fix: fix
            + &program.map(|path| format!("; or write the full path {}", text(path))).unwrap_or_default(),
    };
    // A script goes on after `module load` has failed, until it misses what that would have given.
    let victims = suspects
        .iter()
        .copied()
        .filter(|&it| graph.leads_to(first, it) && unfound::misses_something(graph, it));
    let hit: Vec<ImageId> = images.iter().copied().chain(victims).collect();
    let finding = match is_fatal || hit.len() > images.len() {
        true => account.explains(launch, KIND, &hit),
        false => account.warns(launch, KIND, images),
    };
    let is_exact = hit.iter().any(|&it| unfound::fatal(graph, it) == Some(name));
    Some(Finding { origin, certainty, is_exact, ..finding })
}

/// A start-up line that did not run for an image, and why.
#[derive(Clone)]
pub struct Skipped {
    pub line: SetUp,
    pub why: String,
    pub fix: String,
}

impl Skipped {
    pub fn of(graph: &Graph, image: ImageId, line: SetUp) -> Option<Self> {
        let (file, name) = (text(&line.file), text(file_name(&line.file)));
        let shell = shells(graph, image).last().map(|shell| &graph[shell].program);
        let is_csh_file = name.contains("csh") || name.ends_with(".login");
        let is_other_language =
            shell.and_then(|it| it.shell()).is_some_and(|it| (it == Shell::Tcsh) != is_csh_file);
        let is_read = has_read(graph, image, &line.file);
        // The shell that sshd starts reads these before a recorder on that host can begin, if there is one.
        let is_over_ssh = is_relay(graph, image) || graph[image].variable("SSH_CONNECTION").is_some();
        let may_be_read = is_read || (is_over_ssh && !is_other_language && READ_OVER_SSH.contains(&&*name));
        let (why, fix) = match line.guard {
            Some(guard) if may_be_read => (
                format!("line {guard} keeps that line to interactive shells"),
                format!("move line {} of {file} above line {guard}", line.line),
            ),
            _ if may_be_read => return None,
            // A site has the same set-up in both languages.
            _ if is_other_language && line.file.starts_with(b"/etc/") => return None,
            _ if is_other_language => (
                format!(
                    "{} does not read that file",
                    text(file_name(shell?.interpreter.first().unwrap_or(&shell?.path)))
                ),
                format!("do the same in {}", always_read(shell?.shell())),
            ),
            _ if name.ends_with("rc") => (
                "this shell was not interactive, and did not read that file".into(),
                format!("copy line {} of {file} into {}", line.line, own_place(graph, image)),
            ),
            _ => (
                "only login shells read that file, and this was none".into(),
                login_fix(graph, image, &line.file),
            ),
        };
        Some(Self { line, why, fix })
    }

    pub fn place(&self) -> String {
        format!("{}:{}", text(&self.line.file), self.line.line)
    }
}

/// The shells on its path since the last daemon, nearest first.
fn shells(graph: &Graph, image: ImageId) -> impl Iterator<Item = ImageId> {
    let on_host =
        std::iter::successors(Some(image), |&it| graph[it].parent.filter(|_| graph[it].started_by.is_none()));
    on_host.filter(move |&it| graph[it].program.shell().is_some() && !is_relay(graph, image))
}

fn has_read(graph: &Graph, image: ImageId, file: &[u8]) -> bool {
    shells(graph, image).any(|shell| script_pieces(graph, shell).any(|(path, ..)| **path == *file))
}

fn always_read(shell: Option<Shell>) -> &'static str {
    match shell {
        Some(Shell::Tcsh) => "~/.cshrc",
        Some(Shell::Zsh) => "~/.zshenv",
        Some(Shell::Bash) | None => "the top of ~/.bashrc",
        Some(_) => "the command itself",
    }
}

/// The script that the user wrote, or else the file that the shell which a daemon starts does read.
fn own_place(graph: &Graph, image: ImageId) -> &'static str {
    let top = shells(graph, image).last();
    match top.map(|shell| (graph[shell].program.shell_input(), graph[shell].started_by)) {
        Some((ShellInput::Script(_), _)) => "the script",
        Some((_, None)) => "the command itself",
        _ => always_read(top.and_then(|shell| graph[shell].program.shell())),
    }
}

fn login_fix(graph: &Graph, image: ImageId, file: &[u8]) -> String {
    match own_place(graph, image) {
        "the script" => format!("begin the script with `#!/bin/bash -l`, or source {} in it", text(file)),
        place => format!("source {} in {place}, or run the command with `bash -lc`", text(file)),
    }
}

/// A skipped line that was not tried against the file system: `module load`, or any line in a log.
fn likely_line(graph: &Graph, images: &[ImageId], name: &[u8]) -> Option<Skipped> {
    let (image, was_tried) = (images[0], facts::search(graph, images, name).is_some());
    let (searched, _) = unfound::folders(graph, image, name);
    let home = graph[image].variable("HOME").unwrap_or_default();
    let mut files = shells(graph, image).flat_map(|shell| script_pieces(graph, shell));
    let line = files.find_map(|(file, first_line, text)| {
        let line = set_up_lines(text, home).into_iter().find(|line| {
            let may_supply = match &line.effect {
                Effect::Folders { variable, folders } => {
                    !was_tried && variable == b"PATH" && folders.iter().any(|it| !searched.contains(&&it[..]))
                }
                Effect::Defines(function) => function == name,
                Effect::LoadsModule => true,
                Effect::Sources(_) => false,
            };
            may_supply && line.guard.is_some() && first_line == 1
        })?;
        Some(SetUp { file: file.clone(), line: line.number, text: line.text.into(), guard: line.guard })
    })?;
    Skipped::of(graph, image, line)
}
