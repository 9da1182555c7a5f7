//! `trace --far agent`: records a daemon on this host, or hands over what is spooled here.
//!
//! It lives only as long as it hears from the trace that started it, and its recorder no longer.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{alarm, getpid, getppid};
use recording::{Key, Pid};

use super::hosts;
use super::spool::{self, RECORDING, REFUSAL, Spool};
use super::ticket::Settings;
use super::wire::{BEAT_PERIOD, BYTES_PER_LINE, LONGEST_SILENCE, Order, Report, Watch};
use crate::inspect::host;
use crate::output::Judge;
use crate::sys::{process, ptrace};
use crate::{Destination, Notice, Options, Output, Scope, Subject};

struct Agent {
    name: String,
    /// A copy of stdout, which a recording process gives up.
    output: File,
    last_report: Instant,
}

pub fn serve(judge: Judge) -> io::Result<()> {
    process::set_ignored(Signal::SIGALRM, false);
    process::set_ignored(Signal::SIGCHLD, false);
    SigSet::empty().thread_set_mask()?;
    wind_alarm();
    let name = std::env::var("SLURMD_NODENAME").ok().or_else(host::name).unwrap_or_default();
    let output = io::stdout().as_fd().try_clone_to_owned()?.into();
    let mut agent = Agent { name: hosts::for_file(name.as_bytes()), output, last_report: Instant::now() };
    let (mut spools, mut recorder, mut has_sent) = (Vec::new(), None, false);
    for line in io::stdin().lines() {
        wind_alarm();
        match serde_json::from_str(&line?) {
            Ok(Order::Begin(orders)) => match orders.watch {
                None => spools = Spool::all_local(&orders.settings.token),
                Some((watch, key)) => match Spool::create_local(&orders.settings.token) {
                    Ok(spool) => {
                        agent.send(&Report::Spool(spool.0.display().to_string()))?;
                        recorder =
                            Some(agent.start_recorder(&spool, &orders.settings, watch, &key, judge)?);
                        spools.push(spool);
                    }
                    Err(error) => return agent.send(&Report::Failed(error.to_string())),
                },
            },
            Ok(Order::Stop) if !has_sent => {
                if let Some(recorder) = recorder.take() {
                    agent.stop_recorder(recorder);
                }
                spool::close(&spools, || agent.keep_alive());
                spools
                    .iter()
                    .flat_map(|it| it.files(&[RECORDING, REFUSAL]))
                    .try_for_each(|it| agent.send_file(&it))?;
                agent.send(&Report::Done)?;
                has_sent = true;
            }
            Ok(Order::Bye { unheard }) => {
                spools.iter().filter(|_| has_sent && !unheard.contains(&agent.name)).for_each(Spool::remove);
                break;
            }
            _ if has_sent => {}
            _ => {
                let files = spools.iter().flat_map(|spool| spool.files(&[RECORDING]));
                agent.send(&Report::Alive {
                    bytes: files.flat_map(|it| it.metadata()).map(|it| it.len()).sum(),
                })?;
            }
        }
    }
    Ok(())
}

/// The alarm ends this process, even while it is stuck in a write.
fn wind_alarm() {
    alarm::set(LONGEST_SILENCE.as_secs() as u32);
}

impl Agent {
    fn send(&mut self, report: &Report) -> io::Result<()> {
        self.last_report = Instant::now();
        self.output.write_all(report.to_line(&self.name).as_bytes())
    }

    fn keep_alive(&mut self) {
        if self.last_report.elapsed() > BEAT_PERIOD && self.send(&Report::Alive { bytes: 0 }).is_ok() {
            wind_alarm();
        }
    }

    fn start_recorder(
        &mut self,
        spool: &Spool,
        settings: &Settings,
        watch: Watch,
        key: &str,
        judge: Judge,
    ) -> io::Result<Pid> {
        let agent = getpid();
        Ok(process::fork(|| {
            let is_tied = prctl::set_pdeathsig(Signal::SIGTERM).is_ok() && getppid() == agent;
            let options = options(spool, settings, watch, key, judge)
                .and_then(|it| is_tied.then_some(it).ok_or_else(String::new));
            let mut notify = |notice| {
                if let Notice::Attached { .. } = notice {
                    let _ = self.send(&Report::Attached);
                }
            };
            let outcome =
                options.and_then(|it| crate::record(it, &mut notify).map_err(|error| error.to_string()));
            let Err(why) = outcome else { return 0 };
            spool.remove();
            let _ = self.send(&Report::Failed(why));
            1
        })?)
    }

    fn stop_recorder(&mut self, recorder: Pid) {
        process::send_signal(recorder, libc::SIGTERM);
        while let Ok(None) = ptrace::collect(recorder, false) {
            std::thread::sleep(Duration::from_millis(10));
            self.keep_alive();
        }
    }

    fn send_file(&mut self, path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        let (name, bytes) =
            (path.file_name().unwrap_or_default().to_string_lossy().into(), file.metadata()?.len());
        self.send(&Report::File { name, bytes })?;
        let (mut file, mut piece) = (io::BufReader::new(file.take(bytes)), Vec::new());
        while file.by_ref().take(BYTES_PER_LINE as u64).read_to_end(&mut piece)? > 0 {
            self.send(&Report::Data(BASE64_STANDARD.encode(&piece)))?;
            piece.clear();
            wind_alarm();
        }
        Ok(())
    }
}

fn options(
    spool: &Spool,
    settings: &Settings,
    watch: Watch,
    key: &str,
    judge: Judge,
) -> Result<Options, String> {
    let uid = |user: String| crate::user_id(&user).ok_or(format!("there is no user {user:?}"));
    let scope = Scope { job: watch.job, uid: watch.user.map(uid).transpose()? };
    let output = match watch.keeps_only_failures {
        true => Output::Failures { folder: spool.0.clone(), judge },
        false => {
            let stem = hosts::for_file(host::name().unwrap_or_default().as_bytes());
            let destination = Destination::numbered(&spool.0, &stem).map_err(|error| error.to_string())?;
            Output::File { destination, size_limit: settings.size_limit }
        }
    };
    Ok(Options {
        subject: Subject::Daemon(watch.daemon),
        output,
        scope,
        trigger: settings.trigger(),
        duration: None,
        key: Key::from_hex(key).ok_or("the masking key was damaged on the way")?,
        shows_progress: false,
        rewriter: None,
    })
}
