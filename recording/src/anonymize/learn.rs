//! Finds the user names, host names and addresses that a recording knows.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::{ADDRESS, addresses, pattern};
use crate::{Bytes, Event, Header, Record, Source, SourceKind, Tables, Traced, Variable, file_name};

/// A variable or a message's field whose name ends so holds users, or hosts.
const USER_ENDINGS: [&str; 4] = ["USER", "USERNAME", "USER_NAME", "LOGNAME"];
const HOST_ENDINGS: [&str; 9] = [
    "HOST",
    "HOSTS",
    "HOSTNAME",
    "NODENAME",
    "NODELIST",
    "NODE_LIST",
    "PBS_SERVER",
    "MASTER_ADDR",
    "TOPOLOGY_ADDR",
];
const HOST_OPTIONS: [&str; 7] =
    ["-host", "-hosts", "--host", "--hosts", "--nodelist", "--control-port", "-H"];
const REMOTE_SHELLS: [&[u8]; 4] = [b"ssh", b"rsh", b"scp", b"pbs_tmrsh"];
/// These say nothing about a site, and also name files and programs.
const COMMON: [&str; 12] = [
    "root",
    "nobody",
    "daemon",
    "bin",
    "slurm",
    "munge",
    "sshd",
    "localhost",
    "localdomain",
    "true",
    "false",
    "none",
];

static HOME: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s=:"'])/home/([\w.-]+)"#));
/// A name, which may hold ranges as in `node[01-04,07]`.
static HOST: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z](?:[\w.-]|\[[\d,-]+\])*"));
static RANGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[(\d+)[\d,-]*\]"));

#[derive(Default)]
pub struct Known {
    pub users: BTreeSet<String>,
    /// Without their domains.
    pub hosts: BTreeSet<String>,
    pub domains: BTreeSet<String>,
    pub addresses: BTreeSet<IpAddr>,
}

impl Known {
    pub fn learn(&mut self, header: &Header, records: &mut [Record]) {
        header.host.iter().for_each(|name| self.host(name.as_bytes()));
        let mut tables = Tables::default();
        for Record { event, .. } in records {
            match event {
                Event::Host { name: Some(name), .. } => self.host(name.as_bytes()),
                Event::Lookup { name, .. } => self.host(name),
                Event::Text { .. } => tables.define(event),
                Event::Source(Source { kind: SourceKind::Steering, path, text, .. }) => {
                    let is_resolvers = crate::RESOLVER_FILES.iter().any(|file| file.as_bytes() == &path[..]);
                    match tables.text(*text) {
                        Some(text) if is_resolvers => self.resolver_file(text),
                        Some(text) => self.host_file(text),
                        None => {}
                    }
                }
                _ => {}
            }
            addresses(event, &mut |address| self.address(*address));
            event.visit_strings(&mut |traced| match traced {
                Traced::Text(text) => self.text(text),
                Traced::Value { name, value } => self.variable(name, value),
                Traced::Entry(entry) => {
                    Variable::parse(entry)
                        .into_iter()
                        .for_each(|found| self.variable(found.name, &entry_value(found)));
                }
                Traced::Arguments(argv) => self.arguments(argv),
            });
        }
    }

    fn variable(&mut self, name: &[u8], value: &Bytes) {
        self.text(value);
        let name = name.to_ascii_uppercase();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending.as_bytes()));
        if value.is_cut() || name.starts_with(b"CONDA_") {
            return;
        }
        if ends_in(&USER_ENDINGS) {
            self.user(value);
        } else if ends_in(&HOST_ENDINGS) {
            self.host_list(value);
        } else if name == b"PBS_JOBID"
            && let Some((_, server)) = value.split_once_str(".")
        {
            self.host(server);
        }
    }

    fn arguments(&mut self, argv: &[Bytes]) {
        let is_remote_shell = argv.first().is_some_and(|name| REMOTE_SHELLS.contains(&file_name(name)));
        let is_mpi = argv.first().is_some_and(|name| {
            ["mpi", "hydra", "orte", "prte", "srun", "sbatch"].iter().any(|part| name.contains_str(part))
        });
        for (index, argument) in argv.iter().enumerate() {
            self.text(argument);
            let (option, value) = match argument.split_once_str("=") {
                Some(pair) => pair,
                None => (index.checked_sub(1).map_or(&b""[..], |before| &argv[before]), &argument[..]),
            };
            if is_mpi && (option == b"-w" || HOST_OPTIONS.iter().any(|known| option == known.as_bytes())) {
                self.host_list(value);
            } else if is_remote_shell && option == b"-l" {
                self.user(value);
            } else if is_remote_shell && let Some((user, host)) = argument.split_once_str("@") {
                self.user(user);
                self.host(host);
            }
        }
    }

    fn text(&mut self, text: &Bytes) {
        for home in HOME.captures_iter(text).filter_map(|found| found.get(1)) {
            self.user(home.as_bytes().trim_end_with(|letter| letter == '.'));
        }
        for found in ADDRESS.find_iter(text) {
            // Not a version, as in `/opt/cuda/12.1.0.5` or `tool-1.2.3.4`.
            let is_version = match text[..found.start()] {
                [.., b'/', b'/'] => false,
                [.., last] => b"/-".contains(&last),
                [] => false,
            };
            if !is_version && let Some(address) = super::parse_address(found.as_bytes()) {
                self.address(address);
            }
        }
    }

    /// A line of a host file begins with a host or `user@host`, and one of a rank file with `rank N=host`.
    /// Other steering files assign variables.
    fn host_file(&mut self, text: &[u8]) {
        let text = text.strip_prefix(crate::BYTE_ORDER_MARK).unwrap_or(text);
        for line in text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.contains_str("DEFAULT=")) {
            let mut words = line.fields();
            let word = match words.next() {
                Some(b"rank") => words.next().and_then(|word| Some(word.split_once_str("=")?.1)),
                first => first
                    .filter(|word| !word.contains(&b'=') && !word.starts_with(b"#") && *word != b"export"),
            };
            let word = word.unwrap_or_default();
            let (user, host) = word.split_once_str("@").unwrap_or((b"", word));
            self.user(user);
            self.host(host);
        }
    }

    /// Hosts follow their address, and domains the word `search` or `domain`.
    fn resolver_file(&mut self, text: &[u8]) {
        for line in ByteSlice::lines(text) {
            let mut words = line.fields().take_while(|word| !word.starts_with(b"#"));
            let Some(Ok(first)) = words.next().map(str::from_utf8) else { continue };
            if first.parse::<IpAddr>().is_ok() {
                words.filter(|name| !name.starts_with(b"ip6-")).for_each(|name| self.host(name));
            } else if ["search", "domain"].contains(&first) {
                words.for_each(|domain| add(&mut self.domains, domain.to_str_lossy().trim_end_matches('.')));
            }
        }
    }

    fn host_list(&mut self, mut list: &[u8]) {
        loop {
            self.host(list);
            let after_name = &list[HOST.find(list).map_or(0, |name| name.end())..];
            let Some(separator) = after_name.find_byteset(b", ") else { return };
            list = &after_name[separator + 1..];
        }
    }

    fn host(&mut self, text: &[u8]) {
        let Some(name) = HOST.find(text).filter(|name| !name.as_bytes().contains_str("-linux")) else {
            return;
        };
        let name = RANGE.replace_all(name.as_bytes(), &b"$1"[..]);
        let name = name.to_str_lossy();
        let (host, domain) = name.trim_end_matches('.').split_once('.').unwrap_or((&name, ""));
        add(&mut self.hosts, host.trim_end_matches('.'));
        // Its parents too, short of the top level, since other hosts may be named by those alone.
        let parents = domain
            .match_indices('.')
            .map(|(dot, _)| &domain[dot + 1..])
            .filter(|parent| parent.contains('.'));
        for domain in
            parents.chain([domain]).filter(|domain| !["local", "test", "internal"].contains(domain)).take(8)
        {
            add(&mut self.domains, domain);
        }
    }

    fn user(&mut self, name: &[u8]) {
        if name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
            add(&mut self.users, &name.to_str_lossy());
        }
    }

    fn address(&mut self, address: IpAddr) {
        let is_mask = matches!(address, IpAddr::V4(address) if address.octets()[0] == 255);
        if !(address.is_loopback() || address.is_unspecified() || address.is_multicast() || is_mask) {
            self.addresses.insert(address);
        }
    }
}

fn entry_value(variable: Variable<'_>) -> Bytes {
    if variable.cut { Bytes::cut(variable.value) } else { variable.value.into() }
}

fn add(names: &mut BTreeSet<String>, name: &str) {
    if name.len() <= 255
        && name.contains(|letter: char| letter.is_ascii_alphabetic())
        && !COMMON.contains(&name)
    {
        names.insert(name.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_file_is_read_however_it_was_saved() {
        let mut known = Known::default();
        known.host_file("\u{feff}n1:2\r\nn2\rkim@n3 slots=2\nrank 0=n4 slot=1\n#me@n5\nA=n6\n".as_bytes());
        assert_eq!(Vec::from_iter(known.hosts), ["n1", "n2", "n3", "n4"]);
        assert_eq!(Vec::from_iter(known.users), ["kim"]);
    }
}
