//! The libraries that were loaded lack a symbol or a version that the program needs.

use bstr::ByteSlice;
use recording::{Missing, folder_of};

use super::facts;
use super::library_missing::fatal_lack;
use super::victims::{Account, failing_alike, spared, speakers};
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::stderr;
use crate::variables::{Origins, elements};
use crate::words::text;

const LIST: &str = "LD_LIBRARY_PATH";

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let sign = |image| match fatal_lack(launch.graph, image)? {
        Missing::Symbol { name, user } => Some((name, user)),
        _ => None,
    };
    failing_alike(launch, sign)
        .iter()
        .map(|((name, user), images)| finding(launch, name, user, images))
        .collect()
}

fn finding(launch: &Launch<'_>, name: &[u8], user: &[u8], images: &[ImageId]) -> Finding {
    let (graph, first) = (launch.graph, images[0]);
    let hidden = facts::hits(graph, images, name)
        .iter()
        .find_map(|hit| Some((&hit.hidden_by.as_ref()?[..], &hit.path)));
    let lacking = hidden.map(|(library, _)| library).or_else(|| too_old(graph, first));
    let listed = elements(graph[first].variable(LIST).unwrap_or_default());
    let is_listed =
        |path: &&[u8]| listed.iter().any(|it| it.strip_suffix(b"/").unwrap_or(it) == folder_of(path));
    let suspect = match lacking {
        Some(library) => Some(library).filter(is_listed),
        None => graph.loaded(first).map(|file| &file.path[..]).filter(|path| *path != user).find(is_listed),
    };
    let origin = suspect
        .and_then(|path| Origins::new(graph).of_element(first, LIST, folder_of(path)))
        .unwrap_or_default();
    let by = origin.location.brief().map(|place| format!(", where {place} put it")).unwrap_or_default();
    let (who, shown, user) = (speakers(graph, images), text(name), text(user));
    let summary = match (lacking, suspect) {
        (Some(library), Some(_)) => {
            format!("{who} loaded {}, which lacks {shown}: its folder is in {LIST}{by}", text(library))
        }
        (Some(library), None) => format!("{who} loaded {}, which lacks {shown}", text(library)),
        (None, _) => {
            format!("{who} needs the symbol {shown} for {user}, and no library that it loaded has it")
        }
    };
    let fix = match (hidden, suspect) {
        (Some((_, good)), Some(bad)) => {
            format!("take {} out of {LIST}, or put {} before it", text(folder_of(bad)), text(folder_of(good)))
        }
        (Some((_, good)), None) => {
            format!("put {} first in {LIST}, or relink with that run path", text(folder_of(good)))
        }
        (None, Some(bad)) => format!(
            "take {} out of {LIST}, or rebuild {user} against the libraries there",
            text(folder_of(bad))
        ),
        (None, None) => {
            format!("run {user} with the libraries that it was built with, or rebuild it on this host")
        }
    };
    let evidence = [
        facts::quote(graph, first, name),
        hidden.map(|(_, good)| format!("{} has it, but the loader does not get that far", text(good))),
        suspect
            .filter(|_| lacking.is_none())
            .map(|path| format!("it loaded {} by way of {LIST}{by}", text(path))),
        spared(launch, images),
    ];
    let account = Account { summary, evidence: evidence.into_iter().flatten().collect(), fix };
    Finding { origin, ..account.explains(launch, "symbol-missing", images) }
}

/// The loader names the library that lacks a version.
fn too_old(graph: &Graph, image: ImageId) -> Option<&[u8]> {
    stderr(graph, image).find_map(|(line, _)| line.split_once_str(": version `")?.0.fields().last())
}
