//! Execs: as they begin, when they fail, and when a new program is in place.

use std::os::unix::fs::MetadataExt;

use recording::{Action, Bytes, Event, Gap, GapKind, Program};

use super::calls::errno;
use super::{Next, RESUME, Tracee};
use crate::arch::{Abi, Registers, Syscall};
use crate::inspect::exec_stack::ExecStack;
use crate::inspect::memory::PAGE;
use crate::inspect::status::signal_bit;
use crate::inspect::{self, proc_link};

impl Tracee<'_> {
    /// `execve(path, argv, envp)` is about to run.
    pub(super) fn on_exec_begin(&mut self, [path, argv, envp, ..]: [u64; 6]) -> Next {
        let (memory, abi) = (self.memory(), self.process.image.abi);
        self.task.first_argument = memory.words(argv, abi.word()).and_then(|[first]| memory.string(first));
        self.note_bash_position();
        // A search of `PATH` mostly fails again, and other threads could change the state.
        self.task.is_about_to_exec = !self.process.has_failed_exec && self.process.threads.len() == 1;
        if self.shared.features.is_privileged
            || !memory.string(path).is_some_and(|path| self.grants_privilege(path))
        {
            return RESUME;
        }
        self.record_exec_call(abi, [path, argv, envp], None);
        self.report_set_id();
        Next::LetGo
    }

    /// It has just been resumed. What an exec without privilege leaves as it is can be read while the
    /// kernel is at work; any stop but the exec's makes that void.
    pub fn read_state_ahead(&mut self) {
        let is_due = std::mem::take(&mut self.task.is_about_to_exec);
        self.task.state = is_due.then(|| Box::new(inspect::state::without_files(self.tid)));
    }

    pub(super) fn on_failed_exec(&mut self, call: &Syscall, arguments: [u64; 3]) {
        self.task.first_argument = None;
        self.report_fork_position();
        // Bash runs a script that lacks `#!` itself.
        if call.error() == Some(nix::errno::Errno::ENOEXEC) {
            self.become_subshell();
        }
        let program = self.record_exec_call(call.abi, arguments, call.error().map(errno));
        if !std::mem::replace(&mut self.process.has_failed_exec, true) {
            self.emit(Event::State(Box::new(inspect::state::of(self.tid))));
        }
        self.on_refused_exec(&program, call.error());
    }

    fn record_exec_call(
        &mut self,
        abi: Abi,
        [path, argv, envp]: [u64; 3],
        error: Option<recording::Errno>,
    ) -> Program {
        let mut memory = self.memory().cached(4 * PAGE);
        let path = memory.string(path);
        let environment = path.is_some().then(|| memory.strings(envp, abi.word()).into_iter().collect());
        let (path, argv) = (path.unwrap_or(Bytes::cut(b"")), memory.strings(argv, abi.word()));
        let program = Program { path, argv, ..Program::default() };
        self.act(Action::Exec { program: Box::new(program.clone()), environment, error });
        program
    }

    /// The kernel has replaced the program, and none of the new one has run.
    pub fn on_exec(&mut self) -> Next {
        if self.task.bells.unheard() > 0 {
            self.report_missed_calls();
            self.task.bells.clear();
        }
        self.spare_exit_stop();
        let bells = std::mem::take(&mut self.task.bells);
        let (first_argument, state) = (self.task.first_argument.take(), self.task.state.take());
        self.report_fork_position();
        *self.task = super::Task { pid: self.task.pid, is_in_call: true, ..Default::default() };
        let Some(registers) = Registers::of(self.tid) else { return RESUME };
        let (abi, start) = (registers.abi(), registers.stack());
        let Some(stack) = ExecStack::read(self.memory(), start, abi.word(), &self.shared.last_environment)
        else {
            self.describe_from_proc(abi, false);
            self.replan();
            return RESUME;
        };
        let program = stack.program(first_argument, proc_link(self.tid, "exe").map(Into::into));
        let is_script = !program.interpreter.is_empty();
        self.shared.last_environment = stack.environment.clone();
        let state = match state.filter(|_| !stack.auxiliary.is_secure) {
            Some(state) => inspect::state::with_files(self.tid, *state),
            None => inspect::state::of(self.tid),
        };
        self.begin_program(program, Some(stack.environment), &state, stack.auxiliary, abi);

        if stack.auxiliary.is_secure && !self.shared.features.is_privileged {
            // The privilege is lost, but nothing has run yet: its first call becomes the same exec.
            let word = abi.word() as u64;
            let interpreter = self.memory().words(start + word, abi.word()).filter(|_| is_script);
            let path = interpreter.map_or(stack.auxiliary.path, |[interpreter]| interpreter);
            self.task.repeat_exec = Some([path, start + word, start + word * (stack.argv.len() as u64 + 2)]);
            self.task.is_stepped = true;
            self.report_set_id();
            return RESUME;
        }
        if self.has_leak_checker() {
            self.gap(Gap::new(
                GapKind::Untraced,
                "it was let go, because its sanitizer must trace it to find leaks",
            ));
            return Next::LetGo;
        }
        self.rewrite_arguments(registers, &stack.table);
        // The kernel removes perf events at an exec that makes the process non-dumpable, which shows
        // as root's owning its files in `/proc`.
        let owner = || std::fs::metadata(format!("/proc/{}/fd", self.tid)).ok().map(|folder| folder.uid());
        if bells.signal().is_some() && !stack.auxiliary.is_secure && owner() == state.ids.map(|ids| ids.euid)
        {
            self.task.bells = bells;
        } else {
            drop(bells);
        }
        self.borrow_input();
        self.choose_probes(stack.auxiliary);
        self.read_signal_mask();
        if self.task.blocked & signal_bit(libc::SIGCHLD) != 0 {
            self.emit(Event::ChildSignalBlocked { is_pending: false });
        }
        self.replan();
        RESUME
    }
}
