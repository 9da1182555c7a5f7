//! Reading names, numbers and options.

use std::str::FromStr;

use bstr::ByteSlice;
use recording::Bytes;

/// Whether the name fits one of the patterns, which may begin or end with `*`.
pub fn matches(patterns: &[&str], name: &[u8]) -> bool {
    patterns.iter().any(|pattern| match pattern.as_bytes() {
        [start @ .., b'*'] => name.starts_with(start),
        [b'*', end @ ..] => name.ends_with(end),
        whole => name == whole,
    })
}

/// The words of a command, with any that hold shell text split too, and without their quotes.
pub fn shell_words(argv: &[Bytes]) -> Vec<&[u8]> {
    let words = argv.iter().flat_map(|word| word.fields_with(|letter| " \t\n\"'\\".contains(letter)));
    words.collect()
}

pub(crate) fn number<T: FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok()?.parse().ok()
}

/// The port in `host:port`.
pub(crate) fn port_of(address: &[u8]) -> Option<u16> {
    number(address.rsplit_str(":").next()?)
}

/// The values given as `OPTION VALUE` or `OPTION=VALUE`.
pub(crate) fn option_values<'a, W: AsRef<[u8]>>(
    words: &'a [W],
    options: &[&str],
) -> impl Iterator<Item = &'a [u8]> {
    words.iter().enumerate().filter_map(move |(index, word)| {
        options.iter().find_map(|option| match word.as_ref().strip_prefix(option.as_bytes())? {
            [] => words.get(index + 1).map(AsRef::as_ref),
            [b'=', value @ ..] => Some(value),
            _ => None,
        })
    })
}

/// The names in the options' values, which are lists such as `A,B=1`.
pub(crate) fn listed_names<'a>(argv: &'a [Bytes], options: &[&str]) -> Vec<&'a [u8]> {
    let items = option_values(argv, options).flat_map(|list| list.split_str(","));
    items.filter_map(|item| item.split_str("=").next()).collect()
}

/// What follows the options. `values_of` tells how many more words each uses up.
pub(crate) fn operands(words: &[Bytes], values_of: impl Fn(&[u8]) -> usize) -> &[Bytes] {
    let mut index = 0;
    while let Some(option) = words.get(index).filter(|word| word.starts_with(b"-")) {
        index += 1 + values_of(option);
    }
    words.get(index..).unwrap_or_default()
}

pub(crate) fn joined(words: &[Bytes]) -> Vec<u8> {
    bstr::join(" ", words)
}
