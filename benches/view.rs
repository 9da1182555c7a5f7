//! Times the terminal viewer on a launch of 4,096 ranks, from a key's byte going into a real
//! pseudo-terminal to the end of the frame coming out. Keep the machine idle meanwhile.

#[allow(dead_code)]
#[path = "../tests/support/pty.rs"]
mod pty;
#[allow(dead_code)]
#[path = "../tests/support/synthetic.rs"]
mod synthetic;

use std::fs;
use std::process::ExitCode;
use std::time::Instant;

use pty::Pty;
use synthetic::{Plant, save};

const RANKS: u32 = 4096;
const ROUNDS: usize = 5;
const SLOWEST_MS: f64 = 16.0;

/// Each is run in a new viewer, so that it includes the first visit to its tab.
const TOURS: &[(&str, &str)] = &[
    ("findings", "1 j j j Enter Esc ? Esc"),
    ("tree", "2 /ranks Enter Space j j j PgDn PgDn G g Enter j PgDn Esc"),
    ("tree search", "2 /rank:3071 Enter j k c /nowhere Enter"),
    ("variables", "3 j j j PgDn G Enter Enter Esc"),
    ("timeline", "5 Right Right + + Left ] ] [ j j - Enter j Enter"),
    ("events", "6 ] ] [ } } { PgDn G k k Enter Enter Esc"),
    ("event search", "6 /solver Enter n n N /nowhere Enter"),
    ("diff", "j j k Enter j Enter Esc"),
];

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn is_preparing(pty: &Pty) -> bool {
    let threads = fs::read_dir(format!("/proc/{}/task", pty.child.id())).unwrap();
    // The others draw, read keys and take signals.
    threads.count() > 3
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn main() -> ExitCode {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("good"), 0, RANKS, Plant::Nothing);
    save(&folder.path().join("bad"), 1, RANKS, Plant::Variable(64));
    let (mut is_fast, mut opened, mut prepared) = (true, Vec::new(), Vec::new());
    println!("{:14} {:>10} {:>16}  slowest key", "tour", "keys (ms)", "slowest key (ms)");
    for (name, keys) in TOURS {
        let single = |word: &str| match word.strip_prefix('/') {
            Some(_) => word.chars().map(String::from).collect(),
            None => vec![word.to_owned()],
        };
        let keys: Vec<String> = keys.split(' ').flat_map(single).collect();
        let mut times = vec![Vec::new(); keys.len()];
        for _ in 0..ROUNDS {
            let command = [env!("CARGO_BIN_EXE_trace"), "view", "bad", "--against", "good"];
            let mut pty = Pty::start(folder.path(), &command, (200, 50));
            opened.push(milliseconds(|| pty.wait_for_frame(0)));
            prepared.push(milliseconds(|| pty.wait_until("all tabs are ready", |pty| !is_preparing(pty))));
            keys.iter().zip(&mut times).for_each(|(key, times)| times.push(milliseconds(|| pty.press(key))));
        }
        let times: Vec<f64> = times.into_iter().map(median).collect();
        let (slowest, key) = times.iter().zip(&keys).max_by(|a, b| a.0.total_cmp(b.0)).unwrap();
        println!("{name:14} {:10.2} {slowest:16.2}  {key}", median(times.clone()));
        is_fast &= *slowest <= SLOWEST_MS;
    }
    println!("first frame after {:.0} ms; all tabs ready {:.0} ms later", median(opened), median(prepared));
    ExitCode::from(u8::from(!is_fast))
}
