//! What is looked at once something has gone wrong.

use serde::{Deserialize, Serialize};

use crate::{Bytes, Errno, Mount};

pub const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A call that failed in a way that healthy programs seldom meet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedCall {
    /// Variants share a name: `mkdirat` is `mkdir`, `prlimit64` is `setrlimit`, `clone` is `fork`.
    /// Empty where only `errno` was seen, as the program put it into words.
    pub call: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Bytes>,
    pub error: Errno,
}

/// What a path was for a process in trouble, seen with that process's own rights.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileFacts {
    /// As the process named it.
    pub path: Bytes,
    /// Why it could not be reached. The other fields then describe `nearest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Errno>,
    /// The deepest folder above it that could be reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nearest: Option<Bytes>,
    /// Where it points, if it is a symbolic link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<Bytes>,
    /// `st_mode`: the type and the permissions.
    pub mode: u32,
    pub owner: u32,
    pub size: u64,
    /// In seconds since 1970.
    pub modified: i64,
    /// What it is as a program, where an exec refused it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<ProgramStart>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<Mount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub space: Option<Space>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProgramStart {
    /// The `#!` line without its line feed, but with any byte-order mark and carriage return.
    Script { line: Bytes },
    /// `machine` is ELF's number for the processor.
    Elf { machine: u16, loader: Option<Bytes> },
    #[serde(other)]
    Other,
}

/// Of a file system, as an ordinary user may use it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub bytes: u64,
    pub free_bytes: u64,
    /// None where files are not counted.
    pub free_files: Option<u64>,
}

/// Where the processor raised the signal of the record before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Crash {
    pub address: u64,
    /// The file that is mapped at that address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mapped: Option<Bytes>,
    /// The binary or library that holds the instruction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_in: Option<Bytes>,
    /// For SIGILL, the instruction's first two bytes, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction: Option<String>,
    /// The stack could not grow to that address.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stack_overflow: bool,
}

/// A control group whose limit has bitten: the process's own, or one above it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CgroupLimit {
    /// As in `/proc/PID/cgroup`.
    pub path: Bytes,
    pub resource: Resource,
    /// In bytes or tasks. None where no group has a limit, so that the whole node ran out.
    pub limit: Option<u64>,
    /// How many processes it has killed, or forks refused, since the group was made.
    pub times: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Memory,
    Tasks,
}

impl FailedCall {
    /// The errors that are worth a record whichever call gave them.
    const SHORTAGES: [&str; 8] =
        ["EMFILE", "ENFILE", "ENOMEM", "ENOSPC", "EDQUOT", "EFBIG", "EROFS", "ENAMETOOLONG"];

    /// Whether the path that matters is the one of the descriptor in the call's first argument.
    pub fn is_about_descriptor(call: &str, error: &str) -> bool {
        matches!(call, "write" | "ftruncate" | "fallocate") && matches!(error, "ENOSPC" | "EDQUOT")
    }

    /// None for a failure that tells nothing.
    pub fn notable(call: &str, error: &str, path: impl FnOnce() -> Option<Bytes>) -> Option<Self> {
        let is_notable = match call {
            "chdir" | "sched_setaffinity" | "process_vm_readv" | "process_vm_writev" | "mlock" => true,
            "mkdir" => error != "EEXIST",
            "setrlimit" => error == "EPERM",
            "fork" => error == "EAGAIN",
            "write" => matches!(error, "EBADF" | "ENOTSOCK"),
            _ => false,
        };
        (is_notable || Self::SHORTAGES.contains(&error)).then(|| Self {
            call: call.into(),
            path: path(),
            error: error.into(),
        })
    }
}

impl ProgramStart {
    /// The interpreter or loader that the kernel looks for next.
    pub fn interpreter(&self) -> Option<&[u8]> {
        match self {
            Self::Script { line } => {
                line.strip_prefix(b"#!")?.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty())
            }
            Self::Elf { loader, .. } => loader.as_deref(),
            Self::Other => None,
        }
    }
}

impl FileFacts {
    /// Its strings that came from the traced process.
    pub(crate) fn strings(&mut self) -> impl Iterator<Item = &mut Bytes> {
        let start = match &mut self.program {
            Some(ProgramStart::Script { line }) => Some(line),
            Some(ProgramStart::Elf { loader, .. }) => loader.as_mut(),
            Some(ProgramStart::Other) | None => None,
        };
        let mount = self.mount.iter_mut().flat_map(Mount::strings);
        [&mut self.path].into_iter().chain(&mut self.nearest).chain(&mut self.link).chain(start).chain(mount)
    }
}
