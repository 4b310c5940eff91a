//! A row of `prompts`, and the decision that a chat row holds.

use std::collections::BTreeMap;

use beckon_agents::RequestKey;
use beckon_web::ws_types::{
    Action, Actor, ActorKind, Answer, Decision, DeviceId, Effect, FolderAccess, InteractivePrompt,
    ItemId, Outcome, PromptContent, PromptOption, PromptType, Question, QuestionAnswer, RequestId,
    ResponseId, ScreenMirror, SessionId, TextInput,
};
use serde_json::Value;

use crate::{
    prompts::{Attempt, Phase, PromptRecord},
    proof::Proof,
};

stored_struct! {
    StoredRecord for PromptRecord {
        required {
            "prompt" => prompt: InteractivePrompt,
            "key" => key: RequestKey,
            "phase" => phase: Phase,
            "failed" => failed: Vec<(ResponseId, String)>,
            "overdue" => overdue: bool,
        }
        unstored {
            refused,
            is_quiet,
        }
    }
}

stored_enum! {
    StoredPhase for Phase {
        "Open" => Open,
        "Preparing" => Preparing(attempt: Attempt),
        // The first release did not say whether it had begun to write.
        "Delivering" => Committing(attempt: Attempt),
        "InDoubt" => InDoubt {
            required {
                "attempt" => attempt: Attempt,
                "why" => why: String,
            }
        },
        "Recovering" => Recovering(attempt: Option<Attempt>),
        "Closed" => Closed {
            required {
                "outcome" => outcome: Outcome,
                "by" => by: Actor,
                "at" => at: u64,
                "attempt" => attempt: Option<Attempt>,
            }
        },
    }
}

stored_struct! {
    StoredAttempt for Attempt {
        required {
            "response_id" => response_id: ResponseId,
            "by" => by: Actor,
            "answer" => answer: Answer,
        }
        optional {
            "proof" => proof: Option<Box<Proof>>,
        }
    }
}

stored_struct! {
    StoredProof for Proof {
        required {
            "device" => device: DeviceId,
            "name" => name: String,
            "body" => body: String,
            "signature" => signature: String,
        }
    }
}

stored_struct! {
    StoredPrompt for InteractivePrompt {
        required {
            "requestId" => request_id: RequestId,
            "sessionId" => session_id: SessionId,
            #[serde(flatten)]
            "content" => content: PromptContent,
            "askedAt" => asked_at: u64,
        }
        optional {
            "contentHash" => content_hash: String,
            "deadline" => deadline: Option<u64>,
            "deniesAtDeadline" => denies_at_deadline: bool,
            "note" => note: Option<String>,
            "machine" => machine: String,
        }
        unstored {
            out_of_reach,
            unconfirmed,
            blocks,
            omitted,
        }
    }
}

stored_struct! {
    StoredContent for PromptContent {
        required {
            "promptType" => prompt_type: PromptType,
            "title" => title: String,
        }
        optional {
            "description" => description: String,
            "warnings" => warnings: Vec<String>,
            "risks" => risks: Vec<String>,
            "toolName" => tool_name: Option<String>,
            "toolInput" => tool_input: Option<Value>,
            "action" => action: Option<Action>,
            "clipped" => clipped: bool,
            "fromScreen" => from_screen: bool,
            "diff" => diff: Option<String>,
            "options" => options: Vec<PromptOption>,
            "textInput" => text_input: Option<TextInput>,
            "questions" => questions: Vec<Question>,
            "folder" => folder: Option<FolderAccess>,
            "screen" => screen: Option<ScreenMirror>,
        }
    }
}

stored_struct! {
    StoredScreen for ScreenMirror {
        required {
            "text" => text: String,
        }
        unstored {
            revision,
            quiet,
        }
    }
}

stored_enum! {
    StoredPromptType for PromptType {
        "permission" => Permission,
        "question" => Question,
        "plan" => Plan,
        "loop-detected" => LoopDetected,
        "screen" => Screen,
        "unknown" => Unknown,
    }
}

stored_enum! {
    #[serde(tag = "kind")]
    StoredAction for Action {
        "shell" => Shell {
            required {
                "command" => command: String,
            }
            optional {
                "cwd" => cwd: Option<String>,
                "permissions" => permissions: Vec<String>,
            }
        },
        "edit" => Edit {
            required {
                "paths" => paths: Vec<String>,
            }
        },
        "read" => Read {
            required {
                "paths" => paths: Vec<String>,
            }
        },
        "network" => Network {
            required {
                "host" => host: String,
            }
            optional {
                "url" => url: Option<String>,
            }
        },
        "mcp" => Mcp {
            required {
                "server" => server: String,
                "tool" => tool: String,
            }
        },
        "other" => Other,
    }
}

stored_struct! {
    StoredOption for PromptOption {
        required {
            "value" => value: String,
            "label" => label: String,
            "effect" => effect: Effect,
        }
        optional {
            "detail" => detail: Option<String>,
        }
    }
}

stored_enum! {
    StoredEffect for Effect {
        "allow" => Allow,
        "allow-always" => AllowAlways,
        "mode" => Mode,
        "deny" => Deny,
        "answer" => Answer,
        "unknown" => Unknown,
    }
}

stored_struct! {
    StoredTextInput for TextInput {
        required {}
        optional {
            "placeholder" => placeholder: String,
        }
    }
}

stored_struct! {
    StoredQuestion for Question {
        required {
            "id" => id: String,
            "title" => title: String,
        }
        optional {
            "options" => options: Vec<PromptOption>,
            "multiSelect" => multi_select: bool,
            "textInput" => text_input: Option<TextInput>,
            "optional" => optional: bool,
        }
    }
}

stored_struct! {
    StoredFolderAccess for FolderAccess {
        required {
            "requested" => requested: String,
        }
        optional {
            "root" => root: String,
        }
    }
}

stored_struct! {
    StoredAnswer for Answer {
        required {}
        optional {
            "selectedOption" => selected_option: Option<String>,
            "textValue" => text_value: Option<String>,
            "answers" => answers: BTreeMap<String, QuestionAnswer>,
        }
    }
}

stored_struct! {
    StoredQuestionAnswer for QuestionAnswer {
        required {}
        optional {
            "selected" => selected: Vec<String>,
            "text" => text: Option<String>,
        }
    }
}

stored_struct! {
    StoredDecision for Decision {
        required {
            "prompt" => prompt: InteractivePrompt,
            "outcome" => outcome: Outcome,
            "by" => by: Actor,
            "decidedAt" => decided_at: u64,
        }
        optional {
            "answer" => answer: Option<Answer>,
            "toolRow" => tool_row: Option<ItemId>,
            "signed" => signed: bool,
        }
    }
}

stored_enum! {
    StoredOutcome for Outcome {
        "allowed" => Allowed,
        "denied" => Denied,
        "answered" => Answered,
        "withdrawn" => Withdrawn,
        "expired" => Expired,
        "unknown" => Unknown,
    }
}

stored_struct! {
    StoredActor for Actor {
        required {
            "kind" => kind: ActorKind,
        }
        optional {
            "name" => name: Option<String>,
            "rules" => rules: Vec<i64>,
        }
    }
}

stored_enum! {
    StoredActorKind for ActorKind {
        "device" => Device,
        "terminal" => Terminal,
        "timer" => Timer,
        "agent" => Agent,
        "rule" => Rule,
        "unknown" => Unknown,
    }
}
