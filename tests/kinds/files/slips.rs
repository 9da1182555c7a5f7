//! Slips in a job script, which show only later as something that is missing.

use crate::case::{Case, assert_first};

use crate::support::User::Ordinary;
use crate::support::{Launch, assert_healthy};

/// `opt/solver` is in no folder of `PATH`, and `./needs` wants `DATA_DIR`.
fn case() -> Case {
    let case = Case::new();
    case.script("opt/solver", "#!/bin/sh\n");
    case.script("needs", "#!/bin/sh\n: \"${DATA_DIR:?}\"\n");
    case.script("env.sh", "#!/bin/sh\nexport PATH=$PWD/opt:$PATH\n");
    case
}

#[test]
fn a_setting_that_reaches_no_program() {
    let (case, kind) = (case(), "setting-unused");
    case.fails(". ./env.sh | tee log\nsolver", kind, &["only in a subshell", "env.sh:2"]);
    case.fails_as(Ordinary, "./env.sh\nsolver", kind, &["job.sh:1", "`. ./env.sh`"]);
    case.fails_as(Ordinary, ". ./env.sh\nPATH=/usr/bin:/bin\nsolver", kind, &["job.sh:2 undid", "env.sh:2"]);
    case.script("bare.sh", "export PATH=$PWD/opt:$PATH\n");
    case.fails_as(Ordinary, "./bare.sh\nsolver", kind, &["job.sh:1", "`. ./bare.sh`"]);
    case.passes(". ./env.sh >log\nsolver");
    case.fails_as(Ordinary, "(. ./env.sh; solver)\nsolvre", "command-not-found", &["solvre"]);

    case.fails_in_log("DATA_DIR=/tmp\n./needs", kind, &["job.sh:1 sets DATA_DIR without exporting"]);
    case.fails_as(Ordinary, "DATA_DIR = /tmp\n./needs", kind, &["blank before"]);
    case.write("job.csh", "set DATA_DIR = /tmp\n./needs\n");
    case.fails_as(Ordinary, "tcsh -f job.csh", kind, &["job.csh:1", "setenv DATA_DIR"]);
    case.fails_as(Ordinary, "export DATADIR=/tmp\n./needs", kind, &["job.sh:1 sets DATADIR, not DATA_DIR"]);
    case.fails_as(Ordinary, "DATA_DIR=/tmp\n./needs $DATA_DIR", "script-error", &["needs:2"]);
    case.write("job.csh", "export DATA_DIR=/tmp\n./needs\n");
    case.fails_as(Ordinary, "tcsh -f job.csh", "wrong-shell", &["job.csh"]);
    case.passes("DATA_DIR=/tmp\nexport DATA_DIR\n./needs");
    case.fails_as(
        Ordinary,
        "DATA_DIR=/tmp true\n./needs",
        "script-error",
        &["needs:2", "DATA_DIR is not set"],
    );
}

#[test]
fn a_step_of_the_set_up_fails() {
    let (case, kind) = (case(), "set-up-failed");
    case.write("modules/solver.lua", format!("prepend_path('PATH', '{}')\n", case.join("opt").display()));
    let load = |name| {
        format!(
            ". /usr/share/lmod/lmod/init/bash\nMODULEPATH=$PWD/modules\nexport MODULEPATH\nmodule load {name}\nsolver"
        )
    };
    case.fails_as(Ordinary, &load("solver/9"), kind, &["job.sh:4 had failed to load a module"]);
    case.passes(&load("solver/9 || module load solver"));
    case.fails_as(Ordinary, "conda activate ml\nsolver", kind, &["job.sh:1", "conda.sh"]);
    case.fails_as(Ordinary, "source ./none.sh\nsolver", kind, &["job.sh:1", "none.sh"]);
    case.fails_as(Ordinary, "source ./none.sh 2>/dev/null\nsolver", "command-not-found", &["solver"]);
}

#[test]
fn a_line_that_the_shell_reads_otherwise() {
    let case = case();
    for (script, words) in [
        ("set -e\nenv \\ \n  opt/solver", "job.sh:2 has a blank after"),
        ("set -e\nenv -u \\\n# X \\\n  opt/solver", "job.sh:3 is a comment"),
        ("env –i opt/solver", "U+2013"),
        ("mpiexec.mpich -n $NP opt/solver", "$NP held none"),
        ("mpiexec.mpich -f $HOSTS -n 1 true", "`-f` no value"),
        ("true\n$APP/opt/solver", "job.sh:2 named /opt/solver, as $APP was not set"),
        ("cd opt\ncd $WORK\n./solver", "job.sh:2 went to the home folder"),
        ("'~/opt/solver'", "`$HOME`"),
        ("RUN='env -i'\n\"$RUN\" opt/solver", "all of $RUN"),
    ] {
        case.fails_as(Ordinary, script, "command-garbled", &[words]);
    }
    case.passes("APP=$PWD NP=2\ncd $APP\nmpiexec.mpich $FLAGS -n $NP \\\n  $APP/opt/solver “x” # done \\ ");
    case.fails_as(Ordinary, "env $FLAGS \\\n  opt/solvre", "command-not-found", &["solvre"]);
}

#[test]
fn a_shell_gives_up() {
    let (case, kind) = (case(), "script-error");
    case.fails("set -u\necho $SCRATCH", kind, &["job.sh:2", "SCRATCH is not set"]);
    case.fails_as(Ordinary, "true\nfi", kind, &["job.sh:2", "could not parse"]);
    case.fails_as(Ordinary, "opt/solver >logs/out 2>&1", kind, &["job.sh:1", "`mkdir -p logs`"]);
    case.fails_as(Ordinary, "opt/solver <in.txt >out", kind, &["in.txt does not exist"]);
    case.fails_as(Ordinary, "set -e\nn=$(grep -c none needs)\nopt/solver", kind, &["job.sh:2", "`set -e`"]);
    case.fails_as(Ordinary, "set -e\ni=0\n((i++))\nopt/solver", kind, &["job.sh:3", "arithmetic"]);
    case.fails_as(Ordinary, "set -e\n[ -f in ] || exit 3\nopt/solver", "launch-failed", &["job.sh:2"]);
    case.fails_as(
        Ordinary,
        "set -e\ntrap 'exit 9' TERM\nkill $$\nopt/solver",
        "launch-failed",
        &["exited 9"],
    );
    case.passes("set -e\ni=0\n((++i))\nopt/solver");
    case.passes("set -e\nn=$(grep -c none needs || true)\nmkdir logs\nopt/solver >logs/out");
}

#[test]
fn a_virtual_environment_that_was_moved() {
    let case = Case::new();
    let create = |name| {
        format!("/usr/bin/python3 -m venv --without-pip {name}; cd {name}/lib/*/site-packages; touch own.py")
    };
    let script = ". venv/bin/activate\npython3 -c 'import own'";
    case.shell(&format!("({}); mv old venv", create("old")));
    case.fails_as(Ordinary, script, "python-module-missing", &["/old has no python3", "bin/activate"]);
    case.shell(&format!("rm -r venv; {}", create("venv")));
    case.passes(script);
}

#[test]
fn a_log_made_without_options() {
    let case = Case::new();
    case.shell("echo 'int main() {}' >app.c; cc -shared app.c -o opt.so; cc app.c -Wl,--no-as-needed -L. -l:opt.so -o app; mkdir opt; mv opt.so opt");
    let explained = |setting| {
        let command = ["-f", "-o", "log", "env", setting, "mpiexec.mpich", "-n", "1", "./app"];
        case.isolated(Ordinary, "strace").args(command).run();
        case.json(["explain", "log"])
    };
    assert_first(&case, &explained("A=1"), "library-missing", &["opt.so"]);
    assert_healthy(&explained("LD_LIBRARY_PATH=opt"));
}

#[test]
fn a_command_that_only_its_script_knows() {
    let (case, kind) = (Case::new(), "command-not-found");
    case.fails_as(Ordinary, "alias step=true\nstep", kind, &["job.sh:1 makes it an alias"]);
    let script = |more| format!("step() {{ true; }}\n{more}\nxargs bash -c step <<<1");
    case.fails_as(Ordinary, &script(""), kind, &["job.sh:1 makes it a function"]);
    case.passes(&script("export -f step"));
}

#[test]
fn a_link_to_the_launcher_alone() {
    let case = Case::new();
    case.shell("mkdir bin; ln -s /usr/bin/mpiexec.mpich bin/mpiexec");
    case.fails_as(Ordinary, "$PWD/bin/mpiexec -n 1 true", "command-not-found", &["which is a link to"]);
    case.shell("ln -s /usr/bin/hydra_pmi_proxy bin");
    case.passes("$PWD/bin/mpiexec -n 1 true");
}

#[test]
fn a_program_that_does_not_say_which_argument_it_could_not_read() {
    let case = Case::new();
    case.write("app.c", "#include <stdio.h>\nint main(int n, char **v) { return !fopen(v[1], \"r\") && fputs(\"bad input\\n\", stderr); }");
    case.shell("cc app.c -o app");
    case.fails("mpiexec.mpich -n 1 ./app in.nml", "file-missing", &["could not open in.nml"]);
    case.passes("touch in.nml\nmpiexec.mpich -n 1 ./app in.nml");
}
