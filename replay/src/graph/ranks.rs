//! The part that each image plays. Wrappers, children and proxies share a rank's variables.

use launchers::{ALL, Launcher, Role, matches, shell_words};
use recording::{Event, file_name};

use super::{Graph, Image, ImageId, Rank};
use crate::blame::is_start_up_file;

const MOST_BEFORE_EXEC: usize = 8;

/// Programs that run the command in their arguments as a child.
const WRAPPERS: &[&str] = &[
    "timeout",
    "time",
    "sudo",
    "su",
    "runuser",
    "setsid",
    "flock",
    "perf",
    "nsys",
    "ncu",
    "gdb",
    "apptainer",
    "singularity",
    "unshare",
    "bwrap",
    "starter",
    "starter-suid",
];

/// What scripts run in passing. Such a program is not the job, and may fail without harm.
#[rustfmt::skip]
const UTILITIES: &[&str] = &[
    "[", "arch", "awk", "basename", "cat", "chmod", "cmp", "cp", "cut", "date", "df", "diff", "dircolors",
    "dirname", "echo", "egrep", "env", "expr", "false", "find", "gawk", "getconf", "getent", "grep", "head",
    "hostname", "id", "kill", "ldd", "lesspipe", "lmod", "ln", "locale", "logger", "ls", "lscpu", "lua*",
    "mail", "mailx", "manpath", "mawk", "mesg", "mkdir", "mktemp", "modulecmd*", "mv", "nproc", "pgrep", "printenv", "printf",
    "ps", "pwd", "readlink", "realpath", "rm", "rmdir", "run-parts", "sed", "sendmail", "seq", "sleep", "sort", "stat",
    "stty", "tail", "tclsh*", "tee", "test", "touch", "tput", "tr", "true", "tty", "uname", "wc", "which",
    "whoami",
];

impl Image {
    pub(crate) fn is_utility(&self) -> bool {
        matches(UTILITIES, self.name())
    }
}

impl Graph {
    /// What its scheduler calls this image, if it is a prologue or another hook.
    pub(crate) fn hook(&self, image: ImageId) -> Option<&'static str> {
        let node = &self[image];
        let parent = &self[node.kernel_parent?];
        let is_by_launcher = parent.role == Some(Role::Daemon) || !parent.is_known();
        launchers::hook(&node.program, node.environment.as_ref().filter(|_| is_by_launcher)?)
    }

    /// The hook that this image is or runs in.
    pub(crate) fn enclosing_hook(&self, image: ImageId) -> Option<(ImageId, &'static str)> {
        self.ancestry(image).find_map(|step| Some((step, self.hook(step)?)))
    }

    pub(super) fn find_ranks(&mut self) {
        for position in (0..self.order.len()).rev() {
            let image = self.order[position];
            self[image].application = self.delegate(image).map(|next| self.application(next));
        }
        for position in 0..self.order.len() {
            let image = self.order[position];
            let inherited = self[image].parent.and_then(|parent| self[parent].rank);
            self[image].rank = self.new_rank(image, inherited).or(inherited);
        }
    }

    /// The child that a shell or wrapper leaves the work to.
    fn delegate(&self, image: ImageId) -> Option<ImageId> {
        let node = &self[image];
        if let Some(next) = self.successor(image) {
            return (self[next].parent == Some(image)).then_some(next);
        }
        let is_shell = node.program.shell().is_some();
        if !is_shell && !matches(WRAPPERS, node.name()) && node.name() != b"qrsh_starter" {
            return None;
        }
        let words = shell_words(&node.program.argv);
        let is_named = |child: ImageId| {
            let mut commands =
                words.iter().skip(1).flat_map(|word| word.split(|byte| b";&|()".contains(byte)));
            commands.any(|command| file_name(command) == self[child].name())
        };
        let is_work = |&child: &ImageId| {
            let application = &self[self.application(child)];
            !application.is_utility()
                && application.role != Some(Role::Helper)
                && !self.is_run_at_start_up(child)
        };
        let children = || node.children.iter().rev().copied();
        children().find(is_work).or_else(|| children().next().filter(|&last| is_named(last)))
    }

    /// Whether bash was seen to run it from a start-up file, on the way to its own command.
    fn is_run_at_start_up(&self, image: ImageId) -> bool {
        let own =
            self.lineage(image).take(MOST_BEFORE_EXEC).take_while(|it| !matches!(it.event, Event::Spawn(_)));
        let mut places = own.filter_map(|record| match &record.event {
            Event::ShellAt(at) | Event::ShellChange { at, .. } => Some(at),
            _ => None,
        });
        places
            .next()
            .and_then(|at| at.stack.last()?.file.as_ref())
            .is_some_and(|file| is_start_up_file(file_name(file)))
    }

    fn new_rank(&self, image: ImageId, inherited: Option<Rank>) -> Option<Rank> {
        let node = &self[image];
        let application = self.application(image);
        if node.role.is_some() || self[application].role.is_some() {
            return None;
        }
        let environment = node.environment.as_ref()?;
        let rank = |convention: &'static dyn Launcher, number| Rank {
            number,
            size: convention.size(environment),
            start: image,
            application,
            convention,
        };
        let by = |launcher: &'static dyn Launcher| Some(rank(launcher, launcher.rank(environment)?));
        let parent = node.kernel_parent.map(|parent| &self[parent]).filter(|parent| parent.is_known());
        let Some(parent) = parent.filter(|_| node.started_by.is_none()) else {
            let ordered = || Some(rank(node.started_by?, self.hop(image)?.request.rank?));
            let is_job_script = node.parent.is_some_and(|client| self[client].role == Some(Role::Submitter));
            let numbered = node.started_by.and_then(by).or_else(|| ALL.iter().copied().find_map(by));
            return numbered.filter(|_| !is_job_script).or_else(ordered);
        };
        if parent.program.shell().is_none()
            && let Some(rank) = launchers::claims(&parent.program).find_map(|(launcher, _)| by(launcher))
        {
            return Some(rank);
        }
        // Under a launcher that we do not know, a rank is where a rank variable appears.
        let before = parent.environment.as_ref()?;
        let is_unchanged = before.is_copy_of(environment);
        if is_unchanged
            || inherited.is_some()
            || (parent.program.shell().is_some() && self[application].is_utility())
        {
            return None;
        }
        ALL.iter().copied().filter_map(by).find(|rank| rank.convention.rank(before) != Some(rank.number))
    }
}
