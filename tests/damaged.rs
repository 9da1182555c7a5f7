//! Recordings that are cut, damaged, too new or hostile: an answer or a clear error, never a crash.

// CI has no nightly compiler, so this is what keeps the fuzzers' code compiling.
#[path = "../fuzz/targets/lib.rs"]
mod fuzzed;
mod support;

use std::fs;
use std::io::Write;

use recording::{Event, GapKind, Header, ReadError, Reader, Record, Writer};
use support::{Run, Scratch, fixture};

const HEADER: &str = "{\"launchtrace\":1,\"origin\":\"unknown\",\"key_id\":\"k\"}\n";
const FRAMES: usize = 6;

/// A recording with a frame for its header and one for each of its records.
fn small() -> (Vec<u8>, Vec<Record>) {
    let stderr = (1..FRAMES).map(|number| Event::Stderr { text: format!("line {number}\n").as_str().into() });
    let records: Vec<Record> =
        stderr.chain([Event::End { reason: recording::EndReason::Finished }]).map(Record::from).collect();
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file, &Header::default(), fuzzed::masker()).unwrap();
    records.iter().for_each(|record| writer.write(&mut vec![record.clone()]).unwrap());
    (file, records)
}

/// The records, and the kinds of the gaps.
fn read(file: &[u8]) -> Result<(Vec<Record>, Vec<GapKind>), ReadError> {
    let (mut records, mut gaps) = (Vec::new(), Vec::new());
    for record in Reader::new(file)? {
        match record? {
            Record { event: Event::Gap(gap), .. } => gaps.push(gap.kind),
            record => records.push(record),
        }
    }
    Ok((records, gaps))
}

fn explain(content: impl AsRef<[u8]>) -> Run {
    let scratch = Scratch::new();
    scratch.write("x.trace", content);
    scratch.ask(["explain", "x.trace"])
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, message: &str) {
    let run = explain(content).expect_code(2);
    assert!(run.stderr.contains(message), "{run}");
}

fn packed(pieces: impl Iterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.write_all(HEADER.as_bytes()).unwrap();
    pieces.for_each(|piece| encoder.write_all(piece.as_ref()).unwrap());
    encoder.finish().unwrap()
}

#[test]
fn a_recording_cut_at_any_byte_gives_its_start_and_says_so() {
    let (file, whole) = small();
    let mut most = 0;
    for length in 0..=file.len() {
        let Ok((records, gaps)) = read(&file[..length]) else {
            assert_eq!(most, 0, "cut at {length}");
            continue;
        };
        assert!(whole.starts_with(&records) && records.len() >= most, "cut at {length}");
        assert_eq!(gaps.contains(&GapKind::Cut), records.len() < whole.len(), "cut at {length}");
        most = records.len();
    }
    assert_eq!(most, whole.len());
}

#[test]
fn a_damaged_byte_costs_one_frame_and_invents_nothing() {
    let (file, whole) = small();
    // Without its first byte a file does not look compressed.
    for (at, bits) in (1..file.len()).flat_map(|at| [0x01, 0x10, 0xff].map(|bits| (at, bits))) {
        let mut damaged = file.clone();
        damaged[at] ^= bits;
        let (records, gaps) = read(&damaged).unwrap_or_else(|error| panic!("byte {at}: {error}"));
        assert!(records.iter().all(|record| whole.contains(record)), "byte {at}");
        assert!(records.len() + 1 >= whole.len(), "byte {at}");
        assert!(records.len() == whole.len() || !gaps.is_empty(), "byte {at}");
    }
}

#[test]
fn events_of_a_newer_version_are_skipped_and_a_newer_format_is_refused() {
    let (records, gaps) = read(format!("{HEADER}{{\"event\":{{\"novel\":{{}}}}}}\n{{\"novel\":1,\"event\":{{\"exit\":{{\"code\":0}}}}}}\n").as_bytes()).unwrap();
    assert_eq!((records.len(), gaps), (1, vec![GapKind::Other, GapKind::Cut]));
    assert_refused(HEADER.replace(":1", ":99"), "format version 99");
}

#[test]
fn recordings_that_were_joined_are_not_taken_for_one() {
    assert_refused(small().0.repeat(2), "several recordings");
}

#[test]
fn bombs_are_refused() {
    let megabytes =
        |filling: &str| packed(std::iter::repeat_n(filling.repeat((1 << 20) / filling.len()), 100));
    assert_refused(megabytes("x"), "past a limit");
    assert_refused(megabytes("\n"), "past a limit");
    assert_refused([HEADER.as_bytes(), &vec![b'x'; 65 << 20]].concat(), "a line of more than 64 MiB");
    let doubled = (1..200).map(|id: u32| {
        let edits = match id {
            1 => r#""A=1""#.into(),
            2..=20 => format!("[0,{0}],[0,{0}]", 1 << (id - 2)),
            _ => format!("[0,{}]", 1 << 19),
        };
        let base = if id == 1 { "null".into() } else { (id - 1).to_string() };
        format!("{{\"event\":{{\"environment\":{{\"id\":{id},\"base\":{base},\"edits\":[{edits}]}}}}}}\n")
    });
    assert_refused(packed(doubled), "past a limit");
}

#[test]
fn a_very_deep_tree_is_answered() {
    let spawns = (1..30_000).map(|id| {
        format!("{{\"p\":{id},\"event\":{{\"spawn\":{{\"pid\":{id},\"creator\":{}}}}}}}\n", id - 1)
    });
    explain(packed(spawns)).expect_success();
}

/// `fuzz/found` holds inputs that once crashed a command, and hostile ones made to do so.
#[test]
fn hostile_inputs_crash_no_command() {
    let scratch = Scratch::new();
    for entry in fs::read_dir(fixture("../fuzz/found")).unwrap() {
        let path = entry.unwrap().path();
        if let Ok(reader) = Reader::new(&fs::read(&path).unwrap()[..]) {
            fuzzed::answer(vec![(reader.header().clone(), reader.map_while(Result::ok).collect())]);
        }
        for command in [
            &["explain"][..],
            &["tree"],
            &["env"],
            &["export", "--to", "html", "-o", "/dev/null"],
            &["export", "--anonymize", "--to", "trace", "-o", "/dev/null"],
        ] {
            let run = scratch.ask(command.iter().chain([&path.to_str().unwrap()]));
            assert!(run.code <= 1, "{run}");
        }
    }
}
