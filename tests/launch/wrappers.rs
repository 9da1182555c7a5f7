//! An ordinary user's MPI job, with a wrapper script that drops a variable, in each shell.

use crate::support::{Launch, Scratch, User, assert_blamed, assert_healthy, assert_mentions, first_problem};

/// The third line of each is guilty. The others only look it.
const BOURNE_SITE_FILE: &str = "# unset SOLVER_LICENSE
if [ -n \"$NEVER_SET\" ]; then unset SOLVER_LICENSE; fi
unset SOLVER_LICENSE
export SITE=lab
";
const CSH_SITE_FILE: &str = "# unsetenv SOLVER_LICENSE
if ( $?NEVER_SET ) unsetenv SOLVER_LICENSE
unsetenv SOLVER_*
setenv SITE lab
";

fn assert_the_wrapper_is_blamed(shell: &str) {
    let (site, wrapper) = match shell {
        "tcsh" => (CSH_SITE_FILE, "source ./site.rc\nexec $argv:q"),
        _ => (BOURNE_SITE_FILE, ". ./site.rc\nexec \"$@\""),
    };
    for (compiler, launcher) in
        [("mpicc.mpich", &["mpiexec.mpich"][..]), ("mpicc.openmpi", &["mpirun.openmpi", "--oversubscribe"])]
    {
        let scratch = Scratch::new();
        scratch.compile_with(compiler, "programs/mpi_needs.c", &[]);
        scratch.script("wrapper", format!("#!/bin/{shell}\n{wrapper}\n"));
        let record = |file| {
            let mut trace = scratch.isolated(User::Ordinary, "trace");
            trace.env("SOLVER_LICENSE", "27000@node1").args(["-o", file, "--"]).args(launcher);
            trace.args(["-n", "2", "./wrapper", "./mpi_needs"]).run()
        };

        scratch.write("site.rc", site);
        let words = ["site.rc:3", "SOLVER_LICENSE"];
        assert_mentions(&record("bad.trace").expect_code(1).stderr, &words);
        let explanation = scratch.ask(["explain", "--json", "bad.trace"]).expect_code(1).json();
        assert_mentions(&first_problem(&explanation), &words);
        let story = scratch.json(["why", "SOLVER_LICENSE", "bad.trace"]);
        assert_blamed(&story, "SOLVER_LICENSE", "removed", "/site.rc", 3);

        scratch.write("site.rc", site.replace("\nunset", "\n# unset"));
        record("good.trace").expect_success();
        assert_healthy(&scratch.ask(["explain", "--json", "good.trace"]).expect_success().json());
    }
}

#[test]
fn bash() {
    assert_the_wrapper_is_blamed("bash");
}

#[test]
fn dash() {
    assert_the_wrapper_is_blamed("dash");
}

#[test]
fn ksh() {
    assert_the_wrapper_is_blamed("ksh");
}

#[test]
fn tcsh() {
    assert_the_wrapper_is_blamed("tcsh");
}

#[test]
fn zsh() {
    assert_the_wrapper_is_blamed("zsh");
}
