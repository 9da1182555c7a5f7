//! The kernel's tracepoint at the return from every system call.
//!
//! While any event is open on it, every call on the node takes about 0.1 µs longer. Closing the last
//! one takes the kernel up to 75 ms, which no tracee should wait for, so we keep an idle one.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::fs;
use std::rc::Rc;

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{geteuid, getpid, getppid};

use crate::sys::perf::{PerfEvent, Source};

const TRACEFS: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];

pub struct Tracepoint {
    id: u64,
    idle_event: Cell<Option<PerfEvent>>,
}

impl Tracepoint {
    /// None unless it counts a call of our own. Call it on the process's first thread.
    pub fn try_out() -> Option<Self> {
        let id = id().or_else(id_from_private_mount)?;
        let event = idle_event(id)?;
        let before = event.count();
        getppid();
        (event.count() == before + 1).then(|| Self { id, idle_event: Cell::new(Some(event)) })
    }

    /// For an event that is about to be opened.
    pub fn source(&self, filter: Rc<CStr>) -> Source {
        self.idle_event.set(self.idle_event.take().or_else(|| idle_event(self.id)));
        Source::Tracepoint { id: self.id, filter }
    }

    /// Call it when no bell uses it any more.
    pub fn release(&self) {
        if let Some(event) = self.idle_event.take() {
            crate::errands::leave(move || drop(event));
        }
    }
}

impl Drop for Tracepoint {
    /// The idle event lasts until the process exits, which nobody waits for.
    fn drop(&mut self) {
        std::mem::forget(self.idle_event.take());
    }
}

fn idle_event(id: u64) -> Option<PerfEvent> {
    let filter = CString::new(format!("id=={}", libc::SYS_getppid)).ok()?.into();
    PerfEvent::open(getpid().as_raw(), &Source::Tracepoint { id, filter }).ok()
}

fn id() -> Option<u64> {
    let read = |root| fs::read_to_string(format!("{root}/events/raw_syscalls/sys_exit/id")).ok();
    TRACEFS.into_iter().find_map(read)?.trim().parse().ok()
}

/// Mounts tracefs in a namespace that only one short-lived thread ever sees.
fn id_from_private_mount() -> Option<u64> {
    let (sender, receiver) = std::sync::mpsc::channel();
    let mount_and_read = move || {
        const NONE: Option<&str> = None;
        unshare(CloneFlags::CLONE_NEWNS).ok()?;
        mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).ok()?;
        mount(Some("tracefs"), TRACEFS[0], Some("tracefs"), MsFlags::empty(), NONE).ok()?;
        sender.send(id()?).ok()
    };
    // Not joined: taking the namespace down again is slow.
    geteuid().is_root().then(|| crate::errands::leave(move || _ = mount_and_read()))?;
    receiver.recv().ok()
}
