//! Makes one finding of all that was lost at one place.

use std::cmp::Reverse;

use launchers::Role;
use recording::Bytes;

use super::{Case, Need};
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::failure::has_failed;
use crate::findings::{Finding, Severity};
use crate::graph::{Graph, ImageId};
use crate::group::{distinct, distinct_by, grouped};
use crate::stderr::{is_silent, said, speaker};
use crate::variables::Stage;
use crate::words::{counted, shortened, some_of, text};

const MOST_FINDINGS: usize = 8;
const MOST_NAMES: usize = 5;

fn weight(case: &Case<'_>) -> (Severity, Reverse<u8>) {
    case.need.as_ref().map_or((Severity::Note, Reverse(0)), |need| (need.severity, Reverse(need.strength)))
}

pub fn report(graph: &Graph, kind: &'static str, cases: &[Case<'_>]) -> Vec<Finding> {
    let actor = |case: &Case<'_>| graph[case.loss.actor].name();
    let mut places = grouped(cases, |&case| {
        (&case.origin.location, &case.origin.means, case.origin.location.file.is_none().then(|| actor(case)))
    });
    places.iter_mut().for_each(|place| place.sort_by_key(|case| weight(case)));
    places.sort_by_key(|place| weight(place[0]));
    let strongest =
        places.first().map(|place| weight(place[0])).filter(|(severity, _)| *severity == Severity::Error);
    let mut findings: Vec<(Finding, Vec<String>)> = Vec::new();
    for place in places {
        let (location, is_needed) = (&place[0].origin.location, place[0].need.is_some());
        let same_file = findings
            .iter_mut()
            .find(|(finding, _)| location.file.is_some() && finding.origin.location.file == location.file);
        if let Some((_, others)) = same_file.filter(|_| Some(weight(place[0])) != strongest) {
            let line = location.line.map(|line| format!(" (line {line})")).unwrap_or_default();
            others.push(some_of(&names(&place), 3) + &line);
        } else if is_needed && findings.len() < MOST_FINDINGS {
            findings.push((finding(graph, kind, &place), Vec::new()));
        }
    }
    let with_others = |(mut finding, others): (Finding, Vec<String>)| {
        if !others.is_empty() {
            finding.evidence.push(format!("the same file also removes or replaces {}", some_of(&others, 5)));
        }
        finding
    };
    findings.into_iter().map(with_others).collect()
}

fn variables(cases: &[&Case<'_>]) -> Vec<Bytes> {
    distinct(cases.iter().map(|case| case.loss.difference.name)).into_iter().map(Into::into).collect()
}

fn names(cases: &[&Case<'_>]) -> Vec<String> {
    variables(cases).iter().map(|name| text(name)).collect()
}

/// `place` has the strongest case first.
fn finding(graph: &Graph, kind: &'static str, place: &[&Case<'_>]) -> Finding {
    let lead = place[0];
    let needed = &place[..place.partition_point(|case| weight(case) == weight(lead))];
    let needs: Vec<&Need> = needed.iter().filter_map(|case| case.need.as_ref()).collect();
    let victims = distinct_by(needed, |case| case.images.as_ptr());
    let images: Vec<ImageId> = victims.iter().flat_map(|case| case.images).copied().collect();
    let victim = speaker(graph, lead.images);
    let (at, lost) = (lead.loss.at, names(needed));
    let actor = lead.loss.actor;

    let mut evidence = vec![launch_path(graph, victim)];
    evidence.extend(distinct(needs.iter().map(|need| &need.evidence)).into_iter().take(3).cloned());
    evidence.extend(
        has_failed(graph, victim)
            .then(|| outcome(graph, victim, said(graph, victim, &[lead.loss.difference.name]))),
    );
    let rest = names(place).split_off(lost.len());
    match rest.len() {
        0 => {}
        1..=MOST_NAMES => evidence.push(format!("lost there too: {}", some_of(&rest, MOST_NAMES))),
        count => evidence
            .push(format!("lost there too: {}, not seen to be needed", counted(count, "other variable"))),
    }
    if let (Some(had), Some(lacked)) = (graph.log_line(actor), graph.log_line(at)) {
        let step = if lead.origin.stage == Stage::Shell { "read that text" } else { "sent its request" };
        let step = lead
            .origin
            .log_line
            .map(|line| format!(" and {step}{}", graph.cite(at, Some(line))))
            .unwrap_or_default();
        let (had, lacked) = (graph.cite(actor, Some(had)), graph.cite(at, Some(lacked)));
        let next =
            if at == actor { String::new() } else { format!("; {} started without{lacked}", graph.name(at)) };
        evidence.push(format!("{} started{had}{step}{next}", graph.name(actor)));
    }
    Finding {
        certainty: Certainty::observed_if(lead.origin.is_observed && needs[0].is_direct),
        summary: summary(graph, lead, &lost, &images),
        evidence,
        fix: fix(graph, lead, &lost[0]),
        variables: variables(needed),
        origin: lead.origin.clone(),
        process: Some(graph.process_of(actor).id.clone()),
        next: vec!["why".into(), lost[0].clone()],
        is_cause: has_failed(graph, victim) && (needs[0].strength > 0 || is_silent(graph, victim)),
        ..Finding::new(graph, kind, needs[0].severity, &images)
    }
}

fn summary(graph: &Graph, lead: &Case<'_>, lost: &[String], images: &[ImageId]) -> String {
    let (names, victims, at) = (some_of(lost, MOST_NAMES), graph.group_label(images), lead.loss.at);
    let them = if lost.len() == 1 { "it" } else { "them" };
    let what = match lead.loss.is_absent {
        true if lead.loss.actor == at => format!("{victims} lost {names}"),
        false if lead.loss.actor == at => {
            format!("{victims} lost {} from {names}", shortened(&text(lead.loss.missing[0]), 80))
        }
        true => format!("{names} never reached {victims}"),
        false => format!("{names} reached {victims} without {}", shortened(&text(lead.loss.missing[0]), 80)),
    };
    let verb = if lead.loss.difference.new.is_none() { "removed" } else { "replaced" };
    let client = graph.label(lead.loss.actor);
    let daemon = graph[at].kernel_parent.map_or("the daemon".to_owned(), |daemon| graph.label(daemon));
    let why = match (lead.origin.location.brief(), &lead.origin.means, lead.origin.stage) {
        (Some(place), Some(means), _) => format!("{place} {verb} {them} ({means})"),
        (Some(place), None, _) => format!("{place} {verb} {them}"),
        (None, _, Stage::NeverSent) => format!("{client} never sent {them}"),
        (None, _, Stage::DroppedByDaemon) => format!("{client} sent {them}, and {daemon} dropped {them}"),
        (None, _, Stage::Hop) => format!("lost between {client} and {daemon}"),
        (None, _, Stage::Daemon) => format!("{daemon} gave its own value, not that of {client}"),
        (None, Some(means), _) => format!("{client} {verb} {them} ({means})"),
        (None, None, _) => format!("{client} {verb} {them}"),
    };
    format!("{what}: {why}")
}

fn fix(graph: &Graph, lead: &Case<'_>, name: &str) -> String {
    let at = lead.loss.at;
    let actor = lead.loss.actor;
    let by_launcher = || {
        let of_launcher =
            || launchers::claims(&graph[graph[at].launcher?].program).next().map(|(launcher, _)| launcher);
        let of_rank = graph[lead.images[0]].rank.map(|rank| rank.convention).or_else(of_launcher);
        // Between an mpiexec and its proxy, it is the mpiexec that can forward.
        let is_to_proxy = graph[at].launcher.is_some() && graph[actor].role == Some(Role::Client);
        let launcher = if is_to_proxy { of_rank } else { graph[at].started_by.or(of_rank) };
        Some(launcher.filter(|_| graph[actor].role.is_some())?.how_to_forward()?.replace("NAME", name))
    };
    lead.origin.fix.clone().or_else(by_launcher).unwrap_or_else(|| match lead.origin.location.brief() {
        Some(place) => format!("change {place} so that it keeps {name}"),
        None => format!("set {name} again after {}", graph.name(actor)),
    })
}
