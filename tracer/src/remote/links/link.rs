//! One command that carries the lines of one agent, or of many.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use recording::Bytes;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::time::{interval, timeout};

use super::super::wire::{BEAT_PERIOD, LONGEST_SILENCE, Line, Order};
use super::super::{FAR_OPTION, shell_text};
use super::{Host, Phase, Shared};
use crate::sys::process;

/// A login that takes longer than this is given up.
const LONGEST_LOGIN: Duration = Duration::from_secs(30);
/// Time for agents to remove their spools.
const LONGEST_FAREWELL: Duration = Duration::from_secs(5);
const LONGEST_LINE: u64 = 1 << 16;

pub struct Link {
    command: Vec<Bytes>,
    pub(super) hosts: Vec<String>,
}

impl Link {
    /// `command` takes a program and its arguments.
    pub fn direct(mut command: Vec<Bytes>, trace: &[u8], hosts: Vec<String>) -> Self {
        command.extend([trace.into(), FAR_OPTION.into(), "agent".into()]);
        Self { command, hosts }
    }

    /// `command` takes shell text.
    pub fn through_shell(command: Vec<Bytes>, trace: &[u8], hosts: Vec<String>) -> Self {
        Self::direct(command, &shell_text::quoted(trace), hosts)
    }

    pub(super) async fn serve(self, shared: &Shared) {
        let why = self.converse(shared).await.unwrap_or_else(|error| {
            format!("cannot run {}: {error}", String::from_utf8_lossy(&self.command[0]))
        });
        self.each_host(shared, |host| {
            let complaint = host.complaint.take();
            host.fail(complaint.unwrap_or_else(|| why.clone()));
        });
    }

    /// Tells what became of the hosts that are still unsettled.
    async fn converse(&self, shared: &Shared) -> io::Result<String> {
        let mut phase = shared.phase.subscribe();
        let is_too_late =
            |phase: &Phase| *phase == Phase::Abandoned || (*phase == Phase::Gathering && shared.is_watch());
        let mut turn = tokio::select! {
            biased;
            _ = phase.wait_for(is_too_late) => return Ok("it was not reached before the end".into()),
            turn = shared.logins.acquire() => turn.ok(),
        };
        let (mut child, orders) = self.start()?;
        let mut output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let mut errors = BufReader::new(child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let _ = orders.send(Order::Begin(Box::new(shared.plan.orders.clone())));

        let (began, mut beat) = (Instant::now(), interval(BEAT_PERIOD));
        let (mut line, mut complaint, mut has_errors) = (Vec::new(), Vec::new(), true);
        let (mut why, mut unsettled) = (None, self.hosts.len());
        while unsettled > 0 {
            tokio::select! {
                biased;
                _ = phase.changed() => beat.reset_immediately(),
                _ = beat.tick() => {
                    let order = match *phase.borrow() {
                        Phase::Recording => Order::Beat,
                        Phase::Gathering => Order::Stop,
                        Phase::Abandoned => {
                            why = Some("gathering was interrupted".into());
                            break;
                        }
                    };
                    let _ = orders.send(order);
                    unsettled = self.give_up_silent(shared, began);
                }
                text = next_line(&mut errors, &mut complaint), if has_errors => {
                    has_errors = text.is_some();
                    why = text.and_then(|text| self.take_complaint(shared, &text)).or(why);
                }
                text = next_line(&mut output, &mut line) => {
                    let Some(text) = text else { break };
                    let Some(line) = Line::parse(&text) else { continue };
                    // A fetch is all traffic, so it keeps its turn.
                    turn.take_if(|_| shared.is_watch());
                    unsettled -= usize::from(self.take_line(shared, line));
                }
            }
        }
        let (mut unheard, mut is_any_done) = (Vec::new(), false);
        self.each_host(shared, |host| {
            is_any_done |= host.is_done;
            unheard.extend(host.agent.clone().filter(|_| !host.is_done));
        });
        let _ = orders.send(Order::Bye { unheard });
        drop(orders);
        if is_any_done {
            let _ = timeout(LONGEST_FAREWELL, child.wait()).await;
        } else if unsettled > 0 {
            let last_words = async {
                while let Some(text) = next_line(&mut errors, &mut complaint).await {
                    why = self.take_complaint(shared, &text).or(why.take());
                }
            };
            let _ = timeout(BEAT_PERIOD, last_words).await;
        }
        // Until it is collected, its group's id is its own.
        if let Some(pid) = child.id() {
            process::send_signal(-(pid as i32), libc::SIGTERM);
        }
        Ok(why.unwrap_or_else(|| "the connection ended".into()))
    }

    /// In a process group of its own, which Ctrl-C does not reach.
    fn start(&self) -> io::Result<(Child, UnboundedSender<Order>)> {
        let mut command = Command::new(OsStr::from_bytes(&self.command[0]));
        command.args(self.command[1..].iter().map(|word| OsStr::from_bytes(word))).process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut input = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (orders, mut queue) = mpsc::unbounded_channel::<Order>();
        tokio::task::spawn_local(async move {
            while let Some(order) = queue.recv().await
                && input.write_all(order.to_line().as_bytes()).await.is_ok()
            {}
        });
        Ok((child, orders))
    }

    /// Tells whether that settled its host.
    fn take_line(&self, shared: &Shared, Line { prefix, agent, report }: Line<'_>) -> bool {
        let mut hosts = shared.hosts.borrow_mut();
        let Some(host) = self.host(&mut hosts, prefix.split_once(": ").map_or(agent, |(name, _)| name))
        else {
            return false;
        };
        let before = (host.is_settled(), host.is_attached);
        host.take(agent, report, &shared.plan.into);
        if before != (host.is_settled(), host.is_attached) {
            shared.news.notify_one();
        }
        host.is_settled() && !before.0
    }

    /// Gives it back, unless it is about one host of many.
    fn take_complaint(&self, shared: &Shared, text: &str) -> Option<String> {
        let mut hosts = shared.hosts.borrow_mut();
        let has_ended = text.starts_with("clush: ");
        let about = text.trim_start_matches("clush: ").split_once(": ").filter(|_| self.hosts.len() > 1);
        let Some((host, text)) = about.and_then(|(name, text)| Some((self.host(&mut hosts, name)?, text)))
        else {
            return Some(text.to_owned()).filter(|text| !text.trim().is_empty() && !has_ended);
        };
        if has_ended {
            let why = host.complaint.take().unwrap_or(text.into());
            host.fail(why);
        } else {
            host.complaint = Some(text.into());
        }
        None
    }

    /// Tells how many hosts are still unsettled.
    fn give_up_silent(&self, shared: &Shared, began: Instant) -> usize {
        let mut unsettled = 0;
        self.each_host(shared, |host| {
            match host.heard {
                Some(heard) if heard.elapsed() > LONGEST_SILENCE => host.fail("it stopped answering"),
                None if began.elapsed() > LONGEST_LOGIN => host.fail("it did not answer"),
                _ => {}
            }
            unsettled += usize::from(!host.is_settled());
        });
        unsettled
    }

    /// A host may go by another name than it was asked by, which matters only among many.
    fn host<'a>(&self, hosts: &'a mut BTreeMap<String, Host>, name: &str) -> Option<&'a mut Host> {
        hosts.get_mut(if let [only] = &self.hosts[..] { only.as_str() } else { name })
    }

    fn each_host(&self, shared: &Shared, mut visit: impl FnMut(&mut Host)) {
        let mut hosts = shared.hosts.borrow_mut();
        self.hosts.iter().for_each(|name| hosts.get_mut(name).into_iter().for_each(&mut visit));
    }
}

/// None at the end. `partial` keeps what was read if the wait is cancelled.
async fn next_line(input: &mut (impl AsyncBufRead + Unpin), partial: &mut Vec<u8>) -> Option<String> {
    input.take(LONGEST_LINE).read_until(b'\n', partial).await.ok().filter(|&length| length > 0)?;
    Some(String::from_utf8_lossy(&std::mem::take(partial)).into_owned())
}
