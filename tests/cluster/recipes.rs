//! Runs the lines of `docs/recipes.md` that have a prompt.

use std::fs;

use crate::support::{Lab, Launch, Scratch, Tree, problems, repository, wait_until};

const PAGE: &str = "docs/recipes.md";
/// The names that the page uses, in a folder that the next test will not mind.
const PREPARE: &str = r#"rm -rf recipe && mkdir recipe && cd recipe && mkdir bin &&
    printf '#!/bin/bash\nexec mpiexec.mpich "$@" 0<> <(:)\n' >bin/mpiexec && chmod +x bin/mpiexec &&
    cp "$(command -v hello.mpich)" app &&
    echo 'srun --mpi=pmi2 ./app' >job.sh"#;

fn recipes(prompt: &str) -> Vec<String> {
    let page = fs::read_to_string(repository(PAGE)).unwrap();
    let recipes =
        Vec::from_iter(page.lines().filter_map(|line| Some(line.trim().strip_prefix(prompt)?.into())));
    assert!(!recipes.is_empty());
    recipes
}

#[test]
fn a_users_recipes_record_every_rank() {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    lab.scenario("srun-without-pmix", "good").expect_success();
    let folder = lab.join("home/alice/recipe");
    for recipe in recipes("alice$ ") {
        // Grid Engine does not pass the caller's PATH on.
        let recipe = recipe.replace("-- mpiexec", "-- bin/mpiexec");
        lab.on("node1", "alice", "bash")
            .args(["-c", &format!("{PREPARE} && {recipe}")])
            .run()
            .expect_success();
        wait_until("the job ends", || lab.on("node1", "alice", "squeue").arg("-h").run().stdout.is_empty());
        let recorded = if folder.join("rec").exists() { folder.join("rec") } else { folder.clone() };
        let ask = |command: &str| scratch.json([command.as_ref(), recorded.as_os_str()]);
        assert!(Tree::new(ask("tree")).ranks().len() >= 2, "{recipe}");
        assert!(problems(&ask("explain")).is_empty(), "{recipe}: {:#}", ask("explain"));
    }
}

#[test]
fn an_administrators_recipes_reach_both_nodes() {
    let lab = Lab::take();
    for recipe in recipes("root# ") {
        let script = format!("cp -r ../alice/.ssh . && rm -rf rec && {recipe} --for 1s && ls rec");
        let run = lab.on("node1", "root", "bash").args(["-c", &script]).run().expect_success();
        assert_eq!(run.stdout, "node1.trace\nnode2.trace\n", "{run}");
    }
}
