//! The graph and its answers, on recordings written for the purpose.

mod false_alarms;
mod findings;
mod hops;
mod hostile;
mod stalls;
mod story;
mod timeline;

/// Property tests try the same cases on every run.
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
