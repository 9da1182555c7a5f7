//! Who has a port that a process could not bind.

use std::time::{Duration, Instant};

use recording::{Event, HeldPort};

use super::Tracee;
use crate::inspect::sockets;

/// Ranks that walk a range of ports all begin at the same one, and share one search.
const SEARCH_LIFETIME: Duration = Duration::from_millis(500);

pub struct PortSearch {
    port: u16,
    at: Instant,
    found: Option<HeldPort>,
}

impl Tracee<'_> {
    /// Only a process's first refusal is looked into.
    pub(super) fn on_port_refused(&mut self, port: u16) {
        if std::mem::replace(&mut self.process.was_refused_a_port, true) {
            return;
        }
        let is_fresh = |last: &PortSearch| last.port == port && last.at.elapsed() < SEARCH_LIFETIME;
        let search = self.shared.port_search.take().filter(is_fresh).unwrap_or_else(|| {
            let tid = self.tid;
            let found = self.shared.errands.run(move || sockets::held_port(tid, port));
            PortSearch { port, at: Instant::now(), found }
        });
        if let Some(held) = search.found.clone() {
            self.emit(Event::PortHeld(Box::new(held)));
        }
        self.shared.port_search = Some(search);
    }
}
