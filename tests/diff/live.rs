//! Launches recorded here and now.

use std::fs;

use crate::assert_first;
use crate::support::{Lab, Launch, Run, Scratch, TRACE, User, assert_mentions, list};

const APP: &str = "#!/bin/sh\n[ -n \"$LICENCE\" ] || { echo 'app: no LICENCE' >&2; exit 3; }\n";
const JOB: &str = "#!/bin/bash\n. ./site.sh\n./app \"$@\"\n";
/// Builds values from all that chance gives a script.
const NOISY: &str = r#"work=$(mktemp -d)
export WORK=$work/run.$$ STARTED="$(date)" STAMP=$(date +%s%N) DAY=run-$(date +%H%M%S) SEED=$RANDOM
export PATH=$work/bin:$PATH LICENCE=1
echo "began at $(date +%T) in $work as $$" >&2
cd "$work" && "$OLDPWD/app" --log "$work/$$.log" $$; cd - >/dev/null; rmdir "$work"
"#;

fn scratch(site: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.script("app", APP);
    scratch.script("job", JOB);
    scratch.write("site.sh", site);
    scratch
}

/// `$T` stands for the tracer, so that the shell text around it can set the scene.
fn record(scratch: &Scratch, name: &str, text: &str) {
    let text = text
        .replace("$T", &format!("trace -q -o {name} --"))
        .replace("$S", &format!("strace -f -v -tt -s 65536 -o {name}"));
    scratch.trace_path();
    scratch.command(User::Root, "bash").args(["-c", &text]).run();
}

fn diff(scratch: &Scratch, good: &str, bad: &str) -> Run {
    for (name, text) in [("good", good), ("bad", bad)] {
        let _ = fs::remove_file(scratch.join(name));
        record(scratch, name, text);
    }
    scratch.ask(["diff", "--json", "good", "bad"])
}

#[test]
fn each_thing_that_shapes_a_run_is_found() {
    let scratch = scratch("export LICENCE=1\n");
    scratch.write("a.c", "int answer(void) { return ANSWER; }\n");
    scratch.write("main.c", "int answer(void);\nint main(void) { return answer() < 0; }\n");
    let build =
        "mkdir one two; for n in 1:one 2:two; do cc -shared -fPIC -DANSWER=${n%:*} -o ${n#*:}/liba.so a.c;
        cc -DANSWER=${n%:*} -o ${n#*:}/solve main.c a.c; done; cc -o linked main.c -Lone -la";
    record(&scratch, "", build);
    let cases: &[(&str, &str, &str, &[&str])] = &[
        ("MODE=fast $T ./job", "MODE=safe $T ./job", "variable", &["MODE", "safe", "fast"]),
        ("PORT=41000 $T ./job", "PORT=42017 $T ./job", "variable", &["PORT", "42017"]),
        ("$T ./job -n 4", "$T ./job -n 5", "arguments", &["-n 5", "-n 4"]),
        ("$T ./job 'a b'", "$T ./job a b", "arguments", &["a b"]),
        ("$T ./job", "ulimit -n 200; $T ./job", "limit", &["nofile 200"]),
        ("umask 22; $T ./job", "umask 77; $T ./job", "umask", &["0077"]),
        ("$T ./job", "setpriv --groups 7 $T ./job", "ids", &["groups"]),
        ("$T env -C one true", "$T env -C two true", "arguments", &["two"]),
        ("$T ./job", "$T nice ./job", "step", &["nice"]),
        (
            "PATH=$PATH:one:two $T solve",
            "PATH=$PATH:two:one $T solve",
            "variable",
            &["PATH", "order", "two/solve"],
        ),
        ("cp one/solve .; $T ./solve", "cp two/solve .; $T ./solve", "command", &["contents changed"]),
        (
            "cp one/liba.so .; LD_LIBRARY_PATH=. $T ./linked",
            "cp two/liba.so .; LD_LIBRARY_PATH=. $T ./linked",
            "library",
            &["liba.so"],
        ),
        (
            "cp one/liba.so .; LD_LIBRARY_PATH=. $S ./linked",
            "cp two/liba.so .; LD_LIBRARY_PATH=. $S ./linked",
            "library",
            &["build id"],
        ),
        (
            "LD_LIBRARY_PATH=one $T ./linked",
            "LD_LIBRARY_PATH=two $T ./linked",
            "variable",
            &["LD_LIBRARY_PATH", "two/liba.so"],
        ),
        ("touch x; $T sh -c 'cat x; :'", "rm x; $T sh -c 'cat x; :'", "stderr", &["No such file"]),
        ("echo 0 >s; $T sh -c 'exit $(cat s)'", "echo 4 >s; $T sh -c 'exit $(cat s)'", "exit", &["exited 4"]),
    ];
    for (good, bad, kind, words) in cases {
        assert_first(diff(&scratch, good, bad), kind, words);
        diff(&scratch, bad, &bad.replace("rm x; ", "")).expect_success();
    }
}

#[test]
fn what_a_script_builds_from_chance_is_noise_live_and_in_logs() {
    let scratch = scratch(NOISY);
    for (good, bad) in [
        ("$T ./job", "sleep 1; $T ./job"),
        ("$S ./job", "$S ./job"),
        ("$T ./job", "$S ./job"),
        ("$S ./job", "$T ./job"),
    ] {
        diff(&scratch, good, bad).expect_success();
    }
    assert_mentions(
        &scratch.ask(["diff", "--all", "good", "bad"]).expect_success().stdout,
        &["WORK", "STAMP"],
    );
}

#[test]
fn the_cause_comes_before_earlier_differences_that_did_no_harm() {
    let scratch = scratch("");
    let good = "echo 'export A=1' >site.sh; EDITOR=vi LICENCE=1 $T ./job";
    let bad =
        "printf 'export A=1\\nunset LICENCE\\n' >site.sh; ulimit -n 300; EDITOR=ed LICENCE=1 $T nice ./job";
    for (good, bad) in [(good, bad), (&good.replace("$T", "$S"), bad), (good, &bad.replace("$T", "$S"))] {
        assert_first(diff(&scratch, good, bad), "file", &["site.sh", "line 2", "LICENCE"]);
    }
}

#[test]
fn more_good_runs_teach_noise_but_not_to_overlook_a_loss() {
    let scratch = scratch("export LICENCE=1\n");
    record(&scratch, "more", "LABEL=beta $T ./job");
    diff(&scratch, "LABEL=alpha $T ./job", "LABEL=gamma $T ./job").expect_code(1);
    scratch.ask(["diff", "good", "bad", "--good", "more"]).expect_success();
    record(&scratch, "lost", "$T ./job");
    assert_first(scratch.ask(["diff", "--json", "good", "lost", "--good", "more"]), "variable", &["LABEL"]);
}

#[test]
fn secrets_compare_only_under_one_key_and_cut_values_never() {
    let scratch = scratch("export LICENCE=1\n");
    let (one, other) = ("API_TOKEN=k7f3Hq9zLm2x $T ./job", "API_TOKEN=p0w8Rt5vNc1y $T ./job");
    assert_first(diff(&scratch, one, other), "variable", &["API_TOKEN"]);
    // The tracer finds its key by this variable, so the job must not see it differ.
    let keyed = |key: &str| format!("XDG_STATE_HOME=$PWD/{key} {one}");
    let answer = diff(&scratch, &keyed("a"), &keyed("b")).json();
    assert!(list(&answer["differences"]).iter().all(|it| it["name"] == "XDG_STATE_HOME"), "{answer:#}");
    assert_mentions(&answer["not_comparable"].to_string(), &["API_TOKEN"]);
    let short = "strace -f -v -s 32 -o bad ./job";
    let answer = diff(&scratch, "$T ./job", short).expect_success().json();
    assert_mentions(&answer["not_comparable"].to_string(), &["PATH"]);
    diff(&scratch, "$T ./job", "strace -f -o bad ./job").expect_success();
}

#[test]
fn rank_counts_and_users_do_not_hide_the_cause() {
    let scratch = scratch("export LICENCE=1\n");
    let run = |user, name: &str, ranks: &str| {
        let command = ["-q", "-o", name, "--", "mpiexec.mpich", "-n", ranks, "./job"];
        scratch.isolated(user, scratch.trace_path()).args(command).run()
    };
    run(User::Root, "good", "2").expect_success();
    run(User::Root, "larger", "5").expect_success();
    let answer = scratch.ask(["diff", "--json", "good", "larger"]).json();
    assert_eq!(list(&answer["differences"]).len(), 1, "{answer:#}");
    scratch.write("site.sh", "export LICENSE=1\n");
    run(User::Ordinary, "bad", "5");
    assert_first(scratch.ask(["diff", "--json", "good", "bad"]), "file", &["site.sh", "LICENCE"]);
}

#[test]
fn two_jobs_in_one_recording() {
    let (lab, scratch) = (Lab::take(), Scratch::new());
    let recording = scratch.join("jobs.trace");
    let tracer = scratch
        .trace(User::Root)
        .arg("-qo")
        .arg(&recording)
        .args(["-p", &lab.outside_pid("node1", "slurmd")])
        .attach();
    let submit = |threads: &str| {
        let mut sbatch = lab.on("node1", "alice", "env");
        sbatch.args([
            threads,
            "sbatch",
            "--parsable",
            "-W",
            "-w",
            "node1",
            "-o",
            "/dev/null",
            "--wrap",
            "srun true",
        ]);
        sbatch.run().expect_success().stdout.trim().to_owned()
    };
    let jobs = ["THREADS=1", "THREADS=1", "THREADS=2"].map(submit);
    tracer.stop();
    let diff =
        |bad: &str| scratch.ask(["diff", "--json", "jobs.trace", "--good-job", &jobs[0], "--bad-job", bad]);
    diff(&jobs[1]).expect_success();
    assert_first(diff(&jobs[2]), "variable", &["THREADS"]);
}

#[test]
fn fresh_healthy_launches_do_not_differ() {
    let lab = Lab::take();
    lab.script("benches/diff-healthy")
        .args([TRACE, "1", "other-library", "mca-typo", "srun-without-pmix"])
        .run()
        .expect_success();
}

#[test]
fn a_relative_path_fails_because_of_the_working_directory() {
    let scratch = scratch("");
    scratch.script("one/solve", "#!/bin/sh\n");
    scratch.write("two/data", "");
    let run = diff(
        &scratch,
        "cd one; trace -q -o ../good -- env ./solve",
        "cd two; trace -q -o ../bad -- env ./solve",
    );
    assert_first(run, "cwd", &["two"]);
}
