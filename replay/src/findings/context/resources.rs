//! The resource limits, and how a process fails when it meets each.

use crate::words::size;

pub struct Resource {
    /// As `prlimit` and limits.conf have it.
    pub name: &'static str,
    /// Its letters for `ulimit`, and its name for csh's `limit`.
    pub flags: &'static str,
    pub csh_name: &'static str,
    /// What the process did, as in `ran out of descriptors`.
    pub failure: &'static str,
    pub unit: Unit,
    /// The calls that it makes fail, with the error. An empty name stands for any call.
    pub calls: &'static [(&'static str, &'static str)],
    /// What the C library and language runtimes say then.
    pub complaints: &'static [&'static str],
    pub signal: &'static str,
    /// Whether nothing but this limit gives those signs.
    pub is_sure: bool,
}

pub enum Unit {
    Count,
    Bytes,
    Seconds,
}

const NO_MEMORY: &[&str] = &[
    "Cannot allocate memory",
    "failed to map segment",
    "MemoryError",
    "bad_alloc",
    "ut of memory",
    "memory exhausted",
    "cannot allocate",
    "Unable to allocate",
    "Could not reserve",
    "insufficient virtual memory",
];
const NO_THREAD: &[&str] = &["can't start new thread", "pthread_create", "Thread creation failed"];
pub const NO_TASK: &[&str] = &[
    "fork: retry",
    "fork: Resource temporarily",
    "Cannot fork",
    "can't fork",
    "can't start new thread",
    "pthread_create",
    "Thread creation failed",
    "fork error",
    "fork failed",
    "No more processes",
];

pub const RESOURCES: &[Resource] = &[
    Resource {
        name: "nofile",
        flags: "n",
        csh_name: "descriptors",
        failure: "ran out of descriptors",
        unit: Unit::Count,
        calls: &[("", "EMFILE")],
        complaints: &["Too many open files"],
        signal: "",
        is_sure: true,
    },
    Resource {
        name: "fsize",
        flags: "f",
        csh_name: "filesize",
        failure: "could not make a file larger",
        unit: Unit::Bytes,
        calls: &[("", "EFBIG")],
        complaints: &["File too large"],
        signal: "SIGXFSZ",
        is_sure: true,
    },
    Resource {
        name: "cpu",
        flags: "t",
        csh_name: "cputime",
        failure: "ran out of CPU time",
        unit: Unit::Seconds,
        calls: &[],
        complaints: &[],
        signal: "SIGXCPU",
        is_sure: true,
    },
    Resource {
        name: "stack",
        flags: "s",
        csh_name: "stacksize",
        failure: "overflowed its stack",
        unit: Unit::Bytes,
        calls: &[],
        complaints: &[],
        signal: "",
        is_sure: true,
    },
    Resource {
        name: "memlock",
        flags: "l",
        csh_name: "memorylocked",
        failure: "could not lock or register memory",
        unit: Unit::Bytes,
        calls: &[("mlock", "ENOMEM"), ("mlock", "EPERM"), ("mlock", "EAGAIN")],
        complaints: &[
            "mlock",
            "ibv_reg_mr",
            "ibv_create_cq",
            "ibv_create_qp",
            "locked memory",
            "lock memory",
            "cannot pin",
            "to pin ",
            "register memory",
            "memory registration",
            "memlock",
            "MEMLOCK",
        ],
        signal: "",
        is_sure: false,
    },
    Resource {
        name: "as",
        flags: "v",
        csh_name: "vmemoryuse",
        failure: "ran out of address space",
        unit: Unit::Bytes,
        calls: &[("", "ENOMEM")],
        complaints: NO_MEMORY,
        signal: "",
        is_sure: false,
    },
    Resource {
        name: "data",
        flags: "d",
        csh_name: "datasize",
        failure: "ran out of memory",
        unit: Unit::Bytes,
        calls: &[("", "ENOMEM")],
        complaints: NO_MEMORY,
        signal: "",
        is_sure: false,
    },
    Resource {
        name: "nproc",
        flags: "up",
        csh_name: "maxproc",
        failure: "could not start a process or thread",
        unit: Unit::Count,
        calls: &[("fork", "EAGAIN")],
        complaints: NO_TASK,
        signal: "",
        is_sure: false,
    },
    // Each thread's stack takes some.
    Resource {
        name: "as",
        flags: "v",
        csh_name: "vmemoryuse",
        failure: "had no address space for another thread",
        unit: Unit::Bytes,
        calls: &[],
        complaints: NO_THREAD,
        signal: "",
        is_sure: false,
    },
];

impl Unit {
    pub fn shown(&self, amount: u64) -> String {
        match self {
            Self::Count => amount.to_string(),
            Self::Seconds => format!("{amount} s"),
            Self::Bytes => size(amount),
        }
    }
}
