//! Follows what the kernel knew and a log leaves unsaid: which thread is of which process, and
//! what each descriptor is open on. The outcome is decoded calls, which go to the recorder.

mod descriptors;
mod early_output;
mod exec;
mod failures;
mod files;
mod lent_input;
mod lifecycle;
mod loaded;
mod output;
mod polling;
mod siblings;
mod sockets;
mod state;
mod transfers;
mod waits;

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::net::IpAddr;
use std::rc::Rc;

use recording::{Bytes, Event, Exit, FailedCall, Pid, Record};
use rustc_hash::{FxHashMap, FxHashSet};

use self::descriptors::Table;
use self::failures::Failures;
use self::output::Output;
use self::state::Inherited;
use crate::gaps::Coverage;
use crate::order::{Entry, Kind, Place, Sink};
use crate::syntax::{Ending, Outcome, Syscall, Value, ending};

type Shared<T> = Rc<RefCell<T>>;

#[derive(Default)]
pub struct Host {
    pub name: Option<String>,
    pub kernel: Option<String>,
    pub addresses: BTreeSet<IpAddr>,
}

#[derive(Default)]
struct Process {
    pid: Pid,
    creator: Option<Pid>,
    birth_line: Option<u64>,
    threads: FxHashSet<Pid>,
    table: Shared<Table>,
    inherited: Inherited,
    failures: Failures,
    watched: waits::Watched,
    probes: polling::Probes,
    /// For a launcher: the standard input that it shares with its parent, until it reads from it.
    borrowed_input: Option<Shared<descriptors::Open>>,
    /// The library whose header the loader has just read.
    library: Option<recording::LoadedFile>,
    is_shell: bool,
    relays_stderr: bool,
    /// It ran before the log began, and nothing has shown yet that it is a process of its own.
    may_be_thread: bool,
    /// Such a one turned out to be its thread.
    has_siblings: bool,
    /// The log has a line of its own.
    is_seen: bool,
    /// What its calls return are pids of a namespace, not those that begin the log's lines.
    has_inner_pids: bool,
    has_inner_children: bool,
    /// The status that another thread than the first passed to `exit_group`.
    exit: Option<(Exit, Place)>,
}

/// A call's arguments and outcome.
#[derive(Clone, Copy)]
struct Call<'a> {
    name: Syscall,
    arguments: Value<'a>,
    outcome: Outcome<'a>,
}

impl<'a> Call<'a> {
    /// Without the names that `-N` gives them.
    fn each_argument(&self) -> impl Iterator<Item = Value<'a>> + use<'a> {
        self.arguments.parts().map(Value::unnamed)
    }

    fn argument(&self, index: usize) -> Value<'a> {
        self.each_argument().nth(index).unwrap_or_default()
    }

    fn result(&self) -> Option<Value<'a>> {
        if let Outcome::Returned(result) = self.outcome { Some(result) } else { None }
    }
}

pub struct System {
    output: Output,
    /// The process of every thread that lives.
    threads: FxHashMap<Pid, Shared<Process>>,
    /// Threads of processes that have ended, which may still have a last line.
    ended: FxHashSet<Pid>,
    /// Calls that made a child without saying which.
    unclaimed: VecDeque<lifecycle::Birth>,
    in_flight: VecDeque<sockets::Parcel>,
    /// Who last counted up an event descriptor from before the log, by its number.
    wakers: FxHashMap<i32, Pid>,
    waits: waits::Waits,
    serial: u64,
    host: Host,
    coverage: Coverage,
}

impl Sink for System {
    fn take(&mut self, Entry { place, kind, text }: Entry<'_>) {
        let Some(shared) = self.process_at(place, kind) else { return };
        self.output.move_to(place, shared.borrow().pid);
        self.clock(&mut shared.borrow_mut(), place, kind, text);
        match kind {
            Kind::Began { .. } | Kind::Resumed => {}
            Kind::Appeared => self.see(&mut shared.borrow_mut()),
            Kind::Signal(number) => self.signal(&shared, number, Value(text)),
            Kind::Exit(exit) => self.thread_ends(&shared, place.thread, exit),
            Kind::Call(name) => {
                let (arguments, outcome) = match ending(text) {
                    Ending::Finished { arguments, outcome } => (arguments, outcome),
                    Ending::Unfinished { arguments } => (arguments, Outcome::Unknown),
                    Ending::Broken => return,
                };
                self.call(&shared, place, Call { name, arguments: Value(arguments), outcome });
            }
        }
    }
}

impl System {
    pub fn new() -> Self {
        Self {
            output: Output::new(),
            threads: FxHashMap::default(),
            ended: FxHashSet::default(),
            unclaimed: VecDeque::new(),
            in_flight: VecDeque::new(),
            wakers: FxHashMap::default(),
            waits: waits::Waits::default(),
            serial: 0,
            host: Host::default(),
            coverage: Coverage::default(),
        }
    }

    /// How many records there are so far.
    pub fn size(&self) -> usize {
        self.output.size()
    }

    /// `first_id` is the pid of a first process whose lines did not give one.
    pub fn finish(mut self, first_id: Option<Pid>) -> (Vec<Record>, Host, Coverage) {
        self.end_those_exiting();
        self.end_all_waits();
        self.coverage.is_command_running =
            self.coverage.command.is_some_and(|pid| self.threads.contains_key(&pid));
        (self.output.finish(first_id), self.host, self.coverage)
    }

    /// None where the call had no effect, or its text lacks something.
    fn call(&mut self, shared: &Shared<Process>, place: Place, call: Call<'_>) -> Option<()> {
        use Syscall::*;
        if let Outcome::Failed(error) = call.outcome {
            self.note_failure(&shared.borrow(), call, error);
        }
        match call.name {
            Clone => return self.clone_call(shared, place, call),
            ExitGroup | ExitThread => return self.exit_call(shared, place.thread, call),
            Wait => return self.wait(shared, call),
            Getpid | Read | Write if shared.borrow().may_be_thread => _ = self.find_sibling(shared, call),
            _ => {}
        }
        let shared = self.threads.get(&place.thread)?.clone();
        self.output.move_to(place, shared.borrow().pid);
        let process = &mut *shared.borrow_mut();
        match call.name {
            Clone | ExitGroup | ExitThread | Wait | Getpid | Gettid | Fallible(_) => None,
            Unshare => lifecycle::unshare(process, call),
            Execve | Execveat => self.exec(process, call),
            Uname => self.uname(process, call),
            Open | Openat | Creat => self.open(process, place, call),
            Close | CloseRange | Dup | Fcntl | Ioctl | Pipe => self.rearrange(process, call),
            Seek | Llseek | Fstat | Probe | ProbeAt => self.examine(process, place, call),
            Read | Pread | Readv | Recvfrom | Recvmsg | Write | Writev | Sendto | Sendmsg | Sendmmsg => {
                self.transfer(process, call)
            }
            Socket | Socketpair => self.create_socket(process, call),
            Bind | Listen | Connect | Accept | Getsockname | Getpeername | Getsockopt => {
                self.use_socket(process, call)
            }
            Chdir | Fchdir | Getcwd | Umask | Setrlimit | Prlimit | SetAffinity | SetId(_) | SetIds(_)
            | GetRealId(_) | GetEffectiveId(_) | Setgroups => self.change_state(process, place.thread, call),
        }
    }

    fn note_failure(&mut self, process: &Process, call: Call<'_>, error: &str) -> Option<()> {
        let (name, path) = call.name.as_failure()?;
        let failed =
            FailedCall::notable(name, error, || match FailedCall::is_about_descriptor(name, error) {
                true => self.slot(process, call.argument(0))?.open.borrow().path().cloned(),
                false => call.argument(path?).string(),
            })?;
        self.output.event(Event::CallFailed(Box::new(failed)));
        Some(())
    }

    fn uname(&mut self, process: &mut Process, call: Call<'_>) -> Option<()> {
        let text = |name, old_name| {
            let value = call.arguments.field(name).or_else(|| call.arguments.field(old_name))?.string()?;
            (!value.is_cut()).then(|| String::from_utf8_lossy(&value).into_owned())
        };
        let name = text("nodename", "node")?;
        self.host.kernel = self.host.kernel.take().or_else(|| text("release", "release"));
        let first = self.host.name.get_or_insert_with(|| name.clone());
        // One strace may follow a launch into other UTS namespaces.
        if name.as_bytes() != process.inherited.host.as_deref().unwrap_or(first.as_bytes()) {
            process.inherited.host = Some(Bytes::from(name.as_str()));
            self.output.event(Event::Host {
                name: Some(name),
                addresses: Box::default(),
                interfaces: Box::default(),
            });
        }
        Some(())
    }

    /// A number for a new socket or pipe.
    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }
}
