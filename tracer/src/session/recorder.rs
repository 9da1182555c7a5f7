//! The recorder process: the ptrace thread, the writer thread, and a main thread that outlives both.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{geteuid, getppid, setsid};
use recording::{EndReason, GapKind, Header, Key, Origin, Pid};

use super::{Options, Output, Subject};
use crate::engine::Engine;
use crate::features::Features;
use crate::inspect::status::Status;
use crate::inspect::{host, processes};
use crate::notice::{Notice, Notifier};
use crate::output::{self, Failures, Queue, RecordingFile, Sink};
use crate::sys::process;

/// At the end, a writer that gets nowhere for this long is given up.
const WRITER_PATIENCE: Duration = Duration::from_secs(5);
/// Every tracee waits for the ptrace thread, and that for the writer, so neither should wait for a CPU.
const NICENESS: i32 = -10;
const WAKING_SIGNALS: [Signal; 4] = [Signal::SIGCONT, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];

pub fn run(options: Options, command: Option<Pid>, front: Pid, notifier: Notifier) -> i32 {
    stand_apart();
    if getppid().as_raw() != front {
        return 1;
    }
    if let Err(why) = record(options, command, front, &notifier) {
        notifier.send(&Notice::Refused(why));
    }
    notifier.send(&Notice::Done);
    0
}

/// Leaves the terminal and the command's process group, and prepares to end when the front does.
fn stand_apart() {
    let _ = (setsid(), prctl::set_name(c"job-recorder"), prctl::set_pdeathsig(Signal::SIGTERM));
    let _ = SigSet::all().thread_block();
    WAKING_SIGNALS.into_iter().for_each(process::wake_on);
    super::front::release_descriptors(true);
    process::set_niceness(NICENESS);
    // Where the kernel shares the CPUs out by session, niceness counts only within one.
    if geteuid().is_root() {
        let _ = std::fs::write("/proc/self/autogroup", NICENESS.to_string());
    }
    process::allow_most_descriptors();
}

fn record(options: Options, command: Option<Pid>, front: Pid, notifier: &Notifier) -> Result<(), String> {
    let Options { mut subject, output, scope, trigger, duration, key, shows_progress, rewriter } = options;
    let features = Features::probe(trigger);
    let trigger = features.trigger.to_string();
    let origin = match subject {
        Subject::Command(_) => Origin::Command { trigger },
        Subject::Snapshot { .. } => Origin::Snapshot,
        _ => Origin::Attach { trigger },
    };
    let mut sink = open_sink(output, origin, key, notifier.clone())
        .map_err(|error| format!("cannot write the recording: {error}; {}", output::advice(&error)))?;
    if command.is_some() {
        // Under Yama the command must first allow us. It signals when it has.
        let signal = SigSet::from_iter([Signal::SIGUSR1, Signal::SIGTERM]).wait();
        (signal == Ok(Signal::SIGUSR1)).then_some(()).ok_or("the command ended before it began")?;
    }

    let (queue, drain) = output::queue();
    let (attached, was_attached) = mpsc::channel();
    let (written, was_written) = mpsc::channel();
    let no_thread = |error| format!("cannot start a thread: {error}");
    let writer_notifier = notifier.clone();
    let write = move || {
        let Ok(notice) = was_attached.recv() else { return };
        let begun = sink.begin();
        writer_notifier.send(&notice);
        let _ = written.send(begun.and_then(|()| output::write(drain, scope, sink)));
    };
    thread::Builder::new().name("writer".into()).spawn(write).map_err(no_thread)?;
    let (engine_queue, engine_notifier) = (queue.clone(), notifier.clone());
    let trace = move || {
        let _ = SigSet::from_iter(WAKING_SIGNALS).thread_unblock();
        let engine = Engine::new(features, engine_queue, engine_notifier.clone(), shows_progress, rewriter);
        let mut engine = engine.map_err(|error| format!("cannot set a timer: {error}"))?;
        if let Subject::Command(command) = &mut subject {
            engine.meddle(command.take_meddling());
        }
        if process::is_asked_to_stop() {
            return Err("stopped before the recording began".into());
        }
        let processes = attach(&mut engine, &subject, command, &engine_notifier)?;
        let _ = attached.send(Notice::Attached { processes, host: host::name() });
        Ok::<_, String>(engine.run(duration))
    };
    let traced = thread::Builder::new().name("ptrace".into()).spawn(trace).map_err(no_thread)?.join();
    let _ = SigSet::from_iter(WAKING_SIGNALS).thread_unblock();

    let trouble = |kind, detail| (EndReason::Trouble, Some((kind, detail)));
    let (reason, gap) = match traced {
        Ok(Err(why)) => return Err(why),
        Err(_) => trouble(GapKind::Cut, "trace failed internally and let go of the job; please report this"),
        Ok(_) if queue.has_overflowed() => {
            trouble(GapKind::Dropped, "the output was too slow, so the recording ended early")
        }
        Ok(_) if getppid().as_raw() != front => {
            trouble(GapKind::Cut, "trace was killed, so the recording is cut short")
        }
        Ok(Ok(EndReason::Stopped))
            if command.and_then(Status::of).is_some_and(|status| !status.is_dead()) =>
        {
            (EndReason::Stopped, Some((GapKind::Cut, "the recording was stopped while the command ran on")))
        }
        Ok(Ok(reason)) => (reason, None),
    };
    queue.end(reason, gap);
    if let Some((_, detail)) = gap.filter(|_| reason == EndReason::Trouble) {
        notifier.send(&Notice::Trouble(detail.into()));
    }
    match await_writer(&was_written, &queue, command.is_some()) {
        Err(error) if error.kind() == io::ErrorKind::QuotaExceeded && error.raw_os_error().is_none() => {
            notifier.send(&Notice::Note(format!("{error}; the job goes on untraced")));
        }
        Err(error) => notifier
            .send(&Notice::Trouble(format!("the recording is cut short: {error}; the job is unharmed"))),
        Ok(()) => {}
    }
    Ok(())
}

fn open_sink(output: Output, origin: Origin, key: Key, notifier: Notifier) -> io::Result<Box<dyn Sink>> {
    let (boot_id, kernel) = (host::setting("kernel/random/boot_id"), host::setting("kernel/osrelease"));
    let header = Header { origin, host: host::name(), boot_id, kernel, ..Header::default() };
    Ok(match output {
        Output::File { destination, size_limit } => {
            Box::new(RecordingFile::new(destination, &header, key, size_limit, notifier)?)
        }
        Output::Failures { folder, judge } => Box::new(Failures::new(folder, header, key, judge, notifier)?),
    })
}

/// The name and pid of each process that the user named and we now trace.
fn attach(
    engine: &mut Engine,
    subject: &Subject,
    command: Option<Pid>,
    notifier: &Notifier,
) -> Result<Vec<(String, Pid)>, String> {
    let pids = match subject {
        Subject::Command(_) => {
            command
                .map(|pid| engine.attach_to_command(pid))
                .transpose()
                .map_err(|refusal| refusal.to_string())?;
            return Ok(Vec::new());
        }
        Subject::Processes(pids) => pids.clone(),
        Subject::Snapshot { pids, job } => {
            engine.only_look();
            let of_job = job.as_deref().filter(|_| pids.is_empty()).map(processes::of_job);
            if of_job.as_ref().is_some_and(Vec::is_empty) {
                return Err("no process of that job runs on this host, or none that you may see; try its other hosts, or sudo".into());
            }
            of_job.unwrap_or(pids.clone())
        }
        Subject::Daemon(name) => {
            engine.follow(name);
            processes::named(name)
        }
    };
    let (attached, mut refusals): (Vec<_>, Vec<_>) =
        engine.attach_to_processes(&pids).into_iter().partition(Result::is_ok);
    // A pid that is gone says less than any other refusal.
    refusals.sort_by_key(|outcome| outcome.as_ref().is_err_and(|refusal| refusal.is_gone()));
    let mut refusals = refusals.into_iter().filter_map(Result::err).map(|refusal| refusal.to_string());
    if attached.is_empty() {
        return Err(refusals
            .next()
            .unwrap_or("no process of that name is running; check it with `ps -e`".into()));
    }
    refusals.for_each(|refusal| notifier.send(&Notice::Note(refusal)));
    Ok(attached.into_iter().flatten().map(|pid| (processes::name_of(pid), pid)).collect())
}

/// While a command runs there is no hurry, and an output that hangs may yet recover.
fn await_writer(
    was_written: &mpsc::Receiver<io::Result<()>>,
    queue: &Queue,
    has_command: bool,
) -> io::Result<()> {
    loop {
        let (batches, is_awaited) = (queue.batches(), !has_command || process::is_asked_to_stop());
        let patience = if is_awaited { WRITER_PATIENCE } else { Duration::from_millis(100) };
        match was_written.recv_timeout(patience) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Disconnected) => {
                return Err(io::Error::other("the writer failed internally"));
            }
            Err(RecvTimeoutError::Timeout) if is_awaited && queue.batches() == batches => {
                return Err(io::Error::other("its output takes no more data"));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}
