//! `trace bisect`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::sh;
use crate::support::{Launch, Scratch, User, assert_mentions, list, wait_until};

/// Records the script `app`, after each of two preparations.
fn pair(app: &str, good: &str, bad: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.script("app", format!("#!/bin/sh\n{app}\n"));
    sh(&scratch, &format!("({good} trace -q -o good -- ~/app); ({bad} trace -q -o bad -- ~/app)"));
    scratch
}

#[track_caller]
fn bisect(scratch: &Scratch, options: &str) -> Value {
    sh(scratch, &format!("trace bisect good bad --json {options}")).expect_success().json()
}

#[test]
fn two_culprits_among_120_variables() {
    let variables = |value: &str| (0..120).map(|number| format!("V{number}={value} ")).collect::<String>();
    let scratch = pair("echo >>runs; [ $V17$V93 != badbad ]", &variables("good"), &variables("bad"));
    let run = sh(&scratch, "rm runs; trace bisect good bad --process app --json").expect_success();
    let culprit = |name| json!({"kind": "variable", "name": name, "good": "good", "bad": "bad"});
    assert_eq!(run.json()["cause"], json!([culprit("V17"), culprit("V93")]));
    let runs = scratch.read("runs").len();
    assert!(runs <= 60 && run.json()["runs"] == runs && run.json()["differences"] == 120, "{run}");
    assert_mentions(&run.stderr, &["run 1: the good run passed", "run 2: the bad run failed"]);
}

#[test]
fn a_wrong_path_element() {
    let scratch = pair("true", "", "");
    scratch.script("old/tool", "#!/bin/sh\nexit 1\n");
    scratch.script("new/tool", "#!/bin/sh\n");
    let record = |name, folders| {
        sh(&scratch, &format!("PATH={folders}:$PATH trace -q --force -o {name} -- sh -c tool"))
    };
    record("good", "/a:new:/b:old").expect_success();
    record("bad", "/x:/a:old:/y:new:/z").expect_code(1);
    let cause = &bisect(&scratch, "")["cause"];
    assert!(
        list(cause).len() == 1 && cause[0]["kind"] == "path-element" && cause[0]["good"] == cause[0]["bad"],
        "{cause}"
    );

    record("good", "/a:new:/b").expect_success();
    assert_eq!(
        bisect(&scratch, "")["cause"],
        json!([{"kind": "path-element", "name": "PATH", "good": null, "bad": "old"}])
    );
}

#[test]
fn a_program_that_path_chose_is_put_down_to_the_element() {
    let scratch = Scratch::new();
    scratch.script("old/tool", "#!/bin/sh\nexit 1\n");
    scratch.script("new/tool", "#!/bin/sh\n");
    sh(&scratch, "PATH=new:$PATH trace -q -o good -- tool; PATH=/a:old:new:$PATH trace -q -o bad -- tool");
    let element = json!({"kind": "path-element", "name": "PATH", "good": null, "bad": "old"});
    assert_eq!(bisect(&scratch, "--process tool")["cause"], json!([element]));
}

#[test]
fn a_limit_that_breaks_mpiexec() {
    let scratch = Scratch::new();
    scratch.compile_with("mpicc.mpich", "rerun/size.c", &[]);
    let isolated = |command: &str| scratch.isolated(User::Ordinary, "sh").args(["-c", command]).run();
    isolated("A=1 trace -q -o good -- mpiexec.mpich -n 2 ./size").expect_success();
    let bad =
        isolated("B=2 trace -q -o bad -- sh -c 'umask 077; ulimit -n 12; exec mpiexec.mpich -n 2 ./size'");
    assert_ne!(bad.code, 0);
    let answer = isolated("trace bisect good bad --process mpiexec.mpich --json").expect_success().json();
    let [cause] = list(&answer["cause"]) else { panic!("{answer:#}") };
    assert_eq!([&cause["kind"], &cause["name"], &cause["bad"]], ["limit", "nofile", "12"]);
}

#[test]
fn an_argument_and_a_folder_together() {
    let scratch = pair("case $PWD$* in */sub*fast*) exit 1; esac", "", "");
    sh(
        &scratch,
        "trace -q --force -o good -- ~/app a b; mkdir sub; cd sub; trace -q --force -o ../bad -- ~/app a x fast b",
    );
    let answer = bisect(&scratch, "");
    assert_eq!(Vec::from_iter(list(&answer["cause"]).iter().map(|it| &it["name"])), ["cwd", "argv[3]"]);
}

#[test]
fn a_test_judges_what_the_status_does_not_show() {
    let scratch = pair("echo result $B", "A=1 B=1", "A=2 B=2");
    assert_mentions(&sh(&scratch, "trace bisect good bad").expect_code(2).stderr, &["the bad run passes"]);
    for test in ["grep -q \"result 1\"", "[ $B$TRACE_STATUS = 10 ]"] {
        assert_eq!(bisect(&scratch, &format!("--test '{test}'"))["cause"][0]["name"], "B");
    }
    let swapped = sh(&scratch, "trace bisect bad good --test 'grep -q \"result 1\"'").expect_code(2);
    assert_mentions(&swapped.stderr, &["the good run does not pass"]);
}

#[test]
fn a_flaky_failure_names_no_cause() {
    let scratch = pair("echo >>runs; [ $A = 1 ] || [ $(($(wc -l <runs) % 5)) = 0 ]", "A=1 B=1", "A=2 B=2");
    let run = sh(&scratch, "rm runs; trace bisect good bad").expect_code(2);
    assert_mentions(&run.stderr, &["flaky"]);
    assert_eq!(run.stdout, "");
}

/// Each run leaves a daemon that ignores SIGTERM, and a bad run hangs once `armed` exists.
const LEAVES_DAEMONS: &str = "[ -e armed ] || exit 0\ntrap '' TERM\nsetsid sleep 300 &\necho $! >>pids\n\
                              [ $B = 1 ] || { trap - TERM; echo $$ >>pids; touch hangs; exec sleep 300; }";

fn survivors(scratch: &Scratch) -> usize {
    scratch.read("pids").lines().filter(|pid| std::path::Path::new("/proc").join(pid).exists()).count()
}

#[test]
fn a_hang_is_a_failure_and_no_process_is_left() {
    let scratch = pair(LEAVES_DAEMONS, "A=1 B=1", "A=2 B=2");
    scratch.write("armed", "");
    // On a busy machine a good run may miss the shorter limits, and then no cause is named.
    let search = |limit| sh(&scratch, &format!("trace bisect good bad --json --timeout {limit}"));
    let found = [1, 4, 15].into_iter().map(search).find(|run| run.code == 0).expect("no limit suffices");
    assert_eq!(found.json()["cause"][0]["name"], "B");
    assert_eq!(survivors(&scratch), 0);
}

#[test]
fn no_process_is_left_when_bisect_is_ended() {
    let scratch = pair(LEAVES_DAEMONS, "B=1", "B=2");
    scratch.write("armed", "");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let _ = std::fs::remove_file(scratch.join("hangs"));
        let mut running =
            scratch.trace(User::Ordinary).args(["bisect", "good", "bad", "--timeout", "1h"]).start();
        wait_until("the bad run hangs", || scratch.join("hangs").exists());
        running.signal(signal);
        running.wait();
        assert!(signal == Signal::SIGKILL || survivors(&scratch) == 0);
        wait_until("all are gone", || survivors(&scratch) == 0);
    }
}
