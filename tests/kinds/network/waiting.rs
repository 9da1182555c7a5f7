//! Waits for ranks, files and displays, and input that a launcher uses up.

use super::site::{OPEN_MPI, Site, Way};

#[test]
fn ranks_wait_for_one_that_runs_something_else() {
    let site = Site::new().with("mpich");
    let job = |other| format!("mpiexec.mpich -n 1 ./app : -n 1 {other}");
    site.fails(Way::Root, &job("sleep 999"), "rank-absent", &["rank 0 waits", "for rank 1 (sleep"]);
    site.passes(&job("./app"));
}

#[test]
fn a_rank_ends_without_joining() {
    let site = Site::new().with("openmpi");
    // Rank 1 goes once rank 0 has a connection to its launcher.
    let leave = "sh -c 'until ss -Htn state established | grep -q .; do sleep 0.1; done'";
    site.fails(
        Way::User,
        &format!("{OPEN_MPI} -n 1 ./app : -n 1 {leave}"),
        "rank-absent",
        &["rank 1", "exited 0"],
    );
    site.passes(&format!("{OPEN_MPI} -n 1 ./app : -n 1 sh -c 'exec ./app'"));
}

#[test]
fn a_listener_on_a_port_of_x_holds_up_hwloc() {
    let site = Site::new();
    let listen = "import os, socket, time\ns = socket.create_server(('127.0.0.1', 6006))\nos.fork() or time.sleep(999)";
    site.admin("node1", &format!("python3 -c \"{listen}\" >/dev/null 2>&1"));
    let job = format!("{OPEN_MPI} -n 1 true");
    site.fails(Way::Root, &job, "display-probe", &["127.0.0.1:6006 (python3", "HWLOC_COMPONENTS=-gl"]);
    site.passes(&format!("HWLOC_COMPONENTS=-gl {job}"));
}

#[test]
fn a_lock_is_left_over() {
    let site = Site::new();
    let by_command = "mpiexec.mpich -n 2 sh -c 'until mkdir lock; do sleep 0.2; done; rmdir lock'";
    let by_looking =
        "mpiexec.mpich -n 2 python3 -c 'import os, time\nwhile os.path.exists(\"lock\"): time.sleep(0.1)'";
    site.alice("mkdir lock");
    site.fails(Way::Root, by_command, "stale-lock", &["ranks 0-1", "/alice/lock", "inferred"]);
    site.fails(Way::User, by_looking, "stale-lock", &["ranks 0-1", "/alice/lock", "before this launch"]);
    site.alice("rmdir lock");
    site.passes(&format!("{by_command}\n{by_looking}"));
}

#[test]
fn a_file_never_appears() {
    let (site, job) = (Site::new(), "until [ -e ready ]; do sleep 0.1; done");
    site.fails(Way::User, job, "file-awaited", &["/alice/ready", "never appeared"]);
    site.alice("touch ready");
    site.passes(job);
}

#[test]
fn a_launcher_swallows_the_input_of_a_loop() {
    let site = Site::new();
    let job = |input| {
        format!(
            "seq 3 | while read i; do\n  mpiexec.mpich -n 1 sh -c \"cat >/dev/null; echo $i\"{input}\ndone"
        )
    };
    for way in [Way::User, Way::Root, Way::Strace] {
        let finding = site.fails(way, &job(""), "input-swallowed", &["4 bytes", "`</dev/null`"]);
        assert_eq!(finding["line"], 2);
    }
    assert_eq!(site.passes(&job(" </dev/null")).stdout, "1\n2\n3\n");
    site.passes("seq 3 >in\n{ read first; mpiexec.mpich -n 1 cat; } <in");
}
