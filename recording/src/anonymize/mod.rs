//! Replaces user names, host names and addresses, the same way throughout a launch.
//!
//! A host keeps its number and gets a new stem, so that `node[01-16]` still names `node07`.

mod learn;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, BuildError};
use bstr::ByteSlice;
use regex::bytes::{Captures, Regex, RegexBuilder};

use self::learn::Known;
use crate::{Address, Bytes, Event, Header, Origin, Record, Traced};

/// The ranges that are set aside for benchmarks and for documentation.
const FIRST_IPV4: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const FIRST_IPV6: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1);
/// A shorter stem before a number is too often something else, such as the option `-n4`.
const SHORTEST_FREE_STEM: usize = 3;

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b[[:xdigit:]]{4}(?::{1,2}[[:xdigit:]]{1,4}){1,7}\b")
});

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    User,
    Host,
    Domain,
    Address,
}

pub struct Anonymizer {
    known: Known,
    /// In the order of the matcher's patterns.
    names: Vec<Name>,
    matcher: AhoCorasick,
    addresses: BTreeMap<IpAddr, IpAddr>,
}

struct Name {
    new: String,
    /// It is what numbered hosts begin with, and counts only before a number or a range.
    is_stem: bool,
}

impl Anonymizer {
    /// Anonymizes the recordings of one launch. Returns what was replaced, and by what.
    pub fn apply(
        recordings: &mut [(Header, Vec<Record>)],
    ) -> Result<Vec<(Identity, String, String)>, BuildError> {
        let mut known = Known::default();
        recordings.iter_mut().for_each(|(header, records)| known.learn(header, records));
        let anonymizer = Self::new(known)?;
        for (header, records) in recordings {
            header.host.iter_mut().for_each(|name| anonymizer.rename(name));
            if let Origin::Log { name } = &mut header.origin {
                *name = name.rsplit('/').next().unwrap_or_default().into();
                anonymizer.rename(name);
            }
            records.iter_mut().for_each(|record| anonymizer.change(&mut record.event));
        }
        Ok(anonymizer.listing())
    }

    fn new(known: Known) -> Result<Self, BuildError> {
        let mut names = BTreeMap::new();
        for (user, number) in known.users.iter().zip(1..) {
            names.insert((user.as_str(), false), format!("user{number}"));
        }
        for (domain, number) in known.domains.iter().zip(1..) {
            names.entry((domain, false)).or_insert(format!("site{number}.example"));
        }
        let mut stems = 0;
        for host in &known.hosts {
            let stem = host.trim_end_matches(|letter: char| letter.is_ascii_digit());
            names.entry((stem, stem != host)).or_insert_with(|| {
                stems += 1;
                format!("host{}", letters(stems - 1))
            });
        }
        let matcher = AhoCorasick::new(names.keys().map(|(old, _)| old))?;
        let names = names.into_iter().map(|((_, is_stem), new)| Name { new, is_stem }).collect();
        let addresses = known.addresses.iter().zip(0u32..).map(|(&old, index)| match old {
            IpAddr::V4(_) => (old, Ipv4Addr::from_bits(FIRST_IPV4.to_bits() + index).into()),
            IpAddr::V6(_) => (old, Ipv6Addr::from_bits(FIRST_IPV6.to_bits() + u128::from(index)).into()),
        });
        Ok(Self { addresses: addresses.collect(), known, names, matcher })
    }

    fn listing(&self) -> Vec<(Identity, String, String)> {
        let Known { users, hosts, domains, .. } = &self.known;
        let names = [(Identity::User, users), (Identity::Host, hosts), (Identity::Domain, domains)];
        let names = names
            .into_iter()
            .flat_map(|(identity, names)| names.iter().map(move |old| (identity, old.clone())));
        let addresses = self.addresses.keys().map(|old| (Identity::Address, old.to_string()));
        let with_new = |(identity, old): (Identity, String)| {
            let mut new = old.clone();
            self.rename(&mut new);
            (identity, old, new)
        };
        names.chain(addresses).map(with_new).collect()
    }

    fn change(&self, event: &mut Event) {
        if let Event::Host { name: Some(name), .. } = event {
            self.rename(name);
        }
        addresses(event, &mut |address| *address = *self.addresses.get(address).unwrap_or(address));
        let change = |text: &mut Bytes| *text = text.with_content(&self.replaced(text));
        event.visit_strings(&mut |traced| match traced {
            Traced::Text(text) | Traced::Entry(text) | Traced::Value { value: text, .. } => change(text),
            Traced::Arguments(argv) => argv.iter_mut().for_each(change),
        });
    }

    fn rename(&self, name: &mut String) {
        *name = self.replaced(name.as_bytes()).to_str_lossy().into_owned();
    }

    fn replaced(&self, text: &[u8]) -> Vec<u8> {
        let mut found: Vec<_> = (self.matcher.find_overlapping_iter(text))
            .filter(|found| self.names[found.pattern()].stands_alone(text, found.start(), found.end()))
            .collect();
        found.sort_by_key(|found| (found.start(), std::cmp::Reverse(found.end())));
        let (mut new, mut done) = (Vec::with_capacity(text.len()), 0);
        for found in found {
            if let Some(before) = text.get(done..found.start()) {
                new.extend_from_slice(before);
                new.extend_from_slice(self.names[found.pattern()].new.as_bytes());
                done = found.end();
            }
        }
        new.extend_from_slice(&text[done..]);
        let address = |found: &Captures<'_>| {
            let new = parse_address(&found[0]).and_then(|old| self.addresses.get(&old));
            new.map_or_else(|| found[0].to_vec(), |new| new.to_string().into_bytes())
        };
        ADDRESS.replace_all(&new, address).into_owned()
    }
}

impl Name {
    fn stands_alone(&self, text: &[u8], start: usize, end: usize) -> bool {
        let is_word_at = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        // A script may have an escape just before it, as in `\nalice`.
        if start > 0 && is_word_at(start - 1) && !text[..start - 1].ends_with(b"\\") {
            return false;
        }
        let digits = text[end..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        match (self.is_stem, digits) {
            (false, _) => !is_word_at(end),
            (true, 0) => matches!(text[end..], [b'[', b'0'..=b'9', ..]),
            (true, _) if end - start >= SHORTEST_FREE_STEM => true,
            (true, _) => !is_word_at(end + digits) && !text[..start].ends_with(b"-"),
        }
    }
}

/// Visits the addresses that an event holds as such, not as text.
fn addresses(event: &mut Event, visit: &mut dyn FnMut(&mut IpAddr)) {
    let ends = match event {
        Event::Host { addresses, interfaces, .. } => {
            let assigned = interfaces.iter_mut().flat_map(|interface| &mut interface.address);
            return addresses.iter_mut().chain(assigned).for_each(visit);
        }
        Event::Socket(socket) => [socket.local.as_mut(), socket.peer.as_mut()],
        Event::Lookup { server, .. } => [server.as_mut(), None],
        _ => return,
    };
    for end in ends {
        if let Some(Address::Inet(end)) = end {
            let mut address = end.ip().to_canonical();
            visit(&mut address);
            end.set_ip(address);
        }
    }
}

fn parse_address(text: &[u8]) -> Option<IpAddr> {
    text.to_str().ok()?.parse().ok()
}

/// Counts `a`, `b`, ... `z`, `ba`: a stem must not end in a digit.
fn letters(number: usize) -> String {
    let places = std::iter::successors(Some(number), |rest| Some(rest / 26).filter(|&rest| rest > 0));
    places.map(|rest| char::from(b'a' + (rest % 26) as u8)).collect::<Vec<_>>().iter().rev().collect()
}

fn pattern(pattern: &str) -> Regex {
    RegexBuilder::new(pattern).unicode(false).build().expect("the pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Edit, EnvironmentId};

    fn anonymized(entries: &[&str]) -> Vec<String> {
        let edits = entries.iter().map(|&entry| Edit::Entry(entry.into())).collect();
        let event = Event::Environment { id: EnvironmentId(1), base: None, edits };
        let mut recordings = [(Header::default(), vec![event.into()])];
        Anonymizer::apply(&mut recordings).unwrap();
        let Event::Environment { edits, .. } = &recordings[0].1[0].event else { unreachable!() };
        edits
            .iter()
            .map(
                |edit| {
                    if let Edit::Entry(entry) = edit { entry.to_json_text().into() } else { unreachable!() }
                },
            )
            .collect()
    }

    #[test]
    fn whole_names_are_replaced_wherever_they_stand() {
        assert_eq!(
            anonymized(&["USER=kim", "A=/scratch/kim/kimchi:kim_old:/home/lee/bin", "SUDO_USER=root"]),
            ["USER=user1", "A=/scratch/user1/kimchi:user1_old:/home/user2/bin", "SUDO_USER=root"],
        );
    }

    #[test]
    fn the_name_of_a_variable_that_bash_changed_is_replaced() {
        let change = |name: &str, home: &str| Event::ShellChange {
            name: name.into(),
            value: Some(home.into()),
            at: Default::default(),
        };
        let mut recordings = [(Header::default(), vec![change("kim_home", "/home/kim").into()])];
        Anonymizer::apply(&mut recordings).unwrap();
        assert_eq!(recordings[0].1[0].event, change("user1_home", "/home/user1"));
    }

    #[test]
    fn ranges_of_hosts_still_name_the_same_hosts() {
        assert_eq!(
            anonymized(&[
                "HOSTNAME=gpu07.hpc.uni.edu",
                "SLURM_NODELIST=gpu[07-09,11],n[1-2]",
                "A=gpu09 gpu n2 -n2 x@uni.edu"
            ]),
            [
                "HOSTNAME=hosta07.site1.example",
                "SLURM_NODELIST=hosta[07-09,11],hostb[1-2]",
                "A=hosta09 gpu hostb2 -n2 x@site2.example"
            ],
        );
    }

    #[test]
    fn addresses_are_replaced_but_versions_and_loopback_are_not() {
        assert_eq!(
            anonymized(&[
                "A=10.1.2.3 4 fe80::1:2 127.0.0.1",
                "B=tcp://10.1.2.30:5,10.1.2.3",
                "C=/opt/cuda/12.1.0.5"
            ]),
            [
                "A=198.18.0.1 4 2001:db8::3 127.0.0.1",
                "B=tcp://198.18.0.2:5,198.18.0.1",
                "C=/opt/cuda/12.1.0.5"
            ],
        );
    }
}
