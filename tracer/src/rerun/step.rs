//! Turns the calling process into a recorded one.

use std::ffi::CString;
use std::io::{self, Write};

use bstr::ByteSlice;
use nix::errno::Errno;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::stat::{Mode, umask};
use nix::unistd::{Pid, chdir, execve, getpid};
use recording::{Bytes, Limit, Program, State};

use super::{Account, CANNOT_START};
use crate::inspect::descriptors;
use crate::sys::{process, terminal};

/// In the order of [`Limit::NAMES`].
const RESOURCES: [Resource; 16] = [
    Resource::RLIMIT_CPU,
    Resource::RLIMIT_FSIZE,
    Resource::RLIMIT_DATA,
    Resource::RLIMIT_STACK,
    Resource::RLIMIT_CORE,
    Resource::RLIMIT_RSS,
    Resource::RLIMIT_NPROC,
    Resource::RLIMIT_NOFILE,
    Resource::RLIMIT_MEMLOCK,
    Resource::RLIMIT_AS,
    Resource::RLIMIT_LOCKS,
    Resource::RLIMIT_SIGPENDING,
    Resource::RLIMIT_MSGQUEUE,
    Resource::RLIMIT_NICE,
    Resource::RLIMIT_RTPRIO,
    Resource::RLIMIT_RTTIME,
];

#[derive(Clone)]
pub struct Step {
    pub program: Program,
    pub environment: Vec<Bytes>,
    /// Its ids and descriptors are never used.
    pub state: State,
    pub account: Account,
}

impl Step {
    /// As [`Self::exec`], in a process that still has what Rust's runtime set up.
    pub fn exec_afresh(&self) -> i32 {
        process::restore_inheritance();
        self.exec()
    }

    /// Returns only on failure, with the status that a shell would give.
    pub fn exec(&self) -> i32 {
        let c_strings = |words: &[Bytes]| {
            Vec::from_iter(words.iter().map(|it| CString::new(&it[..]).unwrap_or_default()))
        };
        let path = CString::new(&self.program.path[..]).unwrap_or_default();
        let (argv, environment) = (c_strings(&self.program.argv), c_strings(&self.environment));
        // A number such as PMI_FD's must not lead to something of the caller's.
        let open = descriptors::all(getpid().as_raw()).unwrap_or_default();
        open.iter().for_each(|descriptor| process::close_if_inherited(descriptor.fd));
        if !self.account.is_callers() {
            terminal::give_up();
        }
        self.state.umask.inspect(|&mask| _ = umask(Mode::from_bits_truncate(mask)));
        self.state.affinity.as_deref().inspect(|cpus| bind(cpus));
        self.state.limits.iter().flatten().for_each(limit);
        if let Some(Err(error)) = self.account.ids.as_ref().map(process::become_user) {
            say(format!("cannot become {}: {}", self.account.name, error.desc()));
            return CANNOT_START;
        }
        if let Some((cwd, Err(error))) = self.state.cwd.as_ref().map(|cwd| (cwd, chdir(&cwd[..]))) {
            say(format!(
                "cannot enter {:?}: {}; name another folder with --cwd",
                cwd.as_bstr(),
                error.desc()
            ));
            return CANNOT_START;
        }
        let Err(error) = execve(&path, &argv, &environment);
        say(format!("cannot run {:?}: {}", self.program.path.as_bstr(), error.desc()));
        if error == Errno::ENOENT { 127 } else { 126 }
    }
}

fn bind(list: &str) {
    let us = Pid::from_raw(0);
    let (mut wanted, mut fits) = (CpuSet::new(), true);
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let range = first.parse().ok().zip(last.parse().ok());
        fits &= range
            .is_some_and(|(first, last): (usize, usize)| (first..=last).all(|cpu| wanted.set(cpu).is_ok()));
    }
    // The kernel leaves out the CPUs that we may not use.
    if sched_setaffinity(us, &wanted).is_err() || !fits || sched_getaffinity(us) != Ok(wanted) {
        say(format!("not all of the CPUs {list} can be used here"));
    }
}

/// Only root may raise a hard limit, so it comes as near as it can.
fn limit(limit: &Limit) {
    let mut known = Limit::NAMES.into_iter().zip(RESOURCES);
    let Some((name, resource)) = known.find(|(name, _)| limit.name == *name) else { return };
    let [soft, hard] = [limit.soft, limit.hard].map(|value| value.unwrap_or(RLIM_INFINITY));
    if setrlimit(resource, soft, hard).is_err()
        && let Ok((_, most)) = getrlimit(resource)
    {
        let _ = setrlimit(resource, soft.min(most), most);
        if soft > most {
            let recorded = limit.soft.map_or("unlimited".to_owned(), |soft| soft.to_string());
            say(format!("the limit {name} was {recorded}, and cannot be raised above {most} here"));
        }
    }
}

fn say(text: String) {
    let _ = io::stderr().write_all(format!("trace: {text}\n").as_bytes());
}
