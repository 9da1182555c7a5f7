//! Which stalls are faults, and not what a healthy start or a busy machine would give.

use launchers::Role;
use recording::{Address, Micros};

use super::advice::{advice, kind};
use super::cause::Cause;
use super::hang::LONG;
use super::path::Step;
use super::report::{Account, NOTABLE};
use super::start::{Member, Start};
use super::sums::Sum;
use super::threads::Threads;
use super::{Fault, Stall};
use crate::evidence::launch_path;
use crate::words::{duration, seconds};

impl<'a> Threads<'a> {
    /// Marks the long stalls that no healthy start has, if they are most of this one.
    pub fn judge(
        &self,
        start: &Start,
        last: &Member,
        path: &Account<'a>,
        sums: &[&Sum<'a>],
        stalls: &mut [Stall],
    ) {
        let counts = |step: &&Step<'a>| !matches!(step.wait.cause, Cause::Queue | Cause::Tracer);
        let whole: Micros = path.steps.iter().filter(counts).map(Step::length).sum();
        let computing: Micros = path
            .steps
            .iter()
            .filter(|step| matches!(step.wait.cause, Cause::Running | Cause::Init))
            .map(Step::length)
            .sum();
        let is_fault = |(sum, stall): &(&&Sum<'a>, &mut Stall)| {
            // strace and a busy machine stretch quick calls as much as they do computing.
            let may_be_load = stall.origin.log_line.is_some()
                || sum.path.is_some_and(|path| path.starts_with(b"/proc") || path.starts_with(b"/sys"));
            if sum.chief.wait.cause == Cause::Files && may_be_load && sum.length < computing.saturating_mul(2)
            {
                return false;
            }
            sum.length >= LONG - LONG / 50 && self.is_unhealthy(start, last, path, sum, stall)
        };
        let faults: Vec<_> = sums.iter().zip(stalls).filter(is_fault).collect();
        let others = faults.iter().filter(|(_, stall)| stall.cause != Cause::Lookup);
        let are_most = others.map(|(sum, _)| sum.length).sum::<Micros>() > whole / 2;
        // A name server that takes a second is at fault, however long the rest takes.
        for (sum, stall) in faults.into_iter().filter(|(_, stall)| are_most || stall.cause == Cause::Lookup) {
            let wait = &sum.chief.wait;
            let share = format!(
                "that is {:.0}% of a start-up of {}",
                100.0 * sum.length as f64 / whole as f64,
                duration(seconds(whole))
            );
            let mut evidence = vec![
                share + &self.graph.cite(wait.image, stall.origin.log_line),
                launch_path(self.graph, wait.image),
            ];
            let is_guess = wait.is_guess();
            evidence.extend(is_guess.then(|| {
                "the log has no -T, so this includes what the program computed between these calls".to_owned()
            }));
            stall.fault = Some(Fault {
                kind: kind(self.graph, wait).unwrap_or("slow-start"),
                evidence,
                fix: advice(self.graph, wait),
                is_certain: !is_guess,
                is_meant: wait.cause == Cause::Sleep && self.is_own_line(path, sum, stall),
            });
        }
    }

    /// Whether it is a line of the script that leads to the launcher, which the user wrote and sees.
    fn is_own_line(&self, path: &Account<'a>, sum: &Sum<'a>, stall: &Stall) -> bool {
        let Some(shell) = sum.command.and_then(|command| self.graph[command].kernel_parent) else {
            return false;
        };
        let node = &self.graph[shell];
        stall.origin.location.line.is_some()
            && !stall.origin.is_in_start_up_file
            && stall.origin.through.iter().all(|it| it.file == stall.origin.location.file)
            && path.spine.holds(shell)
            && node.launcher.is_none()
            && node.rank.is_none()
            && self.graph.enclosing_hook(shell).is_none()
    }

    fn is_unhealthy(
        &self,
        start: &Start,
        last: &Member,
        path: &Account<'a>,
        sum: &Sum<'a>,
        stall: &Stall,
    ) -> bool {
        let (graph, wait) = (self.graph, &sum.chief.wait);
        let node = &graph[wait.image];
        let is_before =
            |time: Option<Micros>| Some(sum.chief.to) <= time.map(|time| time.saturating_add(NOTABLE));
        match wait.cause {
            // The far side was not recorded, and may be a slow handshake or the job itself.
            Cause::Server if node.role.is_some() => {
                let is_local =
                    !matches!(wait.server, Some(Address::Inet(server)) if !server.ip().is_loopback());
                start.has_ranks() && (is_local || sum.length >= 3 * LONG)
            }
            // It may as well have been one long computation.
            Cause::Files if wait.is_guess() && sum.chief.length() > sum.length / 4 => false,
            Cause::Stopped => !self.is_suspended(start, sum.chief.from.midpoint(sum.chief.to)),
            // A script that copies or unpacks is at work.
            Cause::Files if !start.has_ranks() && !is_before(last.execed) && node.is_utility() => {
                sum.steps.len() == 1
            }
            cause if cause.is_obstacle() => true,
            Cause::Sleep
                if node.role.is_some()
                    && node.role != Some(Role::Client)
                    && node.program.shell().is_none() =>
            {
                false
            }
            Cause::Sleep => {
                let is_script = node.is_utility() || node.program.shell().is_some();
                stall.origin.is_in_start_up_file
                    || (is_before(last.execed) && (is_script || node.launcher.is_some()))
                    || (node.rank.is_some() && is_before(last.first_word))
                    || self.retries(wait, &sum.steps).is_some()
            }
            // A busy machine makes everything take longer, but not one rank alone, nor this much.
            Cause::Running if node.rank.is_some() => {
                let late =
                    self.straggler(start, last, path).filter(|_| is_before(last.first_word.or(last.execed)));
                late.is_some_and(|late| late.seconds > 1.0 && late.seconds > stall.seconds * 0.75)
            }
            Cause::Running => {
                stall.origin.is_in_start_up_file && stall.origin.log_line.is_none() && sum.length >= 2 * LONG
            }
            _ => false,
        }
    }
}
