//! Says what would keep a variable, in the language of the shell and the file that lost it.

use bstr::ByteSlice;
use recording::{Shell, file_name};

use super::Blame;
use super::itself::is_start_up_file;
use crate::source::Location;

/// `old` and `new` are the values before and after the shell.
pub fn fix(
    blame: &Blame,
    shell: Shell,
    name: &[u8],
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Option<String> {
    let (old, shown) = (old?, name.as_bstr());
    let dropping = blame.edits.iter().rfind(|edit| !edit.dropped.is_empty()).filter(|_| new.is_some());
    let (place, through, means) = match dropping {
        Some(edit) => (&edit.cause.place, &edit.cause.through, &edit.cause.means),
        None => (blame.place.as_ref()?, &blame.through, &blame.means),
    };
    let at = location(place)?;
    let is_csh = shell == Shell::Tcsh;
    let is_list = old.contains(&b':') || name.ends_with(b"PATH");
    Some(match (means.as_deref(), new) {
        (Some("exec -c"), _) => format!("leave out `-c` from the exec at {at}"),
        (Some(module), _) if module.starts_with("module") || module.starts_with("ml") => {
            format!("take `{module}` out of {at}, or set {shown} again after it")
        }
        (_, Some(new)) if is_list && new.contains_str(old) => return None,
        (_, Some(_)) if is_list && is_csh => {
            format!("add to the list at {at} instead: `setenv {shown} \"...:${{{shown}}}\"`")
        }
        (_, Some(_)) if is_list => format!("add to the list at {at} instead: `{shown}=\"...:${shown}\"`"),
        (_, Some(_)) if is_csh => {
            format!("set it at {at} only where it is missing: `if (! $?{shown}) setenv {shown} ...`")
        }
        (_, Some(_)) => {
            format!("set it at {at} only where it is missing: `export {shown}=\"${{{shown}-...}}\"`")
        }
        (_, None) => {
            let outermost = through.last().unwrap_or(place).file.as_deref();
            match outermost.is_some_and(|file| is_start_up_file(file_name(file))) {
                true => format!(
                    "remove {at}, or keep it to interactive shells with `{}`",
                    interactive_guard(shell)
                ),
                false => format!("remove {at}, or narrow it so that it leaves {shown} alone"),
            }
        }
    })
}

fn location(place: &Location) -> Option<String> {
    let line = place.line?;
    Some(match &place.file {
        Some(file) => format!("line {line} of {}", file_name(file).as_bstr()),
        None => "that part of the command".into(),
    })
}

/// How a start-up file keeps a command to interactive shells.
pub fn interactive_guard(shell: Shell) -> &'static str {
    match shell {
        Shell::Tcsh => "if ($?prompt) ...",
        Shell::Zsh => "[[ -o interactive ]] && ...",
        _ => "case $- in *i*) ... ;; esac",
    }
}
