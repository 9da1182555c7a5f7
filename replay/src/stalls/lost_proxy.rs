//! A launcher that waits for a proxy which has died, or never started.

use launchers::{Role, call_back_port};
use recording::{Address, Event, Micros};

use super::Hang;
use super::start::Start;
use super::threads::{MOST_SEARCHED, Threads};
use crate::evidence::{excerpt, its_complaint, launch_path};
use crate::failure::has_failed;
use crate::graph::ImageId;
use crate::stderr::complaint;
use crate::words::{ending, text};

impl Threads<'_> {
    pub fn lost_proxy(&self, start: &Start, time: Micros) -> Option<Hang> {
        let (graph, launcher) = (self.graph, start.head);
        let node = &graph[launcher];
        if node.role != Some(Role::Launcher) || !self.is_alive(node.process(), time) {
            return None;
        }
        let died = |child: ImageId| {
            let is_for_proxy =
                matches!(graph[graph.application(child)].role, Some(Role::Client | Role::Proxy))
                    || call_back_port(&graph[child].program.argv).is_some();
            let end = self.end(child).filter(|&end| {
                is_for_proxy && has_failed(graph, child) && self.has_lasted(launcher, end, time)
            });
            Some((end.or_else(|| self.defunct_since(graph[child].process(), time))?, child))
        };
        let lost: Vec<(Micros, ImageId)> = node.children.iter().copied().filter_map(died).collect();
        let &(since, child) = lost.iter().min()?;
        // Down to the process whose failure the others passed on.
        let failed_child = |&image: &ImageId| {
            graph[image]
                .children
                .iter()
                .rev()
                .copied()
                .find(|&it| has_failed(graph, it) && !graph[it].is_utility())
        };
        let line: Vec<ImageId> =
            std::iter::successors(Some(child), failed_child).take(MOST_SEARCHED).collect();
        let last = line[line.len() - 1];
        let request =
            || graph.unanswered.iter().find(|(client, _)| line.contains(client)).map(|(_, request)| request);
        let asked = line.iter().find_map(|&image| graph.hop(image)).map(|hop| &hop.request).or_else(request);
        let host = asked.and_then(|request| request.host.as_ref()).map(|host| text(host));
        let place = host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
        let (why, fix) = self.why(last);
        let fate = match self.has_called_back(last) {
            true => "has died",
            false if graph.exit(last).is_none() => "is gone",
            false => "never called back",
        };
        let summary = format!("{} waits for its proxy{place}, which {fate}: {why}", graph.label(launcher));
        let mut evidence = vec![launch_path(graph, last)];
        evidence.extend(complaint(graph, last).map(|said| format!("stderr: {}", excerpt(graph, last, said))));
        evidence.extend(graph.exit(child).map(|exit| {
            format!("{} {}, and {} went on waiting", graph.label(child), ending(exit), graph.name(launcher))
        }));
        evidence
            .extend((lost.len() > 1).then(|| format!("{} more of its children ended too", lost.len() - 1)));
        Some(Hang { evidence, kind: "proxy-lost", ..self.bare_hang(last, summary, fix, since, time) })
    }

    fn has_called_back(&self, proxy: ImageId) -> bool {
        let node = &self.graph[proxy];
        let port = call_back_port(&node.program.argv);
        let is_call = |event: &Event| matches!(event, Event::Socket(socket) if socket.error.is_none() && matches!(socket.peer, Some(Address::Inet(peer)) if Some(peer.port()) == port));
        node.role == Some(Role::Proxy) && (!node.children.is_empty() || self.graph.events(proxy).any(is_call))
    }

    /// Why this process ended, and what to do about it.
    fn why(&self, image: ImageId) -> (String, &'static str) {
        let (graph, who) = (self.graph, self.graph.label(image));
        let Some(exit) = graph.exit(image) else {
            return (
                format!("{who} has ended, and is defunct"),
                "look for its last words in the job's output, or record the launch from its start",
            );
        };
        let said = its_complaint(graph, image, 160);
        (
            format!("{who} {}{said}", ending(exit)),
            "run that command by hand to see why it fails; the launcher does not notice",
        )
    }
}
