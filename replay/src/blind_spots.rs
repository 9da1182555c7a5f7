//! What the recordings do not show, folded.

use launchers::Role;
use recording::GapKind;
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::words::{counted, hosts, text};

#[derive(Serialize, JsonSchema)]
pub struct BlindSpot {
    #[schemars(with = "String")]
    pub kind: GapKind,
    pub summary: String,
    /// How to capture it next time.
    pub remedy: Option<String>,
    /// How many times it occurs.
    pub count: usize,
    /// Found in most recordings, and seldom in the way of an answer.
    pub routine: bool,
}

/// Those that matter most come first.
pub fn find(graph: &Graph) -> Vec<BlindSpot> {
    let mut spots: Vec<BlindSpot> =
        gaps(graph).chain(open_hops(graph)).chain(uncertain_joins(graph)).chain(abridged(graph)).collect();
    spots.sort_by_key(|spot| spot.routine);
    spots
}

fn gaps(graph: &Graph) -> impl Iterator<Item = BlindSpot> {
    let all = graph
        .inputs
        .iter()
        .flat_map(|input| input.gaps.iter().map(move |(process, gap)| (input, process, gap)));
    let kept = all.filter(|(_, process, _)| process.is_none_or(|process| graph.is_kept(&graph[process])));
    // Details that differ only in their numbers tell of the same thing.
    let alike =
        grouped(kept, |(_, _, gap)| (gap.kind, gap.detail.replace(|it: char| it.is_ascii_digit(), "")));
    alike.into_iter().map(|alike| {
        let (input, process, gap) = alike[0];
        let process = process.map(|process| &graph[process]);
        let image = process.and_then(|process| process.images.last().copied().or(process.forked_in));
        let subject = match image {
            Some(image) => Some(graph.label(image)),
            None => (graph.inputs.len() > 1).then(|| input.label.clone()),
        };
        let more = if alike.len() > 1 { format!(" and {} more", alike.len() - 1) } else { String::new() };
        BlindSpot {
            kind: gap.kind,
            summary: subject
                .map_or_else(|| gap.detail.clone(), |subject| format!("{subject}{more}: {}", gap.detail)),
            remedy: gap.remedy.clone(),
            count: alike.len(),
            routine: matches!(
                gap.kind,
                GapKind::Calls | GapKind::Times | GapKind::Getenv | GapKind::ShellLines | GapKind::Stderr
            ),
        }
    })
}

fn open_hops(graph: &Graph) -> impl Iterator<Item = BlindSpot> {
    // A recorder that could not follow a hop has said why.
    let gaps = graph.inputs.iter().flat_map(|input| &input.gaps);
    let explained: rustc_hash::FxHashSet<_> =
        gaps.filter(|(_, gap)| gap.kind == GapKind::Host).filter_map(|(process, _)| *process).collect();
    let open =
        graph.unanswered.iter().filter(move |(client, _)| !explained.contains(&graph[*client].process()));
    grouped(open, |(client, _)| graph[*client].name()).into_iter().map(|alike| {
        let clients: Vec<ImageId> = alike.iter().map(|(client, _)| *client).collect();
        let names: Vec<String> =
            alike.iter().filter_map(|(_, request)| request.host.as_deref().map(text)).collect();
        let place = if names.is_empty() {
            String::new()
        } else {
            format!(" on {}", hosts(names.iter().map(String::as_str)))
        };
        let client = &graph[clients[0]];
        let programs = launchers::claims(&client.program).flat_map(|(launcher, _)| launcher.programs());
        let daemon = programs.filter(|(_, role)| *role == Role::Daemon).map(|(name, _)| *name).next();
        let is_in_pbs = client.variable("PBS_JOBID").is_some();
        let daemon = match daemon {
            _ if client.name() == b"qsub" => "'pbs_mom|sge_execd'",
            None if is_in_pbs => "pbs_mom",
            known => known.unwrap_or("DAEMON"),
        };
        let attach = format!("as root{place}, `trace -p $(pgrep -o {daemon})`");
        let remedy = match client.role {
            Some(Role::Submitter) => {
                format!("put `trace --` before the launcher in the job script; or, {attach}")
            }
            _ => format!("record with `trace --remote -- COMMAND`; or, {attach}"),
        };
        let summary =
            format!("no recording shows anything started{place} for {}", graph.group_label(&clients));
        BlindSpot { kind: GapKind::Host, summary, remedy: Some(remedy), count: clients.len(), routine: false }
    })
}

fn uncertain_joins(graph: &Graph) -> impl Iterator<Item = BlindSpot> {
    let uncertain = graph.images().filter_map(|image| {
        Some((image, graph[image].parent?, graph.hop(image).filter(|hop| !hop.is_certain)?))
    });
    grouped(uncertain, |(.., hop)| hop.evidence).into_iter().map(|alike| {
        let (image, client, hop) = alike[0];
        let summary = format!(
            "{} uncertain: {} is tied to {} only by {}",
            counted(alike.len(), "join") + if alike.len() == 1 { " is" } else { " are" },
            graph.label(image),
            graph.label(client),
            hop.evidence
        );
        BlindSpot { kind: GapKind::Other, summary, remedy: None, count: alike.len(), routine: false }
    })
}

fn abridged(graph: &Graph) -> Option<BlindSpot> {
    let count = graph.ranks().filter(|rank| graph.process_of(rank.start).is_abridged).count();
    (count > 0).then(|| BlindSpot {
        kind: GapKind::Other,
        summary: format!(
            "details of {} were left out, such as connections and past waits: each fared like another on its host",
            counted(count, "rank")
        ),
        remedy: Some("add --all, which takes several times the memory".to_owned()),
        count,
        routine: false,
    })
}
