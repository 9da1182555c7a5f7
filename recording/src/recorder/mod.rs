//! Turns decoded calls into events, the same way for live processes and for logs.

mod interner;
mod lookup;
mod process;
mod sources;
mod stderr;

use rustc_hash::FxHashMap;

use self::interner::Interner;
use self::process::Process;
use crate::{Action, Call, Conventions, Event, Pid, ProcessId, Record, Spawn, Transfer};

pub struct Recorder {
    conventions: &'static dyn Conventions,
    processes: FxHashMap<Pid, Process>,
    spawned: u64,
    interner: Interner,
}

impl Recorder {
    pub fn new(conventions: &'static dyn Conventions) -> Self {
        Self { conventions, processes: FxHashMap::default(), spawned: 0, interner: Interner::default() }
    }

    /// Whether the bytes of this transfer could be kept.
    pub fn wants(&self, pid: Pid, transfer: &Transfer) -> bool {
        self.processes.get(&pid).is_some_and(|process| process.wants(transfer))
    }

    /// Appends the call's events to `records`. They are not masked yet.
    pub fn record(&mut self, call: Call, records: &mut Vec<Record>) {
        let Call { time, line, pid, thread, action } = call;
        let mut events = Vec::new();
        let process = match (pid, action) {
            (None, Action::Event(event)) => {
                events.push(event);
                None
            }
            (None, _) => None,
            (Some(pid), action) => Some(self.act(pid, action, &mut events)),
        };
        records.extend(events.into_iter().map(|event| Record { time, line, process, thread, event }));
    }

    /// Appends what was held back for processes that still run, such as half a line of stderr.
    pub fn finish(&mut self, records: &mut Vec<Record>) {
        let mut processes: Vec<Process> = self.processes.drain().map(|(_, process)| process).collect();
        processes.sort_by_key(|process| process.id);
        for mut process in processes {
            let mut events = Vec::new();
            process.flush(&mut self.interner, &mut events);
            let process = Some(ProcessId(process.id));
            records.extend(events.into_iter().map(|event| Record { process, ..event.into() }));
        }
    }

    fn act(&mut self, pid: Pid, action: Action, events: &mut Vec<Event>) -> ProcessId {
        if let Action::Spawn { creator, inner_pid, existing } = action {
            return self.spawn(Spawn { pid, inner_pid, creator: None, existing }, creator, events);
        }
        if !self.processes.contains_key(&pid) {
            self.spawn(Spawn { pid, existing: true, ..Spawn::default() }, None, events);
        }
        if let Action::Exec { program, error: None, .. } = &action
            && program.is_module_command()
        {
            self.expect_module_output(pid);
        }
        let Self { conventions, processes, interner, .. } = self;
        let process = processes.entry(pid).or_default();
        let id = ProcessId(process.id);
        let is_last = matches!(action, Action::LetGo | Action::Event(Event::Exit(_)));
        process.act(action, *conventions, interner, events);
        if is_last {
            processes.remove(&pid);
        }
        id
    }

    fn spawn(&mut self, mut spawn: Spawn, creator: Option<Pid>, events: &mut Vec<Event>) -> ProcessId {
        self.spawned += 1;
        let parent = creator.and_then(|creator| self.processes.get_mut(&creator));
        spawn.creator = parent.as_ref().map(|parent| ProcessId(parent.id));
        let process = match parent.zip(creator) {
            Some((parent, pid)) if !spawn.existing => parent.fork(pid, self.spawned),
            _ => Process::unknown(self.spawned, self.conventions),
        };
        self.processes.insert(spawn.pid, process);
        events.push(Event::Spawn(spawn));
        ProcessId(self.spawned)
    }

    /// The shell that waits for a module command's output may be a few subshells up.
    fn expect_module_output(&mut self, mut pid: Pid) {
        for _ in 0..3 {
            let Some(parent) = self.processes.get(&pid).and_then(|process| process.forked_from) else {
                return;
            };
            let Some(shell) = self.processes.get_mut(&parent) else { return };
            shell.sources.expect_module_output();
            pid = parent;
        }
    }
}
