//! The two-node cluster of `tests/lab/cluster`, lent to one test at a time.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Launch, Run, TRACE, fixture, repository};

/// Starting a lab takes seconds, so the tests of one file pass theirs on.
static IDLE: Mutex<Vec<Cluster>> = Mutex::new(Vec::new());

struct Cluster {
    name: String,
    folder: PathBuf,
    /// Takes the lab down when its standard input closes, as it does however the tests end.
    keeper: Child,
    is_private: bool,
}

/// Runs sshd, Slurm and Grid Engine. Leave it as you found it: the next test gets it.
pub struct Lab(Option<Cluster>);

impl Lab {
    pub fn take() -> Self {
        let idle = IDLE.lock().unwrap().pop();
        Self(Some(idle.unwrap_or_else(|| Cluster::start(&[]))))
    }

    /// One with only sshd, which starts faster. No other test gets it, so it may be left in any state.
    pub fn private() -> Self {
        Self(Some(Cluster::start(&["ssh"])))
    }

    /// A path that is the same on both nodes and outside. `bin` is first on every `PATH`, and
    /// holds `trace`; the homes are `home/root`, `home/alice` (bash) and `home/carol` (tcsh).
    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.cluster().folder.join(name)
    }

    /// A command that runs on `node1` or `node2`, in the user's home and a clean environment.
    /// Its pid is that of a helper outside, which passes no signal on: use [`Self::signal`].
    pub fn on(&self, node: &str, user: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.script("tests/lab/cluster");
        command.args(["run", node, "-u", user]).arg(program);
        command
    }

    /// Signals a process by its pid inside the node.
    pub fn signal(&self, node: &str, pid: &str, signal: &str) {
        self.on(node, "root", "kill").args(["-s", signal, pid]).run().expect_success();
    }

    /// The pid of a daemon as its node sees it.
    pub fn pid(&self, node: &str, daemon: &str) -> String {
        self.ask(&["pid", node, daemon])
    }

    /// The pid of a daemon as the test sees it.
    pub fn outside_pid(&self, node: &str, daemon: &str) -> String {
        self.ask(&["pid", "-o", node, daemon])
    }

    /// Runs `fixtures/scenarios/NAME`, `good` or `bad`.
    pub fn scenario(&self, name: &str, mode: &str) -> Run {
        self.script(fixture("scenarios").join(name)).arg(mode).run()
    }

    /// Runs a scenario under `tests/lab/record`. `tracer` is `strace`, or `trace` and its options.
    pub fn record(&self, name: &str, mode: &str, folder: &Path, tracer: &[&str]) -> Run {
        self.script("tests/lab/record").args([name, mode]).arg(folder).args(tracer).run()
    }

    /// One of the repository's scripts, aimed at this lab. Its standard input stays empty and open.
    pub fn script(&self, path: impl AsRef<Path>) -> Command {
        let mut command = script(path, &self.cluster().name, &self.cluster().folder);
        command.stdin(super::process::endless_input());
        command
    }

    fn ask(&self, arguments: &[&str]) -> String {
        self.script("tests/lab/cluster").args(arguments).run().expect_success().stdout.trim().to_owned()
    }

    fn cluster(&self) -> &Cluster {
        self.0.as_ref().unwrap()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let mut cluster = self.0.take().unwrap();
        if cluster.is_private || std::thread::panicking() {
            // A failed test may have left anything behind. Waiting closes the keeper's input.
            let _ = cluster.keeper.wait();
        } else {
            IDLE.lock().unwrap().push(cluster);
        }
    }
}

impl Cluster {
    /// With no services named, it runs all.
    fn start(services: &[&str]) -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let name = format!("trace-lab-{}-{}", std::process::id(), STARTED.fetch_add(1, Ordering::Relaxed));
        let folder = Path::new("/var/tmp").join(&name);
        let mut command = script("tests/lab/cluster", &name, &folder);
        let mut keeper =
            command.arg("hold").args(services).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(keeper.stdout.take().unwrap()).lines().map_while(Result::ok).next();
        let cluster = Self { name, folder, keeper, is_private: !services.is_empty() };
        assert_eq!(said.as_deref(), Some("ready"), "the lab did not start");
        Command::new("install").arg(TRACE).arg(cluster.folder.join("bin")).run().expect_success();
        cluster
    }
}

fn script(path: impl AsRef<Path>, name: &str, folder: &Path) -> Command {
    let mut command = Command::new(repository(path));
    command.env("LAB_NAME", name).env("LAB_DIR", folder).stdin(Stdio::null());
    command
}
