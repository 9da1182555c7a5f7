//! The processes of this host, as far as `/proc` shows them to us.

use nix::unistd::{getpid, getppid};
use procfs::process::{Stat, all_processes};
use recording::{Environment, Pid};
use rustc_hash::FxHashMap;

use super::proc_file;

/// The kernel keeps this much of a program's name.
const NAME_LENGTH: usize = 15;

pub fn all() -> impl Iterator<Item = Pid> {
    all_processes().into_iter().flatten().flatten().map(|process| process.pid)
}

fn stats() -> impl Iterator<Item = Stat> {
    all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok())
}

/// Those of this name, but for those whose parent has it too.
pub fn named(name: &str) -> Vec<Pid> {
    let name = &name.as_bytes()[..name.len().min(NAME_LENGTH)];
    let namesakes = Vec::from_iter(stats().filter(|stat| stat.comm.as_bytes() == name && stat.state != 'Z'));
    let is_first = |it: &&Stat| namesakes.iter().all(|other| other.pid != it.ppid);
    namesakes.iter().filter(is_first).map(|it| it.pid).collect()
}

/// Those whose environment puts them in this job.
pub fn of_job(job: &str) -> Vec<Pid> {
    let is_in_job = |&pid: &Pid| {
        let block = proc_file(pid, "environ").unwrap_or_default();
        let environment: Environment = block.split(|&byte| byte == 0).collect();
        launchers::job_id(&environment).is_some_and(|id| launchers::is_job(id, job))
    };
    all().filter(|&pid| !is_trace(pid)).filter(is_in_job).collect()
}

/// In the recorder: whether this is the recorder itself, or the front process.
pub fn is_trace(pid: Pid) -> bool {
    [getpid(), getppid()].iter().any(|us| us.as_raw() == pid)
}

/// A process's name, fit to print.
pub fn name_of(pid: Pid) -> String {
    let name = proc_file(pid, "comm").unwrap_or(b"process".into());
    String::from_utf8_lossy(&name).trim_end().escape_debug().to_string()
}

/// Who is whose child, at one moment.
#[derive(Default)]
pub struct Family {
    parents: FxHashMap<Pid, Pid>,
    children: FxHashMap<Pid, Vec<Pid>>,
}

impl Family {
    pub fn scan() -> Self {
        let mut family = Self::default();
        for stat in stats() {
            family.parents.insert(stat.pid, stat.ppid);
            family.children.entry(stat.ppid).or_default().push(stat.pid);
        }
        family
    }

    pub fn children(&self, pid: Pid) -> &[Pid] {
        self.children.get(&pid).map_or(&[], Vec::as_slice)
    }

    pub fn depth(&self, pid: Pid) -> usize {
        std::iter::successors(Some(&pid), |pid| self.parents.get(pid)).take(self.parents.len()).count()
    }
}
