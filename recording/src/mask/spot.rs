//! Spots secrets by their name or their shape.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::{Regex, RegexBuilder};

use crate::{Bytes, Conventions};

/// A name with one of these as a word, or as a word's end, holds a secret.
const SECRET_ENDINGS: &[&str] = &[
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "COOKIE",
    "APIKEY",
    "AUTHKEY",
    "SECRETKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
    "SSHPASS",
    "JWT",
];
/// These are too common to count alone in lower case, or anywhere but at a name's end.
const SECRET_LAST_WORDS: &[&str] = &["KEY", "PASS", "PW", "AUTH", "PAT", "CREDS", "AUTHORIZATION"];
/// A name that ends so says where a secret is, or something else about it.
const HARMLESS_LAST_WORDS: &[&str] = &[
    "FILE", "PATH", "DIR", "SOCK", "SOCKET", "URL", "URI", "ENDPOINT", "COMMAND", "CMD", "NAME", "TYPE",
    "LENGTH", "SIZE", "TIMEOUT", "STDIN",
];
/// Words after which a name and its value follow as two more words.
const SETTERS: &[&str] = &["setenv", "-genv", "-env", "--genv", "--env", "-mca", "--mca", "--pmixmca"];
/// As much of a word is looked at to tell whether a machine made it.
const TELLING_LENGTH: usize = 64;

/// Each alternative has one group, around the secret.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"\b((?:gh[oprsu]_|github_pat_|glpat-|hf_|npm_|pypi-|xox[abeprs]-|[rs]k_live_|sk-|AIza|hvs\.)[\w-]{20,})",
        r"\b((?:AKIA|ASIA)[0-9A-Z]{16})\b",
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
        r"MUNGE:([A-Za-z0-9+/=]{16,})",
        r"(?s)PRIVATE KEY(?: BLOCK)?-----\s+([\w+/].*?)(?:\s*-----END|\z)",
        r"://[^\s/:@]*:([^\s/@$][^\s/@]*)@",
        r"\b(?:Bearer|Authorization: *(?:Basic|[Tt]oken)) +([\w.~+/=-]{12,})",
        r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|\.webhook\.office\.com/\w+)/([\w/@-]{16,})",
        r"\bbot(\d{6,}:[\w-]{30,})",
    ];
    RegexBuilder::new(&shapes.join("|")).unicode(false).build().expect("the shapes are valid")
});

#[derive(Clone, Copy)]
pub struct Spotter(pub &'static dyn Conventions);

impl Spotter {
    pub fn is_secret(self, name: &[u8], value: &[u8]) -> bool {
        let is = |word: &[u8], known: &[&str]| {
            known.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
        };
        let mut words = name.rsplit(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty());
        let (Some(last), has_more) = (words.next(), words.clone().next().is_some()) else { return false };
        if value.is_empty() || super::is_mask(value) {
            return false;
        }
        let has_secret_ending = |word: &[u8]| {
            SECRET_ENDINGS
                .iter()
                .any(|ending| is(&word[word.len().saturating_sub(ending.len())..], &[ending]))
        };
        self.0.is_secret(name)
            || (is(last, SECRET_LAST_WORDS) && (has_more || last.iter().all(u8::is_ascii_uppercase)))
            || (is(last, &["PWD"]) && has_more && !value.starts_with(b"/"))
            || (name.contains_str("_KEY_") && !is(last, HARMLESS_LAST_WORDS))
            || (!is(last, HARMLESS_LAST_WORDS) && (has_secret_ending(last) || words.any(has_secret_ending)))
    }

    /// Whether this argument is the value of a secret option, as in `--token VALUE`.
    pub fn is_secret_argument(self, argv: &[Bytes], index: usize) -> bool {
        let Some(name) = index.checked_sub(1).map(|before| &argv[before]) else { return false };
        let follows_setter = index >= 2 && is_setter(&argv[index - 2]);
        (name.starts_with(b"-") || follows_setter)
            && name.iter().all(|&byte| is_name_byte(byte))
            && !argv[index].starts_with(b"-")
            && self.is_secret(name, &argv[index])
    }

    /// Where free text holds secrets: script text, stderr, an argument.
    pub fn spans(self, text: &[u8]) -> Vec<Range<usize>> {
        let mut spans = Vec::new();
        if text.len() >= 8 && SHAPES.is_match(text) {
            let groups = SHAPES.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
            spans.extend(groups.map(|group| group.range()));
        }
        let mut previous: &[u8] = b"";
        let mut at = 0;
        while let Some(skipped) = text[at..].iter().position(|&byte| is_name_byte(byte)) {
            let start = at + skipped;
            at = start + text[start..].iter().take_while(|&&byte| is_name_byte(byte)).count();
            let name = &text[start..at];
            let takes_next_word = name.starts_with(b"--") || is_setter(previous);
            previous = name;
            spans.extend(
                super::options::in_text(name, &text[at..]).map(|span| at + span.start..at + span.end),
            );
            if let Some(rest) = after_separator(&text[at..], takes_next_word)
                && self.is_secret(name, b"?")
                && let Some(value) = literal_value(rest)
                && self.is_secret(name, &rest[value.clone()])
            {
                let offset = text.len() - rest.len();
                at = offset + value.end;
                spans.push(offset + value.start..at);
            }
        }
        spans.retain(|span| !super::is_mask(&text[span.clone()]));
        spans
    }
}

/// Whether a private key has begun and not yet ended. Its later lines would not be known for one by
/// themselves, so they must be masked together with its first.
pub fn ends_inside_key(text: &[u8]) -> bool {
    const LONGEST_KEY: usize = 16 << 10;
    let last = text[text.len().saturating_sub(LONGEST_KEY)..].rsplit_once_str("-----BEGIN ");
    last.and_then(|(_, key)| key.split_once_str("\n")).is_some_and(|(heading, rest)| {
        heading.contains_str("PRIVATE KEY")
            && heading.trim_end().ends_with(b"-----")
            && !rest.contains_str("-----END")
    })
}

fn is_setter(word: &[u8]) -> bool {
    SETTERS.iter().any(|setter| word == setter.as_bytes())
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

/// What follows a name's `=`, or another way of giving it a value.
fn after_separator(text: &[u8], takes_next_word: bool) -> Option<&[u8]> {
    let unquoted = text.strip_prefix(b"\"").or(text.strip_prefix(b"'")).unwrap_or(text);
    match skip_blanks(unquoted) {
        [b'=', b'=' | b'~', ..] => None,
        // In a shell, `NAME= command` gives NAME no value.
        [b'=', rest @ ..] if text.starts_with(b"=") => Some(rest),
        [b'=', rest @ ..] if !text.starts_with(b"\" ") => Some(skip_blanks(rest)),
        [b':', b'=' | b'-', rest @ ..] => Some(rest),
        // After a colon comes prose, unless it is quoted or looks made by a machine.
        [b':', rest @ ..] => Some(skip_blanks(rest)).filter(|rest| {
            let word = rest[..rest.len().min(TELLING_LENGTH)].fields().next().unwrap_or_default();
            unquoted.len() < text.len() || (word.len() >= 8 && word.iter().any(u8::is_ascii_digit))
        }),
        rest if takes_next_word && text.first().is_some_and(|byte| b" \t".contains(byte)) => {
            Some(rest).filter(|rest| !rest.starts_with(b"-"))
        }
        _ => None,
    }
}

fn skip_blanks(text: &[u8]) -> &[u8] {
    &text[text.find_not_byteset(b" \t").unwrap_or(text.len())..]
}

/// The value at the start of `text`, without its quotes, unless a shell would compute it.
fn literal_value(text: &[u8]) -> Option<Range<usize>> {
    let (start, enders): (usize, &[u8]) = match text {
        [b'\'', ..] => (1, b"'\n"),
        [b'"', ..] => (1, b"\"\n"),
        [b'$', b'\'', ..] | [b'\\', b'\'' | b'"', ..] => (2, b"'\"\n"),
        _ => (0, b" \t\r\n;&|<>()}\"'`\xff"),
    };
    if text.first() != Some(&b'\'') && matches!(text.get(start), Some(b'$' | b'`')) {
        return None;
    }
    let length = text[start..].find_byteset(enders).unwrap_or(text.len() - start);
    (length > 0).then_some(start..start + length)
}
