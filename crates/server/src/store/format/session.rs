//! A row of `sessions`.

use std::path::PathBuf;

use beckon_agents::{ConversationRef, Cursor};
use beckon_web::ws_types::{
    Capability, Exit, MessageId, Mode, ModeKind, QueueState, QueuedMessage, Session, SessionId,
    Status,
    changes::Totals,
    usage::{PlanLimit, Usage},
};
use serde_json::Value;

use super::Storable;
use crate::store::SessionRecord;

stored_struct! {
    StoredSessionRecord for SessionRecord {
        required {
            "session" => session: Session,
            "memo" => memo: Option<Value>,
            "older" => older: Option<(ConversationRef, Cursor)>,
            "pruned_at" => pruned_at: u64,
            "started" => started: bool,
        }
        unstored {
            unreadable,
        }
    }
}

stored_struct! {
    StoredConversationRef for ConversationRef {
        required {
            "id" => id: String,
            "file" => file: Option<PathBuf>,
        }
    }
}

stored_struct! {
    StoredSession for Session {
        required {
            "sessionId" => session_id: SessionId,
            "agent" => agent: String,
            "agentLabel" => agent_label: String,
            "cwd" => cwd: String,
            "status" => status: Status,
            "createdAt" => created_at: u64,
            "updatedAt" => updated_at: u64,
        }
        optional {
            "project" => project: String,
            "spokeAt" => spoke_at: Option<u64>,
            "unread" => unread: bool,
            "pinned" => pinned: bool,
            "archivedAt" => archived_at: Option<u64>,
            "changes" => changes: Totals,
            "usage" => usage: Usage,
            "title" => title: String,
            "lastMessage" => last_message: String,
            "lastSentence" => last_sentence: String,
            "branch" => branch: Option<String>,
            "inWorktree" => in_worktree: bool,
            "mode" => mode: Option<String>,
            "pendingMode" => pending_mode: Option<String>,
            "modes" => modes: Vec<Mode>,
            "capabilities" => capabilities: Vec<Capability>,
            "conversationId" => conversation_id: Option<String>,
            "parent" => parent: Option<SessionId>,
            "queue" => queue: Vec<QueuedMessage>,
            "exit" => exit: Option<Exit>,
            "holdsNetwork" => holds_network: bool,
            "interrupted" => interrupted: bool,
        }
        unstored {
            trouble,
            machine,
            away_since,
        }
    }
}

stored_struct! {
    StoredTotals for Totals {
        required {}
        optional {
            "files" => files: u64,
            "added" => added: u64,
            "removed" => removed: u64,
        }
    }
}

stored_struct! {
    StoredUsage for Usage {
        required {}
        optional {
            "model" => model: Option<String>,
            "effort" => effort: Option<String>,
            "contextTokens" => context_tokens: Option<u64>,
            "contextLimit" => context_limit: Option<u64>,
            "costCents" => cost_cents: Option<u64>,
            "limits" => limits: Vec<PlanLimit>,
        }
    }
}

stored_struct! {
    StoredPlanLimit for PlanLimit {
        required {
            "minutes" => minutes: u64,
            "usedPercent" => used_percent: u64,
            "resetsAt" => resets_at: Option<u64>,
        }
    }
}

stored_enum! {
    StoredStatus for Status {
        "starting" => Starting,
        "working" => Working,
        "waiting" => Waiting,
        "idle" => Idle,
        "ended" => Ended,
        "unknown" => Unknown,
    }
}

stored_enum! {
    StoredCapability for Capability {
        "chat" => Chat,
        "terminal" => Terminal,
        "images" => Images,
        "interrupt" => Interrupt,
        "rollback" => Rollback,
        "steer" => Steer,
        "unknown" => Unknown,
    }
}

stored_struct! {
    StoredMode for Mode {
        required {
            "id" => id: String,
            "label" => label: String,
            "kind" => kind: ModeKind,
        }
        optional {
            "actsUnasked" => acts_unasked: bool,
        }
    }
}

stored_enum! {
    StoredModeKind for ModeKind {
        "normal" => Normal,
        "plan" => Plan,
        "ask" => Ask,
        "other" => Other,
    }
}

stored_struct! {
    StoredExit for Exit {
        required {}
        optional {
            "code" => code: Option<i32>,
            "output" => output: String,
            "survivors" => survivors: Vec<String>,
        }
    }
}

stored_struct! {
    StoredQueuedMessage for QueuedMessage {
        required {
            "messageId" => message_id: MessageId,
            "text" => text: String,
            "state" => state: QueueState,
        }
        optional {
            "attachments" => attachments: Vec<String>,
            "note" => note: Option<String>,
            "editing" => editing: bool,
            "now" => now: bool,
        }
        unstored {
            omitted,
        }
    }
}

stored_enum! {
    StoredQueueState for QueueState {
        "queued" => Queued,
        "sending" => Sending,
        "failed" => Failed,
        "unsure" => Unsure,
    }
}

impl Default for StoredTotals {
    fn default() -> Self {
        Totals::default().to_stored()
    }
}

impl Default for StoredUsage {
    fn default() -> Self {
        Usage::default().to_stored()
    }
}
