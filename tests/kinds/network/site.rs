//! Runs a job as alice on node1 of a private lab, under a time limit.

use std::fs;

use serde_json::Value;

use crate::case::assert_first;
use crate::support::{Lab, Launch, Run, Scratch, assert_healthy, fixture, problems};

pub const HYDRA: &str = "mpiexec.mpich -hosts node1,node2 -n 2";
pub const OPEN_MPI: &str = "mpirun.openmpi --oversubscribe --mca pml ob1 --mca btl tcp,self";

/// In seconds. On a busy machine a job may need longer to get as far as its hang.
const TIME_LIMITS: [&str; 4] = ["2.5", "6", "15", "40"];

/// How node1 is recorded. On node2, root attaches to sshd.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    User,
    Root,
    Strace,
    /// As [`Self::User`], and node2 is not recorded.
    OneSide,
}

pub struct Site {
    pub lab: Lab,
    scratch: Scratch,
}

impl Site {
    pub fn new() -> Self {
        Self { lab: Lab::private(), scratch: Scratch::new() }
    }

    /// Builds `~/app` with `mpich` or `openmpi`.
    pub fn with(self, mpi: &str) -> Self {
        let solve = fixture("scenarios/parts/solve.c");
        let flags = ["-DREAL=double", solve.to_str().unwrap()];
        let program = self.scratch.compile_with(&format!("mpicc.{mpi}"), "scenarios/parts/hello.c", &flags);
        std::process::Command::new("install")
            .arg(program)
            .arg(self.lab.join("home/alice/app"))
            .run()
            .expect_success();
        self
    }

    #[track_caller]
    pub fn admin(&self, node: &str, script: &str) {
        self.lab.on(node, "root", "sh").args(["-ec", script]).run().expect_success();
    }

    #[track_caller]
    pub fn alice(&self, script: &str) {
        self.lab.on("node1", "alice", "sh").args(["-ec", script]).run().expect_success();
    }

    /// This kind comes first, with these words.
    #[track_caller]
    pub fn fails(&self, way: Way, script: &str, kind: &str, words: &[&str]) -> Value {
        let mut answer = Value::Null;
        for limit in TIME_LIMITS {
            let run;
            (run, answer) = self.run(way, script, limit);
            eprintln!("{way:?}: {run}");
            let first =
                problems(&answer).first().filter(|first| first["kind"] == kind).map(|it| it.to_string());
            let is_found = first.is_some_and(|first| words.iter().all(|word| first.contains(word)));
            if is_found || ![124, 137].contains(&run.code) {
                break;
            }
        }
        assert_first(&self.scratch, &answer, kind, words)
    }

    /// It succeeds, and has no error or warning.
    #[track_caller]
    pub fn passes(&self, script: &str) -> Run {
        let (run, answer) = self.run(Way::User, script, "100");
        let run = run.expect_success();
        assert_healthy(&answer);
        run
    }

    fn run(&self, way: Way, script: &str, limit: &str) -> (Run, Value) {
        let [out, home] = ["out", "home/alice"].map(|name| self.lab.join(name).display().to_string());
        self.admin("node1", &format!("rm -rf {out}; mkdir -m 777 {out}"));
        fs::write(self.lab.join("home/alice/job.sh"), format!("{script}\n")).unwrap();
        let (tracer, suffix) =
            if way == Way::Strace { ("strace -f -v -tt -s 5000", "strace") } else { ("trace -q", "trace") };
        let far = (way != Way::OneSide && script.contains("node2")).then(|| {
            let attach =
                format!("exec {tracer} -o {out}/node2.{suffix} -p {}", self.lab.pid("node2", "sshd"));
            self.lab
                .on("node2", "root", "sh")
                .args(["-c", &format!("echo $$ >/run/tracer; {attach}")])
                .attach()
        });
        let (user, switch) = match way {
            Way::Root | Way::Strace => (
                "root",
                format!("setpriv --reuid alice --regid alice --init-groups env -C {home} HOME={home}"),
            ),
            _ => ("alice", String::new()),
        };
        let mut job = format!("timeout -k 1 {limit} bash job.sh");
        if way == Way::Strace {
            // strace would wait for whatever outlives the job.
            job = format!("sh -c '{job}; status=$?; kill -KILL -1; exit $status'");
        }
        let command = format!("exec {tracer} -o {out}/node1.{suffix} -- {switch} {job}");
        let run = self.lab.on("node1", user, "sh").args(["-c", &command]).run();
        if let Some(far) = far {
            self.admin("node2", "kill $(cat /run/tracer)");
            far.wait();
        }
        // Each node has its own pid namespace, so this reaches only what is left of the job.
        for node in ["node1", "node2"] {
            self.lab.on(node, "alice", "sh").args(["-c", "kill -KILL -1"]).run();
        }
        (run, self.scratch.json(["explain", &out]))
    }
}
