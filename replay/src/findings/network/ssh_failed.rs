//! ssh gave up, or never got through, before it could start its command.

use recording::Exit;

use super::evidence::dials::{came_to_nothing, fate};
use super::evidence::{Trouble, host_name, unanswered_clients, with_victims};
use crate::Certainty;
use crate::evidence::{launch_path, quote, quote_with};
use crate::findings::{Finding, Launch};
use crate::graph::{Endpoint, Graph, ImageId, Side};
use crate::group::grouped;
use crate::net::{DNS_PORT, inet};
use crate::stderr::complaint;
use crate::words::hosts;

/// In `fix`, `{from}` and `{to}` stand for the hosts.
struct Reason {
    phrases: &'static [&'static str],
    what: &'static str,
    fix: &'static str,
}

/// The more telling first: a key that ssh ignores ends in "Permission denied" too.
const REASONS: &[Reason] = &[
    Reason {
        phrases: &["IDENTIFICATION HAS CHANGED", "has changed and you have requested strict"],
        what: "the host key is not the one in known_hosts",
        fix: "find out why the key changed; if rightly, run `ssh-keygen -R {to}` and then `ssh {to} true` on {from}",
    },
    Reason {
        phrases: &["Host key verification failed"],
        what: "the host key is not in known_hosts, and ssh could not ask whether to trust it",
        fix: "on {from}, run `ssh-keyscan {to} >>~/.ssh/known_hosts` and verify the key",
    },
    Reason {
        phrases: &["Bad owner or permissions"],
        what: "ssh refuses a configuration file that others own or may write",
        fix: "make the file that it names your own, with `chmod 600`",
    },
    Reason {
        phrases: &["bad permissions"],
        what: "ssh ignores a private key that others may read",
        fix: "run `chmod 600` on the key that it names",
    },
    Reason {
        phrases: &["OpenSSL version mismatch"],
        what: "ssh was given another libcrypto than the one that it was built for",
        fix: "keep LD_LIBRARY_PATH from ssh, with a wrapper that unsets it, or take that library's folder out of it",
    },
    Reason {
        phrases: &["No user exists for uid"],
        what: "its user is not in the password database where ssh runs",
        fix: "add the user to /etc/passwd on {from}; in a container, bind the host's file in",
    },
    Reason {
        phrases: &["pam_slurm_adopt", "no active jobs"],
        what: "that host admits only users who have a job on it",
        fix: "launch from inside a job, on the hosts that it was granted",
    },
    Reason {
        phrases: &["Permission denied (", "Too many authentication failures"],
        what: "that host accepted none of the user's keys",
        fix: "add the user's public key on {from} to ~/.ssh/authorized_keys on {to}, and let only the user write to \
              that file and the folders above it; `ssh -o BatchMode=yes {to} true` must work on {from}",
    },
    Reason {
        phrases: &["_exchange_identification"],
        what: "sshd closed the connection before greeting",
        fix: "see sshd's log on {to}; if many logins came at once, raise MaxStartups there",
    },
];
const NOT_LISTENING: Reason = Reason {
    phrases: &["Connection refused"],
    what: "nothing accepts connections on its port",
    fix: "start sshd on {to}, or correct the host or the port",
};
const UNREACHABLE: Reason = Reason {
    phrases: &["timed out", "No route to host", "is unreachable"],
    what: "that host is down, or cannot be reached at that address",
    fix: "bring {to} up, correct its address, or take it off the list of hosts",
};
const UNSAID: Reason = Reason {
    phrases: &[],
    what: "it exited 255 before the command started",
    fix: "run `ssh -v -o BatchMode=yes {to} true` on {from} to see why",
};

struct Refusal {
    ssh: ImageId,
    to: String,
    reason: &'static Reason,
    evidence: Vec<String>,
}

pub fn find(launch: &Launch<'_>, earlier: &[Finding]) -> Vec<Finding> {
    let (graph, trouble) = (launch.graph, Trouble::new(launch, earlier));
    let mut clients = unanswered_clients(graph)
        .filter(|&(ssh, _)| graph[ssh].name() == b"ssh" && trouble.counts(ssh))
        .peekable();
    if clients.peek().is_none() {
        return Vec::new();
    }
    let calls = graph
        .endpoints
        .iter()
        .filter(|end| end.side == Side::Caller && inet(&end.peer).is_some_and(|to| to.port() != DNS_PORT));
    let last_calls: rustc_hash::FxHashMap<_, _> = calls.map(|end| (end.image, end)).collect();
    let refusals = clients.filter_map(|(ssh, to)| refusal(graph, ssh, to, last_calls.get(&ssh).copied()));
    grouped(refusals, |refusal| refusal.reason.what).iter().map(|alike| finding(launch, alike)).collect()
}

fn refusal(graph: &Graph, ssh: ImageId, to: String, call: Option<&Endpoint>) -> Option<Refusal> {
    let gave_up = graph.exit(ssh) == Some(Exit::Code(255));
    let told =
        |reason: &'static Reason| Some((reason, quote_with(graph, ssh, reason.phrases).filter(|_| gave_up)?));
    let (reason, proof) = match call.filter(|call| came_to_nothing(graph, call)) {
        Some(call) => {
            let is_refused = call.error.as_ref()?.is("ECONNREFUSED");
            let proof = format!(
                "the connect to {} {}{}",
                inet(&call.peer)?,
                fate(call),
                graph.cite(ssh, graph.log_line_of(call))
            );
            (if is_refused { &NOT_LISTENING } else { &UNREACHABLE }, Some(proof))
        }
        None => match REASONS
            .iter()
            .chain([&NOT_LISTENING, &UNREACHABLE].into_iter().filter(|_| call.is_none()))
            .find_map(told)
        {
            Some((reason, line)) => (reason, Some(line)),
            // Where the far side was not recorded, 255 may be the command's own status.
            None if gave_up
                && graph.hosts.iter().any(|host| host.name.as_ref() == Some(&to))
                && to != host_name(graph, ssh) =>
            {
                (&UNSAID, complaint(graph, ssh).map(|said| quote(graph, ssh, said)))
            }
            None => return None,
        },
    };
    Some(Refusal { ssh, to, reason, evidence: proof.into_iter().chain([launch_path(graph, ssh)]).collect() })
}

fn finding(launch: &Launch<'_>, alike: &[Refusal]) -> Finding {
    let (graph, first) = (launch.graph, &alike[0]);
    let from = hosts(alike.iter().map(|it| host_name(graph, it.ssh)));
    let clients: Vec<ImageId> = alike.iter().map(|it| it.ssh).collect();
    let mut evidence = first.evidence.clone();
    if graph[first.ssh].parent.is_some_and(|parent| graph[parent].role == Some(launchers::Role::Proxy)) {
        evidence.push(
            "the launcher starts its daemons as a tree, so the hosts must be able to log in to one another"
                .to_owned(),
        );
    }
    Finding {
        summary: format!(
            "ssh from {from} to {} started nothing: {}",
            hosts(alike.iter().map(|it| &*it.to)),
            first.reason.what
        ),
        certainty: Certainty::observed_if(!first.reason.phrases.is_empty()),
        evidence,
        fix: first.reason.fix.replace("{from}", host_name(graph, first.ssh)).replace("{to}", &first.to),
        ..Finding::cause(graph, "ssh-failed", &with_victims(launch, &clients))
    }
}
