//! The words that go in front of a remote command. Whatever becomes of trace there, the command runs.

use bstr::ByteSlice;
use launchers::remote::{Client, Form, Remote};
use recording::{Bytes, Environment, Program};

use super::shell_text::{LastCommand, quoted};
use super::ticket::Ticket;
use super::{FAR_OPTION, GREETING, hosts};
use crate::Rewriter;
use crate::refusal::Policy;

const MARK: &str = "launchtrace-far";
const TEXT_START: &str = "/bin/sh -c ': launchtrace-far;";
const TEXT_END: &str = " launchtrace-far-end;";
const BASH: [&str; 4] = ["/bin/bash", "--norc", "-p", "-c"];
/// After those: the script, the mark, trace and the ticket.
const PROGRAM_WORDS: usize = BASH.len() + 4;
/// What bash changes in the environment that it passes on.
const BASH_VARIABLES: &str = "_ PWD OLDPWD SHLVL IFS PS1 PS2 PS4 OPTIND OPTERR SHELLOPTS BASHOPTS BASH \
    BASH_VERSION BASH_EXECUTION_STRING PPID RANDOM SECONDS LINENO";
/// The kernel takes no longer argument, and the shell gets its text as one.
const LONGEST_TEXT: usize = 126 << 10;

pub fn rewriter(ticket: Ticket) -> Rewriter {
    // The hosts of a cluster are set up alike.
    let needs_consent = Policy::here().ptrace_scope == Some(1) && !nix::unistd::geteuid().is_root();
    Box::new(move |program, environment| {
        let client = client(program, environment)?;
        let remote = client.command.as_ref().ok()?;
        let ticket = Ticket { label: label(&client), ..ticket.clone() };
        let (options, command) = program.argv.split_at(remote.start);
        let command = match remote.form {
            Form::ShellText => match needs_consent.then(|| text_with_exec(&ticket, command)).flatten() {
                Some(text) => vec![text],
                None => [&[text(&ticket)], command].concat(),
            },
            form => [&words(&ticket, form), command].concat(),
        };
        let name = remote.job_name.as_ref().map_or(&[][..], |name| name);
        Some([&options[..1], name, &options[1..], &command].concat())
    })
}

/// The client that this program is, also judged by whether our words can go in front of its command.
pub fn client(program: &Program, environment: &Environment) -> Option<Client> {
    let mut client = launchers::remote::client(program, environment)?;
    let Ok(Remote { start, form, .. }) = client.command else { return Some(client) };
    let command = &program.argv[start..];
    if command.iter().any(|word| word.contains_str(MARK)) {
        return None;
    }
    if form == Form::ShellText && command.iter().map(|word| word.len() + 1).sum::<usize>() > LONGEST_TEXT {
        client.command = Err("its command is too long to add to");
    } else if form != Form::ShellText && command[0].contains(&b'=') {
        client.command = Err("its program has `=` in its name");
    }
    Some(client)
}

pub fn label(client: &Client) -> String {
    format!("{}-{}", client.name, hosts::for_file(client.host.as_deref().unwrap_or_default()))
}

/// A command of its own, in the syntax that sh, csh and fish share. It has a recorder attach to the
/// shell, which then goes on to the user's text as it stands.
fn text(ticket: &Ticket) -> Bytes {
    let script = format!(r#"exec </dev/null >/dev/null 2>&1; "$0" {FAR_OPTION} attach $PPID $1; exit 0"#);
    let start = format!("{TEXT_START} {script}' ");
    let end = format!(" {}{TEXT_END}", ticket.to_word());
    [start.as_bytes(), &quoted(&ticket.settings.program), end.as_bytes()].concat().into()
}

/// Under Yama a process must consent to its recorder, which a shell cannot be made to do. So trace
/// takes the shell's place for its last command, if both can run.
fn text_with_exec(ticket: &Ticket, command: &[Bytes]) -> Option<Bytes> {
    let whole = bstr::join(" ", command);
    let last = LastCommand::of(&whole).filter(|_| whole.len() < LONGEST_TEXT / 2)?;
    let script = format!(
        r#"exec </dev/null >/dev/null 2>&1; test "$("$0" {FAR_OPTION} greet)" = {GREETING} && test -x "$(command -v "$1")""#
    );
    let (start, trace) = (format!("{TEXT_START} {script}' "), quoted(&ticket.settings.program));
    let (run, end) = (format!(" {FAR_OPTION} run {} -- ", ticket.to_word()), format!("; :{TEXT_END} "));
    let check = [start.as_bytes(), &trace, b" ", last.program].concat();
    let exec = [b" && exec ", &trace[..], run.as_bytes(), last.text, end.as_bytes()].concat();
    Some([last.before, &check, &exec, last.text].concat().into())
}

/// A script that becomes trace, or the program if trace does not answer. It is for bash because dash
/// drops exported functions, and `-p` keeps bash from reading any file or acting on any variable.
fn words(ticket: &Ticket, form: Form) -> Vec<Bytes> {
    let (verb, in_folder) = match form {
        Form::SlurmTask => {
            ("task", r#"[[ $1 == */* ]] || type -P -- "$1" >/dev/null || set -- "./$1" "${@:2}";"#)
        }
        _ => ("run", ""),
    };
    let names = || BASH_VARIABLES.split(' ');
    let (pattern, unset) = (names().collect::<Vec<_>>().join("|"), names().collect::<Vec<_>>().join(" -u "));
    let script = format!(
        r#"{{ if [[ $("$1" {FAR_OPTION} greet </dev/null) == {GREETING} ]];
        then set -- "$1" {FAR_OPTION} {verb} "$2" -- "${{@:3}}"; else shift 2; {in_folder} fi;
        while IFS= read -rd '' launchtrace_entry; do
        case ${{launchtrace_entry%%=*}} in {pattern}) set -- "$launchtrace_entry" "$@";; esac;
        done </proc/$$/environ; }} 2>/dev/null; exec /usr/bin/env -u {unset} -- "$@""#
    );
    // Grid Engine keeps a command on one line of a file.
    let script = script.split_whitespace().collect::<Vec<_>>().join(" ");
    let fixed = BASH.into_iter().chain([script.as_str(), MARK]).map(Bytes::from);
    fixed.chain([ticket.settings.program.clone(), ticket.to_word().as_str().into()]).collect()
}

/// Whether this is the small shell that our text starts.
pub fn is_helper(argv: &[Bytes]) -> bool {
    argv.get(2).is_some_and(|script| script.starts_with(format!(": {MARK};").as_bytes()))
}

/// Takes our text out of a recorded string, with the separator that follows it.
pub fn remove_text(string: &mut Bytes) -> bool {
    let Some((before, rest)) = string.split_once_str(TEXT_START) else { return false };
    let Some((_, after)) = rest.split_once_str(TEXT_END) else { return false };
    *string = string.with_content(&[before, after.get(1..).unwrap_or_default()].concat());
    true
}

/// Takes our words off the front of a recorded command.
pub fn remove_words(argv: &mut Vec<Bytes>) -> bool {
    let has_them = argv.len() > PROGRAM_WORDS && *argv[BASH.len() + 1] == *MARK.as_bytes();
    argv.drain(..if has_them { PROGRAM_WORDS } else { 0 });
    has_them
}
