//! Why the kernel would not let us attach, and what to do about it.

use std::os::unix::fs::MetadataExt;
use std::{fmt, fs};

use nix::errno::Errno;
use nix::unistd::{getgid, getuid};
use recording::Pid;

use crate::inspect::host;
use crate::inspect::processes::name_of;
use crate::inspect::status::Status;
use crate::rerun::Account;

#[derive(Debug, PartialEq)]
pub struct Refusal {
    pid: Pid,
    name: String,
    cause: Cause,
}

#[derive(Debug, PartialEq)]
enum Cause {
    Gone,
    Ourselves,
    KernelThread,
    Traced { tracer: Pid, name: String },
    OtherUser(String),
    NotDumpable,
    Yama(u32),
    SeLinux,
    Policy(Errno),
}

/// The settings that govern ptrace for us, whatever the target.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    /// None without Yama.
    pub ptrace_scope: Option<u32>,
    pub selinux_denies: bool,
    pub is_privileged: bool,
}

#[derive(Default)]
struct Target {
    is_gone: bool,
    is_kernel_thread: bool,
    tracer: Option<Pid>,
    other_user: Option<String>,
    is_not_dumpable: bool,
}

impl Policy {
    pub fn here() -> Self {
        Self {
            ptrace_scope: host::setting("kernel/yama/ptrace_scope"),
            selinux_denies: fs::read("/sys/fs/selinux/booleans/deny_ptrace")
                .is_ok_and(|it| it.starts_with(b"1")),
            is_privileged: Status::of(std::process::id() as Pid).is_some_and(|us| us.may_trace_anyone()),
        }
    }
}

impl Target {
    fn of(pid: Pid) -> Self {
        let Some(status) = Status::of(pid).filter(|status| !status.is_dead()) else {
            return Self { is_gone: true, ..Self::default() };
        };
        let ids = |field| status.numbers::<u32>(field).into_iter().take(3);
        let other_uid = ids("Uid").find(|&uid| uid != getuid().as_raw());
        let other_group = ids("Gid").find(|&gid| gid != getgid().as_raw()).map(|gid| format!("group {gid}"));
        let owner = fs::metadata(format!("/proc/{pid}/mem")).map(|file| file.uid());
        Self {
            is_gone: false,
            is_kernel_thread: status.field("VmSize").is_none(),
            tracer: status.pid("TracerPid").filter(|&tracer| tracer != 0),
            other_user: other_uid.map(Account::name_of).or(other_group),
            is_not_dumpable: owner.is_ok_and(|owner| owner != getuid().as_raw()),
        }
    }
}

impl Refusal {
    pub fn of(pid: Pid, error: Errno) -> Self {
        Self { pid, name: name_of(pid), cause: cause(error, Target::of(pid), Policy::here()) }
    }

    pub fn is_gone(&self) -> bool {
        self.cause == Cause::Gone
    }
}

fn cause(error: Errno, target: Target, policy: Policy) -> Cause {
    let scope = policy.ptrace_scope.unwrap_or(0);
    match target {
        _ if error == Errno::EDEADLK => Cause::Ourselves,
        Target { is_gone: true, .. } => Cause::Gone,
        Target { is_kernel_thread: true, .. } => Cause::KernelThread,
        Target { tracer: Some(tracer), .. } => {
            let tracer = Status::of(tracer).and_then(|status| status.pid("Tgid")).unwrap_or(tracer);
            Cause::Traced { tracer, name: name_of(tracer) }
        }
        _ if scope == 3 => Cause::Yama(scope),
        Target { other_user: Some(user), .. } if !policy.is_privileged => Cause::OtherUser(user),
        Target { is_not_dumpable: true, .. } if !policy.is_privileged => Cause::NotDumpable,
        _ if scope > 0 && !policy.is_privileged => Cause::Yama(scope),
        _ if policy.selinux_denies => Cause::SeLinux,
        _ => Cause::Policy(error),
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pid, name, cause } = self;
        let as_root = if getuid().is_root() {
            "root lacks CAP_SYS_PTRACE here; start the container with --cap-add SYS_PTRACE"
        } else {
            "run trace with sudo, or start the job under `trace -- COMMAND`"
        };
        let why = match cause {
            Cause::Gone => {
                return write!(
                    formatter,
                    "no process {pid} is running; look the pid up again with `pgrep NAME`"
                );
            }
            Cause::Ourselves => "that is trace itself; give the daemon's pid".into(),
            Cause::KernelThread => "it is a kernel thread; give the daemon's pid".into(),
            Cause::Traced { tracer, name } => {
                format!("it is already traced by {name} {tracer}; end that tracer first")
            }
            Cause::OtherUser(user) => format!("it runs as {}, not as you; {as_root}", user.escape_debug()),
            Cause::NotDumpable => format!("it has made itself non-dumpable, or changed its ids; {as_root}"),
            Cause::Yama(1) => {
                format!("Yama allows tracing only descendants (kernel.yama.ptrace_scope = 1); {as_root}")
            }
            Cause::Yama(2) => {
                "Yama allows only root to trace (kernel.yama.ptrace_scope = 2); run trace with sudo".into()
            }
            Cause::Yama(_) => {
                "Yama forbids tracing until the next reboot (kernel.yama.ptrace_scope = 3); use another node"
                    .into()
            }
            Cause::SeLinux => {
                "SELinux forbids tracing; an administrator can run `setsebool deny_ptrace off`".into()
            }
            Cause::Policy(error) => format!(
                "a security policy refuses ptrace ({error:?}), such as a container's seccomp filter, AppArmor or SELinux; \
                 in a container, start it with --cap-add SYS_PTRACE"
            ),
        };
        write!(formatter, "cannot attach to {name} {pid}: {why}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_named_is_the_one_to_remove_first() {
        let user = |scope| Policy { ptrace_scope: Some(scope), ..Policy::default() };
        let root = |scope| Policy { is_privileged: true, ..user(scope) };
        let others = || Target { other_user: Some("alice".into()), ..Target::default() };
        for (target, policy, expected) in [
            (Target::default(), user(1), Cause::Yama(1)),
            (Target::default(), user(2), Cause::Yama(2)),
            (others(), user(1), Cause::OtherUser("alice".into())),
            (others(), root(3), Cause::Yama(3)),
            (others(), root(2), Cause::Policy(Errno::EPERM)),
            (others(), Policy { selinux_denies: true, ..root(0) }, Cause::SeLinux),
            (Target { is_not_dumpable: true, ..Target::default() }, user(0), Cause::NotDumpable),
            (Target { is_gone: true, ..Target::default() }, user(3), Cause::Gone),
        ] {
            assert_eq!(cause(Errno::EPERM, target, policy), expected);
        }
    }
}
