//! Puts a shell or a tool in the place of a plan's program.

use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::Context;
use recording::{Bytes, Shell, file_name};
use replay::plan::Plan;
use tracer::Command;
use tracer::rerun::{Account, callers_environment};

use super::stage::{self, Stage, bytes, path};

/// The caller's own shell, told to read no start-up file, since that would change what it is to show.
pub fn shell(plan: &Plan) -> Plan {
    let own = Bytes::from(callers_environment().get("SHELL").unwrap_or_default());
    plan.running(match Shell::named(&own) {
        Some(Shell::Bash) => vec![own, "--norc".into(), "--noprofile".into()],
        Some(Shell::Tcsh | Shell::Zsh) => vec![own, "-f".into()],
        _ => vec!["/bin/sh".into()],
    })
}

/// The tool is looked for on the caller's PATH.
pub fn under(tool: &str, stage: &mut Stage<'_>) -> anyhow::Result<Plan> {
    let mut words =
        shlex::split(tool).filter(|words| !words.is_empty()).context("--under takes a command")?;
    let program = bytes(&std::path::absolute(Command::find(vec![words.remove(0).into()])?.path())?);
    let is_gdb = file_name(&program).ends_with(b"gdb");
    let words =
        words.iter().filter(|word| !is_gdb || *word != "--args").map(|word| Bytes::from(word.as_str()));
    let words: Vec<Bytes> = [program].into_iter().chain(words).collect();
    if is_gdb {
        return under_gdb(words, stage);
    }
    let mut command = stage.plan.command();
    if !command[0].contains(&b'/') {
        command[0] = [b"./", &command[0][..]].concat().into();
    }
    Ok(stage.plan.running([words, command].concat()))
}

/// Gdb would start the program through `$SHELL`, whose start-up files may be the very fault, and could
/// itself be broken by the recorded environment. So it keeps the caller's, and has us start the program.
fn under_gdb(mut words: Vec<Bytes>, stage: &mut Stage<'_>) -> anyhow::Result<Plan> {
    let file = stage.file(b"plan.json", &serde_json::to_vec(&stage.plan)?)?;
    let us = env::current_exe().context("cannot find this program's own file")?;
    let wrapper = [
        &us.to_string_lossy(),
        "replay",
        "--run",
        "--process=",
        "--exec-wrapper",
        &file.to_string_lossy(),
        "--",
    ];
    let setting = format!("set exec-wrapper {}", shlex::try_join(wrapper)?);
    let program = &stage.plan.program;
    let cwd = stage.plan.state.cwd.clone();
    let binary = program.interpreter.first().unwrap_or(&program.path);
    let binary = cwd.as_ref().map_or(Path::new(""), |cwd| path(cwd)).join(path(binary));
    words.splice(1..1, ["-iex".into(), setting.as_str().into()]);
    words.extend(["--args".into(), bytes(&binary)]);

    let own = callers_environment();
    let is_given = |entry: &&Bytes| stage.account.is_callers() || entry.starts_with(b"TERM=");
    let mut gdb = Plan { environment: own.entries().filter(is_given).cloned().collect(), ..Plan::default() };
    gdb.set("SHELL=/bin/sh".into());
    Ok(gdb.running(words))
}

pub fn become_plan(file: &Path) -> anyhow::Result<ExitCode> {
    let plan: Plan = serde_json::from_slice(&fs::read(file)?)?;
    Ok(ExitCode::from(stage::step(&plan, &Account::of_caller()).exec_afresh() as u8))
}
