//! The variables for want of which a program may have failed.

use bstr::ByteSlice;
use recording::{Missing, file_name};

use super::library_missing::fatal_lack;
use super::{facts, unfound};
use crate::findings::lost::{is_optional, names_in};
use crate::graph::{Graph, ImageId};
use crate::stderr::{has_any, last_words};
use crate::words::text;

/// A program asks for a few more, for its message, on its way out.
const LAST_QUESTIONS: usize = 2;
/// Not `variable` alone: data files have those too.
const OF_A_VARIABLE: [&str; 7] =
    ["KeyError", "nvironment", "not set", "be set", "unbound", "Undefined", "parameter null"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Want<'a> {
    pub variable: &'a [u8],
    /// What shows it, as in `could not find libfftw3.so`.
    pub sign: String,
}

/// Empty if the recorder found what was missed, which tells more.
pub fn of(graph: &Graph, image: ImageId) -> Vec<Want<'_>> {
    let search = |lists: &[&'static str], name: &[u8]| {
        let is_found = facts::hits(graph, &[image], name).iter().any(|it| file_name(&it.path) == name);
        let want = |list: &&'static str| Want {
            variable: list.as_bytes(),
            sign: format!("could not find {}", text(name)),
        };
        lists.iter().filter(|_| !is_found && !name.contains(&b'/')).map(want).collect()
    };
    if let Some(Missing::Library(name)) = fatal_lack(graph, image) {
        search(&["LD_LIBRARY_PATH"], name)
    } else if let Some(name) = unfound::fatal(graph, image) {
        search(&["PATH"], name)
    } else if let Some(name) = super::python_module::missing(graph, image) {
        search(&["PYTHONPATH", "PATH"], name)
    } else {
        absent(graph, image)
    }
}

/// Those that it lacks, and complained of or asked for last.
fn absent(graph: &Graph, image: ImageId) -> Vec<Want<'_>> {
    let Some(environment) = graph[image].environment.as_ref().filter(|it| it.has_all_names()) else {
        return Vec::new();
    };
    let complaints = last_words(graph, image).into_iter().filter(|line| has_any(line, &OF_A_VARIABLE));
    let named = complaints.flat_map(names_in).filter(|it| it.len() > 2 && **it == it.to_uppercase());
    let asked = graph.questions(image).rev().map(|(name, _)| &name[..]).filter(|name| !is_optional(name));
    let all = named
        .map(|it| (it, "complained of"))
        .chain(asked.take(LAST_QUESTIONS).map(|it| (it, "asked in vain for")));
    all.filter(|(name, _)| environment.get(name).is_none())
        .map(|(variable, verb)| Want { variable, sign: format!("{verb} {}", text(variable)) })
        .collect()
}
