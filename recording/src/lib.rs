//! The events of a launch, their file format, and the masking of secrets.
//!
//! A source of [`Call`]s feeds the [`Recorder`], which makes [`Record`]s. A [`Writer`] masks and
//! stores them, and a [`Reader`] gives them back.

mod anonymize;
mod bytes;
mod call;
mod conventions;
mod environment;
mod errno;
mod event;
mod file;
mod mask;
mod missing;
mod payload;
mod recorder;
mod set_up;
mod shell;
mod tables;

pub use self::anonymize::{Anonymizer, Identity};
pub use self::bytes::{Bytes, file_name, folder_of};
pub use self::call::{Action, Call, Target, Transfer};
pub use self::conventions::{Conventions, Decoded, Protocol};
pub use self::environment::{Edit, Environment, Variable};
pub use self::errno::{Errno, signal_name, signal_number};
pub use self::event::*;
pub use self::file::{ReadError, Reader, Writer, is_recording};
pub use self::mask::{Key, Masker, Traced, has_mask};
pub use self::missing::Missing;
pub use self::payload::{MOST_PRINTS, Payload, Payloads, RESOLVER_FILES};
pub use self::recorder::Recorder;
pub use self::set_up::{Effect, SetUpLine, set_up_lines};
pub use self::shell::{Shell, ShellInput, is_module_program};
pub use self::tables::Tables;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
