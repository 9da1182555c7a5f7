//! What a process's descriptors are open on. Only `/proc` is asked, never the file system behind.

use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;
use nix::dir::Dir;
use nix::fcntl::{OFlag, readlinkat};
use nix::sys::stat::Mode;
use recording::{Descriptor, Pid, SocketId, Target};

use super::{proc_file, proc_link};

/// Only the lowest are listed.
const MOST_DESCRIPTORS: usize = 1024;

pub fn all(pid: Pid) -> Option<Vec<Descriptor>> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY;
    let mut folder = Dir::open(format!("/proc/{pid}/fd").as_str(), flags, Mode::empty()).ok()?;
    let numbers = folder.iter().filter_map(|entry| entry.ok()?.file_name().to_str().ok()?.parse().ok());
    let numbers: Vec<i32> = numbers.take(MOST_DESCRIPTORS).collect();
    let describe = |fd: i32| {
        let target = readlinkat(&folder, fd.to_string().as_str()).ok()?;
        Some(Descriptor { fd, target: target.into_vec().into() })
    };
    Some(numbers.into_iter().filter_map(describe).collect())
}

pub fn link(tid: Pid, fd: i32) -> Option<Vec<u8>> {
    proc_link(tid, format_args!("fd/{fd}"))
}

pub fn socket_id(link: &[u8]) -> Option<SocketId> {
    link.strip_prefix(b"socket:[")?.strip_suffix(b"]")?.to_str().ok()?.parse().ok().map(SocketId)
}

/// What `fd` is open on, just after `moved` bytes went through it.
pub fn target(tid: Pid, fd: i32, moved: usize) -> Target {
    let Some(link) = link(tid, fd) else { return Target::Other };
    if let Some(id) = socket_id(&link) {
        return Target::Socket { id, peer: None };
    }
    if link.starts_with(b"pipe:") {
        return Target::Pipe;
    }
    if !link.starts_with(b"/") || (link.starts_with(b"/dev/") && !link.starts_with(b"/dev/shm/")) {
        return Target::Other;
    }
    let info = proc_file(tid, &format!("fdinfo/{fd}")).unwrap_or_default();
    let mut values = info.lines().filter_map(|line| line.fields().nth(1)?.to_str().ok());
    let position = values.next().and_then(|decimal| decimal.parse::<u64>().ok());
    let flags = values.next().and_then(|octal| i32::from_str_radix(octal, 8).ok()).unwrap_or(0);
    match position.map(|position| position.checked_sub(moved as u64)) {
        None => Target::Other,
        // A named pipe, whose position stays 0.
        Some(None) => Target::Pipe,
        // Ksh collects a command's output in such a file.
        Some(_) if flags & libc::O_ACCMODE == libc::O_RDWR && link.ends_with(b" (deleted)") => Target::Pipe,
        Some(Some(offset)) => {
            let path = link.strip_suffix(b" (deleted)").unwrap_or(&link).into();
            Target::File { path, offset, size: None, close_on_exec: flags & libc::O_CLOEXEC != 0 }
        }
    }
}
