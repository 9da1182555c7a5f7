//! Each mistake gets one clear line, and neither the job nor an existing file is touched.

use std::fs;

use crate::support::{Launch, Run, Scratch, User, assert_mentions};

#[track_caller]
fn assert_refused(run: Run, code: i32, words: &[&str]) {
    let run = run.expect_code(code);
    assert!(run.stdout.is_empty() && run.stderr.lines().count() == 1, "{run}");
    assert!(run.stderr.starts_with("trace: "), "{run}");
    assert_mentions(&run.stderr, words);
}

#[track_caller]
fn assert_holds_only(scratch: &Scratch, expected: &[&str]) {
    let names: Vec<_> =
        fs::read_dir(scratch.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(names, expected);
}

/// Above the most that Linux allows, so it is never a process.
const NO_PID: &str = "4194305";

#[test]
fn a_missing_pid() {
    let scratch = Scratch::new();
    assert_refused(scratch.trace(User::Ordinary).args(["-p", NO_PID]).run(), 2, &[NO_PID]);
    assert_refused(scratch.trace(User::Ordinary).arg("-p").run(), 2, &["pgrep"]);
    assert_holds_only(&scratch, &[]);
}

#[test]
fn a_missing_pid_among_others_is_passed_over() {
    let scratch = Scratch::new();
    let job = scratch.command(User::Root, "sleep").arg("600").start();
    let tracer =
        scratch.trace(User::Root).args(["-o", "job.trace", "-p", NO_PID, &job.pid().to_string()]).attach();
    assert_mentions(&tracer.stop().expect_success().stderr, &[NO_PID]);
    assert_mentions(&scratch.ask(["tree", "job.trace"]).expect_success().stdout, &["sleep"]);
}

#[test]
fn a_refused_attach() {
    let scratch = Scratch::new();
    let mut job = scratch.command(User::Root, "sleep").arg("600").start();
    let pid = job.pid().to_string();
    assert_refused(scratch.trace(User::Ordinary).args(["-p", &pid]).run(), 2, &[&pid, "sudo"]);
    assert!(!job.has_ended());
    assert_holds_only(&scratch, &[]);
}

#[test]
fn a_command_that_cannot_run() {
    let scratch = Scratch::new();
    scratch.write("plain.txt", "");
    let record = |command| scratch.trace(User::Ordinary).args(["--", command]).run();
    assert_refused(record("no-such-command"), 127, &["no-such-command"]);
    assert_refused(record("./plain.txt"), 126, &["plain.txt"]);
    assert_holds_only(&scratch, &["plain.txt"]);
}

#[test]
fn an_unwritable_output_file() {
    let scratch = Scratch::new();
    fs::create_dir(scratch.join("roots")).unwrap();
    for file in ["roots/job.trace", "missing/job.trace"] {
        assert_refused(
            scratch.trace(User::Ordinary).args(["-o", file, "--", "touch", "ran"]).run(),
            125,
            &[file],
        );
    }
    assert_holds_only(&scratch, &["roots"]);
}

#[test]
fn an_existing_output_file() {
    let scratch = Scratch::new();
    scratch.write("job.trace", "precious");
    let job = scratch.command(User::Root, "sleep").arg("600").start();
    let record = |rest: &[&str]| scratch.trace(User::Root).args(["-o", "job.trace"]).args(rest).run();
    assert_refused(record(&["--", "touch", "ran"]), 125, &["job.trace", "--force"]);
    assert_refused(record(&["-p", &job.pid().to_string()]), 2, &["job.trace", "--force"]);
    assert_refused(record(&["--force", "-p", NO_PID]), 2, &[NO_PID]);
    assert_refused(record(&["--force", "--", "no-such-command"]), 127, &["no-such-command"]);
    assert_eq!(scratch.read("job.trace"), "precious");
    assert_holds_only(&scratch, &["job.trace"]);

    record(&["--force", "--", "true"]).expect_success();
    scratch.ask(["tree", "job.trace"]).expect_success();
}

#[test]
fn a_file_that_is_no_recording() {
    let scratch = Scratch::new();
    scratch.write("notes.txt", "Dear all,\nmy job fails.\n");
    scratch.write("empty.trace", "");
    scratch.write("other.zst", zstd::encode_all(&b"{\"some\": \"json\"}\n"[..], 1).unwrap());
    for file in ["notes.txt", "empty.trace", "other.zst", "missing.trace", "/bin/true"] {
        for command in [&["explain"][..], &["tree"], &["env"], &["why", "PATH"], &["show", "--process", "1"]]
        {
            assert_refused(scratch.ask(command.iter().chain([&file])), 2, &[file]);
        }
    }
}

#[test]
fn no_message_can_steer_the_terminal() {
    let scratch = Scratch::new();
    let name = "a\x1b[2J\nb";
    assert_refused(scratch.ask(["explain", name]), 2, &[r"a\u{1b}[2J\nb"]);
    scratch.write("log", "execve(\"/a\", [\"a\"], []) = 0\n");
    let run = scratch.ask(["export", "log", "--to", "dot", "-o", name]).expect_success();
    assert!(run.stderr.contains(r"a\u{1b}") && !run.stderr.contains('\x1b'), "{run}");
}

#[test]
fn a_time_that_no_clock_can_hold() {
    let run = Scratch::new().ask(["--for", "1e19", "--", "true"]).expect_code(2);
    assert_mentions(&run.stderr, &["more than ten years"]);
}

#[test]
fn no_recording_in_the_folder() {
    assert_refused(Scratch::new().ask(["explain"]), 2, &["recording"]);
}

#[test]
fn a_slip_on_the_command_line_gets_what_to_type() {
    let scratch = Scratch::new();
    scratch.script("job", "#!/bin/sh\ntouch ran\n");
    for (typed, code, tip) in [
        ("-q ./job -n 2", 2, "`trace -q -- ./job -n 2`"),
        ("bad.trace", 2, "`trace explain bad.trace`"),
        ("explian", 2, "`trace explain`"),
        ("why bad.trace PATH", 2, "no variable's name"),
        ("-- job", 127, "put ./ before it"),
        ("-- A=1 ./job", 127, "`env`"),
    ] {
        let run = scratch.trace(User::Ordinary).args(typed.split(' ')).run();
        assert_mentions(&run.expect_code(code).stderr, &[tip]);
    }
    assert_holds_only(&scratch, &["job"]);
}
