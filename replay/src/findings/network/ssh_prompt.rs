//! ssh asked a question on the terminal, and nobody answered.

use recording::{Awaited, Micros};

use super::evidence::{SECOND, Trouble, host_name, unanswered_clients, waits, with_victims};
use crate::evidence::launch_path;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::words::{duration, hosts, seconds};

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let clients = unanswered_clients(graph).filter(|&(ssh, _)| trouble.counts(ssh));
    let asking: Vec<_> = clients.filter_map(|(ssh, to)| Some((ssh, to, question(graph, ssh)?))).collect();
    let Some((ssh, to, (length, log_line))) = asking.first() else { return Vec::new() };
    let (from, name) = (host_name(graph, *ssh), graph.name(*ssh));
    let clients: Vec<ImageId> = asking.iter().map(|(ssh, ..)| *ssh).collect();
    vec![Finding {
        summary: format!(
            "{name} from {from} to {} started nothing: it waits for an answer on the terminal, such as a password or whether to trust a host key",
            hosts(asking.iter().map(|(_, to, _)| &**to))
        ),
        evidence: vec![
            format!(
                "it waited to read /dev/tty for {}{}",
                duration(seconds(*length)),
                graph.cite(*ssh, *log_line)
            ),
            launch_path(graph, *ssh),
        ],
        fix: format!(
            "`ssh -o BatchMode=yes {to} true` must work on {from}: accept the host key once by hand, install a key with `ssh-copy-id {to}`, and load it into an agent if it has a passphrase"
        ),
        ..Finding::cause(graph, "ssh-prompt", &with_victims(launch, &clients))
    }]
}

/// How long its last wait lasted, if that was for the terminal itself and not for standard input.
fn question(graph: &Graph, ssh: ImageId) -> Option<(Micros, Option<u64>)> {
    let is_prompt = |on: &Awaited| matches!(on, Awaited::Channels(it) if matches!(&it[..], [only] if *only.target == *b"/dev/tty"));
    let (_, record) = waits(graph, ssh).take_while(|(on, _)| is_prompt(on)).last()?;
    let length = graph.last_seen(ssh)?.checked_sub(graph.time(ssh, record)?)?;
    (length >= SECOND).then_some((length, record.line()))
}
