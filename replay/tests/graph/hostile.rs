//! Recordings that no recorder would write, and ones far deeper or wider than any launch.

use proptest::prelude::*;
use recording::{Action, Event, ProcessId, SocketCall};

use crate::story::{Story, answer_everything, graph};

/// Far past what a stack holds, or what a quadratic pass could finish. `LONG_CHAIN` overrides it.
fn length() -> i32 {
    std::env::var("LONG_CHAIN").map_or(10_000, |length| length.parse().unwrap())
}

#[test]
fn a_long_chain_of_execs() {
    let mut story = Story::on("a");
    for step in 0..length() {
        story.exec(1, "sh|job", [&*format!("V{step}=1"), &format!("PMI_RANK={step}")].into_iter().collect());
    }
    answer_everything(&graph(&[story.exit(1, 1)]));
}

#[test]
fn a_long_chain_of_forks_with_a_failure_at_each() {
    let mut story = Story::on("a");
    story.run(0, 1, "sh|job", "A=1");
    for pid in 2..length() {
        story.act(pid, Action::Spawn { creator: Some(pid - 1), inner_pid: None, existing: false });
        story.run(pid, -pid, "app", &format!("B={pid}")).exit(-pid, 1);
    }
    answer_everything(&graph(&[story.exit(1, 1)]));
}

#[test]
fn many_alike_hops() {
    let mut story = Story::on("a");
    story.run(0, 1, "sshd", "").run(0, 2, "mpiexec", "A=1");
    (3..length()).for_each(|pid| _ = story.run(2, pid, "ssh|b|app", "A=1"));
    (3..length()).for_each(|pid| {
        _ = story.run(1, -pid, "sh|-c|app", &format!("SSH_CONNECTION=1|PMI_RANK={pid}")).exit(-pid, pid)
    });
    answer_everything(&graph(&[&story]));
}

#[test]
fn many_launches_in_one_script() {
    let mut story = Story::on("a");
    story.run(0, 1, "sh|job", "");
    for pid in 2..length() {
        story.run(1, pid, "mpiexec", "").run(pid, -pid, "app", "PMI_RANK=0").exit(-pid, 0).exit(pid, 0);
    }
    answer_everything(&graph(&[&story]));
}

fn stories() -> impl Strategy<Value = Story> {
    const COMMANDS: [&str; 9] = [
        "sshd",
        "ssh|b|x",
        "sh|-c|x",
        "x",
        "mpiexec",
        "slurmstepd",
        "srun|x",
        "hydra_pmi_proxy|--control-port|a:1",
        "",
    ];
    const VARIABLES: [&str; 5] = [
        "",
        "A=1|PATH=a:b",
        "SSH_CONNECTION=1|PATH=b",
        "PMI_RANK=0|A=2",
        "SLURM_JOB_ID=1|SLURM_SRUN_COMM_PORT=1",
    ];
    let step = (0..6, 0..6, 1..6, 0..COMMANDS.len(), 0..VARIABLES.len());
    let damage = prop::collection::vec((any::<prop::sample::Index>(), 0..8_u64), 0..4);
    (prop::collection::vec(step, 1..25), damage).prop_map(|(steps, damage)| {
        let mut story = Story::on("a");
        for (kind, other, pid, command, variables) in steps {
            match kind {
                0 | 1 => story.run(other, pid, COMMANDS[command], VARIABLES[variables]),
                2 => story.exec(pid, COMMANDS[command], VARIABLES[variables].split('|').collect()),
                3 => story.exit(pid, other % 2),
                4 => story.asks(pid, "A"),
                _ => story.socket(
                    pid,
                    [SocketCall::Listen, SocketCall::Connect][command % 2],
                    "10.0.0.1:1",
                    "10.0.0.1:1",
                ),
            };
        }
        for (index, id) in damage {
            let record = index.get_mut(&mut story.records);
            match &mut record.event {
                Event::Spawn(spawn) => spawn.creator = Some(ProcessId(id)),
                Event::Environment { id: defined, .. } => defined.0 = id,
                _ => record.process = Some(ProcessId(id)),
            }
        }
        story
    })
}

impl std::fmt::Debug for Story {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.records.fmt(formatter)
    }
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 2000, ..crate::seeded() })]

    #[test]
    fn any_recordings_give_a_forest_and_answers(first in stories(), second in stories()) {
        answer_everything(&graph(&[&first, &second]));
    }
}
