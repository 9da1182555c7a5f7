//! What it takes to start a recorded program again. `tracer::rerun` carries a plan out.

mod choose;
mod confirm;
mod files;
mod job;
mod secrets;

use recording::{Bytes, Program, ShellInput, State, Variable, has_mask};
use serde::{Deserialize, Serialize};

pub use self::choose::{choose, choose_pair, selector};
pub use self::confirm::{Experiment, Verdict};
pub use self::files::{Ingredients, Text, blanking};
pub use self::job::{as_singleton, job_ties};
pub use self::secrets::{Piece, Secrets, without_digests};
use crate::graph::{Graph, ImageId};
use crate::words::{some_of, text};

/// Its strings may hold masks still: see [`Plan::unmasked`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    #[serde(flatten)]
    pub program: Program,
    /// The entries in order, with duplicates and those that lack `=`.
    pub environment: Vec<Bytes>,
    /// Without ids and descriptors. What is not known is inherited from the caller.
    #[serde(flatten)]
    pub state: State,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} cannot be started again: {1}")]
pub struct Unplannable(String, &'static str);

impl Plan {
    pub fn of(graph: &Graph, image: ImageId) -> Result<Self, Unplannable> {
        let node = &graph[image];
        let refuse = |why| Err(Unplannable(graph.label(image), why));
        let mut state = State { ids: None, descriptors: None, ..graph.state(image) };
        let command = || node.program.argv.iter().chain([&node.program.path]);
        let environment = match &node.environment {
            _ if !node.is_known() => return refuse("its exec was not recorded"),
            _ if command().any(Bytes::is_cut) => {
                return refuse(
                    "its command line was cut short; give strace `-v -s 5000`, or record with trace",
                );
            }
            Some(environment) if environment.has_all_names() => environment.entries().cloned().collect(),
            _ => {
                return refuse(
                    "its environment was not recorded; give strace `-v -s 5000`, or record with trace",
                );
            }
        };
        if command().chain(&environment).chain(&state.cwd).any(|word| word.contains(&0)) {
            return refuse("the recording is damaged, for no argument or variable can hold a zero byte");
        }
        if has_mask(&node.program.path) {
            return refuse("a part of its path was masked as a secret");
        }
        // These go into a script unquoted.
        state.affinity.take_if(|cpus| {
            cpus.split([',', '-']).any(|cpu| cpu.is_empty() || !cpu.bytes().all(|byte| byte.is_ascii_digit()))
        });
        if let Some(limits) = &mut state.limits {
            limits.retain(|limit| limit.name.bytes().all(|byte| byte.is_ascii_lowercase()));
        }
        state.umask = state.umask.map(|umask| umask & 0o777);
        Ok(Self { program: node.program.clone(), environment, state })
    }

    pub fn variable(&self, name: &[u8]) -> Option<Variable<'_>> {
        self.environment.iter().filter_map(Variable::parse).find(|variable| variable.name == name)
    }

    /// Gives `NAME=value` the place of the name's first entry, or else the last place.
    pub fn set(&mut self, entry: Bytes) {
        let name = name_of(&entry);
        let first = self.environment.iter().position(|old| name_of(old) == name);
        self.unset(name);
        self.environment.insert(first.unwrap_or(self.environment.len()), entry);
    }

    pub fn unset(&mut self, name: &[u8]) {
        self.environment.retain(|entry| name_of(entry) != name);
    }

    /// Leaves out the variables of which only the beginning is known, and says so.
    pub fn drop_cut_variables(&mut self) -> Option<String> {
        let cut = self.environment.extract_if(.., |entry| entry.is_cut());
        let names: Vec<String> = cut.map(|entry| text(name_of(&entry))).collect();
        (!names.is_empty()).then(|| {
            format!(
                "left out, because the log cut the value short (give it with --set): {}",
                some_of(&names, 8)
            )
        })
    }

    /// The same surroundings for another command.
    pub fn running(&self, argv: Vec<Bytes>) -> Self {
        let path = argv.first().cloned().unwrap_or_default();
        Self { program: Program { path, argv, ..Program::default() }, ..self.clone() }
    }

    /// The script that it runs, if it is one or is a shell that was given one.
    pub fn script(&self) -> Option<Bytes> {
        match self.program.shell_input() {
            ShellInput::Script(path) if self.program.shell().is_some() => Some(path),
            _ => None,
        }
    }

    /// Has the shell read its script from this other file, which need not be executable.
    pub fn replace_script(&mut self, copy: Bytes) {
        let Some(script) = self.script() else { return };
        if !self.program.interpreter.is_empty() {
            *self = self.running([self.program.interpreter.clone(), self.command()].concat());
        }
        self.program
            .argv
            .iter_mut()
            .skip(1)
            .find(|word| **word == script)
            .into_iter()
            .for_each(|word| *word = copy.clone());
    }

    /// The path, then the arguments.
    pub fn command(&self) -> Vec<Bytes> {
        [&self.program.path].into_iter().chain(self.program.argv.iter().skip(1)).cloned().collect()
    }
}

/// All of an entry that lacks `=`.
pub fn name_of(entry: &Bytes) -> &[u8] {
    Variable::parse(entry).map_or(entry, |variable| variable.name)
}
