//! Writes what was exported: for the owner alone, whole or not at all, and over nothing.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, ensure};
use tempfile::NamedTempFile;

use crate::message::finish;

pub struct Document {
    /// Its name in the folder, if there are several.
    pub name: String,
    pub content: Vec<u8>,
    pub is_text: bool,
}

/// Writes one document to `path`, or several into a folder there.
pub fn save(path: &Path, documents: &[Document], force: bool) -> anyhow::Result<()> {
    let is_stdout = path.as_os_str() == "-";
    let saved = match documents {
        [document] if is_stdout => return to_stdout(document),
        [document] => to_file(path, &document.content, force),
        _ => {
            ensure!(!is_stdout, "these are {} recordings; give -o a folder for them", documents.len());
            to_folder(path, documents, force)
        }
    };
    saved.with_context(|| format!("cannot write {}", path.display()))
}

fn to_stdout(document: &Document) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    ensure!(document.is_text || !stdout.is_terminal(), "this is not text; redirect stdout, or name a file");
    finish(stdout.write_all(&document.content).and_then(|()| stdout.flush())).map(drop)
}

fn to_file(path: &Path, content: &[u8], force: bool) -> anyhow::Result<()> {
    ensure!(!path.is_dir(), "it is a folder; name a file");
    // A device or a pipe is written to, never replaced.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(OpenOptions::new().write(true).open(path)?.write_all(content)?);
    }
    ensure!(force || path.symlink_metadata().is_err(), "it exists; --force overwrites it");
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    publish(draft(path.parent().unwrap_or(&path), content)?, &path, force)
}

fn to_folder(path: &Path, documents: &[Document], force: bool) -> anyhow::Result<()> {
    let is_new = !path.exists();
    if is_new {
        DirBuilder::new().mode(0o700).create(path)?;
    }
    ensure!(path.is_dir(), "it is a file, and {} recordings need a folder", documents.len());
    ensure!(
        force || fs::read_dir(path)?.next().is_none(),
        "it exists and is not empty; --force writes into it"
    );
    let write = || {
        let drafts = documents.iter().map(|document| draft(path, &document.content));
        let drafts = drafts.collect::<anyhow::Result<Vec<_>>>()?;
        drafts
            .into_iter()
            .zip(documents)
            .try_for_each(|(draft, document)| publish(draft, &path.join(&document.name), force))
    };
    write().inspect_err(|_| _ = is_new.then(|| fs::remove_dir_all(path)))
}

/// A closed file with mode 0600, which vanishes unless it is published.
fn draft(folder: &Path, content: &[u8]) -> anyhow::Result<tempfile::TempPath> {
    // The library's own errors name the draft, which would only puzzle.
    let mut file = NamedTempFile::new_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn publish(draft: tempfile::TempPath, path: &Path, force: bool) -> anyhow::Result<()> {
    Ok(if force { draft.persist(path) } else { draft.persist_noclobber(path) }
        .map_err(|failed| failed.error)?)
}
