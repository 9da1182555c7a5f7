//! `trace diff`: on kept recordings and logs, on live launches, and on launches made at random.

#[path = "../support/mod.rs"]
mod support;

mod kept;
mod live;
mod properties;

use support::{Run, assert_mentions, list};

/// Fails unless the answer in JSON has a first difference of this kind, with these words in its summary.
#[track_caller]
fn assert_first(run: Run, kind: &str, words: &[&str]) {
    let answer = run.expect_code(1).json();
    let first = &list(&answer["differences"])[0];
    assert_eq!(first["kind"], kind, "{answer:#}");
    assert_mentions(first["summary"].as_str().unwrap(), words);
}
