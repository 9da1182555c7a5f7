//! Resolves the ids under which a recording stores environments and texts.

use rustc_hash::FxHashMap;

use crate::{Bytes, Environment, EnvironmentId, Event, TextId};

/// Entries in all environments of one recording; about 3 GiB of references.
const MOST_ENTRIES: usize = 1 << 27;
const MOST_MODELS: usize = 4;

#[derive(Default)]
pub struct Tables {
    environments: FxHashMap<EnvironmentId, Environment>,
    texts: FxHashMap<TextId, Bytes>,
    entries: usize,
    /// By length: the latest environments that were like no earlier one.
    models: FxHashMap<usize, Vec<Environment>>,
}

impl Tables {
    /// Takes note of a definition, and ignores other events. An environment whose base was
    /// lost stays unknown, as do those past the limit.
    pub fn define(&mut self, event: &Event) {
        match event {
            Event::Environment { id, base, edits } if self.entries < MOST_ENTRIES => {
                let base = base.map_or(Some(Environment::default()), |base| self.environment(base).cloned());
                if let Some(environment) = base.and_then(|base| base.edited(edits)) {
                    self.entries += environment.entries().len();
                    let environment = self.shared(environment);
                    self.environments.insert(*id, environment);
                }
            }
            Event::Text { id, text } => _ = self.texts.insert(*id, text.clone()),
            _ => {}
        }
    }

    /// The ranks of a host differ in a few variables only.
    fn shared(&mut self, environment: Environment) -> Environment {
        let models = self.models.entry(environment.entries().len()).or_default();
        models.iter().find_map(|model| environment.sharing(model)).unwrap_or_else(|| {
            models.truncate(MOST_MODELS - 1);
            models.insert(0, environment.clone());
            environment
        })
    }

    pub fn environment(&self, id: EnvironmentId) -> Option<&Environment> {
        self.environments.get(&id)
    }

    pub fn text(&self, id: TextId) -> Option<&Bytes> {
        self.texts.get(&id)
    }
}
