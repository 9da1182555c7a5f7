//! Opens what the user names as recordings.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use importer::{Input, Opened};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use recording::{Header, Record};
use replay::graph::{Builder, Detail, Graph, Part, Shared};

use crate::parallel;
use crate::secrets::masker;

/// From this many bytes on, reading takes long enough for a progress bar, and enough memory to
/// abridge ranks. It is a launch of about 4,000.
const LARGE: u64 = 8 << 20;

pub type Recording = (Header, Vec<Record>);
type Records<'a> = &'a mut dyn Iterator<Item = anyhow::Result<Record>>;

/// Each recording or log in full, masked.
pub fn recordings(paths: &[PathBuf]) -> anyhow::Result<Vec<Recording>> {
    let mut recordings = Vec::new();
    let whole =
        |_, _, header, records: Records<'_>, (): &mut ()| Ok((header, records.collect::<Result<_, _>>()?));
    read(&find(paths)?, whole, |recording| {
        recordings.push(recording);
        Ok(())
    })?;
    Ok(recordings)
}

/// In a large launch, the ranks of an input are abridged unless `is_whole` picks its index.
pub fn graph(paths: &[PathBuf], is_whole: impl Fn(usize) -> bool + Sync) -> anyhow::Result<Graph> {
    let inputs = find(paths)?;
    // What is left out of a pipe could not be read later.
    let is_large = inputs.iter().map(size).sum::<Option<u64>>().is_some_and(|size| size >= LARGE);
    let part = |index, name: String, header: Header, records: Records<'_>, shared: &mut Shared| {
        let is_log = matches!(header.origin, recording::Origin::Log { .. });
        let detail = if is_large && !is_log && !is_whole(index) { Detail::Abridged } else { Detail::Whole };
        Part::read(&name, header, records, detail, shared)
    };
    let mut builder = Builder::default();
    read(&inputs, part, |part| {
        builder.add_part(part);
        Ok(())
    })?;
    Ok(builder.finish())
}

enum Read<T> {
    Recording(T),
    Log(importer::Log),
}

/// Runs `prepare` on many inputs at once, and gives its results to `take` in the inputs' order.
fn read<S: Default, T: Send>(
    inputs: &[Input],
    prepare: impl Fn(usize, String, Header, Records<'_>, &mut S) -> anyhow::Result<T> + Sync,
    mut take: impl FnMut(T) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let bar = progress_bar(inputs.iter().filter_map(size).sum())?;
    let open = |&(index, input): &(usize, &Input), state: &mut S| {
        let name = input.name();
        let mut reader = match importer::open(input).with_context(|| cannot_read(&name))? {
            Opened::Recording(reader) => reader,
            Opened::Log(log) => {
                bar.inc(size(input).unwrap_or(0));
                return Ok(Read::Log(log));
            }
        };
        let (header, mut counted) = (reader.header().clone(), 0);
        let mut records = std::iter::from_fn(|| {
            if reader.bytes_read() > counted {
                bar.inc(reader.bytes_read() - std::mem::replace(&mut counted, reader.bytes_read()));
            }
            Some(reader.next()?.with_context(|| cannot_read(&name)))
        });
        prepare(index, name.clone(), header, &mut records, state).map(Read::Recording)
    };
    // Logs are masked together, so all from the first log on must wait for the last.
    let (mut waiting, mut logs) = (Vec::new(), Vec::new());
    parallel::in_order(&Vec::from_iter(inputs.iter().enumerate()), open, |read: anyhow::Result<_>| {
        match read? {
            Read::Recording(prepared) if logs.is_empty() => return take(prepared),
            Read::Recording(prepared) => waiting.push(Some(prepared)),
            Read::Log(log) => {
                waiting.push(None);
                logs.push(log);
            }
        }
        Ok(())
    })?;
    let logs = if logs.is_empty() { Vec::new() } else { importer::mask(logs, &mut masker()?) };
    let (mut logs, mut state) = (logs.into_iter(), S::default());
    for (index, prepared) in (inputs.len() - waiting.len()..).zip(waiting) {
        if let Some(prepared) = prepared {
            take(prepared)?;
        } else if let Some((header, records)) = logs.next() {
            take(prepare(
                index,
                inputs[index].name(),
                header,
                &mut records.into_iter().map(Ok),
                &mut state,
            )?)?;
        }
    }
    Ok(())
}

fn find(paths: &[PathBuf]) -> anyhow::Result<Vec<Input>> {
    let newest;
    let paths = if paths.is_empty() {
        let found = importer::newest_recording(Path::new(".")).context("cannot read the current folder")?;
        let path =
            found.context("no recording (*.trace) in this folder; name a recording or a strace log")?;
        newest = [path.strip_prefix(".").unwrap_or(&path).to_owned()];
        &newest
    } else {
        paths
    };
    importer::find(paths)
        .map_err(|(path, error)| anyhow!(error).context(cannot_read(&path.display().to_string())))
}

/// None unless it is one regular file.
fn size(input: &Input) -> Option<u64> {
    let Input::File(path) = input else { return None };
    path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len())
}

/// It shows only on a terminal, and goes when it is dropped.
fn progress_bar(bytes: u64) -> anyhow::Result<ProgressBar> {
    let bar = if bytes >= LARGE { ProgressBar::new(bytes) } else { ProgressBar::hidden() };
    let style =
        ProgressStyle::with_template("trace: reading [{wide_bar}] {percent:>3}%")?.progress_chars("=> ");
    Ok(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}

fn cannot_read(name: &str) -> String {
    format!("cannot read {name}")
}
