//! One `trace`, outside the nodes, attached to the daemons of both.

use std::fs;

use crate::support::{Lab, Launch, Run, Running, Scratch, Tree, User, assert_healthy, assert_mentions};

fn attach(lab: &Lab, scratch: &Scratch, daemon: &str, file: &str) -> Running {
    let pids = ["node1", "node2"].map(|node| lab.outside_pid(node, daemon));
    scratch.trace(User::Root).args(["-o", file, "-p"]).args(pids).attach()
}

fn assert_only_the_bad_run_blames_the_site_file(scenario: &str, daemon: &str) {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    let record = |mode, code| -> Run {
        let tracer = attach(&lab, &scratch, daemon, mode);
        lab.scenario(scenario, mode).expect_code(code);
        tracer.stop().expect_success()
    };
    assert_mentions(&record("bad", 1).stderr, &["site.csh:2", "GMPI_SLAVE", "INTEL_LICENSE_FILE"]);
    record("good", 0);
    assert_healthy(&scratch.ask(["explain", "--json", "good"]).expect_success().json());
}

#[test]
fn slurmd_from_outside() {
    assert_only_the_bad_run_blames_the_site_file("task-shell-slurm", "slurmd");
}

#[test]
fn sge_execd_from_outside() {
    assert_only_the_bad_run_blames_the_site_file("login-shell-sge", "sge_execd");
}

/// Two users start the same job at once, each under a `trace` of their own. The word that `sleep`
/// gets tells whose job a rank belongs to.
fn assert_jobs_are_not_mixed(daemon: &str, launch: &str) {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    let tracer = attach(&lab, &scratch, daemon, "daemons.trace");
    let users = [("alice", "1.01"), ("carol", "1.02")];
    let jobs = users.map(|(user, word)| {
        let words = format!("-q --force -o job.trace -- {launch} sleep {word}");
        lab.on("node1", user, "trace").args(words.split(' ')).start()
    });
    for (job, (user, _)) in jobs.into_iter().zip(users) {
        job.wait().expect_success();
        fs::copy(lab.join(format!("home/{user}/job.trace")), scratch.join(format!("{user}.trace"))).unwrap();
    }
    tracer.stop().expect_success();

    let tree = Tree::new(scratch.json(["tree", "."]));
    let submitter = launch.split(' ').next().unwrap();
    for (_, word) in users {
        let ranks: Vec<_> = tree.ranks().into_iter().filter(|rank| rank.has_argument(word)).collect();
        assert_eq!(Vec::from_iter(ranks.iter().filter_map(|rank| rank.rank)), [0, 1, 2, 3], "{ranks:#?}");
        for rank in ranks {
            let path = tree.path(rank);
            let origin = path.iter().rfind(|process| process.programs().any(|name| name == submitter));
            assert!(origin.is_some_and(|origin| origin.has_argument(word)), "{path:#?}");
        }
    }
}

#[test]
fn two_slurm_jobs_at_once() {
    assert_jobs_are_not_mixed("slurmd", "srun -N2 --ntasks-per-node=2");
}

#[test]
fn two_grid_engine_jobs_at_once() {
    assert_jobs_are_not_mixed("sge_execd", "qsub -sync y -b y -j y -o /dev/null -pe mpi 4 mpiexec.mpich");
}

#[test]
fn two_ssh_launches_at_once() {
    assert_jobs_are_not_mixed("sshd", "mpiexec.mpich -hosts node1,node2 -n 4");
}
