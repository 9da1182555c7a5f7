//! `ptrace` and `waitid`, with signals as plain numbers so that real-time ones pass through.

use std::mem::MaybeUninit;

use nix::Result;
use nix::errno::Errno;
use recording::{Exit, Pid};

/// Never EXITKILL: the tracees must outlive us.
const OPTIONS: i32 = libc::PTRACE_O_TRACESYSGOOD
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC;

/// Requests that take a number, if anything.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Request {
    Continue = 7,
    Detach = 17,
    /// Continue to the next entry to or exit from a system call.
    Step = 24,
    Seize = 0x4206,
    Interrupt = 0x4207,
    Listen = 0x4208,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Ended(Exit),
    /// A signal is about to be delivered.
    Signal(i32),
    Syscall,
    Created {
        is_vfork: bool,
    },
    Exec,
    /// Its memory is still there. Only where [`stop_at_exit`] has asked for it.
    Exiting,
    /// Stopped by job control.
    GroupStop,
    /// Just born, interrupted by us, or woken from a group stop.
    Paused,
}

pub struct SignalInfo {
    pub code: i32,
    /// Meaningful if a process sent the signal.
    pub sender: Pid,
    /// Meaningful if a descriptor's readiness did.
    pub fd: i32,
    /// Meaningful if the processor did.
    pub address: u64,
}

pub fn request(request: Request, tid: Pid, signal: i32) -> Result<()> {
    let data = if matches!(request, Request::Seize) { OPTIONS } else { signal };
    // SAFETY: none of these requests takes a pointer.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, request as usize, tid, 0usize, data as usize) })
        .map(drop)
}

/// For a stopped thread. Its children inherit the choice.
pub fn stop_at_exit(tid: Pid, stops: bool) -> Result<()> {
    let options = OPTIONS | if stops { libc::PTRACE_O_TRACEEXIT } else { 0 };
    // SAFETY: SETOPTIONS takes no pointer.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, 0x4200usize, tid, 0usize, options as usize) })
        .map(drop)
}

/// # Safety
/// `T` must be plain data, and the type that this request writes.
unsafe fn fetch<T>(request: u32, tid: Pid, address: usize) -> Result<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the kernel writes one `T`, as the caller promises, and any bits are a valid `T`.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_ptrace, request as usize, tid, address, value.as_mut_ptr()))?;
        Ok(value.assume_init())
    }
}

#[cfg(target_arch = "x86_64")]
pub fn registers(tid: Pid) -> Result<libc::user_regs_struct> {
    // SAFETY: GETREGS writes the tracer's own `user_regs_struct`, for a 32-bit tracee too.
    unsafe { fetch(12, tid, 0) }
}

#[cfg(target_arch = "x86_64")]
pub fn set_registers(tid: Pid, registers: &libc::user_regs_struct) -> Result<()> {
    // SAFETY: SETREGS reads one `user_regs_struct`.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, 13usize, tid, 0usize, registers) }).map(drop)
}

/// Fills `words` from the register set of this ELF note type, and tells how many bytes it has.
#[cfg(target_arch = "aarch64")]
pub fn register_set(tid: Pid, kind: usize, words: &mut [u64]) -> Result<usize> {
    let mut buffer = libc::iovec { iov_base: words.as_mut_ptr().cast(), iov_len: size_of_val(words) };
    // SAFETY: GETREGSET writes no more than the `iovec` spans, and then its length.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, 0x4204usize, tid, kind, &raw mut buffer) })?;
    Ok(buffer.iov_len)
}

#[cfg(target_arch = "aarch64")]
pub fn set_register_set(tid: Pid, kind: usize, words: &[u64]) -> Result<()> {
    let mut buffer = libc::iovec { iov_base: words.as_ptr().cast_mut().cast(), iov_len: size_of_val(words) };
    // SAFETY: SETREGSET only reads what the `iovec` spans, and writes its length.
    Errno::result(unsafe { libc::syscall(libc::SYS_ptrace, 0x4205usize, tid, kind, &raw mut buffer) })
        .map(drop)
}

/// The new task's id at a creation, the former id at an exec, and the wait status at an exit.
pub fn event_number(tid: Pid) -> Result<Pid> {
    // SAFETY: GETEVENTMSG writes an unsigned long.
    unsafe { fetch::<libc::c_ulong>(0x4201, tid, 0) }.map(|id| id as Pid)
}

pub fn signal_info(tid: Pid) -> Result<SignalInfo> {
    // SAFETY: GETSIGINFO writes 128 bytes.
    let words: [i32; 32] = unsafe { fetch(0x4202, tid, 0) }?;
    let address = u64::from(words[4] as u32) | u64::from(words[5] as u32) << 32;
    Ok(SignalInfo { code: words[2], sender: words[4], fd: words[6], address })
}

/// Linux 3.11 and later.
pub fn blocked_signals(tid: Pid) -> Result<u64> {
    // SAFETY: GETSIGMASK writes as many bytes as its address argument says.
    unsafe { fetch(0x420a, tid, size_of::<u64>()) }
}

/// The next tracee with something to report. The report stays with the kernel, so that a signal
/// is delivered even if we are killed before passing it on. Linux 4.7 and later.
pub fn peek(block: bool) -> Result<Option<(Pid, Status)>> {
    let flags = libc::WEXITED | libc::WNOWAIT | libc::__WALL | if block { 0 } else { libc::WNOHANG };
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: `waitid` fills in a zeroed `siginfo_t`, as for SIGCHLD.
    let (tid, code, status) = unsafe {
        Errno::result(libc::waitid(libc::P_ALL, 0, info.as_mut_ptr(), flags))?;
        let info = info.assume_init();
        (info.si_pid(), info.si_code, info.si_status())
    };
    Ok(match code {
        _ if tid == 0 => None,
        libc::CLD_EXITED => Some((tid, Status::Ended(Exit::Code(status)))),
        libc::CLD_KILLED | libc::CLD_DUMPED => Some((tid, Status::Ended(Exit::Signal(status)))),
        _ => Some((tid, stop(status))),
    })
}

/// Takes the report of this child or tracee, or of any for -1. If it has ended, its id is freed.
pub fn collect(tid: Pid, block: bool) -> Result<Option<(Pid, Status)>> {
    let flags = libc::__WALL | if block { 0 } else { libc::WNOHANG };
    let mut status = 0;
    // SAFETY: `waitpid` writes one int.
    let tid = Errno::result(unsafe { libc::waitpid(tid, &mut status, flags) })?;
    Ok(match status {
        _ if tid == 0 => None,
        _ if libc::WIFEXITED(status) => Some((tid, Status::Ended(Exit::Code(libc::WEXITSTATUS(status))))),
        _ if libc::WIFSIGNALED(status) => Some((tid, Status::Ended(Exit::Signal(libc::WTERMSIG(status))))),
        _ => Some((tid, stop(status >> 8))),
    })
}

fn stop(status: i32) -> Status {
    match (status >> 8, status & 0xff) {
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Status::Syscall,
        (0, signal) => Status::Signal(signal),
        (libc::PTRACE_EVENT_EXEC, _) => Status::Exec,
        (libc::PTRACE_EVENT_EXIT, _) => Status::Exiting,
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Status::Paused,
        (libc::PTRACE_EVENT_STOP, _) => Status::GroupStop,
        (event, _) => Status::Created { is_vfork: event == libc::PTRACE_EVENT_VFORK },
    }
}

/// Whether `tid` is a thread of process `pid`.
pub fn is_thread_of(pid: Pid, tid: Pid) -> bool {
    // SAFETY: takes no pointer, and signal 0 sends nothing.
    Errno::result(unsafe { libc::syscall(libc::SYS_tgkill, pid, tid, 0) }) != Err(Errno::ESRCH)
}
