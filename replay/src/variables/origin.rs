//! Says where and how a difference came about: at a hop, or at a line that a shell ran.

use launchers::Sends;
use recording::{Bytes, Event, ShellInput, ShellPosition, file_name};
use rustc_hash::{FxHashMap, FxHashSet};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Difference, Loss, container};
use crate::blame::{Blame, Blamer, Trail};
use crate::graph::{Graph, ImageId};
use crate::source::Location;

/// Each trail goes through all that its shell did so far, which is quadratic in a long script.
/// Past this many passes over the recording, and some spare records, changes come without lines.
const MOST_PASSES: usize = 8;
const SPARE_RECORDS: usize = 400_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It was there when the recording began.
    Start,
    /// A shell did it.
    Shell,
    /// Another program did it for its child.
    #[default]
    Program,
    /// The client left it out of its request.
    NeverSent,
    /// It was sent, but what the daemon started lacks it.
    DroppedByDaemon,
    /// It vanished between client and daemon, and the request does not show where.
    Hop,
    /// The daemon gave it this value.
    Daemon,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Origin {
    #[serde(flatten)]
    pub location: Location,
    pub stage: Stage,
    /// The lines that sourced or called that line, nearest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub through: Vec<Location>,
    /// Where one line cannot be singled out: each that may have done it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Location>,
    /// How, where a line does not say it all: `env -i`, `module load mpich`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub means: Option<String>,
    /// The line of a strace log that shows the text being read, or the request being sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log_line: Option<u64>,
    #[serde(skip)]
    pub is_observed: bool,
    /// In a file that the shell read besides its own script.
    #[serde(skip)]
    pub is_in_start_up_file: bool,
    #[serde(skip)]
    pub fix: Option<String>,
}

impl Origin {
    /// A line that was seen to do it.
    pub(crate) fn observed(location: Location) -> Self {
        Self { location, is_observed: true, ..Self::default() }
    }
}

pub struct Origins<'a> {
    graph: &'a Graph,
    blamer: Blamer,
    records_left: usize,
    daemons: FxHashMap<ImageId, bool>,
}

impl<'a> Origins<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            blamer: Blamer::default(),
            records_left: SPARE_RECORDS + MOST_PASSES * graph.record_count(),
            daemons: FxHashMap::default(),
        }
    }

    /// One for each of the differences that `image` has from the environment before it.
    pub fn of(&mut self, image: ImageId, differences: &[Difference<'_>]) -> Vec<Origin> {
        let graph = self.graph;
        let node = &graph[image];
        let is_hop = graph.hop(image).is_some() || node.started_by.is_some();
        let Some(actor) =
            node.heir_of.or(node.kernel_parent.filter(|_| is_hop)).filter(|_| !differences.is_empty())
        else {
            return vec![
                Origin { stage: Stage::Start, is_observed: true, ..Origin::default() };
                differences.len()
            ];
        };
        let is_shell = graph[actor].program.shell().is_some() && !is_hop;
        // A launcher sets dozens of variables for each of thousands of ranks, and no line does that.
        let has_lines = match node.kernel_parent {
            _ if differences.iter().all(|difference| matches!(difference.name, b"_" | b"SHLVL")) => false,
            Some(daemon) if is_hop => self.reads_files(daemon),
            parent => parent == Some(actor) && (is_shell || graph[actor].role.is_none()),
        };
        let trail = has_lines.then(|| self.trail(image)).flatten();
        let mut blames = self.blames(trail, differences).into_iter();
        let is_wrapper = has_lines && !is_shell && !is_hop;
        let launch_line = is_wrapper.then(|| self.launch_line(actor)).flatten();
        let sent: FxHashSet<&[u8]> = match graph.hop(image).map(|hop| &hop.request.sends) {
            Some(Sends::Exactly(sent)) => sent.variables().map(|variable| variable.name).collect(),
            Some(Sends::Named) => graph.forwards(actor).into_iter().collect(),
            _ => FxHashSet::default(),
        };
        let runtime = container::runtime_of(graph, actor).filter(|_| !is_hop);
        let runtime = runtime.map(|runtime| (runtime, self.of_launch(runtime.0)));
        let origin = |difference: &Difference<'_>| {
            let mut blame = blames.next().unwrap_or_default();
            if let Some((runtime, line)) = runtime.as_ref().filter(|_| difference.is_loss()) {
                return container::left_out(graph, *runtime, difference.name, line);
            }
            if let Some(line) = launch_line.clone().filter(|_| blame.place.is_none() && blame.means.is_some())
            {
                blame = Blame { means: blame.means, fix: blame.fix, ..line };
            }
            if is_hop && (difference.new.is_none() || blame.place.is_none()) {
                return at_hop(graph, image, difference, sent.contains(difference.name));
            }
            let stage = match (is_hop, is_shell) {
                (true, _) => Stage::Daemon,
                (_, true) => Stage::Shell,
                _ => Stage::Program,
            };
            from_blame(blame, stage, &graph[actor].program.shell_input())
        };
        differences.iter().map(origin).collect()
    }

    /// One for each of a failed shell's [`last_differences`](super::last_differences).
    pub(crate) fn of_last(&mut self, shell: ImageId, differences: &[Difference<'_>]) -> Vec<Origin> {
        let trail = self.graph.last_trail(shell).filter(|_| !differences.is_empty());
        let mut blames = self.blames(trail, differences).into_iter();
        let input = self.graph[shell].program.shell_input();
        differences
            .iter()
            .map(|_| from_blame(blames.next().unwrap_or_default(), Stage::Shell, &input))
            .collect()
    }

    /// The line that put this element in a list, or gave a plain variable this value, on an image's path.
    pub(crate) fn of_element(&mut self, image: ImageId, name: &str, element: &[u8]) -> Option<Origin> {
        let graph = self.graph;
        let place = |list: Option<recording::Variable<'_>>| {
            super::elements(list?.value)
                .iter()
                .position(|it| it.strip_suffix(b"/").unwrap_or(it) == element || *it == element)
        };
        // A proxy may restore what a line set before the hop.
        graph.heritage(image).find_map(|at| {
            let difference =
                super::differences(graph, at).into_iter().find(|it| it.name == name.as_bytes())?;
            let (old, new) = (place(difference.old), place(difference.new)?);
            old.is_none_or(|old| new < old).then_some(())?;
            let trail = self.trail(at);
            let edits = self.blames(trail, &[difference]).pop().map(|blame| (blame.observed, blame.edits));
            let (observed, edits) = edits.unwrap_or_default();
            let origin = match edits.into_iter().find(|edit| edit.added.iter().any(|it| **it == *element)) {
                Some(edit) => {
                    from_blame(Blame { observed, ..edit.cause.into() }, Stage::Shell, &ShellInput::Stdin)
                }
                None => self.of(at, &[difference]).pop()?,
            };
            origin.location.file.is_some().then_some(origin)
        })
    }

    /// Of a change that bash was seen to make on this trail, or in a subshell beside it.
    pub(crate) fn of_position(
        &mut self,
        trail: &Trail<'_>,
        at: &ShellPosition,
        name: &[u8],
    ) -> Option<Origin> {
        Some(from_blame(self.blamer.line_at(trail, at, name)?, Stage::Shell, &trail.program.shell_input()))
    }

    /// The line at which bash was seen to exit with a failure.
    pub fn of_exit(&mut self, shell: ImageId) -> Option<Origin> {
        let records = self.graph.records_of(self.graph.process_of(shell));
        let mut last = records.rev().filter(|it| !it.is_sample()).map(|it| &it.event);
        let (Event::Exit(_), Event::ShellAt(at)) = (last.next()?, last.next()?) else { return None };
        let origin = self.of_position(&self.graph.last_trail(shell)?, at, b"")?;
        origin.location.brief().and(origin.location.text.as_ref()).is_some().then_some(origin)
    }

    /// Of losses that all came about in the same step.
    pub(crate) fn of_losses(&mut self, losses: &[Loss<'_>]) -> Vec<Origin> {
        let differences: Vec<_> = losses.iter().map(|loss| loss.difference).collect();
        match losses.first() {
            Some(loss) if loss.actor == loss.at => self.of_last(loss.at, &differences),
            Some(loss) => self.of(loss.at, &differences),
            None => Vec::new(),
        }
    }

    /// The line at which a shell ran this image, or the launcher that started it.
    pub(crate) fn of_launch(&mut self, image: ImageId) -> Origin {
        let graph = self.graph;
        let is_run_by_shell =
            |&step: &ImageId| graph[step].kernel_parent.is_some_and(|it| graph[it].program.shell().is_some());
        // `nohup`, `timeout` and the like stand on the same line.
        let command_of = |image: ImageId| {
            let wraps = |&it: &ImageId| graph.application(it) == graph.application(image);
            graph.kernel_ancestry(image).take_while(wraps).find(is_run_by_shell)
        };
        let launcher =
            graph[image].launcher.filter(|_| graph[image].parent.is_some_and(|it| graph[it].role.is_some()));
        let command = command_of(image).or_else(|| command_of(launcher?));
        let line =
            command.and_then(|command| Some((self.launch_line(command)?, graph[command].kernel_parent?)));
        match line.filter(|(line, _)| line.place.as_ref().is_some_and(|place| place.file.is_some())) {
            Some((line, shell)) => from_blame(line, Stage::Program, &graph[shell].program.shell_input()),
            None => Origin { is_observed: true, ..Origin::default() },
        }
    }

    /// As PAM does.
    fn reads_files(&mut self, daemon: ImageId) -> bool {
        let reads = || self.graph.events(daemon).any(|event| matches!(event, Event::Source(_)));
        *self.daemons.entry(daemon).or_insert_with(reads)
    }

    fn trail(&mut self, image: ImageId) -> Option<Trail<'a>> {
        self.records_left = self.records_left.checked_sub(self.graph.trail_length(image))?;
        self.graph.trail(image)
    }

    fn blames(&mut self, trail: Option<Trail<'_>>, differences: &[Difference<'_>]) -> Vec<Blame> {
        let names: Vec<&[u8]> = differences.iter().map(|difference| difference.name).collect();
        trail.map(|trail| self.blamer.blame(&trail, &names)).unwrap_or_default()
    }

    fn launch_line(&mut self, image: ImageId) -> Option<Blame> {
        self.graph[self.graph[image].kernel_parent?].program.shell()?;
        let trail = self.trail(image)?;
        self.blamer.launch_line(&trail)
    }
}

fn from_blame(mut blame: Blame, stage: Stage, input: &ShellInput) -> Origin {
    // The last line to touch a list need not be the one that did harm.
    if let Some(edit) = std::mem::take(&mut blame.edits).into_iter().find(|edit| !edit.dropped.is_empty()) {
        blame = Blame { observed: blame.observed, fix: blame.fix, ..edit.cause.into() };
    }
    let is_observed = blame.observed || (blame.place.is_none() && blame.candidates.is_empty());
    let location = blame.place.unwrap_or_default();
    let is_own_script =
        |file: &Bytes| matches!(input, ShellInput::Script(script) if file_name(script) == file_name(file));
    Origin {
        is_in_start_up_file: stage == Stage::Shell
            && location.file.as_ref().is_some_and(|file| !is_own_script(file)),
        location,
        stage,
        through: blame.through,
        candidates: blame.candidates,
        means: blame.means,
        log_line: blame.log_line,
        is_observed,
        fix: blame.fix,
    }
}

fn at_hop(graph: &Graph, image: ImageId, difference: &Difference<'_>, was_sent: bool) -> Origin {
    let hop = graph.hop(image);
    let stage = match hop.map(|hop| &hop.request.sends) {
        _ if difference.new.is_some() => Stage::Daemon,
        Some(Sends::Exactly(_)) if was_sent => Stage::DroppedByDaemon,
        Some(Sends::Exactly(all)) if all.has_all_names() => Stage::NeverSent,
        Some(Sends::Everything) => Stage::DroppedByDaemon,
        Some(Sends::Named) if !was_sent => Stage::NeverSent,
        _ => Stage::Hop,
    };
    // A request's line is one of the client's log, and an origin's lines are of the image's.
    let is_same_log = graph[image]
        .parent
        .is_some_and(|client| graph.process_of(client).input == graph.process_of(image).input);
    let log_line = hop.and_then(|hop| hop.request.log_line).filter(|_| is_same_log);
    Origin { stage, log_line, is_observed: hop.is_none_or(|hop| hop.is_certain), ..Origin::default() }
}

impl Graph {
    /// The variables that this image's command line names for forwarding.
    pub(crate) fn forwards(&self, image: ImageId) -> Vec<&[u8]> {
        let program = &self[image].program;
        launchers::claims(program).flat_map(|(launcher, _)| launcher.forwarded(&program.argv)).collect()
    }
}
