//! Recorders on other hosts.
//!
//! For `--remote`, [`wrapper`] puts a few words in front of each remote command. They start [`far`]
//! there, which records into a [`spool`], and [`gather`] brings the spools home afterwards.
//!
//! For `-w`, [`fleet`] starts an [`agent`] on each host. [`links`] talks to agents, in the lines of
//! [`wire`], over the standard streams of ssh, srun or clush. Gathering uses them too.

mod agent;
mod far;
mod fetch;
mod fleet;
mod folder;
mod gather;
mod hosts;
mod links;
mod shell_text;
mod spool;
mod survey;
mod ticket;
mod tidy;
mod wire;
mod wrapper;

use std::ffi::OsString;

use recording::Bytes;

pub use self::fleet::{Fleet, Transport};
pub use self::folder::{Folder, Gathered};
pub use self::gather::Expedition;
pub use self::hosts::{expand as expand_hosts, fold as fold_hosts};
pub use self::links::Progress;
pub use self::ticket::Settings;
pub use self::wire::Watch;
use crate::output::Judge;

/// The hidden option with which one trace starts another.
const FAR_OPTION: &str = "--far";
/// Two builds work together only if they agree on this.
const GREETING: &str = concat!("launchtrace-", env!("CARGO_PKG_VERSION"));

fn words(words: &[&str]) -> Vec<Bytes> {
    words.iter().map(|&word| word.into()).collect()
}

/// Does what `trace --far WORD… [-- COMMAND…]` asks, and gives the exit code.
pub fn serve(words: &[String], command: &[OsString], judge: Judge) -> u8 {
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["greet"] => std::io::Write::write_all(&mut std::io::stdout(), format!("{GREETING}\n").as_bytes())
            .is_err()
            .into(),
        ["attach", pid, ticket] => pid.parse().map(|pid| far::attach(pid, ticket)).is_err().into(),
        ["run", ticket] => far::run(ticket, command),
        ["task", ticket] => far::run_task(ticket, command),
        ["agent"] => agent::serve(judge).is_err().into(),
        _ => 2,
    }
}
