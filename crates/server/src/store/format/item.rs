//! A row of `items`.

use beckon_web::ws_types::{
    Decision, Item, ItemBody, ItemId, NoticeKind, SessionId, Task, TaskState, ToolCall, ToolState,
    changes::Totals,
};
use serde_json::Value;

stored_struct! {
    StoredItem for Item {
        required {
            "id" => id: ItemId,
            "seq" => seq: i64,
            "at" => at: u64,
            "body" => body: ItemBody,
        }
        optional {
            "parent" => parent: Option<ItemId>,
        }
        unstored {
            blocks,
            omitted,
        }
    }
}

stored_enum! {
    #[serde(tag = "kind")]
    StoredItemBody for ItemBody {
        "user" => User {
            required {
                "text" => text: String,
            }
            optional {
                "images" => images: u32,
            }
        },
        "assistant" => Assistant {
            required {
                "text" => text: String,
            }
            optional {
                "streaming" => streaming: bool,
            }
        },
        "thinking" => Thinking {
            required {
                "text" => text: String,
            }
        },
        "tool" => Tool(call: ToolCall),
        "tasks" => Tasks {
            required {
                "tasks" => tasks: Vec<Task>,
            }
        },
        "notice" => Notice {
            required {
                "notice" => notice: NoticeKind,
            }
            optional {
                "text" => text: String,
            }
        },
        "decision" => Decision(decision: Box<Decision>),
        "review" => Review {
            required {
                "sessionId" => session_id: SessionId,
            }
        },
        "changes" => Changes {
            required {
                "turn" => turn: ItemId,
                "totals" => totals: Totals,
            }
        },
        "unknown" => Unknown,
    }
}

stored_struct! {
    StoredToolCall for ToolCall {
        required {
            "name" => name: String,
            "state" => state: ToolState,
        }
        optional {
            "summary" => summary: String,
            "input" => input: Option<Value>,
            "output" => output: String,
            "diff" => diff: Option<String>,
        }
    }
}

stored_enum! {
    StoredToolState for ToolState {
        "running" => Running,
        "done" => Done,
        "failed" => Failed,
        "denied" => Denied,
        "unknown" => Unknown,
    }
}

stored_struct! {
    StoredTask for Task {
        required {
            "text" => text: String,
            "state" => state: TaskState,
        }
    }
}

stored_enum! {
    StoredTaskState for TaskState {
        "active" => Active,
        "done" => Done,
        "pending" => Pending,
    }
}

stored_enum! {
    StoredNoticeKind for NoticeKind {
        "error" => Error,
        "interrupted" => Interrupted,
        "cleared" => Cleared,
        "compacted" => Compacted,
        "rewound" => Rewound,
        "no-reply" => NoReply,
        "info" => Info,
    }
}
