//! Where a recorder goes in the command line of a program that runs a command on other hosts.
//!
//! A wrong guess here would break a job, so whatever is not understood is left alone.

mod pbs_tmrsh;
pub(crate) mod qrsh;
mod srun;
pub(crate) mod ssh;

use recording::{Bytes, Environment, Program, file_name};

pub use self::srun::{Step, srun_on};
pub use self::ssh::ssh_to;

/// One run of `ssh`, `srun`, `qrsh` or `pbs_tmrsh`.
#[derive(Clone, Debug, PartialEq)]
pub struct Client {
    pub name: &'static str,
    /// None where the scheduler chooses.
    pub host: Option<Bytes>,
    /// Or why no recorder may go in front of it, in words that follow "because".
    pub command: Result<Remote, &'static str>,
}

/// The command that a client has run elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// Where it begins among the client's arguments.
    pub start: usize,
    pub form: Form,
    /// An option and its value that keep the job's name, which would follow the command's first word.
    pub job_name: Option<[Bytes; 2]>,
    /// The arguments with which the same client reaches the same place for another command.
    pub way_back: Option<Vec<Bytes>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The words are joined by spaces, and given to the user's shell.
    ShellText,
    /// The words are a program and its arguments, as for `execvp`.
    Program,
    /// The same, but the program is sought in the client's `PATH`, and then in the working folder.
    SlurmTask,
}

impl Remote {
    fn new(start: usize, form: Form) -> Self {
        Self { start, form, job_name: None, way_back: None }
    }
}

/// None for any other program, and for a client that contacts no host, as with `--version`.
pub fn client(program: &Program, environment: &Environment) -> Option<Client> {
    let binary = program.binary.as_ref().filter(|_| program.interpreter.is_empty())?;
    let argv = program.argv.as_slice();
    // Grid Engine's clients are one binary, which goes by the name that it is called.
    let called = file_name(argv.first()?);
    let mut client = match (file_name(binary), called) {
        (b"ssh", _) => ssh::parse(argv),
        (b"srun", _) => srun::parse(argv, environment),
        (b"qsh" | b"qrsh", b"qrsh") => qrsh::parse(argv, environment),
        (b"pbs_tmrsh", _) => pbs_tmrsh::parse(argv),
        _ => None,
    }?;
    if argv.iter().any(Bytes::is_cut) {
        client.command = Err("its arguments could not be read whole");
    }
    Some(client)
}

const UNKNOWN_OPTION: &str = "it has an option that trace does not know";
const INTERACTIVE: &str = "it is an interactive session";

fn is_among(word: &[u8], list: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item.as_bytes() == word)
}

#[cfg(test)]
mod tests;
