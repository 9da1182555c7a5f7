//! What a recording says of the files and calls of a process in trouble.

use bstr::ByteSlice;
use recording::{Event, FailedCall, FileFacts, Hit, Search, Space};

use crate::evidence::excerpt;
use crate::graph::{Graph, ImageId};
use crate::stderr::said;
use crate::variables::Origins;
use crate::words::text;

pub fn files(graph: &Graph, image: ImageId) -> impl DoubleEndedIterator<Item = &FileFacts> {
    graph.events(image).filter_map(|event| if let Event::File(file) = event { Some(&**file) } else { None })
}

pub fn file<'a>(graph: &'a Graph, image: ImageId, path: &[u8]) -> Option<&'a FileFacts> {
    files(graph, image).rfind(|file| *file.path == *path)
}

pub fn failed_calls(graph: &Graph, image: ImageId) -> impl DoubleEndedIterator<Item = &FailedCall> {
    graph.events(image).filter_map(|event| if let Event::CallFailed(it) = event { Some(&**it) } else { None })
}

/// The recorder looks for a few of many processes that miss the same thing. None in a log.
pub fn search<'a>(graph: &'a Graph, images: &[ImageId], name: &[u8]) -> Option<&'a Search> {
    images.iter().flat_map(|&image| graph.events(image)).find_map(|event| match event {
        Event::Search(search) if *search.name == *name => Some(&**search),
        _ => None,
    })
}

pub fn hits<'a>(graph: &'a Graph, images: &[ImageId], name: &[u8]) -> &'a [Hit] {
    search(graph, images, name).map_or(&[], |search| &search.hits)
}

/// The first line of its stderr with these words, as evidence.
pub fn quote(graph: &Graph, image: ImageId, words: impl AsRef<[u8]>) -> Option<String> {
    Some(format!("stderr: {}", excerpt(graph, image, said(graph, image, &[words])?)))
}

/// With the line that went there.
pub fn working_folder(graph: &Graph, image: ImageId, cwd: &[u8]) -> String {
    let place = Origins::new(graph).of_element(image, "PWD", cwd).and_then(|it| it.location.brief());
    format!(
        "its working directory was {}{}",
        text(cwd),
        place.map(|it| format!(", since {it}")).unwrap_or_default()
    )
}

/// `/x is on /, of type ext4 (rw,noexec)`.
pub fn mount(file: &FileFacts) -> Option<String> {
    let mount = file.mount.as_ref()?;
    let telling =
        mount.options.split_str(",").filter(|it| launchers::matches(&["ro", "rw", "noexec", "nosuid"], it));
    let (path, options) = (file.nearest.as_ref().unwrap_or(&file.path), text(&bstr::join(",", telling)));
    Some(format!("{} is on the mount {}, of type {} ({options})", text(path), text(&mount.path), mount.kind))
}

/// Why a path could not be reached, as far down as it could.
pub fn unreachable(file: &FileFacts) -> Option<String> {
    let (path, nearest) = (text(&file.path), text(file.nearest.as_ref()?));
    (nearest != "." || file.link.is_some()).then_some(())?;
    Some(match &file.link {
        Some(target) => format!("{path} is a link to {}, which cannot be reached", text(target)),
        None if file.error.as_ref()?.is("EACCES") => {
            format!("{nearest} is closed to this user ({})", rights(file))
        }
        None => format!("{nearest} is the deepest part of that path that exists"),
    })
}

pub fn rights(file: &FileFacts) -> String {
    format!("mode {:o}, owner {}", file.mode & 0o7777, file.owner)
}

pub fn is_folder(file: &FileFacts) -> bool {
    file.mode & 0o170_000 == 0o040_000
}

pub fn is_full(space: &Space) -> bool {
    space.free_bytes < 64 << 10 || space.free_files == Some(0)
}

/// What an error of a call on a path means.
pub fn meaning(error: &recording::Errno) -> String {
    match &*error.0 {
        "ENOENT" => "does not exist".into(),
        "EACCES" | "EPERM" => "is closed to this user".into(),
        "ENOTDIR" => "is not a folder".into(),
        "EROFS" => "is on a read-only file system".into(),
        "ESTALE" => "has a stale handle of a network file system".into(),
        _ => format!("cannot be used ({error})"),
    }
}

/// The error that a message gives in the C library's words.
pub fn error_in(line: &[u8]) -> Option<recording::Errno> {
    let errors = [
        ("no such file or directory", "ENOENT"),
        ("permission denied", "EACCES"),
        ("not a directory", "ENOTDIR"),
        ("read-only file system", "EROFS"),
        ("no space left on device", "ENOSPC"),
        ("disk quota exceeded", "EDQUOT"),
        ("stale file handle", "ESTALE"),
    ];
    let line = line.to_ascii_lowercase();
    errors.iter().find(|(words, _)| line.contains_str(words)).map(|&(_, name)| name.into())
}
