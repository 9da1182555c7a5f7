//! What a process inherits besides its environment.

use bstr::ByteSlice;
use recording::{Limit, Pid, State};

use super::status::Status;
use super::{descriptors, proc_file, proc_link};
use crate::sys::process;

/// The width of the first column of `/proc/PID/limits`.
const LIMIT_TITLE_WIDTH: usize = 26;

pub fn of(pid: Pid) -> State {
    with_files(pid, without_files(pid))
}

/// Not during an exec: newer kernels would make this wait, and an exec can hang as it closes a file.
pub fn with_files(pid: Pid, state: State) -> State {
    State { cwd: proc_link(pid, "cwd").map(Into::into), descriptors: descriptors::all(pid), ..state }
}

pub fn without_files(pid: Pid) -> State {
    let status = Status::of(pid);
    let field = |name| status.as_ref()?.field(name);
    State {
        ids: status.as_ref().and_then(Status::ids),
        umask: field("Umask").and_then(|octal| u32::from_str_radix(octal, 8).ok()),
        limits: asked_limits(pid)
            .or_else(|| Some(shown_limits(&proc_file(pid, "limits")?)))
            .filter(|limits| !limits.is_empty()),
        affinity: field("Cpus_allowed_list").map(str::to_owned),
        ..State::default()
    }
}

/// Quicker than `/proc`, but refused for another user's process without CAP_SYS_RESOURCE.
fn asked_limits(pid: Pid) -> Option<Vec<Limit>> {
    let limit = |(name, resource): (&'static str, u32)| {
        let [soft, hard] =
            process::limit(pid, resource).ok()?.map(|it| Some(it).filter(|&it| it != u64::MAX));
        Some(Limit { name: name.into(), soft, hard })
    };
    Limit::NAMES.into_iter().zip(0..).map(limit).collect()
}

fn shown_limits(text: &[u8]) -> Vec<Limit> {
    let limit = |(line, name): (&[u8], &'static str)| {
        let mut values = line.get(LIMIT_TITLE_WIDTH..)?.to_str().ok()?.split_ascii_whitespace();
        Some(Limit {
            name: name.into(),
            soft: values.next()?.parse().ok(),
            hard: values.next()?.parse().ok(),
        })
    };
    text.lines().skip(1).zip(Limit::NAMES).filter_map(limit).collect()
}
