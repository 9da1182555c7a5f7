//! The forms that show a launch's answers.

use replay::diff::Diff;
use replay::findings::explain;
use replay::graph::Graph;
use replay::overview::{everything, overview};
use replay::source::Sources;
use replay::timeline::timeline;
use viewer::{Against, Page, Report};

use crate::commands::diff::of_whole;
use crate::message::say;

/// A graph, and what it is called in what is written.
pub struct Launch {
    pub graph: &'static Graph,
    pub name: String,
    /// It knows how to name the recordings in a command.
    pub page: Page,
}

fn differences(good: &Launch, bad: &Launch) -> anyhow::Result<Diff> {
    of_whole((good.graph, &good.name), (bad.graph, &bad.name), false)
}

pub fn html(launch: &Launch, good: Option<&Launch>) -> anyhow::Result<Vec<u8>> {
    let diff = good.map(|good| differences(good, launch)).transpose()?;
    let overview = overview(launch.graph, diff.as_ref());
    let against = good.zip(diff.as_ref());
    let against = against.map(|(good, diff)| Against {
        name: good.name.clone(),
        diff,
        sources: Sources::new(good.graph),
    });
    let (name, page) = (launch.name.clone(), launch.page.clone());
    Ok(viewer::html(&Report { name, page, overview: &overview, against }).into_bytes())
}

pub fn json(launch: &Launch, good: Option<&Launch>) -> anyhow::Result<Vec<u8>> {
    let diff = good.map(|good| differences(good, launch)).transpose()?;
    let mut text = serde_json::to_vec(&everything(launch.graph, diff))?;
    text.push(b'\n');
    Ok(text)
}

pub fn perfetto(graph: &Graph) -> Vec<u8> {
    let timeline = timeline(graph, true).or_in_log_order(graph);
    if timeline.log_lines.is_some() {
        say("the log has no times (strace -ttt), so each line counts as 1 ms");
    }
    viewer::perfetto(graph, &timeline, &explain(graph).findings)
}

pub fn dot(graph: &Graph, unfolded: bool) -> Vec<u8> {
    viewer::dot(&timeline(graph, unfolded)).into_bytes()
}
