//! Perf events that count one thread's system calls or breakpoint hits.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::Result;
use nix::errno::Errno;
use perf_event_open_sys::{bindings, ioctls, perf_event_open};
use recording::Pid;

const F_SETSIG: i32 = 10;
const F_SETOWN_EX: i32 = 15;
const F_OWNER_TID: i32 = 0;

static OPEN_EVENTS: AtomicUsize = AtomicUsize::new(0);

pub enum Source {
    Tracepoint {
        id: u64,
        filter: Rc<CStr>,
    },
    Instruction(u64),
    /// A write to the four bytes at this address.
    Write(u64),
}

impl Source {
    fn attributes(&self) -> bindings::perf_event_attr {
        let mut attributes =
            bindings::perf_event_attr { size: bindings::PERF_ATTR_SIZE_VER1, ..Default::default() };
        attributes.__bindgen_anon_1.sample_period = 1;
        let (address, kind, length) = match *self {
            Self::Tracepoint { id, .. } => {
                attributes.type_ = bindings::PERF_TYPE_TRACEPOINT;
                attributes.config = id;
                return attributes;
            }
            Self::Instruction(address) => (address, bindings::HW_BREAKPOINT_X, size_of::<libc::c_long>()),
            Self::Write(address) => (address, bindings::HW_BREAKPOINT_W, 4),
        };
        attributes.type_ = bindings::PERF_TYPE_BREAKPOINT;
        attributes.bp_type = kind;
        attributes.__bindgen_anon_3.bp_addr = address;
        attributes.__bindgen_anon_4.bp_len = length as u64;
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes
    }
}

/// Closing it, or our death, removes all trace of it from the thread.
pub struct PerfEvent(OwnedFd);

impl PerfEvent {
    /// A `tid` of 0 is the calling thread.
    pub fn open(tid: Pid, source: &Source) -> Result<Self> {
        let mut attributes = source.attributes();
        // No CLOEXEC flag, which old kernels refuse: the process that opens these never execs.
        // SAFETY: the attributes are initialised, and the new descriptor is ours alone.
        let event = Self(unsafe {
            OwnedFd::from_raw_fd(Errno::result(perf_event_open(&mut attributes, tid, -1, -1, 0))?)
        });
        OPEN_EVENTS.fetch_add(1, Ordering::Relaxed);
        if let Source::Tracepoint { filter, .. } = source {
            // SAFETY: the kernel only reads the string.
            Errno::result(unsafe { ioctls::SET_FILTER(event.fd(), filter.as_ptr().cast_mut()) })?;
        }
        Ok(event)
    }

    /// Turns one breakpoint into another, in a quarter of the time that a new one takes. Linux 4.17 and later.
    pub fn move_to(&self, source: &Source) -> Result<()> {
        // SAFETY: the attributes are initialised, and outlive the call.
        Errno::result(unsafe { ioctls::MODIFY_ATTRIBUTES(self.fd(), &mut source.attributes()) }).map(drop)
    }

    /// Makes each count send `signal` to the thread.
    pub fn ring(&self, tid: Pid, signal: i32) -> Result<()> {
        // SAFETY: F_SETOWN_EX reads two ints; the others take numbers.
        unsafe {
            Errno::result(libc::fcntl(self.fd(), F_SETOWN_EX, &[F_OWNER_TID, tid]))?;
            Errno::result(libc::fcntl(self.fd(), F_SETSIG, signal))?;
            Errno::result(libc::fcntl(self.fd(), libc::F_SETFL, libc::O_ASYNC)).map(drop)
        }
    }

    pub fn count(&self) -> u64 {
        let mut count = [0; 8];
        nix::unistd::read(&self.0, &mut count).map_or(0, |_| u64::from_ne_bytes(count))
    }

    pub fn fd(&self) -> i32 {
        self.0.as_raw_fd()
    }

    pub fn open_count() -> usize {
        OPEN_EVENTS.load(Ordering::Relaxed)
    }
}

impl Drop for PerfEvent {
    fn drop(&mut self) {
        OPEN_EVENTS.fetch_sub(1, Ordering::Relaxed);
    }
}
