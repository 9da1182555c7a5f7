//! A program failed just after it had complained of the value of a variable or a launcher's setting.

use bstr::ByteSlice;
use launchers::{claims, is_owned};
use rustc_hash::FxHashSet;

use super::evidence::{launch_line, merged, with_failures};
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::failure::was_ended;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::{Said, has_any, has_word, is_silent, stderr};
use crate::variables::{is_list, is_routine, setter};
use crate::words::{shortened, text};

#[rustfmt::skip]
const REJECTIONS: &[&str] = &[
    "invalid", "illegal", "unknown", "unrecogni", "unsupported", "not supported", "not found", "not be found",
    "not available", "bad value", "must be", "not a valid", "not parse",
];
/// Settings whose wrong value shows only by its result, and the words for that.
const RESULTS: &[(&str, &str)] = &[("btl", "unable to reach each other")];
/// A complaint further from the end was survived.
const LAST_LINES: usize = 40;
/// The name, the value and the complaint stand within so many lines.
const NEAR: usize = 7;

struct Setting<'a> {
    /// As a message would have it.
    name: &'a [u8],
    value: &'a [u8],
    /// The variable or the option that gave it.
    by: &'a [u8],
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let causes = earlier.iter().filter(|finding| finding.is_cause);
    let explained: FxHashSet<ImageId> = causes.flat_map(|finding| finding.images.iter().copied()).collect();
    let is_open =
        |images: &&Vec<ImageId>| !explained.contains(&images[0]) && !was_ended(launch.graph, images[0]);
    merged(launch.failures_alike.iter().filter(is_open).filter_map(|images| finding(launch, images)))
}

fn settings(graph: &Graph, image: ImageId) -> Vec<Setting<'_>> {
    let launcher = &graph[graph[image].launcher.unwrap_or(image)];
    let mut found = Vec::new();
    for settings in claims(&launcher.program).filter_map(|(launcher, _)| launcher.settings()) {
        let given = launcher.environment.iter().flat_map(|it| settings.given(&launcher.program.argv, it));
        found.extend(given.map(|it| Setting { name: it.name, value: it.value, by: it.by }));
    }
    let variables = graph[image].environment.iter().flat_map(|environment| environment.variables());
    // A shorter name, or one in small letters, turns up by chance.
    let own = variables.filter(|it| {
        it.name.len() > 4
            && it.name.contains(&b'_')
            && !is_routine(it.name)
            && !is_owned(it.name)
            && !is_list(it.name)
    });
    found.extend(own.map(|it| Setting { name: it.name, value: it.value, by: it.name }));
    found
}

/// The line that rejects it.
fn rejection<'a>(lines: &[Said<'a>], setting: &Setting<'_>) -> Option<Said<'a>> {
    let rejects = |line: &[u8]| {
        let line = line.to_ascii_lowercase();
        has_any(&line, REJECTIONS) && !line.contains_str("warn") && !line.contains_str("ignor")
    };
    let is_launchers = setting.name != setting.by;
    if let Some((_, words)) = RESULTS.iter().find(|(name, _)| name.as_bytes() == setting.name)
        && let Some(complaint) = lines.iter().find(|(line, _)| line.contains_str(words))
    {
        return Some(*complaint);
    }
    (0..lines.len()).filter(|&at| has_word(lines[at].0, setting.name)).find_map(|at| {
        // Programs print their settings as they start, so an ordinary variable must be in the complaint itself.
        let near = if is_launchers {
            &lines[at.saturating_sub(NEAR)..lines.len().min(at + NEAR)]
        } else {
            &lines[at..=at]
        };
        let has_value = |value| near.iter().any(|(line, _)| has_word(line, value));
        let is_last = at + 1 == lines.len();
        let complaint = near.iter().find(|(line, _)| rejects(line))?;
        (setting.value.split_str(",").any(has_value) && (is_launchers || lines.len() - at <= NEAR) || is_last)
            .then_some(*complaint)
    })
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Option<Finding> {
    let (graph, image) = (launch.graph, images[0]);
    let launcher = graph[image].launcher.unwrap_or(image);
    let settings = settings(graph, image);
    // Open MPI's ranks have their launcher speak for them.
    let speaker = if !is_silent(graph, image) { image } else { launcher };
    let lines: Vec<Said<'_>> = stderr(graph, speaker).collect();
    let lines = &lines[lines.len().saturating_sub(LAST_LINES)..];
    let (setting, complaint) =
        settings.iter().find_map(|setting| Some((setting, rejection(lines, setting)?)))?;
    let setter = setter(graph, image, setting.by);
    let from = setter.as_ref().map_or(format!("given with {}", text(setting.by)), |it| it.words(graph));
    let name = text(if setter.is_some() { setting.by } else { setting.name });
    let finding = Finding {
        summary: format!(
            "{} rejected the value `{}` of {name}, {from}",
            graph.group_label(images),
            shortened(&text(setting.value), 80)
        ),
        evidence: vec![launch_path(graph, image), outcome(graph, speaker, Some(complaint))],
        fix: format!("correct the value of {name}, or leave it unset"),
        certainty: Certainty::Inferred,
        origin: launch_line(graph, launcher),
        ..Finding::cause(graph, "value-rejected", &with_failures(launch, images, launcher))
    };
    Some(finding.about(setter))
}
