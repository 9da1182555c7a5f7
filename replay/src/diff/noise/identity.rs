//! What chance gave one run: its pids, ports, job ids, hosts and time.

use recording::{Bytes, Event, SocketCall};
use rustc_hash::FxHashSet;

use super::shapes::number;
use super::{FOLDER, USER};
use crate::diff::Side;
use crate::diff::align::Pair;
use crate::graph::ImageId;
use crate::net::{FIRST_EPHEMERAL_PORT, inet};

/// An earlier time is one since boot or since midnight.
const FIRST_WALL_SECOND: u64 = 1_000_000_000;
const LONGEST_HOST: usize = 255;
/// The first pairs show who ran a launch, and where.
const MOST_TOPS: usize = 4;

#[derive(Default)]
pub struct Identity {
    pub pids: FxHashSet<u64>,
    /// Only those that the kernel chose.
    pub ports: FxHashSet<u64>,
    pub jobs: FxHashSet<u64>,
    pub steps: FxHashSet<u64>,
    pub hosts: FxHashSet<Vec<u8>>,
    /// When it began, in seconds since 1970.
    pub wall: Option<u64>,
}

impl Identity {
    pub fn of(side: &Side<'_>) -> Self {
        let (graph, mut run) = (side.graph, Self::default());
        for (_, process) in graph.processes() {
            run.pids.extend([process.pid].into_iter().chain(process.inner_pid).map(|pid| pid as u64));
        }
        let mut hosts: FxHashSet<&[u8]> = FxHashSet::default();
        for image in side.images() {
            run.learn_ports(side, image);
            hosts.extend(side.graph.host_of(image).map(str::as_bytes));
            hosts.extend(graph.hop(image).and_then(|hop| hop.request.host.as_deref()));
            let id = |text: Option<&[u8]>| Some(number(text?)?.0);
            run.jobs.extend(id(graph[image].job.as_deref()));
            if graph[image].job.is_some() && (side.has_arrived(image) || graph[image].parent.is_none()) {
                run.jobs.extend(id(graph[image].variable("SLURM_ARRAY_JOB_ID")));
                run.steps.extend(id(graph[image].variable("SLURM_STEP_ID")));
            }
        }
        hosts.extend(graph.unanswered.iter().filter_map(|(_, request)| request.host.as_deref()));
        let short = |host: &[u8]| host.split(|&byte| byte == b'.').next().unwrap_or_default().to_vec();
        let named =
            hosts.into_iter().filter(|host| host.first().is_some_and(|first| !first.is_ascii_digit()));
        run.hosts = named.flat_map(|host| [host.to_vec(), short(host)]).collect();
        let began = side.images().find_map(|image| graph.began(image));
        run.wall = began.map(|micros| micros / 1_000_000).filter(|&second| second > FIRST_WALL_SECOND);
        run
    }

    fn learn_ports(&mut self, side: &Side<'_>, image: ImageId) {
        let port = |address| Some(u64::from(inet(address)?.port())).filter(|&port| port != 0);
        // A launcher may try random ports itself. Where the user named one, that shows before it.
        let is_launcher = side.graph[image].role.is_some();
        let mut asked_for = FxHashSet::default();
        for event in side.graph.events(image) {
            let Event::Socket(socket) = event else { continue };
            match (socket.call, port(&socket.local)) {
                (SocketCall::Bind, Some(port)) if !is_launcher || port < FIRST_EPHEMERAL_PORT.into() => {
                    _ = asked_for.insert(port)
                }
                (SocketCall::Accept, _) => self.ports.extend(port(&socket.peer)),
                (_, Some(port)) if !asked_for.contains(&port) && port >= 1024 => {
                    // PBS's clients pass theirs on in the network's byte order.
                    let swapped = is_launcher.then_some(u64::from((port as u16).swap_bytes()));
                    self.ports.extend([port].into_iter().chain(swapped));
                }
                _ => {}
            }
        }
    }

    /// The length of the host's name with which the text begins.
    pub fn host(&self, text: &[u8]) -> Option<usize> {
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-_".contains(byte);
        let longest = text.iter().take(LONGEST_HOST).take_while(is_in_name).count();
        let is_end = |&end: &usize| !text.get(end).is_some_and(u8::is_ascii_alphanumeric);
        (1..=longest).rev().filter(is_end).find(|&end| self.hosts.contains(&text[..end]))
    }
}

/// The users, their homes and their starting folders, where those differ. Each is reported once,
/// and not again in every path that is built from it.
pub fn names(good: &Side<'_>, bad: &Side<'_>, pairs: &[Pair]) -> Vec<(Bytes, Bytes, &'static str)> {
    let mut names = Vec::new();
    for pair in pairs.iter().filter(|pair| pair.up.is_none()).take(MOST_TOPS) {
        let both = |value: &dyn Fn(&Side<'_>, ImageId) -> Option<Bytes>| {
            value(good, pair.good)
                .zip(value(bad, pair.bad))
                .filter(|(good, bad)| good != bad && good.len().min(bad.len()) > 1)
        };
        let variable = |name| both(&|side, image| side.variable(image, name));
        let uid = both(&|side, image| Some(side.graph.state(image).ids?.uid.to_string().as_str().into()));
        let user = variable("USER").or_else(|| variable("LOGNAME"));
        if user.is_some() || uid.is_some() {
            let uid = uid.filter(|(good, bad)| good.len().min(bad.len()) > 2);
            names.extend(
                [variable("HOME"), user, uid].into_iter().flatten().map(|(good, bad)| (good, bad, USER)),
            );
        }
        let cwd = both(&|side, image| side.graph.state(image).cwd).or_else(|| variable("PWD"));
        names.extend(cwd.map(|(good, bad)| (good, bad, FOLDER)));
    }
    names
}
