//! What shells do to their variables without any system call.

use recording::{Action, Event, Gap, GapKind, Shell, Target, Transfer};

use super::{BashWatch, Next, RESUME, Stage, Tracee};
use crate::features::Trigger;
use crate::inspect::bash::Bash;
use crate::inspect::memory::PAGE;
use crate::sys::ptrace;
use crate::watch::budget::Flood;
use crate::watch::plan;

impl Tracee<'_> {
    /// At bash's exec. It is followed from the first thing that it does after importing its variables.
    pub(super) fn await_bash(&mut self) {
        let binary = self.process.image.binary.as_ref().filter(|_| self.shared.features.breakpoints);
        if let Some(address) = binary.and_then(|binary| binary.address("initialize_job_control")) {
            self.process.bash = BashWatch::Awaited(address);
        }
    }

    /// `is_new` if it has run no command yet, so that its variables are those that it was given.
    pub fn follow_bash(&mut self, is_new: bool) {
        let image = &self.process.image;
        let given = image.environment.as_ref().filter(|_| is_new);
        match image.binary.as_ref().and_then(|binary| Bash::start(self.memory(), binary, given)) {
            Some(bash) => self.process.bash = BashWatch::Followed(Box::new(bash)),
            None => self.stop_following_bash("this build of bash keeps its variables in another way"),
        }
        self.process.stops_at_exit = ptrace::stop_at_exit(self.tid, true).is_ok();
        self.replan();
    }

    /// A script may end without a word, as under `set -e`.
    pub fn on_bash_exit(&mut self) -> Next {
        if ptrace::event_number(self.tid).is_ok_and(|status| libc::WEXITSTATUS(status) != 0) {
            self.note_bash_position();
        }
        RESUME
    }

    /// In a fork of bash, or in the program that has replaced it.
    pub(super) fn spare_exit_stop(&mut self) {
        if std::mem::take(&mut self.process.stops_at_exit) {
            let _ = ptrace::stop_at_exit(self.tid, false);
        }
    }

    pub(super) fn stop_following_bash(&mut self, reason: &str) {
        if !matches!(std::mem::take(&mut self.process.bash), BashWatch::Off) {
            self.process.needs_replan = true;
            self.gap(Gap::new(
                GapKind::ShellLines,
                format!("bash's lines are inferred from here on: {reason}"),
            ));
        }
    }

    pub(super) fn on_bash_change(&mut self) -> Next {
        let memory = self.memory();
        if let BashWatch::Followed(bash) = &mut self.process.bash {
            let (watched, changes) = (bash.watched(), bash.changes(memory));
            self.process.needs_replan |= bash.watched() != watched;
            match changes {
                Some(changes) => changes.into_iter().for_each(|change| self.emit(change)),
                None => self.stop_following_bash("its variables could not be read"),
            }
        }
        self.spend(Flood::Probes);
        RESUME
    }

    /// Saves a stop at the exec, where the tracepoint needs none.
    pub(super) fn foresee_exec(&mut self) {
        let memory = self.memory();
        if self.shared.features.trigger == Trigger::Tracepoint
            && plan::may_only_exec(self.process)
            && let BashWatch::Followed(bash) = &mut self.process.bash
            && let Some((position, command)) = bash.command(memory)
        {
            (self.task.forked_at, self.task.first_argument) = (Some(position), command);
            self.task.is_about_to_exec = true;
        }
    }

    /// The fork has only exec'd, as foreseen.
    pub(super) fn report_fork_position(&mut self) {
        if let Some(position) = self.task.forked_at.take() {
            self.emit(Event::ShellAt(position));
        }
    }

    pub(super) fn become_subshell(&mut self) {
        if !self.process.is_forked || std::mem::replace(&mut self.process.is_subshell, true) {
            return;
        }
        self.process.needs_replan = true;
        (self.task.forked_at, self.task.first_argument) = (None, None);
        let memory = self.memory();
        // A `for` may have set its variable already, on a line that is now past.
        if let BashWatch::Followed(bash) = &mut self.process.bash
            && bash.has_changes(memory)
        {
            for mut change in bash.changes(memory).unwrap_or_default() {
                if let Event::ShellChange { at, .. } = &mut change {
                    *at = Default::default();
                }
                self.emit(change);
            }
        }
    }

    pub(super) fn note_bash_position(&mut self) {
        self.task.forked_at = None;
        let memory = self.memory();
        if let BashWatch::Followed(bash) = &mut self.process.bash
            && let Some(position) = bash.position(memory)
        {
            self.emit(Event::ShellAt(position));
        }
    }

    /// The shell has just read commands, or found the end of them.
    pub(super) fn before_script_text(&mut self, transfer: &Transfer) {
        let Target::File { path, offset, .. } = &transfer.target else { return };
        self.await_reply();
        if matches!(self.process.bash, BashWatch::Awaited(_)) {
            self.follow_bash(true);
        }
        let (memory, payloads) = (self.memory(), &self.process.image.payloads);
        match (&mut self.process.bash, payloads.shell()) {
            (BashWatch::Followed(bash), _) if *offset == 0 => {
                if let Some(position) = bash.reads(memory, path, payloads.is_main_script(transfer.fd)) {
                    self.emit(Event::ShellAt(position));
                }
            }
            // These two keep the C library's `environ` current.
            (_, Some(Shell::Tcsh | Shell::Zsh)) => self.note_environ(),
            _ => {}
        }
    }

    fn note_environ(&mut self) {
        let image = &self.process.image;
        let in_libc = || {
            if let Stage::Running(Some(libc)) = &self.process.stage { libc.address("environ") } else { None }
        };
        let address = image.binary.as_ref().and_then(|binary| binary.address("environ")).or_else(in_libc);
        let word = image.abi.word();
        let mut memory = self.memory().cached(2 * PAGE);
        if let Some(array) = address.and_then(|address| memory.number(address, word)) {
            self.act(Action::ShellEnvironment(memory.strings(array, word).into_iter().collect()));
        }
    }
}
