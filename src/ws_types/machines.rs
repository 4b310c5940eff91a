//! Calls for the machines of a home.
//!
//! A home shows each session and prompt of a machine under the machine's own id, then `@`, then the [`MachineId`].
//! A request that has such an id goes to that machine. One that has none is sent there with [`On`].

use serde::{Deserialize, Serialize};

pub use super::ids::MachineId;
use super::{Call, Impact, Millis, Session, calls::calls, is_default};

calls! {
    "machines/list": ListMachines => Vec<Machine> as Reads,
    "machines/sessions": ListMachineSessions => Vec<Session> as Reads,
    "machines/invite": InviteMachine => MachineInvitation,
    "machines/revoke-invitations": RevokeInvitations => usize,
    "machines/remove": RemoveMachine => (),
    "home/describe": GetMembership => Option<Membership> as Reads,
    "home/join": JoinHome => Membership,
    "home/leave": LeaveHome => Parting,
}

/// A call that is carried out on a machine, by its name, or with no name by this server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct On<C> {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub machine: String,
    #[serde(flatten)]
    pub call: C,
}

impl<C> On<C> {
    /// Addresses a call to a machine.
    pub fn new(machine: impl Into<String>, call: C) -> Self {
        Self {
            machine: machine.into(),
            call,
        }
    }
}

impl<C: Call> Call for On<C> {
    const NAME: &'static str = C::NAME;
    const IMPACT: Impact = C::IMPACT;
    type Reply = C::Reply;
}

/// This home's machines, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListMachines {}

/// A server that has joined this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    pub machine_id: MachineId,
    pub name: String,
    pub online: bool,
    pub last_seen_at: Millis,
    /// Its version of Beckon.
    pub version: String,
    /// How many of its sessions have not ended.
    pub sessions: usize,
    /// It joined by a reusable invitation, and leaves the list soon after it has gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_temporary: bool,
}

/// Every session of one machine. A slim greeting has only some.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListMachineSessions {
    pub name: String,
}

/// Makes a link with which a machine joins this home.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InviteMachine {
    /// It works until it expires, and the machines that use it are temporary.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_reusable: bool,
    /// How long it works. Without it, an hour, or a week if it is reusable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
}

/// The reply to [`InviteMachine`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineInvitation {
    pub link: String,
    pub expires_at: Millis,
    /// Why another machine may not be able to use it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// Ends every invitation that still works. The reply is how many there were.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RevokeInvitations {}

/// Cuts a machine's link for good. Its agents keep running, and its decisions stay in the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RemoveMachine {
    pub name: String,
}

/// The home that this server has joined, if any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GetMembership {}

/// How a machine stands with its home.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// The home's address, or those of the NATS servers.
    pub address: String,
    /// What the home calls this machine.
    pub name: String,
    pub online: bool,
    /// Why the link is down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// Gives a home control of this machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JoinHome {
    pub link: String,
    /// Without it, this machine's host name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Takes that control away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LeaveHome {}

/// The reply to [`LeaveHome`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parting {
    /// The home confirmed it. Otherwise it may go on listing this machine as away.
    pub is_home_told: bool,
}
