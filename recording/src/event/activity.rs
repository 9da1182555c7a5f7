//! Where time goes: what a thread waits for, and how far a rank has come.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Direction, Micros, Mount, Owner, Pid, SocketId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub on: Awaited,
    /// Seen by looking now and then, so it began up to this long before the record's time, and
    /// shorter ones may have gone unseen. None where a log gives the call's own times.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled: Option<Micros>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Awaited {
    /// Nothing: it runs, or could. A rank may spin while it waits for its peers.
    Cpu,
    /// A read, write, connect or accept; or a poll, which waits for any of several.
    Channels(Arc<[Channel]>),
    /// The end of a child; of any, without a pid. The pid is as [`Spawn::pid`](crate::Spawn) has it.
    Child {
        pid: Option<Pid>,
    },
    Sleep,
    /// `flock` or `fcntl`. The holder need not be recorded.
    Lock {
        path: Bytes,
        holder: Option<Owner>,
    },
    /// A call on a file or a path: a slow file system, or a FIFO whose other end nobody has opened.
    Path {
        path: Bytes,
        is_fifo: bool,
        mount: Option<Mount>,
    },
    /// A futex or a semaphore: most often another thread.
    Thread,
    /// `pause`, `sigsuspend` or `sigwait`. Shells wait for children that way too.
    Signal,
    /// Stopped by job control.
    Stopped,
    /// It has ended, and its parent has not collected it. Only a snapshot or an attach finds these.
    Defunct,
    /// Held in a stop by the tracer: the cost of tracing.
    Tracer,
    /// Some other call, or a page fault.
    #[serde(other)]
    Kernel,
}

/// One thing that a thread waits to read from (`In`) or to write to (`Out`).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Channel {
    pub direction: Direction,
    pub fd: i32,
    /// As in [`Descriptor::target`](crate::Descriptor).
    pub target: Bytes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub socket: Option<SocketId>,
    /// Who holds the other end of a pipe or a local socket, where that was looked up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<Owner>,
}

/// A thread of a rank wanted a CPU for most of the time that ends at this record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// Those that it was allowed all that time, as in `0-3,8`.
    pub cpus: String,
    pub span: Micros,
    pub ran: Micros,
    /// Ready to run, while others had its CPUs.
    pub waited: Micros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Milestone {
    MpiInitCalled,
    MpiInitReturned,
}

/// A file that a process probed again and again between sleeps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolledFile {
    pub path: Bytes,
    pub exists: bool,
    /// How long ago it was last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub age: Option<Micros>,
}

impl PolledFile {
    /// Libraries and shells probe the system's own files in passing.
    pub fn may_be(path: &[u8]) -> bool {
        let system = ["/proc/", "/sys/", "/etc/", "/usr/", "/lib", "/bin/", "/sbin/"];
        !matches!(path, b"" | b"." | b"/") && !system.iter().any(|start| path.starts_with(start.as_bytes()))
    }
}

impl Channel {
    pub fn is_terminal(&self) -> bool {
        self.target.starts_with(b"/dev/tty") || self.target.starts_with(b"/dev/pts/")
    }
}

impl Activity {
    /// Its strings that came from the traced process.
    pub(crate) fn strings(&mut self) -> Vec<&mut Bytes> {
        match &mut self.on {
            Awaited::Channels(channels) => Arc::make_mut(channels)
                .iter_mut()
                .flat_map(|Channel { target, peers, .. }| {
                    peers.iter_mut().flat_map(|peer| &mut peer.name).chain([target])
                })
                .collect(),
            Awaited::Lock { path, holder } => {
                holder.iter_mut().flat_map(|it| &mut it.name).chain([path]).collect()
            }
            Awaited::Path { path, mount, .. } => {
                mount.iter_mut().flat_map(Mount::strings).chain([path]).collect()
            }
            _ => Vec::new(),
        }
    }
}
