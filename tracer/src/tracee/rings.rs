//! Signal stops: a bell's ring is decoded and swallowed, and any other signal is passed on.

use recording::{Environment, Event};

use super::{Next, RESUME, Tracee};
use crate::arch::{Name, Registers};
use crate::features::Trigger;
use crate::inspect::status::{Status, signal_bit};
use crate::sys::ptrace;
use crate::watch::bells;
use crate::watch::budget::Flood;
use crate::watch::plan::{self, Site};

/// The calls stepped at the start of a program that needs more breakpoints than there are.
const CROWDED_STEPS: u32 = 60;
/// A ring that comes later than this many bytes into a function finds its arguments gone.
const PROLOGUE_BYTES: u64 = 8;
/// The loader may write its message in several pieces before it exits.
const LOADER_ERROR_STEPS: u32 = 4;
const HANDLER_STEPS: u32 = 64;

impl Tracee<'_> {
    pub fn on_signal(&mut self, signal: i32) -> Next {
        let (Ok(info), Some(registers)) = (ptrace::signal_info(self.tid), Registers::of(self.tid)) else {
            return Next::Resume(signal);
        };
        if !bells::is_ring(signal, &info) {
            if signal == libc::SIGURG
                && let Some(status) = Status::of(self.tid)
            {
                self.note_handlers(&status);
            }
            match signal {
                libc::SIGCHLD => _ = self.settle_loan(info.sender),
                libc::SIGTTIN | libc::SIGTTOU => _ = self.note_terminal_use(signal, registers),
                _ => {}
            }
            if signal != libc::SIGCHLD {
                self.emit(Event::Signal { number: signal, sender: (info.code <= 0).then_some(info.sender) });
            }
            self.note_crash(signal, &info, registers);
            self.hide_interruption(registers);
            return Next::Resume(signal);
        }
        let next = match self.task.bells.hear(info.fd) {
            Some(None) => self.on_call_ring(registers),
            Some(Some((Site::BashChange, _))) => self.on_bash_change(),
            Some(Some((site, address)))
                if registers.instruction().wrapping_sub(address) <= PROLOGUE_BYTES =>
            {
                self.on_site(site, registers)
            }
            Some(Some(_)) => self.on_late_ring(),
            None => RESUME,
        };
        self.hide_interruption(registers);
        next
    }

    fn on_call_ring(&mut self, registers: Registers) -> Next {
        if let Some(failure) = registers.failure() {
            let is_notable = self.on_failure(failure).is_some();
            if is_notable || registers.returning_call().is_none() {
                self.spend(Flood::Failures);
                return registers.returning_call().map_or(RESUME, |call| self.on_return(call, registers));
            }
        }
        let Some(call) = registers.returning_call().filter(|call| call.name != Name::SetSignalMask) else {
            return self.on_late_ring();
        };
        match call.name {
            Name::Write | Name::WriteVector if !self.process.talks => self.spend(Flood::Writes),
            Name::Read | Name::Receive => self.spend(Flood::Reads),
            Name::Open | Name::OpenAt => self.spend_on_open(),
            Name::ReceiveMessage | Name::SocketCall | Name::Clone => self.spend(Flood::Probes),
            _ => {}
        }
        self.on_return(call, registers)
    }

    fn spend_on_open(&mut self) {
        self.spend(Flood::Probes);
        self.spend(Flood::Opens);
    }

    /// The ring was held up by a signal mask, and what caused it is past.
    fn on_late_ring(&mut self) -> Next {
        self.report_missed_calls();
        RESUME
    }

    fn on_site(&mut self, site: Site, registers: Registers) -> Next {
        let args = registers.function_arguments();
        let [first, second, third, ..] = args;
        match site {
            Site::Entry => {
                self.find_libraries();
                if plan::is_crowded(self.process, &self.shared.features) {
                    self.step(CROWDED_STEPS);
                }
                self.replan();
            }
            Site::BashCommand => self.become_subshell(),
            Site::BashReady => self.follow_bash(true),
            Site::Getenv => self.on_getenv(first),
            Site::MpiInit => self.on_mpi_init(registers.stack()),
            Site::MpiInitReturn => self.on_mpi_init_return(),
            // The call itself will stop it in a moment, unless a signal handler uses up the last steps.
            _ if self.task.is_stepped
                || self.task.awaited.is_some()
                || self.task.steps_left > HANDLER_STEPS => {}
            Site::Write if self.wants_steps() => self.step_through(Name::Write),
            Site::Exec if self.shared.features.trigger == Trigger::Tracepoint => {
                return self.on_exec_begin(args);
            }
            Site::Read if self.shared.features.trigger == Trigger::Tracepoint => self.become_subshell(),
            Site::Write => {
                self.spend(Flood::Writes);
                self.on_write(first as i32, &[(second, third as usize)], third as usize);
            }
            Site::Read => {
                self.spend(Flood::Reads);
                if self.process.image.payloads.runs_stdin() || (first as i32 != 0 && third > 1) {
                    self.step_through(Name::Read);
                }
            }
            Site::SignalMask => {
                self.spend(Flood::Probes);
                if first as i32 != libc::SIG_UNBLOCK && self.holds_bell_signal(second) {
                    self.step_through(Name::SetSignalMask);
                }
            }
            Site::Open => {
                self.spend_on_open();
                if self.process.watches_opens()
                    || self
                        .memory()
                        .string(first)
                        .is_some_and(|path| self.process.image.payloads.steers(&path))
                {
                    self.step_through(Name::OpenAt);
                }
            }
            Site::Ptrace if !super::calls::begins_tracing(first) => {}
            Site::LoaderError => self.step(LOADER_ERROR_STEPS),
            Site::Exec => self.step_through(Name::Exec),
            Site::Connect => self.step_through(Name::Connect),
            Site::Bind => self.step_through(Name::Bind),
            Site::Accept | Site::Accept4 => self.step_through(Name::Accept),
            Site::Ptrace => self.step_through(Name::Ptrace),
            Site::Clone => self.step_through(Name::Clone),
            Site::BashChange => {}
        }
        RESUME
    }

    /// Steps to the end of the call that this function is about to make. A signal handler may
    /// make calls of its own first, or interrupt it so that the kernel repeats it.
    fn step_through(&mut self, name: Name) {
        // Steps that were under way go on afterwards.
        self.task.awaited = Some((name, self.task.steps_left.max(1)));
        self.step(HANDLER_STEPS);
    }

    fn holds_bell_signal(&self, set: u64) -> bool {
        let bell = self.task.bells.signal().map_or(0, signal_bit);
        self.memory().words(set, size_of::<u64>()).is_some_and(|[set]| set & bell != 0)
    }

    fn on_getenv(&mut self, name: u64) {
        if !self.process.settings.pays_for_question() {
            self.spend(Flood::Getenv);
        }
        if let Some(name) = self.memory().string(name) {
            self.note_setting(&name);
            let found =
                self.process.image.environment.as_ref().and_then(|it: &Environment| it.get(&name)).is_some();
            self.emit(Event::Asked { name, found });
        }
    }
}
