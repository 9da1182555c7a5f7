//! A launcher asked for a host that the scheduler had not granted, and was refused.

use launchers::Role;

use super::evidence::{Trouble, head, unanswered_clients, with_victims};
use crate::Certainty;
use crate::evidence::{launch_path, quote, quote_with};
use crate::failure::has_failed;
use crate::findings::misplaced::blame_choice;
use crate::findings::{Finding, Launch, MOST_GROUPS};
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::placement::{Grants, is_granted};
use crate::stderr::complaint;
use crate::words::{ending, hosts, text};

/// Each is compared with every granted host.
const MOST_HOSTS: usize = 256;
/// With these, ssh would have failed for a granted host too.
const OWN_REASONS: [&str; 3] = ["Host key", "Could not resolve", "Permission denied ("];
/// What a launcher says that checks the grant itself.
const OBJECTIONS: [&str; 4] = ["allocat", "not enough slots", "Requested node", "not contained"];

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let is_refused = |&(client, _): &(ImageId, String)| {
        trouble.counts(client)
            && matches!(graph.exit(client), Some(recording::Exit::Code(_)))
            && quote_with(graph, client, &OWN_REASONS).is_none()
    };
    let objectors = launch.failures.iter().copied().filter(|&image| {
        graph[image].role == Some(Role::Launcher)
            && trouble.counts(image)
            && quote_with(graph, image, &OBJECTIONS).is_some()
    });
    let named = objectors.flat_map(|launcher| {
        launchers::named_hosts(&graph[launcher].program)
            .into_iter()
            .flat_map(|(_, hosts)| hosts)
            .map(move |host| (launcher, text(host)))
    });
    let asked = unanswered_clients(graph).filter(is_refused).chain(named);
    let launches = grouped(asked, |(asker, _)| head(graph, *asker));
    let grants = (!launches.is_empty()).then(|| Grants::new(graph));
    launches
        .into_iter()
        .take(MOST_GROUPS)
        .filter_map(|asked| finding(launch, grants.as_ref()?, asked))
        .collect()
}

fn finding(launch: &Launch<'_>, grants: &Grants<'_>, mut asked: Vec<(ImageId, String)>) -> Option<Finding> {
    let graph = launch.graph;
    let launcher = graph[asked[0].0].launcher.unwrap_or(asked[0].0);
    let grant = Some(grants.of(launcher)).filter(|grant| !grant.is_empty())?;
    asked.truncate(MOST_HOSTS);
    asked.retain(|(_, host)| !is_granted(&grant, host));
    let &(asker, _) = asked.first()?;
    let names: Vec<String> = grant.iter().map(|it| text(&it.host)).collect();
    let mut finding = Finding {
        summary: format!(
            "{} asked for {}, but the job was granted only {}",
            graph.label(launcher),
            hosts(asked.iter().map(|(_, host)| &**host)),
            hosts(names.iter().map(|name| &**name))
        ),
        // Only a scheduler's own client is sure to be refused for this.
        certainty: Certainty::observed_if(graph[asker].name() != b"ssh"),
        evidence: refusal(graph, asker),
        fix: format!("give {} no hosts of its own, so that it follows the grant", graph.name(launcher)),
        ..Finding::cause(
            graph,
            "host-outside-grant",
            &with_victims(launch, &Vec::from_iter(asked.iter().map(|it| it.0))),
        )
    };
    blame_choice(graph, launcher, &mut finding);
    Some(finding)
}

fn refusal(graph: &Graph, asker: ImageId) -> Vec<String> {
    let ended = graph
        .exit(asker)
        .filter(|_| has_failed(graph, asker))
        .map(|exit| format!("{} {}", graph.label(asker), ending(exit)));
    let said = complaint(graph, asker).map(|said| quote(graph, asker, said));
    [ended, said, Some(launch_path(graph, asker))].into_iter().flatten().collect()
}
