//! Says what a wait is for, who waits, and at which line of a script.

use bstr::ByteSlice;
use recording::{Address, Awaited, Direction, Event, ShellInput, SourceKind, file_name, signal_name};

use super::cause::{Cause, Wait};
use super::path::Step;
use super::sums::Sum;
use super::threads::{MOST_SEARCHED, Threads};
use crate::blame::Blamer;
use crate::failure::has_failed;
use crate::graph::ImageId;
use crate::group::{distinct, grouped};
use crate::net::{address, is_routine_probe};
use crate::variables::Origin;
use crate::words::{owner, shortened, some_of, text};

impl<'a> Threads<'a> {
    /// `` `sleep 2` ``.
    pub fn command_line(&self, image: ImageId) -> String {
        let arguments = self.graph[image].program.argv.iter().skip(1).take(16).map(|word| text(word));
        let words: Vec<String> = std::iter::once(text(self.graph[image].name())).chain(arguments).collect();
        format!("`{}`", shortened(&words.join(" "), 60))
    }

    /// `mpirun 812`, or `` `sleep 2` in rank 3 (bash 815) ``.
    pub fn who(&self, sum: &Sum<'a>) -> String {
        match sum.command.and_then(|command| Some((command, self.graph[command].kernel_parent?))) {
            Some((command, shell)) => {
                format!("{} in {}", self.command_line(command), self.graph.title(shell))
            }
            None => self.graph.title(sum.chief.wait.image),
        }
    }

    /// What the steps wait for, as in `sleeping`. `path` is what their paths have in common.
    pub fn doing(&self, chief: &Wait<'a>, steps: &[Step<'a>], path: Option<&[u8]>) -> String {
        let path = path.filter(|path| !path.is_empty()).map_or("a file".to_owned(), text);
        match chief.cause {
            Cause::Lookup => {
                let names = self.names(steps);
                let server = match chief.server {
                    Some(Address::Inet(server)) => format!("the name server {}", server.ip()),
                    _ => "a name server".to_owned(),
                };
                let about =
                    if names.is_empty() { String::new() } else { format!(" about {}", some_of(&names, 3)) };
                format!("waiting for {server} to answer{about}")
            }
            Cause::Connect => format!("connecting or sending to {}", self.server(chief)),
            Cause::Server => format!("waiting for an answer from {}", self.server(chief)),
            Cause::Lock => {
                let holder = steps.iter().find_map(|step| match step.wait.span.on() {
                    Awaited::Lock { holder, .. } => holder.as_ref(),
                    _ => None,
                });
                format!(
                    "waiting for a lock on {path}{}",
                    holder.map(|it| format!(", held by {}", owner(it))).unwrap_or_default()
                )
            }
            Cause::Files => {
                let is_one = steps.iter().all(|step| step.wait.path() == chief.path());
                let kind = match chief.span.on() {
                    Awaited::Path { mount: Some(mount), .. } => {
                        format!(" ({} at {})", mount.kind, text(&mount.path))
                    }
                    _ => String::new(),
                };
                if is_one && chief.is_guess() {
                    format!("in a call on {path}, or computing after it")
                } else if is_one {
                    format!("waiting for the file {path}{kind}")
                } else {
                    format!("looking up and reading files under {path}{kind}")
                }
            }
            Cause::Fifo => format!("waiting for someone to open the other end of the FIFO {path}"),
            Cause::Stopped => format!(
                "stopped by {}",
                self.stop_signal(chief.image).as_deref().unwrap_or("a signal or a debugger")
            ),
            Cause::Sleep => format!(
                "sleeping{}",
                self.retries(chief, steps).map(|it| format!(" between {it}")).unwrap_or_default()
            ),
            Cause::Running => "computing".to_owned(),
            Cause::Init => "computing in MPI_Init".to_owned(),
            Cause::Ranks => "in MPI_Init, waiting for its launcher and the other ranks".to_owned(),
            Cause::Child => "waiting for a child or a signal".to_owned(),
            Cause::Peer => self.channel(chief),
            Cause::Input => "waiting for input from the terminal".to_owned(),
            Cause::Thread => "waiting for another thread".to_owned(),
            Cause::Kernel => "in a system call".to_owned(),
            Cause::Queue => "waiting for the scheduler to start the job".to_owned(),
            Cause::Tracer => "held by trace".to_owned(),
            Cause::Unseen => "running or waiting".to_owned(),
        }
    }

    pub fn stop_signal(&self, image: ImageId) -> Option<String> {
        let mut signals = self.graph.events(image).rev().filter_map(|event| match event {
            Event::Signal { number, .. } => Some(signal_name(*number).to_string()),
            _ => None,
        });
        signals.find(|name| ["SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU"].contains(&&**name))
    }

    /// The names asked for, in quotes.
    pub fn names(&self, steps: &[Step<'a>]) -> Vec<String> {
        let asked = steps.iter().rev().flat_map(|step| self.lookups(&step.wait, step.to)).take(MOST_SEARCHED);
        distinct(asked.map(|(_, name, _)| *name)).iter().map(|name| format!("\"{}\"", text(name))).collect()
    }

    fn server(&self, wait: &Wait<'a>) -> String {
        let recorded = wait.socket.and_then(|end| self.far_end(end)).map(|far| self.graph.label(far.image));
        let who = recorded.or_else(|| Some(owner(wait.socket?.owner.as_deref()?)));
        format!(
            "{}{}",
            wait.server.map(address).unwrap_or_default(),
            who.map(|who| format!(" ({who})")).unwrap_or_default()
        )
    }

    fn channel(&self, wait: &Wait<'a>) -> String {
        let [only] = wait.channels() else { return "waiting for messages from other processes".to_owned() };
        let end = only.socket.and_then(|id| self.socket(wait.thread.process, id));
        let far = end.and_then(|end| self.far_end(end)).map(|far| self.graph.label(far.image));
        let peer =
            far.or_else(|| only.peers.first().map(owner)).or_else(|| Some(address(end?.peer.as_ref()?)));
        let what = match &only.target {
            _ if only.fd == 0 => "its standard input".to_owned(),
            target if target.starts_with(b"pipe:") => "a pipe".to_owned(),
            target if target.starts_with(b"/") => text(target),
            _ if only.socket.is_some() => "a socket".to_owned(),
            _ => format!("descriptor {}", only.fd),
        };
        let verb = if only.direction == Direction::In { "read" } else { "write to" };
        format!(
            "waiting to {verb} {what}{}",
            peer.map(|peer| format!(", whose other end is {peer}")).unwrap_or_default()
        )
    }

    /// What kept failing between sleeps, as in `` 12 failed runs of `mkdir lock` ``.
    pub fn retries(&self, chief: &Wait<'a>, steps: &[Step<'a>]) -> Option<String> {
        let graph = self.graph;
        let during = steps.last()?.from..=steps.first()?.to;
        let refused = graph.records(chief.image).filter_map(|record| match &record.event {
            Event::Socket(socket) if socket.error.as_ref().is_some_and(|error| !error.is("EINPROGRESS")) => {
                let peer = Some(address(socket.peer.as_ref()?)).filter(|peer| !is_routine_probe(peer))?;
                during
                    .contains(&graph.time(chief.image, record)?)
                    .then(|| format!("tries to connect to {peer}"))
            }
            _ => None,
        });
        let shell = graph[chief.image].kernel_parent.filter(|_| graph[chief.image].is_utility());
        let siblings = shell.iter().flat_map(|&shell| graph[shell].children.iter().copied());
        let failed = siblings.filter(|&it| {
            has_failed(graph, it) && self.graph.began(it).is_some_and(|time| during.contains(&time))
        });
        let failed = failed.map(|command| format!("runs of {}", self.command_line(command)));
        let most = grouped(refused.chain(failed), String::clone).into_iter().max_by_key(Vec::len)?;
        (most.len() > 1).then(|| format!("{} failed {}", most.len(), most[0]))
    }

    /// The line at which a shell ran this command.
    pub fn line_of(&self, command: ImageId, blamer: &mut Blamer) -> Option<Origin> {
        let graph = self.graph;
        let shell = &graph[graph[command].kernel_parent?].program;
        self.trail_budget.set(self.trail_budget.get().checked_sub(graph.trail_length(command))?);
        let trail = graph.trail(command)?;
        let blame = blamer.launch_line(&trail)?;
        let location = blame.place?;
        let is_own = |file: &[u8]| {
            matches!(shell.shell_input(), ShellInput::Script(script) if file_name(&script) == file_name(file))
                || file_name(file) == file_name(&shell.path)
        };
        Some(Origin {
            is_in_start_up_file: location.file.as_ref().is_some_and(|file| !is_own(file)),
            location,
            through: blame.through,
            is_observed: blame.observed,
            ..Origin::default()
        })
    }

    /// For a shell's own wait, which no exec pins to a line: the last file that it read.
    pub fn last_file(&self, step: &Step<'a>) -> Option<String> {
        let (graph, shell) = (self.graph, step.wait.image);
        graph[shell].program.shell().filter(|_| step.wait.cause != Cause::Queue)?;
        let earlier = graph
            .records(shell)
            .rev()
            .filter(|record| graph.time(shell, record) <= Some(step.from.midpoint(step.to)));
        earlier.into_iter().find_map(|record| match &record.event {
            Event::Source(source) if source.kind == SourceKind::Script && source.path.contains_str("/") => {
                Some(text(&source.path))
            }
            _ => None,
        })
    }
}
