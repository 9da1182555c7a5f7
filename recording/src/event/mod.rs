//! The facts that a recording holds. The types in this folder are the file format: see `docs/format.md`.

mod activity;
mod gap;
mod loaded;
mod network;
mod process;
mod search;
mod socket;
mod source;
mod trouble;

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::activity::*;
pub use self::gap::*;
pub use self::loaded::*;
pub use self::network::*;
pub use self::process::*;
pub use self::search::*;
pub use self::socket::*;
pub use self::source::*;
pub use self::trouble::*;
use crate::{Bytes, Edit, Errno};

/// The newest format that this build reads, and the one that it writes.
pub const FORMAT_VERSION: u32 = 1;

/// Microseconds on the recording's own clock: since boot, or a log's time stamps.
pub type Micros = u64;
pub type Pid = i32;

/// Names a process within one recording. Unlike a pid it is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessId(pub u64);

/// Refers to an earlier [`Event::Environment`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EnvironmentId(pub u64);

/// Refers to an earlier [`Event::Text`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TextId(pub u64);

/// Names a socket within one recording: its inode, or a serial number in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SocketId(pub u64);

/// The first line of a recording.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The format version.
    pub launchtrace: u32,
    pub origin: Origin,
    pub host: Option<String>,
    pub boot_id: Option<String>,
    pub kernel: Option<String>,
    /// Masks compare only between recordings with the same key id.
    pub key_id: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// `trace -- CMD`: the first process is the command.
    Command { trigger: String },
    /// `trace -p PID`.
    Attach { trigger: String },
    /// `trace snapshot`: a brief look through `/proc` at processes that were never traced.
    Snapshot,
    /// A strace log, to which [`Record::line`] refers.
    Log { name: String },
    #[default]
    Unknown,
}

/// Every line of a recording after the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(rename = "t", default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Micros>,
    /// Where a strace log says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
    /// None for what concerns the whole recording.
    #[serde(rename = "p", default, skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessId>,
    /// The thread, unless it is the process's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Pid>,
    pub event: Event,
}

impl From<Event> for Record {
    fn from(event: Event) -> Self {
        Self { time: None, line: None, process: None, thread: None, event }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The wall clock at this record's time, in microseconds since 1970.
    Clock {
        wall: Micros,
    },
    /// Where this process and its descendants run; without a process, the whole recording.
    Host {
        name: Option<String>,
        addresses: Box<[IpAddr]>,
        /// All of them, the loopback too. Logs do not say.
        #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
        interfaces: Box<[Interface]>,
    },
    /// Defines an environment, as edits to an earlier one or to an empty one.
    Environment {
        id: EnvironmentId,
        base: Option<EnvironmentId>,
        edits: Vec<Edit>,
    },
    /// Defines a text, so that it is stored once however many processes read it.
    Text {
        id: TextId,
        text: Bytes,
    },
    /// The first record of every process.
    Spawn(Spawn),
    Exec(Box<Exec>),
    /// A log revealed only later that the running program is a script with this `#!` line.
    Interpreter {
        argv: Vec<Bytes>,
    },
    /// Follows an exec in a live recording, or a call that changed it in a log.
    State(Box<State>),
    Exit(Exit),
    /// A signal that reached the process. Routine ones such as SIGCHLD are left out.
    Signal {
        number: i32,
        sender: Option<Pid>,
    },
    /// Whole lines of a file that a shell executes or that steers a launch.
    Source(Source),
    /// A shell read the end of the file on this descriptor. Not every shell does.
    SourceEnd {
        fd: i32,
    },
    /// Bash changed an exported variable. No value means that it is exported no longer.
    ShellChange {
        name: Bytes,
        value: Option<Bytes>,
        at: ShellPosition,
    },
    /// Where bash is as it does what its next record says: read a file, or exec.
    ShellAt(ShellPosition),
    /// What tcsh or zsh exports just now, between two files.
    ShellEnvironment {
        environment: EnvironmentId,
    },
    /// The program called `getenv`. Each name is recorded once.
    Asked {
        name: Bytes,
        found: bool,
    },
    /// Whole lines, where the program ended them.
    Stderr {
        text: Bytes,
    },
    /// A file that could not be opened while a program started.
    OpenFailed {
        path: Bytes,
        error: Errno,
    },
    CallFailed(Box<FailedCall>),
    File(Box<FileFacts>),
    Search(Box<Search>),
    Crash(Box<Crash>),
    Cgroup(Box<CgroupLimit>),
    Socket(Box<Socket>),
    /// A question to a name server.
    Lookup {
        name: Bytes,
        server: Option<Address>,
    },
    /// Follows the first bind of a process that gave EADDRINUSE.
    PortHeld(Box<HeldPort>),
    Polled(Box<PolledFile>),
    /// A launcher used up this much of the standard input that it shared with this process, its parent.
    InputTaken {
        child: Pid,
        bytes: u64,
    },
    /// One of the first writes to the pipe that is the stdout of a `-c` shell, since that read a file.
    Printed {
        bytes: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at: Option<ShellPosition>,
    },
    Message(Arc<Message>),
    /// What this thread does from now until its next such record, or the process's exec or end.
    Activity(Box<Activity>),
    Busy(Load),
    /// The program began with SIGCHLD blocked; or, if `is_pending`, it waits while one that it would handle is held back.
    ChildSignalBlocked {
        is_pending: bool,
    },
    /// A rank has come this far. Its spawn and exec have records of their own.
    Milestone(Milestone),
    /// Files that the running program is made of. A later record adds to an earlier one.
    Loaded {
        files: Vec<LoadedFile>,
    },
    /// The mounts that hold a rank's or a command's working directory and binary.
    Mounts {
        mounts: Vec<Mount>,
    },
    Gap(Box<Gap>),
    /// The last record. A recording without one was cut short.
    End {
        reason: EndReason,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    /// The command, or the last traced process, ended; or a log did.
    Finished,
    /// By Ctrl-C, a signal or `--for`.
    Stopped,
    /// A gap says what went wrong.
    #[serde(other)]
    Trouble,
}
