//! Which lost variable matters, and what lost it.

use crate::support::{
    Launch, Scratch, User, assert_blamed, assert_healthy, assert_mentions, first_problem, list, problems,
};

/// Records `job.sh` as the ordinary user, with these variables set.
fn record(scratch: &Scratch, variables: &[String], script: &str, code: i32) {
    scratch.script("job.sh", script);
    let mut trace = scratch.trace(User::Ordinary);
    // Only a breakpoint on getenv shows what a silent program wanted.
    trace.env_remove("TRACE_WITHOUT").envs(variables.iter().map(|name| (name, "1")));
    trace.args(["--force", "-o", "job.trace", "--", "./job.sh"]).run().expect_code(code);
}

#[test]
fn of_21_dropped_variables_the_one_asked_for_is_the_cause() {
    let scratch = Scratch::new();
    scratch.compile("programs/needs.c", &["-DNAME=APP_M"]);
    let names: Vec<_> = ('A'..='U').map(|letter| format!("APP_{letter}")).collect();

    record(&scratch, &names, "#!/bin/bash\nunset \"${!APP_@}\"\n./needs\n", 1);
    let explanation = scratch.json(["explain", "job.trace"]);
    assert_mentions(&first_problem(&explanation), &["job.sh:2"]);
    let cause = problems(&explanation)[0];
    let named: Vec<_> = names.iter().filter(|name| cause["summary"].to_string().contains(*name)).collect();
    assert_eq!(named, ["APP_M"], "{cause:#}");
    assert_eq!(cause["severity"], "error");
    assert_eq!(
        list(&scratch.json(["why", "APP_*", "job.trace"])["changes"])
            .iter()
            .filter(|it| it["action"] == "removed")
            .count(),
        21
    );

    record(&scratch, &names, "#!/bin/bash\nunset \"${!APP_@}\"\nAPP_M=1 ./needs\n", 0);
    assert_healthy(&scratch.json(["explain", "job.trace"]));
}

#[test]
fn env_drops_a_variable() {
    let scratch = Scratch::new();
    scratch.compile("programs/needs.c", &["-DNAME=SOLVER_LICENSE"]);
    let names = ["SOLVER_LICENSE".into(), "OTHER".into()];
    for (bad, good) in [("env -i", "env -i SOLVER_LICENSE=1"), ("env -u SOLVER_LICENSE", "env -u OTHER")] {
        record(&scratch, &names, &format!("#!/bin/bash\ncd .\n{bad} ./needs\n"), 1);
        assert_mentions(&first_problem(&scratch.json(["explain", "job.trace"])), &["SOLVER_LICENSE", bad]);

        record(&scratch, &names, &format!("#!/bin/bash\ncd .\n{good} ./needs\n"), 0);
        assert_healthy(&scratch.json(["explain", "job.trace"]));
    }
}

#[test]
fn a_module_drops_a_variable() {
    let scratch = Scratch::new();
    scratch.compile("programs/needs.c", &["-DNAME=SOLVER_LICENSE"]);
    scratch.write("modules/tools/1.lua", "setenv('TOOLS_ROOT', '/opt/tools')\n");
    scratch.write("modules/clean/1.lua", "unsetenv('SOLVER_LICENSE')\n");
    let names = ["SOLVER_LICENSE".into()];
    for (shell, source) in [("bash", "."), ("tcsh", "source"), ("zsh", ".")] {
        let start = format!(
            "#!/bin/{shell}\n{source} /usr/share/lmod/lmod/init/{shell}\nmodule use modules\nmodule load tools\n"
        );
        record(&scratch, &names, &format!("{start}module load clean\n./needs\n"), 1);
        assert_mentions(
            &first_problem(&scratch.json(["explain", "job.trace"])),
            &["SOLVER_LICENSE", "job.sh:5"],
        );
        let changes = scratch.json(["env", "job.trace"]);
        assert_blamed(&changes, "TOOLS_ROOT", "set", "/job.sh", 4);
        assert_blamed(&changes, "SOLVER_LICENSE", "removed", "/job.sh", 5);

        record(&scratch, &names, &format!("{start}./needs\n"), 0);
        assert_healthy(&scratch.json(["explain", "job.trace"]));
    }
}
