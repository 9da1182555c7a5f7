//! Finds out what threads wait for by looking at `/proc` now and then, which stops nobody.
//!
//! It has a thread of its own, because a look at a process that hangs may hang too.

mod awaited;
mod held_signal;
mod load;
mod others;
mod progress;
mod sleepers;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use recording::{Action, Activity, Awaited, Bytes, Event, Pid};
use rustc_hash::FxHashMap;

use self::awaited::Look;
use self::load::Meter;
use self::others::Others;
use self::progress::Progress;
use self::sleepers::Sleeper;
use crate::notice::Notifier;
use crate::output::Queue;

/// A state is looked at this often at first, and then every fiftieth of the time that it has lasted.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(5);
const LONGEST_INTERVAL: Duration = Duration::from_millis(250);
/// A thread that has been at work for longer than this is looked at ever less.
const START_UP: Duration = Duration::from_secs(10);
const LONGEST_WORKING_INTERVAL: Duration = Duration::from_secs(2);
/// The sampler rests this many times as long as it has worked.
const REST_FACTOR: u32 = 19;
/// Who is at the other end is looked up once a wait has lasted this long.
const LASTING: Duration = Duration::from_millis(40);
/// By now the kernel has had to ask again.
pub const OVERDUE_CONNECT: Duration = Duration::from_secs(1);

/// What the ptrace thread tells the sampler of a thread.
pub enum News {
    /// It is new, or runs a new program. `existing` if it ran before we attached.
    Began {
        pid: Pid,
        name: Bytes,
        rank: Option<u32>,
        is_native: bool,
        existing: bool,
    },
    /// It has done something that may begin a launch, so it is worth a closer look again.
    Stirred,
    Stopped(bool),
    Gone,
}

#[derive(Default)]
struct Mailbox {
    news: Vec<(Pid, News)>,
    /// Going the other way: processes that keep waking and going back to sleep.
    restless: Vec<Pid>,
    /// The sampler sleeps for longer than news can wait.
    is_dozing: bool,
    is_closed: bool,
}

type Post = Arc<(Mutex<Mailbox>, Condvar)>;

fn open(post: &Post) -> MutexGuard<'_, Mailbox> {
    post.0.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The ptrace thread's end. Dropping it ends the sampler.
pub struct Sampler(Post);

impl Sampler {
    /// With a notifier, it also reports the launch's progress.
    pub fn start(queue: Queue, copies: Copies, notifier: Option<Notifier>) -> Self {
        let post = Post::default();
        let worker = Worker {
            post: post.clone(),
            queue,
            copies,
            threads: FxHashMap::default(),
            others: Others::default(),
            progress: notifier.map(Progress::new),
        };
        let started = std::thread::Builder::new().name("sampler".into()).spawn(move || worker.run());
        open(&post).is_closed = started.is_err();
        Self(post)
    }

    pub fn restless(&self) -> Vec<Pid> {
        std::mem::take(&mut open(&self.0).restless)
    }

    /// Call it before recording an exec or an exit, so that no older look is recorded after that.
    pub fn tell(&self, tid: Pid, news: News) {
        let mut mailbox = open(&self.0);
        if !mailbox.is_closed {
            mailbox.news.push((tid, news));
            if std::mem::take(&mut mailbox.is_dozing) {
                self.0.1.notify_one();
            }
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        open(&self.0).is_closed = true;
    }
}

/// Which ways of looking into a process this kernel offers.
#[derive(Clone, Copy)]
pub struct Copies {
    pub memory: bool,
    pub descriptors: bool,
}

struct Watched {
    pid: Pid,
    name: Bytes,
    is_native: bool,
    existing: bool,
    is_stopped: bool,
    /// Its birth, exec or latest stir.
    began: Instant,
    looked: Instant,
    /// What the last look found, since when, and whether that is recorded.
    state: Option<Awaited>,
    since: Instant,
    is_recorded: bool,
    has_lasted: bool,
    sleeper: Sleeper,
    /// Only in ranks.
    meter: Option<Meter>,
}

impl Watched {
    fn due(&self) -> Instant {
        let lasted = self.looked.saturating_duration_since(self.since.max(self.began));
        let worked = self.looked.saturating_duration_since(self.began + START_UP);
        let interval = (lasted / 50).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
        self.looked + interval.max((worked / 100).min(LONGEST_WORKING_INTERVAL))
    }
}

struct Worker {
    post: Post,
    queue: Queue,
    copies: Copies,
    threads: FxHashMap<Pid, Watched>,
    others: Others,
    progress: Option<Progress>,
}

impl Worker {
    fn run(mut self) {
        let _ = nix::sys::signal::SigSet::all().thread_block();
        let cpu_time =
            || nix::time::ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default();
        let mut rested = cpu_time();
        while self.read_news() {
            let now = Instant::now();
            let due: Vec<Pid> =
                self.threads.iter().filter(|(_, it)| it.due() <= now).map(|(&tid, _)| tid).collect();
            self.others.begin_round();
            due.into_iter().for_each(|tid| self.sample(tid));
            if let Some(progress) = &mut self.progress {
                progress.report(
                    self.threads.iter().filter(|(tid, it)| **tid == it.pid && !it.existing).map(|(_, it)| it),
                );
            }
            let worked = cpu_time().saturating_sub(std::mem::replace(&mut rested, cpu_time()));
            // Uneven, so that it cannot keep step with a loop of short waits.
            let jitter = Duration::from_micros(worked.as_nanos() as u64 % 1000);
            std::thread::sleep(
                (worked * REST_FACTOR).clamp(SHORTEST_INTERVAL + jitter, LONGEST_WORKING_INTERVAL),
            );
            self.doze();
        }
    }

    fn doze(&mut self) {
        let next = self.threads.values().map(Watched::due).min();
        let idle = next.map_or(LONGEST_INTERVAL, |next| next.saturating_duration_since(Instant::now()));
        let mut mailbox = open(&self.post);
        if mailbox.news.is_empty() && !idle.is_zero() {
            mailbox.is_dozing = true;
            let woken = self.post.1.wait_timeout(mailbox, idle.min(2 * LONGEST_INTERVAL));
            woken.unwrap_or_else(PoisonError::into_inner).0.is_dozing = false;
        }
    }

    /// Whether the recording goes on.
    fn read_news(&mut self) -> bool {
        let (news, is_closed) = {
            let mut mailbox = open(&self.post);
            (std::mem::take(&mut mailbox.news), mailbox.is_closed)
        };
        let now = Instant::now();
        for (tid, news) in news {
            match (news, self.threads.get_mut(&tid)) {
                (News::Began { pid, name, rank, is_native, existing }, _) => {
                    self.progress
                        .iter_mut()
                        .for_each(|progress| progress.note_rank(rank.filter(|_| !existing)));
                    let (began, looked, since) = (now, now - SHORTEST_INTERVAL, now);
                    let thread = Watched {
                        pid,
                        name,
                        is_native,
                        existing,
                        is_stopped: false,
                        began,
                        looked,
                        state: None,
                        since,
                        is_recorded: false,
                        has_lasted: false,
                        sleeper: Sleeper::default(),
                        meter: rank.map(|_| Meter::new(now)),
                    };
                    self.threads.insert(tid, thread);
                }
                (News::Stirred, Some(thread)) => thread.began = now,
                (News::Stopped(is_stopped), Some(thread)) => {
                    (thread.is_stopped, thread.began) = (is_stopped, now)
                }
                _ => _ = self.threads.remove(&tid),
            }
        }
        !is_closed
    }

    fn count_sleep(&mut self, pid: Pid, slept: Duration) {
        let Some(thread) = self.threads.get_mut(&pid) else { return };
        let pid = thread.sleeper.on_behalf_of(pid, &thread.name);
        if self.threads.get_mut(&pid).is_some_and(|thread| thread.sleeper.is_restless(pid, slept)) {
            open(&self.post).restless.push(pid);
        }
    }

    fn report_connect(&mut self, look: &Look) {
        let Some(socket) = look.connect() else { return };
        let (mailbox, &Look { pid, tid, .. }) = (open(&self.post), look);
        // News of the thread may be that the connect has returned.
        if !mailbox.is_closed && mailbox.news.iter().all(|(about, _)| *about != tid) {
            let event = Event::Socket(Box::new(socket));
            self.queue.push(Some(pid), (tid != pid).then_some(tid), Action::Event(event));
        }
    }

    fn sample(&mut self, tid: Pid) {
        let Some(thread) = self.threads.get(&tid) else { return };
        let (pid, now) = (thread.pid, Instant::now());
        let look = Look { pid, tid, is_native: thread.is_native, copies: self.copies };
        let found = if thread.is_stopped { Some(Awaited::Stopped) } else { look.awaited() };
        let is_same = found == thread.state;
        let has_lasted = is_same && now - thread.since >= LASTING;
        let (since, looked, began) = (thread.since, thread.looked, thread.began);
        match &found {
            Some(Awaited::Sleep) if tid == pid && !thread.existing => self.count_sleep(pid, now - looked),
            Some(Awaited::Channels(_)) if is_same && (looked..now).contains(&(since + OVERDUE_CONNECT)) => {
                self.report_connect(&look)
            }
            _ => {}
        }
        let is_waiting = tid == pid
            && !matches!(found, None | Some(Awaited::Cpu | Awaited::Tracer | Awaited::Child { .. }));
        if is_waiting
            && let Some(held) = held_signal::find(pid, looked.saturating_duration_since(began), now - began)
        {
            self.record(pid, tid, held);
        }
        let Some(thread) = self.threads.get(&tid) else { return };
        let mut to_record = match &found {
            // Running is what a new program does, and so is being held by us as it starts.
            Some(Awaited::Cpu | Awaited::Tracer) if !is_same && !thread.is_recorded => None,
            _ if is_same && thread.is_recorded => None,
            found => found.clone(),
        };
        if has_lasted && !thread.has_lasted {
            let pids = self.threads.iter().filter(|(tid, it)| **tid == it.pid).map(|(&pid, _)| pid);
            to_record =
                found.clone().and_then(|awaited| self.others.complete(awaited, &look, pids)).or(to_record);
        }
        let Some(thread) = self.threads.get_mut(&tid) else { return };
        let sampled = Some((now - thread.looked).as_micros() as u64);
        (thread.looked, thread.has_lasted) = (now, has_lasted);
        thread.is_recorded |= to_record.is_some();
        if !is_same {
            (thread.state, thread.since) = (found, now);
        }
        if let Some(load) = thread.meter.as_mut().and_then(|meter| meter.read(pid, tid, now)) {
            self.record(pid, tid, Event::Busy(load));
        }
        let Some(mut on) = to_record else { return };
        self.others.add_mount(&mut on, pid);
        self.record(pid, tid, Event::Activity(Box::new(Activity { on, sampled })));
    }

    fn record(&mut self, pid: Pid, tid: Pid, event: Event) {
        let mailbox = open(&self.post);
        let is_outdated =
            |(about, news): &(Pid, News)| *about == tid && matches!(news, News::Began { .. } | News::Gone);
        if !mailbox.is_closed && !mailbox.news.iter().any(is_outdated) {
            self.queue.push(Some(pid), (tid != pid).then_some(tid), Action::Event(event));
        }
    }
}
