//! A folder for one test, and commands that run in it under a clean environment.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::stat::{Mode, umask};
use serde_json::Value;
use tempfile::TempDir;

use super::{Launch, Run, TRACE, fixture};

/// The uid and gid of [`User::Ordinary`]: `nobody`, whom every machine has.
pub const ORDINARY_ID: u32 = 65534;

const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    Root,
    Ordinary,
}

/// It is the home and the working directory of its commands, and the ordinary user owns it.
pub struct Scratch {
    top: TempDir,
    home: PathBuf,
}

impl Scratch {
    pub fn new() -> Self {
        assert!(nix::unistd::geteuid().is_root(), "this test needs root: use tests/run");
        umask(Mode::from_bits_truncate(0o022));
        // Not TMPDIR, which may be private, nor /tmp, which may forbid programs.
        let top = tempfile::Builder::new().prefix("trace-test-").tempdir_in("/var/tmp").unwrap();
        fs::set_permissions(&top, Permissions::from_mode(0o755)).unwrap();
        let scratch = Self { home: top.path().join("home"), top };
        for folder in [&scratch.home, &scratch.state(User::Ordinary)] {
            fs::create_dir(folder).unwrap();
            chown(folder, Some(ORDINARY_ID), Some(ORDINARY_ID)).unwrap();
        }
        install(Path::new(TRACE), &scratch.trace_path());
        scratch
    }

    pub fn path(&self) -> &Path {
        &self.home
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.join(name)
    }

    /// A copy of the binary that every user can run. It is also first on `PATH`.
    pub fn trace_path(&self) -> PathBuf {
        self.top.path().join("bin/trace")
    }

    /// Makes the folders on the way too.
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Writes an executable file.
    pub fn script(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let draft = tempfile::NamedTempFile::new().unwrap();
        fs::write(&draft, content).unwrap();
        let path = self.join(name);
        install(draft.path(), &path);
        path
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.join(name)).unwrap()
    }

    /// Builds `fixtures/SOURCE` into this folder, under its name without `.c`.
    #[track_caller]
    pub fn compile(&self, source: &str, flags: &[&str]) -> PathBuf {
        self.compile_with("gcc", source, flags)
    }

    #[track_caller]
    pub fn compile_with(&self, compiler: &str, source: &str, flags: &[&str]) -> PathBuf {
        let program = self.join(Path::new(source).file_stem().unwrap());
        let mut command = self.command(User::Root, compiler);
        command
            .args(["-pthread", "-o"])
            .arg(&program)
            .arg(fixture(source))
            .args(flags)
            .run()
            .expect_success();
        program
    }

    /// `TRACE_WITHOUT` is the only variable that is handed on from the test's own environment.
    pub fn command(&self, user: User, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.clean(user, program);
        if user == User::Ordinary {
            command.uid(ORDINARY_ID).gid(ORDINARY_ID);
        }
        command
    }

    /// The same on a host of its own, `localhost`, with only a loopback network. Use it for MPI.
    /// Its standard input stays empty and open.
    pub fn isolated(&self, user: User, program: impl AsRef<OsStr>) -> Command {
        let id = if user == User::Ordinary { ORDINARY_ID } else { 0 };
        let enter = format!(
            r#"ip link set lo up && hostname localhost && exec setpriv --reuid {id} --regid {id} --clear-groups "$@""#
        );
        let mut command = self.clean(user, "unshare");
        command
            .args(["--net", "--uts", "--ipc", "sh", "-c", &enter, "sh"])
            .arg(program)
            .stdin(super::process::endless_input());
        command
    }

    pub fn trace(&self, user: User) -> Command {
        self.command(user, self.trace_path())
    }

    /// Runs a reading command, such as `["explain", "job.trace"]`.
    #[track_caller]
    pub fn ask(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        self.trace(User::Root).args(arguments).run()
    }

    /// The same with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Value {
        self.trace(User::Root).args(arguments).arg("--json").run().json()
    }

    fn clean(&self, user: User, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.home)
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", format!("{}/bin:{SYSTEM_PATH}", self.top.path().display()))
            .env("HOME", &self.home)
            .env("XDG_STATE_HOME", self.state(user))
            .envs(std::env::var_os("TRACE_WITHOUT").map(|value| ("TRACE_WITHOUT", value)));
        command
    }

    fn state(&self, user: User) -> PathBuf {
        self.top.path().join(format!("state-{user:?}"))
    }
}

/// Another process writes the copy. Were it open here while another test forks, running it could
/// fail with "text file busy".
fn install(from: &Path, to: &Path) {
    Command::new("install").arg("-D").arg(from).arg(to).run().expect_success();
}
