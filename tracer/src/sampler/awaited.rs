//! One look at a thread: the call that it is in, and what that call's arguments name.

use bstr::ByteSlice;
use recording::{Awaited, Bytes, Channel, Direction, Pid, Socket};

use super::Copies;
use crate::arch::{Blocking, SleepingCall, blocking_call};
use crate::inspect::memory::Memory;
use crate::inspect::{descriptors, proc_file, proc_link, sockets};

const MOST_CHANNELS: usize = 32;
const MOST_POLLED: u64 = 4096;
const POLL_ENTRY: usize = size_of::<libc::pollfd>();

pub struct Look {
    pub pid: Pid,
    pub tid: Pid,
    pub is_native: bool,
    pub copies: Copies,
}

impl Look {
    /// None if the thread is gone.
    pub fn awaited(&self) -> Option<Awaited> {
        let line = self.file("syscall");
        if line.as_ref().is_some_and(|line| line.starts_with(b"running")) {
            return Some(Awaited::Cpu);
        }
        let stat = self.file("stat")?;
        match stat.rsplit_str(") ").next()?.first()? {
            b'R' => Some(Awaited::Cpu),
            b't' => Some(Awaited::Tracer),
            b'T' => Some(Awaited::Stopped),
            b'Z' | b'X' => None,
            _ => Some(line.and_then(|line| self.in_call(&line)).unwrap_or(Awaited::Kernel)),
        }
    }

    fn file(&self, name: &str) -> Option<Vec<u8>> {
        proc_file(self.pid, &format!("task/{}/{name}", self.tid))
    }

    fn sleeps_in(&self, functions: &[&str]) -> bool {
        self.file("wchan").is_some_and(|name| functions.iter().any(|function| name.contains_str(function)))
    }

    fn parse_call(&self, line: &[u8]) -> Option<(i64, [u64; 3])> {
        SleepingCall::parse(line).filter(|_| self.is_native).map(|call| (call.number as i64, call.args))
    }

    /// The connect that it is blocked in, which causes no stop until it returns.
    pub fn connect(&self) -> Option<Socket> {
        let (libc::SYS_connect, [fd, address, length]) = self.parse_call(&self.file("syscall")?)? else {
            return None;
        };
        let length = (length as u32 as usize).min(size_of::<libc::sockaddr_storage>());
        let peer = sockets::parse_address(&Memory::new(self.tid, self.copies.memory).bytes(address, length))?;
        Some(Socket::unanswered(descriptors::socket_id(&descriptors::link(self.tid, fd as i32)?)?, peer))
    }

    fn in_call(&self, line: &[u8]) -> Option<Awaited> {
        let (number, [first, second, third]) = self.parse_call(line)?;
        let call = blocking_call(number)?;
        let memory = Memory::new(self.tid, self.copies.memory);
        let child = |pid: u64| Awaited::Child {
            pid: Some(pid as Pid).filter(|&pid| pid > 0 && self.shares_our_pids()),
        };
        Some(match call {
            Blocking::Descriptor(direction) => self.on_descriptor(first as i32, direction)?,
            Blocking::Poll => self.on_channels(polled(memory, first, second)),
            Blocking::Select => self.on_channels(selected(memory, first, [second, third])),
            Blocking::Epoll => self.on_channels(self.registered(first as i32)?),
            Blocking::Wait => child(first),
            Blocking::WaitId => child(if first == libc::P_PID as u64 { second } else { 0 }),
            Blocking::Vfork => child(0),
            Blocking::Sleep => Awaited::Sleep,
            Blocking::Thread => Awaited::Thread,
            Blocking::Signal => Awaited::Signal,
            Blocking::Lock => {
                Awaited::Lock { path: descriptors::link(self.tid, first as i32)?.into(), holder: None }
            }
            Blocking::Path => self.on_path(libc::AT_FDCWD, memory.string(first)?)?,
            Blocking::PathAt => self.on_path(first as i32, memory.string(second)?)?,
            // It goes on with an interrupted call, whose arguments are still in place.
            Blocking::Restart if self.sleeps_in(&["poll"]) => self.on_channels(polled(memory, first, second)),
            Blocking::Restart if self.sleeps_in(&["futex"]) => Awaited::Thread,
            Blocking::Restart => Awaited::Sleep,
        })
    }

    fn shares_our_pids(&self) -> bool {
        proc_link(self.pid, "ns/pid") == proc_link(std::process::id() as Pid, "ns/pid")
    }

    fn on_descriptor(&self, fd: i32, direction: Direction) -> Option<Awaited> {
        let channel = self.channel(fd, direction)?;
        let is_file = channel.target.starts_with(b"/")
            && !channel.target.starts_with(b"/dev/")
            && !self.sleeps_in(&["pipe"]);
        Some(if is_file {
            Awaited::Path { path: channel.target, is_fifo: false, mount: None }
        } else {
            Awaited::Channels([channel].into())
        })
    }

    fn on_channels(&self, awaited: Vec<(i32, Direction)>) -> Awaited {
        let channels = awaited.into_iter().filter_map(|(fd, direction)| self.channel(fd, direction));
        let channels: Vec<Channel> = channels.take(MOST_CHANNELS).collect();
        if channels.is_empty() { Awaited::Sleep } else { Awaited::Channels(channels.into()) }
    }

    fn channel(&self, fd: i32, direction: Direction) -> Option<Channel> {
        let target = descriptors::link(self.tid, fd)?;
        Some(Channel {
            direction,
            fd,
            socket: descriptors::socket_id(&target),
            target: target.into(),
            peers: Vec::new(),
        })
    }

    fn registered(&self, epoll: i32) -> Option<Vec<(i32, Direction)>> {
        let info = self.file(&format!("fdinfo/{epoll}"))?;
        let entry = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["tfd:", fd, "events:", events, ..] => {
                Some((fd.parse().ok()?, direction(u32::from_str_radix(events, 16).ok()? as i16)))
            }
            _ => None,
        };
        let mut registered: Vec<_> = info.to_str().ok()?.lines().filter_map(entry).collect();
        registered.sort_by_key(|(fd, _)| *fd);
        Some(registered)
    }

    fn on_path(&self, folder: i32, path: Bytes) -> Option<Awaited> {
        let path = if path.starts_with(b"/") {
            path
        } else {
            let start = if folder == libc::AT_FDCWD {
                proc_link(self.tid, "cwd")
            } else {
                descriptors::link(self.tid, folder)
            }?;
            let rest = path.strip_prefix(b"./").unwrap_or(&path);
            if rest.is_empty() {
                start.into()
            } else {
                [start.strip_suffix(b"/").unwrap_or(&start), rest].join(&b'/').into()
            }
        };
        Some(Awaited::Path {
            path,
            is_fifo: self.sleeps_in(&["wait_for_partner", "fifo_open", "pipe_wait"]),
            mount: None,
        })
    }
}

/// Poll and epoll use the same bits.
fn direction(events: i16) -> Direction {
    if events & libc::POLLOUT != 0 { Direction::Out } else { Direction::In }
}

fn polled(memory: Memory, array: u64, count: u64) -> Vec<(i32, Direction)> {
    let array = memory.bytes(array, count.min(MOST_POLLED) as usize * POLL_ENTRY);
    let entries = array.as_chunks::<POLL_ENTRY>().0.iter();
    entries
        .map(|&[a, b, c, d, e, f, ..]| {
            (i32::from_ne_bytes([a, b, c, d]), direction(i16::from_ne_bytes([e, f])))
        })
        .collect()
}

fn selected(memory: Memory, count: u64, sets: [u64; 2]) -> Vec<(i32, Direction)> {
    let count = (count as u32 as u64).min(MOST_POLLED) as usize;
    let members = |(set, direction)| {
        let bits = memory.bytes(set, count.div_ceil(8));
        (0..count)
            .filter(move |fd| bits.get(fd / 8).is_some_and(|byte| byte >> (fd % 8) & 1 == 1))
            .map(move |fd| (fd as i32, direction))
    };
    sets.into_iter().zip([Direction::In, Direction::Out]).flat_map(members).collect()
}
