//! What a shell or the dynamic loader says is missing.

use bstr::ByteSlice;

/// Shells search for commands, and the loader for symbols, without any call that fails. So their
/// words are the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Missing<'a> {
    Command(&'a [u8]),
    Library(&'a [u8]),
    /// A library that was found, but whose code may not be run from there.
    Unmappable(&'a [u8]),
    /// A function, a variable or a version, such as `GLIBC_2.34`, that the file `user` needs.
    Symbol {
        name: &'a [u8],
        user: &'a [u8],
    },
}

impl<'a> Missing<'a> {
    pub fn said_in(line: &'a [u8]) -> Option<Self> {
        let line = line.trim_end_with(|letter| letter == '\n');
        Self::by_loader(line).or_else(|| Self::by_shell(line)).filter(|it| !it.name().is_empty())
    }

    pub fn name(&self) -> &'a [u8] {
        let (Self::Command(name) | Self::Library(name) | Self::Unmappable(name) | Self::Symbol { name, .. }) =
            *self;
        name
    }

    fn by_loader(line: &'a [u8]) -> Option<Self> {
        let refusals = [
            ": cannot open shared object file",
            ": wrong ELF class",
            ": invalid ELF header",
            ": file too short",
        ];

        if let Some((before, _)) = refusals.iter().find_map(|it| line.split_once_str(it)) {
            return Some(Self::Library(last_word(before)));
        }
        if let Some((before, _)) = line.split_once_str(": failed to map segment from shared object") {
            return Some(Self::Unmappable(last_word(before)));
        }
        if let Some((before, after)) = line.split_once_str(": undefined symbol: ") {
            return Some(Self::Symbol { name: first_word(after), user: last_word(before) });
        }
        if let Some((before, after)) = line.split_once_str("' not found (required by ") {
            let name = before.rsplit_once_str("version `")?.1;
            return Some(Self::Symbol { name, user: first_word(after) });
        }
        // The rest is musl's.
        if let Some((_, after)) = line.split_once_str("Error loading shared library ") {
            return Some(Self::Library(first_word(after)));
        }
        let (user, name) = line
            .strip_prefix(b"Error relocating ")?
            .strip_suffix(b": symbol not found")?
            .split_once_str(": ")?;
        Some(Self::Symbol { name, user })
    }

    fn by_shell(line: &'a [u8]) -> Option<Self> {
        let first = [": command not found: ", ": no such file or directory: "]
            .iter()
            .find_map(|phrase| Some(line.split_once_str(phrase).filter(|it| !it.0.contains_str(":cd"))?.1));
        let last = || {
            let ends =
                [": command not found", ": Command not found.", ": not found", ": No such file or directory"];
            let (index, before) = ends
                .iter()
                .enumerate()
                .find_map(|(index, end)| Some((index, line.strip_suffix(end.as_bytes())?)))?;
            let (speaker, name) = before.rsplit_once_str(": ").unwrap_or((b"", before));
            // Any program may say the last two, but not after a shell's name or a line's number.
            let speaker = speaker.strip_suffix(b": exec").unwrap_or(speaker);
            let is_shell =
                crate::Shell::named(speaker).is_some() || speaker.last().is_some_and(u8::is_ascii_digit);
            (index < 2 || (is_shell && (index == 2 || name.contains(&b'/')))).then_some(name)
        };
        first.or_else(last).map(Self::Command)
    }
}

fn is_between_words(byte: &u8) -> bool {
    b" \t,:'\"()".contains(byte)
}

fn first_word(text: &[u8]) -> &[u8] {
    text.split(is_between_words).next().unwrap_or_default()
}

fn last_word(text: &[u8]) -> &[u8] {
    text.rsplit(is_between_words).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_shell_and_loader_is_understood() {
        let symbol = |name: &'static str, user: &'static str| {
            Some(Missing::Symbol { name: name.as_bytes(), user: user.as_bytes() })
        };
        for (line, missing) in [
            ("bash: line 1: app: command not found", Some(Missing::Command(b"app"))),
            ("bash: /x/app: No such file or directory", Some(Missing::Command(b"/x/app"))),
            ("job: 3: exec: app: not found", Some(Missing::Command(b"app"))),
            ("ksh: app: not found", Some(Missing::Command(b"app"))),
            ("zsh:1: command not found: app", Some(Missing::Command(b"app"))),
            ("app: Command not found.", Some(Missing::Command(b"app"))),
            ("OSError: libx.so.1: cannot open shared object file: No", Some(Missing::Library(b"libx.so.1"))),
            ("a: symbol lookup error: /l/b.so: undefined symbol: f, version V", symbol("f", "/l/b.so")),
            ("a: /lib/libc.so.6: version `G_2' not found (required by ./a)", symbol("G_2", "./a")),
            ("cat: /x/data: No such file or directory", None),
            ("bash: line 1: cd: /x: No such file or directory", None),
            ("zsh:cd:1: no such file or directory: /x", None),
            ("server: key: not found", None),
        ] {
            assert_eq!(Missing::said_in(line.as_bytes()), missing, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_name_is_a_part_of_its_line(start: Vec<u8>, end in "(: not found|: undefined symbol: .*)") {
            let line = [&start, end.as_bytes()].concat();
            prop_assert!(Missing::said_in(&line).is_none_or(|missing| line.contains_str(missing.name())));
        }
    }
}
