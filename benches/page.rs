//! The size of the exported page, and the times to write and to open it, for large launches in which
//! one rank differs. Run `tests/export/install` first, and keep the machine idle meanwhile.

#[allow(dead_code)]
#[path = "../tests/support/synthetic.rs"]
mod synthetic;

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Instant;

use synthetic::{Plant, spread, write};

const MOST_BYTES: usize = 2_000_000;
const MOST_SECONDS: f64 = 1.0;
const TIMING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/export/browser/timing.js");

fn main() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let start = Instant::now();
        let output = Command::new(program).current_dir(&folder).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        (start.elapsed().as_secs_f64(), String::from_utf8(output.stdout).unwrap())
    };
    let mut is_good = true;
    println!(
        "{:>6} {:>10} {:>12} {:>11} {:>9}",
        "ranks", "size (KiB)", "explain (s)", "export (s)", "open (s)"
    );
    for ranks in [4096, 65_536] {
        write(&folder.path().join("job"), spread(0, ranks, Plant::LoneValue(777), true));
        let (explain, _) = run(env!("CARGO_BIN_EXE_trace"), &["explain", "job"]);
        let (export, _) = run(env!("CARGO_BIN_EXE_trace"), &["export", "job", "--to", "html", "--force"]);
        let page = fs::read_to_string(folder.path().join("job.html")).unwrap();
        let open: f64 = run("node", &[TIMING, "job.html"]).1.trim().parse().unwrap();
        println!("{ranks:6} {:10} {explain:12.2} {export:11.2} {open:9.2}", page.len().div_ceil(1024));
        is_good &= page.len() < MOST_BYTES && open < MOST_SECONDS && page.contains("differs in SETTING_7");
    }
    ExitCode::from(u8::from(!is_good))
}
