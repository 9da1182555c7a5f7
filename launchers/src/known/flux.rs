//! Flux, as its manual describes it. Untested on a real instance.

use bstr::ByteSlice;
use recording::{Bytes, Environment, Program, file_name};

use crate::words::{matches, operands, option_values};
use crate::{Activity, Key, Launcher, Request, Role, Sends};

pub struct Flux;

/// A job's id is known only once it is submitted, and by then its tasks may be running.
fn by_program(path: &[u8]) -> Key {
    Key::weak("the program's name", &[b"flux", file_name(path)])
}

/// The last rule that mentions a variable decides, so any that removes may have removed it.
fn sends(argv: &[Bytes]) -> Sends {
    let removes = option_values(argv, &["--env-remove", "--env-file"]).next().is_some()
        || option_values(argv, &["--env"]).any(|rule| matches(&["-*", "^*"], rule));
    if removes { Sends::Named } else { Sends::Everything }
}

impl Launcher for Flux {
    fn name(&self) -> &'static str {
        "Flux"
    }

    fn programs(&self) -> &'static [(&'static str, Role)] {
        &[
            ("flux-broker", Role::Daemon),
            ("flux-imp", Role::Daemon),
            ("flux-shell", Role::Daemon),
            // `flux run` ends as `flux job attach`.
            ("flux-job", Role::Launcher),
        ]
    }

    fn role(&self, name: &[u8], argv: &[Bytes]) -> Option<Role> {
        if name != b"flux" {
            return self.programs().iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, role)| role);
        }
        match &**operands(argv.get(1..)?, |_| 0).first()? {
            b"run" | b"submit" | b"bulksubmit" => Some(Role::Launcher),
            b"batch" | b"alloc" => Some(Role::Submitter),
            _ => None,
        }
    }

    fn rank_variables(&self) -> Option<(&'static str, &'static str)> {
        Some(("FLUX_TASK_RANK", "FLUX_JOB_SIZE"))
    }

    /// A batch job is an instance of its own, whose jobs are to it what steps are in Slurm.
    fn job<'a>(&self, environment: &'a Environment) -> Option<&'a [u8]> {
        environment.get("FLUX_ENCLOSING_ID").or_else(|| environment.get("FLUX_JOB_ID"))
    }

    fn wiring(&self) -> &'static [&'static str] {
        &["FLUX_JOB_ID", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_PMI_LIBRARY_PATH"]
    }

    fn owns(&self) -> &'static [&'static str] {
        &["FLUX_*"]
    }

    fn forwarded<'a>(&self, argv: &'a [Bytes]) -> Vec<&'a [u8]> {
        let names = option_values(argv, &["--env"]).filter_map(|rule| rule.split_str("=").next());
        names.filter(|name| name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')).collect()
    }

    fn how_to_forward(&self) -> Option<&'static str> {
        Some("add `--env=NAME` after the last `--env` or `--env-remove` option")
    }

    fn requests(&self, role: Option<Role>, activity: &Activity<'_>) -> Vec<Request> {
        let Program { path, argv, .. } = activity.program;
        let keys = match role.filter(|_| file_name(path) == b"flux") {
            Some(Role::Launcher) => argv.iter().skip(2).map(|word| by_program(word)).collect(),
            // Its job is `flux broker`, which then runs the script.
            Some(Role::Submitter) => vec![by_program(b"flux")],
            _ => return Vec::new(),
        };
        vec![Request { keys, sends: sends(argv), starts_many: true, ..Request::default() }]
    }

    fn arrival(&self, program: &Program, environment: &Environment) -> Option<Vec<Key>> {
        self.rank(environment).map(|_| vec![by_program(&program.path)])
    }
}
