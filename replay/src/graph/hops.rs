//! Joins what daemons started to the requests that asked for it.

use std::collections::VecDeque;

use launchers::{ALL, Activity, Key, Launcher, Request, Role, Sends};
use petgraph::unionfind::UnionFind;
use recording::{Environment, Event};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Edge, Endpoint, Graph, Hop, ImageId, Side};
use crate::net::inet;

/// How many of the requests with the same key are compared.
const MOST_RIVALS: usize = 64;

struct Arrival {
    image: ImageId,
    /// The likeliest launcher first.
    keys: Vec<(Option<&'static dyn Launcher>, Key)>,
}

#[derive(Default)]
struct Requests {
    all: Vec<(ImageId, Request)>,
    is_answered: Vec<bool>,
    by_key: FxHashMap<Key, VecDeque<usize>>,
}

impl Graph {
    pub(super) fn join_hops(&mut self) {
        let mut requests = self.requests();
        let arrivals: Vec<Arrival> =
            self.edges.node_indices().filter_map(|image| self.arrival(image)).collect();
        // Joining only separate trees keeps the launch paths free of cycles.
        let mut trees = UnionFind::new(self.edges.node_count());
        let arrived: FxHashSet<ImageId> = arrivals.iter().map(|arrival| arrival.image).collect();
        for image in self.edges.node_indices().filter(|image| !arrived.contains(image)) {
            self[image].parent.map(|parent| trees.union(parent, image));
        }
        let mut waiting = arrivals;
        // A weak key must not take the request that a later arrival has a sound claim to.
        for is_weak in [false, true] {
            waiting.retain(|arrival| !self.join(arrival, is_weak, &mut requests, &mut trees));
        }
        for Arrival { image, keys } in waiting {
            let launcher = keys.iter().find_map(|(launcher, _)| *launcher);
            let is_forked = self.process_of(image).forked_in.is_some();
            self[image].started_by = launcher.filter(|_| is_forked);
            self[image].parent = self[image].parent.filter(|&parent| trees.union(parent, image));
        }
        let open = requests.all.into_iter().zip(requests.is_answered).filter(|(_, is_answered)| !is_answered);
        self.unanswered =
            open.map(|(request, _)| request).filter(|(_, request)| !request.is_indirect).collect();
    }

    fn requests(&self) -> Requests {
        let mut endpoints: FxHashMap<ImageId, Vec<&Endpoint>> = FxHashMap::default();
        self.endpoints
            .iter()
            .for_each(|endpoint| endpoints.entry(endpoint.image).or_default().push(endpoint));
        let mut requests = Requests::default();
        let nothing = Environment::default();
        for image in self.edges.node_indices() {
            let node = &self[image];
            let endpoints = endpoints.get(&image).map_or(&[][..], Vec::as_slice);
            let activity = self.activity(image, endpoints, &nothing);
            let is_silent = endpoints.is_empty() && activity.messages.is_empty();
            // A script with a client's name only wraps the real one.
            if node.program.shell().is_some() || node.error.is_some() || (node.role.is_none() && is_silent) {
                continue;
            }
            for launcher in ALL {
                let claim =
                    launchers::claims(&node.program).find(|(other, _)| other.name() == launcher.name());
                for mut request in launcher.requests(claim.map(|(_, role)| role), &activity) {
                    let command =
                        if request.command.is_empty() { &node.program.argv } else { &request.command };
                    request.keys.extend(launchers::call_back(command));
                    requests.add(image, request);
                }
            }
            if node.role == Some(Role::Launcher) {
                let keys = activity.ports.iter().map(|&port| called_back(port)).collect();
                requests
                    .add(image, Request { keys, starts_many: true, is_indirect: true, ..Request::default() });
            }
        }
        requests
    }

    fn activity<'a>(
        &'a self,
        image: ImageId,
        endpoints: &[&Endpoint],
        nothing: &'a Environment,
    ) -> Activity<'a> {
        let on =
            |side| endpoints.iter().filter(move |endpoint| endpoint.side == side && !endpoint.has_failed());
        let tables = &self.input_of(image).tables;
        let messages = self.records(image).filter_map(|record| match &record.event {
            Event::Message(message) => {
                Some((&**message, message.environment.and_then(|id| tables.environment(id)), record.line()))
            }
            _ => None,
        });
        Activity {
            program: &self[image].program,
            environment: self[image].environment.as_ref().unwrap_or(nothing),
            ports: on(Side::Listener)
                .filter_map(|end| Some(inet(&end.local)?.port()))
                .filter(|&port| port != 0)
                .collect(),
            connections: on(Side::Caller)
                .filter_map(|end| Some((inet(&end.local), inet(&end.peer)?)))
                .collect(),
            messages: messages.collect(),
        }
    }

    /// Only what a daemon starts can be the far side of a hop, or what has no known parent.
    fn arrival(&self, image: ImageId) -> Option<Arrival> {
        let node = &self[image];
        let daemon = node.kernel_parent.map(|parent| &self[parent]).filter(|parent| parent.is_known());
        if daemon.is_some_and(|daemon| daemon.role != Some(Role::Daemon)) || node.role == Some(Role::Daemon) {
            return None;
        }
        let candidates: Vec<&'static dyn Launcher> = match daemon {
            Some(daemon) => {
                launchers::claims(&daemon.program).map(|(launcher, _)| launcher).take(1).collect()
            }
            None => ALL.to_vec(),
        };
        let mut keys = Vec::new();
        for launcher in candidates {
            let own = node
                .environment
                .as_ref()
                .and_then(|environment| launcher.arrival(&node.program, environment));
            keys.extend(own.into_iter().flatten().map(|key| (Some(launcher), key)));
        }
        let launcher = keys.first().and_then(|(launcher, _)| *launcher);
        if node.role != Some(Role::Client) {
            let argv = &node.program.argv;
            // An inherited variable can point to an outer hop; a proxy's own arguments cannot.
            let place = if daemon.is_some() { keys.len() } else { 0 };
            keys.splice(place..place, launchers::call_back(argv).map(|key| (launcher, key)));
            keys.extend(launchers::call_back_port(argv).map(|port| (launcher, called_back(port))));
        }
        (!keys.is_empty()).then_some(Arrival { image, keys })
    }

    fn join(
        &mut self,
        arrival: &Arrival,
        is_weak: bool,
        requests: &mut Requests,
        trees: &mut UnionFind<ImageId>,
    ) -> bool {
        let image = arrival.image;
        for (launcher, key) in arrival.keys.iter().filter(|(_, key)| key.is_weak == is_weak) {
            let mut rivals = requests.open(key);
            rivals.retain(|&index| {
                let (client, request) = (requests.all[index].0, &requests.all[index].1);
                // A daemon that passed a request on did not start it.
                if request.is_indirect && !request.starts_many && self[image].kernel_parent != Some(client) {
                    return false;
                }
                let is_later =
                    self.process_of(client).input == self.process_of(image).input && client > image;
                !is_later && !trees.equiv(client, image)
            });
            let distance = |&index: &usize| self.distance(&requests.all[index], image);
            let distances: Vec<_> =
                if rivals.len() > 1 { rivals.iter().map(distance).collect() } else { vec![(false, 0)] };
            let least = distances.iter().min();
            let mut best = rivals.iter().zip(&distances).filter(|(_, distance)| Some(*distance) == least);
            let Some((&index, _)) = best.next() else { continue };
            let (client, request) = &requests.all[index];
            let is_certain = !is_weak && best.all(|(&other, _)| requests.all[other].0 == *client);
            let request = Request { keys: Vec::new(), ..request.clone() };
            let hop = Hop { request, evidence: key.evidence, is_certain };
            trees.union(*client, image);
            self[image].request = Some(self.edges.add_edge(*client, image, Edge::Request(Box::new(hop))));
            self[image].parent = Some(*client);
            self[image].started_by = *launcher;
            requests.is_answered[index] = true;
            return true;
        }
        false
    }

    /// Whether the client had already ended, and how many of the variables sent are not there.
    fn distance(&self, (client, request): &(ImageId, Request), image: ImageId) -> (bool, usize) {
        let (asker, started) = (self.process_of(*client), self.process_of(image));
        let had_ended = asker.input == started.input
            && asker.exit.is_some()
            && self[*client].role != Some(Role::Submitter)
            && asker.records.last() < started.records.first();
        let (Sends::Exactly(sent), Some(got)) = (&request.sends, &self[image].environment) else {
            return (had_ended, 0);
        };
        let got: FxHashSet<_> = got.entries().collect();
        (had_ended, sent.entries().filter(|entry| !got.contains(entry)).count())
    }
}

/// Ties a proxy straight to its launcher, where the client between them is unknown.
fn called_back(port: u16) -> Key {
    Key::weak("the port that the proxy calls back", &[&port.to_be_bytes()])
}

impl Requests {
    fn add(&mut self, client: ImageId, request: Request) {
        for key in &request.keys {
            self.by_key.entry(key.clone()).or_default().push_back(self.all.len());
        }
        self.all.push((client, request));
        self.is_answered.push(false);
    }

    /// The earliest requests with this key that may still start something.
    fn open(&mut self, key: &Key) -> Vec<usize> {
        let Some(queue) = self.by_key.get_mut(key) else { return Vec::new() };
        let mut open = Vec::new();
        while open.len() < MOST_RIVALS
            && let Some(index) = queue.pop_front()
        {
            if self.all[index].1.starts_many || !self.is_answered[index] {
                open.push(index);
            }
        }
        open.iter().rev().for_each(|&index| queue.push_front(index));
        open
    }
}
