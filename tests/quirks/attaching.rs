//! Attaching and detaching.

use std::fs;
use std::io::Write;

use nix::sys::signal::Signal;
use recording::{Event, Exit, GapKind, SocketCall};

use crate::support::tracing::{RECORDING, Recorded, WAYS, is_traced, start_quirk, status_field};
use crate::support::{Launch, User, wait_until};
use crate::{attach_twice, build};

fn ends_well(recorded: Recorded) {
    assert!(recorded.count(|event| *event == Event::Exit(Exit::Code(0))) > 0);
}

#[test]
fn seize_is_invisible() {
    attach_twice("seize_is_invisible", ends_well);
}

#[test]
fn blocked_write() {
    attach_twice("blocked_write", ends_well);
}

#[test]
fn sandboxed_sleep() {
    attach_twice("sandboxed_sleep", ends_well);
}

#[test]
fn stray_eintr() {
    attach_twice("stray_eintr", ends_well);
}

/// On a busy host the thread may not have run since the attach woke it.
#[test]
fn no_stray_eintr_comes_of_a_prompt_detach() {
    let (scratch, program) = build("stray_eintr", &[]);
    let on_one_cpu = |words: &[&str]| {
        let mut command = scratch.command(User::Ordinary, "taskset");
        command.args(["-c", "0"]).args(words);
        command
    };
    let (mut subject, pid) = start_quirk(&mut on_one_cpu(&["nice", "-n", "19", &program]));
    let spinner = on_one_cpu(&["sh", "-c", "while :; do :; done"]).start();
    for _ in 0..10 {
        WAYS[2].attach(&scratch, pid).stop().expect_success();
    }
    drop((spinner, subject.stdin()));
    subject.wait().expect_success();
}

#[test]
fn restarted_calls() {
    attach_twice("restarted_calls", |recorded| {
        assert_eq!(
            recorded.count(|event| matches!(event, Event::Socket(it) if it.call == SocketCall::Accept)),
            1
        );
    });
}

#[test]
fn leader_exits_first() {
    attach_twice("leader_exits_first", |recorded| {
        assert!(recorded.mark("survivor").thread.is_some());
        ends_well(recorded);
    });
}

#[test]
fn thread_churn() {
    let (scratch, program) = build("thread_churn", &[]);
    let (mut subject, pid) = start_quirk(&mut scratch.command(User::Ordinary, &program));
    for way in WAYS.into_iter().cycle().take(40) {
        let trace = way.attach(&scratch, pid);
        for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten() {
            let thread = format!("{pid}/task/{}", thread.file_name().display());
            // One that is being created or reaped is traced a moment later, or gone.
            wait_until("the thread is traced", || {
                status_field(&thread, "TracerPid").is_none_or(|it| it != "0")
            });
        }
        trace.stop().expect_success();
    }
    drop(subject.stdin());
    subject.wait().expect_success();
}

#[test]
fn vfork_waits() {
    let (scratch, program) = build("vfork_waits", &[]);
    for way in WAYS {
        let (mut subject, pid) = start_quirk(&mut scratch.command(way.user, &program));
        let (trace, mut input) = (way.attach(&scratch, pid), subject.stdin());
        input.write_all(b"x").unwrap();
        subject.wait_for("forked");
        trace.stop().expect_success();
        assert!(!is_traced(pid));
        drop(input);
        subject.wait().expect_success();
    }
}

#[test]
fn a_stopped_job_stays_stopped_through_attach_and_detach() {
    let (scratch, program) = build("heartbeat", &[]);
    let (mut subject, pid) = start_quirk(&mut scratch.command(User::Ordinary, &program));
    let is_stopped = || status_field(pid, "State").unwrap().starts_with(['T', 't']);
    let beats = || scratch.read("beats").len();
    for way in WAYS {
        let trace = way.attach(&scratch, pid);
        subject.signal(Signal::SIGSTOP);
        trace.stop().expect_success();
        wait_until("it is stopped and free", || is_stopped() && !is_traced(pid));
        let stopped_at = beats();
        let trace = way.attach(&scratch, pid);
        assert!(is_stopped() && beats() == stopped_at);
        subject.signal(Signal::SIGCONT);
        wait_until("it runs on", || beats() > stopped_at + 3);
        trace.stop().expect_success();
    }
    drop(subject.stdin());
    subject.wait().expect_success();
}

#[test]
fn a_second_tracer_is_told_of_the_first() {
    let (scratch, program) = build("seize_is_invisible", &[]);
    let (_subject, pid) = start_quirk(&mut scratch.command(User::Root, &program));
    let _first = WAYS[0].attach(&scratch, pid);
    let second =
        scratch.trace(User::Root).args(["-o", "second.trace", "-p", &pid.to_string()]).run().expect_code(2);
    assert!(second.stderr.contains("already traced by job-recorder"), "{second}");
    assert!(!scratch.join("second.trace").exists());
}

#[test]
fn non_dumpable() {
    let (scratch, program) = build("non_dumpable", &[]);
    let (_subject, pid) = start_quirk(&mut scratch.command(User::Ordinary, &program));
    let refused = scratch.trace(User::Ordinary).args(["-p", &pid.to_string()]).run().expect_code(2);
    assert!(refused.stderr.contains("non-dumpable"), "{refused}");

    // A program that may be run but not read is non-dumpable from its exec on.
    scratch.command(User::Root, "chmod").args(["711", &program]).run().expect_success();
    for way in WAYS.map(|way| way.as_user(User::Ordinary)) {
        way.trace(&scratch).args(["--", &program]).run().expect_success();
        let recorded = Recorded::open(scratch.join(RECORDING));
        assert!(recorded.has_gap(GapKind::Environment) && recorded.execs().count() > 0);
        assert!(recorded.execs().all(|exec| exec.environment.is_none()), "unreadable is not empty");
    }
}

#[test]
fn the_reader_of_our_output_can_be_traced() {
    let scratch = crate::support::Scratch::new();
    let script = "mkfifo pipe; cat pipe >run.trace & trace -q --for 0.3s -o pipe -p $! && wait";
    WAYS[0].command(&scratch, "sh").args(["-c", script]).run().expect_success();
    assert!(Recorded::open(scratch.join(RECORDING)).execs().any(|exec| exec.program.path.ends_with(b"/cat")));
}
