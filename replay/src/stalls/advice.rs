//! What a wait is called as a finding, and what to do about it.

use super::cause::{Cause, Wait};
use super::{DISPLAY_PROBE, SLOW_LOOKUP};
use crate::graph::Graph;
use crate::net::{address, is_routine_probe};

/// The kind of finding for a wait whose cause is known, however long it lasts.
pub fn kind(graph: &Graph, wait: &Wait<'_>) -> Option<&'static str> {
    let server = wait.server.map(address).unwrap_or_default();
    let is_display = is_routine_probe(&server) && (server.contains("X11") || !server.starts_with('/'));
    match wait.cause {
        Cause::Lookup => Some(SLOW_LOOKUP),
        Cause::Server if is_display && graph[wait.image].launcher.is_some() => Some(DISPLAY_PROBE),
        _ => None,
    }
}

/// What to do about a wait.
pub fn advice(graph: &Graph, wait: &Wait<'_>) -> &'static str {
    let server = wait.server.map(address).unwrap_or_default();
    match wait.cause {
        Cause::Lookup => {
            "put the name in /etc/hosts and let every user read that file, or list a name server that answers in /etc/resolv.conf"
        }
        _ if kind(graph, wait) == Some(DISPLAY_PROBE) => {
            "set HWLOC_COMPONENTS=-gl, or move that service to another port"
        }
        Cause::Server if is_routine_probe(&server) => {
            "check that service, and the directory or name servers behind it"
        }
        Cause::Connect => "check the address, and the firewalls on the way",
        Cause::Server => "find why that server is slow to answer, or stop asking it at start-up",
        Cause::Lock => "end the lock's holder or have it let go sooner, or give each job a file of its own",
        Cause::Files => {
            "check that file system, or keep these files on a faster one and out of search paths; a FIFO needs a process at its other end"
        }
        Cause::Fifo => "start the process that should open the other end, or remove the FIFO",
        Cause::Stopped => {
            "continue it with SIGCONT; if it was stopped for using the terminal, run it in the foreground to see its question (ssh: -o BatchMode=yes)"
        }
        Cause::Input => "answer its question, or make it ask none (ssh: -o BatchMode=yes)",
        Cause::Sleep => "remove the sleep, or supply what it waits for",
        _ => "move that work out of the start-up, and have every rank call MPI_Init early",
    }
}
