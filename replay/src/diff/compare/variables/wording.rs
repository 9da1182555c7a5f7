//! Says how a variable differs.

use bstr::ByteSlice;
use recording::{Bytes, Variable, has_mask};

use super::Case;
use crate::diff::Kind;
use crate::diff::compare::Comparison;
use crate::diff::found::{Found, brief};
use crate::diff::noise::Context;
use crate::variables::{elements, is_list, value_of};
use crate::words::some_of;

impl Case<'_> {
    pub fn describe(&self, comparison: &Comparison<'_>, context: Context) -> Found {
        let name = brief(self.name);
        let mut found = Found::new(Kind::Variable, self.name, String::new());
        (found.good, found.bad) = (self.good.map(value_of), self.bad.map(value_of));
        let pieces = |variable: Option<Variable<'_>>| -> Vec<Bytes> {
            let split =
                |value| if is_list(self.name) { elements(value) } else { value.split_str(" ").collect() };
            variable.map(|it| split(it.value)).into_iter().flatten().map(Bytes::from).collect()
        };
        let (old, new) = (pieces(self.good), pieces(self.bad));
        let [old, new] = [&old, &new].map(|pieces| pieces.iter().map(|piece| &piece[..]).collect::<Vec<_>>());
        (found.gone, found.came) = comparison.changes(&old, &new, context);
        (found.before, found.after) = match (self.good, self.bad) {
            (Some(good), Some(bad)) if good.cut || bad.cut => {
                (format!("{name} was cut short in "), String::new())
            }
            (Some(good), Some(_)) if !context.masks_compare && has_mask(good.value) => {
                (format!("{name} is masked under another key in "), String::new())
            }
            (Some(_), Some(_)) if is_list(self.name) && found.gone.len() + found.came.len() > 0 => {
                (format!("{name} {} in ", list_change(&found.gone, &found.came)), String::new())
            }
            (Some(good), Some(bad)) => {
                let (good, bad) = contrast(good.value, bad.value);
                (format!("{name} is `{bad}` in "), format!(", not `{good}`"))
            }
            (Some(good), None) => {
                (format!("{name} is missing in "), format!(" (good: `{}`)", brief(good.value)))
            }
            (None, bad) => (
                format!("{name}={} is set in ", brief(bad.map_or(b"", |it| it.value))),
                ", and not in the good run".to_owned(),
            ),
        };
        found
    }
}

/// Long values from a little before where they part.
fn contrast(good: &[u8], bad: &[u8]) -> (String, String) {
    let common = good.iter().zip(bad).take_while(|(good, bad)| good == bad).count();
    let tail = |value: &[u8]| {
        if common > 60 { format!("…{}", brief(&value[common - 20..])) } else { brief(value) }
    };
    (tail(good), tail(bad))
}

fn list_change(gone: &[Bytes], came: &[Bytes]) -> String {
    let (old, new): (rustc_hash::FxHashSet<_>, rustc_hash::FxHashSet<_>) =
        (gone.iter().collect(), came.iter().collect());
    let told = |verb: &str, elements: Vec<&Bytes>, end: &str| {
        let names: Vec<_> = elements
            .iter()
            .map(|it| if it.is_empty() { "an empty element".to_owned() } else { brief(it) })
            .collect();
        (!names.is_empty()).then(|| format!("{verb} {}{end}", some_of(&names, 2)))
    };
    let parts = [
        told("lacks", gone.iter().filter(|it| !new.contains(it)).collect(), ""),
        told("gains", came.iter().filter(|it| !old.contains(it)).collect(), ""),
        told("has", came.iter().filter(|it| old.contains(it)).collect(), " at another place in its order"),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", and ")
}
