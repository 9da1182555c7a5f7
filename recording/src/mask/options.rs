//! Passwords that a program takes under an option whose name does not say so, as in `sshpass -p WORD`.

use std::ops::Range;

use bstr::ByteSlice;

use crate::{Bytes, file_name};

const OPTIONS: &[(&str, &str, Form)] = &[
    ("sshpass", "-p", Form::Plain),
    ("ipmitool", "-P", Form::Plain),
    ("redis-cli", "-a", Form::Plain),
    ("xauth", "MIT-MAGIC-COOKIE-1", Form::Plain),
    ("mysql", "-p", Form::Joined),
    ("mysqldump", "-p", Form::Joined),
    ("mariadb", "-p", Form::Joined),
    ("curl", "-u", Form::BehindUser),
    ("curl", "--user", Form::BehindUser),
];
/// How far after its program an option is looked for: in words of a command, and in bytes of a text.
const MOST_WORDS: usize = 32;
const MOST_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// In the option's word or the next.
    Plain,
    /// Only in the option's word.
    Joined,
    /// As in `user:password`.
    BehindUser,
}

/// Which of the words that follow this program holds a password, and where in it that begins.
fn password(program: &[u8], words: &[impl AsRef<[u8]>]) -> Option<(usize, usize)> {
    OPTIONS.iter().filter(|(name, ..)| name.as_bytes() == program).find_map(|&(_, option, form)| {
        let mut near = words.iter().map(AsRef::as_ref).take(MOST_WORDS);
        let is_it = |word: &[u8]| {
            word.strip_prefix(option.as_bytes()).is_some_and(|rest| rest.is_empty() || option.len() == 2)
        };
        // What follows sshpass's own option is another command.
        let at = near.position(is_it).filter(|&at| at == 0 || program != b"sshpass")?;
        let is_joined = form == Form::Joined || words[at].as_ref().len() > option.len();
        let (at, start) = if is_joined { (at, option.len()) } else { (at + 1, 0) };
        let word = words.get(at)?.as_ref();
        let start = if form == Form::BehindUser { word.find_byte(b':')? + 1 } else { start };
        (start < word.len() && !super::has_mask(word)).then_some((at, start))
    })
}

/// The arguments that hold a password, each with where it begins. The program need not be the first word.
pub fn in_arguments(argv: &[Bytes]) -> Vec<(usize, usize)> {
    let after = |at: usize| password(file_name(&argv[at]), &argv[at + 1..]).map(|it| (at + 1 + it.0, it.1));
    (0..argv.len()).filter_map(after).collect()
}

/// Where the password is in `rest`, the text of a script after the word `program`.
pub fn in_text(program: &[u8], rest: &[u8]) -> Option<Range<usize>> {
    OPTIONS.iter().find(|(name, ..)| name.as_bytes() == program && rest.starts_with(b" "))?;
    let near = &rest[..rest.len().min(MOST_BYTES)];
    let (mut words, mut starts, mut quote, mut start) = (Vec::new(), Vec::new(), None, 0);
    for (at, byte) in near.iter().copied().chain([b'\n']).enumerate() {
        let is_continued = byte == b'\n' && at < near.len() && near[..at].ends_with(b"\\");
        let is_end = (byte == b'\n' && !is_continued) || (quote.is_none() && b";&|".contains(&byte));
        if is_end || (quote.is_none() && byte.is_ascii_whitespace()) {
            if at > start {
                words.push(&near[start..at]);
                starts.push(start);
            }
            start = at + 1;
        } else if b"'\"".contains(&byte) && quote.is_none_or(|open| open == byte) {
            quote = quote.xor(Some(byte));
        }
        if is_end {
            break;
        }
    }
    let (at, start) = password(program, &words)?;
    let value = &words[at][start..];
    let inner = value.trim_start_with(|it| it == '\'' || it == '"');
    let is_computed = !value.starts_with(b"'") && matches!(inner, [b'$' | b'`', ..]);
    let start = starts[at] + start + value.len() - inner.len();
    let length = inner.trim_end_with(|it| "'\"`)".contains(it)).len();
    (length > 0 && !is_computed).then_some(start..start + length)
}
