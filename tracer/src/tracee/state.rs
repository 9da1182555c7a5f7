//! What we remember of each thread, process and program.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Instant;

use bstr::ByteSlice;
use recording::{
    Address, Bytes, Environment, Event, GapKind, Payloads, Pid, Program, ShellPosition, SocketId, State,
};
use rustc_hash::FxHashSet;

use super::probes::Ancestry;
use super::trouble::Trouble;
use crate::arch::{Abi, Name};
use crate::inspect::bash::Bash;
use crate::inspect::binaries::{CLibrary, Mapped};
use crate::watch::bells::Bells;
use crate::watch::budget::{Budgets, Flood};

/// A program from its exec on, shared by the forks that go on running it.
#[derive(Default)]
pub struct Image {
    pub program: Program,
    pub environment: Option<Environment>,
    pub payloads: Payloads,
    pub abi: Abi,
    pub binary: Option<Mapped>,
    pub entry: u64,
    pub loader: u64,
    pub loader_error: Option<u64>,
    /// A daemon, launcher, proxy or client.
    pub is_launcher: bool,
    /// For a rank, or a wrapper or child of one.
    pub rank: Option<u32>,
    /// What stdout and stderr were open on at first.
    pub outputs: [Option<Bytes>; 2],
}

impl Image {
    /// Whether the program names any of these symbols.
    pub fn mentions(&self, symbols: &[&str]) -> bool {
        self.binary.as_ref().is_some_and(|mapped| mapped.binary.mentions(symbols))
    }

    pub fn has_other_libraries(&self) -> bool {
        self.binary.as_ref().is_none_or(|mapped| mapped.binary.has_other_libraries())
    }

    pub fn needs_library(&self, start: &str) -> bool {
        self.binary
            .iter()
            .flat_map(|mapped| &mapped.binary.libraries)
            .any(|name| name.starts_with(start.as_bytes()))
    }

    /// Helpers such as Lmod's try hundreds of variables and files, and are not what a launch is for.
    /// Some applications are installed in `libexec` too, but not as scripts.
    pub fn is_helper(&self) -> bool {
        let may_be_application = self.rank.is_some() && self.program.interpreter.is_empty();
        self.program.is_module_command()
            || (!may_be_application && self.program.path.contains_str("/libexec/"))
    }

    /// Sudo loads PAM with its policy plug-in.
    pub fn reads_pam_files(&self) -> bool {
        self.mentions(&["pam_start"]) || self.needs_library("libsudo_util")
    }
}

#[derive(Clone, Default)]
pub enum Stage {
    /// The loader has yet to map the C library, or we have yet to look for it.
    #[default]
    Loading,
    /// None for a program in which we can place no breakpoints: static, 32-bit or not glibc's.
    Running(Option<CLibrary>),
}

#[derive(Clone, Default)]
pub enum BashWatch {
    #[default]
    Off,
    /// Until bash reaches this address it is still importing its environment.
    Awaited(u64),
    Followed(Box<Bash>),
}

#[derive(Default)]
pub enum MpiWatch {
    #[default]
    Off,
    /// For a call of `MPI_Init` or `MPI_Init_thread`, at these addresses.
    Call(Vec<u64>),
    Return(u64),
}

/// A connect that gave EINPROGRESS.
pub struct Connecting {
    pub fd: i32,
    pub id: SocketId,
    pub peer: Address,
    pub since: Instant,
    pub is_overdue: bool,
}

#[derive(Default)]
pub struct Process {
    /// Changes at each exec.
    pub serial: u64,
    pub threads: FxHashSet<Pid>,
    pub inner_pid: Option<Pid>,
    pub image: Rc<Image>,
    pub stage: Stage,
    pub bash: BashWatch,
    pub mpi: MpiWatch,
    /// Its libraries are yet to be recorded.
    pub lists_libraries: bool,
    /// A copy of its creator that has not exec'd yet.
    pub is_forked: bool,
    pub is_subshell: bool,
    /// A shell, a launcher, or a daemon that the user named: watched for life, not only while it starts.
    pub is_resident: bool,
    pub is_past_window: bool,
    /// Its `getenv` calls are recorded.
    pub is_probed: bool,
    /// It has a connection on which it may speak a launcher's protocol.
    pub talks: bool,
    pub listens: bool,
    pub handles_sigurg: bool,
    pub stops_at_exit: bool,
    /// Each thread is detached at its next stop.
    pub is_leaving: bool,
    /// Something that decides the plan has changed, for its other threads too.
    pub needs_replan: bool,
    /// A digest of the variables lost on the way here; 0 for none.
    pub losses: u64,
    pub ancestry: Ancestry,
    pub budgets: Budgets,
    pub uts_namespace: Option<Rc<[u8]>>,
    pub connecting: Vec<Connecting>,
    pub name_server: Option<(i32, Address)>,
    pub was_refused_a_port: bool,
    pub polling: Option<Box<super::polling::Polling>>,
    /// The pipe on which it, or a shell above it, is to answer; and its writes there so far.
    pub reply: Option<Rc<[u8]>>,
    pub prints: u8,
    /// Kept back, since they matter only if it fails.
    pub failed_opens: VecDeque<Event>,
    pub settings: super::settings::SettingsWatch,
    pub late_libraries: super::late_libraries::LateLibraries,
    pub has_failed_exec: bool,
    pub trouble: Trouble,
    /// As it or an ancestor last showed them.
    pub cgroups: Option<Rc<str>>,
    pub gaps: Vec<GapKind>,
}

impl Process {
    pub fn is_watched(&self) -> bool {
        !self.is_leaving && (self.is_resident || !self.is_past_window)
    }

    /// Whether the files that it fails to open may explain its end: after a loss, or in a rank's own code.
    pub fn watches_opens(&self) -> bool {
        let is_in_rank = self.image.rank.is_some()
            && !self.is_resident
            && !self.lists_libraries
            && !self.image.is_helper();
        (self.is_probed && self.losses != 0)
            || (is_in_rank && matches!(self.mpi, MpiWatch::Off) && self.budgets.allows(Flood::Opens))
    }

    pub fn forked(&self) -> Self {
        Self {
            image: self.image.clone(),
            stage: self.stage.clone(),
            bash: self.bash.clone(),
            is_forked: true,
            is_resident: self.is_resident,
            handles_sigurg: self.handles_sigurg,
            stops_at_exit: self.stops_at_exit,
            is_leaving: self.is_leaving,
            losses: self.losses,
            ancestry: self.ancestry,
            reply: self.reply.clone(),
            settings: self.settings.for_child(),
            cgroups: self.cgroups.clone(),
            uts_namespace: self.uts_namespace.clone(),
            ..Self::default()
        }
    }
}

#[derive(Default)]
pub struct Task {
    pub pid: Pid,
    pub bells: Bells,
    /// It has not had its first stop.
    pub is_newborn: bool,
    /// The signals that it blocked when we last looked.
    pub blocked: u64,
    /// `posix_spawn` blocks all signals while it resets each handler, and then restores this mask.
    /// Stepping through that would take 250 stops.
    pub restored_mask: Option<u64>,
    /// The plan is to stop at every call.
    pub is_stepped: bool,
    /// It is stepped for this many more calls, whatever the plan.
    pub steps_left: u32,
    /// It was last resumed to stop at calls.
    pub stops_at_calls: bool,
    pub is_in_call: bool,
    /// The call that it is being stepped to see, and the steps that are left from there.
    pub awaited: Option<(Name, u32)>,
    pub is_group_stopped: bool,
    /// We have woken it, and it is not yet back in a call.
    pub is_interrupted: bool,
    /// `argv[0]` of the exec under way.
    pub first_argument: Option<Bytes>,
    /// If its next stop is an exec's, it will have done nothing else that changes its state.
    pub is_about_to_exec: bool,
    /// The part that was read during the exec under way.
    pub state: Option<Box<State>>,
    /// Where bash was when it made this fork.
    pub forked_at: Option<ShellPosition>,
    /// A steering file that it has just opened.
    pub steering_fd: Option<i32>,
    /// The arguments with which to repeat an exec, untraced.
    pub repeat_exec: Option<[u64; 3]>,
    /// When we first hid an EINTR from the call that it is in.
    pub restarted: Option<Instant>,
    /// The number of a sleep that must not go on through `restart_syscall`.
    pub sandboxed_sleep: Option<u64>,
}
