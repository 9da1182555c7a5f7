//! A launcher passed on only the beginning of a value: up to a line's end, a comma or a space.

use bstr::ByteSlice;
use launchers::{Role, is_owned, matches};
use recording::has_mask;

use super::evidence::{launch_line, merged, with_failures};

use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::said;
use crate::variables::{differences, function_in, is_routine};
use crate::words::{counted, shortened, text};

/// A scheduler narrows a list of devices to those that it grants.
const NARROWED: &[&str] = &["*_DEVICES", "*_ORDINAL", "ZE_AFFINITY_MASK"];

struct Cut<'a> {
    name: &'a [u8],
    sent: &'a [u8],
    got: &'a [u8],
    /// It was given on the client's command line.
    is_option: bool,
}

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let arrivals =
        grouped(graph.images().filter(|&image| graph.hop(image).is_some()), |&image| graph[image].history);
    merged(arrivals.iter().take(MOST_GROUPS).filter_map(|images| finding(launch, images)))
}

fn cuts(graph: &Graph, client: ImageId, arrival: ImageId) -> Vec<Cut<'_>> {
    let changed = differences(graph, arrival).into_iter().filter_map(|it| {
        Some(Cut { name: it.name, sent: it.old?.value, got: it.new?.value, is_option: false })
    });
    // In `--export=A=x,y` the list's own comma ends the value, and `y` is taken for a name.
    let listed = graph.forwards(client).into_iter().filter_map(|name| {
        let got = graph[arrival].variable(name)?;
        let whole = [name, b"=", got, b","].concat();
        let word = graph[client]
            .program
            .argv
            .iter()
            .find_map(|word| Some(&word[word.find(&whole)? + name.len() + 1..]))?;
        let is_stray = |item: &&[u8]| {
            !item.is_empty()
                && !item.contains(&b'=')
                && graph[client].variable(item).is_none()
                && !item.first().is_some_and(u8::is_ascii_uppercase)
        };
        let rest: usize =
            word[got.len() + 1..].split_str(",").take_while(is_stray).map(|item| item.len() + 1).sum();
        Some(Cut { name, sent: &word[..got.len() + rest], got, is_option: true })
    });
    let is_cut = |cut: &Cut<'_>| {
        let rest = cut.sent.strip_prefix(cut.got).unwrap_or_default();
        let is_at_separator = matches!(rest, [b'\n' | b',' | b' ', more @ ..] if !more.trim().is_empty());
        let is_meant = is_routine(cut.name) || is_owned(cut.name) || matches(NARROWED, cut.name);
        is_at_separator && !is_meant && !cut.got.is_empty() && !has_mask(cut.sent)
    };
    listed.chain(changed).filter(is_cut).collect()
}

fn finding(launch: &Launch<'_>, arrivals: &[ImageId]) -> Option<Finding> {
    let (graph, arrival) = (launch.graph, arrivals[0]);
    let client = graph[arrival].heir_of.filter(|&client| graph[client].role != Some(Role::Daemon))?;
    let images = with_failures(launch, arrivals, arrival);
    let failures: Vec<ImageId> =
        launch.failures.iter().copied().filter(|&it| graph.leads_to(arrival, it)).take(4).collect();
    let complaint = |cut: &Cut<'_>| {
        let name = text(function_in(cut.name).unwrap_or(cut.name));
        let phrases = [format!("{name}: "), format!("`{name}'"), format!("{name}=")];
        failures.iter().find_map(|&it| Some((it, said(graph, it, &phrases)?)))
    };
    let cuts = cuts(graph, client, arrival);
    let cut = cuts.iter().min_by_key(|cut| complaint(cut).is_none())?;
    let (name, tool) = (text(cut.name), graph.name(client));
    let what =
        function_in(cut.name).map_or(name.clone(), |function| format!("the function {}", text(function)));
    let shown = |value| shortened(&text(value), 60);
    let (how, fix) = match cut.sent[cut.got.len()] {
        b'\n' => (
            format!(
                "left {tool} with {} and arrived with {}",
                counted(cut.sent.lines().count(), "line"),
                cut.got.lines().count()
            ),
            format!("define {what} in the job script, and do not have {tool} pass it on"),
        ),
        _ => (
            format!("was given to {tool} as `{}` and arrived as `{}`", shown(cut.sent), shown(cut.got)),
            match cut.is_option {
                true => format!(
                    "`export {name}=...` before {tool}, and have it pass on the whole environment instead"
                ),
                false => format!("set {name} in the job script instead"),
            },
        ),
    };
    let mut evidence = vec![launch_path(graph, arrival)];
    evidence.extend(complaint(cut).map(|(image, line)| outcome(graph, image, Some(line))));
    let finding = Finding {
        summary: format!("{what} {how}"),
        evidence,
        fix,
        variables: vec![cut.name.into()],
        origin: launch_line(graph, client),
        next: vec!["why".into(), name],
        ..Finding::cause(graph, "value-cut", &images)
    };
    match complaint(cut) {
        Some(_) => Some(finding),
        // A function that nobody calls may as well be cut.
        None => function_in(cut.name).is_none().then(|| finding.only_warning(launch)),
    }
}
