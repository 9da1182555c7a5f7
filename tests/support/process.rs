//! Runs commands so that a hang fails the test and a failure leaves no process behind.

use std::fmt;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdin, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::NamedTempFile;

/// Far more than anything takes on a busy machine: only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(20)));
    }
}

/// Hydra passes the end of its input on, and dies of SIGPIPE if the ranks were quicker than that.
pub fn endless_input() -> std::fs::File {
    let fifo = tempfile::Builder::new().make(|path| {
        nix::unistd::mkfifo(path, nix::sys::stat::Mode::from_bits_truncate(0o666))?;
        std::fs::File::options().read(true).write(true).open(path)
    });
    fifo.unwrap().into_file()
}

pub trait Launch {
    /// Starts it in the background, with its output captured.
    fn start(&mut self) -> Running;

    /// Runs it to its end. Children that outlive it are not waited for.
    #[track_caller]
    fn run(&mut self) -> Run {
        self.start().wait()
    }

    /// Starts a `trace -p`, and returns once it says that it is attached.
    #[track_caller]
    fn attach(&mut self) -> Running {
        let mut running = self.start();
        running.wait_for("attached");
        running
    }
}

impl Launch for Command {
    #[track_caller]
    fn start(&mut self) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let command = format!("{self:?}").chars().take(2000).collect();
        let child = self.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn();
        let child = child.unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        Running { command, child, stdout, stderr }
    }
}

/// A process in the background. It is killed when this is dropped.
pub struct Running {
    command: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    /// Needs `.stdin(Stdio::piped())`.
    pub fn stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().expect("stdin is a pipe")
    }

    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text_of(&self.stderr)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits until it has printed this, on either stream.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        wait_until(&format!("{} prints {text:?}", self.command), || {
            let has_ended = self.has_ended();
            let output = self.stdout() + &self.stderr();
            assert!(
                output.contains(text) || !has_ended,
                "{} ended without {text:?}:\n{output}",
                self.command
            );
            output.contains(text)
        });
    }

    pub fn signal(&mut self, signal: Signal) {
        if !self.has_ended() {
            kill(Pid::from_raw(self.pid()), signal).unwrap();
        }
    }

    /// Ends it as Ctrl-C would.
    #[track_caller]
    pub fn stop(mut self) -> Run {
        self.signal(Signal::SIGINT);
        self.wait()
    }

    #[track_caller]
    pub fn wait(mut self) -> Run {
        wait_until(&format!("{} ends", self.command), || self.has_ended());
        let status = self.child.wait().unwrap();
        Run {
            command: self.command.clone(),
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap()),
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text_of(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// A command that has ended. Its `Display` form suits the message of an assertion.
pub struct Run {
    command: String,
    /// As a shell gives it: 128 plus the number of a fatal signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn expect_success(self) -> Self {
        self.expect_code(0)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("no JSON ({error}) from {self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, code, stdout, stderr } = self;
        write!(formatter, "{command}\n--- exit {code}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}
