//! Decides where each thread stops, and arms the bells that stop it there.

pub mod bells;
pub mod budget;
pub mod filter;
pub mod plan;
pub mod tracepoint;
