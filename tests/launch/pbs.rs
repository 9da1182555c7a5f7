//! PBS's task manager hop, live, on the STAND-IN daemon and client of `fixtures/pbs`. Recordings of
//! the real OpenPBS are tested with the other committed recordings.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::support::{
    Launch, Scratch, TRIGGERS, Tree, User, assert_blamed, assert_healthy, assert_mentions, first_problem,
    unpacked, wait_until,
};

/// The part that the stand-in's job cookies have in common.
const COOKIE: &str = "5D1C09E47B3A86F2C40E97A1B6D8";

fn prepare() -> Scratch {
    let scratch = Scratch::new();
    for (source, name) in [("pbs/stand_in_mom.c", "pbs_mom"), ("pbs/stand_in_mpiexec.c", "mpiexec")] {
        fs::rename(scratch.compile(source, &[]), scratch.join(name)).unwrap();
    }
    scratch.compile("programs/needs.c", &["-DNAME=GMPI_ID"]);
    scratch.write("task.csh", "source site.csh\nexec ./needs\n");
    scratch.write("site.csh", "setenv SITE lab\n");
    scratch
}

/// Starts the jobs at once while `trace` is attached to the daemon, and gives their exit codes.
fn record(scratch: &Scratch, trigger: &str, jobs: &[&str]) -> Vec<String> {
    let mut daemon = scratch.isolated(User::Root, "./pbs_mom").stdin(Stdio::piped()).start();
    daemon.wait_for("ready");
    let mut trace = scratch.trace(User::Root);
    let tracer = trace
        .args(["--trigger", trigger, "--force", "-o", "mom.trace", "-p", &daemon.pid().to_string()])
        .attach();
    for job in jobs {
        let _ = fs::remove_file(scratch.join(format!("{job}.code")));
        scratch
            .script(job, format!("#!/bin/bash\n./mpiexec 2 /bin/tcsh task.csh {job}\necho $? >{job}.code\n"));
    }
    let mut requests = daemon.stdin();
    writeln!(requests, "{}", jobs.join("\n")).unwrap();
    let code = |job: &&str| fs::read_to_string(scratch.join(format!("{job}.code"))).unwrap_or_default();
    wait_until("the jobs end", || jobs.iter().all(|job| !code(job).is_empty()));
    drop(requests);
    daemon.wait().expect_success();
    tracer.wait().expect_success();
    jobs.iter().map(code).collect()
}

#[test]
fn a_task_shell_drops_what_mpiexec_sent() {
    let scratch = prepare();
    scratch.write("site.csh", "setenv SITE lab\nunsetenv GMPI_*\n");
    for trigger in TRIGGERS {
        assert_eq!(record(&scratch, trigger, &["job"]), ["1\n"]);
        assert_mentions(&first_problem(&scratch.json(["explain", "mom.trace"])), &["GMPI_ID", "site.csh:2"]);
        assert_blamed(&scratch.json(["why", "GMPI_ID", "mom.trace"]), "GMPI_ID", "removed", "/site.csh", 2);
        assert!(!unpacked(scratch.join("mom.trace")).contains(COOKIE), "{trigger} leaks the job's cookie");
    }
}

#[test]
fn each_task_of_two_healthy_jobs_leads_to_its_own_mpiexec() {
    let scratch = prepare();
    let jobs = ["first", "second"];
    for trigger in TRIGGERS {
        assert_eq!(record(&scratch, trigger, &jobs), ["0\n", "0\n"]);
        assert_healthy(&scratch.json(["explain", "mom.trace"]));

        let tree = Tree::new(scratch.json(["tree", "mom.trace"]));
        for job in jobs {
            let ranks: Vec<_> = tree.ranks().into_iter().filter(|rank| rank.has_argument(job)).collect();
            assert_eq!(Vec::from_iter(ranks.iter().filter_map(|rank| rank.rank)), [0, 1], "{tree:#?}");
            for rank in ranks {
                assert!(
                    tree.programs_to(rank).ends_with(&[job, "mpiexec", "tcsh", "needs"]),
                    "{trigger}: {tree:#?}"
                );
            }
        }
    }
}
