//! `trace export`, in the forms that show a launch. `tests/export/install` gets the tools for these.

mod files;
mod page;
#[path = "../support/mod.rs"]
mod support;
mod tools;

use support::{Launch, Run, Scratch, User, fixture};

const SECRET: &str = "plum-orchard-lantern";

/// The arguments are parted by spaces, and `@` stands for the folder of fixtures.
fn export(scratch: &Scratch, arguments: &str) -> Run {
    let path = |word: &str| word.strip_prefix('@').map_or(word.into(), fixture);
    scratch.ask(["export"].into_iter().chain(arguments.split(' ')).map(path))
}

/// Records `hostile.trace`: a failing launch with markup, escapes and a secret wherever text can be.
fn record_hostile(scratch: &Scratch) {
    let name = r#"<img src=x onerror=alert(1)>"&lt;\"#;
    let text = r"$'</script><script>alert(2)</script>\e[2J\xe2\x80\xae\xff'";
    scratch.script(name, "#!/bin/sh\necho \"NEEDED is not set: $1 $API_TOKEN\" >&2\nexit 1\n");
    scratch.write("site.sh", "unset NEEDED # </code><script>alert(3)</script>\x1b[2J\u{202e}\n");
    scratch
        .write("job.sh", format!(". ./site.sh\nexport ODD={text}\n'./{name}' {text} \"$API_TOKEN\"\nexit\n"));
    let mut trace = scratch.trace(User::Root);
    trace.envs([("API_TOKEN", SECRET), ("NEEDED", "1"), ("\"><img src=y>", "1")]);
    trace.args(["-q", "-o", "hostile.trace", "--", "bash", "job.sh"]).run().expect_code(1);
}
