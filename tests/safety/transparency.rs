//! A command cannot tell `trace` from its usual parent.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::scratch_with;
use crate::support::tracing::{WAYS, start_quirk};
use crate::support::{Launch, Scratch, User};

#[test]
fn a_command_inherits_the_same_as_untraced() {
    let scratch = scratch_with("inheritance");
    let settings = [
        "",
        "umask 027; ulimit -Sn 200; exec 7</dev/null 0<&- 2>&-; taskset -pc 0 $$ >/dev/null; export ODD=$'\\xff\\n';",
        "trap '' HUP PIPE INT; set -- env --block-signal=URG,USR1,RTMIN --ignore-signal=CHLD \"$@\";",
    ];
    for (way, setting) in WAYS.into_iter().flat_map(|way| settings.map(|setting| (way, setting))) {
        let script = format!("{setting} \"$@\" ./inheritance word; exit");
        let run = |prefix: &[&str]| {
            way.command(&scratch, "bash").args(["-c", &script, "bash"]).args(prefix).run().expect_success()
        };
        assert_eq!(run(&["trace", "-qo", "/dev/null", "--"]).stdout, run(&[]).stdout);
    }
}

#[test]
fn a_command_has_the_terminal() {
    let scratch = scratch_with("inheritance");
    let on_terminal = |command| {
        scratch.command(User::Ordinary, "script").args(["-qec", command, "/dev/null"]).run().expect_success()
    };
    let untraced = on_terminal("./inheritance word").stdout;
    assert!(untraced.contains("foreground 1"), "{untraced}");
    assert_eq!(on_terminal("trace -q -- ./inheritance word").stdout, untraced);
}

#[test]
fn ctrl_z_suspends_the_command_and_fg_resumes_it() {
    use std::io::Write;
    let scratch = scratch_with("counts_signals");
    // Tests that run in the background of a script inherit an ignored SIGINT.
    let mut terminal = scratch.command(User::Ordinary, "env");
    let mut terminal = terminal
        .args(["--default-signal=INT", "script", "-qefc", "bash --norc -i", "/dev/null"])
        .stdin(Stdio::piped())
        .start();
    let mut keys = terminal.stdin();
    for (typed, shown) in [
        ("trace -q -- ./counts_signals\n", "ready"),
        ("\x1a", "Stopped"),
        ("kill -USR1 %1; fg; echo status-$?\n", "received 1"),
        ("\x03", "status-130"),
    ] {
        keys.write_all(typed.as_bytes()).unwrap();
        terminal.wait_for(shown);
    }
}

#[test]
fn a_signal_reaches_the_command_once_however_it_is_sent() {
    let scratch = scratch_with("counts_signals");
    let (mut trace, _) =
        start_quirk(WAYS[1].trace(&scratch).args(["--", "./counts_signals"]).process_group(0));
    trace.signal(Signal::SIGUSR1);
    trace.wait_for("received 1");
    killpg(Pid::from_raw(trace.pid()), Signal::SIGUSR1).unwrap();
    trace.wait_for("received 2");
    // As a scheduler suspends and resumes a job.
    for signal in [Signal::SIGSTOP, Signal::SIGCONT] {
        killpg(Pid::from_raw(trace.pid()), signal).unwrap();
    }
    trace.signal(Signal::SIGTERM);
    trace.wait().expect_code(2);
}

#[test]
fn the_exit_status_is_the_commands() {
    let scratch = Scratch::new();
    scratch.write("plain", "");
    scratch.script("no-interpreter", "#!/no/such/shell\n");
    scratch.script("no-first-line", "exit 5\n");
    let cases: [(&[&str], i32); 5] = [
        (&["sh", "-c", "kill -SEGV $$"], 139),
        (&["./plain"], 126),
        (&["./no-interpreter"], 127),
        (&["./no-first-line"], 5),
        (&["no-such-command"], 127),
    ];
    for (command, code) in cases {
        WAYS[1].trace(&scratch).arg("--").args(command).run().expect_code(code);
    }
}
