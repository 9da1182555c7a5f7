//! What a host's network is like.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::Owner;

/// One address of a network interface, or an interface that has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<IpAddr>,
    /// The length of the netmask.
    #[serde(default)]
    pub prefix: u8,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_down: bool,
}

/// The TCP socket that had a port when a bind to it was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldPort {
    pub port: u16,
    pub by: PortUse,
    pub uid: u32,
    /// None for another user's process, unless root is looking.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<Owner>,
    /// The first and last port that the kernel hands to outgoing connections.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ephemeral: Option<(u16, u16)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PortUse {
    Listener,
    Connection,
    /// A connection that has ended, and that the kernel keeps for about a minute.
    Remnant,
}
