//! OpenSSH.

use bstr::ByteSlice;
use recording::{Environment, Program, ShellInput};

use crate::remote::ssh::WITH_VALUE;
use crate::words::{joined, operands};
use crate::{Activity, Key, Launcher, Request, Role, Sends};

pub struct Ssh;

fn values_of(option: &[u8]) -> usize {
    usize::from(option.find_byteset(WITH_VALUE) == Some(option.len() - 1))
}

/// Sessions that share a master connection differ only in their commands.
fn keys(connection: Option<&[u8]>, command: &[u8]) -> Vec<Key> {
    let mut keys = Vec::new();
    if let Some(connection) = connection {
        keys.push(Key::new("the connection and the command", &[connection, command]));
        keys.push(Key::new("the connection", &[connection]));
    }
    keys.extend((!command.is_empty()).then(|| Key::weak("the command", &[command])));
    keys
}

impl Launcher for Ssh {
    fn name(&self) -> &'static str {
        "ssh"
    }

    fn programs(&self) -> &'static [(&'static str, Role)] {
        &[("ssh", Role::Client), ("sshd", Role::Daemon), ("sshd-*", Role::Daemon)]
    }

    fn joins_command(&self) -> bool {
        true
    }

    fn owns(&self) -> &'static [&'static str] {
        &["SSH_*"]
    }

    fn how_to_forward(&self) -> Option<&'static str> {
        Some("set it in the remote command, as in `ssh HOST env NAME=… COMMAND`")
    }

    fn requests(&self, role: Option<Role>, activity: &Activity<'_>) -> Vec<Request> {
        let arguments = activity.program.argv.get(1..).unwrap_or_default();
        let (Some(Role::Client), [destination, rest @ ..]) = (role, operands(arguments, values_of)) else {
            return Vec::new();
        };
        let command = operands(rest, values_of);
        let connection = activity.connections.iter().rev().find_map(|&(local, peer)| {
            let (from, to) = (local?.ip().to_canonical(), peer.ip().to_canonical());
            Some(format!("{from} {} {to} {}", local?.port(), peer.port()))
        });
        vec![Request {
            keys: keys(connection.as_ref().map(String::as_bytes), &joined(command)),
            host: destination.rsplit_str("@").next().map(Into::into),
            command: command.to_vec(),
            sends: Sends::Named,
            ..Request::default()
        }]
    }

    fn arrival(&self, program: &Program, environment: &Environment) -> Option<Vec<Key>> {
        let connection = environment.get("SSH_CONNECTION")?;
        let command = match program.shell_input() {
            ShellInput::Command(command) => command,
            _ => Default::default(),
        };
        Some(keys(Some(connection), &command))
    }
}
