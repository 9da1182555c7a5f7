//! What looks like a fault and is not, each beside the fault itself.

use launchtrace_replay::findings::Severity::{self, Error, Note, Warning};
use launchtrace_replay::findings::{Finding, explain};
use recording::{Event, Exit, signal_number};

use crate::story::{Story, graph};

fn first(story: &Story) -> Finding {
    explain(&graph(&[story])).findings.remove(0)
}

fn verdict(story: &Story) -> (&'static str, Severity) {
    let finding = first(story);
    (finding.kind, finding.severity)
}

fn program(command: &str) -> Story {
    let mut story = Story::on("a");
    story.run(0, 1, command, "PATH=/bin");
    story
}

/// A script, 1, runs a launcher, 2, whose ranks are 10 and 11.
fn job(given: &str, exported: &str) -> Story {
    let mut story = Story::on("a");
    story.run(0, 1, "sh|job", given).run(1, 2, "mpiexec", exported).run(2, 3, "hydra_pmi_proxy", exported);
    for rank in 0..2 {
        story.run(3, 10 + rank, "app", &format!("{exported}|PMI_RANK={rank}"));
    }
    story
}

fn end(story: &mut Story, code: i32) -> &mut Story {
    story.exit(10, code).exit(11, code).exit(3, 0).exit(2, code)
}

#[test]
fn a_command_that_set_x_repeats_is_no_complaint() {
    let words = "cannot connect to /run/munge/munge.socket.2: No such file or directory";
    assert_eq!(verdict(program("sh|job").says(1, words).exit(1, 1)), ("service-down", Error));
    let repeated = format!("+ grep '{words}' log");
    assert_eq!(verdict(program("sh|job").says(1, &repeated).exit(1, 1)), ("launch-failed", Error));
}

#[test]
fn a_missing_input_is_not_told_as_something_else_for_its_name() {
    for path in ["/tmp/temperature.dat", "mesh.sol"] {
        let words = format!("cannot open {path}: No such file or directory");
        let mut story = program("app");
        assert_eq!(
            verdict(story.misses(1, path).says(1, &words).exit(1, 1)),
            ("file-missing", Error),
            "{path}"
        );
    }
    let words = "cannot create temporary file /tmp/x: No such file or directory";
    assert_eq!(verdict(program("app").says(1, words).exit(1, 1)), ("temporary-directory-unusable", Error));
}

#[test]
fn what_a_crash_handler_misses_is_no_evidence() {
    let number = signal_number("SIGFPE").unwrap();
    let mut story = program("app");
    story.misses(1, "before").event(1, Event::Signal { number, sender: None }).misses(1, "after");
    let evidence = first(story.event(1, Event::Exit(Exit::Signal(number)))).evidence.concat();
    assert!(evidence.contains("open before") && !evidence.contains("open after"), "{evidence}");
}

#[test]
fn one_gpu_for_all_is_a_problem_only_if_others_idle_or_a_rank_complains() {
    let one = "CUDA_VISIBLE_DEVICES=0";
    assert_eq!(verdict(end(&mut job("", one), 0)), ("gpu-shared", Note));
    assert_eq!(verdict(end(&mut job("CUDA_VISIBLE_DEVICES=0,1", one), 0)), ("gpu-shared", Warning));
    assert_eq!(verdict(end(job("", one).says(10, "CUDA error: out of memory"), 1)), ("gpu-shared", Warning));
    assert_eq!(verdict(end(job("", one).says(10, "the mesh is empty"), 1)), ("launch-failed", Error));
}

#[test]
fn a_split_argument_is_a_problem_only_if_the_command_fails_or_is_a_shell() {
    assert_eq!(verdict(program("ssh|b|ls|x y").exit(1, 0)), ("argument-split", Note));
    assert_eq!(verdict(program("ssh|b|ls|x y").exit(1, 2)), ("argument-split", Warning));
    assert_eq!(verdict(program("ssh|b|bash|-c|ls x").exit(1, 0)), ("argument-split", Warning));
}

#[test]
fn refused_copies_that_the_ranks_got_over_do_not_explain_a_later_failure() {
    let flooded = || {
        let mut story = job("", "");
        (0..3).for_each(|_| _ = story.says(10, "[a:10] Read -1, expected 4096, errno = 1"));
        story
    };
    assert_eq!(verdict(end(&mut flooded(), 1).exit(1, 1)), ("memory-copy-denied", Error));
    assert_eq!(verdict(end(&mut flooded(), 0).exit(1, 1)), ("launch-failed", Error));
}
