//! Picks out what the user asks for: a job, a user's launches, or one process.

use launchers::Role;
use recording::{Event, ShellInput, file_name};

use super::{Graph, ImageId, Process, ProcessIndex};
use crate::words::{some_of, text};

/// How far up a launch path the beginning of a job is looked for.
const DEEPEST: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    #[error("nothing recorded belongs to {wanted}; {}", others("recorded are", known))]
    NothingLeft { wanted: String, known: Vec<String> },
    #[error("no process is `{0}`; give an id as `trace tree` prints it, a pid, `rank:N` or a program's name")]
    NoProcess(String),
    #[error("`{wanted}` is ambiguous; {}", others("give one of these ids", candidates))]
    Ambiguous { wanted: String, candidates: Vec<String> },
}

fn others(lead: &str, names: &[String]) -> String {
    match names {
        [] => "the recording names none".to_owned(),
        _ => format!("{lead}: {}", some_of(names, 20)),
    }
}

impl Graph {
    pub fn keep_job(&mut self, wanted: &str) -> Result<(), SelectError> {
        let jobs = |graph: &Self, image: ImageId| Vec::from_iter(graph[image].job.as_deref().map(text));
        self.keep(format!("job {wanted}"), jobs, |job| launchers::is_job(job.as_bytes(), wanted))
    }

    /// By name or by uid.
    pub fn keep_user(&mut self, wanted: &str) -> Result<(), SelectError> {
        let users = |graph: &Self, image: ImageId| {
            let names = ["USER", "LOGNAME", "SLURM_JOB_USER", "PBS_O_LOGNAME", "SGE_O_LOGNAME"];
            let uid = graph.events(image).find_map(|event| match event {
                Event::State(state) => Some(state.ids.as_ref()?.uid.to_string()),
                _ => None,
            });
            names.iter().filter_map(|name| graph[image].variable(name)).map(text).chain(uid).collect()
        };
        self.keep(format!("user {wanted}"), users, |user| user == wanted)
    }

    /// Keeps the images with a wanted label, the unlabelled ones below them, and their paths.
    fn keep(
        &mut self,
        wanted: String,
        labels: impl Fn(&Self, ImageId) -> Vec<String>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<(), SelectError> {
        let mut is_kept = vec![false; self.edges.node_count()];
        let mut known = std::collections::BTreeSet::new();
        for image in self.images() {
            let labels = labels(self, image);
            is_kept[image.index()] = match labels[..] {
                [] => self[image].parent.is_some_and(|parent| is_kept[parent.index()]),
                _ => labels.iter().any(|label| is_wanted(label)),
            };
            known.extend(labels);
        }
        for image in self.images().rev() {
            if let Some(parent) = self[image].parent {
                is_kept[parent.index()] |= is_kept[image.index()];
            }
        }
        let roots: Vec<ImageId> =
            self.images().filter(|&image| is_kept[image.index()] && self[image].parent.is_none()).collect();
        if roots.is_empty() {
            return Err(SelectError::NothingLeft { wanted, known: known.into_iter().collect() });
        }
        self.edges.node_weights_mut().for_each(|image| image.children.retain(|child| is_kept[child.index()]));
        self.edges
            .node_weights_mut()
            .for_each(|image| _ = image.application.take_if(|it| !is_kept[it.index()]));
        self.unanswered.retain(|(client, _)| is_kept[client.index()]);
        self.walk_from(roots);
        Ok(())
    }

    /// Whether narrowing left this process in.
    pub(crate) fn is_kept(&self, process: &Process) -> bool {
        let mut images =
            process.images.iter().chain(process.forked_in.iter().filter(|_| process.images.is_empty()));
        images.any(|&image| self.position(image).is_some())
    }

    /// Whether narrowing left it out, and it is no daemon that may have worked for what was kept.
    pub(crate) fn is_of_another_job(&self, image: ImageId) -> bool {
        let mut left_out = self.ancestry(image).take_while(|&it| self.position(it).is_none()).take(DEEPEST);
        self[image].role != Some(Role::Daemon)
            && left_out.any(|it| self[it].job.is_some() || self[it].started_by.is_some())
    }

    /// The process that an id, a pid, `rank:N` or a program's name stands for, and the image meant.
    pub fn select(&self, wanted: &str) -> Result<(ProcessIndex, ImageId), SelectError> {
        let by_process = |fits: &dyn Fn(&Process) -> bool| -> Vec<_> {
            let fitting = self.processes().filter(|(_, process)| fits(process) && self.is_kept(process));
            fitting
                .filter_map(|(index, it)| Some((index, it.images.last().copied().or(it.forked_in)?)))
                .collect()
        };
        let with_process = |image: ImageId| (self[image].process(), image);
        let mut found = by_process(&|process| process.id == wanted);
        if let (true, Ok(pid)) = (found.is_empty(), wanted.parse()) {
            found = by_process(&|process| process.pid == pid || process.inner_pid == Some(pid));
        }
        if let Some(number) = wanted.strip_prefix("rank:").and_then(|number| number.parse::<u32>().ok()) {
            found.extend(
                self.ranks().filter(|rank| rank.number == number).map(|rank| with_process(rank.application)),
            );
        }
        if found.is_empty() {
            found =
                self.images().rev().filter(|&image| self.goes_by(image, wanted)).map(with_process).collect();
            found.sort_by_key(|&(process, _)| process);
            found.dedup_by_key(|&mut (process, _)| process);
        }
        match found[..] {
            [] => Err(SelectError::NoProcess(wanted.to_owned())),
            [only] => Ok(only),
            _ => {
                let candidate = |&(process, image): &(ProcessIndex, ImageId)| {
                    let rank =
                        self[image].rank.map(|rank| format!(", rank {}", rank.number)).unwrap_or_default();
                    format!("{} ({}{rank})", self[process].id, self.name(image))
                };
                Err(SelectError::Ambiguous {
                    wanted: wanted.to_owned(),
                    candidates: found.iter().map(candidate).collect(),
                })
            }
        }
    }

    fn goes_by(&self, image: ImageId, name: &str) -> bool {
        let program = &self[image].program;
        let fits =
            |path: &[u8]| !path.is_empty() && (path == name.as_bytes() || file_name(path) == name.as_bytes());
        fits(&program.path)
            || (program.shell().is_some()
                && matches!(program.shell_input(), ShellInput::Script(path) if fits(&path)))
    }
}
