//! Notices when a daemon that we attached to ends, and finds its successor if it was given by name.

use std::time::{Duration, Instant};

use recording::{Action, Gap, GapKind, Pid};

use super::Engine;
use crate::inspect::processes::{name_of, named};
use crate::inspect::status::Status;
use crate::notice::Notice;

const SEARCH_INTERVAL: Duration = Duration::from_millis(200);

pub struct Daemon {
    pid: Pid,
    name: String,
}

impl Engine {
    /// From now on, attaches again whenever a daemon of this name has been restarted.
    pub fn follow(&mut self, name: &str) {
        self.followed_name = Some((name.into(), Instant::now()));
    }

    pub(super) fn note_daemon(&mut self, pid: Pid) {
        let Some(process) = self.processes.get(&pid) else { return };
        if process.listens || self.followed_name.is_some() || is_orphan(pid) {
            self.daemons.push(Daemon { pid, name: name_of(pid) });
        }
    }

    pub(super) fn on_daemon_end(&mut self, pid: Pid) {
        let Some(Daemon { name, .. }) = self.daemons.extract_if(.., |daemon| daemon.pid == pid).next() else {
            return;
        };
        let gap = Gap::new(
            GapKind::Restart,
            format!("{name} {pid} ended, and jobs that start without it are missed"),
        );
        let (gap, advice) = match self.followed_name {
            Some(_) => (gap, "waiting for it to start again".to_owned()),
            None => {
                let remedy = format!("to follow a restart, use --daemon {name}");
                (gap.remedy(&remedy), remedy)
            }
        };
        self.notifier.send(&Notice::Note(format!("{name} {pid} ended; {advice}")));
        self.shared.queue.push(None, None, Action::Event(gap.into()));
    }

    pub(super) fn look_for_daemon(&mut self) {
        let Some((name, searched)) = &mut self.followed_name else { return };
        if !self.daemons.is_empty() || searched.elapsed() < SEARCH_INTERVAL {
            return;
        }
        *searched = Instant::now();
        // A daemon that forks to put itself in the background is ours already.
        let (ours, new): (Vec<Pid>, Vec<Pid>) =
            named(name).into_iter().partition(|pid| self.processes.contains_key(pid));
        let attached = if new.is_empty() { Vec::new() } else { self.attach_to_processes(&new) };
        // A session that outlived its daemon has the name too, but does not listen.
        let ours = ours
            .into_iter()
            .filter(|pid| self.processes[pid].listens || !self.processes[pid].image.is_launcher);
        for pid in ours.collect::<Vec<_>>() {
            self.note_daemon(pid);
        }
        for pid in attached.into_iter().flatten() {
            self.notifier.send(&Notice::Note(format!("attached again, to {} {pid}", name_of(pid))));
        }
    }
}

fn is_orphan(pid: Pid) -> bool {
    Status::of(pid).and_then(|status| status.pid("PPid")) == Some(1)
}
