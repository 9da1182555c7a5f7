//! Variables that sudo and PAM drop or set. These need a node's private `/etc`.

use std::fs;

use serde_json::Value;

use crate::support::{
    Lab, Launch, Scratch, assert_blamed, assert_healthy, assert_mentions, first_problem, list,
};

/// Records a command of root's on node1, with SOLVER_LICENSE set, as `job.trace` in the scratch folder.
fn record(lab: &Lab, scratch: &Scratch, command: &[&str], code: i32) {
    let mut trace = lab.on("node1", "root", "env");
    trace.args(["SOLVER_LICENSE=27000@node1", "trace", "-q", "--force", "-o", "job.trace", "--"]);
    trace.args(command).run().expect_code(code);
    fs::copy(lab.join("home/root/job.trace"), scratch.join("job.trace")).unwrap();
}

#[test]
fn sudo_resets_the_environment() {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    fs::copy(scratch.compile("programs/needs.c", &["-DNAME=SOLVER_LICENSE"]), lab.join("bin/solver"))
        .unwrap();
    let solver = lab.join("bin/solver").display().to_string();

    record(&lab, &scratch, &["sudo", "-u", "alice", &solver], 1);
    assert_mentions(&first_problem(&scratch.json(["explain", "job.trace"])), &["SOLVER_LICENSE", "sudo"]);
    let story = scratch.json(["why", "SOLVER_LICENSE", "job.trace"]);
    let removal = list(&story["changes"]).iter().find(|change| change["action"] == "removed");
    assert_eq!(removal.map(|change| &change["file"]), Some(&Value::Null), "{story:#}");

    record(&lab, &scratch, &["sudo", "--preserve-env=SOLVER_LICENSE", "-u", "alice", &solver], 0);
    assert_healthy(&scratch.json(["explain", "job.trace"]));
}

#[test]
fn pam_overrides_a_variable() {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    let write = |text| {
        let script = r#"printf "$0" >/etc/environment"#;
        lab.on("node1", "root", "sh").args(["-c", script, text]).run().expect_success()
    };
    write("# SOLVER_LICENSE=retired\nSITE=lab\nSOLVER_LICENSE=27000@node2\n");
    record(&lab, &scratch, &["su", "alice", "-c", "printenv SOLVER_LICENSE"], 0);
    write("");

    let changes = scratch.json(["env", "job.trace"]);
    assert_blamed(&changes, "SITE", "set", "/etc/environment", 2);
    assert_blamed(&changes, "SOLVER_LICENSE", "changed", "/etc/environment", 3);
}
