//! The launches of `benches/scale`, at a small size.

#[path = "../benches/multiply/launch.rs"]
mod launch;
mod support;
#[path = "../benches/multiply/template.rs"]
mod template;

use std::convert::Infallible;
use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::path::Path;

use launch::Size;
use recording::{Event, Header, Micros, Reader, Record};
use replay::graph::{Builder, Detail, Graph, Part, Shared};
use support::{TRACE, ask_in, assert_mentions};

const SIZE: Size = Size { hosts: 2, ranks_per_host: 16, jobs: 1 };

/// A frame that zstd skips makes the launch count as a large one.
fn write_as_large(folder: &Path, is_healthy: bool) {
    const PADDING: u32 = 8 << 20;
    SIZE.write(folder, is_healthy);
    let mut file = File::options().append(true).open(folder.join("node1.trace")).unwrap();
    file.write_all(&[0x184d_2a50, PADDING].map(u32::to_le_bytes).concat()).unwrap();
    file.set_len(file.metadata().unwrap().len() + u64::from(PADDING)).unwrap();
}

#[test]
fn each_command_finds_the_odd_rank() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_as_large(&folder.join("good"), true);
    write_as_large(&folder.join("bad"), false);
    let ask = |words: &str| {
        let run = ask_in(folder, words);
        assert_eq!(run.stderr, "", "no progress bar without a terminal");
        run
    };
    let odd = SIZE.odd_rank();
    assert_mentions(&ask("explain good").expect_success().stdout, &["32 ranks on node[2-3]"]);
    let explained = ask("explain bad").expect_code(1);
    assert_mentions(&explained.stdout, &[&format!("(rank {odd} on node3): /etc/site.sh:4 removed it")]);
    assert_mentions(&explained.stdout, &["were left out"]);
    assert_mentions(&ask("why SOLVER_LICENSE bad").stdout, &[&format!("task (rank {odd} on node3)")]);
    assert_mentions(&ask("stalls bad").stdout, &[&format!("straggler: rank {odd} ")]);
    assert_mentions(&ask("tree bad").stdout, &[&format!("[rank {odd}]  exited 1")]);
    assert_mentions(&ask("export --to html -o - bad").stdout, &[&format!("(rank {odd} on node3)")]);
    let diff = ask("diff --json good bad").expect_code(1).json();
    let ranks = Vec::from_iter(support::list(&diff["differences"]).iter().map(|it| it["ranks"].to_string()));
    assert_eq!(ranks, [format!("[{odd}]"), format!("[{odd}]")], "the variable and the sleep: {diff:#}");

    let mut terminal = support::pty::Pty::start(folder, &[TRACE, "tree", "bad"], (100, 40));
    terminal.wait_for("exited 1");
    assert!(String::from_utf8_lossy(&terminal.output).contains("trace: reading ["));
    assert!(!terminal.text().contains("reading"), "the bar stayed:\n{}", terminal.text());
}

type Recording = (Header, Vec<Record>);

fn read(folder: &Path) -> Vec<Recording> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    let read = |path| {
        let reader = Reader::new(BufReader::new(File::open(path).unwrap())).unwrap();
        (reader.header().clone(), reader.map(Result::unwrap).collect())
    };
    paths.iter().map(read).collect()
}

/// As if the recorders had been stopped after this long.
fn graph(recordings: &[Recording], length: Micros, detail: Detail) -> Graph {
    let (mut builder, mut shared) = (Builder::default(), Shared::default());
    for (header, records) in recordings {
        let end = records[0].time.map(|start| start.saturating_add(length));
        let kept = records.iter().filter_map(|record| match record.event {
            Event::End { .. } => Some(Record { time: record.time.min(end), ..record.clone() }),
            _ => (record.time <= end).then(|| record.clone()),
        });
        let Ok(part) = Part::read::<Infallible>("", header.clone(), kept.map(Ok), detail, &mut shared);
        builder.add_part(part);
    }
    builder.finish()
}

#[test]
fn abridging_changes_no_verdict() {
    let folder = tempfile::tempdir().unwrap();
    SIZE.write(folder.path(), false);
    let recordings = read(folder.path());
    let verdicts = |graph: &Graph| {
        let findings = replay::findings::explain(graph).findings;
        let start = replay::stalls::stalls(graph).start;
        (
            Vec::from_iter(findings.into_iter().map(|it| (it.kind, it.summary, it.ranks))),
            start.hang.map(|hang| hang.waiting_ranks),
            start.straggler.map(|straggler| straggler.rank),
        )
    };
    // While the others wait for the odd rank, and at the end.
    for (length, hangs) in [(5_000_000, true), (Micros::MAX, false)] {
        let [whole, abridged] = [Detail::Whole, Detail::Abridged].map(|it| graph(&recordings, length, it));
        assert!(abridged.ranks().filter(|rank| abridged.process_of(rank.start).is_abridged).count() > 16);
        assert!(abridged.endpoints.len() < whole.endpoints.len() / 2);
        let expected = verdicts(&whole);
        assert_eq!(expected.1.is_some(), hangs);
        assert_eq!(verdicts(&abridged), expected);
    }
}

#[test]
fn ports_that_are_used_again_join_each_job_to_its_own_peers() {
    let folder = tempfile::tempdir().unwrap();
    Size { hosts: 1, ranks_per_host: 1, jobs: 3 }.write(folder.path(), true);
    let graph = graph(&read(folder.path()), Micros::MAX, Detail::Whole);
    let calls = graph.endpoints.iter().filter(|end| graph[end.image].rank.is_some());
    let launchers = |end: &replay::graph::Endpoint| {
        Some((graph[end.image].launcher, graph[graph.far_end(end)?.image].launcher))
    };
    let pairs = Vec::from_iter(calls.filter_map(launchers));
    assert_eq!(pairs.len(), 3 * 8);
    assert!(pairs.iter().all(|(caller, called)| caller.is_some() && caller == called));
}
