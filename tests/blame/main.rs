//! Blame in the five real shells, live and from strace logs.

mod cases;
mod generated;
mod job;
mod launches;
#[path = "../support/mod.rs"]
mod support;
