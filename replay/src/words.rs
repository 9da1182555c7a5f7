//! How answers name things. The text is traced text still: a viewer must escape it.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use launchers::Role;
use recording::{Exit, Micros, Owner, ShellInput, file_name, signal_name};

use crate::graph::{Graph, ImageId};

const MOST_RANGES: usize = 8;
const MOST_STEPS: usize = 10;
const MOST_CHILDREN: usize = 256;

pub fn text(bytes: &[u8]) -> String {
    bytes.to_str_lossy().into_owned()
}

/// At most `most` characters.
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `a, b and c`, or `a, b and 7 more`.
pub fn some_of(items: &[impl AsRef<str>], most: usize) -> String {
    let mut shown: Vec<String> = items.iter().take(most).map(|item| item.as_ref().to_owned()).collect();
    shown.extend((items.len() > most).then(|| format!("{} more", items.len() - most)));
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{count} {noun}{}", if count == 1 { "" } else { plural })
}

pub fn seconds(micros: Micros) -> f64 {
    micros as f64 / 1e6
}

/// `5.01 s`.
pub fn duration(seconds: f64) -> String {
    format!("{seconds:.*} s", if seconds < 99.995 { 2 } else { 0 })
}

/// `64 KiB`.
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let unit = units
        .into_iter()
        .find(|(bits, _)| bytes >> bits >= 10 || bytes.trailing_zeros().min(63) >= *bits && bytes > 0);
    unit.map_or(format!("{bytes} bytes"), |(bits, unit)| format!("{} {unit}", bytes >> bits))
}

/// `sshd 812`.
pub fn owner(owner: &Owner) -> String {
    format!("{} {}", owner.name.as_deref().map_or("process".to_owned(), text), owner.pid)
}

pub fn ending(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exited {code}"),
        Exit::Signal(number) => format!("was killed by {}", signal_name(number)),
    }
}

/// `0-3,7`, with each number at least `width` digits wide.
fn ranges(numbers: &BTreeSet<u32>, width: usize) -> String {
    let numbers = Vec::from_iter(numbers.iter().copied());
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first:0width$}-{last:0width$}"),
        _ => format!("{:0width$}", run[0]),
    });
    let mut runs: Vec<String> = runs.take(MOST_RANGES + 1).collect();
    if runs.len() > MOST_RANGES {
        runs[MOST_RANGES] = format!("… ({} in all)", numbers.len());
    }
    runs.join(",")
}

/// `rank 3` or `ranks 0-3`; none for no rank.
pub fn ranks(numbers: impl IntoIterator<Item = u32>) -> Option<String> {
    let numbers = BTreeSet::from_iter(numbers);
    (!numbers.is_empty())
        .then(|| format!("rank{} {}", if numbers.len() == 1 { "" } else { "s" }, ranges(&numbers, 1)))
}

/// `node[01-16],login`.
pub fn hosts<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut families: BTreeMap<(&str, usize), BTreeSet<u32>> = BTreeMap::new();
    for name in names {
        let (stem, digits) =
            name.split_at(name.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
        match digits.parse() {
            Ok(number) if digits.len() < 10 => {
                _ = families.entry((stem, digits.len())).or_default().insert(number)
            }
            _ => _ = families.entry((name, 0)).or_default(),
        }
    }
    // `n10` follows `n9`, and `n100` follows `n99`, with or without leading zeros.
    let mut merged: BTreeMap<(&str, usize), BTreeSet<u32>> = BTreeMap::new();
    for ((stem, width), mut numbers) in families {
        let is_unpadded = numbers.first().is_some_and(|first| first.to_string().len() == width);
        match merged.last_entry().filter(|last| is_unpadded && last.key().0 == stem && last.key().1 > 0) {
            Some(mut shorter) => shorter.get_mut().append(&mut numbers),
            None => _ = merged.insert((stem, width), numbers),
        }
    }
    let family = |(&(stem, width), numbers): (&(&str, usize), &BTreeSet<u32>)| match numbers.len() {
        0 | 1 => format!("{stem}{}", ranges(numbers, width)),
        _ => format!("{stem}[{}]", ranges(numbers, width)),
    };
    some_of(&merged.iter().map(family).collect::<Vec<_>>(), MOST_RANGES)
}

impl Graph {
    /// A script goes by its own name.
    pub fn name(&self, image: ImageId) -> String {
        let program = &self[image].program;
        // A scheduler's copy of a job script has a number for a name.
        if program.shell().is_some()
            && let ShellInput::Script(script) = program.shell_input()
            && !file_name(&script).iter().all(u8::is_ascii_digit)
        {
            return shortened(&text(file_name(&script)), 60);
        }
        if self[image].is_known() {
            return shortened(&text(self[image].name()), 60);
        }
        // A log never shows the exec of the daemon that strace was attached to.
        let children = self.edges.neighbors(image).take(MOST_CHILDREN).map(|child| &self[child]);
        let started = children.filter(|child| child.kernel_parent == Some(image)).find_map(|child| {
            let daemon = launchers::claims(&child.program).find(|(_, role)| *role == Role::Daemon);
            child.started_by.or(daemon.map(|(launcher, _)| launcher))
        });
        let daemon =
            started.and_then(|launcher| launcher.programs().iter().find(|(_, role)| *role == Role::Daemon));
        daemon.map_or("process", |(name, _)| name).to_owned()
    }

    /// `tcsh 2841`.
    pub fn label(&self, image: ImageId) -> String {
        format!("{} {}", self.name(image), self.process_of(image).id)
    }

    /// `rank 3 (app 2841)`, or just the label.
    pub fn title(&self, image: ImageId) -> String {
        match self[image].rank {
            Some(rank) => format!("rank {} ({})", rank.number, self.label(image)),
            None => self.label(image),
        }
    }

    /// ` on node[1-2]`, where there is more than one host to tell apart.
    pub fn on_hosts(&self, images: &[ImageId]) -> String {
        let hosts = hosts(images.iter().filter_map(|&image| self.host_of(image)));
        if self.has_many_hosts() && !hosts.is_empty() { format!(" on {hosts}") } else { String::new() }
    }

    /// `app (ranks 0-3 on node[1-2])`, for images that fared alike.
    pub(crate) fn group_label(&self, images: &[ImageId]) -> String {
        let Some(&first) = images.first() else { return String::new() };
        match ranks(self.rank_numbers(images)) {
            Some(ranks) => format!("{} ({ranks}{})", self.name(first), self.on_hosts(images)),
            None if images.len() > 1 => {
                format!("{} ({} times{})", self.name(first), images.len(), self.on_hosts(images))
            }
            None => self.label(first),
        }
    }

    /// `mpiexec 2837 ⇒ pbs_mom 2390 → tcsh 2841 → app 2841`.
    pub fn path(&self, image: ImageId) -> String {
        let known = self.ancestry(image).filter(|&step| self[step].is_known());
        let mut steps: Vec<ImageId> = known.take(MOST_STEPS + 1).collect();
        steps.dedup_by_key(|step| (self[*step].process(), self[*step].name(), self.hop(*step).is_some()));
        let mut path = String::new();
        let mut host = None;
        if steps.len() > MOST_STEPS {
            steps.pop();
            path.push('…');
        }
        for &step in steps.iter().rev() {
            let daemon = self[step]
                .kernel_parent
                .filter(|_| self.hop(step).is_some() || self[step].started_by.is_some());
            let mut arrow = if self.hop(step).is_some() { " ⇒ " } else { " → " };
            let is_shown = |&daemon: &ImageId| self[step].parent != Some(daemon) || !self[daemon].is_known();
            for part in daemon.filter(is_shown).into_iter().chain([step]) {
                path += if path.is_empty() { "" } else { arrow };
                // The host is said only where it changes.
                let process = self.process_of(part);
                path += &match host.replace(self.host(process)) {
                    Some(earlier) if earlier == self.host(process) => {
                        format!("{} {}", self.name(part), process.pid)
                    }
                    _ => self.label(part),
                };
                arrow = " → ";
            }
        }
        path
    }

    /// ` [log line 4225]`, for an image from a log.
    pub(crate) fn cite(&self, image: ImageId, line: Option<u64>) -> String {
        let log = || match self.inputs.len() {
            1 => "log".to_owned(),
            _ => format!("{} log", self.input_of(image).label),
        };
        line.map(|line| format!(" [{} line {line}]", log())).unwrap_or_default()
    }

    /// The line of a log with this image's exec.
    pub fn log_line(&self, image: ImageId) -> Option<u64> {
        self.records(image).next()?.line()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_and_hosts_fold_into_ranges() {
        assert_eq!(ranks([3, 0, 1, 2, 7, u32::MAX]).unwrap(), "ranks 0-3,7,4294967295");
        assert_eq!(hosts(["n02", "n01", "n04", "login"]), "login and n[01-02,04]");
        assert_eq!(hosts(["n9", "n10", "n", "m08", "m10", "m100"]), "m[08,10,100], n and n[9-10]");
    }
}
