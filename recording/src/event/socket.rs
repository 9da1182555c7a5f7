//! Sockets, and the launchers' messages that go over them.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use crate::{Bytes, EnvironmentId, Errno, Pid, SocketId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Socket {
    pub call: SocketCall,
    /// For an accept, the new connection.
    pub id: SocketId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transport: Option<Transport>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub local: Option<Address>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peer: Option<Address>,
    /// For an accept, the listening socket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listener: Option<SocketId>,
    /// The process at the other end of a local socket, which need not be recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Errno>,
}

impl Socket {
    pub fn new(call: SocketCall, id: SocketId) -> Self {
        Self { call, id, transport: None, local: None, peer: None, listener: None, owner: None, error: None }
    }

    pub fn unanswered(id: SocketId, peer: Address) -> Self {
        Self { peer: Some(peer), error: Some("EINPROGRESS".into()), ..Self::new(SocketCall::Unanswered, id) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SocketCall {
    Bind,
    Listen,
    Connect,
    /// The outcome of a connect that gave EINPROGRESS.
    Connected,
    /// A connect has had no answer for a second.
    Unanswered,
    Accept,
    /// Its addresses became known: from `getsockname`, or because it was open when we attached.
    Named,
    /// The process was passed this socket over another one.
    Received,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    Stream,
    Datagram,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Inet(SocketAddr),
    /// A path; an abstract name begins with `@`.
    Unix(Bytes),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Owner {
    pub pid: Pid,
    pub name: Option<Bytes>,
}

/// A launcher's control message, decoded, since masking would break the lengths in its raw form.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    /// The protocol and the message, as in `pbs.spawn`.
    pub kind: String,
    pub direction: Direction,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub socket: Option<SocketId>,
    /// A field with a secret's name, such as `cookie`, is masked like a variable.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Bytes>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub argv: Vec<Bytes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<EnvironmentId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    In,
    Out,
}
