//! What the screen shows.

use vt100::Color;

use crate::support::pty::Pty;
use crate::support::{TRACE, assert_mentions, fixture};
use crate::{SMALL, view, view_in};

/// The screen after each of these groups of keys.
fn tour(mut pty: Pty, steps: &[&str]) -> String {
    let screen = |keys: &&str| {
        pty.press(keys);
        format!("======== {keys}\n{}", pty.text())
    };
    steps.iter().map(screen).collect()
}

#[test]
fn a_lost_variable() {
    let steps = ["", "Enter", "Enter", "2", "Enter PgDn", "?"];
    insta::assert_snapshot!(tour(view("openpbs.bad"), &steps));
}

#[test]
fn a_wide_terminal() {
    insta::assert_snapshot!(tour(view_in(&fixture("recordings"), "openpbs.bad", (160, 24)), &[""]));
}

const SILENT_NAME_SERVER: &str = r#"7 10:00:00.000000 execve("/bin/mpiexec", ["mpiexec", "-n", "1", "./app"], ["A=1"]) = 0 <0.000100>
7 10:00:00.100000 socket(AF_INET, SOCK_DGRAM, IPPROTO_IP) = 3 <0.000010>
7 10:00:00.100100 connect(3, {sa_family=AF_INET, sin_port=htons(53), sin_addr=inet_addr("192.0.2.53")}, 16) = 0 <0.000010>
7 10:00:00.100200 sendto(3, "\1\2\1\0\0\1\0\0\0\0\0\0\5node1\0\0\1\0\1", 23, MSG_NOSIGNAL, NULL, 0) = 23 <0.000010>
7 10:00:00.100300 poll([{fd=3, events=POLLIN}], 1, 5000) = 0 (Timeout) <5.000000>
7 10:00:05.100400 close(3) = 0 <0.000010>
7 10:00:05.200000 fork() = 8 <0.000100>
8 10:00:05.300000 execve("./app", ["./app"], ["A=1", "PMI_RANK=0", "PMI_SIZE=1"]) = 0 <0.000100>
7 10:00:05.400000 wait4(-1, NULL, 0, NULL) = 8 <1.100000>
8 10:00:06.400000 +++ exited with 0 +++
7 10:00:06.600000 +++ exited with 0 +++
"#;

#[test]
fn a_stall() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log"), SILENT_NAME_SERVER).unwrap();
    insta::assert_snapshot!(tour(view_in(folder.path(), "log", SMALL), &["", "Enter", "j + Right"]));
}

#[test]
fn a_comparison() {
    insta::assert_snapshot!(tour(view("openpbs.bad --against openpbs.good"), &[""]));
}

#[test]
fn a_healthy_launch() {
    let mut pty = view("openpbs.good --against openpbs.good");
    assert_mentions(&pty.text(), &["no difference that matters"]);
    pty.press("1");
    assert_mentions(&pty.text(), &["no error or warning found"]);
}

#[test]
fn without_colour_nothing_else_is_lost() {
    let look = |setting: &str| {
        let mut pty = Pty::start(&fixture("recordings"), &[setting, TRACE, "view", "openpbs.bad"], SMALL);
        pty.wait_for_frame(0);
        pty.press("Enter");
        let cells = (0..SMALL.1).flat_map(|row| (0..SMALL.0).map(move |column| (row, column)));
        let cells: Vec<_> = cells.map(|(row, column)| pty.screen().cell(row, column).unwrap()).collect();
        // The terminal's own background stays, be it light or dark.
        assert!(cells.iter().all(|cell| cell.bgcolor() == Color::Default));
        let marks: Vec<_> = cells.iter().map(|cell| (cell.bold(), cell.inverse())).collect();
        (cells.iter().any(|cell| cell.fgcolor() != Color::Default), (pty.text(), marks))
    };
    let (coloured, plain) = (look("NO_COLOR="), look("NO_COLOR=1"));
    assert_eq!((coloured.0, plain.0), (true, false));
    assert_eq!(coloured.1, plain.1);
}

#[test]
fn it_follows_the_size_of_the_terminal() {
    let mut pty = view("openpbs.bad");
    pty.resize((12, 4));
    pty.wait_for("too small");
    pty.resize((170, 30));
    pty.wait_for("│ setenv SITE lab");
}
