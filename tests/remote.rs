//! `trace --remote`, and `trace` as a wrapper on other hosts, for an ordinary user in the lab.

mod support;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use support::{Lab, Launch, Run, TRACE, Tree, assert_healthy, assert_mentions, unpacked, wait_until};

/// Its input never ends: passing that on to ranks that have ended would kill it with SIGPIPE.
const HYDRA: &str = "mpiexec.mpich -hosts node1,node2 -n 2 /bin/echo 0<> <(:)";
/// Prints all that a process inherits, but for what differs between any two runs.
const PROBE: &str = r#"#!/usr/bin/perl
sub slurp { open my $file, "<", "/proc/$_[0]" or die; local $/; <$file> }
print "$_\n" for grep !/^(SSH_C|QRSH_|SLURM_(JOB_?ID|TASK_PID|.*PORT))|[.]all[.]q|active_jobs|^JOB_ID/,
    sort split /\0/, slurp "self/environ";
print grep /^(SigBlk|SigIgn|Umask)/, split /^/, slurp "self/status";
print join("|", split(/\0/, slurp "self/cmdline"), map(s{.*/}{}r, </proc/self/fd/*>)), "\n";
print "parent ", slurp(getppid . "/comm"), "input ", <STDIN>;
print STDERR "complaint\n";
exit 7;
"#;

/// A folder in a user's home. With a home elsewhere, the two nodes have no folder in common.
struct Work<'a> {
    lab: &'a Lab,
    user: &'static str,
    folder: PathBuf,
}

impl<'a> Work<'a> {
    fn new(lab: &'a Lab, user: &'static str) -> Self {
        let folder = lab.join("home").join(user).join(format!("work{}", fastrand::u32(..)));
        lab.on("node1", user, "mkdir").arg(&folder).run().expect_success();
        Self { lab, user, folder }
    }

    fn command(&self, script: &str) -> Command {
        let mut command = self.lab.on("node1", self.user, "bash");
        command.args(["-c", &format!("cd {} && {script}", self.folder.display())]);
        command
    }

    fn run(&self, script: &str) -> Run {
        self.command(script).run()
    }

    fn script(&self, name: &str, text: &str) {
        let mut command = self.command(&format!(r#"printf %s "$0" >{name} && chmod +x {name}"#));
        command.arg(text).run().expect_success();
    }

    /// Records into a folder that only node1 sees, and then moves that to `out`.
    fn unshared(&self, command: &str) -> String {
        let trace = format!("HOME=$here $LAB_DIR/bin/trace -q --remote -o $here/out -- {command}");
        format!("here=$(mktemp -d /tmp/XXXXXX); {trace}; code=$?; mv $here/out .; rm -r $here; exit $code")
    }

    fn ask(&self, question: &str) -> serde_json::Value {
        Command::new(TRACE).args([question, "--json"]).arg(self.folder.join("out")).run().json()
    }

    fn blind_spots(&self) -> String {
        self.ask("explain")["blind_spots"].to_string()
    }

    fn recordings(&self) -> Vec<String> {
        fs::read_dir(self.folder.join("out")).unwrap().map(|entry| unpacked(entry.unwrap().path())).collect()
    }

    /// Each rank's path leads back to the first program, and one is on node2.
    #[track_caller]
    fn assert_ranks_lead_to(&self, first: &str, count: usize) {
        let tree = Tree::new(self.ask("tree"));
        assert_eq!(tree.ranks().len(), count, "{tree:#?}");
        assert!(tree.ranks().iter().any(|rank| rank.host.as_deref() == Some("node2")), "{tree:#?}");
        for rank in tree.ranks() {
            assert_eq!(tree.programs_to(rank)[0], first, "{tree:#?}");
        }
        let explanation = self.ask("explain");
        assert_healthy(&explanation);
        assert!(!self.blind_spots().contains("was not recorded"), "{explanation:#}");
        self.assert_nothing_of_ours();
    }

    #[track_caller]
    fn assert_nothing_of_ours(&self) {
        for text in self.recordings() {
            assert!(!text.contains("launchtrace-far") && !text.contains("--far"), "{text}");
        }
        for node in ["node1", "node2"] {
            let mut find = self.lab.on(node, "root", "find");
            let found = find.arg("/tmp").arg(self.lab.join("home")).args(["-name", ".trace-spool*"]).run();
            assert_eq!(found.stdout, "", "on {node}");
        }
    }

    /// Tells how both ended.
    #[track_caller]
    fn assert_unchanged(&self, options: &str, command: &str) -> i32 {
        let setting = "f() { :; }; export -f f; export PS1=x A='b  c'; rm -rf out; echo data |";
        let plain = self.run(&format!("{setting} {command}"));
        let traced = self.run(&format!("{setting} trace -q --remote -o out {options} -- {command}"));
        let sorted = |text: &str| text.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
        assert_eq!((traced.code, &traced.stdout), (plain.code, &plain.stdout), "{traced}");
        // srun's own complaint and its task's come in either order.
        assert_eq!(sorted(&traced.stderr), sorted(&plain.stderr), "{traced}");
        plain.code
    }
}

#[test]
fn ranks_lead_back_over_ssh_and_their_masks_compare() {
    let lab = Lab::take();
    let open_mpi = "mpirun.openmpi -x MY_TOKEN -H node1,node2 -np 2 /bin/echo";
    for (user, command, first) in [("alice", HYDRA, "mpiexec.mpich"), ("carol", open_mpi, "mpirun.openmpi")] {
        let work = Work::new(&lab, user);
        let secret = "MY_TOKEN=hunter2hunter2 XDG_STATE_HOME=$PWD/state";
        work.run(&format!("{secret} trace --remote -o out -- {command}")).expect_success();
        work.assert_ranks_lead_to(first, 2);
        let key = fs::read_to_string(work.folder.join("state/launchtrace/key")).unwrap();
        let key_id = recording::Key::from_hex(&key).unwrap().id();
        for text in work.recordings() {
            assert!(text.lines().next().unwrap().contains(&key_id), "{text}");
            assert!(!text.contains(key.trim()) && !text.contains("hunter2"), "{text}");
        }
    }
}

#[test]
fn recordings_are_fetched_where_no_folder_is_shared() {
    let lab = Lab::take();
    let work = Work::new(&lab, "carol");
    work.run(&work.unshared(HYDRA)).expect_success();
    work.assert_ranks_lead_to("mpiexec.mpich", 2);
}

#[test]
fn a_step_is_fetched_inside_its_job_and_after_it_even_without_ssh() {
    let lab = Lab::take();
    for (before, srun) in [("salloc -Q -N2", "srun"), ("", "srun -N2"), ("", "srun -w node2")] {
        let work = Work::new(&lab, "alice");
        work.script("ssh", "#!/bin/sh\nexit 255\n");
        work.script("job", &format!("#!/bin/bash\n{}", work.unshared(&format!("{srun} echo"))));
        work.run(&format!("PATH=$PWD:$PATH {before} ./job")).expect_success();
        work.assert_ranks_lead_to("srun", if srun.contains("node2") { 1 } else { 2 });
    }
}

#[test]
fn ranks_lead_back_over_qrsh() {
    let lab = Lab::take();
    let work = Work::new(&lab, "carol");
    work.script("job", &work.unshared("mpiexec.mpich /bin/echo 0<> <(:)"));
    work.run("qsub -sync y -V -S /bin/bash -cwd -pe mpi 5 job").expect_success();
    work.assert_ranks_lead_to("mpiexec.mpich", 5);
}

#[test]
fn mpi_runs_under_srun() {
    let lab = Lab::take();
    lab.scenario("srun-without-pmi2", "good").expect_success();
    let work = Work::new(&lab, "alice");
    let run = work.run("trace --remote -o out -- srun -N2 -n4 --mpi=pmi2 hello.mpich").expect_success();
    assert_mentions(&run.stdout, &["rank 3 of 4"]);
    work.assert_ranks_lead_to("srun", 4);
}

#[test]
fn a_further_hop_is_followed() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    work.run(&work.unshared("ssh node2 ssh node1 /bin/echo")).expect_success();
    let tree = Tree::new(work.ask("tree"));
    let echo = tree.processes.iter().find(|it| it.programs().any(|name| name == "echo")).unwrap();
    assert_eq!(tree.programs_to(echo), ["ssh", "bash", "ssh", "bash", "echo"]);
    work.assert_nothing_of_ours();
}

#[test]
fn the_command_is_unchanged_with_trace_there_and_without() {
    let lab = Lab::take();
    let ssh = r#"ssh -x node2 -l $USER $PWD/probe '"a  b"' "'\$c'" '$HOME' ''"#;
    let srun = "srun -w node2 probe 'a  b' '' -- '$c'";
    for (user, command) in [("alice", ssh), ("carol", ssh), ("alice", srun)] {
        let work = Work::new(&lab, user);
        work.script("probe", PROBE);
        assert_eq!(work.assert_unchanged("", command), 7);
        assert_eq!(work.recordings().len(), 2);
        if command == srun {
            work.assert_unchanged("--remote-trace /bin/true", &srun.replace("probe", "$PWD/probe"));
        } else {
            work.assert_unchanged("--remote-trace \"/not/it's here!\"", command);
        }
        assert_mentions(&work.blind_spots(), &["was not recorded"]);
        work.assert_nothing_of_ours();
    }
}

#[test]
fn a_death_by_signal_is_passed_on() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    assert_eq!(work.assert_unchanged("", "ssh node2 'kill -USR1 $$'"), 255);
    assert_eq!(work.assert_unchanged("", "srun -w node2 sh -c 'kill -USR1 $$'"), 138);
}

#[test]
fn start_up_files_run_once_and_their_functions_work() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    let setting = r#"trap 'rm ~/.bashrc' EXIT; echo "echo >>$PWD/logins; own() { echo mine; }" >~/.bashrc"#;
    let run = work.run(&format!("{setting}; trace -q --remote -o out -- ssh node2 own")).expect_success();
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("mine\n", ""));
    assert_eq!(fs::read_to_string(work.folder.join("logins")).unwrap(), "\n");
}

#[test]
fn a_host_that_refuses_tracing_is_a_gap() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    let mut other_tracer = lab.on("node2", "root", "sh");
    let script = "echo $$ >/run/strace.pid; exec strace -f -e trace=none -o /dev/null -p $0";
    let other_tracer = other_tracer.args(["-c", script, &lab.pid("node2", "sshd")]).attach();
    work.run(&format!("trace --remote -o out -- {HYDRA}")).expect_success();
    lab.on("node2", "root", "sh").args(["-c", "kill $(cat /run/strace.pid)"]).run().expect_success();
    other_tracer.wait();
    assert_mentions(&work.blind_spots(), &["on node2 was not recorded", "strace"]);
    work.assert_nothing_of_ours();
}

#[test]
fn a_file_transfer_is_left_alone() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    work.run("trace --remote -o out -- scp -O node2:/etc/hostname name && grep node2 name").expect_success();
    assert_mentions(&work.blind_spots(), &["ssh to node2 was not followed", "transfers files"]);
}

#[test]
fn what_outlives_the_command_is_let_go() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    let run =
        work.run("trace --remote -o out -- ssh node2 'sleep 600 &>/dev/null & echo $!'").expect_success();
    let status = format!("/proc/{}/status", run.stdout.trim());
    wait_until("it is let go", || {
        lab.on("node2", "root", "cat").arg(&status).run().stdout.contains("TracerPid:\t0")
    });
    lab.signal("node2", run.stdout.trim(), "KILL");
    assert!(work.recordings().iter().any(|text| text.contains(r#"["sleep","600"]"#)));
    work.assert_nothing_of_ours();
}

#[test]
fn another_launch_in_the_folder_stops_the_command_from_running() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    work.run("trace --remote -o out -- true").expect_success();
    let run = work.run("trace --remote -o out -- echo ran").expect_code(125);
    assert_eq!(run.stdout, "");
    work.run("trace --remote --force -o out -- true").expect_success();
    assert_eq!(work.recordings().len(), 1);
}

#[test]
fn it_works_as_a_plain_wrapper() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    work.run("srun -N2 -n3 trace -q -o out/%h.%r.trace -- true").expect_success();
    assert_eq!(Tree::new(work.ask("tree")).ranks().len(), 3);

    let work = Work::new(&lab, "alice");
    let trace = "$LAB_DIR/bin/trace -q -o $PWD/out/%h.trace --";
    let mpirun = format!(r#"mpirun.openmpi --launch-agent "{trace} orted" -H node1,node2 -np 2 /bin/echo"#);
    work.run(&format!("{trace} {mpirun}")).expect_success();
    wait_until("node2's recording ends", || work.recordings().iter().all(|text| text.contains(r#"{"end":"#)));
    work.assert_ranks_lead_to("mpirun.openmpi", 2);
}

/// Only the setting is pretended, for a kernel need not have Yama.
#[test]
fn under_yama_trace_takes_the_place_of_the_shell() {
    let lab = Lab::take();
    let open_mpi = "mpirun.openmpi --prefix /usr -H node1,node2 -np 2 /bin/echo";
    for (user, command, first) in [("carol", HYDRA, "mpiexec.mpich"), ("alice", open_mpi, "mpirun.openmpi")] {
        let work = Work::new(&lab, user);
        let script = format!(
            "cd /proc/sys && mount -t tmpfs tmpfs kernel && mkdir kernel/yama && echo 1 >kernel/yama/ptrace_scope &&
            cd {} && HOME=~{user} setpriv --reuid {user} --regid {user} --init-groups trace --remote -o out -- {command}",
            work.folder.display()
        );
        lab.on("node1", "root", "unshare").args(["--mount", "bash", "-c", &script]).run().expect_success();
        work.assert_ranks_lead_to(first, 2);
        assert!(work.recordings().iter().all(|text| !text.contains(r#""existing":true"#)));
    }
}

/// As Slurm does where it tracks processes by cgroup.
#[test]
fn a_recorder_that_is_killed_with_its_step_has_the_end_on_disk() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    work.script(
        "task",
        "#!/bin/sh\nawk '/TracerPid/ { print $2 }' /proc/$$/status >tracer\necho last words >&2\nexit 3\n",
    );
    work.script(
        "epilog",
        &format!(
            "#!/bin/bash\nread -r pid <{}/tracer\n((pid > 0)) && kill -KILL $pid\n",
            work.folder.display()
        ),
    );
    work.run("trace --remote -o out -- srun -w node2 --task-epilog $PWD/epilog ./task").expect_code(3);
    assert_mentions(
        &unpacked(work.folder.join("out/node2.trace")),
        &[r#""text":"last words\n""#, r#"{"code":3}"#],
    );
}

#[test]
fn a_step_names_the_one_host_that_lacks_trace() {
    let lab = Lab::take();
    let work = Work::new(&lab, "alice");
    let script =
        "cp $(which trace) /tmp/trace && /tmp/trace -q --remote -o out -- srun -N2 hostname; rm /tmp/trace";
    assert_mentions(&work.run(script).expect_success().stdout, &["node1", "node2"]);
    assert_mentions(&work.blind_spots(), &["srun asked for on node2 was not recorded"]);
}
