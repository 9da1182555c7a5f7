//! The resolver's files, as a process's host had them.

use std::net::IpAddr;

use bstr::ByteSlice;
use recording::Event;

use super::MOST_ANCESTORS;
use crate::graph::{Graph, ImageId};
use crate::source::{Location, SourceLine, lines_read};
use crate::variables::Origin;

pub const HOSTS: &str = "/etc/hosts";

pub struct ResolverFile {
    path: &'static str,
    lines: Vec<SourceLine>,
}

pub struct Entry<'a> {
    pub address: IpAddr,
    pub names: Vec<&'a [u8]>,
    pub line: &'a SourceLine,
}

/// Only launchers have these files recorded, so those above it on its host speak for it.
fn readers(graph: &Graph, image: ImageId) -> impl Iterator<Item = ImageId> {
    let host = graph.process_of(image).host;
    graph.ancestry(image).take(MOST_ANCESTORS).filter(move |&it| graph.process_of(it).host == host)
}

pub fn is_unreadable(graph: &Graph, image: ImageId) -> bool {
    let is_refusal = |event: &Event| matches!(event, Event::OpenFailed { path, error } if **path == *HOSTS.as_bytes() && error.is("EACCES"));
    readers(graph, image).any(|reader| graph.events(reader).any(is_refusal))
}

pub fn words(line: &SourceLine) -> impl Iterator<Item = &[u8]> {
    line.text.split_str("#").next().unwrap_or_default().fields()
}

impl ResolverFile {
    pub fn read(graph: &Graph, image: ImageId, path: &'static str) -> Option<Self> {
        let mut readings = readers(graph, image).map(|reader| lines_read(graph, reader, path.as_bytes()));
        Some(Self { path, lines: readings.find(|lines| !lines.is_empty())? })
    }

    /// The lines that begin with this word.
    pub fn settings<'a>(&'a self, keyword: &'a str) -> impl Iterator<Item = &'a SourceLine> {
        self.lines.iter().filter(move |line| words(line).next() == Some(keyword.as_bytes()))
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.lines.iter().filter_map(|line| {
            let mut words = words(line);
            Some(Entry { address: words.next()?.to_str().ok()?.parse().ok()?, names: words.collect(), line })
        })
    }

    pub fn entry(&self, name: &[u8]) -> Option<Entry<'_>> {
        self.entries().find(|entry| entry.names.iter().any(|it| it.eq_ignore_ascii_case(name)))
    }

    pub fn origin(&self, line: &SourceLine) -> Origin {
        Origin::observed(Location::at(self.path.as_bytes(), line.number, &line.text))
    }
}
