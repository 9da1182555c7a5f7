//! Slow and hung starts, really run. No test asserts on a length of time: `benches/stalls` does.

mod support;

use serde_json::Value;
use support::{
    Launch, Scratch, User, ask_in, assert_healthy, assert_mentions, first_problem, fixture, list, problems,
    wait_until,
};

const MPICH: &str = "mpiexec.mpich";
const OPEN_MPI: &str =
    "mpirun.openmpi --allow-run-as-root --oversubscribe --mca pml ob1 --mca btl self,vader";

fn with_mpi(library: &str) -> Scratch {
    let scratch = Scratch::new();
    let program = scratch.compile_with(&format!("mpicc.{library}"), "stalls/delay.c", &["-DWITH_MPI"]);
    std::fs::rename(program, scratch.join("app")).unwrap();
    scratch
}

/// Both a snapshot and an interrupted recording must say all of these first.
#[track_caller]
fn assert_hangs(scratch: &Scratch, job: &str, words: &[&str]) {
    scratch.write("job.sh", job);
    let mut hang = scratch.command(User::Root, fixture("stalls/hang"));
    // Without the optional kernel features, the chain is found but not always the ranks behind it.
    if words.iter().any(|word| word.starts_with("ranks")) {
        hang.env_remove("TRACE_WITHOUT");
    }
    hang.arg(scratch.trace_path()).args(words).run().expect_success();
    for recording in ["snapshot.trace", "live.trace"] {
        assert_mentions(&scratch.json(["stalls", recording])["hang"].to_string(), words);
        assert_mentions(&first_problem(&scratch.json(["explain", recording])), words);
    }
}

/// The answers of `stalls` and `explain`, first live and then from a log. The job goes ahead of
/// other tests, whose load would otherwise be its longest stall.
fn both_ways(scratch: &Scratch, job: &str) -> [(Value, Value); 2] {
    scratch.write("job.sh", job);
    ["trace -q --force -o job.rec --", "strace -f -tt -T -v -s 999 -o job.rec"].map(|tracer| {
        let command = format!("HWLOC_COMPONENTS=-gl nice -n -15 {tracer} bash job.sh");
        scratch.isolated(User::Root, "sh").args(["-c", &command]).run().expect_success();
        (scratch.json(["stalls", "job.rec"]), scratch.json(["explain", "job.rec"]))
    })
}

/// These seeds plant every kind of delay, and use every step.
#[test]
fn a_planted_delay_comes_before_longer_idling() {
    let scratch = Scratch::new();
    for seed in 1..=6 {
        let mut plant = scratch.command(User::Root, fixture("stalls/plant"));
        // Long enough to come first even if other tests slow `MPI_Init` down.
        let outcome = plant.arg(seed.to_string()).arg(scratch.trace_path()).arg("4000").run().json();
        assert_eq!(outcome["is_first"], true, "{outcome:#}");
    }
}

#[test]
fn a_sleep_in_a_start_up_file_is_a_finding_and_one_in_the_program_is_not() {
    let scratch = Scratch::new();
    scratch.compile("stalls/delay.c", &[]);
    scratch.write("site.sh", "X=1\nfor i in 1 2 3 4 5 6 7 8; do sleep 0.25; done\n");
    for (stalls, explanation) in both_ways(&scratch, ". ./site.sh\n./delay\n") {
        assert_eq!(stalls["stalls"][0]["phase"], "shell");
        assert_mentions(&first_problem(&explanation), &["`sleep 0.25`", "site.sh:2"]);
    }
    for (stalls, explanation) in both_ways(&scratch, "./delay sleep 1200\n") {
        assert_mentions(&stalls["stalls"][0].to_string(), &["delay", "sleeping"]);
        assert_healthy(&explanation);
    }
}

#[test]
fn a_sleep_in_the_job_script_itself_is_only_a_note() {
    let scratch = Scratch::new();
    for (_, explanation) in both_ways(&scratch, &format!("sleep 3\n{MPICH} -n 1 true\ntrue\n")) {
        assert_healthy(&explanation);
        assert_mentions(&explanation["findings"][0].to_string(), &["slow-start", "`sleep 3`", "note"]);
    }
}

#[test]
fn the_straggler_is_named_and_its_healthy_twin_has_every_milestone() {
    let scratch = with_mpi("mpich");
    for (stalls, explanation) in both_ways(&scratch, &format!("{MPICH} -n 1 ./app : -n 1 ./app sleep 3000")) {
        assert_eq!(stalls["straggler"]["rank"], 1, "{stalls:#}");
        assert_mentions(&first_problem(&explanation), &["rank 1", "sleeping"]);
    }
    for (stalls, explanation) in both_ways(&scratch, &format!("{MPICH} -n 2 ./app")) {
        assert_eq!(list(&stalls["ranks"]).len(), 2);
        for rank in list(&stalls["ranks"]) {
            let times =
                ["spawned", "execed", "first_word"].map(|milestone| rank[milestone].as_f64().unwrap());
            assert!(times.is_sorted(), "{rank}");
        }
        assert_healthy(&explanation);
    }
}

#[test]
fn ranks_wait_for_the_one_whose_wrapper_opens_a_fifo() {
    for (library, launcher) in [("mpich", MPICH), ("openmpi", OPEN_MPI)] {
        let scratch = with_mpi(library);
        let wrapper =
            "#!/bin/bash\nif [[ $PMI_RANK$OMPI_COMM_WORLD_RANK == 2 ]]; then cat go; fi\nexec ./app\n";
        scratch.script("wrapper", wrapper);
        let job = format!("mkfifo go\n{launcher} -n 4 ./wrapper\n");
        assert_hangs(&scratch, &job, &["ranks 0-1,3 wait", "for rank 2", "`cat go`", "FIFO"]);
    }
}

#[test]
fn a_launcher_waits_for_a_dead_child() {
    let scratch = with_mpi("mpich");
    let job = format!("{MPICH} -launcher ssh -launcher-exec /bin/false -hosts localhost,far -n 2 ./app");
    assert_hangs(&scratch, &job, &["waits for its proxy"]);
}

#[test]
fn locks_taken_in_two_orders_are_a_cycle() {
    let job =
        "take() { flock $1 sh -c \"touch has.$1; until [ -e has.$2 ]; do sleep 0.1; done; flock $2 true\"; }
take a b &
take b a";
    assert_hangs(&Scratch::new(), job, &["deadlock", "lock on"]);
}

/// The same job, recorded on an overloaded host: Ctrl-C woke its processes well before it was seen.
#[test]
fn a_hang_is_found_though_its_interruption_is_recorded_late() {
    let answer = ask_in(fixture("stalls"), "explain --json late-signal.trace").json();
    assert_mentions(&first_problem(&answer), &["deadlock", "lock on"]);
}

#[test]
fn a_silent_hang_shows_while_it_is_still_being_recorded() {
    let scratch = Scratch::new();
    let mut job =
        scratch.trace(User::Root).args(["-q", "-o", "job", "--", "sh", "-c", "mkfifo go; cat go; :"]).start();
    wait_until("the hang shows", || scratch.ask(["explain", "job"]).stdout.contains("FIFO"));
    assert!(!job.has_ended());
    scratch.write("go", "");
    job.wait().expect_success();
}

#[test]
fn a_stopped_child_is_named() {
    assert_hangs(&Scratch::new(), "sh -c 'kill -STOP $$'\necho done\n", &["stopped by"]);
}

#[test]
fn an_interrupted_healthy_job_does_not_hang() {
    let scratch = with_mpi("mpich");
    let job = format!("{MPICH} -n 2 sh -c './app; exec timeout 2 sleep 9'\ntimeout 2 sleep 9\ntrue");
    for (stalls, explanation) in both_ways(&scratch, &job) {
        assert!(stalls["hang"].is_null(), "{stalls:#}");
        let is_stall = |finding: &&Value| finding["next"][0] == "stalls";
        assert!(!problems(&explanation).iter().any(is_stall), "{explanation:#}");
    }
}
