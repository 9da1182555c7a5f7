//! Settings that a launcher or its library looks up by name, and ignores in silence if misspelt.

use bstr::ByteSlice;
use recording::{Bytes, Environment};
use rustc_hash::FxHashSet;

use crate::matches;

/// A word at least this long may be two keystrokes off, and a shorter one only one.
const LONG_WORD: usize = 7;
/// No setting has a longer name.
const LONGEST_NAME: usize = 100;

pub struct Settings {
    /// What they are called, as in `MCA parameter`.
    pub noun: &'static str,
    /// The variables that hold one.
    pub variables: &'static [&'static str],
    /// What those variables have in front of the setting's own name.
    pub prefixes: &'static [&'static str],
    /// The options that take a setting's name and then its value.
    pub options: &'static [&'static str],
    /// Well-known names, separated by white space. A strace log does not show what was looked up.
    pub known: &'static str,
    /// Words of other real names, which are therefore no slips.
    pub other_words: &'static str,
    /// Where the user can see all names.
    pub listed_by: &'static str,
}

/// A setting that a launcher was given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Given<'a> {
    pub name: &'a [u8],
    pub value: &'a [u8],
    /// The option or the variable that gave it.
    pub by: &'a [u8],
}

impl Settings {
    /// The setting that this variable holds.
    pub fn name_in<'a>(&self, variable: &'a [u8]) -> Option<&'a [u8]> {
        let own = self.prefixes.iter().find_map(|prefix| variable.strip_prefix(prefix.as_bytes()));
        // Open MPI also asks where each value came from.
        (matches(self.variables, variable) && !own.is_some_and(|own| own.starts_with(b"SOURCE_")))
            .then_some(own.unwrap_or(variable))
    }

    pub fn known(&self) -> impl Iterator<Item = &'static [u8]> + use<> {
        self.known.split_ascii_whitespace().map(str::as_bytes)
    }

    /// Those that a launcher was given.
    pub fn given<'a>(&self, argv: &'a [Bytes], environment: &'a Environment) -> Vec<Given<'a>> {
        let options = argv.windows(3).filter(|words| matches(self.options, &words[0])).filter_map(|words| {
            let (name, value) = words[1].split_once_str("=").unwrap_or((&words[1], &words[2]));
            let name = if self.prefixes.is_empty() { self.name_in(name)? } else { name };
            Some(Given { name, value, by: &words[0] })
        });
        let variables = environment
            .variables()
            .filter_map(|it| Some(Given { name: self.name_in(it.name)?, value: it.value, by: it.name }));
        options.chain(variables).collect()
    }

    /// Those of them that are not well known.
    pub fn doubtful<'a>(&self, argv: &'a [Bytes], environment: &'a Environment) -> Vec<Given<'a>> {
        let mut given = self.given(argv, environment);
        if !given.is_empty() {
            let mut seen: FxHashSet<&[u8]> = self.known().collect();
            given.retain(|it| (1..=LONGEST_NAME).contains(&it.name.len()) && seen.insert(it.name));
        }
        given
    }

    /// The one of `real` that `name` is a slip of the keys for. Real names are often a letter
    /// apart, as `pml_base_verbose` and `plm_base_verbose` are, so a real word is never a slip.
    pub fn meant<'a>(&self, name: &[u8], real: &[&'a [u8]]) -> Option<&'a [u8]> {
        let all_words = real.iter().flat_map(|name| words(name));
        let real_words: FxHashSet<&[u8]> = all_words.chain(self.other_words.as_bytes().fields()).collect();
        let given: Vec<&[u8]> = words(name).collect();
        let is_slip = |other: &&[u8]| {
            let others: Vec<&[u8]> = words(other).collect();
            let mut unlike = given.iter().zip(&others).filter(|(one, other)| one != other);
            match (unlike.next(), unlike.next()) {
                _ if given.concat().eq_ignore_ascii_case(&others.concat()) => true,
                (Some((one, other)), None) if given.len() == others.len() => {
                    let is_plural = |one: &[u8], other: &[u8]| {
                        one.len() == other.len() + 1 && one.starts_with(other) && matches(&["*s", "*S"], one)
                    };
                    let has_digit = one.iter().chain(*other).any(u8::is_ascii_digit);
                    let most = if other.len() >= LONG_WORD { 2 } else { 1 };
                    let is_near = other.len() > 2 && !has_digit && distance(one, other) <= most;
                    is_near && (!real_words.contains(one) || is_plural(one, other) || is_plural(other, one))
                }
                _ => false,
            }
        };
        nearest(name, real.iter().copied().filter(is_slip))
    }
}

pub fn nearest<'a>(name: &[u8], others: impl Iterator<Item = &'a [u8]>) -> Option<&'a [u8]> {
    others.filter(|other| other.len() <= LONGEST_NAME).min_by_key(|&other| (distance(name, other), other))
}

fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| b"_-".contains(byte))
}

/// How many slips of the finger lie between two names.
pub fn distance(one: &[u8], other: &[u8]) -> usize {
    strsim::osa_distance(&one.to_str_lossy(), &other.to_str_lossy())
}

#[cfg(test)]
mod tests {
    use crate::ALL;

    fn meant(launcher: &str, name: &str) -> Option<String> {
        let settings = ALL.iter().find(|it| it.name() == launcher)?.settings()?;
        let meant = settings.meant(name.as_bytes(), &Vec::from_iter(settings.known()))?;
        String::from_utf8(meant.into()).ok()
    }

    #[test]
    fn slips_are_told_from_other_real_names() {
        for (launcher, given, expected) in [
            ("Open MPI", "btl_tcp_if_inculde", Some("btl_tcp_if_include")),
            ("Open MPI", "blt", Some("btl")),
            ("Open MPI", "plm-rsh-agent", Some("plm_rsh_agent")),
            ("Open MPI", "mtl_base_verbose", None),
            ("Open MPI", "btl_tcp_port_min_v6", None),
            ("Hydra", "HYDRA_HOSTFILE", Some("HYDRA_HOST_FILE")),
            ("Slurm", "SRUN_CPU_PER_TASK", Some("SRUN_CPUS_PER_TASK")),
            ("Slurm", "SLURM_MY_OWN", None),
        ] {
            assert_eq!(meant(launcher, given).as_deref(), expected, "{given}");
        }
    }
}
