//! The process that the user started: it stands in for the command, and relays the recorder's notices.

use std::fs::File;
use std::io::{PipeReader, Read};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout, getpid, getsid};
use recording::Pid;

use super::command::{Gate, Inherited};
use super::sentinel::Sentinel;
use super::status_line::StatusLine;
use super::{Options, Outcome, Output, StartError, Subject, recorder};
use crate::notice::{Notice, Notifier};
use crate::sys::process;
use crate::sys::ptrace::{self, Status};

/// Records until the command exits, or until told to stop, passing on each notice as it comes.
///
/// Call it before starting any thread. Since the command must be alone in holding its
/// descriptors, this process gives up all that it inherited but stderr.
pub fn record(mut options: Options, notify: &mut dyn FnMut(Notice)) -> Result<Outcome, StartError> {
    let draft = match &options.output {
        Output::File { destination, .. } => destination.path().map(std::path::PathBuf::from),
        Output::Failures { .. } => None,
    };
    options.shows_progress &= std::io::IsTerminal::is_terminal(&std::io::stderr());
    let mut handled = SigSet::all();
    // Ctrl-Z stops us along with the command, as the shell expects.
    [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU].into_iter().for_each(|signal| handled.remove(signal));
    let blocked = handled.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let inherited = Inherited { blocked, ignores_children: process::set_ignored(Signal::SIGCHLD, false) };

    let outcome = Front::start(options, &inherited, &handled).and_then(|front| front.run(notify));
    if let (Err(_), Some(draft)) = (&outcome, draft) {
        let _ = std::fs::remove_file(draft);
    }
    let _ = blocked.thread_set_mask();
    outcome
}

struct Front {
    recorder: Pid,
    command: Option<Pid>,
    gate: Option<Gate>,
    sentinel: Option<Sentinel>,
    signals: SignalFd,
    /// None once the recorder is done.
    notices: Option<PipeReader>,
    unread: Vec<u8>,
    status_line: StatusLine,
    ignores_hangup: bool,
    is_attached: bool,
    was_asked_to_stop: bool,
    outcome: Outcome,
}

impl Front {
    fn start(options: Options, inherited: &Inherited, handled: &SigSet) -> Result<Self, StartError> {
        if std::fs::read_link("/proc/self").ok() != Some(getpid().to_string().into()) {
            return Err(StartError::Refused(
                "/proc is missing, or shows another pid namespace; mount it anew".into(),
            ));
        }
        let ignores_hangup = process::is_ignored(Signal::SIGHUP);
        let mut gate = match &options.subject {
            Subject::Command(command) => Some(command.fork(inherited)?),
            _ => None,
        };
        let mut options = Some(options);
        let mut sentinel =
            gate.is_some().then(|| Sentinel::start(|| drop((options.take(), gate.take())))).transpose()?;
        let command = gate.as_ref().map(|gate| gate.pid);
        let (notices, notifier) = Notifier::pair()?;
        let front = getpid().as_raw();
        let recorder = process::fork(|| {
            // Our copies would keep them from noticing that the front is gone.
            drop((sentinel.take(), gate.take()));
            options.map_or(1, |options| recorder::run(options, command, front, notifier))
        })?;
        gate.as_mut().map(|gate| gate.introduce(recorder)).transpose()?;
        release_descriptors(false);
        Ok(Self {
            recorder,
            command,
            gate,
            sentinel,
            signals: SignalFd::with_flags(handled, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?,
            notices: Some(notices),
            unread: Vec::new(),
            status_line: StatusLine::default(),
            ignores_hangup,
            is_attached: false,
            was_asked_to_stop: false,
            outcome: Outcome { exit: None, had_trouble: false },
        })
    }

    fn run(mut self, notify: &mut dyn FnMut(Notice)) -> Result<Outcome, StartError> {
        while self.notices.is_some() || self.command.is_some() {
            let sources = [Some(self.signals.as_fd()), self.notices.as_ref().map(AsFd::as_fd)];
            let mut sources: Vec<_> =
                sources.into_iter().flatten().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            let _ = poll(&mut sources, PollTimeout::NONE);
            if sources.get(1).and_then(|notices| notices.any()) == Some(true) {
                self.read_notices().into_iter().try_for_each(|notice| self.on_notice(notice, notify))?;
            }
            while let Ok(Some(signal)) = self.signals.read_signal() {
                self.on_signal(&signal);
            }
        }
        if let Some(sentinel) = self.sentinel {
            process::send_signal(sentinel.pid, libc::SIGKILL);
            let _ = ptrace::collect(sentinel.pid, true);
        }
        Ok(self.outcome)
    }

    fn read_notices(&mut self) -> Vec<Notice> {
        let mut buffer = [0; 4096];
        let Some(length @ 1..) = self.notices.as_mut().and_then(|notices| notices.read(&mut buffer).ok())
        else {
            let trouble =
                "the recorder was killed, or it hung; the job is unharmed, and the recording is cut short";
            return vec![
                if self.is_attached {
                    Notice::Trouble(trouble.into())
                } else {
                    Notice::Refused("the recorder was killed".into())
                },
                Notice::Done,
            ];
        };
        self.unread.extend_from_slice(&buffer[..length]);
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1);
        let lines: Vec<u8> = self.unread.drain(..whole).collect();
        lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    fn on_notice(&mut self, notice: Notice, notify: &mut dyn FnMut(Notice)) -> Result<(), StartError> {
        match notice {
            Notice::Refused(why) => return Err(StartError::Refused(why)),
            Notice::Progress(text) => self.status_line.show(&text),
            Notice::Done => {
                self.notices = None;
                self.status_line.hide();
            }
            notice => {
                self.outcome.had_trouble |= matches!(notice, Notice::Trouble(_));
                if matches!(notice, Notice::Attached { .. }) {
                    self.is_attached = true;
                    if let Some(gate) = self.gate.take() {
                        gate.open();
                    }
                }
                notify(notice);
            }
        }
        Ok(())
    }

    fn on_signal(&mut self, info: &siginfo) {
        let signal = info.ssi_signo as i32;
        let is_from_process = info.ssi_code <= 0;
        let asks_to_stop = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT].contains(&signal);
        match (signal, self.command) {
            (libc::SIGCHLD, Some(command)) => {
                if let Ok(Some((_, Status::Ended(exit)))) = ptrace::collect(command, false) {
                    (self.outcome.exit, self.command) = (Some(exit), None);
                    self.stop_recorder();
                }
            }
            (libc::SIGHUP, _) if self.ignores_hangup => {}
            (libc::SIGHUP, command) => {
                self.stop_recorder();
                // A terminal that hangs up tells only the leader of its session, which would have been the command.
                if let Some(command) = command.filter(|_| !is_from_process && getsid(None) == Ok(getpid())) {
                    process::send_signal(command, signal);
                }
            }
            (_, Some(command)) => {
                let has_it = self.sentinel.as_mut().is_some_and(|sentinel| sentinel.got(signal));
                // Not our own SIGPIPE, nor what the command sends its parent.
                if !has_it && ![std::process::id(), command as u32].contains(&info.ssi_pid) {
                    process::send_signal(command, signal);
                }
            }
            // A second Ctrl-C gives up on an output that hangs.
            (libc::SIGINT, None) if self.was_asked_to_stop && !is_from_process => {
                (self.notices, self.outcome.had_trouble) = (None, true);
            }
            (_, None) if asks_to_stop => {
                self.was_asked_to_stop = true;
                self.stop_recorder();
            }
            _ => {}
        }
    }

    /// Safe even if it has exited: we never collect it, so its pid is not used again.
    fn stop_recorder(&self) {
        process::send_signal(self.recorder, libc::SIGTERM);
        process::send_signal(self.recorder, libc::SIGCONT);
    }
}

/// Gives up inherited descriptors, so that whoever waits for the command to close one is not kept waiting by us.
pub(crate) fn release_descriptors(stderr_too: bool) {
    let open = crate::inspect::descriptors::all(getpid().as_raw()).unwrap_or_default();
    open.into_iter().for_each(|descriptor| process::close_if_inherited(descriptor.fd));
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = (dup2_stdin(&null), dup2_stdout(&null), stderr_too.then(|| dup2_stderr(&null)));
    }
}
