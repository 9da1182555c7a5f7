//! Starts the user's command as a shell would have, once the recorder has hold of it.

use std::ffi::{CString, OsStr, OsString};
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{AccessFlags, access, execvp};
use recording::Pid;

use crate::rerun::{Meddling, Step};
use crate::sys::process;

const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// What the C library searches when PATH is not set.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

pub struct Command {
    path: PathBuf,
    argv: Vec<OsString>,
    rerun: Option<Box<(Step, Meddling)>>,
}

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("{0:?}: command not found; {advice}", advice = how_to_name(.0))]
    NotFound(OsString),
    #[error("{0:?} is not an executable file; check it with `ls -l`, and `chmod +x` it if it is a program")]
    NotExecutable(PathBuf),
}

fn how_to_name(name: &OsStr) -> &'static str {
    match name.as_bytes() {
        bytes if !bytes.contains(&b'/') && Path::new(name).is_file() => {
            "it is in this folder: put ./ before it"
        }
        b"module" | b"ml" | b"source" | b"." | b"cd" => "only a shell knows it: use `bash -lc '...'`",
        bytes if bytes.contains(&b' ') => "leave out the quotes, or give that text to `bash -c`",
        bytes if bytes.contains(&b'=') => "put `env` before it",
        _ => "check its spelling and PATH, or give its full path",
    }
}

impl CommandError {
    /// As a shell would give it.
    pub fn exit_code(&self) -> u8 {
        if matches!(self, Self::NotFound(_)) { NOT_FOUND } else { NOT_EXECUTABLE }
    }
}

/// The signal state that we were given, and had to change.
pub struct Inherited {
    pub blocked: SigSet,
    pub ignores_children: bool,
}

/// A forked command that waits. Dropping this makes it exit without running.
pub struct Gate {
    pub pid: Pid,
    pipe: PipeWriter,
}

impl Command {
    /// Looks the program up in PATH.
    pub fn find(argv: Vec<OsString>) -> Result<Self, CommandError> {
        let name = argv.first().cloned().unwrap_or_default();
        let folders = std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into());
        let candidates: Vec<PathBuf> = match name.as_bytes() {
            [] => Vec::new(),
            path if path.contains(&b'/') => vec![PathBuf::from(&name)],
            _ => {
                let folder_or_here =
                    |folder: PathBuf| if folder.as_os_str().is_empty() { ".".into() } else { folder };
                let files = std::env::split_paths(&folders).map(|folder| folder_or_here(folder).join(&name));
                files.filter(|file| file.is_file()).collect()
            }
        };
        match candidates.iter().find(|file| file.is_file() && access(*file, AccessFlags::X_OK).is_ok()) {
            Some(path) => Ok(Self { path: path.clone(), argv, rerun: None }),
            None => Err(candidates
                .into_iter()
                .find(|file| file.try_exists().unwrap_or(true))
                .map_or(CommandError::NotFound(name), CommandError::NotExecutable)),
        }
    }

    /// A recorded program, started again.
    pub fn rerun(step: Step, meddling: Meddling) -> Self {
        let path = OsStr::from_bytes(&step.program.path).into();
        Self { path, argv: Vec::new(), rerun: Some(Box::new((step, meddling))) }
    }

    pub(super) fn take_meddling(&mut self) -> Meddling {
        self.rerun.take().map(|rerun| rerun.1).unwrap_or_default()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn fork(&self, inherited: &Inherited) -> io::Result<Gate> {
        let (mut gate, pipe) = io::pipe()?;
        let mut pipe = Some(pipe);
        let pid = process::fork(|| {
            pipe.take();
            let mut message = [0; size_of::<Pid>()];
            while gate.read_exact(&mut message).is_ok() {
                match Pid::from_ne_bytes(message) {
                    0 => return self.exec(inherited).into(),
                    recorder => {
                        process::allow_tracer(recorder);
                        // Tells the recorder that it may attach now.
                        process::send_signal(recorder, libc::SIGUSR1);
                    }
                }
            }
            125
        })?;
        Ok(Gate { pid, pipe: pipe.ok_or(io::ErrorKind::BrokenPipe)? })
    }

    fn exec(&self, inherited: &Inherited) -> u8 {
        let c_string = |string: &OsStr| CString::new(string.as_bytes()).unwrap_or_default();
        let (path, argv) =
            (c_string(self.path.as_os_str()), Vec::from_iter(self.argv.iter().map(|word| c_string(word))));
        // A shell sets `_` to the program that it runs, which was us.
        let file_name = |path: Option<OsString>| Some(Path::new(&path?).file_name()?.to_owned());
        if file_name(std::env::var_os("_"))
            .is_some_and(|name| Some(name) == file_name(std::env::args_os().next()))
        {
            process::set_variable(c"_", &path);
        }
        process::restore_inheritance();
        process::set_ignored(Signal::SIGCHLD, inherited.ignores_children);
        let _ = inherited.blocked.thread_set_mask();
        if let Some((step, meddling)) = self.rerun.as_deref() {
            let _ = meddling.helpers.is_some().then(nix::unistd::setsid);
            return step.exec() as u8;
        }
        let Err(error) = execvp(&path, &argv);
        let why =
            if error == Errno::ENOENT { "its interpreter or loader does not exist" } else { error.desc() };
        let _ = io::stderr().write_all(format!("trace: cannot run {:?}: {why}\n", self.path).as_bytes());
        if error == Errno::ENOENT { NOT_FOUND } else { NOT_EXECUTABLE }
    }
}

impl Gate {
    pub fn introduce(&mut self, recorder: Pid) -> io::Result<()> {
        self.pipe.write_all(&recorder.to_ne_bytes())
    }

    pub fn open(mut self) {
        let _ = self.pipe.write_all(&Pid::to_ne_bytes(0));
    }
}
