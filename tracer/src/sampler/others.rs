//! Who or what is behind a wait: the other end of a pipe or a socket, a lock's holder, a mount.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use recording::{Awaited, Bytes, Channel, Direction, Pid};
use rustc_hash::FxHashMap;

use super::awaited::Look;
use crate::inspect::mounts::Mounts;
use crate::inspect::{descriptors, sockets};

/// Going through every process's descriptors is slow, so waits that begin together share one search.
const SEARCH_LIFETIME: Duration = Duration::from_millis(30);
const MOST_PEERS: usize = 16;

#[derive(Default)]
pub struct Others {
    holders: FxHashMap<Bytes, Vec<(Pid, i32)>>,
    /// By the pipe, and whether its writers were asked for. Thousands may wait on the same one.
    ends: FxHashMap<(Bytes, bool), Vec<Pid>>,
    searched: Option<Instant>,
    mounts: Mounts,
}

impl Others {
    /// The wait with the other party filled in, if one can be found among `pids` or otherwise.
    pub fn complete(
        &mut self,
        awaited: Awaited,
        look: &Look,
        pids: impl Iterator<Item = Pid>,
    ) -> Option<Awaited> {
        match awaited {
            Awaited::Lock { path, .. } => {
                Some(Awaited::Lock { path, holder: Some(sockets::owner(lock_holder(look.pid)?)) })
            }
            Awaited::Channels(mut channels) => {
                if channels.iter().any(is_pipe) {
                    self.search(pids);
                }
                for channel in Arc::make_mut(&mut channels) {
                    channel.peers = self.peers(channel, look).into_iter().map(sockets::owner).collect();
                }
                channels
                    .iter()
                    .any(|channel| !channel.peers.is_empty())
                    .then_some(Awaited::Channels(channels))
            }
            _ => None,
        }
    }

    pub fn add_mount(&mut self, awaited: &mut Awaited, pid: Pid) {
        if let Awaited::Path { path, mount, .. } = awaited {
            *mount = self.mounts.holding(pid, path);
        }
    }

    /// One round of samples shares a search, however long it takes.
    pub fn begin_round(&mut self) {
        self.searched.take_if(|searched| searched.elapsed() > SEARCH_LIFETIME);
    }

    fn search(&mut self, pids: impl Iterator<Item = Pid>) {
        if self.searched.is_some() {
            return;
        }
        self.holders.clear();
        self.ends.clear();
        for pid in pids {
            for descriptor in descriptors::all(pid).unwrap_or_default() {
                self.holders.entry(descriptor.target).or_default().push((pid, descriptor.fd));
            }
        }
        self.searched = Some(Instant::now());
    }

    fn peers(&mut self, channel: &Channel, look: &Look) -> Vec<Pid> {
        if channel.socket.is_some() {
            let facts = look.copies.descriptors.then(|| sockets::from_copy(look.pid, channel.fd)).flatten();
            // Both ends of a socket pair name the process that made it.
            return facts
                .and_then(|facts| facts.peer_pid)
                .filter(|&peer| peer != look.pid)
                .into_iter()
                .collect();
        }
        let wants_writers = channel.direction == Direction::In;
        // A descriptor's link has the permissions with which it was opened.
        let access = if wants_writers { libc::S_IWUSR } else { libc::S_IRUSR };
        let is_other_end = |(pid, fd): &&(Pid, i32)| {
            std::fs::symlink_metadata(format!("/proc/{pid}/fd/{fd}"))
                .is_ok_and(|link| link.mode() & access != 0)
        };
        let holders = self.holders.get(&channel.target).filter(|_| is_pipe(channel)).into_iter().flatten();
        let find = || holders.filter(is_other_end).map(|(pid, _)| *pid).take(MOST_PEERS).collect();
        let mut peers = self.ends.entry((channel.target.clone(), wants_writers)).or_insert_with(find).clone();
        peers.dedup();
        peers
    }
}

fn is_pipe(channel: &Channel) -> bool {
    channel.target.starts_with(b"pipe:")
        || (channel.target.starts_with(b"/") && !channel.target.starts_with(b"/dev/"))
}

/// `/proc/locks` lists each lock, and under the same number, behind `->`, those who wait for it.
fn lock_holder(waiter: Pid) -> Option<Pid> {
    let locks = std::fs::read_to_string("/proc/locks").ok()?;
    let rows: Vec<Vec<&str>> = locks.lines().map(|line| line.split_whitespace().collect()).collect();
    let waiter = waiter.to_string();
    let waiting = rows.iter().find(|row| row.get(1) == Some(&"->") && row.get(5) == Some(&&*waiter))?;
    let held = rows.iter().find(|row| row.first() == waiting.first())?;
    held.get(4)?.parse().ok().filter(|&pid| pid > 0)
}
