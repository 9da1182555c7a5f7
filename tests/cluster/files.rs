//! Faults of programs and files that take a second host or a scheduler.

use serde_json::Value;

use crate::support::{Lab, Launch, Scratch, TRACE, assert_healthy, assert_mentions, problems};

/// The bad run has this cause first and once, and the good run has no finding.
#[track_caller]
fn check(scenario: &str, kind: &str, words: &[&str]) {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    lab.record(scenario, "good", &scratch.join("good"), &[TRACE]).expect_success();
    eprintln!("{}", lab.record(scenario, "bad", &scratch.join("bad"), &[TRACE]));
    drop(lab);
    assert_healthy(&scratch.json(["explain", "good"]));
    assert_only(&scratch.json(["explain", "bad"]), kind, words);
    scratch.ask(["explain", "--kind", kind]).expect_success();
}

#[track_caller]
pub fn assert_only(explanation: &Value, kind: &str, words: &[&str]) {
    let problems = problems(explanation);
    assert!(problems.len() == 1 && problems[0]["kind"] == kind, "{kind} is not alone in {explanation:#}");
    assert_mentions(&problems[0].to_string(), words);
}

#[test]
fn a_path_set_below_the_early_return() {
    check("skipped-set-up", "shell-set-up-skipped", &[".bashrc:2", "above line 1", "node2", "observed"]);
}

#[test]
fn another_program_on_one_host() {
    check("other-program", "ranks-differ", &["old/app", "new/app", "/etc/bash.bashrc:1"]);
}

#[test]
fn a_proxy_from_another_installation() {
    check("other-installation", "installations-differ", &["old-mpi/bin/orted", "bashrc:1", "--prefix /usr"]);
}

#[test]
fn a_working_directory_on_one_host() {
    check("local-directory", "directory-missing", &["/tmp/run", "node2"]);
}

#[test]
fn a_task_prologue_of_slurm() {
    check("prologue-slurm", "hook-failed", &["task prologue", "/tmp/scratch", "node2"]);
}

#[test]
fn a_prologue_of_grid_engine() {
    check("prologue-sge", "hook-failed", &["prologue exited 100", "licence server"]);
}

#[test]
fn an_output_file_in_a_missing_folder() {
    check("output-folder", "job-output-unwritable", &["alice/logs does not exist", "mkdir -p"]);
}

#[test]
fn the_words_of_a_host_that_was_not_recorded() {
    let lab = Lab::take();
    let script =
        "install /bin/true /tmp/local; cd $(mktemp -d -p ~); trace -q -o job.trace -- \"$@\" >out 2>&1
        trace explain --json job.trace; rm -r /tmp/local $PWD";
    for (command, words) in [
        ("ssh node2 solver", ["`solver`", "node2"]),
        ("mpiexec.mpich -hosts node1,node2 -n 2 /tmp/local", ["/tmp/local", "launcher's own host"]),
        ("srun -N 2 /tmp/local", ["/tmp/local", "node2"]),
    ] {
        let run = lab.on("node1", "alice", "sh").args(["-c", script, "sh"]).args(command.split(' ')).run();
        assert_only(&run.json(), "command-not-found", &words);
    }
    let with_carriage_return =
        script.replace("install /bin/true", r"printf '#!/bin/sh\r\n' | install /dev/stdin");
    let run = lab
        .on("node1", "alice", "sh")
        .args(["-c", &with_carriage_return, "sh", "srun", "-w", "node1", "/tmp/local"])
        .run();
    assert_only(&run.json(), "windows-line-ends", &["/tmp/local"]);
}
