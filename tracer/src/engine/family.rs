//! Births and deaths, in whatever order the kernel reports them.

use std::time::Instant;

use recording::{Action, Activity, Awaited, EndReason, Event, Exit, Pid};

use super::Engine;
use super::timers::TICK;
use crate::inspect::{proc_link, status};
use crate::sampler::News;
use crate::sys::ptrace::{self, Request, Status};
use crate::tracee::{Process, RESUME, Task};

impl Engine {
    pub(super) fn on_creation(&mut self, tid: Pid, is_vfork: bool) {
        let Some(mut creator) = self.tracee(tid) else {
            return self.on_stranger(tid, Status::Created { is_vfork });
        };
        let Ok(child) = ptrace::event_number(tid) else { return };
        let (pid, blocked) = (creator.task.pid, creator.task.blocked);
        creator.find_libraries();
        creator.shared.sampler.tell(tid, News::Stirred);
        // The event's name does not tell a thread from a process.
        let is_thread = ptrace::is_thread_of(pid, child);
        creator.find_late_libraries();
        if !is_thread {
            creator.stop_watching_settings();
        }
        if is_thread && let Some(status) = status::Status::of(tid) {
            creator.note_handlers(&status);
        }
        // Unless we gave up waiting for this event, and adopted it.
        if !self.tasks.contains_key(&child) {
            if is_thread { self.add_newborn(child, pid) } else { self.add_process(child, Some(pid), tid) }
        }
        if is_vfork && let Some(task) = self.tasks.get_mut(&child) {
            task.restored_mask = Some(blocked);
        }
        self.go_on(tid, RESUME);
        if let Some((status, _)) = self.early.remove(&child) {
            self.serve(child, status);
        }
    }

    pub(super) fn add_thread(&mut self, tid: Pid, pid: Pid) {
        self.tasks.insert(tid, Task { pid, is_newborn: true, ..Task::default() });
        self.processes.entry(pid).or_default().threads.insert(tid);
    }

    fn add_newborn(&mut self, tid: Pid, pid: Pid) {
        self.add_thread(tid, pid);
        if let Some(tracee) = self.tracee(tid) {
            tracee.begin_sampling(false);
        }
    }

    fn add_process(&mut self, pid: Pid, creator: Option<Pid>, creating_thread: Pid) {
        let mut process =
            creator.and_then(|creator| self.processes.get(&creator)).map(Process::forked).unwrap_or_default();
        // No shell makes a namespace by itself.
        let is_nested =
            creator.and_then(|it| self.processes.get(&it)).is_some_and(|it| it.inner_pid.is_some());
        if is_nested
            || (process.image.payloads.shell().is_none()
                && proc_link(pid, "ns/pid") != self.own_pid_namespace)
        {
            process.inner_pid = status::Status::of(pid).and_then(|status| status.inner_pid());
        }
        let thread =
            (creator != Some(creating_thread)).then_some(creating_thread).filter(|_| creator.is_some());
        self.shared.queue.push(
            Some(pid),
            thread,
            Action::Spawn { creator, inner_pid: process.inner_pid, existing: false },
        );
        self.processes.insert(pid, process);
        self.add_newborn(pid, pid);
        if let Some(mut tracee) = self.tracee(pid) {
            tracee.open_window();
        }
    }

    /// A child may report before its creator does. It waits for that, so that it is known whose it is.
    pub(super) fn on_stranger(&mut self, tid: Pid, status: Status) {
        let status = self.hold(tid).unwrap_or(status);
        self.early.insert(tid, (status, Instant::now()));
    }

    /// A creator that is killed in mid-fork never reports; then `/proc` must say whose child it is.
    pub(super) fn adopt_strangers(&mut self) {
        if !self.early.values().any(|(_, since)| since.elapsed() > 2 * TICK) {
            return;
        }
        self.serve_all_ready();
        let overdue: Vec<_> = self.early.extract_if(|_, (_, since)| since.elapsed() > 2 * TICK).collect();
        for (tid, (report, _)) in
            overdue.into_iter().filter(|(_, (report, _))| !matches!(report, Status::Ended(_)))
        {
            let status = status::Status::of(tid);
            let related = |field| status.as_ref()?.pid(field).filter(|pid| self.processes.contains_key(pid));
            match (related("Tgid"), status.as_ref().and_then(|status| status.pid("Tgid"))) {
                (Some(pid), _) => self.add_newborn(tid, pid),
                (None, Some(pid)) if pid == tid => self.add_process(tid, related("PPid"), tid),
                _ => {
                    let _ = ptrace::request(Request::Detach, tid, 0);
                    continue;
                }
            }
            self.serve(tid, report);
        }
    }

    /// A thread that execs takes the process's id, and its own never reports an end.
    pub(super) fn take_over_leader(&mut self, pid: Pid) {
        let former = ptrace::event_number(pid).unwrap_or(pid);
        if former != pid
            && let Some(mut task) = self.tasks.remove(&former)
        {
            // They ring for the id that it had.
            task.bells.clear();
            self.shared.sampler.tell(former, News::Gone);
            self.tasks.insert(pid, task);
        }
        if let Some(process) = self.processes.get_mut(&pid) {
            for tid in process.threads.drain().filter(|&tid| tid != pid) {
                self.tasks.remove(&tid);
                self.shared.sampler.tell(tid, News::Gone);
            }
            process.threads.insert(pid);
        }
    }

    pub(super) fn on_end(&mut self, tid: Pid, exit: Exit) {
        let is_last = self.is_last_attached(tid);
        let Some(mut tracee) = self.tracee(tid) else {
            self.early.insert(tid, (Status::Ended(exit), Instant::now()));
            return;
        };
        let pid = tracee.task.pid;
        // One ring may be on its way when another thread, or a signal, ends the process.
        let ends_itself = tid == pid && matches!(exit, Exit::Code(_));
        if tracee.task.bells.unheard() > u64::from(!ends_itself) {
            tracee.report_missed_calls();
        }
        let is_watched = tracee.process.is_watched();
        let Some(process) = self.forget(tid) else {
            if is_watched && tid != pid {
                // Its last wait is over.
                let activity = Box::new(Activity { on: Awaited::Cpu, sampled: None });
                self.shared.queue.push(Some(pid), Some(tid), Action::Event(Event::Activity(activity)));
            }
            return;
        };
        let failed_opens = process.failed_opens.into_iter().filter(|_| exit != Exit::Code(0));
        for event in failed_opens.chain([Event::Exit(exit)]) {
            self.shared.queue.push(Some(pid), None, Action::Event(event));
        }
        if is_last || self.command == Some(pid) {
            self.end.get_or_insert(EndReason::Finished);
        }
        self.on_daemon_end(pid);
    }

    /// Drops a thread, and returns its process if it was the last.
    pub(super) fn forget(&mut self, tid: Pid) -> Option<Process> {
        let pid = self.tasks.remove(&tid)?.pid;
        self.shared.sampler.tell(tid, News::Gone);
        let threads = &mut self.processes.get_mut(&pid)?.threads;
        threads.remove(&tid);
        threads.is_empty().then(|| self.processes.remove(&pid))?
    }
}
