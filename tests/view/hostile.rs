//! Traced text is shown and never obeyed, and no key at any size does harm.

use std::fs;

use crate::support::{assert_mentions, fixture};
use crate::view_in;

/// It sets the title, fills the clipboard, turns the text round, and is wide or no UTF-8.
const NASTY: &str = r"\33]0;owned\7\33]52;c;eA==\7\302\2332J\342\200\256\346\274\242\345\255\227\377";
const SHOWN: &str = r"\u{1b}]0;owned\u{7}\u{1b}]52;c;eA==\u{7}\u{9b}2J\u{202e}漢字";

/// Without times.
fn log() -> String {
    format!(
        r#"7 execve("/bin/bash", ["bash", "/{NASTY}.sh"], ["A={NASTY}", "B{NASTY}=1", "MY_TOKEN=hunter2hunter2"]) = 0
7 openat(AT_FDCWD, "/{NASTY}.sh", O_RDONLY) = 3
7 dup2(3, 255) = 255
7 close(3) = 0
7 read(255, "unset A # {NASTY}\nexec app\n", 8192) = 51
7 execve("/bin/app{NASTY}", ["app", "{NASTY}"], ["B{NASTY}=2", "MY_TOKEN=hunter2hunter2"]) = 0
7 write(2, "A is not set {NASTY}\n", 50) = 50
7 +++ exited with 1 +++
"#
    )
}

#[test]
fn traced_text_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("log"), log()).unwrap();
    let mut pty = view_in(folder.path(), "log", (140, 50));
    for tab in ["1", "2", "3", "4", "6"] {
        pty.press(tab);
        assert_mentions(&pty.text(), &[SHOWN]);
    }
    pty.press("5");
    assert_mentions(&pty.text(), &["no times"]);
    pty.press("2 Enter G");
    assert_mentions(&pty.text(), &[&format!(r"{SHOWN}\xff"), "MY_TOKEN="]);
    let output = String::from_utf8(pty.output.clone()).unwrap();
    for raw in ["\x1b]", "\x07", "\u{9b}", "\u{202e}", "hunter2"] {
        assert!(!output.contains(raw), "{raw:?}");
    }
}

#[test]
fn keys_at_random() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("log"), log()).unwrap();
    let keys =
        "1 2 3 4 5 6 7 j j k h l g G PgUp PgDn Enter Enter Enter Esc Space Tab [ ] { } + - / e n N c f ?";
    let keys: Vec<&str> = keys.split(' ').collect();
    for (seed, (folder, arguments, size)) in (0..).zip([
        (folder.path(), "log --against log", (31, 8)),
        (&fixture("recordings"), "host-outside-grant.bad", (47, 11)),
        (&fixture("recordings"), "task-shell-slurm.bad --against task-shell-slurm.good", (151, 9)),
    ]) {
        let (mut chance, mut pty) = (fastrand::Rng::with_seed(seed), view_in(folder, arguments, size));
        for _ in 0..150 {
            let (button, column, row) =
                ([0, 0, 64, 65][chance.usize(..4)], chance.u16(1..=size.0), chance.u16(1..=size.1));
            match chance.u8(..5) {
                0 => pty.input(&format!("\x1b[<{button};{column};{row}M")),
                _ => pty.press(keys[chance.usize(..keys.len())]),
            }
        }
        pty.send("\x03");
        assert!(pty.wait_for_end().success() && pty.is_restored(), "{}", pty.text());
    }
}
