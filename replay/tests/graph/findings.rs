use launchtrace_replay::findings::{Severity, explain};
use launchtrace_replay::variables::{Action, History};
use recording::{Bytes, Environment};

use crate::story::{Story, graph};

/// Two ranks behind `env`, which passes on only `kept`.
fn launch(options: &str, kept: &str) -> Story {
    let mut story = Story::on("a");
    let all = "WANTED=1|SPARE=1|LANG=C|UCX_TLS=tcp";
    story.run(0, 1, &format!("mpiexec{options}"), all).run(1, 2, "hydra_pmi_proxy", all);
    for rank in 0..2 {
        story.run(2, 10 + rank, "env|app", &format!("{all}|PMI_RANK={rank}"));
        story.exec(10 + rank, "app", [kept, &format!("PMI_RANK={rank}")].into_iter().collect());
    }
    story
}

fn problems(story: &Story) -> Vec<(&'static str, Severity, Vec<Bytes>)> {
    let findings = explain(&graph(&[story])).findings.into_iter().filter(|it| it.severity != Severity::Note);
    findings.map(|finding| (finding.kind, finding.severity, finding.variables)).collect()
}

#[test]
fn only_the_variable_that_was_wanted_is_named_even_if_one_rank_was_probed() {
    let mut story = launch("", "");
    story.asks(11, "UCX_TLS").asks(11, "WANTED").asks(11, "LANG").exit(10, 1).exit(11, 1);
    assert_eq!(problems(&story), [("variable-lost", Severity::Error, vec!["WANTED".into()])]);
}

#[test]
fn the_same_loss_in_a_launch_that_succeeds_is_no_problem() {
    let mut story = launch("", "");
    story.asks(11, "WANTED").exit(10, 0).exit(11, 0);
    assert_eq!(problems(&story), []);
}

#[test]
fn what_libraries_ask_for_is_not_blamed_and_the_failure_is_still_told() {
    let mut story = launch("", "WANTED=1");
    story.asks(10, "UCX_TLS").asks(10, "OTHER").asks(10, "LANG");
    story.says(10, "no input").exit(10, 1);
    assert_eq!(problems(&story), [("launch-failed", Severity::Error, vec![])]);
    assert!(explain(&graph(&[&story])).findings[0].summary.ends_with("exited 1: no input"));
}

#[test]
fn a_variable_named_for_forwarding_is_missed_only_if_it_is_gone() {
    let expected = [("variable-not-forwarded", Severity::Warning, vec!["WANTED".into()])];
    assert_eq!(problems(&launch("|-genvlist|WANTED", "")), expected);
    assert_eq!(problems(&launch("|-genvlist|WANTED", "WANTED=1")), []);
}

#[test]
fn a_loss_that_is_restored_is_no_cause() {
    let mut story = Story::on("a");
    story.run(0, 1, "one", "A=1").run(1, 2, "two", "").run(2, 3, "app", "A=1");
    story.asks(3, "A").exit(3, 1).exit(2, 1).exit(1, 1);
    assert_eq!(problems(&story), [("launch-failed", Severity::Error, vec![])]);
    assert!(History::all(&graph(&[&story])).changes[1..].iter().all(|change| change.restored));
}

#[test]
fn a_shell_that_misses_a_variable_itself_is_a_victim() {
    let mut story = Story::on("a");
    story.run(0, 1, "tcsh|job.csh", "DATA=1").says(1, "DATA: Undefined variable.").exit(1, 1);
    assert_eq!(problems(&story), [("variable-lost", Severity::Error, vec!["DATA".into()])]);
}

#[test]
fn cut_values_and_foreign_masks_are_no_changes() {
    let (mut near, mut far) = (Story::on("a"), Story::on("b"));
    far.header.key_id = "other".into();
    near.run(0, 1, "ssh|b|app", "TOKEN=[masked:000000000000]|LONG=abcdef|LATER=1");
    let cut = [
        "SSH_CONNECTION=1".into(),
        "TOKEN=[masked:111111111111]".into(),
        Bytes::cut(b"LONG=abc"),
        Bytes::cut(b""),
    ];
    far.exec(1, "bash|-c|app", Environment::from_iter(cut));
    let history = History::all(&graph(&[&near, &far]));
    assert!(history.changes.iter().any(|change| change.process == "a:1" && change.next == "b:1"));
    assert!(history.changes.iter().all(|change| change.action == Action::Set));
}
