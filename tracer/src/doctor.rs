//! What this machine lets the tracer see, found by trying, and how to change that.

use nix::unistd::geteuid;
use serde::Serialize;

use crate::features::{Features, Trigger};
use crate::inspect::host;
use crate::refusal::{Policy, Refusal};
use crate::sys::process;
use crate::sys::ptrace::{self, Request};

#[derive(Serialize)]
pub struct Diagnosis {
    /// The trigger that a recording would use; none if nothing can be traced.
    pub trigger: Option<Trigger>,
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    /// What works, or why not.
    pub detail: String,
    /// What a recording would lack.
    pub missed: Option<&'static str>,
    pub fix: Option<String>,
}

impl Check {
    fn passed(name: &'static str, detail: &str) -> Self {
        Self { name, ok: true, detail: detail.into(), missed: None, fix: None }
    }

    fn failed(
        name: &'static str,
        detail: impl Into<String>,
        missed: &'static str,
        fix: impl Into<String>,
    ) -> Self {
        Self { name, ok: false, detail: detail.into(), missed: Some(missed), fix: Some(fix.into()) }
    }
}

/// Changes nothing. Call it before starting any thread.
pub fn diagnose() -> Diagnosis {
    let (commands, policy) = (commands(), Policy::here());
    let features = Features::probe(Trigger::Tracepoint);
    let trigger = commands.ok.then_some(features.trigger);
    let mut checks = vec![commands, attaching(policy), set_id(policy)];
    checks.extend(match Trigger::BEST {
        Trigger::Step => arm_limits(),
        _ => [tracepoint(&features), breakpoints(&features)],
    });
    checks.push(sockets(&features));
    Diagnosis { trigger, checks }
}

fn commands() -> Check {
    let idle = || loop {
        std::thread::park();
    };
    let seized = process::fork(idle).map_err(|error| error.to_string()).and_then(|child| {
        let seized =
            ptrace::request(Request::Seize, child, 0).map_err(|error| Refusal::of(child, error).to_string());
        process::send_signal(child, libc::SIGKILL);
        let _ = ptrace::collect(child, true);
        seized
    });
    match seized {
        Ok(()) => Check::passed("commands", "`trace -- COMMAND` can trace what it starts"),
        Err(why) => Check::failed(
            "commands",
            why,
            "everything",
            "remove that cause, or read a strace log from another machine",
        ),
    }
}

fn attaching(policy: Policy) -> Check {
    let (name, with_sudo) = ("attaching", "run trace with sudo; or start the job under `trace -- COMMAND`");
    match policy {
        Policy { ptrace_scope: Some(3), .. } => Check::failed(
            name,
            "Yama forbids all tracing (kernel.yama.ptrace_scope = 3)",
            "everything",
            "reboot with a lower value",
        ),
        Policy { selinux_denies: true, .. } => {
            Check::failed(name, "SELinux forbids tracing", "everything", "as root: setsebool deny_ptrace off")
        }
        Policy { is_privileged: true, .. } => Check::passed(name, "`trace -p` can attach to any process"),
        Policy { ptrace_scope: Some(scope @ 1..), .. } => {
            let detail = format!("Yama keeps you from attaching (kernel.yama.ptrace_scope = {scope})");
            Check::failed(name, detail, "whatever is running already", with_sudo)
        }
        _ if geteuid().is_root() => Check::failed(
            name,
            "root lacks CAP_SYS_PTRACE here",
            "other users' processes",
            "start the container with --cap-add SYS_PTRACE",
        ),
        _ => Check::failed(
            name,
            "`trace -p` can attach only to your own processes",
            "the scheduler's daemons and sshd",
            with_sudo,
        ),
    }
}

fn set_id(policy: Policy) -> Check {
    if policy.is_privileged {
        return Check::passed("set-id programs", "sudo, pbs_iff and the like are followed");
    }
    let detail = "they are let go, so that they keep their privilege";
    Check::failed(
        "set-id programs",
        detail,
        "what sudo, pbs_iff and the like do and start",
        "run trace with sudo",
    )
}

fn tracepoint(features: &Features) -> Check {
    let (name, missed) = ("tracepoints", "speed, and a few socket calls of programs that make many kinds");
    match &features.tracepoint {
        Some(_) => Check::passed(name, "the kernel picks out the calls that matter"),
        None if !geteuid().is_root() => {
            Check::failed(name, "only root may use them", missed, "run trace with sudo")
        }
        None => Check::failed(
            name,
            "tracefs or perf_event_open is not available",
            missed,
            "in a container, add CAP_SYS_ADMIN; otherwise the kernel needs CONFIG_FTRACE_SYSCALLS",
        ),
    }
}

fn breakpoints(features: &Features) -> Check {
    let name = "hardware breakpoints";
    let missed =
        "the variables that programs ask for, bash's exact lines (they are inferred instead), and speed";
    match host::setting::<i32>("kernel/perf_event_paranoid") {
        _ if features.breakpoints => Check::passed(name, "getenv calls and bash's lines are observed"),
        Some(level @ 3..) if !geteuid().is_root() => Check::failed(
            name,
            format!("users may not use perf (kernel.perf_event_paranoid = {level})"),
            missed,
            "run trace with sudo, or as root: sysctl kernel.perf_event_paranoid=2",
        ),
        _ => Check::failed(
            name,
            "perf_event_open is refused, or this machine has no debug registers",
            missed,
            "in a container, allow perf_event_open in its seccomp profile",
        ),
    }
}

fn arm_limits() -> [Check; 2] {
    [
        Check::failed(
            "tracepoints and hardware breakpoints",
            "they are switched off on aarch64, whose kernel does not let them be used safely",
            "the variables that programs ask for, the times of MPI_Init, bash's exact lines (they are inferred), and speed",
            "none; on an x86-64 node a recording has these too",
        ),
        Check::failed(
            "hiding interruptions",
            "on aarch64, past a program's start-up, a signal that it ignores can end its epoll_wait with EINTR, as under strace",
            "the calls of a thread that is in such a wait when trace attaches, until it next forks",
            "for a program that cannot bear a suspend and resume either, end the recording early with --for",
        ),
    ]
}

fn sockets(features: &Features) -> Check {
    if features.copies_descriptors {
        return Check::passed("socket addresses", "both ends of each connection are read directly");
    }
    let detail = "pidfd_getfd cannot be used, so they are looked up in /proc/net, which is slower";
    Check::failed("socket addresses", detail, "the owners of Unix sockets", "use Linux 5.6 or later")
}
