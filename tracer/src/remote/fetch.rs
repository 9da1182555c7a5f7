//! Fetches the spools of hosts that share no folder with this one.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use launchers::remote::{srun_on, ssh_to};
use recording::Bytes;
use rustc_hash::{FxHashMap, FxHashSet};

use super::links::{self, Link, Plan};
use super::spool::Spool;
use super::survey::{Hop, Survey};
use super::ticket::Settings;
use super::wire::Orders;
use super::{hosts, shell_text, words};

const FAN_OUT: usize = 32;

/// A hop whose recordings are not all here.
#[derive(Clone)]
pub struct Want {
    pub survey: usize,
    pub hop: usize,
    /// The hosts that a step is known to lack.
    pub hosts: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    /// A command that takes shell text for one host.
    Shell(Vec<Bytes>),
    /// srun and some of its options, which can serve many hosts at once.
    Step(Vec<Bytes>),
}

pub struct Fetcher<'a> {
    settings: &'a Settings,
    into: &'a Spool,
    began: SystemTime,
    asked: FxHashSet<String>,
    /// The command that reached each host, if one did by itself.
    reached: FxHashMap<String, Vec<Bytes>>,
    /// Why the likeliest way to a host failed, unless another worked.
    failures: BTreeMap<String, String>,
    is_interrupted: bool,
}

impl<'a> Fetcher<'a> {
    pub fn new(settings: &'a Settings, into: &'a Spool, began: SystemTime) -> Self {
        let (asked, reached, failures) = Default::default();
        Self { settings, into, began, asked, reached, failures, is_interrupted: false }
    }

    /// Asks each host that was not asked before, and tells whether there was any.
    pub fn fetch(&mut self, wants: &[Want], surveys: &[Survey]) -> bool {
        let mut waiting = BTreeMap::new();
        let mut job_hosts = None;
        for want in wants {
            let (survey, hop) = (&surveys[want.survey], &surveys[want.survey].hops[want.hop]);
            let hosts = match &hop.client.host {
                Some(host) => vec![hosts::for_file(host)],
                None if hop.client.name != "srun" || !want.hosts.is_empty() => want.hosts.clone(),
                None => job_hosts.get_or_insert_with(|| self.job_hosts(hop)).clone(),
            };
            for host in hosts {
                if self.asked.insert(host.clone()) {
                    waiting.insert(host.clone(), self.ways(&host, hop, survey).into_iter());
                }
            }
        }
        let has_asked = !waiting.is_empty();
        while !waiting.is_empty() && !self.is_interrupted {
            let mut ways: BTreeMap<Way, Vec<String>> = BTreeMap::new();
            waiting.retain(|host, rest| {
                rest.next().map(|way| ways.entry(way).or_default().push(host.clone())).is_some()
            });
            for host in self.try_ways(ways) {
                waiting.remove(&host);
            }
        }
        has_asked
    }

    /// Why one of these hosts could not be asked; with none given, any host.
    pub fn failure(&self, hosts: &[String]) -> Option<&String> {
        let named = hosts.iter().find_map(|host| self.failures.get(host));
        named.or(self.failures.values().next().filter(|_| hosts.is_empty()))
    }

    /// The hosts that answered.
    fn try_ways(&mut self, ways: BTreeMap<Way, Vec<String>>) -> Vec<String> {
        let program = &self.settings.program;
        let link = |(way, hosts): (&Way, &Vec<String>)| match way {
            Way::Shell(command) => Link::through_shell(command.clone(), program, hosts.clone()),
            Way::Step(command) => {
                let command = [command.clone(), srun_on(&hosts::fold(hosts), hosts.len())].concat();
                Link::direct(command, program, hosts.clone())
            }
        };
        let orders = Orders { settings: self.settings.clone(), watch: None };
        let plan = Plan { orders, into: self.into.0.clone(), fan_out: FAN_OUT, duration: None };
        let outcome = links::run(ways.iter().map(link).collect(), plan, &mut |_| {});
        self.is_interrupted = outcome.was_interrupted;
        let mut answered = Vec::new();
        for (way, host) in ways.iter().flat_map(|(way, hosts)| hosts.iter().map(move |host| (way, host))) {
            if let Some(why) = outcome.hosts.get(host).and_then(|it| it.failure.clone()) {
                self.failures.entry(host.clone()).or_insert(why);
                continue;
            }
            self.failures.remove(host);
            answered.push(host.clone());
            if let Way::Shell(command) = way {
                self.reached.insert(host.clone(), command.clone());
            }
        }
        answered
    }

    /// The likeliest first.
    fn ways(&self, host: &str, hop: &Hop, survey: &Survey) -> Vec<Way> {
        let ssh = |host: &str| [vec!["ssh".into()], ssh_to(host.as_bytes(), &[])].concat();
        let arguments = hop.client.command.as_ref().ok().and_then(|remote| remote.way_back.clone());
        let own = arguments.map(|arguments| [vec![hop.path.clone()], arguments].concat());
        let plain = Way::Shell(ssh(host));
        let is_here = survey.label.is_empty();
        match own {
            Some(_) if hop.client.name == "srun" && std::env::var_os("SLURM_JOB_ID").is_some() => {
                vec![Way::Step(words(&["srun", "--overlap", "--immediate=10"])), plain]
            }
            // The job is over, and a new one is the last resort.
            Some(own) if hop.client.name == "srun" && is_here => {
                vec![plain, Way::Step([own, words(&["--immediate=10", "--time=1"])].concat())]
            }
            Some(own) if is_here && hop.client.name == "ssh" => vec![Way::Shell(own)],
            Some(own) if is_here => vec![Way::Shell(own), plain],
            // Words that came from another host are run only there.
            Some(own) if hop.client.name != "srun" => {
                let parent = survey.label.split_once('-').and_then(|(_, host)| self.reached.get(host));
                let mut nested = parent.cloned().unwrap_or_else(|| ssh(&survey.host));
                nested.push(
                    own.iter().map(|word| shell_text::quoted(word)).collect::<Vec<_>>().join(&b' ').into(),
                );
                vec![plain, Way::Shell(nested)]
            }
            _ => vec![plain],
        }
    }

    /// The hosts on which a step may have run, when no task of it has told.
    fn job_hosts(&self, hop: &Hop) -> Vec<String> {
        let lists = match hop.environment.get("SLURM_JOB_NODELIST") {
            Some(list) => vec![String::from_utf8_lossy(list).into_owned()],
            None => self.hosts_of_ended_jobs().unwrap_or_default(),
        };
        let hosts: BTreeSet<String> = lists.iter().flat_map(|list| hosts::expand(list)).flatten().collect();
        hosts.into_iter().collect()
    }

    /// Of this user's jobs, those that were submitted from this session since we began.
    fn hosts_of_ended_jobs(&self) -> Option<Vec<String>> {
        let mut squeue = Command::new("squeue");
        squeue.args(["--noheader", "--me", "--states=all", "--Format=AllocSID: ,SubmitTime: ,NodeList:"]);
        let output = squeue.env("SLURM_TIME_FORMAT", "%s").stdin(Stdio::null()).output().ok()?;
        let began = self.began.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs();
        let session = nix::unistd::getsid(None).ok()?.to_string();
        let ours = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [from, time, hosts] if from == session && time.parse::<u64>().ok()? + 1 >= began => {
                Some(hosts.into())
            }
            _ => None,
        };
        Some(String::from_utf8_lossy(&output.stdout).lines().filter_map(ours).collect())
    }
}
