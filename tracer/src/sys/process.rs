//! Forking, signal dispositions, credentials, and what this process inherited.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};

use nix::Result;
use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::sys::uio::RemoteIoVec;
use nix::unistd::ForkResult;
use recording::{Ids, Pid};

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static CLOSED_STANDARD_DESCRIPTORS: AtomicU8 = AtomicU8::new(0);
static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

// Before `main`, Rust ignores SIGPIPE and opens /dev/null on closed standard descriptors. A command
// must inherit neither, so this runs earlier still.
// SAFETY: `.init_array` holds functions that the loader calls once, and this one needs no runtime.
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_INHERITANCE: extern "C" fn() = {
    extern "C" fn note() {
        SIGPIPE_WAS_IGNORED.store(set_ignored(Signal::SIGPIPE, true), Ordering::Relaxed);
        // SAFETY: F_GETFD takes no argument and changes nothing.
        for fd in (0..3).filter(|&fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } == -1) {
            CLOSED_STANDARD_DESCRIPTORS.fetch_or(1 << fd, Ordering::Relaxed);
        }
    }
    note
};

/// Undoes what Rust's runtime did, in a child that is about to exec.
pub fn restore_inheritance() {
    set_ignored(Signal::SIGPIPE, SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed));
    let closed = CLOSED_STANDARD_DESCRIPTORS.load(Ordering::Relaxed);
    // SAFETY: nothing uses these again before the exec.
    (0..3).filter(|fd| closed & 1 << fd != 0).for_each(|fd| _ = unsafe { libc::close(fd) });
}

/// Closes `fd` if this process inherited it, which our own, all close-on-exec, are not.
pub fn close_if_inherited(fd: i32) {
    // SAFETY: no Rust value owns an inherited descriptor above 2.
    unsafe {
        if fd > 2 && libc::fcntl(fd, libc::F_GETFD) == 0 {
            libc::close(fd);
        }
    }
}

/// Runs `child` in a new process, which exits with its result. Call it before starting any thread.
pub fn fork(child: impl FnOnce() -> i32) -> Result<Pid> {
    // SAFETY: with one thread no lock is held, so the child may do anything.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child.as_raw()),
        // SAFETY: `_exit` runs none of the parent's clean-up.
        ForkResult::Child => unsafe { libc::_exit(catch_unwind(AssertUnwindSafe(child)).unwrap_or(125)) },
    }
}

/// Replaces a variable in place, in a child that is about to exec.
pub fn set_variable(name: &CStr, value: &CStr) {
    // SAFETY: both are C strings, and a child has one thread.
    unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) };
}

/// Ignores the signal or gives it its default action, and tells whether it was ignored.
pub fn set_ignored(signal: Signal, ignored: bool) -> bool {
    handle(signal, if ignored { SigHandler::SigIgn } else { SigHandler::SigDfl })
}

/// For a signal that has no handler.
pub fn is_ignored(signal: Signal) -> bool {
    let was_ignored = set_ignored(signal, true);
    set_ignored(signal, was_ignored);
    was_ignored
}

/// Makes the signal interrupt a wait. Unless it is SIGCONT, it also asks us to stop.
pub fn wake_on(signal: Signal) {
    extern "C" fn wake(signal: i32) {
        IS_ASKED_TO_STOP.fetch_or(signal != libc::SIGCONT, Ordering::Relaxed);
    }
    handle(signal, SigHandler::Handler(wake));
}

pub fn is_asked_to_stop() -> bool {
    IS_ASKED_TO_STOP.load(Ordering::Relaxed)
}

fn handle(signal: Signal, handler: SigHandler) -> bool {
    // SAFETY: the only handler that we install does nothing but set an atomic.
    let old = unsafe { sigaction(signal, &SigAction::new(handler, SaFlags::empty(), SigSet::empty())) };
    old.is_ok_and(|old| matches!(old.handler(), SigHandler::SigIgn))
}

/// Any signal, real-time ones too.
pub fn send_signal(pid: Pid, signal: i32) {
    // SAFETY: takes only numbers.
    unsafe { libc::kill(pid, signal) };
}

/// Lets `tracer` attach to this process although Yama allows only ancestors to.
pub fn allow_tracer(tracer: Pid) {
    // SAFETY: takes only numbers.
    unsafe { libc::prctl(libc::PR_SET_PTRACER, tracer as libc::c_ulong, 0usize, 0usize, 0usize) };
}

/// Gives the calling thread alone these ids, for good. The C library's calls would change every thread.
pub fn become_user(ids: &Ids) -> Result<()> {
    let (user, group) = (ids.euid, ids.egid.ok_or(Errno::EINVAL)?);
    // SAFETY: `setgroups` reads as many ids as it is told; the others take numbers.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_setgroups, ids.groups.len(), ids.groups.as_ptr()))?;
        Errno::result(libc::syscall(libc::SYS_setresgid, group, group, group))?;
        Errno::result(libc::syscall(libc::SYS_setresuid, user, user, user)).map(drop)
    }
}

/// Changes the calling thread's niceness, if we may.
pub fn set_niceness(niceness: i32) {
    // SAFETY: takes only numbers.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
}

pub fn allow_most_descriptors() {
    if let Ok((_, most)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
    }
}

/// A copy of another process's descriptor. Linux 5.6 and later.
pub fn copy_descriptor(pid: Pid, fd: i32) -> Result<OwnedFd> {
    // SAFETY: both calls take numbers and return a new descriptor that is ours alone.
    unsafe {
        let process =
            OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as i32);
        let copy = Errno::result(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0))?;
        Ok(OwnedFd::from_raw_fd(copy as i32))
    }
}

/// Appends these spans of another process's memory, up to the first byte that cannot be read. Unlike
/// the library's call, it needs no buffer to be zeroed first.
pub fn copy_memory(tid: Pid, spans: &[RemoteIoVec], bytes: &mut Vec<u8>) {
    let length = spans.iter().map(|span| span.len).sum();
    bytes.reserve(length);
    let room = libc::iovec { iov_base: bytes.spare_capacity_mut().as_mut_ptr().cast(), iov_len: length };
    // SAFETY: a `RemoteIoVec` is laid out as an `iovec`. The kernel fills no more than the room
    // reserved, and only what it has filled becomes part of the vector.
    unsafe {
        let copied = libc::process_vm_readv(tid, &room, 1, spans.as_ptr().cast(), spans.len() as _, 0);
        bytes.set_len(bytes.len() + usize::try_from(copied).unwrap_or(0));
    }
}

pub fn has_file_capabilities(path: &CStr) -> bool {
    // SAFETY: both are C strings, and with no buffer the call only reports a size.
    unsafe { libc::getxattr(path.as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0) > 0 }
}

/// Another process's soft and hard limit.
pub fn limit(pid: Pid, resource: u32) -> Result<[u64; 2]> {
    let mut limit = [0u64; 2];
    // SAFETY: with no new limit given, the kernel only writes two 64-bit numbers.
    Errno::result(unsafe { libc::syscall(libc::SYS_prlimit64, pid, resource, 0usize, &mut limit) })?;
    Ok(limit)
}
