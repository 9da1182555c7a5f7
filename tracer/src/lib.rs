//! Turns live processes into decoded calls, and those into a recording.
//!
//! One rule is above speed and completeness: whatever happens to us, the traced processes go on.

mod arch;
pub mod doctor;
mod engine;
mod errands;
#[cfg(debug_assertions)]
mod faults;
mod features;
mod inspect;
mod notice;
mod output;
mod refusal;
pub mod remote;
pub mod rerun;
mod sampler;
mod session;
mod sys;
mod tracee;
mod watch;

pub use self::features::Trigger;
pub use self::inspect::processes::name_of as process_name;
pub use self::notice::{Notice, Written};
pub use self::output::{Destination, DestinationError, Scope, expand_name};
pub use self::session::{Command, CommandError, Options, Outcome, Output, StartError, Subject, record};
pub use self::tracee::Rewriter;

/// The id of a user given by name or number.
pub fn user_id(user: &str) -> Option<u32> {
    nix::unistd::User::from_name(user).ok().flatten().map(|user| user.uid.as_raw()).or(user.parse().ok())
}
