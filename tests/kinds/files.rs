//! Faults of programs, files and the node.

mod commands;
mod failures;
mod libraries;
mod node;
mod scripts;
mod slips;

use serde_json::Value;

use crate::case::{Case, assert_first};
use crate::support::{Launch, User};

impl Case {
    /// The same launch under strace has this kind first.
    #[track_caller]
    fn fails_in_log(&self, script: &str, kind: &str, words: &[&str]) -> Value {
        self.write("job.sh", format!("{script}\n"));
        let mut strace = self.isolated(User::Root, "strace");
        strace.args(["-f", "-v", "-s", "5000", "-o", "job.strace", "bash", "job.sh"]).run();
        assert_first(self, &self.json(["explain", "job.strace"]), kind, words)
    }

    /// Prepares files, untraced.
    #[track_caller]
    fn shell(&self, script: &str) {
        self.command(User::Ordinary, "bash").args(["-ec", script]).run().expect_success();
    }

    /// Runs the last command that a finding's fix gives in backquotes.
    #[track_caller]
    fn apply(&self, finding: &Value) {
        let command = finding["fix"].as_str().unwrap().rsplit('`').nth(1).unwrap();
        self.command(User::Root, "bash").args(["-ec", command]).run().expect_success();
    }
}
