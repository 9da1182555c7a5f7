//! Where a command, a library or a symbol is that a program said it missed.

use serde::{Deserialize, Serialize};

use crate::Bytes;

/// A look for what the process has just said is missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub name: Bytes,
    /// The folders that the program's own file names for its libraries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub run_path: Vec<Bytes>,
    pub hits: Vec<Hit>,
}

/// A file that has what is missing. For a library it may be another version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hit {
    pub path: Bytes,
    /// The library of the same name that the loader finds first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_by: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set_up: Option<SetUp>,
}

/// The line of a start-up file that supplies a file, when it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SetUp {
    pub file: Bytes,
    pub line: u32,
    pub text: Bytes,
    /// The line whose test keeps it to interactive shells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<u32>,
}

impl Search {
    /// Its strings that came from the traced process.
    pub(crate) fn strings(&mut self) -> impl Iterator<Item = &mut Bytes> {
        let of_hits = self.hits.iter_mut().flat_map(|hit| {
            let set_up = hit.set_up.iter_mut().flat_map(|it| [&mut it.file, &mut it.text]);
            [&mut hit.path].into_iter().chain(&mut hit.hidden_by).chain(set_up)
        });
        [&mut self.name].into_iter().chain(&mut self.run_path).chain(of_hits)
    }
}
