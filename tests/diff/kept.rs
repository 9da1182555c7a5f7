//! The recordings and logs in `fixtures`.

use crate::assert_first;
use crate::support::{Run, ask_in, assert_mentions, fixture, list};

const CAUSES: &[(&str, &str, &[&str])] = &[
    ("host-outside-grant", "file", &["/etc/profile.d/mpich.sh", "HYDRA_HOST_FILE"]),
    ("intel-mpi", "file", &["/etc/site.sh", "line 2", "SOLVER_LICENSE"]),
    ("launch-agent-missing", "command", &["did not find `wrapper`"]),
    ("login-shell-sge", "file", &["site.csh", "GMPI_SLAVE"]),
    ("mca-typo", "arguments", &["orte_launch_agnet"]),
    ("mpich5", "file", &["/etc/site.sh", "SOLVER_LICENSE"]),
    ("openmpi5", "file", &["/etc/site.sh", "SOLVER_LICENSE"]),
    ("openpbs", "file", &["site.csh", "line 3", "GMPI_ID"]),
    ("other-library", "file", &["/etc/environment", "LD_LIBRARY_PATH"]),
    ("rank-crashes", "open", &["/tmp/input.dat", "SIGSEGV"]),
    ("srun-without-pmi2", "arguments", &["--mpi=none"]),
    ("srun-without-pmix", "arguments", &["--mpi=none"]),
    ("task-shell-slurm", "file", &["site.csh", "rank 1 on node2"]),
    ("torchrun", "file", &["/etc/site.sh", "SOLVER_LICENSE"]),
    ("uneven-placement", "file", &["/etc/profile.d/mpich.sh", "HYDRA_HOST_FILE"]),
];

fn diff(arguments: &str) -> Run {
    ask_in(fixture("recordings"), &format!("diff {arguments}"))
}

#[test]
fn the_planted_cause_is_the_only_difference_and_fits_a_screen() {
    for (name, kind, words) in CAUSES {
        assert_first(diff(&format!("--json {name}.good {name}.bad")), kind, words);
        let text = diff(&format!("{name}.good {name}.bad")).stdout;
        // That scenario's bad job has a shorter time limit as well.
        let is_alone = !text.contains("also: ") || *name == "host-outside-grant";
        assert!(text.lines().count() <= 25 && is_alone, "{text}");
        diff(&format!("{name}.bad {name}.bad")).expect_success();
    }
}

#[test]
fn a_look_up_that_went_wrong_is_named_first() {
    for (name, asked) in [
        ("slow-dns-mpich", "192.0.2.53"),
        ("slow-dns-openmpi", "192.0.2.53"),
        ("unknown-host-name", "node1-ib"),
    ] {
        let answer = diff(&format!("--json {name}.good {name}.bad")).expect_code(1).json();
        assert_mentions(&answer["differences"][0].to_string(), &[asked]);
    }
}

#[test]
fn logs_give_the_line_even_across_other_hosts() {
    for bad in ["pbs-bad.strace.zst", "pbs-two-nodes"] {
        let run = diff(&format!("--json ../logs/pbs-good.strace.zst ../logs/{bad}"));
        assert_first(run, "file", &["/etc/profile.d/site.csh", "line 8", "GMPI_ID, GMPI_SLAVE"]);
    }
}

#[test]
fn two_hosts_or_ranks_of_one_launch() {
    for parts in ["--good-host node1 --bad-host node2", "--good-rank 0 --bad-rank 1"] {
        assert_first(diff(&format!("--json task-shell-slurm.bad {parts}")), "file", &["site.csh"]);
        assert_first(diff(&format!("--json other-library.bad {parts}")), "variable", &["/etc/environment:1"]);
        for healthy in ["task-shell-slurm", "other-library", "srun-without-pmix", "uneven-placement"] {
            diff(&format!("{healthy}.good {parts}")).expect_success();
        }
    }
}

#[test]
fn a_host_recorded_on_one_side_only_is_not_comparable() {
    for name in ["other-library", "srun-without-pmi2", "uneven-placement"] {
        let (both, one) = (format!("{name}.good"), format!("{name}.good/node1.trace"));
        for (good, bad) in [(&both, &one), (&one, &both)] {
            diff(&format!("{good} {bad}")).expect_success();
        }
    }
    let answer = diff("--json other-library.good other-library.good/node1.trace").json();
    assert!(!list(&answer["not_comparable"]).is_empty());
}

#[test]
fn trouble_is_explained() {
    assert_mentions(&diff("mca-typo.good").expect_code(2).stderr, &["--good-rank"]);
    assert_mentions(&diff("mca-typo.good absent").expect_code(2).stderr, &["absent"]);
    assert_mentions(&diff("mca-typo.good --good-host node1 --bad-host x").expect_code(2).stderr, &["node2"]);
}
