//! A wrapper closed the descriptor on which a rank talks to its launcher, and left `PMI_FD` set.

use bstr::ByteSlice;
use launchers::matches;
use recording::Bytes;

use super::evidence::{launch_line, merged, went_wrong, with_failures};
use super::mpi_use::MpiUse;
use super::nested_rank::RUN_ALONE;
use crate::evidence::{launch_path, outcome};
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::said;
use crate::words::text;

const VARIABLE: &str = "PMI_FD";
const COMPLAINTS: &[&str] = &["Bad file descriptor", "non-socket", "PMI"];
/// The recorder lists no higher one.
const HIGHEST_LISTED: i32 = 1000;

/// By the program that closes it: how to keep it open.
const REMEDIES: [(&[&str], &str); 2] = [
    (&["python*"], "give subprocess `close_fds=False`, or start the program with os.execvp"),
    (&["podman*"], "give podman `--preserve-fds`"),
];

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let wrapped = graph.images().filter(|&image| {
        graph[image].rank.is_some_and(|rank| rank.start != image)
            && graph[image].role.is_none()
            && graph.successor(image).is_none()
            && went_wrong(graph, image)
    });
    let alike = grouped(wrapped, |&image| graph[image].history);
    merged(alike.iter().take(MOST_GROUPS).filter_map(|images| finding(launch, images)))
}

fn finding(launch: &Launch<'_>, images: &[ImageId]) -> Option<Finding> {
    let graph = launch.graph;
    let complainer = images.iter().copied().find(|&image| said(graph, image, COMPLAINTS).is_some());
    let image = complainer.unwrap_or(images[0]);
    let (start, mpi) = (graph[image].rank?.start, MpiUse::of(graph, image));
    let fd: i32 =
        graph[image].variable(VARIABLE)?.to_str().ok()?.parse().ok().filter(|&fd| fd < HIGHEST_LISTED)?;
    let speaks_pmi = mpi.family.is_none_or(|family| family.wire().variables().contains(&VARIABLE));
    let tried = mpi.is_stuck_in_init(graph, image) || (complainer.is_some() && mpi.family.is_some());
    let (given, got) = (target(graph, start, fd)??, target(graph, image, fd)?);
    if !speaks_pmi || !tried || mpi.returned || got.as_ref() == Some(&given) {
        return None;
    }
    let steps: Vec<ImageId> = graph.ancestry(image).take_while(|&step| graph.leads_to(start, step)).collect();
    let pair = steps.windows(2).find(|pair| target(graph, pair[1], fd).flatten().as_ref() == Some(&given))?;
    let (first_without, closer) = (pair[0], pair[1]);
    let remedy =
        REMEDIES.iter().find(|(names, _)| matches(names, graph[closer].name())).map(|(_, remedy)| *remedy);
    let keep =
        remedy.map_or(format!("have {} leave descriptor {fd} open", graph.name(closer)), str::to_owned);
    let now = got.map_or("was not open".to_owned(), |other| format!("was {}", text(&other)));
    let outer = steps[1..].iter().find(|&&step| MpiUse::of(graph, step).has_joined());
    Some(Finding {
        summary: format!(
            "{} closed descriptor {fd} before it started {}, but left {VARIABLE}={fd}, so MPI_Init could not reach the launcher",
            graph.name(closer),
            graph.group_label(images)
        ),
        evidence: vec![
            launch_path(graph, image),
            format!(
                "descriptor {fd} was {} in {}, and {now} in {}",
                text(&given),
                graph.label(closer),
                graph.label(first_without)
            ),
            outcome(graph, image, said(graph, image, &COMPLAINTS[..2])),
        ],
        fix: match outer {
            Some(&outer) => format!("{} is itself the rank, so {RUN_ALONE}", graph.name(outer)),
            None => format!("{keep}; or give mpiexec `-pmi-port`, which needs no descriptor"),
        },
        process: Some(graph.process_of(closer).id.clone()),
        origin: launch_line(graph, first_without),
        ..Finding::cause(
            graph,
            "pmi-descriptor-closed",
            &with_failures(launch, images, graph[start].launcher.unwrap_or(start)),
        )
    })
}

/// What the descriptor was open on as the image began, where its descriptors are known.
fn target(graph: &Graph, image: ImageId, fd: i32) -> Option<Option<Bytes>> {
    Some(graph.state(image).descriptors?.into_iter().find(|it| it.fd == fd).map(|it| it.target))
}
