//! Which files a program is made of, and where they lie.

use serde::{Deserialize, Serialize};

use crate::Bytes;

/// A binary or a shared library.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LoadedFile {
    /// Live, with links resolved; in a log, as the loader opened it.
    pub path: Bytes,
    /// The linker's hash of its contents, in hex.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// In seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mount {
    pub path: Bytes,
    /// The type of file system, such as `nfs4`.
    pub kind: String,
    /// Separated by commas; those that name a path or an address are left out.
    pub options: Bytes,
}

impl Mount {
    /// Its strings that came from the traced process.
    pub(crate) fn strings(&mut self) -> [&mut Bytes; 2] {
        [&mut self.path, &mut self.options]
    }
}
