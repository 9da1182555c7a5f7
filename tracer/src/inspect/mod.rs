//! Reads facts about a process from its memory and from `/proc`.

pub mod bash;
pub mod binaries;
pub mod cgroups;
pub mod descriptors;
pub mod elsewhere;
pub mod exec_stack;
pub mod file_facts;
pub mod files;
pub mod host;
pub mod identity;
pub mod maps;
pub mod memory;
pub mod mounts;
pub mod processes;
pub mod sockets;
pub mod state;
pub mod status;

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use recording::Pid;

/// A file in `/proc/PID`.
pub fn proc_file(pid: Pid, name: &str) -> Option<Vec<u8>> {
    // With room to spare, which `fs::read` would spend two more calls and several reads on.
    let mut content = Vec::with_capacity(4096);
    File::open(format!("/proc/{pid}/{name}")).ok()?.take(u64::MAX).read_to_end(&mut content).ok()?;
    Some(content)
}

/// Where a link in `/proc/PID` leads.
pub fn proc_link(pid: Pid, name: impl std::fmt::Display) -> Option<Vec<u8>> {
    std::fs::read_link(format!("/proc/{pid}/{name}")).ok().map(|path| path.into_os_string().into_vec())
}

/// How we reach what the process calls `path`, whatever its root and working directory.
pub fn path_from(pid: Pid, path: &[u8]) -> PathBuf {
    let (start, rest) = path.strip_prefix(b"/").map_or(("cwd", path), |rest| ("root", rest));
    let mut whole = Path::new("/proc").join(pid.to_string()).join(start).into_os_string();
    whole.push("/");
    whole.push(OsStr::from_bytes(rest));
    whole.into()
}
