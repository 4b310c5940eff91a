//! A row of `sessions`.

use std::path::PathBuf;

use beckon_agents::{ConversationRef, Cursor};
use beckon_web::ws_types::{
    Capability, Exit, MessageId, Mode, ModeKind, QueueState, QueuedMessage, Session, SessionId,
    Status,
};
use serde_json::Value;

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
