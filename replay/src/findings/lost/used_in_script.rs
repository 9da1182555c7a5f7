//! A script that failed expands it.

use bstr::ByteSlice;
use recording::{Bytes, ShellInput, file_name};
use rustc_hash::FxHashMap;

use super::{Judge, Need, Victim, names_in};
use crate::failure::has_failed;
use crate::graph::{Graph, ImageId};
use crate::source::script_pieces;
use crate::words::text;

/// A script may hand the value to the program that fails, a few wrappers down.
const MOST_LEVELS: usize = 4;

pub(super) fn sign<'a>(victim: &'a Victim<'a>) -> Judge<'a> {
    let graph = victim.graph;
    let mut uses: FxHashMap<Vec<u8>, (ImageId, String)> = FxHashMap::default();
    let shells = graph
        .ancestry(victim.image)
        .take(MOST_LEVELS)
        .filter(|&image| graph[image].program.shell().is_some());
    for shell in shells.filter(|&shell| has_failed(graph, shell)) {
        for (path, first_line, piece) in own_text(graph, shell) {
            for (line, number) in piece.lines().zip(u64::from(first_line)..) {
                for name in expansions(line) {
                    let place = || {
                        path.map_or_else(
                            || "its command".to_owned(),
                            |path| format!("{}:{number}", text(path)),
                        )
                    };
                    uses.entry(name.to_vec()).or_insert_with(|| (shell, place()));
                }
            }
        }
    }
    Box::new(move |loss, origin| {
        // A script that unsets a variable itself may have used it before.
        (loss.actor != loss.at || origin.is_in_start_up_file).then_some(())?;
        let name = loss.difference.name;
        let (shell, place) = uses.get(name).filter(|(shell, _)| graph.leads_to(loss.at, *shell))?;
        Need::of(loss, 3, true, format!("{} uses ${} in {place}", graph.title(*shell), text(name)))
    })
}

/// The shell's script or `-c` text, without its start-up files.
fn own_text(graph: &Graph, shell: ImageId) -> Vec<(Option<&Bytes>, u32, Bytes)> {
    let script = match graph[shell].program.shell_input() {
        ShellInput::Command(command) => return vec![(None, 1, command)],
        ShellInput::Script(path) => path,
        ShellInput::Stdin => "-".into(),
    };
    let own = script_pieces(graph, shell).filter(|(path, ..)| file_name(path) == file_name(&script));
    own.map(|(path, first_line, text)| (Some(path), first_line, text.clone())).collect()
}

/// `$NAME`, `${NAME}` and tcsh's `$?NAME`, but not one that has a default to fall back on.
fn expansions(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let code =
        if line.trim_start().starts_with(b"#") { b"" } else { line.split_str(" #").next().unwrap_or(line) };
    code.split_str("$").skip(1).filter_map(move |rest| {
        let is_braced = rest.starts_with(b"{");
        let rest = rest.trim_start_with(|letter| "{?".contains(letter));
        let name = names_in(rest).next()?;
        let after = rest[name.len()..].trim_start_with(|letter| letter == ':');
        let has_default = is_braced && matches!(after, [b'-' | b'=', next, ..] if *next != b'}');
        (!has_default && !extends(code, name)).then_some(name)
    })
}

/// `NAME=new:$NAME` and `NAME=$NAME:new` work just as well when the list was not set.
fn extends(code: &[u8], name: &[u8]) -> bool {
    let has =
        |before: &str, after: &str| code.contains_str([before.as_bytes(), name, after.as_bytes()].concat());
    has("", "=") && (has(":$", "") || has(":${", "") || has("$", ":") || has("${", "}:"))
}
