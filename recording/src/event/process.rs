//! A process: its birth, its programs, what it inherits, and its end.

use serde::{Deserialize, Serialize};

use crate::{Bytes, EnvironmentId, Errno, Pid, ProcessId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spawn {
    pub pid: Pid,
    /// The pid inside its own pid namespace, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inner_pid: Option<Pid>,
    /// The process that created it, which is not always its parent.
    pub creator: Option<ProcessId>,
    /// It was running before the recording began; an exec that follows is what `/proc` showed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub existing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exec {
    #[serde(flatten)]
    pub program: Program,
    /// None where it was not captured.
    pub environment: Option<EnvironmentId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Errno>,
}

/// What an exec call asked for, and what the kernel made of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub path: Bytes,
    pub argv: Vec<Bytes>,
    /// The binary that runs, links resolved; for a script, its interpreter. Logs do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binary: Option<Bytes>,
    /// The words of a script's `#!` line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interpreter: Vec<Bytes>,
}

/// What a process inherits besides its environment. A field that is absent is as it was before,
/// in this process or its creator, or else unknown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids: Option<Ids>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub umask: Option<u32>,
    /// By the names that `prlimit` uses, such as `nofile`. A log gives only those that were set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits: Option<Vec<Limit>>,
    /// The CPUs that it may run on, as in `0-3,8`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub descriptors: Option<Vec<Descriptor>>,
}

impl State {
    /// Takes from an earlier state what this one leaves out.
    pub fn fill_from(&mut self, older: Self) {
        let Self { cwd, ids, umask, limits, affinity, descriptors } = std::mem::take(self);
        *self = Self {
            cwd: cwd.or(older.cwd),
            ids: ids.or(older.ids),
            umask: umask.or(older.umask),
            limits: limits.or(older.limits),
            affinity: affinity.or(older.affinity),
            descriptors: descriptors.or(older.descriptors),
        };
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ids {
    pub uid: u32,
    pub euid: u32,
    pub gid: Option<u32>,
    pub egid: Option<u32>,
    pub groups: Vec<u32>,
}

/// None means unlimited.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub name: std::borrow::Cow<'static, str>,
    pub soft: Option<u64>,
    pub hard: Option<u64>,
}

impl Limit {
    /// In the order of Linux's numbers for them.
#[rustfmt::skip]
    pub const NAMES: [&str; 16] = [
        "cpu", "fsize", "data", "stack", "core", "rss", "nproc", "nofile", "memlock", "as", "locks",
        "sigpending", "msgqueue", "nice", "rtprio", "rttime",
    ];
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Descriptor {
    pub fd: i32,
    /// As `/proc` shows it: a path, `pipe:[N]` or `socket:[N]`, where N is a [`SocketId`].
    pub target: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

/// Numbers in their order, with runs as in `0-3,7`, which is how CPUs are listed.
pub fn ranges(numbers: impl IntoIterator<Item = u32>) -> String {
    let numbers = Vec::from_iter(numbers);
    let runs = numbers.chunk_by(|one, next| one.checked_add(1) == Some(*next)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
