//! What a process passes on besides its environment: folder, ids, limits and CPUs.

use std::collections::BTreeSet;
use std::rc::Rc;

use bstr::ByteSlice;
use recording::{Bytes, Event, Ids, Limit, Pid, State};

use super::{Call, Process, System};
use crate::syntax::{Id, Syscall, Value};

const MOST_GROUPS: usize = 1024;

#[derive(Clone, Default)]
pub struct Inherited {
    pub cwd: Option<Bytes>,
    /// What `PWD` said at the last exec.
    pub claimed_cwd: Option<Bytes>,
    /// Its host's name, if that is not the log's.
    pub host: Option<Bytes>,
    pub reply: Option<super::early_output::Reply>,
    user: IdPair,
    group: IdPair,
    groups: Rc<[u32]>,
    limits: Vec<Limit>,
}

#[derive(Clone, Copy, Default)]
struct IdPair {
    real: Option<u32>,
    effective: Option<u32>,
}

impl Process {
    pub fn cwd(&self) -> Option<Bytes> {
        // A shell checks `PWD` as it starts, and calls `getcwd` if it is wrong.
        let claimed =
            self.inherited.claimed_cwd.as_ref().filter(|cwd| self.is_shell && cwd.starts_with(b"/"));
        self.inherited.cwd.as_ref().or(claimed).cloned()
    }
}

impl Inherited {
    fn pair(&mut self, id: Id) -> &mut IdPair {
        if id == Id::User { &mut self.user } else { &mut self.group }
    }

    fn ids(&self) -> Option<Ids> {
        let IdPair { real: gid, effective: egid } = self.group;
        Some(Ids {
            uid: self.user.real?,
            euid: self.user.effective?,
            gid,
            egid,
            groups: self.groups.to_vec(),
        })
    }
}

impl System {
    /// Daemons switch ids back and forth all the time, so these are given only at an exec.
    pub(super) fn report_start(&mut self, process: &Process) {
        let descriptors = Some(process.table.borrow().descriptors());
        self.report(State {
            cwd: process.inherited.cwd.clone(),
            ids: process.inherited.ids(),
            descriptors,
            ..State::default()
        });
    }

    pub(super) fn change_state(&mut self, process: &mut Process, thread: Pid, call: Call<'_>) -> Option<()> {
        let result = call.result()?;
        let mut arguments = call.each_argument();
        let mut next = || arguments.next().unwrap_or_default();
        let is_own = |pid: Value<'_>| pid.int().is_some_and(|pid: Pid| pid == 0 || pid == thread);
        let mut state = State::default();
        match call.name {
            Syscall::Chdir | Syscall::Fchdir | Syscall::Getcwd => {
                let cwd = match call.name {
                    Syscall::Fchdir => self.slot(process, next())?.open.borrow().path().cloned(),
                    _ => self.path_at(process, None, next()),
                };
                state.cwd = cwd.filter(|cwd| cwd.starts_with(b"/") && !cwd.is_cut());
                (process.inherited.cwd, process.inherited.claimed_cwd) = (state.cwd.clone(), None);
            }
            Syscall::Umask => state.umask = next().int(),
            Syscall::Setrlimit | Syscall::Prlimit => {
                if call.name == Syscall::Prlimit && !is_own(next()) {
                    return None;
                }
                let new = limit(next(), next())?;
                let limits = &mut process.inherited.limits;
                limits.retain(|old| old.name != new.name);
                limits.push(new);
                limits.sort_by(|one, other| one.name.cmp(&other.name));
                state.limits = Some(limits.clone());
            }
            Syscall::SetAffinity if is_own(next()) && thread == process.pid => {
                state.affinity = cpus(call.argument(2))
            }
            Syscall::SetId(id) => {
                let new = next().int();
                let is_root = process.inherited.user.effective.is_none_or(|euid| euid == 0);
                let pair = process.inherited.pair(id);
                *pair = IdPair { real: if is_root { new } else { pair.real }, effective: new };
                state.ids = process.inherited.ids();
            }
            Syscall::SetIds(id) => {
                let mut given = || next().int().filter(|&id| id != u32::MAX);
                let pair = process.inherited.pair(id);
                *pair = IdPair { real: given().or(pair.real), effective: given().or(pair.effective) };
            }
            Syscall::GetRealId(id) => process.inherited.pair(id).real = result.int(),
            Syscall::GetEffectiveId(id) => process.inherited.pair(id).effective = result.int(),
            Syscall::Setgroups => {
                process.inherited.groups =
                    call.argument(1).items().filter_map(Value::int).take(MOST_GROUPS).collect();
            }
            _ => {}
        }
        self.report(state);
        Some(())
    }

    fn report(&mut self, state: State) {
        if state != State::default() {
            self.output.event(Event::State(Box::new(state)));
        }
    }
}

fn limit(resource: Value<'_>, limits: Value<'_>) -> Option<Limit> {
    let name = match resource.word().strip_prefix(b"RLIMIT_") {
        Some(name) => Limit::NAMES.iter().find(|known| name.eq_ignore_ascii_case(known.as_bytes()))?,
        None => Limit::NAMES.get(resource.int::<usize>()?)?,
    };
    // As in `8192*1024`. Infinity is a name, or with `-X raw` too large a number.
    let amount = |value: Value<'_>| {
        value.int::<u64>()?.checked_mul(if value.0.ends_with_str("*1024") { 1024 } else { 1 })
    };
    Some(Limit {
        name: (*name).into(),
        soft: amount(limits.field("rlim_cur")?),
        hard: amount(limits.field("rlim_max")?),
    })
}

/// Turns `[0 1 2 5]` into `0-2,5`.
fn cpus(set: Value<'_>) -> Option<String> {
    let words = set.0.strip_prefix(b"[")?.strip_suffix(b"]")?.split(|byte| b", ".contains(byte));
    let cpus: BTreeSet<u32> =
        words.filter(|word| !word.is_empty()).map(|cpu| Value(cpu).int()).collect::<Option<_>>()?;
    Some(recording::ranges(cpus))
}
