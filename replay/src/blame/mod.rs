//! Pins a change of the environment, between one exec and the next, to what made it.

mod evidence;
mod fix;
mod guards;
mod infer;
mod itself;
mod ledger;
mod lists;
mod loops;
mod observed;
mod pattern;
mod programs;
mod syntax;
#[cfg(test)]
mod tests;
mod walk;

use recording::{Bytes, Environment, Program, Shell, ShellPosition, Tables};

use self::evidence::Evidence;
pub use self::fix::interactive_guard;
pub use self::itself::is_start_up_file;
use self::itself::{Invocation, is_bookkeeping};
pub use self::loops::reading_loop;
use self::observed::Observed;
use self::syntax::Scripts;
use crate::graph::Record;
use crate::source::Location;

const PREFIX_ASSIGNMENT: &str = "an assignment in front of the command";

/// All that a program did between its own exec and one later exec, its own or a fork's.
pub struct Trail<'a> {
    pub program: &'a Program,
    /// What the program was given; none if that is unknown.
    pub before: Option<&'a Environment>,
    /// In order, along the line of forks that leads to the later exec.
    pub steps: Vec<Step<'a>>,
    pub next: &'a Program,
    pub after: &'a Environment,
    pub tables: &'a Tables,
}

pub enum Step<'a> {
    /// A record of the program or of a fork on the way, such as a `Source` or a `ShellChange`.
    Record(&'a Record),
    /// Another program that it started meanwhile, placed where it forked.
    Ran(&'a Program),
}

/// What changed one variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blame {
    /// Seen happening, rather than worked out from text.
    pub observed: bool,
    /// The line that did it; for `module load`, the line with that command.
    pub place: Option<Location>,
    /// The lines that sourced or called it, nearest first.
    pub through: Vec<Location>,
    /// Where one line cannot be singled out: each that may have done it.
    pub candidates: Vec<Location>,
    /// How, where a line does not say it all: `env -i`, `sudo's env_reset`, `module load mpich`.
    pub means: Option<String>,
    /// What would keep the variable, in one sentence.
    pub fix: Option<String>,
    /// Where a strace log shows the text being read.
    pub log_line: Option<u64>,
    /// The shell did it unasked, as with `SHLVL`; `means` says how.
    pub by_itself: bool,
    /// For a list such as `PATH`: the lines that added or dropped elements, in order, where known.
    pub edits: Vec<Edit>,
}

/// A line, with the fields of [`Blame`] that belong to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    pub place: Location,
    pub through: Vec<Location>,
    pub means: Option<String>,
    pub log_line: Option<u64>,
}

/// What one line did to a list, of that which lasted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    pub cause: Cause,
    pub added: Vec<Bytes>,
    pub dropped: Vec<Bytes>,
}

impl From<Cause> for Blame {
    fn from(Cause { place, through, means, log_line }: Cause) -> Self {
        Self { place: Some(place), through, means, log_line, ..Self::default() }
    }
}

/// Remembers the scripts that it has scanned, which many trails share.
#[derive(Default)]
pub struct Blamer {
    scripts: Scripts,
}

impl Blamer {
    /// One answer for each of `names`, which differ between `trail.before` and `trail.after`.
    pub fn blame(&mut self, trail: &Trail<'_>, names: &[&[u8]]) -> Vec<Blame> {
        let Some(shell) = trail.program.shell() else {
            let evidence = Evidence::gather(trail, &mut self.scripts);
            return programs::blame(trail, &evidence, names);
        };
        let invocation = Invocation::of(trail.program, shell);
        let excuse = |name: &[u8]| {
            let means = invocation.explains(trail.program, name, trail.after.get(name).is_some());
            means.map(|means| Blame { means: Some(means), by_itself: true, ..Blame::default() })
        };
        let routine =
            |name: &[u8]| excuse(name).filter(|_| is_bookkeeping(name) && trail.after.get(name).is_some());
        let mut blames: Vec<Option<Blame>> = names.iter().map(|name| routine(name)).collect();
        if blames.contains(&None) {
            let evidence = Evidence::gather(trail, &mut self.scripts);
            let observed = Observed::gather(trail, &evidence);
            for (blame, name) in blames.iter_mut().zip(names).filter(|(blame, _)| blame.is_none()) {
                *blame = observed.blame(name);
            }
            if blames.contains(&None) {
                self.weigh(trail, shell, &evidence, |accounts| {
                    for (blame, name) in blames.iter_mut().zip(names).filter(|(blame, _)| blame.is_none()) {
                        let excuse = excuse(name);
                        let inferred = infer::blame(accounts, name, excuse.is_some());
                        *blame = excuse.filter(|_| inferred.place.is_none()).or(Some(inferred));
                    }
                });
            }
        }
        let with_fix = |(blame, name): (Option<Blame>, &&[u8])| {
            let blame = blame.unwrap_or_default();
            let old = trail.before.and_then(|before| before.get(name));
            Blame { fix: fix::fix(&blame, shell, name, old, trail.after.get(name)), ..blame }
        };
        blames.into_iter().zip(names).map(with_fix).collect()
    }

    /// The line at which the shell `trail.program` ran `trail.next`, if that can be told.
    pub fn launch_line(&mut self, trail: &Trail<'_>) -> Option<Blame> {
        let shell = trail.program.shell()?;
        let evidence = Evidence::gather(trail, &mut self.scripts);
        match Observed::gather(trail, &evidence).launch() {
            Some(cause) => Some(Blame { observed: true, ..cause.into() }),
            None => self.weigh(trail, shell, &evidence, infer::launch).map(Blame::from),
        }
    }

    /// The line at which bash was seen to change this variable, whether or not the change lasted.
    pub fn line_at(&mut self, trail: &Trail<'_>, at: &ShellPosition, name: &[u8]) -> Option<Blame> {
        let evidence = Evidence::gather(trail, &mut self.scripts);
        Some(Blame { observed: true, ..Observed::gather(trail, &evidence).cause(at, name)?.into() })
    }

    fn weigh<T>(
        &mut self,
        trail: &Trail<'_>,
        shell: Shell,
        evidence: &Evidence<'_>,
        judge: impl FnOnce(&[infer::Weighed<'_>]) -> T,
    ) -> T {
        let (before, after) = (trail.before.map(ledger::values), ledger::values(trail.after));
        let Trail { program, next, .. } = *trail;
        let invocation = Invocation::of(program, shell);
        let case = walk::Case { program, next, invocation, evidence, before: before.as_ref(), after: &after };
        judge(&infer::best_accounts(&case, &mut self.scripts))
    }
}
