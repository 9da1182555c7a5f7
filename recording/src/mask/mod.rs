//! Replaces secrets with keyed hashes, wherever they appear.

mod key;
mod options;
mod spot;
mod strings;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

pub use self::key::Key;
use self::spot::Spotter;
pub(crate) use self::spot::ends_inside_key;
pub use self::strings::Traced;
use crate::{Bytes, Conventions, Event, Record, Variable};

const MASK_START: &str = "[masked:";
const DIGEST_LENGTH: usize = 12;
/// A shorter value is masked where its name stands, but is too likely to occur by chance elsewhere.
const SHORTEST_HUNTED: usize = 6;
/// A run that meets more secrets than this stops looking for the oldest.
const MOST_HUNTED: usize = 1 << 15;
const SETTINGS: [&str; 8] =
    ["default", "disable", "disabled", "enable", "enabled", "required", "always", "unknown"];

/// Whether any part of this value was masked.
pub fn has_mask(value: &[u8]) -> bool {
    value.contains_str(MASK_START)
}

fn is_mask(value: &[u8]) -> bool {
    value.starts_with(MASK_START.as_bytes()) && value.trim_end().len() == MASK_START.len() + DIGEST_LENGTH + 1
}

pub struct Masker {
    key: Key,
    spotter: Spotter,
    hunted: VecDeque<Bytes>,
    is_hunted: FxHashSet<Bytes>,
    matcher: Option<AhoCorasick>,
}

impl Masker {
    pub fn new(key: Key, conventions: &'static dyn Conventions) -> Self {
        Self {
            key,
            spotter: Spotter(conventions),
            hunted: VecDeque::new(),
            is_hunted: FxHashSet::default(),
            matcher: None,
        }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Masks in all of the records what any of them, or an earlier one, shows to be a secret.
    /// Returns the secrets that were new.
    pub fn mask(&mut self, records: &mut [Record]) -> Vec<Bytes> {
        let mut new = Vec::new();
        let mut names_secret = Vec::with_capacity(records.len());
        for record in records.iter_mut() {
            names_secret.push(self.learn(&mut record.event, &mut new));
        }
        if !new.is_empty() {
            self.matcher = AhoCorasick::new(&self.hunted).ok();
        }
        for (record, names_secret) in records.iter_mut().zip(names_secret) {
            let spotter = names_secret.then_some(self.spotter);
            if spotter.is_some() || self.matcher.is_some() {
                each_string(&mut record.event, spotter, &mut |string, start, spans| {
                    self.replace(string, start, spans)
                });
            }
        }
        new
    }

    fn learn(&mut self, event: &mut Event, new: &mut Vec<Bytes>) -> bool {
        let mut names_secret = false;
        each_string(event, Some(self.spotter), &mut |string, _, spans| {
            names_secret |= !spans.is_empty();
            for secret in spans.into_iter().map(|span| &string[span]) {
                // A key of many lines may be shown a line at a time.
                let lines = secret.lines().filter(|line| line.len() >= 16 && !line.starts_with(b"-----"));
                std::iter::once(secret).chain(lines).for_each(|secret| self.hunt(secret.into(), new));
            }
        });
        names_secret
    }

    fn hunt(&mut self, secret: Bytes, new: &mut Vec<Bytes>) {
        let is_setting = SETTINGS.iter().any(|setting| secret.eq_ignore_ascii_case(setting.as_bytes()));
        if secret.len() < SHORTEST_HUNTED
            || is_setting
            || has_mask(&secret)
            || !self.is_hunted.insert(secret.clone())
        {
            return;
        }
        if self.hunted.len() == MOST_HUNTED
            && let Some(oldest) = self.hunted.pop_front()
        {
            self.is_hunted.remove(&oldest);
        }
        self.hunted.push_back(secret.clone());
        new.push(secret);
    }

    /// Masks `spans`, and every known secret from `start` on.
    fn replace(&self, string: &mut Bytes, start: usize, mut spans: Vec<Range<usize>>) {
        if let Some(matcher) = &self.matcher {
            let found = matcher.find_overlapping_iter(&string[start..]);
            spans.extend(found.map(|found| start + found.start()..start + found.end()));
        }
        if string.is_cut() {
            spans.extend(self.cut_secret(&string[start..]).map(|length| string.len() - length..string.len()));
        }
        if spans.is_empty() {
            return;
        }
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, span| {
            let overlaps = next.start < span.end;
            span.end = if overlaps { span.end.max(next.end) } else { span.end };
            overlaps
        });
        let mut masked = Vec::with_capacity(string.len());
        let mut done = 0;
        for span in spans {
            masked.extend_from_slice(&string[done..span.start]);
            done = span.end;
            masked.extend_from_slice(
                format!("{MASK_START}{}]", self.key.digest(&string[span.clone()])).as_bytes(),
            );
            // Later lines keep their numbers.
            masked.extend(string[span].iter().filter(|&&byte| byte == b'\n'));
        }
        masked.extend_from_slice(&string[done..]);
        *string = string.with_content(&masked);
    }

    /// How much of the end of a cut string is the beginning of a known secret.
    fn cut_secret(&self, text: &[u8]) -> Option<usize> {
        let overlap = |secret: &Bytes| {
            let tail = &text[text.len().saturating_sub(secret.len())..];
            let mut starts = memchr::memmem::find_iter(tail, &secret[..SHORTEST_HUNTED]);
            starts.find(|&start| secret.starts_with(&tail[start..])).map(|start| tail.len() - start)
        };
        self.hunted.iter().filter_map(overlap).max()
    }
}

/// Gives `act` each string, where its value begins, and the spans that the spotter finds in it.
fn each_string(
    event: &mut Event,
    spotter: Option<Spotter>,
    act: &mut impl FnMut(&mut Bytes, usize, Vec<Range<usize>>),
) {
    let mut treat = |string: &mut Bytes, start: usize, is_secret: bool| {
        let spans = match spotter {
            _ if is_secret => std::iter::once(start..string.len()).collect(),
            Some(spotter) => spotter
                .spans(&string[start..])
                .into_iter()
                .map(|span| start + span.start..start + span.end)
                .collect(),
            None => Vec::new(),
        };
        act(string, start, spans);
    };
    let is_secret = |name: &[u8], value: &[u8]| spotter.is_some_and(|spotter| spotter.is_secret(name, value));
    event.visit_strings(&mut |traced| match traced {
        Traced::Text(text) => treat(text, 0, false),
        Traced::Value { name, value } => treat(value, 0, is_secret(name, value)),
        Traced::Entry(entry) => match Variable::parse(entry) {
            Some(Variable { name, value, .. }) => {
                let (start, is_secret) = (name.len() + 1, is_secret(name, value) && !is_function(value));
                treat(entry, start, is_secret);
            }
            None => treat(entry, 0, false),
        },
        Traced::Arguments(argv) => {
            let mut passwords = spotter.map(|_| options::in_arguments(argv)).unwrap_or_default();
            passwords.sort_unstable();
            for index in 0..argv.len() {
                if let Ok(found) = passwords.binary_search_by_key(&index, |password| password.0) {
                    treat(&mut argv[index], passwords[found].1, true);
                    continue;
                }
                let is_option_value = spotter.is_some_and(|spotter| spotter.is_secret_argument(argv, index));
                let assigned = Variable::parse(&argv[index])
                    .filter(|word| !word.name.contains(&b' ') && !word.value.contains(&b';'))
                    .filter(|word| is_secret(word.name, word.value) && !word.value.starts_with(b"$"));
                match assigned {
                    Some(word) if !is_option_value && !follows_command_flag(argv, index) => {
                        let start = word.name.len() + 1;
                        treat(&mut argv[index], start, true);
                    }
                    _ => treat(&mut argv[index], 0, is_option_value),
                }
            }
        }
    });
}

/// An exported bash function is code, whatever its name.
fn is_function(value: &[u8]) -> bool {
    value.starts_with(b"() {")
}

/// After `-c`, `TOKEN=x command` is a script and not one assignment.
fn follows_command_flag(argv: &[Bytes], index: usize) -> bool {
    index > 0 && argv[index - 1].starts_with(b"-") && argv[index - 1].ends_with(b"c")
}
