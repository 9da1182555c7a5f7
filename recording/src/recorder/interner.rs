//! Stores each environment and text once, within bounded memory.

use rustc_hash::FxHashMap;

use crate::{Bytes, Environment, EnvironmentId, Event, TextId};

/// When a table holds this much it starts afresh, which only makes some things be stored again.
const TABLE_BYTES: usize = 8 << 20;
/// What an entry costs beyond its bytes.
const ENTRY_OVERHEAD: usize = 64;

/// An environment that the recording holds.
#[derive(Clone)]
pub struct Stored {
    pub id: EnvironmentId,
    environment: Environment,
}

#[derive(Default)]
pub struct Interner {
    environments: Table<Environment>,
    texts: Table<Bytes>,
}

#[derive(Default)]
struct Table<T> {
    ids: FxHashMap<T, u64>,
    bytes: usize,
    last_id: u64,
}

impl<T: Eq + std::hash::Hash> Table<T> {
    fn add(&mut self, value: T, bytes: usize) -> u64 {
        if self.bytes > TABLE_BYTES {
            self.ids.clear();
            self.bytes = 0;
        }
        self.bytes += bytes + ENTRY_OVERHEAD;
        self.last_id += 1;
        self.ids.insert(value, self.last_id);
        self.last_id
    }
}

impl Interner {
    /// Defines the environment, as a change to `base`, unless it is known.
    pub fn environment(
        &mut self,
        environment: Environment,
        base: Option<&Stored>,
        events: &mut Vec<Event>,
    ) -> Stored {
        if let Some((known, &id)) = self.environments.ids.get_key_value(&environment) {
            return Stored { id: EnvironmentId(id), environment: known.clone() };
        }
        let empty = Environment::default();
        let base_environment = base.map_or(&empty, |base| &base.environment);
        let edits = environment.edits_from(base_environment);
        // Rebuilt, it shares the base's entries instead of holding copies.
        let environment = base_environment.edited(&edits).unwrap_or(environment);
        let bytes = environment.entries().map(|entry| entry.len() + ENTRY_OVERHEAD).sum();
        let id = EnvironmentId(self.environments.add(environment.clone(), bytes));
        events.push(Event::Environment { id, base: base.map(|base| base.id), edits });
        Stored { id, environment }
    }

    pub fn text(&mut self, text: Bytes, events: &mut Vec<Event>) -> TextId {
        if let Some(&id) = self.texts.ids.get(&text) {
            return TextId(id);
        }
        let id = TextId(self.texts.add(text.clone(), text.len()));
        events.push(Event::Text { id, text });
        id
    }
}
