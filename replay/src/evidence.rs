//! The lines of evidence that many findings give.

use recording::Crash;

use crate::failure::was_ended;
use crate::graph::{Graph, ImageId};
use crate::group::grouped;
use crate::stderr::{Said, complaint, said};
use crate::words::{ending, shortened, text};

pub fn launch_path(graph: &Graph, image: ImageId) -> String {
    format!("path: {}", graph.path(image))
}

/// A line of its stderr, and where a log shows that.
pub fn excerpt(graph: &Graph, image: ImageId, (line, log_line): Said<'_>) -> String {
    shortened(&text(line), 200) + &graph.cite(image, log_line)
}

/// `ssh said: LINE`.
pub fn quote(graph: &Graph, image: ImageId, said: Said<'_>) -> String {
    format!("{} said: {}", graph.name(image), excerpt(graph, image, said))
}

/// The same, of its first line with one of these phrases.
pub fn quote_with(graph: &Graph, image: ImageId, phrases: &[impl AsRef<[u8]>]) -> Option<String> {
    Some(quote(graph, image, said(graph, image, phrases)?))
}

/// A rank that asks its launcher to abort is killed with the rest, which is not how its user sees it.
pub fn end_of(graph: &Graph, image: ImageId) -> Option<String> {
    let has_aborted = was_ended(graph, image)
        && graph[image].rank.is_some()
        && said(graph, image, &["called MPI_Abort"]).is_some();
    if has_aborted { Some("called MPI_Abort".into()) } else { graph.exit(image).map(ending) }
}

/// `rank 1 (app 2841) exited 1: LINE`, with this line or else its likeliest.
pub fn outcome(graph: &Graph, image: ImageId, said: Option<Said<'_>>) -> String {
    let end = end_of(graph, image).unwrap_or("was not seen to end".into());
    let said = said.or_else(|| complaint(graph, image)).map(|it| format!(": {}", excerpt(graph, image, it)));
    format!("{} {end}{}", graph.title(image), said.unwrap_or_default())
}

/// `: LINE` with its likeliest complaint in at most so many characters, to end a sentence.
pub fn its_complaint(graph: &Graph, image: ImageId, most: usize) -> String {
    complaint(graph, image).map(|(line, _)| format!(": {}", shortened(&text(line), most))).unwrap_or_default()
}

/// One line for each way in which these images ended.
pub fn aftermath(graph: &Graph, images: &[ImageId]) -> Vec<String> {
    const MOST_FATES: usize = 3;
    let fates = grouped(images.iter().copied(), |&image| (graph[image].name(), graph.exit(image)));
    let line = |alike: &Vec<ImageId>| {
        let mut said = alike.iter().map(|&image| its_complaint(graph, image, 100));
        let said = said.find(|said| !said.is_empty()).unwrap_or_default();
        let ending = end_of(graph, alike[0]).unwrap_or_default();
        format!("afterwards: {} {ending}{said}", graph.group_label(alike))
    };
    fates.iter().take(MOST_FATES).map(line).collect()
}

pub fn crash_site(crash: &Crash) -> String {
    let code = crash.code_in.as_ref().map(|file| format!(", by code in {}", text(file))).unwrap_or_default();
    let mapped = crash.mapped.as_ref().map(|file| format!(" in {}", text(file))).unwrap_or_default();
    format!("the fault was at address {:#x}{mapped}{code}", crash.address)
}
