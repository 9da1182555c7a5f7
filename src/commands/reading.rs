//! What the commands that read recordings have in common.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use replay::graph::{Graph, Process};
use serde::Serialize;
use viewer::Page;

use crate::message::finish;
use crate::{input, screen};

#[derive(clap::Args, Default)]
#[group(skip)]
pub struct Options {
    /// Recordings, strace logs or folders of them, which make one launch [default: the newest recording here]
    #[arg(value_name = "REC")]
    pub recordings: Vec<PathBuf>,
    /// Only this job
    #[arg(long, value_name = "ID")]
    pub job: Option<String>,
    /// Only this user's launches
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Answer in JSON
    #[arg(long)]
    pub json: bool,
    /// Fold and shorten nothing
    #[arg(long)]
    pub all: bool,
}

impl Options {
    pub fn of(recordings: &[PathBuf]) -> Self {
        Self { recordings: recordings.to_vec(), ..Self::default() }
    }

    /// In a large launch, ranks that fared alike are abridged.
    pub fn graph(&self) -> anyhow::Result<&'static Graph> {
        self.load(|_| self.all).map(leaked)
    }

    pub fn whole_graph(&self) -> anyhow::Result<&'static Graph> {
        self.load(|_| true).map(leaked)
    }

    /// With every record of the process that `wanted` selects.
    pub fn graph_around(&self, wanted: &str) -> anyhow::Result<&'static Graph> {
        let graph = self.load(|_| self.all)?;
        match graph.select(wanted).map(|(process, _)| &graph[process]) {
            Ok(&Process { is_abridged: true, input, .. }) => {
                drop(graph);
                self.load(|other| other == input).map(leaked)
            }
            _ => Ok(leaked(graph)),
        }
    }

    fn load(&self, is_whole: impl Fn(usize) -> bool + Sync) -> anyhow::Result<Graph> {
        self.narrowed(input::graph(&self.recordings, is_whole)?)
    }

    pub fn narrowed(&self, mut graph: Graph) -> anyhow::Result<Graph> {
        self.job.iter().try_for_each(|job| graph.keep_job(job))?;
        self.user.iter().try_for_each(|user| graph.keep_user(user))?;
        Ok(graph)
    }

    pub fn page(&self) -> Page {
        let mut again: Vec<String> = self.recordings.iter().map(|path| path.display().to_string()).collect();
        for (option, value) in [("--job", &self.job), ("--user", &self.user)] {
            again.extend(value.iter().map(|value| format!("{option}={value}")));
        }
        Page::new(again, self.all)
    }

    /// Prints the answer as JSON, or as `show` lays it out.
    pub fn answer<T: Serialize>(
        &self,
        answer: &T,
        show: impl FnOnce(&mut Page, &T),
    ) -> anyhow::Result<ExitCode> {
        if !self.json {
            return self.print(|page| show(page, answer));
        }
        let mut out = BufWriter::new(io::stdout().lock());
        let written = serde_json::to_writer_pretty(&mut out, answer).map_err(io::Error::from);
        finish(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
    }

    pub fn print(&self, show: impl FnOnce(&mut Page)) -> anyhow::Result<ExitCode> {
        let mut page = self.page();
        show(&mut page);
        finish(screen::show(&page))
    }
}

/// A graph lives until the program ends: freeing it piece by piece would only take time.
pub fn leaked(graph: Graph) -> &'static Graph {
    Box::leak(Box::new(graph))
}
