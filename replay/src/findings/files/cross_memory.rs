//! Ranks may not copy from each other's memory, as in a container or under Yama.

use bstr::ByteSlice;

use super::facts;
use super::victims::Account;
use crate::Certainty;
use crate::failure::has_failed;
use crate::findings::{Finding, Launch};
use crate::graph::{Graph, ImageId};
use crate::stderr::stderr;

const KIND: &str = "memory-copy-denied";
const CALL: &str = "process_vm_";
/// One refusal, and then another way, does no harm.
const FLOOD: usize = 3;

pub fn find(launch: &Launch<'_>, _: &[Finding]) -> Vec<Finding> {
    let graph = launch.graph;
    let is_harmed = |&rank: &ImageId| match complaints(graph, rank).take(FLOOD).count() {
        0 => false,
        count => count == FLOOD || has_failed(graph, rank),
    };
    let ranks: Vec<ImageId> = graph.applications().filter(is_harmed).collect();
    let Some(&first) = ranks.first() else { return Vec::new() };
    let call = refused(graph, first);
    let evidence = [
        call.map(|call| format!("{} failed with {}", call.call, call.error)),
        complaints(graph, first).next().and_then(|line| facts::quote(graph, first, line)),
    ];
    let account = Account {
        summary: format!(
            "{} may not copy from other ranks' memory: the kernel refuses process_vm_readv, as a container's seccomp profile or Yama's ptrace_scope has it do",
            graph.group_label(&ranks)
        ),
        evidence: evidence.into_iter().flatten().collect(),
        fix: format!(
            "turn such copies off ({}), or give the container `--cap-add SYS_PTRACE`",
            launchers::WITHOUT_SINGLE_COPY
        ),
    };
    // Open MPI goes on another way, and then whatever else fails has a cause of its own.
    let is_fatal = ranks.iter().any(|&rank| has_failed(graph, rank));
    let finding =
        if is_fatal { account.explains(launch, KIND, &ranks) } else { account.warns(launch, KIND, &ranks) };
    vec![Finding { certainty: Certainty::observed_if(call.is_some()), ..finding }]
}

fn refused(graph: &Graph, rank: ImageId) -> Option<&recording::FailedCall> {
    facts::failed_calls(graph, rank)
        .find(|it| it.call.starts_with(CALL) && (it.error.is("EPERM") || it.error.is("ENOSYS")))
}

fn complaints(graph: &Graph, rank: ImageId) -> impl Iterator<Item = &[u8]> {
    let was_refused = refused(graph, rank).is_some();
    stderr(graph, rank).map(|(line, _)| line).filter(move |line| {
        let is_refusal = line.contains_str("not permitted") || line.contains_str("not implemented");
        launchers::is_refused_copy(line) || (is_refusal && (was_refused || line.contains_str(CALL)))
    })
}
