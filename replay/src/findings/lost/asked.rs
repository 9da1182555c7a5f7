//! The program called `getenv` for it.

use rustc_hash::FxHashMap;

use super::{Judge, Need, Victim};
use crate::words::text;

/// Locales and time zones, which libc asks for in every program.
const NEVER_NEEDED: &[&str] =
    &["LANG", "LANGUAGE", "LC_*", "LOCPATH", "TZ", "TZDIR", "POSIXLY_CORRECT", "OUTPUT_CHARSET"];

/// What libraries ask for by the hundred and do without. One counts only as the last question.
#[rustfmt::skip]
const OPTIONAL: &[&str] = &[
    "HOME", "USER", "LOGNAME", "SHELL", "PATH", "TERM*", "COLUMNS", "LINES", "*COLOR", "LS_COLORS", "DISPLAY",
    "TMP*", "TEMP", "XDG_*", "LD_*", "MALLOC_*", "GLIBC*", "RES_*", "OMP_*", "GOMP_*", "KMP_*", "MKL_*",
    "OPENBLAS_*", "GFORTRAN_*", "HWLOC_*", "UCX_*", "FI_*", "PSM*", "MPIR_*", "MPICH_*", "I_MPI_*", "HYDRA_*",
    "NCCL_*", "PYTHON*", "PERL*", "RUST_*", "*_proxy", "*_PROXY",
];

pub fn is_optional(name: &[u8]) -> bool {
    launchers::matches(NEVER_NEEDED, name) || launchers::matches(OPTIONAL, name) || launchers::is_owned(name)
}

pub(super) fn sign<'a>(victim: &'a Victim<'a>) -> Judge<'a> {
    let graph = victim.graph;
    // By name: who asked, and whether that was its last question.
    let mut asked = FxHashMap::default();
    for &peer in victim.peers.iter().filter(|&&peer| peer != victim.image).chain([&victim.image]) {
        let names = graph.questions(peer).rev().map(|(name, _)| &**name);
        let names = names.filter(|name| !launchers::matches(NEVER_NEEDED, name));
        for (from_end, name) in names.enumerate() {
            let is_last = from_end == 0 && graph.exit(peer) == graph.exit(victim.image);
            let known = asked.entry(name).or_insert((peer, is_last));
            *known = (peer, is_last || known.1);
        }
    }
    Box::new(move |loss, _| {
        let name = loss.difference.name;
        let is_optional = is_optional(name);
        let &(asker, _) = asked.get(name).filter(|&&(_, is_last)| is_last || !is_optional)?;
        let got = if loss.is_absent { "nothing" } else { "another value" };
        let evidence = format!("{} asked for {} and got {got}", graph.title(asker), text(name));
        Need::of(loss, if is_optional { 2 } else { 4 }, !is_optional, evidence)
    })
}
