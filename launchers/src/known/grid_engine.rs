//! Grid Engine. It numbers no ranks: the MPI launcher inside the job does.

use bstr::ByteSlice;
use recording::{Bytes, Environment, Program, Protocol, file_name};

use crate::job_output::OutputRefusal;
use crate::remote::qrsh;
use crate::submission::{self, JobIdLine};
use crate::words::{joined, listed_names, number, operands, port_of};
use crate::{Activity, Grant, Key, Launcher, Request, Role, Sends};

/// Joins the words of `QRSH_COMMAND`.
const WORD_SEPARATOR: [u8; 1] = [0xff];

pub struct GridEngine;

fn by_port(job: &[u8], port: u16) -> Key {
    Key::new("the port that qrsh listens on", &[job, &port.to_be_bytes()])
}

fn by_command(job: &[u8], command: &[u8]) -> Key {
    Key::weak("the job and the command", &[job, command])
}

impl Launcher for GridEngine {
    fn name(&self) -> &'static str {
        "Grid Engine"
    }

    fn programs(&self) -> &'static [(&'static str, Role)] {
        &[
            ("qsub", Role::Submitter),
            ("qrsh", Role::Client),
            ("sge_execd", Role::Daemon),
            ("sge_shepherd*", Role::Daemon),
            ("qrsh_starter", Role::Proxy),
        ]
    }

    fn job<'a>(&self, environment: &'a Environment) -> Option<&'a [u8]> {
        environment.get("SGE_JOB_SPOOL_DIR").and_then(|_| environment.get("JOB_ID"))
    }

    fn host<'a>(&self, environment: &'a Environment) -> Option<&'a [u8]> {
        environment.get("HOSTNAME")
    }

    fn owns(&self) -> &'static [&'static str] {
        &[
            "SGE_*",
            "QRSH_*",
            "JOB_ID",
            "JOB_NAME",
            "JOB_SCRIPT",
            "NSLOTS",
            "NHOSTS",
            "NQUEUES",
            "PE",
            "PE_HOSTFILE",
            "QUEUE",
            "REQNAME",
            "REQUEST",
            "RESTARTED",
            "ARC",
            "ENVIRONMENT",
        ]
    }

    fn forwarded<'a>(&self, argv: &'a [Bytes]) -> Vec<&'a [u8]> {
        listed_names(argv, &["-v"])
    }

    fn how_to_forward(&self) -> Option<&'static str> {
        Some("submit with `-v NAME`, or with `-V`")
    }

    fn grant_file(&self) -> Option<&'static str> {
        Some("PE_HOSTFILE")
    }

    fn grant(&self, _: &Environment, file: Option<&[u8]>) -> Vec<Grant> {
        let grant = |line: &[u8]| {
            let mut fields = line.fields();
            Some(Grant { host: fields.next()?.into(), slots: number(fields.next()?)? })
        };
        file.unwrap_or_default().split(|byte| b"\r\n".contains(byte)).filter_map(grant).collect()
    }

    fn protocol(&self, program: Option<&Program>, _: Option<&Environment>) -> Option<&'static dyn Protocol> {
        match file_name(&program.filter(|program| program.shell().is_none())?.path) {
            b"qsub" => Some(&JobIdLine),
            b"sge_shepherd" => Some(&OutputRefusal),
            _ => None,
        }
    }

    /// PBS's `qsub` has the same name and options, so this is its request too.
    fn requests(&self, role: Option<Role>, activity: &Activity<'_>) -> Vec<Request> {
        let argv = &activity.program.argv;
        let has = |flag: &[u8]| argv.iter().any(|word| **word == *flag);
        let sends = if has(b"-V") { Sends::Everything } else { Sends::Named };
        match role {
            Some(Role::Submitter) => vec![submission::request("qsub", activity, sends)],
            Some(Role::Client) => {
                let words = operands(argv.get(1..).unwrap_or_default(), |option| {
                    qrsh::values_of(option).unwrap_or(1)
                });
                let (host, command, job) = match words {
                    [host, command @ ..] if has(b"-inherit") => {
                        (Some(host.clone()), command, self.job(activity.environment).unwrap_or_default())
                    }
                    _ => (None, words, &b""[..]),
                };
                let mut keys: Vec<Key> = activity.ports.iter().map(|&port| by_port(job, port)).collect();
                if keys.is_empty() {
                    keys.push(by_command(job, &joined(command)));
                }
                vec![Request { keys, host, command: command.to_vec(), sends, ..Request::default() }]
            }
            _ => Vec::new(),
        }
    }

    /// A prologue has the job's own environment, and nothing tells it from an epilogue.
    fn hook(&self, program: &Program, environment: &Environment) -> Option<&'static str> {
        let script = self.job(environment).and(environment.get("JOB_SCRIPT"))?;
        let is_job =
            program.argv.iter().chain([&program.path]).any(|word| word.contains_str(file_name(script)))
                || environment.get("QRSH_PORT").is_some()
                || (program.shell().is_some() && program.shell_input() == recording::ShellInput::Stdin);
        (!is_job).then_some("Grid Engine's prologue or epilogue")
    }

    fn how_to_get_memory(&self) -> Option<&'static str> {
        Some("ask for more with `-l m_mem_free=SIZE` or `-l h_vmem=SIZE`")
    }

    fn arrival(&self, _: &Program, environment: &Environment) -> Option<Vec<Key>> {
        let job = self.job(environment)?;
        let Some(port) = environment.get("QRSH_PORT").and_then(port_of) else {
            return Some(submission::arrival("qsub", job, environment.get("SGE_O_WORKDIR")));
        };
        let command = environment.get("QRSH_COMMAND").unwrap_or_default().replace(WORD_SEPARATOR, " ");
        Some(vec![by_port(job, port), by_port(b"", port), by_command(job, &command)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_of_qrsh_is_found_behind_options_of_any_length() {
        let (program, environment) =
            (&crate::tests::program("qrsh -pe mpi 4 -hard -l h=n1 app"), &Environment::default());
        let activity = Activity {
            program,
            environment,
            ports: Vec::new(),
            connections: Vec::new(),
            messages: Vec::new(),
        };
        assert_eq!(GridEngine.requests(Some(Role::Client), &activity)[0].command, ["app".into()]);
    }
}
