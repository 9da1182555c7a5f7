//! Times a diff of two launches of 4,096 ranks beside loading both. Keep the machine idle meanwhile.

#[allow(dead_code)]
#[path = "../tests/support/synthetic.rs"]
mod synthetic;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use synthetic::{Plant, save};

const RANKS: u32 = 4096;
const ROUNDS: usize = 5;
const GREATEST_RATIO: f64 = 3.0;

/// The least of some runs.
fn seconds(folder: &Path, arguments: &str, code: i32) -> f64 {
    let run = |_| {
        let mut trace = Command::new(env!("CARGO_BIN_EXE_trace"));
        let start = Instant::now();
        let status =
            trace.current_dir(folder).args(arguments.split(' ')).stdout(Stdio::null()).status().unwrap();
        assert_eq!(status.code(), Some(code), "trace {arguments}");
        start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(run).fold(f64::INFINITY, f64::min)
}

fn main() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    save(&folder.join("good"), 0, RANKS, Plant::Nothing);
    // `show` does next to nothing but load.
    let load = |name: &str| seconds(folder, &format!("show --process mpiexec {name}"), 0);
    let mut is_fast = true;
    println!("{:10} {:>14} {:>9} {:>6}", "bad side", "load both (s)", "diff (s)", "ratio");
    for (name, plant, code) in [
        ("healthy", Plant::Nothing, 0),
        ("variable", Plant::Variable(0), 1),
        ("library", Plant::Library(0), 1),
    ] {
        save(&folder.join(name), 1, RANKS, plant);
        let (both, diff) = (load("good") + load(name), seconds(folder, &format!("diff good {name}"), code));
        println!("{name:10} {both:14.3} {diff:9.3} {:6.2}", diff / both);
        is_fast &= diff <= GREATEST_RATIO * both;
    }
    ExitCode::from(u8::from(!is_fast))
}
