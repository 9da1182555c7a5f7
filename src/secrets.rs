//! The user's key, under which secrets are masked.

use anyhow::Context;
use recording::{Key, Masker};

pub fn key() -> anyhow::Result<Key> {
    Key::of_user().context("cannot make a key to mask secrets with")
}

pub fn masker() -> anyhow::Result<Masker> {
    Ok(Masker::new(key()?, &launchers::Known))
}
