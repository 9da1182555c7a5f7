//! Reads a tracee's memory. Any address may be bad, and any read may come up short.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::sys::uio::RemoteIoVec;
use recording::{Bytes, Pid};
use rustc_hash::FxHashMap;

use crate::sys::process::copy_memory;

pub const PAGE: usize = 4096;
/// The kernel's limits on one string, and on all the strings of an exec.
const LONGEST_STRING: usize = 128 << 10;
const LONGEST_LIST: usize = 6 << 20;
/// A cache begins with room for this many.
pub const USUAL_CHUNKS: usize = 28;

#[derive(Clone, Copy)]
pub struct Memory {
    tid: Pid,
    copies_directly: bool,
}

impl Memory {
    pub fn new(tid: Pid, copies_directly: bool) -> Self {
        Self { tid, copies_directly }
    }

    /// Up to `length` bytes: fewer where the mapping ends, and none if it may not be read.
    pub fn bytes(self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.append(address, length, &mut bytes);
        bytes
    }

    fn append(self, address: u64, length: usize, bytes: &mut Vec<u8>) {
        if self.copies_directly {
            return copy_memory(self.tid, &[RemoteIoVec { base: address as usize, len: length }], bytes);
        }
        let known = bytes.len();
        bytes.resize(known + length, 0);
        let file = File::open(format!("/proc/{}/mem", self.tid));
        let read = file.and_then(|file| file.read_at(&mut bytes[known..], address));
        bytes.truncate(known + read.unwrap_or(0));
    }

    /// A job is written to only by `--remote`, below the stack of a program that has yet to start.
    pub fn write(self, address: u64, bytes: &[u8]) -> Option<()> {
        let file = File::options().write(true).open(format!("/proc/{}/mem", self.tid)).ok()?;
        file.write_all_at(bytes, address).ok()
    }

    /// Exactly `N` words of `word` bytes each.
    pub fn words<const N: usize>(self, address: u64, word: usize) -> Option<[u64; N]> {
        words(&self.bytes(address, N * word), word).collect::<Vec<_>>().try_into().ok()
    }

    pub fn string(self, address: u64) -> Option<Bytes> {
        let mut start = self.bytes(address, 256);
        match start.iter().position(|&byte| byte == 0) {
            Some(end) => start.truncate(end),
            None => return self.cached(PAGE).string(address),
        }
        Some(start.into())
    }

    /// For many small reads while the tracee stands still, fetched `chunk` bytes at a time: a power of two.
    pub fn cached(self, chunk: usize) -> CachedMemory {
        let chunks = FxHashMap::with_capacity_and_hasher(USUAL_CHUNKS, Default::default());
        CachedMemory { memory: self, chunk, bytes: Vec::with_capacity(USUAL_CHUNKS * chunk), chunks }
    }
}

pub fn words(bytes: &[u8], word: usize) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(word).map(|bytes| match bytes.try_into() {
        Ok(whole) => u64::from_le_bytes(whole),
        Err(_) => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    })
}

pub struct CachedMemory {
    memory: Memory,
    chunk: usize,
    bytes: Vec<u8>,
    /// Where in `bytes` each chunk is, by its address and size.
    chunks: FxHashMap<(u64, usize), Range<usize>>,
}

impl CachedMemory {
    /// Fetches these chunks in one call, which costs little more than fetching one.
    pub fn fetch_ahead(&mut self, starts: &[u64]) {
        let (known, len) = (self.bytes.len(), self.chunk);
        if self.memory.copies_directly {
            let spans = Vec::from_iter(starts.iter().map(|&start| RemoteIoVec { base: start as usize, len }));
            copy_memory(self.memory.tid, &spans, &mut self.bytes);
        }
        let places = (0..(self.bytes.len() - known) / len).map(|index| known + index * len);
        self.chunks.extend(starts.iter().zip(places).map(|(&start, at)| ((start, len), at..at + len)));
    }

    /// The chunks that could be read whole.
    pub fn fetched(&self) -> impl Iterator<Item = u64> {
        self.chunks.iter().filter(|(_, place)| place.len() == self.chunk).map(|((start, _), _)| *start)
    }

    /// What is at hand from this address on; empty if it cannot be read.
    fn from(&mut self, address: u64) -> &[u8] {
        // A chunk may begin before the mapping does.
        let place = self.place(address, self.chunk).or_else(|| self.place(address, PAGE));
        &self.bytes[place.unwrap_or_default()]
    }

    fn place(&mut self, address: u64, size: usize) -> Option<Range<usize>> {
        let start = address & !(size as u64 - 1);
        let chunk = self.chunks.get(&(start, size)).cloned().unwrap_or_else(|| {
            let known = self.bytes.len();
            self.memory.append(start, size, &mut self.bytes);
            self.chunks.insert((start, size), known..self.bytes.len());
            known..self.bytes.len()
        });
        Some(chunk.start + (address - start) as usize..chunk.end).filter(|place| !place.is_empty())
    }

    /// An aligned number of `size` bytes.
    pub fn number(&mut self, address: u64, size: usize) -> Option<u64> {
        words(self.from(address), size).next()
    }

    pub fn pointer(&mut self, address: u64) -> Option<u64> {
        self.number(address, size_of::<u64>())
    }

    pub fn string(&mut self, address: u64) -> Option<Bytes> {
        let mut string = Vec::new();
        while string.len() <= LONGEST_STRING {
            let bytes = self.from(address.checked_add(string.len() as u64)?);
            match bstr::ByteSlice::find_byte(bytes, 0) {
                Some(end) if string.is_empty() => return Some(bytes[..end].into()),
                Some(end) => return Some([&string, &bytes[..end]].concat().into()),
                None if bytes.is_empty() => break,
                None => string.extend_from_slice(bytes),
            }
        }
        (!string.is_empty()).then(|| Bytes::cut(&string))
    }

    /// A null-terminated array of strings. It ends in a cut one if the rest cannot be read.
    pub fn strings(&mut self, mut address: u64, word: usize) -> Vec<Bytes> {
        let (mut strings, mut size) = (Vec::new(), 0);
        while address != 0 {
            let pointer = self.number(address, word);
            if pointer == Some(0) {
                break;
            }
            let Some(string) =
                pointer.filter(|_| size <= LONGEST_LIST).and_then(|pointer| self.string(pointer))
            else {
                strings.push(Bytes::cut(b""));
                break;
            };
            size += string.len() + word;
            strings.push(string);
            address = address.wrapping_add(word as u64);
        }
        strings
    }
}
