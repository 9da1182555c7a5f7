//! Every command's answer on the recordings in `fixtures/recordings`. After a deliberate change,
//! run `tests/refresh-snapshots`. These tests need no root.

mod support;

use std::fs;

use serde_json::Value;
use support::{Run, Tree, ask_in, assert_blamed, assert_mentions, first_problem, fixture, problems};

/// `NAME.good` and `NAME.bad`.
fn names() -> Vec<String> {
    let entries = fs::read_dir(fixture("recordings")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    assert!(!names.is_empty());
    names
}

fn ask(command: &str, name: &str) -> Run {
    ask_in(fixture("recordings"), &format!("{command} {name}"))
}

fn json(command: &str, name: &str) -> Value {
    ask(&format!("{command} --json"), name).json()
}

fn transcript(commands: &[&str], name: &str) -> String {
    let answer = |command: &&str| {
        let Run { stdout, stderr, code, .. } = ask(command, name);
        format!("$ trace {command} {name}\n{stdout}{stderr}[exit {code}]\n\n")
    };
    commands.iter().map(answer).collect()
}

#[test]
fn text() {
    for name in names() {
        let all = ["explain", "tree", "env", "why PATH", "sockets"];
        let commands = if name.ends_with(".good") { &all[..2] } else { &all };
        insta::assert_snapshot!(name.as_str(), transcript(commands, &name), &name);
    }
}

/// One launch in full; of the others, the length and a checksum of all, and the last exits.
#[test]
fn playback() {
    let brief = |name: &String| {
        let text = ask("replay --all", name).expect_success().stdout;
        let sum = text.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(16_777_619) ^ u32::from(byte));
        let last: Vec<&str> = text.lines().filter(|line| line.contains("  exit  ")).collect();
        let last = last[last.len().saturating_sub(3)..].join("\n");
        format!("{name}: {} lines, checksum {sum:08x}\n{last}\n", text.lines().count())
    };
    insta::assert_snapshot!("playback", names().iter().map(brief).collect::<String>());
    let commands = ["replay", "replay --at 0.7", "replay --process rank:1"];
    insta::assert_snapshot!("playback-in-full", transcript(&commands, "task-shell-slurm.bad"));
}

#[test]
fn one_process() {
    let commands = ["show --process rank:0", "show --process rank:5", "show --process showenv"];
    insta::assert_snapshot!(transcript(&commands, "login-shell-sge.bad"));
}

/// One small launch is enough to show a change in the shape of the JSON.
#[test]
fn json_shapes() {
    let commands = ["explain", "tree", "why GMPI_*", "sockets", "show --process rank:1"];
    let commands = commands.map(|command| format!("{command} --json"));
    insta::assert_snapshot!(transcript(&commands.each_ref().map(String::as_str), "task-shell-slurm.bad"));
}

// What follows must hold whatever the snapshots say.

#[test]
fn good_runs_have_no_problem() {
    for name in names().iter().filter(|name| name.ends_with(".good")) {
        let explanation = json("explain", name);
        assert!(problems(&explanation).is_empty(), "{name}: {explanation:#}");
    }
}

#[test]
fn real_openpbs() {
    let words = ["GMPI_ID", "site.csh:3"];
    assert_mentions(&first_problem(&json("explain", "openpbs.bad")), &words);
    assert_blamed(&json("why GMPI_SLAVE", "openpbs.bad"), "GMPI_SLAVE", "removed", "/site.csh", 3);

    let tree = Tree::new(json("tree", "openpbs.good"));
    for (program, client) in [("hello", "mpiexec"), ("true", "pbsdsh"), ("hostname", "pbs_tmrsh")] {
        let mut tasks = tree.processes.iter().filter(|task| task.host.as_deref() == Some("node2"));
        let task = tasks.find(|task| task.programs().any(|name| name == program)).unwrap();
        let programs = tree.programs_to(task);
        assert!(programs.contains(&"qsub") && programs.contains(&client), "{programs:?}");
    }
}

#[test]
fn current_launchers() {
    for (name, launcher, count) in [
        ("mpich5", "mpiexec", 4),
        ("openmpi5", "mpiexec", 4),
        ("intel-mpi", "mpiexec", 4),
        ("torchrun", "torchrun", 2),
    ] {
        let tree = Tree::new(json("tree", &format!("{name}.good")));
        let ranks = tree.ranks();
        assert_eq!(
            Vec::from_iter(ranks.iter().filter_map(|rank| rank.rank)),
            Vec::from_iter(0..count),
            "{name}"
        );
        for rank in ranks {
            assert!(tree.programs_to(rank).contains(&launcher), "{name}: {:?}", tree.programs_to(rank));
        }
        let explanation = json("explain", &format!("{name}.bad"));
        assert_mentions(&first_problem(&explanation), &["SOLVER_LICENSE", "/etc/site.sh:2"]);
    }
}
