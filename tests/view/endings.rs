//! However the viewer begins or ends, the terminal is left as it was found.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::pty::Pty;
use crate::support::{Launch, TRACE, assert_mentions, fixture};
use crate::{SMALL, selected, view};

const SMALL_LAUNCH: &str = "slow-dns-openmpi.good";

#[test]
fn by_a_key() {
    for key in ["q", "\x03"] {
        let mut pty = view(SMALL_LAUNCH);
        assert!(!pty.is_restored());
        pty.send(key);
        assert!(pty.wait_for_end().success() && pty.is_restored());
    }
}

#[test]
fn by_a_signal() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT] {
        let mut pty = view(SMALL_LAUNCH);
        kill(Pid::from_raw(pty.child.id() as i32), signal).unwrap();
        assert_eq!(pty.wait_for_end().signal(), Some(signal as i32));
        assert!(pty.is_restored(), "{signal}");
    }
}

#[test]
fn when_the_terminal_goes_away() {
    let mut pty = view(SMALL_LAUNCH);
    pty.hang_up();
    // It may fail to read or draw before it hears of the hang-up.
    let status = pty.wait_for_end();
    assert!(status.signal() == Some(Signal::SIGHUP as i32) || status.code() == Some(2), "{status}");
}

/// The test runs itself, for the viewer has no known way to panic.
#[test]
fn by_a_panic() {
    if std::env::var_os("IS_TO_PANIC").is_some() {
        let _screen = viewer::terminal::Screen::open().unwrap();
        let _ = std::thread::spawn(|| panic!("on purpose")).join();
    }
    let this = std::env::current_exe().unwrap();
    let words = ["IS_TO_PANIC=1", this.to_str().unwrap(), "--exact", "endings::by_a_panic", "--nocapture"];
    let mut pty = Pty::start(&fixture(""), &words, SMALL);
    assert_eq!(pty.wait_for_end().code(), Some(101));
    assert!(pty.is_restored());
    assert_mentions(&String::from_utf8_lossy(&pty.output), &["\x1b[?1049h"]);
    assert_mentions(&pty.text(), &["on purpose"]);
}

/// Dash neither edits lines nor mends the terminal, so what is checked is the viewer's doing.
#[test]
fn a_pipeline_is_suspended_and_resumed() {
    let mut pty =
        Pty::start(&fixture("logs"), &["PS1=ready ", &format!("TRACE={TRACE}"), "dash", "-i"], SMALL);
    pty.wait_for("ready");
    pty.send("cat pbs-bad.strace.zst | \"$TRACE\" view -\n");
    pty.wait_for_frame(0);
    pty.press("Enter");
    assert_mentions(&selected(&pty), &["unsetenv"]);
    let before = pty.text();
    pty.send("\x1a");
    pty.wait_for("Stopped");
    assert!(pty.is_restored());
    pty.send("fg; echo \"ended with $?\"\n");
    pty.wait_until("it is back", |pty| pty.text() == before);
    pty.send("q");
    pty.wait_for("ended with 0");
    assert!(pty.is_restored());
}

/// As after `ssh -t host trace view`.
#[test]
fn without_a_shell_to_return_to_it_goes_on() {
    let mut pty = view(SMALL_LAUNCH);
    pty.input("\x1a");
    assert_mentions(&pty.text(), &["Findings"]);
}

#[test]
fn it_says_why_it_cannot_begin() {
    let run = Command::new(TRACE).arg("view").arg(fixture("recordings/openpbs.bad")).run().expect_code(2);
    assert_mentions(&run.stderr, &["needs a terminal", "trace explain"]);
    assert_eq!(run.stdout, "");

    let mut pty = Pty::start(&fixture(""), &[TRACE, "view", "missing.trace"], SMALL);
    assert_eq!(pty.wait_for_end().code(), Some(2));
    assert!(pty.is_restored());
    assert_mentions(&pty.text(), &["cannot read missing.trace"]);
}
