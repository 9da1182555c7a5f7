//! The folder that the recordings of many hosts end up in.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use launchers::Known;
use recording::{EndReason, Event, Gap, Header, Key, Masker, Record, Writer};
use rustc_hash::FxHashMap;

use super::spool::RECORDING;
use super::survey::Survey;
use super::tidy;
use crate::output::{advice, give_to_caller};

pub struct Folder {
    path: PathBuf,
    is_new: bool,
    may_replace: bool,
    /// How many files each host has.
    counts: FxHashMap<String, usize>,
    gathered: Gathered,
}

#[derive(Default)]
pub struct Gathered {
    pub folder: PathBuf,
    pub files: Vec<PathBuf>,
    pub hosts: usize,
    pub processes: usize,
    pub bytes: u64,
    /// What is missing.
    pub gaps: Vec<Gap>,
}

impl Folder {
    /// A folder is read as one launch, so it must not hold the recordings of another.
    pub fn open(path: &Path, force: bool) -> Result<Self, String> {
        if path == Path::new("-") {
            return Err("the recordings of several hosts cannot go to stdout; name a folder with -o".into());
        }
        let is_new = !path.exists();
        let unwritable = |error| format!("cannot write into {}: {error}; {}", path.display(), advice(&error));
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unwritable)?;
        if is_new {
            give_to_caller(path);
        }
        let mut entries = fs::read_dir(path).map_err(unwritable)?.flatten();
        if !force && entries.any(|entry| entry.path().extension() == Some(RECORDING.as_ref())) {
            let path = path.display();
            return Err(format!(
                "{path} already holds recordings; name another folder with -o, or use --force"
            ));
        }
        Ok(Self {
            path: path.into(),
            is_new,
            may_replace: force,
            counts: Default::default(),
            gathered: Default::default(),
        })
    }

    /// A new folder `STEM.trace` here, with a number in its name if that is taken.
    pub fn numbered(stem: &str) -> Result<Self, String> {
        let mut paths = (1..).map(|number| PathBuf::from(file_name(stem, number)));
        Self::open(&paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default(), false)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn add(&mut self, survey: &Survey, key: &Key) -> io::Result<()> {
        self.write(&survey.host, |file| tidy::copy(survey, file, key))?;
        self.gathered.hosts += usize::from(self.counts.get(&survey.host) == Some(&1));
        self.gathered.processes += survey.processes;
        self.gathered.gaps.extend(survey.gaps.iter().map(|(_, gap)| gap.clone()));
        Ok(())
    }

    /// Writes a recording of nothing but these gaps.
    pub(super) fn add_gaps(&mut self, gaps: Vec<Gap>, key: &Key) -> io::Result<()> {
        let events =
            gaps.iter().cloned().map(Event::from).chain([Event::End { reason: EndReason::Finished }]);
        let mut records = events.map(Record::from).collect();
        self.gathered.gaps.extend(gaps);
        self.write("missing-hosts", |file| {
            Writer::new(file, &Header::default(), Masker::new(key.clone(), &Known))?.write(&mut records)
        })
    }

    /// Leaves no empty folder of our making.
    pub(super) fn close(self) -> Gathered {
        if self.is_new {
            let _ = fs::remove_dir(&self.path);
        }
        Gathered { folder: self.path, ..self.gathered }
    }

    fn write(&mut self, stem: &str, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.path)?;
        fill(draft.as_file())?;
        self.gathered.bytes += draft.as_file().metadata()?.len();
        give_to_caller(draft.path());
        let count = self.counts.entry(stem.into()).or_default();
        loop {
            *count += 1;
            let path = self.path.join(file_name(stem, *count));
            match if self.may_replace { draft.persist(&path) } else { draft.persist_noclobber(&path) } {
                Ok(_) => {
                    self.gathered.files.push(path);
                    break Ok(());
                }
                Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => draft = failure.file,
                Err(failure) => break Err(failure.error),
            }
        }
    }
}

/// No host's name has a plus sign, so one host's second file is never another's first.
fn file_name(stem: &str, number: usize) -> String {
    if number == 1 { format!("{stem}.{RECORDING}") } else { format!("{stem}+{number}.{RECORDING}") }
}
