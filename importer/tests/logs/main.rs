//! Logs in, events out. Each test gives a log's text and the events that it must yield.

mod calls;
mod forms;
mod properties;

use std::collections::HashMap;
use std::io::Cursor;

use launchtrace_importer::{Error, Opened, mask, open_stream};
use recording::{Address, Bytes, Event, GapKind, Key, Masker, Record, Tables};

fn read(log: impl Into<Vec<u8>>) -> Result<Vec<Record>, Error> {
    open_stream("log".into(), Cursor::new(log.into())).map(masked)
}

fn masked(opened: Opened) -> Vec<Record> {
    let Opened::Log(log) = opened else { panic!("taken for a recording") };
    let key = Key::from_hex(&"0".repeat(64)).unwrap();
    mask(vec![log], &mut Masker::new(key, &launchers::Known)).remove(0).1
}

/// One line for each event about a process, which goes by its pid.
fn told(records: &[Record]) -> Vec<String> {
    let (mut pids, mut tables, mut lines) = (HashMap::new(), Tables::default(), Vec::new());
    let show = |address: &Option<Address>| match address {
        Some(Address::Inet(address)) => address.to_string(),
        Some(Address::Unix(path)) => path.to_json_text().into(),
        None => "-".into(),
    };
    let text = |bytes: &Bytes| bytes.to_json_text().replace("\u{fffd}..", "…");
    let list = |strings: &[Bytes]| strings.iter().map(text).collect::<Vec<_>>().join(",");
    for Record { process, event, .. } in records {
        tables.define(event);
        let Some(process) = process else { continue };
        let what = match event {
            Event::Spawn(spawn) => {
                pids.insert(*process, spawn.pid);
                spawn.creator.map_or("root".into(), |creator| format!("child of {}", pids[&creator]))
            }
            Event::Exec(exec) => {
                let environment = exec.environment.and_then(|id| tables.environment(id));
                let environment =
                    environment.map_or("?".into(), |known| list(&Vec::from_iter(known.entries().cloned())));
                let error = exec.error.as_ref().map(|error| format!(" {error}")).unwrap_or_default();
                format!(
                    "exec {} [{}] [{environment}]{error}",
                    text(&exec.program.path),
                    list(&exec.program.argv)
                )
            }
            Event::Source(source) => {
                format!(
                    "source {}:{} {}",
                    text(&source.path),
                    source.first_line,
                    text(tables.text(source.text).unwrap())
                )
            }
            Event::Socket(socket) => {
                let error = socket.error.as_ref().map(|error| format!(" {error}")).unwrap_or_default();
                format!(
                    "{:?} #{} {} {}{error}",
                    socket.call,
                    socket.id.0,
                    show(&socket.local),
                    show(&socket.peer)
                )
            }
            Event::Stderr { text: written } => format!("stderr {}", text(written)),
            Event::Lookup { name, server } => format!("lookup {} at {}", text(name), show(server)),
            Event::OpenFailed { path, error } => format!("missed {} {error}", text(path)),
            Event::Signal { number, sender } => format!("signal {number} from {sender:?}"),
            Event::Exit(exit) => format!("{exit:?}"),
            _ => continue,
        };
        lines.push(format!("{} {}", pids[process], what.trim_end()));
    }
    lines
}

#[track_caller]
fn check(log: &str, expected: &[&str]) {
    assert_eq!(told(&read(log).unwrap()), expected);
}

fn gaps(records: &[Record], kind: GapKind) -> Vec<String> {
    let gaps = records
        .iter()
        .filter_map(|record| if let Event::Gap(gap) = &record.event { Some(gap) } else { None });
    let sentences = gaps
        .filter(|gap| gap.kind == kind)
        .map(|gap| format!("{}; {}", gap.detail, gap.remedy.as_ref().unwrap()));
    sentences.collect()
}
