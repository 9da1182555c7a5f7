//! Every scenario of `fixtures/scenarios`, recorded on real daemons in every way.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::files::assert_only;
use crate::support::{
    Lab, Launch, Run, Scratch, TRACE, TRIGGERS, Tree, assert_blamed, assert_healthy, assert_mentions,
    first_problem, list, problems,
};

struct Scenario {
    name: &'static str,
    submitter: &'static str,
    /// How many ranks the good run has on node1 and on node2.
    placement: [usize; 2],
    /// The exit codes that the bad run has when nothing traces it.
    bad_codes: &'static [i32],
}

/// The folders `good`, `log` (good, by strace), and one for the bad run under each trigger.
struct Recorded {
    scratch: Scratch,
    /// The bad runs, with what the tracers said as they ended.
    bad_runs: Vec<Run>,
}

impl Scenario {
    /// Makes the checks that hold for every scenario.
    fn record(&self) -> Recorded {
        let (lab, scratch) = (Lab::take(), Scratch::new());
        let record =
            |mode, folder, tracer: &[&str]| lab.record(self.name, mode, &scratch.join(folder), tracer);
        record("good", "good", &[TRACE]).expect_success();
        record("good", "log", &["strace"]).expect_success();
        let bad_runs = TRIGGERS.map(|trigger| record("bad", trigger, &[TRACE, "--trigger", trigger]));
        drop(lab);

        for healthy in ["good", "log"] {
            let explanation = scratch.json(["explain", healthy]);
            assert!(problems(&explanation).is_empty(), "{healthy} is healthy, yet: {explanation:#}");
            self.assert_ranks_lead_back(&Tree::new(scratch.json(["tree", healthy])), healthy);
        }
        for run in &bad_runs {
            assert!(self.bad_codes.contains(&run.code), "{run}");
        }
        let [stepped, others @ ..] = TRIGGERS.map(|trigger| (trigger, answers(&scratch, trigger)));
        for (trigger, answers) in others {
            let differences: Vec<_> = answers.symmetric_difference(&stepped.1).collect();
            assert!(differences.is_empty(), "{trigger} and {} differ in {differences:#?}", stepped.0);
        }
        Recorded { scratch, bad_runs: bad_runs.into() }
    }

    fn assert_ranks_lead_back(&self, tree: &Tree, folder: &str) {
        let ranks = tree.ranks();
        let numbers: Vec<_> = ranks.iter().filter_map(|rank| rank.rank).collect();
        let count = self.placement.iter().sum::<usize>() as u32;
        assert_eq!(numbers, Vec::from_iter(0..count), "the ranks in {folder}");
        let on = |host| ranks.iter().filter(|rank| rank.host.as_deref() == Some(host)).count();
        assert_eq!(["node1", "node2"].map(on), self.placement, "the hosts in {folder}: {ranks:#?}");
        for rank in ranks {
            let programs = tree.programs_to(rank);
            assert!(
                programs.contains(&self.submitter),
                "in {folder}, rank {:?} comes from {programs:?}",
                rank.rank
            );
        }
    }
}

/// What must not depend on the trigger: each rank's path, who changed which variable, and the cause.
fn answers(scratch: &Scratch, folder: &str) -> BTreeSet<String> {
    let tree = Tree::new(scratch.json(["tree", folder]));
    let (changes, explanation) = (scratch.json(["env", folder]), scratch.json(["explain", folder]));
    let without_job_number = |text: String| text.replace(|character: char| character.is_ascii_digit(), "");
    let paths = tree.ranks().into_iter().map(|rank| {
        format!(
            "{:?} on {:?}: {}",
            rank.rank,
            rank.host,
            without_job_number(tree.programs_to(rank).join(" "))
        )
    });
    // What bash changes and hands to no program shows only where bash is watched.
    let stays_in_bash = |change: &Value| {
        let process = tree.processes.iter().find(|process| process.id == change["process"]);
        change["next"] == change["process"] && process.and_then(|it| it.programs().last()) == Some("bash")
    };
    let changes = list(&changes["changes"]).iter().filter(|change| !stays_in_bash(change)).map(|change| {
        let [name, action, file, line] = ["name", "action", "file", "line"].map(|field| &change[field]);
        format!("{name} {action} at {}:{line}", without_job_number(file.to_string()))
    });
    let causes = problems(&explanation).into_iter().map(|it| format!("{} {}", it["severity"], it["kind"]));
    paths.chain(changes).chain(causes).collect()
}

impl Recorded {
    fn for_each_trigger(&self, command: &[&str], check: impl Fn(&Value)) {
        for trigger in TRIGGERS {
            check(&self.scratch.json(command.iter().chain([&trigger])));
        }
    }

    fn assert_cause(&self, words: &[&str]) {
        self.for_each_trigger(&["explain"], |answer| assert_mentions(&first_problem(answer), words));
    }

    fn assert_site_file_is_named(&self) {
        let words = ["site.csh:2", "GMPI_SLAVE"];
        self.for_each_trigger(&["explain"], |answer| assert_mentions(&first_problem(answer), &words));
        self.for_each_trigger(&["env"], |answer| {
            assert_blamed(answer, "GMPI_SLAVE", "removed", "/site.csh", 2);
            assert_blamed(answer, "INTEL_LICENSE_FILE", "removed", "/site.csh", 2);
            assert_blamed(answer, "LD_LIBRARY_PATH", "changed", "/site.csh", 3);
        });
        for run in &self.bad_runs {
            assert_mentions(&run.stderr, &words);
        }
    }
}

fn over_ssh(name: &'static str, submitter: &'static str, bad_codes: &'static [i32]) -> Scenario {
    Scenario { name, submitter, placement: [2, 2], bad_codes }
}

#[test]
fn task_shell_slurm() {
    Scenario { name: "task-shell-slurm", submitter: "sbatch", placement: [1, 1], bad_codes: &[1] }
        .record()
        .assert_site_file_is_named();
}

#[test]
fn login_shell_sge() {
    Scenario { name: "login-shell-sge", submitter: "qsub", placement: [4, 2], bad_codes: &[1] }
        .record()
        .assert_site_file_is_named();
}

#[test]
fn uneven_placement() {
    let scenario =
        Scenario { name: "uneven-placement", submitter: "qsub", placement: [4, 2], bad_codes: &[0] };
    let recorded = scenario.record();
    let one_host = recorded.scratch.json(["explain", "tracepoint/node1.trace"]);
    assert_mentions(&first_problem(&one_host), &["node1 got 3 ranks on 4 granted slots", "HYDRA_HOST_FILE"]);
    assert_healthy(&recorded.scratch.json(["explain", "good/node1.trace"]));
    recorded.for_each_trigger(&["explain"], |answer| {
        let words = ["granted 4+2, placed 3+3", "HYDRA_HOST_FILE", "/etc/profile.d/mpich.sh:1"];
        assert_mentions(&first_problem(answer), &words);
    });
}

#[test]
fn host_outside_grant() {
    let scenario =
        Scenario { name: "host-outside-grant", submitter: "qsub", placement: [4, 0], bad_codes: &[137] };
    let recorded = scenario.record();
    recorded.assert_cause(&[
        "host-outside-grant",
        "asked for node2",
        "leave HYDRA_HOST_FILE out",
        "/etc/profile.d/mpich.sh:1",
    ]);
    recorded.for_each_trigger(&["why", "HYDRA_HOST_FILE"], |answer| {
        assert_blamed(answer, "HYDRA_HOST_FILE", "set", "/etc/profile.d/mpich.sh", 1);
    });

    let (lab, fixed) = (Lab::take(), recorded.scratch.join("fixed"));
    let mut again = lab.script("tests/lab/record");
    again.env("LAB_FIX", "unset HYDRA_HOST_FILE; ").args([scenario.name, "bad"]).arg(fixed).arg(TRACE);
    assert_mentions(&again.run().expect_success().stdout, &["rank 3 of 4 on node1"]);
    assert_healthy(&recorded.scratch.json(["explain", "fixed"]));
}

#[test]
fn other_library() {
    let recorded = over_ssh("other-library", "mpiexec.mpich", &[0]).record();
    recorded.for_each_trigger(&["explain"], |answer| {
        assert_only(answer, "ranks-differ", &["v2/libsolve.so", "/etc/environment:1"]);
    });
    recorded.for_each_trigger(&["env"], |answer| {
        assert_blamed(answer, "LD_LIBRARY_PATH", "set", "/etc/environment", 1);
    });
}

#[test]
fn rank_crashes() {
    over_ssh("rank-crashes", "mpiexec.mpich", &[11, 15, 139, 255]).record().for_each_trigger(
        &["explain"],
        |answer| {
            assert_only(
                answer,
                "file-missing",
                &["rank 1", "/tmp/input.dat", "node2", "SIGSEGV", "afterwards: "],
            );
        },
    );
}

#[test]
fn unknown_host_name() {
    over_ssh("unknown-host-name", "mpiexec.mpich", &[137]).record().assert_cause(&[
        "name-unresolved",
        "on node2",
        "node1-ib",
        "never called back",
    ]);
}

#[test]
fn launch_agent_missing() {
    over_ssh("launch-agent-missing", "mpirun.openmpi", &[127]).record().for_each_trigger(
        &["explain"],
        |answer| {
            assert_only(answer, "command-not-found", &["`wrapper`", "node2", "ompi/bin", "--launch-agent"]);
        },
    );
}

#[test]
fn mca_typo() {
    over_ssh("mca-typo", "mpirun.openmpi", &[0])
        .record()
        .assert_cause(&["setting-ignored", "write orte_launch_agent for orte_launch_agnet"]);
}

#[test]
fn slow_dns_mpich() {
    Scenario { name: "slow-dns-mpich", submitter: "mpirun.mpich", placement: [4, 0], bad_codes: &[0] }
        .record()
        .assert_cause(&["slow-name-lookup", "192.0.2.53", "may not read /etc/hosts"]);
}

#[test]
fn slow_dns_openmpi() {
    Scenario { name: "slow-dns-openmpi", submitter: "mpirun.openmpi", placement: [4, 0], bad_codes: &[0] }
        .record()
        .assert_cause(&["slow-name-lookup", "node1.cluster.test", "/etc/hosts lacks"]);
}

#[test]
fn srun_without_pmi2() {
    Scenario { name: "srun-without-pmi2", submitter: "sbatch", placement: [2, 2], bad_codes: &[0] }
        .record()
        .assert_cause(&["launcher-mismatch", "ranks 0-3", "--mpi=pmi2"]);
}

#[test]
fn srun_without_pmix() {
    Scenario { name: "srun-without-pmix", submitter: "srun", placement: [2, 2], bad_codes: &[1] }
        .record()
        .assert_cause(&["launcher-mismatch", "ranks 0-3", "--mpi=pmix"]);
}
