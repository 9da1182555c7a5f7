//! Talks to the agents of many hosts at once. No host waits for another.

mod host;
mod link;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::{JoinSet, LocalSet};

pub use self::host::Host;
pub use self::link::Link;
use super::wire::Orders;
use crate::sys::process;

const PROGRESS_PERIOD: Duration = Duration::from_millis(200);

pub struct Plan {
    pub orders: Orders,
    /// The folder that files arrive in.
    pub into: PathBuf,
    /// How many logins may be under way at once.
    pub fan_out: usize,
    /// Counted from when the hosts are attached.
    pub duration: Option<Duration>,
}

pub struct Outcome {
    pub hosts: BTreeMap<String, Host>,
    pub was_interrupted: bool,
}

/// How things stand, several times a second.
#[derive(Default)]
pub struct Progress {
    pub hosts: usize,
    /// Not yet attached, nor given up.
    pub waiting: usize,
    pub attached: Vec<String>,
    pub gathered: usize,
    /// With the reason.
    pub failed: Vec<(String, String)>,
    pub spooled_bytes: u64,
    pub is_gathering: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Recording,
    Gathering,
    Abandoned,
}

struct Shared {
    plan: Plan,
    hosts: RefCell<BTreeMap<String, Host>>,
    phase: watch::Sender<Phase>,
    logins: Semaphore,
    news: Notify,
}

/// Runs until every host has sent its files or is given up. The first Ctrl-C ends a recording, and
/// the next gives up on the hosts that remain.
pub fn run(links: Vec<Link>, plan: Plan, show: &mut dyn FnMut(&Progress)) -> Outcome {
    process::allow_most_descriptors();
    let hosts = links.iter().flat_map(|link| &link.hosts).map(|name| (name.clone(), Host::default()));
    let shared = Rc::new(Shared {
        hosts: RefCell::new(hosts.collect()),
        phase: watch::Sender::new(if plan.orders.watch.is_some() {
            Phase::Recording
        } else {
            Phase::Gathering
        }),
        logins: Semaphore::new(plan.fan_out),
        news: Notify::new(),
        plan,
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome =
        runtime.and_then(|runtime| LocalSet::new().block_on(&runtime, conduct(links, &shared, show)));
    let mut hosts = shared.hosts.take();
    if let Err(error) = outcome {
        hosts.values_mut().for_each(|host| host.fail(error.to_string()));
    }
    let was_interrupted = *shared.phase.borrow() == Phase::Abandoned;
    Outcome { hosts, was_interrupted }
}

async fn conduct(links: Vec<Link>, shared: &Rc<Shared>, show: &mut dyn FnMut(&Progress)) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Under `nohup` it is meant to be ignored.
    let ignores_hangup = process::set_ignored(Signal::SIGHUP, true);
    let mut hangup = signal(SignalKind::hangup())?;
    let mut tasks = JoinSet::new();
    for link in links {
        let shared = shared.clone();
        tasks.spawn_local(async move { link.serve(&shared).await });
    }
    let (mut tick, mut attached_at, mut shown_at) =
        (tokio::time::interval(PROGRESS_PERIOD), None, Instant::now());
    let mut interrupted_at: Option<Instant> = None;
    loop {
        let mut should_stop = false;
        tokio::select! {
            task = tasks.join_next() => if task.is_none() { return Ok(()) },
            _ = interrupt.recv() => {
                // `timeout` and sudo send one signal twice.
                let is_echo = interrupted_at.replace(Instant::now()).is_some_and(|it| it.elapsed() < PROGRESS_PERIOD);
                if !is_echo && *shared.phase.borrow() != Phase::Recording {
                    shared.phase.send_replace(Phase::Abandoned);
                }
                should_stop = true;
            }
            _ = terminate.recv() => should_stop = true,
            _ = hangup.recv() => should_stop = !ignores_hangup,
            _ = shared.news.notified() => {}
            _ = tick.tick() => {}
        }
        // Counting takes time in proportion to the hosts, so it is not done for each one's news.
        if shown_at.elapsed() > PROGRESS_PERIOD / 10 {
            let progress = shared.progress();
            attached_at = attached_at.or((progress.waiting == 0).then(Instant::now));
            show(&progress);
            shown_at = Instant::now();
        }
        should_stop |=
            attached_at.zip(shared.plan.duration).is_some_and(|(at, duration)| at.elapsed() >= duration);
        if should_stop && *shared.phase.borrow() == Phase::Recording {
            shared.phase.send_replace(Phase::Gathering);
        }
    }
}

impl Shared {
    fn is_watch(&self) -> bool {
        self.plan.orders.watch.is_some()
    }

    fn progress(&self) -> Progress {
        let mut progress =
            Progress { is_gathering: *self.phase.borrow() != Phase::Recording, ..Progress::default() };
        for (name, host) in self.hosts.borrow().iter() {
            progress.hosts += 1;
            progress.spooled_bytes += host.spooled_bytes;
            progress.gathered += usize::from(host.is_done);
            match &host.failure {
                Some(why) => progress.failed.push((name.clone(), why.clone())),
                None if host.is_attached => progress.attached.push(name.clone()),
                None => progress.waiting += 1,
            }
        }
        progress
    }
}
