//! Readies a plan to run on this machine, and shows the user what that will be.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use recording::{Bytes, Environment, Exit, file_name};
use replay::graph::{Graph, ImageId};
use replay::plan::{Ingredients, Plan, Secrets, blanking};
use replay::words::text;
use tempfile::TempDir;
use tracer::rerun::{self, Account, Blank, Meddling, Step};
use tracer::{Command, Destination, Notice, Output, Scope, Subject, Trigger};

use super::changed;
use crate::message::say;
use crate::secrets::key;

const LARGEST_RECORDING: u64 = 1 << 30;

pub struct Stage<'a> {
    pub graph: &'a Graph,
    pub image: ImageId,
    pub plan: Plan,
    pub account: Account,
    notes: Vec<String>,
    /// The recorded scripts and start-up files, each with the file that stands for it now.
    scripts: Vec<(Bytes, PathBuf)>,
    folder: Option<TempDir>,
}

/// Tells afterwards whether a shell came to read a blanked line.
pub struct Witness(PipeReader);

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes(path: &Path) -> Bytes {
    path.as_os_str().as_bytes().into()
}

/// One user's secrets are not handed to another.
fn secrets_for(account: &Account) -> Environment {
    if account.is_callers() { rerun::callers_environment() } else { Environment::default() }
}

pub fn step(plan: &Plan, account: &Account) -> Step {
    let Plan { program, environment, state } = plan.unmasked(&secrets_for(account)).0;
    Step { program, environment, state, account: account.clone() }
}

impl<'a> Stage<'a> {
    pub fn new(
        graph: &'a Graph,
        image: ImageId,
        plan: Plan,
        notes: Vec<String>,
        account: Account,
    ) -> anyhow::Result<Self> {
        let mut ingredients = Ingredients::of(graph, image);
        let scripts = ingredients.texts.keys().map(|&name| (name.clone(), path(name).to_owned())).collect();
        let mut stage = Self { graph, image, plan, account, notes, scripts, folder: None };
        let original = stage.plan.clone();
        stage.restore_script(&mut ingredients)?;
        stage.notes.extend(changed::since_recording(&original, &ingredients));
        Ok(stage)
    }

    /// A scheduler deletes its copy of a job script when the job ends.
    fn restore_script(&mut self, ingredients: &mut Ingredients<'_>) -> anyhow::Result<()> {
        let Some(script) =
            self.plan.script().filter(|script| script.starts_with(b"/") && !path(script).exists())
        else {
            return Ok(());
        };
        let Some(recorded) = ingredients.texts.remove(&script) else { return Ok(()) };
        ensure!(
            !Secrets::are_in(&recorded.content),
            "{} is gone, and its recorded text holds a masked secret",
            text(&script)
        );
        let copy = self.file(file_name(&script), &recorded.content)?;
        self.notes.push(format!(
            "{} is gone, so {} holds as much of it as the shell read",
            text(&script),
            copy.display()
        ));
        self.plan.replace_script(bytes(&copy));
        self.scripts
            .iter_mut()
            .filter(|(name, _)| *name == script)
            .for_each(|(_, now)| now.clone_from(&copy));
        Ok(())
    }

    /// A folder that lasts as long as this does. The account cannot write to it unless it is the caller's.
    pub fn folder(&mut self) -> anyhow::Result<PathBuf> {
        let folder = match self.folder.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new()
                .prefix("trace-rerun-")
                .tempdir()
                .context("cannot make a temporary folder")?,
        };
        fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
        Ok(self.folder.insert(folder).path().canonicalize()?)
    }

    /// A temporary file that only the account can read.
    pub fn file(&mut self, name: &[u8], content: &[u8]) -> anyhow::Result<PathBuf> {
        let name = self.folder()?.join(path(name));
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&name)?;
        file.write_all(content)?;
        fchown(&file, Some(self.account.uid), None)?;
        Ok(name)
    }

    pub fn has_cwd(&self) -> bool {
        self.plan.state.cwd.as_ref().is_none_or(|cwd| path(cwd).is_dir())
    }

    /// Says all there is to know, and last the command.
    pub fn announce(&self, lead: &str, command: &Plan) {
        self.notes
            .iter()
            .chain(&self.plan.unmasked(&secrets_for(&self.account)).1)
            .for_each(|note| say(note));
        // These run code of their own before any command.
        for name in ["LD_PRELOAD", "LD_AUDIT", "BASH_ENV"] {
            self.plan
                .variable(name.as_bytes())
                .inspect(|it| say(&format!("it has {name}={}", text(it.value))));
        }
        say(&format!("{lead}, as {}: {}", self.account.name, viewer::command_line(command)));
    }

    /// `file` is a path here, or else the end of one that the step read.
    pub fn blank(&self, file: &Path, line: u32) -> anyhow::Result<(Blank, Witness)> {
        let mut recorded = self.scripts.iter().filter(|(name, _)| path(name).ends_with(file));
        let now = match (recorded.next(), recorded.next()) {
            (Some((_, now)), None) if file.is_absolute() || !file.exists() => now,
            _ => file,
        };
        let content = now.canonicalize().ok().and_then(|real| Some((changed::read_script(&real)?, real)));
        let (content, real) =
            content.with_context(|| format!("there is no readable file {} here", now.display()))?;
        let (offset, text) =
            blanking(&content, line).with_context(|| format!("{} has no line {line}", now.display()))?;
        let (reader, writer) = io::pipe()?;
        Ok((Blank { path: bytes(&real), offset, text, witness: Some(writer) }, Witness(reader)))
    }
}

impl Witness {
    /// Call it when the run has ended, and its [`Blank`] is dropped.
    pub fn saw_it(mut self) -> bool {
        self.0.read_exact(&mut [0]).is_ok()
    }
}

/// Runs a step under the tracer. Returns its status, and the recording if that is a file.
pub fn traced(
    step: Step,
    meddling: Meddling,
    destination: Destination,
) -> anyhow::Result<(i32, Option<PathBuf>)> {
    // The faster triggers may miss a read.
    let is_meddling = !meddling.blanks.is_empty() || meddling.helpers.is_some();
    let options = tracer::Options {
        subject: Subject::Command(Command::rerun(step, meddling)),
        output: Output::File { destination, size_limit: LARGEST_RECORDING },
        scope: Scope { job: None, uid: None },
        trigger: if is_meddling { Trigger::Step } else { Trigger::Tracepoint },
        duration: None,
        key: key()?,
        shows_progress: false,
        rewriter: None,
    };
    let mut written = None;
    let outcome = tracer::record(options, &mut |notice| match notice {
        Notice::Note(text) | Notice::Trouble(text) => say(&text),
        Notice::Wrote(file) => written = file.path(),
        _ => {}
    })?;
    Ok((rerun::status(outcome.exit.unwrap_or(Exit::Code(rerun::CANNOT_START))), written))
}
