//! Flux, on the STAND-IN of `fixtures/flux`.

use std::fs;

use crate::support::{Launch, Scratch, Tree, User, assert_healthy, assert_mentions, first_problem};

fn record(options: &str, code: i32) -> Scratch {
    let scratch = Scratch::new();
    let stand_in = scratch.compile("flux/stand_in.c", &[]);
    ["flux", "flux-shell"].into_iter().for_each(|name| fs::hard_link(&stand_in, scratch.join(name)).unwrap());
    scratch.compile("programs/needs.c", &["-DNAME=SOLVER_LICENSE"]);
    let script = format!(
        "mkfifo job status; ./flux-shell & SOLVER_LICENSE=27000 ./flux run -n2 {options} ./needs; code=$?; wait; exit $code"
    );
    scratch
        .trace(User::Ordinary)
        .args(["-qo", "job.trace", "--", "sh", "-c", &script])
        .run()
        .expect_code(code);
    scratch
}

#[test]
fn each_task_leads_to_flux_run() {
    let scratch = record("", 0);
    assert_healthy(&scratch.json(["explain", "job.trace"]));
    let tree = Tree::new(scratch.json(["tree", "job.trace"]));
    assert_eq!(Vec::from_iter(tree.ranks().iter().filter_map(|rank| rank.rank)), [0, 1], "{tree:#?}");
    assert!(
        tree.ranks().iter().all(|rank| tree.programs_to(rank).ends_with(&["flux", "needs"])),
        "{tree:#?}"
    );
}

#[test]
fn a_rule_keeps_a_variable_from_the_tasks() {
    let scratch = record("--env-remove=SOLVER_LICENSE", 1);
    let problem = first_problem(&scratch.json(["explain", "job.trace"]));
    assert_mentions(&problem, &["SOLVER_LICENSE", "--env=SOLVER_LICENSE"]);
}
