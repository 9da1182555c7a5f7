//! What every form must do for a file that is handed on.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Launch, Scratch, User, assert_mentions};
use crate::{SECRET, export, record_hostile};

const FORMS: [(&str, &str); 4] =
    [("html", "html"), ("perfetto", "pftrace"), ("dot", "dot"), ("json", "json")];

#[test]
fn a_file_is_private_keeps_secrets_masked_and_overwrites_nothing() {
    let scratch = Scratch::new();
    record_hostile(&scratch);
    for (form, extension) in FORMS {
        let path = scratch.write(format!("hostile.{extension}"), "mine");
        assert_mentions(
            &export(&scratch, &format!("--to {form} hostile.trace")).expect_code(2).stderr,
            &["--force"],
        );
        assert_eq!(fs::read(&path).unwrap(), b"mine");
        export(&scratch, &format!("--to {form} hostile.trace --force")).expect_success();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        assert!(text.contains("onerror") && !text.contains(SECRET), "{form}");
        assert_eq!(export(&scratch, &format!("--to {form} hostile.trace -o -")).stdout, text);
    }
}

#[test]
fn an_anonymous_file_names_nobody_not_even_in_a_path() {
    let scratch = Scratch::new();
    for (from, to) in [("bad", "carol-node1"), ("good", "carol-good")] {
        let kept = crate::fixture(format!("recordings/openpbs.{from}"));
        std::os::unix::fs::symlink(kept, scratch.join(to)).unwrap();
    }
    for (form, _) in FORMS {
        let against = if matches!(form, "html" | "json") { " --against carol-good" } else { "" };
        let arguments =
            format!("carol-node1 --to {form} --anonymize --user carol --job 7.node1 -o -{against}");
        let run = export(&scratch, &arguments).expect_success();
        assert_mentions(&run.stderr, &["user carol with"]);
        assert_mentions(&run.stdout, &["hello", "hosta2"]);
        for known in ["carol", "node1", "node2", "192.0.2."] {
            assert!(!run.stdout.contains(known), "{known} is in the {form}");
        }
    }
}

#[test]
fn a_file_of_one_job_holds_nothing_of_another() {
    let scratch = Scratch::new();
    scratch.script("first", "#!/bin/sh\nexit 1\n");
    scratch.script("unrelated", "#!/bin/sh\nexit 1\n");
    let jobs = "SLURM_JOB_ID=1 ./first\nSLURM_JOB_ID=2 ./unrel*\nexit 0\n";
    let mut trace = scratch.trace(User::Root);
    trace.stdin(fs::File::open(scratch.write("jobs", jobs)).unwrap());
    trace.args(["-q", "-o", "both.trace", "--", "sh"]).run().expect_success();
    for (form, _) in FORMS {
        let all = export(&scratch, &format!("both.trace --to {form} -o -")).expect_success().stdout;
        let one = export(&scratch, &format!("both.trace --to {form} -o - --job 1")).expect_success().stdout;
        assert!(all.contains("unrelated") && one.contains("first") && !one.contains("unrelated"), "{form}");
    }
}

#[test]
fn what_cannot_be_done_is_refused_and_leaves_no_file() {
    let scratch = Scratch::new();
    scratch.write("untimed", "execve(\"/bin/true\", [\"true\"], [\"A=1\"]) = 0\n+++ exited with 0 +++\n");
    for (arguments, word) in [
        ("--to dot --against untimed", "--to html"),
        ("--to trace --job 1", "whole recordings"),
        ("--to html --job 1", "job 1"),
        ("--to html --against absent", "absent"),
    ] {
        assert_mentions(
            &export(&scratch, &format!("untimed -o out {arguments}")).expect_code(2).stderr,
            &[word],
        );
        assert!(!scratch.join("out").exists());
    }
    assert_mentions(
        &export(&scratch, "untimed --to html --all -o -").stdout,
        &["has no times", "No error or warning"],
    );
}
