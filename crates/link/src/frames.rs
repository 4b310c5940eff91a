//! What the two ends say to each other, as JSON.
//!
//! Unknown fields and unknown kinds of frame are passed over, so either end can gain them. Any other change needs
//! a new [`PROTOCOL`]. Ids are the machine's own, except in an [`Ask`], which is as its device signed it.

use beckon_web::ws_types::{
    DeviceId, Millis, PromptDismissed, RequestId, Rights, ServerMessage, Session, SessionId,
    machines::MachineId, rules::Rule,
};
use serde::{Deserialize, Serialize};

use crate::chunks::Lane;

/// The newest form of the link that this version speaks.
pub const PROTOCOL: u32 = 1;
/// The oldest.
pub const OLDEST_PROTOCOL: u32 = 1;

/// A frame in either direction.
pub trait Frame: Serialize {
    /// The lane that it goes in.
    fn lane(&self) -> Lane;
}

/// The first thing that a machine says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub protocol: u32,
    pub oldest_protocol: u32,
    /// Its version of Beckon.
    pub version: String,
    /// Only when it joins.
    pub joining: Option<Joining>,
}

/// A request to become one of a home's machines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Joining {
    /// From the invitation.
    pub secret: String,
    pub name: String,
}

impl Greeting {
    /// That of this version.
    pub fn new(joining: Option<Joining>) -> Self {
        Self {
            protocol: PROTOCOL,
            oldest_protocol: OLDEST_PROTOCOL,
            version: env!("CARGO_PKG_VERSION").into(),
            joining,
        }
    }

    /// Which end to upgrade, if a home of this version has no protocol in common with the machine.
    pub fn mismatch(&self) -> Option<String> {
        let older = if self.protocol < OLDEST_PROTOCOL {
            "the machine"
        } else if self.oldest_protocol > PROTOCOL {
            "the home"
        } else {
            return None;
        };
        Some(format!(
            "the home has Beckon {} and the machine has {:.40}, which cannot work together: upgrade {older}",
            env!("CARGO_PKG_VERSION"),
            self.version
        ))
    }
}

/// The home has said no.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refused {
    pub message: String,
    /// The machine is no longer this home's.
    pub is_removed: bool,
}

/// What a home says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum FromHome {
    /// The first frame, unless that is a refusal.
    Welcome(Welcome),
    /// The last frame.
    Refused(Refused),
    /// A request, which gets a [`FromMachine::Reply`] with the same number.
    Ask { number: u64, ask: Ask },
    /// An attachment for a message that follows, in base64. It gets a reply too.
    Upload {
        number: u64,
        id: String,
        content: String,
    },
    /// A client that was following a chat has gone.
    ViewerLeft { viewer: u64 },
    /// All the rules that hold on every machine.
    Rules { rules: Vec<Rule> },
    /// The home has stored the decision with this number.
    Copied { number: i64 },
    #[serde(other)]
    Unknown,
}

/// Who a machine is to its home.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub id: MachineId,
    pub name: String,
    /// The prompts that were open when the home last heard from it.
    pub open: Vec<RequestId>,
}

/// A call or a frame from one of the home's clients, unchanged.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    pub asker: Asker,
    /// A call's name, or that it is a frame.
    pub name: String,
    pub body: String,
    pub signature: Option<String>,
    /// For a frame about a chat's rows, where those go.
    pub viewer: Option<Viewer>,
}

/// Whose request it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Asker {
    /// What the machine's ledger calls them.
    pub name: String,
    pub rights: Rights,
    /// The home's command line has none.
    pub device: Option<DeviceId>,
    pub public_key: Option<String>,
}

/// One of the home's clients, as a reader of the machine's chats.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Viewer {
    pub number: u64,
    pub is_slim: bool,
}

/// What a machine says.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum FromMachine {
    /// The first frame. The open prompts follow as events.
    State(MachineState),
    /// What every client of the machine is told.
    Event { frame: ServerMessage },
    /// What one viewer is told.
    Rows { viewer: u64, frame: ServerMessage },
    /// The end of a request: its reply as JSON, or why it was refused.
    Reply {
        number: u64,
        result: Result<String, Refusal>,
    },
    /// Something that decides whether a notification is sent.
    Cue { cue: Cue },
    /// An entry of its ledger.
    Decision(DecisionCopy),
    /// The last frame: it is no longer this home's.
    Leave,
    #[serde(other)]
    Unknown,
}

/// How things stand on a machine as its link begins.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MachineState {
    /// The time on its clock.
    pub now: Millis,
    pub sessions: Vec<Session>,
    pub open: Vec<RequestId>,
    /// How the prompts ended that the home still held open.
    pub closed: Vec<PromptDismissed>,
}

/// A refused request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// As in HTTP.
    pub status: u16,
    pub message: String,
}

/// What a machine's own notifications would have acted on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Cue {
    /// A tab on the machine has shown this prompt.
    Presented {
        request: RequestId,
    },
    TurnFinished {
        session: SessionId,
    },
    /// Someone has seen that turn's end, or begun another.
    TurnSeen {
        session: SessionId,
    },
    #[serde(other)]
    Unknown,
}

/// A closed prompt, for the home to keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DecisionCopy {
    /// These only rise.
    pub number: i64,
    /// In the database's form, which no release changes.
    pub record: String,
    /// The title, agent and folder of its session.
    pub asker: String,
}

impl Frame for FromHome {
    fn lane(&self) -> Lane {
        match self {
            Self::Upload { .. } => Lane::Bulk,
            _ => Lane::Urgent,
        }
    }
}

impl Frame for FromMachine {
    fn lane(&self) -> Lane {
        const SHORT_REPLY_BYTES: usize = 8 << 10;
        match self {
            Self::Reply {
                result: Ok(reply), ..
            } if reply.len() > SHORT_REPLY_BYTES => Lane::Bulk,
            Self::Rows { .. } | Self::Decision(_) => Lane::Bulk,
            _ => Lane::Urgent,
        }
    }
}
