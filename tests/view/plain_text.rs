//! The other commands' answers: fitted, coloured and paged on a terminal, and only there.

use std::process::Command;

use crate::SMALL;
use crate::support::pty::Pty;
use crate::support::{Launch, TRACE, assert_mentions, fixture};

fn on_terminal(settings: &[&str], command: &str, size: (u16, u16)) -> Pty {
    let words: Vec<&str> = settings.iter().copied().chain([TRACE]).chain(command.split(' ')).collect();
    Pty::start(&fixture("recordings"), &words, size)
}

fn piped(command: &str) -> String {
    let mut trace = Command::new(TRACE);
    trace.env_clear().envs([("COLUMNS", "40"), ("TERM", "xterm"), ("PAGER", "false")]);
    trace.current_dir(fixture("recordings")).args(command.split(' ')).run().stdout
}

#[test]
fn every_answer_fits_and_ends_with_a_command() {
    let commands = ["explain", "tree", "env", "why PATH", "sockets", "stalls", "show --process rank:1"];
    for command in commands.into_iter().chain(["diff task-shell-slurm.good", "replay --at 0.1"]) {
        let command = format!("{command} task-shell-slurm.bad");
        let mut pty = on_terminal(&["NO_COLOR=1", "PAGER="], &command, (50, 24));
        pty.wait_for_end();
        let (fitted, whole) = (String::from_utf8(pty.output.clone()).unwrap(), piped(&command));
        let next = whole.lines().last().unwrap();
        assert!(next.starts_with("next: trace ") && fitted.lines().last() == Some(next), "{fitted}");
        let is_command = |line: &str| line == next || line.starts_with("argv") || line.contains('`');
        assert!(fitted.lines().all(|line| line.chars().count() <= 50 || is_command(line)), "{fitted}");
        assert!(!fitted.contains('\x1b') && !whole.contains('\x1b'));
        // The tree repeats its rails, and shortens arguments.
        let letters = |text: &str| text.replace(char::is_whitespace, "");
        assert!(command.starts_with("tree") || letters(&fitted) == letters(&whole), "{fitted}\n{whole}");
    }
}

#[test]
fn a_finding_on_one_screen() {
    let mut pty = on_terminal(&["PAGER=echo paged"], "explain openpbs.bad", SMALL);
    assert_eq!(pty.wait_for_end().code(), Some(1));
    assert_eq!(pty.screen().cell(0, 0).unwrap().fgcolor(), vt100::Color::Idx(1));
    insta::assert_snapshot!(pty.text());
}

#[test]
fn a_long_answer_goes_to_the_pager() {
    let shown = |pager: &str| {
        let mut pty = on_terminal(&[pager], "explain torchrun.bad", (80, 5));
        assert_eq!(pty.wait_for_end().code(), Some(1));
        pty.text()
    };
    assert_mentions(&shown("PAGER=sed -n '1s/.*variable-lost.*/paged/p'"), &["paged"]);
    assert_mentions(&shown("PAGER=/no/such/pager"), &["next: trace"]);
}
