//! Recordings that end by themselves, or run for days; and what `doctor` says.

use std::fs;
use std::io::Write;

use recording::{EndReason, Event, GapKind};

use crate::support::tracing::{RECORDING, Recorded, WAYS, is_traced, recorder_of, start_quirk};
use crate::support::{Launch, Scratch, User, assert_mentions, list, unpacked, wait_until};
use crate::{await_beats, scratch_with};

#[test]
fn a_recording_stops_at_its_time_or_size_limit() {
    let scratch = scratch_with("heartbeat");
    let (_daemon, pid) = start_quirk(&mut scratch.command(User::Root, "./heartbeat"));
    for (limit, reason) in
        [(["--for", "0.2"], EndReason::Stopped), (["--max-size", "50KB"], EndReason::Trouble)]
    {
        WAYS[0].trace(&scratch).args(limit).args(["-p", &pid.to_string()]).run().expect_success();
        assert!(!is_traced(pid));
        await_beats(&scratch);
        let recorded = Recorded::open(scratch.join(RECORDING));
        assert_eq!(recorded.events().last(), Some(&Event::End { reason }));
        assert_eq!(recorded.has_gap(GapKind::Cut), reason == EndReason::Trouble);
    }
    assert!((50_000..55_000).contains(&fs::metadata(scratch.join(RECORDING)).unwrap().len()));
}

#[test]
fn only_launches_that_fail_are_kept() {
    let scratch = Scratch::new();
    scratch
        .script("job", "#!/bin/sh\ngrep -q absent /dev/null\necho \"words-of-$SLURM_JOB_ID\" >&2\nexit $1\n");
    let script = "echo ready $$; while read -r id code; do SLURM_JOB_ID=$id ./job $code & done; wait";
    let (mut daemon, pid) = start_quirk(scratch.command(User::Root, "sh").args(["-c", script]));
    let mut trace =
        scratch.trace(User::Root).args(["--keep-failed", "-o", "kept", "-p", &pid.to_string()]).attach();
    let mut jobs = daemon.stdin();
    jobs.write_all(b"1 0\n2 3\n3 0\n").unwrap();
    trace.wait_for("wrote kept/job-2.trace");
    jobs.write_all(b"4 0\n5 1\n").unwrap();
    drop(jobs);
    trace.wait().expect_success();
    let mut kept: Vec<_> =
        fs::read_dir(scratch.join("kept")).unwrap().map(|it| it.unwrap().file_name()).collect();
    kept.sort();
    assert_eq!(kept, ["job-2.trace", "job-5.trace"]);
    let text = unpacked(scratch.join("kept/job-2.trace"));
    assert!(
        text.contains("words-of-2") && !text.contains("words-of-1") && !text.contains("words-of-3"),
        "{text}"
    );
}

#[test]
fn a_daemon_given_by_name_is_followed_across_a_restart() {
    let scratch = scratch_with("heartbeat");
    // In a pid namespace of its own, so that the name can mean no other process.
    let script = r#"mkfifo first second
        ./heartbeat <first & exec 3>first
        until [ -s beats ]; do sleep 0.05; done
        trace -qo run.trace --daemon heartbeat 2>notices 3>&- & trace=$!
        until grep -qs attached notices; do sleep 0.05; done
        exec 3>&-
        until grep -q ended notices; do sleep 0.05; done
        RUN=second ./heartbeat <second & exec 3>second
        until grep -q 'attached again' notices; do sleep 0.05; done
        kill $trace; wait $trace"#;
    let mut command = scratch.command(User::Root, "unshare");
    command.args(["--pid", "--kill-child", "--mount-proc", "bash", "-c", script]).run().expect_success();
    assert!(Recorded::open(scratch.join(RECORDING)).has_gap(GapKind::Restart));
    assert!(unpacked(scratch.join(RECORDING)).contains("RUN=second"));
}

#[test]
fn the_end_of_a_daemon_given_by_pid_is_reported() {
    let scratch = Scratch::new();
    let server = r#"$server = IO::Socket::INET->new(Listen => 1); $| = 1; print "ready $$\n"; <STDIN>"#;
    let (mut daemon, pid) =
        start_quirk(scratch.isolated(User::Root, "perl").args(["-MIO::Socket::INET", "-e", server]));
    let trace = WAYS[0].attach(&scratch, pid);
    drop(daemon.stdin());
    let run = trace.wait().expect_success();
    assert!(run.stderr.contains("--daemon perl"), "{run}");
}

#[test]
fn a_folder_that_root_cannot_write_is_found_before_attaching() {
    let scratch = scratch_with("heartbeat");
    let (_daemon, pid) = start_quirk(&mut scratch.command(User::Root, "./heartbeat"));
    for options in [&[][..], &["--keep-failed"]] {
        // Without this capability root is a stranger in the user's folder, as it is under root squash.
        let mut trace = scratch.command(User::Root, "setpriv");
        trace.args(["--bounding-set=-dac_override", "trace", "-p", &pid.to_string()]).args(options);
        let run = trace.run().expect_code(2);
        assert!(run.stderr.contains("root squash") && !run.stderr.contains("attached"), "{run}");
    }
}

#[test]
fn doctor_says_what_is_missed_and_leaves_no_mount() {
    let scratch = Scratch::new();
    let script = "cat /proc/self/mounts >before; trace doctor --json; cmp before /proc/self/mounts";
    let mut command = scratch.command(User::Root, "unshare");
    command.args([
        "--mount",
        "--propagation",
        "slave",
        "sh",
        "-c",
        &format!("mount --make-rshared /; {script}"),
    ]);
    assert!(command.run().expect_success().json()["trigger"].is_string());

    let locked_down =
        scratch.trace(User::Ordinary).env("TRACE_WITHOUT", "all").args(["doctor", "--json"]).run().json();
    assert_eq!(locked_down["trigger"], "step");
    let failed: Vec<_> = list(&locked_down["checks"]).iter().filter(|check| check["ok"] == false).collect();
    assert!(
        failed.len() == 5
            && failed.iter().all(|check| check["missed"].is_string() && check["fix"].is_string())
    );
}

#[test]
fn a_program_is_left_alone_once_its_window_has_closed() {
    let scratch = Scratch::new();
    let mut trace = WAYS[0].trace(&scratch).args(["--", "cat"]).stdin(std::process::Stdio::piped()).start();
    let has_closed = || {
        fs::metadata(scratch.join(RECORDING)).is_ok_and(|it| it.len() > 0)
            && Recorded::open(scratch.join(RECORDING)).has_gap(GapKind::Calls)
    };
    wait_until("the window closes", has_closed);
    drop(trace.stdin());
    trace.wait().expect_success();
}

#[test]
fn the_tracepoint_is_given_up_while_a_job_only_computes_and_nothing_is_missed() {
    let scratch = Scratch::new();
    let script = "sleep 600 & echo ready $$; read; echo resting >&2; ./missing; ls absent; kill $!";
    let (mut job, shell) = start_quirk(WAYS[0].trace(&scratch).args(["--", "bash", "-c", script]));
    let perf_events = || {
        let links = fs::read_dir(format!("/proc/{}/fd", recorder_of(shell))).unwrap().flatten();
        links
            .flat_map(|it| fs::read_link(it.path()))
            .filter(|it| it.ends_with("anon_inode:[perf_event]"))
            .count()
    };
    wait_until("only an idle breakpoint and the shell's two are left", || perf_events() == 3);
    drop(job.stdin());
    job.wait().expect_success();
    let recorded = Recorded::open(scratch.join(RECORDING));
    assert_mentions(&recorded.stderr(), &["resting", "./missing", "cannot access 'absent'"]);
    assert_eq!(recorded.stderr().matches("resting").count(), 1);
    assert_eq!(recorded.execs().filter(|exec| exec.error.is_some()).count(), 1);
}
