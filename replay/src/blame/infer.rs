//! Infers lines from text: weighs the accounts that walks give against the environments seen.

use std::rc::Rc;

use bstr::ByteSlice;

use super::guards::{Denied, Guards};
use super::ledger::{Site, Values, Verb, Write, values};
use super::lists::Edits;
use super::pattern::{self, Truth};
use super::syntax::Scripts;
use super::walk::{Account, Case, walk};
use super::{Blame, Cause};
use crate::source::Location;

const MOST_ACCOUNTS: usize = 12;
const MOST_CANDIDATES: usize = 8;

/// An account, and what the shell exported at points along it.
pub struct Weighed<'a> {
    account: Account<'a>,
    checkpoints: Vec<(usize, Values<'a>)>,
}

/// The writes to one variable between two points at which its value is known.
struct Stretch<'w> {
    writes: Vec<&'w Write>,
    /// None if the value at the start is not known.
    differs: Option<bool>,
    result: Option<&'w [u8]>,
}

/// The accounts that fit the evidence best. There are several where it allows that.
pub fn best_accounts<'a>(case: &'a Case<'a>, scripts: &mut Scripts) -> Vec<Weighed<'a>> {
    let (mut pending, mut all) = (vec![Denied::default()], Vec::<Weighed>::new());
    let mut tried = 0;
    while tried < pending.len().min(MOST_ACCOUNTS) {
        let denied = pending[tried].clone();
        tried += 1;
        let mut weighed = Weighed::new(case, walk(case, scripts, denied.clone()));
        for key in weighed.account.disputed.iter().rev().take(3) {
            let other: Denied = denied.iter().chain([key]).copied().collect();
            if !pending.contains(&other) {
                pending.push(other);
            }
        }
        // What was learned of the branches makes values known that decide others.
        let mut known = denied.len();
        for _ in 0..2 {
            let learned = &weighed.account.guards.denied;
            if std::mem::replace(&mut known, learned.len()) >= learned.len() {
                break;
            }
            let sharper = Weighed::new(case, walk(case, scripts, learned.clone()));
            if sharper.account.misfits <= weighed.account.misfits {
                weighed = sharper;
            }
        }
        all.push(weighed);
    }
    let least = all.iter().map(|weighed| weighed.account.misfits).min();
    all.retain(|weighed| Some(weighed.account.misfits) == least);
    all
}

/// The line on which all accounts agree, or else each that some account names.
pub fn blame(accounts: &[Weighed], name: &[u8], is_excused: bool) -> Blame {
    let verdicts: Vec<(Vec<Rc<Site>>, bool)> =
        accounts.iter().map(|weighed| weighed.suspects(name, is_excused)).collect();
    let mut causes: Vec<Cause> = Vec::new();
    for cause in verdicts.iter().flat_map(|(sites, _)| sites).map(|site| cause(site)) {
        match causes.iter_mut().find(|other| other.place == cause.place) {
            Some(other) if other.through != cause.through => other.through.clear(),
            Some(_) => {}
            None => causes.push(cause),
        }
    }
    let mut all_edits = accounts.iter().map(|weighed| weighed.edits(name));
    let mut edits = all_edits.next().unwrap_or_default();
    for others in all_edits {
        edits.retain(|edit| others.contains(edit));
    }
    let is_sure = verdicts.iter().any(|(_, is_sure)| *is_sure) && causes.len() == 1;
    if is_sure {
        return Blame { edits, ..causes.remove(0).into() };
    }
    causes.sort_by_key(|cause| (cause.place.file.clone(), cause.place.line));
    let lines = || causes.iter().map(|cause| cause.place.line);
    let shared =
        causes.first().filter(|first| causes.iter().all(|cause| cause.place.file == first.place.file));
    let means = causes
        .first()
        .and_then(|first| first.means.clone())
        .filter(|means| causes.iter().all(|cause| cause.means.as_ref() == Some(means)));
    let place = shared.map(|first| {
        // Text that was not captured has no line, which sorts first.
        let range = lines().min().flatten().zip(lines().max().flatten());
        Location { file: first.place.file.clone(), range, ..Location::default() }
    });
    let through = shared.filter(|first| causes.iter().all(|cause| cause.through == first.through));
    Blame {
        place,
        means,
        through: through.map(|first| first.through.clone()).unwrap_or_default(),
        log_line: shared.and_then(|first| first.log_line),
        candidates: causes.iter().take(MOST_CANDIDATES).map(|cause| cause.place.clone()).collect(),
        edits,
        ..Blame::default()
    }
}

/// The command that ran the next program, if all accounts agree on it.
pub fn launch(accounts: &[Weighed]) -> Option<Cause> {
    let mut ends = accounts.iter().map(|weighed| weighed.account.end.as_deref().map(cause));
    let first = ends.next()??;
    ends.all(|other| other.is_some_and(|other| other.place == first.place)).then_some(first)
}

fn cause(site: &Site) -> Cause {
    let callers = std::iter::successors(site.caller.as_deref(), |site| site.caller.as_deref());
    Cause {
        place: site.text.place(site.line),
        through: callers.map(|site| site.text.place(site.line)).collect(),
        means: site.means.clone(),
        log_line: site.text.log_line(site.line),
    }
}

impl<'a> Weighed<'a> {
    fn new(case: &Case, account: Account<'a>) -> Self {
        let checkpoints =
            account.checkpoints.iter().map(|(order, exported)| (*order, values(exported))).collect();
        let mut weighed = Self { account, checkpoints };
        if weighed.account.end.is_some() {
            weighed.corroborate();
            for guard in std::mem::take(&mut weighed.account.doubted) {
                weighed.account.guards.settle(guard, false);
            }
            for _ in 0..2 {
                weighed.count_runs();
                weighed.corroborate();
            }
            let unexplained = weighed.corroborate() + weighed.unwritten(case);
            weighed.account.misfits += weighed.count_runs() + 2 * unexplained;
            weighed.account.disputed.extend(weighed.account.last_resort.filter(|_| unexplained > 0));
        }
        weighed
    }

    /// How many variables changed although no statement touched them.
    fn unwritten(&self, case: &Case) -> usize {
        let Some(before) = case.before else { return 0 };
        let added = case.after.keys().filter(|name| !before.contains_key(*name));
        let changed = before.keys().filter(|name| before.get(*name) != case.after.get(*name)).chain(added);
        let is_excused = |name: &[u8]| {
            case.invocation.explains(case.program, name, case.after.contains_key(name)).is_some()
        };
        changed.filter(|name| !is_excused(name) && self.writes(name).is_empty()).count()
    }

    /// Decides branches by whether their programs are needed, or too many, to make up the runs
    /// seen. Returns how many runs are left without a command.
    fn count_runs(&mut self) -> usize {
        let Account { guards, tallies, .. } = &mut self.account;
        let mut unexplained = 0;
        for tally in tallies {
            let with = |truth| -> Vec<_> {
                tally.commands.iter().copied().filter(|&guard| guards.truth(guard) == truth).collect()
            };
            let (sure, open) = (with(Truth::Yes).len(), with(Truth::Maybe));
            unexplained += tally.runs.saturating_sub(sure + open.len());
            for &guard in open.iter().filter(|_| !tally.is_loose) {
                if sure >= tally.runs {
                    guards.settle(guard, false)
                } else if sure + open.len() == tally.runs {
                    guards.settle(guard, true)
                }
            }
        }
        unexplained
    }

    /// Decides branches by whether their effects are in the result. Returns how many variables
    /// cannot have come out as they did.
    fn corroborate(&mut self) -> usize {
        let mut misfits = 0;
        for _ in 0..4 {
            let (guards, mut learned) = (&self.account.guards, Vec::new());
            let is_told = |name: &&Vec<u8>| !name.starts_with(b" ") && !super::itself::is_bookkeeping(name);
            misfits = 0;
            for stretch in
                self.account.ledger.named.keys().filter(is_told).flat_map(|name| self.stretches(name))
            {
                misfits += usize::from(!stretch.learn(guards, &mut learned));
            }
            if learned.is_empty() {
                break;
            }
            for (guard, was_taken) in learned {
                self.account.guards.settle(guard, was_taken);
            }
        }
        misfits
    }

    /// The writes that may have touched the variable, in order.
    fn writes(&self, name: &[u8]) -> Vec<&Write> {
        let Account { ledger, guards, .. } = &self.account;
        let unnamed =
            ledger.unnamed.iter().filter(|(names, _)| pattern::glob(names, name)).map(|(_, write)| write);
        let all = ledger.named.get(name).into_iter().flatten().chain(unnamed);
        let mut writes: Vec<&Write> = all.filter(|write| guards.truth(write.guard) != Truth::No).collect();
        writes.sort_by_key(|write| write.order);
        writes
    }

    fn stretches(&self, name: &[u8]) -> Vec<Stretch<'_>> {
        let ledger = &self.account.ledger;
        let mut start = ledger.before.map(|before| before.get(name).map(|value| &value[..]));
        let mut writes = self.writes(name).into_iter().peekable();
        let points = self
            .checkpoints
            .iter()
            .map(|(order, values)| (*order, values))
            .chain([(usize::MAX, ledger.after)]);
        let stretches = points.map(|(order, values)| {
            let result = values.get(name).map(|value| &value[..]);
            let writes = std::iter::from_fn(|| writes.next_if(|write| write.order < order)).collect();
            Stretch { writes, differs: start.replace(result).map(|start| start != result), result }
        });
        stretches.filter(|stretch| !stretch.writes.is_empty() || stretch.differs == Some(true)).collect()
    }

    /// The lines that may have left the variable as it is, and whether one alone would be sure.
    fn suspects(&self, name: &[u8], is_excused: bool) -> (Vec<Rc<Site>>, bool) {
        let Account { guards, end, ledger, .. } = &self.account;
        // Without its end, a walk may have gone on past the next program, unless the end lies in missing text.
        let is_in_order = end.is_some() || ledger.unnamed.iter().any(|(_, write)| write.site.line.is_none());
        let changed = self.stretches(name).into_iter().rfind(|stretch| stretch.differs != Some(false));
        let whole = || Stretch {
            writes: self.writes(name),
            differs: None,
            result: ledger.after.get(name).map(|value| &value[..]),
        };
        let mut suspects = changed.map(|stretch| stretch.suspects(guards, is_in_order)).unwrap_or_default();
        if suspects.is_empty() && !self.checkpoints.is_empty() && !is_excused {
            suspects = whole().suspects(guards, is_in_order);
        }
        suspects.retain(|write| !is_excused || write.is_named);
        let is_sure = suspects.iter().all(|write| write.site.line.is_some());
        (suspects.iter().map(|write| write.site.clone()).collect(), is_sure)
    }

    fn edits(&self, name: &[u8]) -> Vec<super::Edit> {
        let Account { ledger, guards, .. } = &self.account;
        let mut edits = Edits::new(
            ledger.before.and_then(|before| before.get(name)).map(|value| &value[..]),
            ledger.after.get(name).map(|value| &value[..]),
        );
        for write in self.writes(name) {
            let is_sure = guards.truth(write.guard) == Truth::Yes && write.is_named;
            edits.note(&write.old.value, &write.new.value, is_sure, || cause(&write.site));
        }
        edits.finish()
    }
}

impl<'w> Stretch<'w> {
    /// Whether the write, had it come last, would have made the result.
    fn is_made_by(&self, write: &Write) -> bool {
        match (self.result, write.verb) {
            (None, verb) => matches!(verb, Verb::Remove | Verb::Any) && write.old.is_passed() != Truth::No,
            (_, verb) => verb != Verb::Remove && write.new.allows(self.result),
        }
    }

    /// Going back from the end: the writes that can have made the result, up to the last that
    /// surely had an effect. True if that one is among them.
    fn makers(&self, guards: &Guards, trusts_order: bool) -> (Vec<&'w Write>, bool) {
        let mut makers = Vec::new();
        for &write in self.writes.iter().rev() {
            let is_sure = trusts_order && guards.truth(write.guard) == Truth::Yes && write.is_named;
            if self.is_made_by(write) {
                makers.push(write);
                if is_sure && (write.verb != Verb::Export || write.old.is_exported == Truth::No) {
                    return (makers, true);
                }
            } else if is_sure && !write.new.allows(self.result) {
                break;
            }
        }
        (makers, false)
    }

    fn suspects(&self, guards: &Guards, trusts_order: bool) -> Vec<&'w Write> {
        let (mut makers, has_sure) = self.makers(guards, trusts_order);
        let is_exact = |write: &&Write| self.result.is_some() && pattern::is_known(&write.new.value);
        let is_telling = |write: &&Write| self.result.is_some() && pattern::has_known_part(&write.new.value);
        let is_list = self.result.is_some_and(|result| result.contains_str(":"));
        if has_sure && (self.result.is_none() || makers.last().is_some_and(is_exact)) {
            // Whatever came after it and fits changed nothing.
            return makers.split_off(makers.len() - 1);
        }
        if makers.iter().any(is_exact) {
            makers.retain(is_exact);
        } else if makers.iter().any(is_telling) || (has_sure && !is_list) {
            makers.retain(|write| write.is_named || is_telling(write));
        }
        makers
    }

    /// Notes the branches that the result proves or rules out. False if it cannot be explained.
    fn learn(&self, guards: &Guards, learned: &mut Vec<(super::guards::Guard, bool)>) -> bool {
        let mut needs_maker = self.differs == Some(true);
        let is_open = |write: &Write| guards.truth(write.guard) == Truth::Maybe;
        let mut may_be_undone = false;
        for &write in self.writes.iter().rev() {
            if !write.is_named {
                may_be_undone |= self.differs != Some(false) && self.is_made_by(write);
            } else if write.new.allows(self.result) {
                may_be_undone |= self.is_made_by(write);
                if !is_open(write) && self.is_made_by(write) {
                    return true;
                }
            } else if !is_open(write) {
                needs_maker = true;
                break;
            } else if !may_be_undone {
                learned.push((write.guard, false));
            }
        }
        let (makers, _) = self.makers(guards, true);
        match &makers[..] {
            [only] if needs_maker && is_open(only) && only.is_named => learned.push((only.guard, true)),
            _ => {}
        }
        !needs_maker || !makers.is_empty()
    }
}
