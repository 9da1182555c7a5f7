//! Looks into recordings and JSON answers.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use recording::{Reader, Record};
use serde_json::Value;

/// What `zstdcat` prints.
#[track_caller]
pub fn unpacked(recording: impl AsRef<Path>) -> String {
    String::from_utf8(zstd::decode_all(File::open(recording).unwrap()).unwrap()).unwrap()
}

#[track_caller]
pub fn records(recording: impl AsRef<Path>) -> Vec<Record> {
    let reader = Reader::new(BufReader::new(File::open(recording).unwrap())).unwrap();
    reader.map(Result::unwrap).collect()
}

/// The elements of an array, such as `answer["changes"]`.
#[track_caller]
pub fn list(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array:#}"))
}

/// The errors and warnings in the answer of `explain`.
#[track_caller]
pub fn problems(explanation: &Value) -> Vec<&Value> {
    list(&explanation["findings"]).iter().filter(|finding| finding["severity"] != "note").collect()
}

#[track_caller]
pub fn assert_healthy(explanation: &Value) {
    assert!(problems(explanation).is_empty(), "it is healthy, yet: {explanation:#}");
}

/// The error or warning that `explain` lists first, as JSON text.
#[track_caller]
pub fn first_problem(explanation: &Value) -> String {
    let problems = problems(explanation);
    problems.first().unwrap_or_else(|| panic!("no error or warning in {explanation:#}")).to_string()
}

/// Fails unless the text holds each of these.
#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

/// Fails unless `why` or `env` blames this line, and no other, for doing this to a variable.
#[track_caller]
pub fn assert_blamed(answer: &Value, name: &str, action: &str, file: &str, line: u32) {
    let is_blame = |it: &&Value| it["name"] == name && it["action"] == action && !it["file"].is_null();
    let changes: Vec<_> = list(&answer["changes"]).iter().filter(is_blame).collect();
    let is_right = |change: &&Value| {
        change["line"] == line && change["file"].as_str().is_some_and(|it| it.ends_with(file))
    };
    assert!(
        !changes.is_empty() && changes.iter().all(is_right),
        "{name} should be {action} at {file}:{line}, but: {changes:#?}"
    );
}
