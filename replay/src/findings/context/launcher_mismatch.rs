//! Ranks initialised MPI without their launcher: it does not speak their library's wire, or a
//! wrapper hid it from them. Each then runs alone as rank 0, or fails.

use launchers::matches;
use launchers::mpi::{self, Family, Wire};
use recording::{Environment, Event, GapKind, Origin as Made, SocketCall};

use super::evidence::{launch_line, merged, with_failures};
use super::mpi_use::MpiUse;
use crate::Certainty;
use crate::evidence::{launch_path, outcome};
use crate::failure::has_failed;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::variables::{Origin, Origins, container, losses};
use crate::words::{some_of, text};

/// The ranks of a group that are looked at. Only the first ones are probed.
const MOST_WITNESSES: usize = 16;
/// A script may run the MPI program and then something else.
const MOST_PROGRAMS: usize = 256;

/// A program that began to initialise MPI, and what shows it.
struct Witness<'a> {
    image: ImageId,
    mpi: MpiUse<'a>,
    family: Family,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let is_explained = |ranks: &[ImageId]| {
        earlier.iter().any(|it| it.is_cause && it.images.first().is_some_and(|first| ranks.contains(first)))
    };
    let graph = launch.graph;
    let alike = grouped(&launch.ranks, |ranks| {
        let node = &graph[ranks[0]];
        let offers = [Wire::Pmi, Wire::Pmix]
            .map(|wire| node.environment.as_ref().is_some_and(|it| wire.is_offered(it)));
        (node.launcher, &node.program.path, offers)
    });
    let alike: Vec<Vec<ImageId>> =
        alike.iter().map(|same| same.iter().copied().flatten().copied().collect()).collect();
    merged(alike.iter().filter(|ranks| !is_explained(ranks)).filter_map(|ranks| finding(launch, ranks)))
}

fn finding(launch: &Launch<'_>, ranks: &[ImageId]) -> Option<Finding> {
    let graph = launch.graph;
    let rank = graph[ranks[0]].rank.filter(|rank| rank.convention.serves_mpi())?;
    let launcher = graph[rank.start].launcher;
    let mut sample = ranks.to_vec();
    sample.sort_by_key(|&image| graph[image].rank.map(|rank| rank.number));
    let witnesses = sample.iter().take(MOST_WITNESSES).filter_map(|&image| witness(graph, image));
    let Witness { image, mpi, family } =
        witnesses.min_by_key(|it| (it.mpi.began.is_none(), it.mpi.library.is_none()))?;
    let environment = graph[image].environment.as_ref().filter(|it| it.has_all_names())?;
    let start = graph[image].rank?.start;
    let given = graph[start].environment.as_ref()?;
    let has_stopped = has_failed(graph, image) && mpi.is_stuck_in_init(graph, image);
    let is_alone = rank.size.map_or(ranks.len() == 1, |size| size == 1);
    let wire = family.wire();
    if wire.is_offered(environment)
        || (is_alone && !has_stopped)
        || mpi::may_use_other_wire(family, &mpi.files, environment)
        || mpi.spoke_pmi
        || called_launcher(graph, image, given)
    {
        return None;
    }
    let result = if has_stopped { "MPI_Init failed" } else { "each ran alone, as rank 0 of 1" };
    let sign = mpi.began.unwrap_or("listened for peers as MPI_Init does");
    let mut evidence = vec![launch_path(graph, image)];
    evidence.extend(mpi.library.map(|library| format!("it loaded {}", text(library))));
    evidence.push(format!("{} {sign}, and never spoke to its launcher", graph.title(image)));
    evidence.extend(has_stopped.then(|| outcome(graph, image, None)));
    evidence.extend(launcher.and_then(|it| found_by_path(graph, it)));
    let top = launcher.filter(|_| has_stopped || mpi.returned).unwrap_or(image);
    let base = Finding {
        evidence,
        certainty: Certainty::observed_if(mpi.began.is_some()),
        ..Finding::cause(graph, "launcher-mismatch", &with_failures(launch, &[&[image], ranks].concat(), top))
    };
    let who = graph.group_label(ranks);
    if wire.is_offered(given) {
        return hidden_by_wrapper(graph, image, wire, &who, result, base);
    }
    let name = launcher.map_or(rank.convention.name().to_owned(), |launcher| graph.name(launcher));
    let offered = [Wire::Pmi, Wire::Pmix].into_iter().find(|wire| wire.is_offered(given));
    let offer =
        offered.map_or("offered neither PMI nor PMIx".to_owned(), |it| format!("offered only {}", it.name()));
    let own = family.launcher_beside(mpi.library);
    Some(Finding {
        summary: format!(
            "{who} uses {}, which finds its peers by {}, but {name} {offer}: {result}",
            family.name(),
            wire.name()
        ),
        fix: match rank.convention.option_to_offer(wire) {
            Some(option) => format!("give {name} `{option}`, or start the program with {own}"),
            None => format!("start it with {own}, or rebuild it with the mpicc that belongs to {name}"),
        },
        origin: launcher.map(|launcher| launch_line(graph, launcher)).unwrap_or_default(),
        ..base
    })
}

/// Which `mpiexec` it was, where a line chose that.
fn found_by_path(graph: &Graph, launcher: ImageId) -> Option<String> {
    let path = &graph[launcher].program.path;
    let origin = Origins::new(graph).of_element(launcher, "PATH", recording::folder_of(path))?;
    Some(format!(
        "{} is {}, whose folder {} put in PATH",
        graph.name(launcher),
        text(path),
        origin.location.brief()?
    ))
}

fn witness(graph: &Graph, application: ImageId) -> Option<Witness<'_>> {
    let start = graph[application].rank?.start;
    let own = graph
        .below(start)
        .take(MOST_PROGRAMS)
        .filter(|&image| graph[image].rank.is_some_and(|rank| rank.start == start));
    // What an MPI program starts may be meant to run alone.
    own.filter(|&image| graph[image].launcher == graph[start].launcher).find_map(|image| {
        let mpi = MpiUse::of(graph, image);
        let may_have_begun =
            mpi.listened && !shows_mpi_init(graph, image) && !matches(&["python*"], graph[image].name());
        (mpi.began.is_some() || may_have_begun).then_some(Witness { image, family: mpi.family?, mpi })
    })
}

/// Whether a call of `MPI_Init` would have been seen.
fn shows_mpi_init(graph: &Graph, image: ImageId) -> bool {
    let input = graph.input_of(image);
    let (Made::Command { trigger } | Made::Attach { trigger }) = &input.header.origin else { return false };
    trigger != "step"
        && !input.gaps.iter().any(|(process, gap)| process.is_none() && gap.kind == GapKind::Getenv)
}

fn called_launcher(graph: &Graph, image: ImageId, given: &Environment) -> bool {
    graph.events(image).any(|event| {
        matches!(event, Event::Socket(socket) if socket.call == SocketCall::Connect
            && socket.peer.as_ref().is_some_and(|peer| mpi::is_launchers_address(peer, given)))
    })
}

fn hidden_by_wrapper(
    graph: &Graph,
    image: ImageId,
    wire: Wire,
    who: &str,
    result: &str,
    base: Finding,
) -> Option<Finding> {
    let wiring = graph[image].rank?.convention.wiring();
    let mut lost = losses(graph, image);
    let at = lost.iter().rfind(|loss| loss.is_absent && matches(wire.variables(), loss.difference.name))?.at;
    let is_wiring = |name| matches(wiring, name) || matches(wire.variables(), name);
    lost.retain(|loss| loss.at == at && loss.is_absent && is_wiring(loss.difference.name));
    lost.sort_by_key(|loss| !matches(wire.variables(), loss.difference.name));
    let origin = Origins::new(graph).of_losses(&lost[..1]).pop()?;
    let names: Vec<String> = lost.iter().map(|loss| text(loss.difference.name)).collect();
    let actor = container::runtime_of(graph, lost[0].actor).map_or(lost[0].actor, |(runtime, _)| runtime);
    let all = if wire == Wire::Pmi { "PMI_*" } else { "PMIX_* and OMPI_*" };
    let (why, fix) = match (&origin.means, origin.location.brief()) {
        (Some(means), _) => {
            (format!("`{means}`"), format!("do without `{means}`, or pass on the launcher's {all}"))
        }
        (None, Some(place)) => {
            (place.clone(), format!("change {place} so that it keeps the launcher's {all}"))
        }
        (None, None) => {
            (graph.label(actor), format!("have {} pass on the launcher's {all}", graph.name(actor)))
        }
    };
    let origin = match origin.location.file {
        Some(_) => origin,
        None => Origin { location: launch_line(graph, actor).location, ..origin },
    };
    Some(Finding {
        kind: "variable-lost",
        summary: format!("{} never reached {who}, so {result}: {why} removed them", some_of(&names, 3)),
        fix,
        certainty: if origin.is_observed { base.certainty } else { Certainty::Inferred },
        variables: lost.iter().map(|loss| loss.difference.name.into()).collect(),
        process: Some(graph.process_of(actor).id.clone()),
        next: vec!["why".into(), names[0].clone()],
        origin,
        ..base
    })
}
