//! A launcher and its proxy on another host come from different installations.

use launchers::Role;
use recording::{LoadedFile, file_name, folder_of};
use rustc_hash::FxHashMap;

use super::facts;
use super::ranks_differ::differ;
use super::victims::{Account, alike};
use crate::Certainty;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::variables::Origins;
use crate::words::text;

const KIND: &str = "installations-differ";

/// The launcher, the proxy's path, and the library that differs if that is known.
type Mismatch<'a> = (ImageId, &'a [u8], Option<&'a [u8]>);

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let proxies =
        graph.images().filter(|&it| graph[it].role == Some(Role::Proxy) && graph[it].error.is_none());
    let mut runtimes = FxHashMap::default();
    let odd = proxies.filter_map(|proxy| {
        let launcher = graph[proxy].launcher?;
        let own = *runtimes.entry(launcher).or_insert_with(|| runtime(graph, launcher));
        Some(((launcher, real_path(graph, proxy), sign(graph, proxy, own)?), proxy))
    });
    let finding = |((launcher, path, library), proxies): (Mismatch<'_>, Vec<ImageId>)| {
        let (first, own) = (proxies[0], real_path(graph, launcher));
        let is_hit = launch.failures.iter().any(|&it| graph[it].launcher == Some(launcher));
        // Another path may lead to the same installation.
        (is_hit || library.is_some()).then_some(())?;
        let origin = Origins::new(graph)
            .of_element(first, "PATH", folder_of(&graph[first].program.path))
            .unwrap_or_default();
        let by = origin
            .location
            .brief()
            .map(|place| format!(", where {place} puts that folder in PATH"))
            .unwrap_or_default();
        let prefix = text(folder_of(folder_of(own)));
        let advice = launchers::how_to_find(graph[first].name()).map(|it| it.replace("FOLDER", &prefix));
        let account = Account {
            summary: format!(
                "the launcher {} and its proxy {}{} come from different installations{by}",
                text(own),
                text(path),
                graph.on_hosts(&proxies)
            ),
            evidence: library
                .map(|it| format!("the proxy's {} is another build than the launcher's", text(it)))
                .into_iter()
                .chain(facts::quote(graph, first, ""))
                .collect(),
            fix: advice.unwrap_or(format!("have every host find the installation in {prefix} first")),
        };
        Some(match is_hit {
            true => {
                Finding { origin, certainty: Certainty::Inferred, ..account.explains(launch, KIND, &proxies) }
            }
            false => Finding { origin, ..account.warns(launch, KIND, &proxies) },
        })
    };
    alike(odd).into_iter().filter_map(finding).collect()
}

fn real_path(graph: &Graph, image: ImageId) -> &[u8] {
    let program = &graph[image].program;
    program.binary.as_ref().filter(|_| program.interpreter.is_empty()).unwrap_or(&program.path)
}

fn runtime(graph: &Graph, image: ImageId) -> Option<&LoadedFile> {
    graph.loaded(image).find(|file| launchers::matches(&launchers::RUNTIME_LIBRARIES, file_name(&file.path)))
}

/// If they differ: the library that shows it, or none if only their folders do.
fn sign<'a>(graph: &'a Graph, proxy: ImageId, of_launcher: Option<&LoadedFile>) -> Option<Option<&'a [u8]>> {
    let launcher = graph[proxy].launcher?;
    let makers = |image: ImageId| launchers::claims(&graph[image].program).map(|(maker, _)| maker.name());
    (graph.successor(proxy).is_none() && makers(proxy).any(|one| makers(launcher).any(|it| it == one)))
        .then_some(())?;
    if let Some((own, other)) = of_launcher.zip(runtime(graph, proxy)) {
        return differ(own, other).then_some(Some(&other.path));
    }
    let prefix =
        |image| Some(folder_of(folder_of(real_path(graph, image)))).filter(|it| it.starts_with(b"/"));
    let (own, other) = (prefix(launcher)?, prefix(proxy)?);
    let is_system = |prefix: &[u8]| matches!(prefix, b"/" | b"/usr" | b"/usr/lib");
    let is_apart = !other.starts_with(own) && !own.starts_with(other) || is_system(own) != is_system(other);
    (is_apart && graph[launcher].program.binary.is_some()).then_some(None)
}
