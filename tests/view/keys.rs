//! Where keys and the mouse lead.

use std::process::Command;

use crate::support::pty::Pty;
use crate::support::synthetic::{Plant, save};
use crate::support::{Launch, TRACE, assert_mentions, fixture};
use crate::{SMALL, selected, view, view_in};

fn mouse(pty: &mut Pty, button: u8, text: &str) {
    let screen = pty.text();
    let place = screen.lines().zip(1..).find_map(|(line, row)| Some((line.split_once(text)?.0, row)));
    let (before, row) = place.unwrap_or_else(|| panic!("no {text:?} in:\n{screen}"));
    pty.input(&format!("\x1b[<{button};{};{row}M", before.chars().count() + 1));
}

#[test]
fn enter_goes_to_the_evidence_and_escape_comes_back() {
    let mut pty = view("openpbs.bad");
    let first = pty.text();
    assert_mentions(&selected(&pty), &["error[variable-lost]"]);
    pty.press("Enter");
    assert_mentions(&selected(&pty), &["> 3 │", "unsetenv"]);
    pty.press("Enter");
    assert_mentions(&pty.text(), &["the story of GMPI_ID"]);
    pty.press("Esc Esc");
    assert_eq!(pty.text(), first);
}

#[test]
fn arrows_and_vi_keys_agree() {
    let after = |keys| {
        let mut pty = view("openpbs.bad");
        pty.press(keys);
        pty.text()
    };
    let arrows = after("Tab Up Up Down Right Down Left");
    assert_eq!(arrows, after("2 kkj l j h"));
    assert_mentions(&arrows, &["mpiexec node1:1755"]);
}

#[test]
fn a_search_moves_as_it_is_typed() {
    let mut pty = view("openpbs.bad");
    pty.press("2");
    let before = pty.text();
    pty.press("/PBSD");
    assert!(!selected(&pty).contains("pbsdsh"));
    pty.press("Esc");
    assert_eq!(pty.text(), before);
    pty.press("/bin/true");
    assert_mentions(&selected(&pty), &["pbsdsh"]);
    pty.press("Enter /[rank Enter n");
    assert_mentions(&selected(&pty), &["[rank 1]"]);
    pty.press("N");
    assert_mentions(&selected(&pty), &["[rank 0]"]);
    pty.press("/nofile Enter");
    assert_mentions(&selected(&pty), &["nofile"]);
    pty.press("/nowhere Enter");
    assert_mentions(&pty.text(), &["nowhere is not in this tab"]);
}

#[test]
fn time_goes_back_and_forth() {
    let mut pty = view("slow-dns-mpich.bad");
    pty.press("6 g [");
    assert_mentions(&pty.text(), &["no earlier event", "after event 1 of"]);
    pty.press("/for Space node1 Enter");
    let asked = selected(&pty);
    pty.press("]]]");
    assert_ne!(selected(&pty), asked);
    pty.press("[[[");
    assert_eq!(selected(&pty), asked);
    pty.press("5");
    assert_mentions(&pty.text(), &["last event: mpirun.mpich", "192.0.2.53"]);
}

#[test]
fn a_process_shows_its_sockets_limits_and_last_words() {
    let mut pty = view_in(&fixture("recordings"), "openpbs.bad", (120, 100));
    pty.press("2 Enter");
    let words = ["MPI start-up failed", "against tcsh", "removed  GMPI_ID", "argv", "nofile", "descriptors"];
    assert_mentions(&pty.text(), &words);
    pty.press("Left k");
    assert_mentions(&pty.text(), &["sockets", "127.0.0.1:15003 (pbs_mom"]);
}

#[test]
fn the_mouse_selects_enters_and_scrolls() {
    let mut pty = view("openpbs.bad");
    mouse(&mut pty, 0, "Variables");
    mouse(&mut pty, 0, "GMPI_SLAVE");
    assert_mentions(&pty.text(), &["the story of GMPI_SLAVE"]);
    mouse(&mut pty, 65, "GMPI_SLAVE");
    assert_mentions(&pty.text(), &[" 4-"]);
    mouse(&mut pty, 0, "Findings");
    mouse(&mut pty, 0, "error[");
    assert_mentions(&selected(&pty), &["> 3 │", "unsetenv"]);
}

#[test]
fn the_copied_command_runs_the_guilty_shell() {
    let command = "trace replay --run --process node1:1757/tcsh openpbs.bad";
    let mut pty = view("openpbs.bad");
    pty.press("c");
    assert_mentions(&pty.text(), &[command]);
    let encoded = Command::new("sh").args(["-c", "printf %s \"$0\" | base64 -w0", command]).run().stdout;
    assert_mentions(&String::from_utf8_lossy(&pty.output), &[&format!("\x1b]52;c;{encoded}")]);
    pty.send("q");
    assert!(pty.wait_for_end().success());
    assert_eq!(pty.text().trim(), command);

    let without_running = command.split(' ').skip(1).filter(|&word| word != "--run");
    let script = Command::new(TRACE).args(without_running).current_dir(fixture("recordings")).run();
    assert_mentions(&script.expect_success().stdout, &["Re-creates", "tcsh", "GMPI_ID=0"]);
}

#[test]
fn folded_ranks_open() {
    let folder = tempfile::tempdir().unwrap();
    save(&folder.path().join("job"), 0, 200, Plant::Nothing);
    let mut pty = view_in(folder.path(), "job", SMALL);
    pty.press("2 jjj");
    let folded = pty.text();
    assert_mentions(&selected(&pty), &["[ranks 0-199]", "[+]"]);
    pty.press("Space j");
    assert_mentions(&selected(&pty), &["[rank 1]"]);
    pty.press("Left");
    assert_eq!(pty.text(), folded);
    pty.press("/rank:170 Enter");
    assert_mentions(&selected(&pty), &["[rank 170]"]);
    assert_mentions(&pty.text(), &["PMI_RANK = 170"]);
}
