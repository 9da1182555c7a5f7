//! Decodes spawn requests and their replies, as OpenPBS frames them.
//!
//! A frame is `PKTV1\0`, a spare byte, a 32-bit length and a payload. In a payload, an integer is a
//! sign and digits, after a chain of digit counts (`+2`, `3+102`, `210+1234567890`); a string is an
//! integer and that many bytes.

use bstr::ByteSlice;
use recording::{Address, Bytes, Decoded, Protocol, Target, Transfer};

use crate::words::number;

pub const SPAWN: &str = "pbs.spawn";
/// A spawn that one `pbs_mom` passes on to another.
pub const RELAY: &str = "pbs.relay";
pub const REPLY: &str = "pbs.reply";

const MAGIC: &[u8] = b"PKTV1\0";
const HEADER: usize = 11;
const LONGEST_PAYLOAD: usize = 7 << 20;
const TASK_PROTOCOL: i64 = 2;
const TASK_SPAWN: i64 = 102;
/// What one `pbs_mom` relays to another.
const SISTER_PROTOCOL: i64 = 3;
const SISTER_SPAWN: i64 = 3;
const SISTER_VERSION_WITH_COUNT: i64 = 6;
const DNS_PORT: u16 = 53;

pub struct Tm;

impl Protocol for Tm {
    fn carries(&self, transfer: &Transfer) -> bool {
        match &transfer.target {
            Target::Socket { peer: Some(Address::Inet(peer)), .. } => peer.port() != DNS_PORT,
            Target::Socket { peer, .. } => peer.is_none(),
            _ => false,
        }
    }

    fn decode(&self, stream: &mut Vec<u8>, cut: bool) -> Vec<Decoded> {
        let mut messages = Vec::new();
        let mut rest = &stream[..];
        loop {
            let Some(start) = rest.find(MAGIC) else {
                rest = &rest[rest.len().saturating_sub(MAGIC.len() - 1)..];
                break;
            };
            rest = &rest[start..];
            let Some((&[.., a, b, c, d], body)) = rest.split_first_chunk::<HEADER>() else { break };
            let length = u32::from_be_bytes([a, b, c, d]) as usize;
            if length > LONGEST_PAYLOAD {
                rest = body;
                continue;
            }
            if body.len() < length && !cut {
                break;
            }
            let (payload, after) = body.split_at(length.min(body.len()));
            messages.extend(Payload { rest: payload, is_cut: payload.len() < length }.message());
            rest = after;
        }
        stream.drain(..stream.len() - rest.len());
        messages
    }
}

struct Payload<'a> {
    rest: &'a [u8],
    is_cut: bool,
}

impl Payload<'_> {
    fn message(mut self) -> Option<Decoded> {
        let (protocol, version) = (self.integer()?, self.integer()?);
        // Where a request has its job id, a reply has a status of 0.
        let job = self.string()?;
        if protocol == TASK_PROTOCOL && job.is_empty() {
            let fields = [self.field("event")?, self.field("value")?].into();
            return Some(Decoded { kind: REPLY, fields, ..Decoded::default() });
        }
        let (cookie, command, event) = (self.string()?, self.integer()?, self.field("event")?);
        let _caller = self.integer()?;
        let (node, count) = match (protocol, command) {
            (TASK_PROTOCOL, TASK_SPAWN) => (self.field("node")?, Some(self.integer()?)),
            (SISTER_PROTOCOL, SISTER_SPAWN) => {
                let (_from, to, _task) = (self.integer()?, self.field("node")?, self.integer()?);
                (to, if version == SISTER_VERSION_WITH_COUNT { Some(self.integer()?) } else { None })
            }
            _ => return None,
        };
        let argv = match count {
            Some(count) => (0..count).map(|_| self.string()).collect::<Option<_>>()?,
            None => self.strings(),
        };
        let mut environment = self.strings();
        environment.extend(self.is_cut.then(|| Bytes::cut(b"")));
        let fields = [("job".to_owned(), job), ("cookie".to_owned(), cookie), event, node].into();
        let kind = if protocol == TASK_PROTOCOL { SPAWN } else { RELAY };
        Some(Decoded { kind, fields, argv, environment: Some(environment.into_iter().collect()) })
    }

    fn integer(&mut self) -> Option<i64> {
        let mut digits = 1_usize;
        loop {
            let is_last = matches!(self.rest.first()?, b'+' | b'-');
            let text = self.rest.split_off(..digits.checked_add(is_last.into())?)?;
            if is_last {
                return number(text);
            }
            digits = number(text)?;
        }
    }

    fn field(&mut self, name: &str) -> Option<(String, Bytes)> {
        Some((name.to_owned(), self.integer()?.to_string().as_str().into()))
    }

    fn string(&mut self) -> Option<Bytes> {
        let length = self.integer()?.try_into().ok()?;
        self.rest.split_off(..length).map(Bytes::from)
    }

    /// Up to an empty one, or the end.
    fn strings(&mut self) -> Vec<Bytes> {
        std::iter::from_fn(|| self.string().filter(|string| !string.is_empty())).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const REQUEST: &str = "+2+2+61.head+6COOKIE3+102+2+1+0+2+3app+0+3A=12+10B=12345678+0";
    const RELAYED: &str = "+3+5+61.head+6COOKIE+3+7+1+0+1+0+3app+0+3A=1";

    fn frame(payload: &str) -> Vec<u8> {
        [MAGIC, b" ", &(payload.len() as u32).to_be_bytes(), payload.as_bytes()].concat()
    }

    #[test]
    fn requests_relays_and_replies_are_decoded() {
        let mut stream =
            [frame(REQUEST), b"route".to_vec(), frame(RELAYED), frame("+2+2+0+3210+1073741825")].concat();
        let [request, relayed, reply] = &Tm.decode(&mut stream, false)[..] else { panic!("not three") };
        assert_eq!(request.argv, ["app", ""].map(Bytes::from));
        assert_eq!(request.environment, Some(["A=1", "B=12345678"].into_iter().collect()));
        assert_eq!(request.fields["cookie"], "COOKIE".into());
        assert_eq!((&relayed.fields["node"], relayed.argv.len()), (&"1".into(), 1));
        assert_eq!(reply.fields["value"], "1073741825".into());
    }

    #[test]
    fn a_cut_request_admits_to_missing_variables() {
        let mut stream = frame(REQUEST);
        stream.truncate(stream.len() - 6);
        let environment = Tm.decode(&mut stream, true).remove(0).environment.unwrap();
        assert!(environment.get("A").is_some() && !environment.has_all_names());
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn how_a_stream_is_split_changes_nothing(size in 1..80_usize, noise in "[-+0-9a]{0,40}") {
            let whole = [frame(&noise), frame(REQUEST), noise.into_bytes(), frame(RELAYED)].concat();
            let mut stream = Vec::new();
            let pieces = whole.chunks(size).flat_map(|piece| {
                stream.extend_from_slice(piece);
                Tm.decode(&mut stream, false)
            });
            prop_assert_eq!(pieces.collect::<Vec<_>>(), Tm.decode(&mut whole.clone(), false));
        }
    }
}
