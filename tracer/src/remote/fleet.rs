//! `trace -w HOSTS --daemon NAME`: records a daemon on many hosts, and gathers the recordings.

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use launchers::remote::{srun_on, ssh_to};
use recording::{Bytes, Gap, GapKind, Key};

use super::folder::{Folder, Gathered};
use super::links::{self, Host, Link, Plan, Progress};
use super::spool::Spool;
use super::survey::Survey;
use super::ticket::Settings;
use super::wire::{Orders, Watch};
use super::{hosts, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Ssh,
    Srun,
    Clush,
}

pub struct Fleet {
    pub hosts: Vec<String>,
    pub transport: Transport,
    /// More arguments for the transport's command.
    pub transport_options: Vec<Bytes>,
    pub fan_out: usize,
    pub duration: Option<Duration>,
    pub watch: Watch,
    pub settings: Settings,
    pub key: Key,
}

impl Fleet {
    /// Records until Ctrl-C, SIGTERM or the end of the duration.
    pub fn record(self, mut folder: Folder, show: &mut dyn FnMut(&Progress)) -> io::Result<Gathered> {
        let spool = Spool::create(folder.path(), &format!("{}-here", self.settings.token))?;
        let orders =
            Orders { settings: self.settings.clone(), watch: Some((self.watch.clone(), self.key.to_hex())) };
        let plan = Plan { orders, into: spool.0.clone(), fan_out: self.fan_out, duration: self.duration };
        let mut outcome = links::run(self.links(), plan, show).hosts;

        let mut missing: BTreeMap<(String, Option<String>), Vec<String>> = BTreeMap::new();
        let is_any_attached = outcome.values().any(|host| host.is_attached);
        for name in &self.hosts {
            let mut host = outcome.remove(name).unwrap_or_else(|| {
                let mut host = Host::default();
                host.fail("Slurm does not know it, or says that it does not respond");
                host
            });
            for path in std::mem::take(&mut host.files) {
                let Ok(survey) = Survey::of(path) else { continue };
                let stored = folder.add(&Survey { host: name.clone(), ..survey }, &self.key);
                stored.map_err(|error| {
                    io::Error::other(format!("{error}; they are still in {}", spool.0.display()))
                })?;
            }
            if let Some(why) = host.failure {
                let spool = host.spool.filter(|_| host.is_attached);
                missing.entry((why, spool)).or_default().push(name.clone());
            }
        }
        spool.remove();
        let gaps: Vec<Gap> =
            missing.into_iter().map(|((why, spool), hosts)| gap(&hosts, &why, spool)).collect();
        if !is_any_attached {
            return Ok(Gathered { gaps, ..folder.close() });
        }
        if !gaps.is_empty() {
            folder.add_gaps(gaps, &self.key)?;
        }
        Ok(folder.close())
    }

    fn links(&self) -> Vec<Link> {
        let (trace, options) = (&self.settings.program, self.transport_options.clone());
        match self.transport {
            Transport::Ssh => {
                let ssh = |host: &String| [words(&["ssh"]), ssh_to(host.as_bytes(), &options)].concat();
                self.hosts
                    .iter()
                    .map(|host| Link::through_shell(ssh(host), trace, vec![host.clone()]))
                    .collect()
            }
            // It takes no allocation, which would keep the very job that is to be recorded waiting.
            Transport::Srun => {
                let hosts = self.responding_to_slurm();
                let step = srun_on(&hosts::fold(&hosts), hosts.len());
                let command = [words(&["srun", "--no-allocate", "--quiet"]), step, options].concat();
                Vec::from_iter((!hosts.is_empty()).then(|| Link::direct(command, trace, hosts)))
            }
            // Every session lasts to the end, so none may wait for a turn.
            Transport::Clush => {
                let (list, count) = (hosts::fold(&self.hosts), self.hosts.len().to_string());
                // Into a pipe, it would hold its output back until the end.
                let clush = words(&[
                    "env",
                    "PYTHONUNBUFFERED=1",
                    "clush",
                    "--color=never",
                    "-o",
                    "-oBatchMode=yes",
                    "-f",
                    &count,
                    "-w",
                    &list,
                ]);
                vec![Link::through_shell([clush, options].concat(), trace, self.hosts.clone())]
            }
        }
    }

    /// One host that is down would fail the whole step.
    fn responding_to_slurm(&self) -> Vec<String> {
        let mut sinfo = Command::new("sinfo");
        sinfo.args(["--all", "--noheader", "--responding", "--format=%N"]).stdin(Stdio::null());
        let lists = sinfo.output().ok().filter(|it| it.status.success()).map(|it| it.stdout);
        let Some(lists) = lists else { return self.hosts.clone() };
        let responding: rustc_hash::FxHashSet<String> =
            String::from_utf8_lossy(&lists).lines().flat_map(hosts::expand).flatten().collect();
        self.hosts.iter().filter(|host| responding.contains(*host)).cloned().collect()
    }
}

fn gap(hosts: &[String], why: &str, spool: Option<String>) -> Gap {
    let list = hosts::fold(hosts);
    let Some(spool) = spool else {
        return Gap::new(GapKind::Host, format!("{list} was not recorded: {why}"));
    };
    let host = if let [only] = hosts { only } else { "HOST" };
    Gap::new(GapKind::Host, format!("the recording of {list} was not gathered: {why}")).remedy(format!(
        "its recorder lets go by itself; fetch what it spooled with `scp '{host}:{spool}/*.trace' FOLDER`, \
        then remove {spool} there"
    ))
}
