//! Runs a faulty launch and its mended twin on a host of their own.
//!
//! ```ignore
//! let case = Case::new().with_mpich();
//! case.fails("mpiexec.mpich -wdir /none ./hm", "directory-missing", &["/none"]);
//! case.passes("mpiexec.mpich -wdir /tmp ./hm");
//! ```

// Not every helper suits every kind.
#![allow(dead_code)]

use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use crate::support::{Launch, Run, Scratch, User, assert_healthy, assert_mentions, problems};

const RECORDING: &str = "case.trace";

pub struct Case(Scratch);

impl Case {
    pub fn new() -> Self {
        Self(Scratch::new())
    }

    /// Builds `mpi_hello.c` as `./hm`.
    pub fn with_mpich(self) -> Self {
        self.with_hello("mpicc.mpich", "hm")
    }

    /// Builds `mpi_hello.c` as `./ho`.
    pub fn with_open_mpi(self) -> Self {
        self.with_hello("mpicc.openmpi", "ho")
    }

    fn with_hello(self, compiler: &str, name: &str) -> Self {
        std::fs::rename(self.compile_with(compiler, "programs/mpi_hello.c", &[]), self.join(name)).unwrap();
        self
    }

    /// `trace -- bash job.sh`, where that holds the script. Root's trigger is the tracepoint, and an
    /// ordinary user's the breakpoint.
    pub fn traced(&self, user: User, script: &str) -> Command {
        self.write("job.sh", format!("{script}\n"));
        let _ = std::fs::remove_file(self.join(RECORDING));
        let mut command = self.isolated(user, "trace");
        command.args(["-q", "-o", RECORDING, "--", "bash", "job.sh"]);
        command.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
        command
    }

    /// The answer of `explain` on the latest run.
    pub fn explanation(&self) -> Value {
        self.json(["explain", RECORDING])
    }

    /// For an ordinary user and for root, this kind comes first and has these words. Returns the finding.
    #[track_caller]
    pub fn fails(&self, script: &str, kind: &str, words: &[&str]) -> Value {
        self.fails_as(User::Ordinary, script, kind, words);
        self.fails_as(User::Root, script, kind, words)
    }

    #[track_caller]
    pub fn fails_as(&self, user: User, script: &str, kind: &str, words: &[&str]) -> Value {
        eprintln!("{user:?}: {}", self.traced(user, script).run());
        assert_first(self, &self.explanation(), kind, words)
    }

    /// An ordinary user's launch succeeds, and has no error or warning.
    #[track_caller]
    pub fn passes(&self, script: &str) -> Run {
        self.passes_as(User::Ordinary, script)
    }

    #[track_caller]
    pub fn passes_as(&self, user: User, script: &str) -> Run {
        let run = self.traced(user, script).run().expect_success();
        assert_healthy(&self.explanation());
        run
    }
}

impl Deref for Case {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

/// The first finding is of this kind, has these words, comes once, and has a page in the manual.
#[track_caller]
pub fn assert_first(scratch: &Scratch, explanation: &Value, kind: &str, words: &[&str]) -> Value {
    let problems = problems(explanation);
    let alike = problems.iter().filter(|finding| finding["kind"] == kind).count();
    assert!(alike == 1 && problems[0]["kind"] == kind, "{kind} is not first and alone in {explanation:#}");
    assert_mentions(&problems[0].to_string(), words);
    scratch.ask(["explain", "--kind", kind]).expect_success();
    problems[0].clone()
}
