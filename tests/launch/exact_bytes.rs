//! A recording holds exactly the argv, environment and state that a program got.

use std::fs;

use recording::{Bytes, Event, Tables};
use serde_json::json;

use crate::support::{Launch, Scratch, TRIGGERS, Tree, User, list, records};

fn dumped(strings: &[Bytes]) -> Vec<u8> {
    assert!(!strings.iter().any(Bytes::is_cut));
    strings.iter().flat_map(|string| string.iter().copied().chain([0])).collect()
}

#[test]
fn odd_and_large_execs_match_byte_for_byte() {
    let scratch = Scratch::new();
    scratch.compile("programs/odd_exec.c", &[]);
    for trigger in TRIGGERS {
        let mut trace = scratch.trace(User::Root);
        trace.args(["--trigger", trigger, "-o", trigger, "--", "./odd_exec"]).run().expect_success();
        let [argv, environment] =
            ["argv.dump", "environ.dump"].map(|file| fs::read(scratch.join(file)).unwrap());
        assert!(argv.len() + environment.len() > 1 << 20);

        let mut tables = Tables::default();
        let mut seen = Vec::new();
        for record in records(scratch.join(trigger)) {
            tables.define(&record.event);
            if let Event::Exec(exec) = record.event
                && exec.program.argv.len() > 1
            {
                let recorded = tables.environment(exec.environment.unwrap()).unwrap();
                // Not assert_eq, which would print a megabyte.
                assert!(dumped(&exec.program.argv) == argv, "argv differs with {trigger}");
                assert!(
                    dumped(&Vec::from_iter(recorded.entries().cloned())) == environment,
                    "the environment differs with {trigger}"
                );
                seen.push((exec.program.path, exec.error.is_some()));
            }
        }
        assert_eq!(seen, [("./missing".into(), true), ("./odd_exec".into(), false)], "with {trigger}");
    }
}

/// Some of it is read before the exec is over.
#[test]
fn the_state_is_that_of_the_new_program() {
    let scratch = Scratch::new();
    let script = "umask 027; cd /usr; /bin/true plain 7</etc/passwd\n\
        (umask 077; cd /etc; exec 8</dev/null; exec /bin/true subshell)\n:\n";
    scratch.write("job.sh", script);
    for (trigger, shell) in TRIGGERS.into_iter().flat_map(|it| [(it, "bash"), (it, "dash"), (it, "zsh")]) {
        let mut trace = scratch.trace(User::Root);
        trace
            .args(["--trigger", trigger, "--force", "-o", "job", "--", shell, "job.sh"])
            .run()
            .expect_success();
        let tree = Tree::new(scratch.json(["tree", "job"]));
        for (word, cwd, umask, last) in [("plain", "/usr", 0o027, 7), ("subshell", "/etc", 0o077, 8)] {
            let process = tree.processes.iter().find(|it| it.has_argument(word)).unwrap();
            let state = scratch.json(["show", "--process", process.id.as_str().unwrap(), "job"]);
            let open = list(&state["descriptors"]);
            let has_last = open.iter().any(|it| it["fd"] == last);
            let has_script = open.iter().any(|it| it["target"].as_str().unwrap().ends_with("job.sh"));
            let seen = json!([state["cwd"], state["umask"], has_last, has_script]);
            assert_eq!(seen, json!([cwd, umask, true, false]), "{shell} with {trigger}");
        }
    }
}
