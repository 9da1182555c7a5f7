//! Chooses the programs whose `getenv` calls and failed opens are worth their stops.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use launchers::Role;
use recording::{Bytes, Environment, Shell};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Image, MpiWatch, Process, Tracee};
use crate::arch::Abi;
use crate::features::Trigger;
use crate::inspect::exec_stack::Auxiliary;

/// Shells change these in every launch.
const ROUTINE_VARIABLES: [&[u8]; 5] = [b"_", b"PWD", b"OLDPWD", b"SHLVL", b"PS1"];
/// Of the runs of one program with the same losses, this many are probed in each period.
const PROBES_PER_PERIOD: u32 = 4;
const PERIOD: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct ProbeQuota {
    since: Option<Instant>,
    probed: FxHashMap<(Bytes, u64), u32>,
}

impl ProbeQuota {
    fn current(&mut self) -> &mut Self {
        if self.since.is_none_or(|since| since.elapsed() > PERIOD) {
            *self = Self { since: Some(Instant::now()), ..Self::default() };
        }
        self
    }
}

/// Whether a variable could have been lost out of our sight, between a client and a daemon.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ancestry {
    #[default]
    Unknown,
    /// It descends from its launcher, so every loss was seen.
    Launcher,
    Daemon,
}

impl Ancestry {
    pub(super) fn through(self, image: &Image) -> Self {
        let role = image.is_launcher.then(|| launchers::claims(&image.program).next()).flatten();
        match (self, role) {
            (_, Some((_, Role::Daemon))) | (Self::Unknown, Some((_, Role::Proxy))) => Self::Daemon,
            (Self::Unknown, Some((_, Role::Launcher))) => Self::Launcher,
            _ => self,
        }
    }
}

impl Process {
    /// `MPI_Init` asks thousands of questions, which tell something only of a lost variable or a doubtful setting.
    pub fn watches_getenv(&self) -> bool {
        let is_intact =
            self.losses == 0 && self.ancestry == Ancestry::Launcher && !self.settings.has_unread();
        self.is_probed && !(is_intact && matches!(self.mpi, MpiWatch::Return(_)))
    }
}

impl Tracee<'_> {
    /// Deep probes are armed only where they can change an answer: where variables were lost, and
    /// in one rank.
    pub(super) fn choose_probes(&mut self, auxiliary: Auxiliary) {
        let image = self.process.image.clone();
        if image.payloads.shell() == Some(Shell::Bash) && image.abi == Abi::Native {
            self.await_bash();
        }
        if self.process.is_resident
            || (auxiliary.loader == 0 && self.shared.features.trigger != Trigger::Step)
        {
            return;
        }
        let is_first_rank = image.rank == Some(0);
        let may_ask = !image.is_helper()
            && (image.has_other_libraries() || image.mentions(&["getenv", "secure_getenv"]));
        if may_ask && (self.process.losses != 0 || is_first_rank) {
            let key = (image.program.path.clone(), self.process.losses ^ u64::from(is_first_rank));
            let probed = self.shared.probes.current().probed.entry(key).or_default();
            *probed += 1;
            self.process.is_probed = *probed <= PROBES_PER_PERIOD;
        }
    }
}

/// The latest comparison of two environments, which a loop in a script repeats.
#[derive(Default)]
pub struct Losses {
    compared: [Environment; 2],
    digest: u64,
}

impl Losses {
    /// A digest of the names that one program had and the next lacks, in whole or in part; 0 for none.
    pub(super) fn between(&mut self, before: &Image, after: &Image) -> u64 {
        let (Some(before), Some(after)) = (&before.environment, &after.environment) else { return 0 };
        if !self.compared.iter().zip([before, after]).all(|(old, new)| old.is_copy_of(new)) {
            *self = Self { compared: [before.clone(), after.clone()], digest: digest(before, after) };
        }
        self.digest
    }
}

fn digest(before: &Environment, after: &Environment) -> u64 {
    let now: FxHashMap<&[u8], &[u8]> = after.variables().map(|it| (it.name, it.value)).collect();
    let is_kept = |old: &[u8], new: &[u8]| {
        old == new || old.split_str(":").all(|part| new.split_str(":").any(|it| it == part))
    };
    let lost = before.variables().filter(|old| !now.get(old.name).is_some_and(|new| is_kept(old.value, new)));
    let names = lost.map(|variable| variable.name).filter(|name| !ROUTINE_VARIABLES.contains(name));
    names.fold(0, |digest, name| digest.wrapping_add(FxBuildHasher.hash_one(name)))
}
