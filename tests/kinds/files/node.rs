//! What a node may lack: space, an instruction, a permission, memory.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::case::{Case, assert_first};
use crate::support::{Launch, Run, User, assert_healthy, wait_until};

impl Case {
    /// Records a launch after root has prepared a mount namespace for it.
    fn after(&self, preparation: &str, user: User, script: &str) -> (Run, Value) {
        let traced = self.traced(user, script);
        let mut command = self.command(User::Root, "unshare");
        command.args(["--mount", "sh", "-ec", &format!("{preparation}; exec \"$@\""), "sh"]);
        command.arg(traced.get_program()).args(traced.get_args());
        command.envs(traced.get_envs().filter_map(|(name, value)| Some((name, value?))));
        (command.run(), self.explanation())
    }

    #[track_caller]
    fn fails_after(&self, preparation: &str, script: &str, kind: &str, words: &[&str]) {
        for user in [User::Ordinary, User::Root] {
            assert_first(self, &self.after(preparation, user, script).1, kind, words);
        }
    }

    #[track_caller]
    fn passes_after(&self, preparation: &str, script: &str) {
        let (run, explanation) = self.after(preparation, User::Ordinary, script);
        run.expect_success();
        assert_healthy(&explanation);
    }
}

fn with_mishap() -> Case {
    let case = Case::new();
    case.compile("programs/mishap.c", &[]);
    case.shell("mkdir disk");
    case
}

#[test]
fn too_little_shared_memory() {
    let (case, script) = (Case::new().with_mpich(), "mpiexec.mpich -n 2 ./hm");
    case.fails_after(
        "mount -t tmpfs -o size=64k tmpfs /dev/shm",
        script,
        "no-space",
        &["/dev/shm", "64 KiB"],
    );
    case.passes_after("mount -t tmpfs -o size=1G tmpfs /dev/shm", script);
}

#[test]
fn a_full_file_system() {
    let (case, small) = (with_mishap(), "mount -t tmpfs -o size=64k tmpfs disk");
    case.fails_after(small, "./mishap map disk/file", "no-space", &["SIGBUS", "/disk", "tmpfs"]);
    case.fails_after(small, "cp /bin/bash disk/", "no-space", &["/disk", "64 KiB"]);
    case.passes_after("mount -t tmpfs tmpfs disk", "./mishap map disk/file");
}

#[test]
fn a_container_without_ssh() {
    let (case, hide) = (Case::new(), "mount --bind /etc/passwd /usr/bin/ssh");
    let explanation = case.after(hide, User::Ordinary, "mpirun.openmpi -n 1 true").1;
    assert_first(&case, &explanation, "command-not-found", &["`ssh`", "--mca plm isolated"]);
    case.passes_after(hide, "mpirun.openmpi --mca plm isolated -n 1 true");
}

#[test]
fn a_noexec_mount() {
    let (case, script) = (with_mishap(), "mpiexec.mpich -n 2 disk/mishap");
    let mount =
        |option| format!("mount -t tmpfs -o {option} tmpfs disk; cp mishap /lib/*-gnu/libc.so.6 disk/");
    case.fails_after(&mount("noexec"), script, "noexec-mount", &["/disk is mounted noexec", "tmpfs"]);
    case.fails_after(&mount("noexec"), "LD_LIBRARY_PATH=$PWD/disk /bin/ls", "noexec-mount", &["libc.so.6"]);
    case.passes_after(&mount("exec"), script);
}

#[test]
fn an_instruction_that_the_processor_lacks() {
    let (case, script) = (Case::new(), "mpiexec.mpich -n 2 ./mishap");
    case.compile("programs/mishap.c", &["-DFOR_OTHER_PROCESSOR"]);
    case.fails(script, "illegal-instruction", &["SIGILL", "/mishap", "AVX-512"]);
    case.compile("programs/mishap.c", &[]);
    case.passes(script);
    case.fails("./mishap trap", "launch-failed", &["SIGILL"]);
}

#[test]
fn refused_copies_between_ranks() {
    let case = with_mishap();
    case.compile_with("mpicc.openmpi", "programs/mpi_exchange.c", &[]);
    let script = |mechanism| {
        let options =
            format!("--mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism {mechanism}");
        format!("mpirun.openmpi --oversubscribe {options} -n 2 ./mishap contain ./mpi_exchange")
    };
    case.fails_as(User::Root, &script("cma"), "memory-copy-denied", &["process_vm_readv", "mechanism none"]);
    case.passes(&script("none"));
}

/// A control group for memory: below our own in version 1, and at the top in version 2, where a
/// group with processes can have no children with limits.
struct MemoryGroup {
    folder: PathBuf,
    limits: [&'static str; 2],
}

impl MemoryGroup {
    fn new() -> Self {
        let (groups, name) =
            (fs::read_to_string("/proc/self/cgroup").unwrap(), format!("trace-test-{}", std::process::id()));
        let (folder, limits) = match groups.lines().find_map(|line| line.split_once(":memory:")) {
            Some((_, own)) => {
                (format!("/sys/fs/cgroup/memory{own}/{name}"), ["memory.limit_in_bytes", "memory.swappiness"])
            }
            None => (format!("/sys/fs/cgroup/{name}"), ["memory.max", "memory.swap.max"]),
        };
        fs::create_dir(&folder).unwrap();
        Self { folder: folder.into(), limits }
    }

    /// Returns the command with which a job enters it, and leaves `trace` outside.
    fn limit(&self, mebibytes: u64) -> String {
        fs::write(self.folder.join(self.limits[0]), (mebibytes << 20).to_string()).unwrap();
        let _ = fs::write(self.folder.join(self.limits[1]), "0");
        format!("echo $$ >{}/cgroup.procs", self.folder.display())
    }
}

impl Drop for MemoryGroup {
    fn drop(&mut self) {
        wait_until("the group is empty", || fs::remove_dir(&self.folder).is_ok());
    }
}

#[test]
fn a_control_group_out_of_memory() {
    let (case, group) = (with_mishap(), MemoryGroup::new());
    let script =
        |mebibytes| format!("{}\nmpiexec.mpich ./mishap allocate 100 : ./mishap", group.limit(mebibytes));
    case.fails_as(User::Root, &script(48), "out-of-memory", &["rank 0", "48 MiB", "trace-test-"]);
    case.passes_as(User::Root, &script(256));
    case.fails_as(User::Root, &format!("{}\nkill -KILL $$", group.limit(256)), "launch-failed", &["SIGKILL"]);
}
