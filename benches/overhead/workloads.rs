//! What is timed, and what a recording of it must hold.

use std::fs;

use crate::support::Scratch;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Launch,
    /// It runs in the lab, where the daemon to attach to is slurmd.
    Slurm,
    /// A tracer that stops at every call would take minutes.
    Flood,
    /// A flood that begins once `trace` has closed its start-up window, and times itself.
    LateFlood,
}

pub struct Workload {
    pub name: &'static str,
    pub kind: Kind,
    pub command: &'static str,
    pub least_execs: usize,
    pub ranks: usize,
}

const fn workload(name: &'static str, command: &'static str, least_execs: usize, ranks: usize) -> Workload {
    Workload { name, kind: Kind::Launch, command, least_execs, ranks }
}

/// Spaces part the words of a command; Python takes a tab for one.
const IMPORTS: &str = "python3 -c import\tjson,re,argparse,logging,subprocess,socket,ssl,decimal,asyncio,unittest,sqlite3,email.message";

pub const WORKLOADS: [Workload; 12] = [
    workload("true", "true", 1, 0),
    workload("hydra", "mpiexec.mpich -n 8 ./hello.mpich", 10, 8),
    workload("openmpi", "mpirun.openmpi --allow-run-as-root --oversubscribe -n 4 ./hello.openmpi", 5, 4),
    Workload { kind: Kind::Slurm, ..workload("slurm", "srun -N2 --ntasks-per-node=2 bash -lc true", 1, 4) },
    workload("bash", "bash execs.sh", 2001, 0),
    workload("tcsh", "tcsh -f execs.csh", 2001, 0),
    workload("login", "bash -l login.sh", 6, 0),
    workload("python", IMPORTS, 1, 0),
    workload("fan-out", "./fan_out 512", 513, 0),
    workload("idle", "./idle 50", 1, 0),
    Workload { kind: Kind::Flood, ..workload("busy", "mpiexec.mpich -n 1 ./busy 2000000", 3, 1) },
    Workload { kind: Kind::LateFlood, ..workload("late", "mpiexec.mpich -n 1 ./busy 2000000 11", 3, 1) },
];

pub fn prepare() -> Scratch {
    let scratch = Scratch::new();
    for source in ["timer.c", "floor.c", "workloads/fan_out.c", "workloads/busy.c", "workloads/idle.c"] {
        scratch.compile(&format!("../benches/{source}"), &["-O2"]);
    }
    for mpi in ["mpich", "openmpi"] {
        let program = scratch.compile_with(&format!("mpicc.{mpi}"), "../benches/workloads/hello.c", &["-O2"]);
        fs::rename(&program, program.with_extension(mpi)).unwrap();
    }
    scratch.write("execs.sh", include_str!("../workloads/execs.sh"));
    scratch.write("execs.csh", include_str!("../workloads/execs.csh"));
    scratch.write("login.sh", include_str!("../workloads/login.sh"));
    for n in 1..=40 {
        let module = format!("setenv('M{n}_ROOT', '/opt/m{n}')\nprepend_path('PATH', '/opt/m{n}/bin')\n");
        scratch.write(format!("modules/m{n}/1.0.lua"), module);
    }
    scratch
}
