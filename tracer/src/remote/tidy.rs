//! Copies a recording without the words and the processes that were only there to make it.

use std::fs::File;
use std::io;
use std::sync::Arc;

use launchers::Known;
use recording::{Event, Gap, GapKind, Key, Masker, Record, State, Traced, Writer};
use rustc_hash::FxHashMap;

use super::survey::{self, Survey};
use super::wrapper;

const RECORDS_PER_FRAME: usize = 4096;

pub fn copy(survey: &Survey, output: &File, key: &Key) -> io::Result<()> {
    let reader = survey::open(&survey.path)?;
    let mut writer = Writer::new(output, reader.header(), Masker::new(key.clone(), &Known))?;
    let mut gaps: FxHashMap<usize, Vec<Gap>> = FxHashMap::default();
    survey.gaps.iter().for_each(|(place, gap)| gaps.entry(*place).or_default().push(gap.clone()));
    let (mut records, mut stand_in, mut is_first_exec) = (Vec::new(), survey.stand_in, true);
    let mut unsaid = State::default();
    for (place, mut record) in reader.map_while(Result::ok).enumerate() {
        let mut added = gaps.remove(&place).unwrap_or_default();
        let is_exec = matches!(record.event, Event::Exec(_));
        let is_stand_in = stand_in.is_some() && record.process == stand_in;
        // A state holds only what has changed, so the task's first needs all that the stand-in's said.
        if record.process == survey.stand_in && !is_stand_in && unsaid != State::default() {
            let older = std::mem::take(&mut unsaid);
            match &mut record.event {
                Event::State(state) => state.fill_from(older),
                _ => records.push(Record { event: Event::State(Box::new(older)), ..record.clone() }),
            }
        }
        let is_ours = match &mut record.event {
            Event::State(state) if is_stand_in => {
                state.fill_from(unsaid);
                unsaid = std::mem::take(state);
                true
            }
            Event::Environment { .. } | Event::Text { .. } => false,
            Event::Spawn(spawn) if is_stand_in => {
                spawn.existing = false;
                false
            }
            Event::Exec(_) | Event::Exit(_) if is_stand_in && !is_first_exec => {
                stand_in = None;
                false
            }
            _ => is_stand_in || record.process.is_some_and(|process| survey.helpers.contains(&process)),
        };
        if unwrap(&mut record.event) && is_exec && is_first_exec {
            let detail = "the remote shell had read its start-up files before the recorder could attach";
            added.push(
                Gap::new(GapKind::ShellText, detail).remedy("attach to the daemon there, with `trace -w`"),
            );
        }
        is_first_exec &= !is_exec;
        let (time, process) = (record.time, record.process);
        records.extend((!is_ours).then_some(record));
        records.extend(added.into_iter().map(|gap| Record { time, process, ..Event::from(gap).into() }));
        if records.len() >= RECORDS_PER_FRAME {
            writer.write(&mut records)?;
        }
    }
    writer.write(&mut records)
}

/// Tells whether there was anything of ours in it.
fn unwrap(event: &mut Event) -> bool {
    let mut has_changed = unwrap_message(event);
    event.visit_strings(&mut |traced| match traced {
        Traced::Text(string) | Traced::Entry(string) | Traced::Value { value: string, .. } => {
            has_changed |= wrapper::remove_text(string);
        }
        Traced::Arguments(words) => {
            words.iter_mut().for_each(|word| has_changed |= wrapper::remove_text(word))
        }
    });
    has_changed
}

fn unwrap_message(event: &mut Event) -> bool {
    let Event::Message(message) = event else { return false };
    let message = Arc::make_mut(message);
    wrapper::remove_words(&mut message.argv)
}
