//! Hangs: who waited for whom when the launch was interrupted, or the recording ended.

use recording::Micros;

use super::advice::{advice, kind};
use super::cause::Cause;
use super::chain::Chain;
use super::start::{Member, Start};
use super::threads::Threads;
use super::{ABSENT_RANK_FIX, Hang};
use crate::blame::Blamer;
use crate::failure::was_ended;
use crate::graph::ImageId;
use crate::words::{counted, ending, ranks, seconds, some_of};

/// A shorter wait is no hang.
pub const LONG: Micros = 1_000_000;
const ABSENT: &str = "rank-absent";
const MOST_FOLLOWED: usize = 64;
/// By then a dying launch has not yet stirred.
const MARGIN: Micros = 20_000;
/// Ctrl-C reaches all processes at once, and on a busy host some stir this long before the signal is recorded.
const SIGNAL_DELAY: Micros = 200_000;

impl<'a> Threads<'a> {
    pub fn hang(&self, start: &Start, blamer: &mut Blamer) -> Option<Hang> {
        let time = self.interruption(start).filter(|&time| !self.is_suspended(start, time))?;
        let is_alive = |member: &&Member| self.is_alive(self.graph[member.application].process(), time);
        let has_spoken = |member: &&Member| {
            member.first_word.is_some_and(|it| it < time)
                && member.first_barrier.is_none()
                && member.init_returned.is_none()
        };
        let alive = || start.members.iter().filter(is_alive);
        // Ranks that poll may be found running at any one look, so one that is not speaks for all.
        let are_polling = alive().filter(has_spoken).any(|member| self.awaits_ranks(member, time));
        let is_waiting =
            |member: &&Member| (are_polling && has_spoken(member)) || self.awaits_ranks(member, time);
        let waiting: Vec<&Member> = alive().filter(is_waiting).collect();
        let is_idle = !start.has_ranks() || alive().next().is_none();
        if let Some(hang) = self.lost_proxy(start, time).filter(|_| is_idle || !waiting.is_empty()) {
            // A proxy whose ranks are done may be defunct too.
            let is_certain = !waiting.is_empty() || self.graph.exit(hang.image).is_some();
            return Some(Hang { is_certain, ..hang });
        }
        if let Some(hang) = self.absent_rank(start, &waiting, time, blamer) {
            return Some(hang);
        }
        let firsts = start.members.iter().filter_map(|member| Some(member.rank?.start)).chain([start.head]);
        let chains = firsts.take(MOST_FOLLOWED).map(|image| self.follow(self.graph[image].process(), time));
        let chain = chains.into_iter().find(|chain| self.is_stuck(chain, time))?;
        let lead = self.graph.title(chain.waits[0].image);
        self.chain_hang(&chain, &lead, time, None, blamer)
    }

    /// Just before a signal from outside ended the launch, or the recording ended before it.
    pub fn interruption(&self, start: &Start) -> Option<Micros> {
        let graph = self.graph;
        let since = self.graph.began(start.head).or(Some(0));
        let mut above =
            start.members.iter().filter(|member| member.rank.is_none()).map(|member| member.application);
        let above: Vec<ImageId> =
            graph.ancestry(above.next_back().unwrap_or(start.head)).take(MOST_FOLLOWED).collect();
        let signals = above.iter().filter_map(|image| self.ending_signals.get(image)).flatten().copied();
        let killed = start.members.iter().map(|member| member.application).chain([start.head]);
        let killed = killed.filter(|&image| was_ended(graph, image)).filter_map(|image| self.end(image));
        let cut = graph.end_of_recording(start.head).filter(|_| graph.exit(start.head).is_none());
        let signals =
            signals.filter(|&time| Some(time) > since).map(|time| time.saturating_sub(SIGNAL_DELAY));
        let time = signals.chain(killed.chain(cut).filter(|&time| Some(time) > since)).min()?;
        Some(if self.is_snapshot(start.head) { time.saturating_add(1) } else { time.saturating_sub(MARGIN) })
    }

    /// Whether the whole launch was stopped on purpose, by Ctrl-Z or by the scheduler.
    pub fn is_suspended(&self, start: &Start, time: Micros) -> bool {
        let wait = self.wait(self.graph[start.head].process().into(), time);
        wait.is_some_and(|wait| {
            wait.cause == Cause::Stopped
                && !self.stop_signal(wait.image).is_some_and(|name| name.starts_with("SIGTT"))
        })
    }

    /// Whether a state has lasted long enough to be a hang. A snapshot cannot tell.
    pub fn has_lasted(&self, image: ImageId, since: Micros, time: Micros) -> bool {
        let first_seen = self.life(self.graph[image].process()).map_or(0, |life| life.birth);
        let enough = if self.is_snapshot(image) { time.saturating_sub(first_seen) / 2 } else { LONG };
        time.saturating_sub(since) >= enough.min(LONG)
    }

    /// Whether a rank has reported to its launcher, and nothing shows that it got any further.
    fn awaits_ranks(&self, member: &Member, time: Micros) -> bool {
        let process = self.graph[member.application].process();
        let since = member.first_barrier.or(member.first_word);
        let cause = |time| self.last_wait(process, time).map(|wait| wait.cause);
        let is_waiting = match member.first_barrier {
            Some(_) => !member.has_met && cause(time) == Some(Cause::Peer),
            None => (0..64).any(|look| {
                matches!(
                    cause(time.saturating_sub(look * 12_345)),
                    Some(Cause::Sleep | Cause::Thread | Cause::Peer)
                )
            }),
        };
        is_waiting
            && member.init_returned.is_none()
            && since.is_some_and(|since| self.has_lasted(member.application, since, time))
    }

    fn absent_rank(
        &self,
        start: &Start,
        waiting: &[&Member],
        time: Micros,
        blamer: &mut Blamer,
    ) -> Option<Hang> {
        let graph = self.graph;
        let is_barrier = waiting.first()?.first_barrier.is_some();
        let arrival = |member: &Member| if is_barrier { member.first_barrier } else { member.first_word };
        let since = waiting.iter().filter_map(|member| arrival(member)).min()?;
        let absent: Vec<&Member> =
            start.members.iter().filter(|member| arrival(member).is_none_or(|it| it > time)).collect();
        let numbers = |members: &[&Member]| {
            Vec::from_iter(members.iter().filter_map(|member| Some(member.rank?.number)))
        };
        let (verb, place) = (
            if waiting.len() == 1 { "waits" } else { "wait" },
            if is_barrier { "the PMI barrier" } else { "MPI_Init" },
        );
        let lead = format!("{} {verb} in {place} for", ranks(numbers(waiting))?);
        let Some(rank) = absent.iter().find_map(|member| member.rank) else {
            let unseen = (waiting[0].rank?.size? as usize)
                .checked_sub(start.members.len())
                .filter(|&count| is_barrier && count > 0)?;
            let summary = format!("{lead} {} that no recording shows", counted(unseen, "rank"));
            let fix = "record the other hosts too, with --remote or -w";
            return Some(Hang {
                is_certain: false,
                waiting_ranks: numbers(waiting),
                ..self.bare_hang(waiting[0].application, summary, fix, since, time)
            });
        };
        let others =
            ranks(numbers(&absent[1..])).map(|others| format!(" (and {others})")).unwrap_or_default();
        let lead = format!("{lead} {}{others}", graph.title(rank.start));
        let hang = match self.end(rank.start).filter(|&end| end < time) {
            Some(end) if !self.has_lasted(rank.start, end, time) => return None,
            Some(end) => {
                let summary =
                    format!("{lead}, which {} without joining them", ending(graph.exit(rank.start)?));
                Hang { kind: ABSENT, ..self.bare_hang(rank.application, summary, ABSENT_RANK_FIX, end, time) }
            }
            None => {
                let chain = self.follow(graph[rank.start].process(), time);
                self.chain_hang(&chain, &format!("{lead}, which"), time, Some(since), blamer)?
            }
        };
        let is_mute = absent.iter().all(|member| member.first_word.is_none());
        let silence = is_mute.then(|| format!("rank {} was not seen to contact the launcher", rank.number));
        let evidence = silence.into_iter().chain(hang.evidence).collect();
        Some(Hang { waiting_ranks: numbers(waiting), evidence, ..hang })
    }

    /// `lead` ends with the first process of the chain. `since` is when ranks began to wait for it.
    fn chain_hang(
        &self,
        chain: &Chain<'a>,
        lead: &str,
        time: Micros,
        since: Option<Micros>,
        blamer: &mut Blamer,
    ) -> Option<Hang> {
        let (graph, last) = (self.graph, chain.waits.last()?);
        let (story, links) = self.tell(chain, time);
        let blocked = chain.waits.iter().rev().find(|wait| wait.cause.is_obstacle()).unwrap_or(last);
        let is_blocked = blocked.cause.is_obstacle() || chain.cycle.is_some();
        let fix = match chain.cycle {
            Some(_) => {
                "break the cycle: take locks in one order, and read a child's output before waiting for it"
            }
            None if is_blocked || blocked.cause == Cause::Input => advice(graph, blocked),
            None => ABSENT_RANK_FIX,
        };
        let hang = self.bare_hang(last.image, format!("{lead} {story}"), fix, blocked.span.from, time);
        let children = chain.waits.iter().flat_map(|wait| &graph[wait.image].children);
        let defunct = children.filter(|&&child| self.defunct_since(graph[child].process(), time).is_some());
        let defunct: Vec<String> = defunct.map(|&child| graph.label(child)).collect();
        Some(Hang {
            seconds: since.map_or(hang.seconds, |since| seconds(time.saturating_sub(since))),
            is_certain: is_blocked || (since.is_some() && !self.is_snapshot(last.image)),
            kind: kind(graph, blocked).unwrap_or(if is_blocked || since.is_none() {
                hang.kind
            } else {
                ABSENT
            }),
            cycle: chain.cycle.is_some(),
            origin: graph[last.image]
                .role
                .is_none()
                .then(|| self.line_of(last.image, blamer))
                .flatten()
                .unwrap_or_default(),
            evidence: Vec::from_iter(
                (!defunct.is_empty()).then(|| format!("defunct children: {}", some_of(&defunct, 4))),
            ),
            links,
            ..hang
        })
    }

    pub fn bare_hang(&self, image: ImageId, summary: String, fix: &str, since: Micros, time: Micros) -> Hang {
        Hang {
            summary,
            seconds: seconds(time.saturating_sub(since)),
            process: self.graph.process_of(image).id.clone(),
            waiting_ranks: Vec::new(),
            links: Vec::new(),
            cycle: false,
            origin: Default::default(),
            evidence: Vec::new(),
            fix: fix.to_owned(),
            is_certain: true,
            kind: "hang",
            image,
            during: since.min(time)..time,
        }
    }
}
