//! A start-up file printed something ahead of a command's answer, and the reader took it for the answer.

use bstr::ByteSlice;
use launchers::Role;
use recording::{Event, Exit, ShellInput};

use super::evidence::{Trouble, host_name, tokens, with_victims};
use crate::Certainty;
use crate::blame::interactive_guard;
use crate::evidence::{launch_path, quote, quote_with};
use crate::failure::has_failed;
use crate::findings::{Finding, Launch, Severity};
use crate::graph::{Graph, ImageId, Record};
use crate::group::{distinct, distinct_by};
use crate::source::{Location, lines_read};
use crate::stderr::stderr;
use crate::variables::{Origin, Origins};
use crate::words::{counted, text};

const PRINTERS: [&str; 3] = ["echo", "printf", "print"];
/// How programs that speak a protocol over ssh report stray bytes.
const GARBLED: [&str; 5] =
    ["message too long", "is your shell clean", "bad line length", "produces no output", "protocol error"];
const MOST_SHELLS: usize = 256;
/// How many wrappers, and how many later commands, are looked at.
const NEAR: usize = 8;

struct Noise {
    shell: ImageId,
    bytes: u64,
    origin: Origin,
    /// What the line prints, as far as its text shows.
    words: Vec<u8>,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let printers = graph.images().filter(|&image| prints(graph, image).next().is_some());
    let near = printers.flat_map(|printer| graph.ancestry(printer).take(3));
    let shells = distinct(near.filter(|&shell| graph[shell].program.runs_command_text())).into_iter();
    let read = shells.filter_map(|shell| Some((shell, reader(graph, shell)?))).take(MOST_SHELLS);
    let mut origins = Origins::new(graph);
    let findings = read
        .filter_map(|(shell, reader)| finding(launch, &trouble, &noise(graph, &mut origins, shell)?, reader));
    let found = distinct_by(findings, |finding| finding.origin.location.clone());
    if found.is_empty() { Vec::from_iter(unrecorded(launch, &trouble)) } else { found }
}

/// The command whose output is taken, and the program that takes it. A launcher only passes it on.
fn reader(graph: &Graph, shell: ImageId) -> Option<(ImageId, ImageId)> {
    let near = if graph.hop(shell).is_some() { graph[shell].parent? } else { shell };
    let output =
        graph.descriptor(near, 1).filter(|it| it.starts_with(b"pipe:") || it.starts_with(b"socket:"))?;
    let command =
        graph.ancestry(near).take(NEAR).take_while(|&it| graph.descriptor(it, 1) == Some(output)).last()?;
    let parent =
        graph[command].parent.filter(|&it| graph[it].role.is_none() && graph.hop(command).is_none())?;
    let mut next = graph[parent].children.iter().copied().skip_while(|&it| it != command).take(NEAR);
    Some((command, next.find(|&it| graph.descriptor(it, 0) == Some(output)).unwrap_or(parent)))
}

fn prints(graph: &Graph, image: ImageId) -> impl Iterator<Item = (u64, &Record)> {
    graph.records(image).filter_map(|record| {
        if let Event::Printed { bytes, .. } = record.event { Some((bytes, record)) } else { None }
    })
}

fn noise(graph: &Graph, origins: &mut Origins<'_>, shell: ImageId) -> Option<Noise> {
    let own = prints(graph, shell)
        .find_map(|(bytes, record)| Some((bytes, printing_line(graph, shell, bytes, record)?)));
    let by_child = || {
        graph[shell].children.iter().find_map(|&child| {
            let mut below = graph[child].children.iter().copied().take(NEAR).chain([child]);
            let (bytes, _) = below.find_map(|it| prints(graph, it).next())?;
            let origin = origins.of_launch(child);
            origin.through.last().unwrap_or(&origin.location).file.is_some().then_some((bytes, origin))
        })
    };
    let (bytes, origin) = own.or_else(by_child)?;
    let words = origin.location.text.as_ref().and_then(|line| printed_by(line)).unwrap_or_default();
    let words = words.split(|byte| b"$`\\%".contains(byte)).next().unwrap_or_default().trim().to_vec();
    Some(Noise { shell, bytes, origin, words })
}

/// None if the command itself printed this, or may have.
fn printing_line(graph: &Graph, shell: ImageId, bytes: u64, record: &Record) -> Option<Origin> {
    let origin = |location, is_observed| Origin {
        location,
        is_observed,
        log_line: record.line(),
        ..Origin::default()
    };
    if let Event::Printed { at: Some(at), .. } = &record.event {
        at.stack.last()?.file.as_ref()?;
        let frame = at.stack.first()?;
        let line =
            lines_read(graph, shell, frame.file.as_ref()?).into_iter().find(|line| line.number == frame.line);
        let location = Location {
            file: frame.file.clone(),
            line: Some(frame.line),
            range: None,
            text: line.map(|it| it.text),
        };
        return Some(origin(location, true));
    }
    let ShellInput::Command(command) = graph[shell].program.shell_input() else { return None };
    let earlier = graph.records(shell).take_while(|it| !std::ptr::eq(*it, record));
    let files = earlier.filter_map(|record| match &record.event {
        Event::Source(source)
            if source.first_line == 1 && !command.contains_str(recording::file_name(&source.path)) =>
        {
            Some(&source.path)
        }
        _ => None,
    });
    let lines = files
        .take(4 * NEAR)
        .flat_map(|file| lines_read(graph, shell, file).into_iter().map(move |line| (file, line)));
    let printing: Vec<_> =
        lines.filter_map(|(file, line)| Some((printed_by(&line.text)?, file, line))).collect();
    let fits = printing.iter().rfind(|(words, ..)| words.len() as u64 + 1 == bytes);
    let is_quiet = !tokens(&command).any(|word| PRINTERS.iter().any(|it| it.as_bytes() == word));
    let (_, file, line) =
        fits.or(printing.iter().rfind(|(words, ..)| is_quiet && words.find_byteset(b"$`\\").is_some()))?;
    Some(origin(Location::at(file, line.number, &line.text), false))
}

/// The operands of the `echo` in a line, without their quotes.
fn printed_by(line: &[u8]) -> Option<Vec<u8>> {
    let mut commands = line.split(|byte| b";&".contains(byte)).filter(|it| it.find_byteset(b">|").is_none());
    commands.find_map(|command| {
        let mut words = command.fields().skip_while(|word| matches!(*word, b"then" | b"else" | b"do" | b"{"));
        words.next().filter(|word| PRINTERS.iter().any(|it| it.as_bytes() == *word))?;
        let mut text = bstr::join(" ", words.skip_while(|word| matches!(*word, b"-e" | b"-n")));
        text.retain(|byte| !b"\"'".contains(byte));
        Some(text)
    })
}

impl Noise {
    fn is_in(&self, text: &[u8]) -> bool {
        let (wanted, all): (Vec<_>, Vec<_>) = (tokens(&self.words).collect(), tokens(text).collect());
        !wanted.is_empty() && all.windows(wanted.len()).any(|run| run == wanted)
    }

    fn quoted_by(&self, graph: &Graph, image: ImageId) -> Option<String> {
        Some(quote(graph, image, stderr(graph, image).find(|(line, _)| self.is_in(line))?))
    }
}

/// Who suffered, what shows that it was from the noise, and whether that is sure.
fn harm(
    graph: &Graph,
    trouble: &Trouble<'_>,
    noise: &Noise,
    (command, reader): (ImageId, ImageId),
) -> Option<(ImageId, String, bool)> {
    let has_given_up = trouble.counts(reader) && matches!(graph.exit(reader), Some(Exit::Code(_)));
    if let Some(line) = quote_with(graph, reader, &GARBLED)
        .or_else(|| noise.quoted_by(graph, reader))
        .filter(|_| has_failed(graph, reader))
    {
        return Some((reader, line, true));
    }
    let later = || graph[reader].children.iter().copied().skip_while(|&it| it != command).skip(1).take(NEAR);
    let given = later().filter(|&it| !graph[it].is_utility() || trouble.counts(it)).find_map(|it| {
        let arguments = bstr::join(" ", graph[it].program.argv.iter().skip(1).map(|word| &word[..]));
        let (is_sure, is_own) = (
            noise.is_in(&arguments),
            noise.is_in(&bstr::join(" ", graph[command].program.argv.iter().map(|word| &word[..]))),
        );
        let shown = crate::words::shortened(&text(&arguments), 100);
        let is_tainted = (is_sure && !is_own)
            || (noise.words.is_empty() && trouble.counts(it) && arguments.contains(&b'\n'));
        is_tainted
            .then(|| (it, format!("{} was then run with the arguments {shown:?}", graph.label(it)), is_sure))
    });
    let is_next =
        graph[reader].program.shell().is_none() && later().next().is_none() && !has_failed(graph, command);
    given.or_else(|| {
        (has_given_up && is_next)
            .then(|| (reader, format!("{} read that, and failed", graph.label(reader)), false))
    })
}

fn finding(
    launch: &Launch<'_>,
    trouble: &Trouble<'_>,
    noise: &Noise,
    reader: (ImageId, ImageId),
) -> Option<Finding> {
    let graph = launch.graph;
    let (victim, sign, is_sure) = harm(graph, trouble, noise, reader)?;
    let place = noise.origin.location.brief()?;
    let guard = interactive_guard(graph[noise.shell].program.shell()?);
    let mut images = vec![noise.shell, reader.0];
    images.extend(with_victims(launch, &[victim]));
    Some(Finding {
        severity: if has_failed(graph, victim) { Severity::Error } else { Severity::Warning },
        summary: format!(
            "{place} made the shell on {} print {} ahead of the answer that {} reads",
            host_name(graph, noise.shell),
            counted(noise.bytes as usize, "byte"),
            graph.label(reader.1)
        ),
        certainty: Certainty::observed_if(is_sure && noise.origin.is_observed),
        evidence: vec![sign, launch_path(graph, noise.shell)],
        fix: format!("print only in interactive shells, with `{guard}`, or send it to stderr"),
        origin: noise.origin.clone(),
        ..Finding::cause(graph, "noisy-start-up", &images)
    })
}

/// The far side was not recorded, but the reader says that it got stray bytes.
fn unrecorded(launch: &Launch<'_>, trouble: &Trouble<'_>) -> Option<Finding> {
    let graph = launch.graph;
    graph.unanswered.iter().filter(|(client, _)| graph[*client].role == Some(Role::Client)).take(MOST_SHELLS).find_map(|(client, request)| {
        let reader = graph[*client].parent.filter(|&reader| graph[reader].role.is_none() && trouble.counts(reader))?;
        let (line, host) = (quote_with(graph, reader, &GARBLED[..4])?, text(request.host.as_ref()?));
        Some(Finding {
            summary: format!("{} got stray bytes ahead of its answer from {host}: probably a start-up file there prints them", graph.label(reader)),
            certainty: Certainty::Inferred,
            evidence: vec![line, format!("{host} was not recorded")],
            fix: format!("`ssh {host} true` must print nothing: have .bashrc or .cshrc there print only in interactive shells"),
            ..Finding::cause(graph, "noisy-start-up", &with_victims(launch, &[reader, *client]))
        })
    })
}
