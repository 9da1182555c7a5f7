//! Job control stops a whole process group. This tells which of its processes used the terminal.

use recording::{Activity, Awaited, Channel, Direction, Event};

use super::Tracee;
use crate::arch::Registers;
use crate::inspect::descriptors;

impl Tracee<'_> {
    /// At a SIGTTIN or SIGTTOU, which interrupts the call that caused it.
    pub(super) fn note_terminal_use(&mut self, signal: i32, registers: Registers) -> Option<()> {
        let (number, [fd, _], _) = registers.native_call()?;
        let calls = [libc::SYS_read, libc::SYS_readv, libc::SYS_write, libc::SYS_writev, libc::SYS_ioctl];
        let target = calls.contains(&number).then(|| descriptors::link(self.tid, fd as i32))??;
        let direction = if signal == libc::SIGTTIN { Direction::In } else { Direction::Out };
        let channel =
            Channel { direction, fd: fd as i32, target: target.into(), socket: None, peers: Vec::new() };
        let on = Awaited::Channels([Some(channel).filter(Channel::is_terminal)?].into());
        self.emit(Event::Activity(Box::new(Activity { on, sampled: None })));
        Some(())
    }
}
