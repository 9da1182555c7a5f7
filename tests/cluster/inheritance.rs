//! What is lost or changed between two nodes, beside the same launch with the printed fix applied.

use crate::support::{Lab, Launch, Run, Scratch, assert_healthy, assert_mentions, first_problem};

/// Runs a script as alice on node1, recorded on both nodes.
struct Job {
    lab: Lab,
    scratch: Scratch,
}

impl Job {
    fn new() -> Self {
        Self { lab: Lab::take(), scratch: Scratch::new() }
    }

    fn run(&self, script: &str) -> (Run, serde_json::Value) {
        let recording = self.scratch.join("job.trace");
        std::fs::set_permissions(self.scratch.path(), std::os::unix::fs::PermissionsExt::from_mode(0o777))
            .unwrap();
        let _ = std::fs::remove_dir_all(&recording).or_else(|_| std::fs::remove_file(&recording));
        let mut command = self.lab.on("node1", "alice", "trace");
        command.args(["-q", "--remote", "-o"]).arg(&recording).args(["--", "bash"]);
        let run = command.arg(self.scratch.write("job.sh", format!("{script}\n"))).run();
        (run, self.scratch.json(["explain", "job.trace"]))
    }

    #[track_caller]
    fn fails(&self, script: &str, kind: &str, words: &[&str]) {
        let (run, explanation) = self.run(script);
        eprintln!("{run}");
        assert_mentions(&first_problem(&explanation), &[&[kind], words].concat());
        self.scratch.ask(["explain", "--kind", kind]).expect_success();
    }

    #[track_caller]
    fn passes(&self, script: &str) -> String {
        let (run, explanation) = self.run(script);
        assert_healthy(&explanation);
        run.expect_success().stdout
    }
}

#[test]
fn what_mpirun_does_not_forward() {
    let job = Job::new();
    let library = job.scratch.compile("scenarios/parts/solve.c", &["-shared", "-fPIC", "-DREAL=double"]);
    std::fs::rename(library, job.scratch.join("libsolve.so")).unwrap();
    let program =
        job.scratch.compile("programs/needs.c", &["-DNAME=PATH", "-Wl,--no-as-needed", "-L.", "-lsolve"]);
    let launch = |options| {
        let (folder, program) = (job.scratch.path().display(), program.display());
        format!(
            "export LD_LIBRARY_PATH={folder} OMP_NUM_THREADS=1\nmpirun.openmpi {options} -H node1,node2 {program}"
        )
    };
    job.fails(&launch(""), "variable-lost", &["rank 1 on node2", "-x LD_LIBRARY_PATH"]);
    job.fails(&launch("-x LD_LIBRARY_PATH"), "ranks-disagree", &["unset in", "-x OMP_NUM_THREADS"]);
    job.passes(&launch("-x LD_LIBRARY_PATH -x OMP_NUM_THREADS"));
}

#[test]
fn the_export_list_of_srun() {
    let job = Job::new();
    job.fails("srun --export=X=1 hostname", "variable-lost", &["PATH", "--export=ALL"]);
    job.passes("srun --export=ALL,X=1 hostname");
    job.fails("srun --export=ALL,X=a,b printenv X", "value-cut", &["`a,b`", "export X="]);
    assert_eq!(job.passes("export X=a,b\nsrun printenv X"), "a,b\n");
}

#[test]
fn a_limit_that_slurm_carries() {
    let job = Job::new();
    let launch = "srun -w node2 python3 -c 'files = [open(\"/dev/null\") for _ in range(200)]'";
    job.fails(
        &format!("ulimit -Sn 100\n{launch}"),
        "limit-reached",
        &["of 100", "job.sh:1", "srun carried it"],
    );
    job.passes(launch);
}

#[test]
fn an_argument_through_ssh() {
    let job = Job::new();
    job.fails("ssh node2 expr length 'x y'", "argument-split", &["`x y`", "job.sh", "quote it twice"]);
    assert_eq!(job.passes("ssh node2 expr length \"'x y'\"").trim(), "3");
}
