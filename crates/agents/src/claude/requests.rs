//! The requests that Claude Code waits on, and the evidence of how each ended.

use std::collections::VecDeque;

use beckon_web::ws_types::Outcome;
use serde_json::Value;
use tokio::time::Instant;

use super::{
    hook, prompts,
    screen::{Kind, Request as Shown},
};
use crate::{
    Decider, RequestKey, Resolution,
    support::{
        Json,
        screen::{contains, shows},
    },
};

/// Calls that never get a result are forgotten beyond this many.
const MAX_REMEMBERED: usize = 256;

pub struct Request {
    pub key: RequestKey,
    /// The hook's payload.
    pub event: Value,
    pub raised: Instant,
    pub reported: bool,
    /// When its dialog was first seen.
    pub shown: Option<Instant>,
    /// Since when nothing has suggested that the agent still waits.
    pub missing: Option<Instant>,
}

#[derive(Default)]
pub struct Requests {
    /// PreToolUse events with no request or result yet. Only these have the call's id.
    calls: VecDeque<Value>,
    /// Oldest first.
    pub open: Vec<Request>,
    /// Closed requests whose result may yet say more, each with the outcome that Beckon sent by keys, if it did.
    closed: VecDeque<(RequestKey, Option<Outcome>)>,
}

impl Requests {
    pub fn is_quiet(&self) -> bool {
        self.open.is_empty() && self.calls.is_empty()
    }

    pub fn call_began(&mut self, event: Value) {
        self.calls.truncate(MAX_REMEMBERED);
        self.calls.push_front(event);
    }

    /// No turn is running, so the main agent's calls will not ask.
    pub fn turn_ended(&mut self) {
        self.calls.retain(|call| call["agent_id"].is_string());
    }

    pub fn raise(&mut self, event: Value) {
        let same =
            |call: &Value, fields: &[&str]| fields.iter().all(|field| call[field] == event[field]);
        let newest = |fields| self.calls.iter().position(|call| same(call, fields));
        // Another hook may have changed the input.
        let call = newest(&["agent_id", "tool_name", "tool_input"])
            .or_else(|| newest(&["agent_id", "tool_name"]));
        let id = call
            .and_then(|index| self.calls.remove(index))
            .map_or(event["hook_id"].clone(), |mut it| it["tool_use_id"].take());
        let key = RequestKey(id.text().to_owned());
        self.open.push(Request {
            key,
            event,
            raised: Instant::now(),
            reported: false,
            shown: None,
            missing: None,
        });
    }

    pub fn get(&self, key: &RequestKey) -> Option<&Request> {
        self.open.iter().find(|request| request.key == *key)
    }

    pub fn close(&mut self, key: &RequestKey) -> Option<Request> {
        let request = self
            .open
            .remove(self.open.iter().position(|request| request.key == *key)?);
        if !self.closed.iter().any(|(closed, _)| closed == key) {
            self.closed.truncate(MAX_REMEMBERED);
            self.closed.push_front((key.clone(), None));
        }
        Some(request)
    }

    /// Claude Code records an answer by keys as the terminal's, so Beckon has to remember its own.
    pub fn typed(&mut self, key: &RequestKey, outcome: Outcome) {
        self.closed.retain(|(closed, _)| closed != key);
        self.closed.push_front((key.clone(), Some(outcome)));
    }

    /// What a transcript record says of a request, open or lately closed.
    pub fn evidence(&mut self, record: &Value) -> Option<(RequestKey, Resolution)> {
        let result = record["message"]["content"]
            .list()
            .iter()
            .find(|block| block["type"] == "tool_result");
        let (id, mut resolution) = match result {
            Some(result) => (&result["tool_use_id"], decided(record, result)),
            None if record["type"] == "call-started" => (
                &record["toolUseId"],
                Resolution {
                    outcome: Outcome::Allowed,
                    by: Decider::Unknown,
                },
            ),
            None => return None,
        };
        self.calls.retain(|call| call["tool_use_id"] != *id);
        let key = RequestKey(id.text().to_owned());
        let closed = self.closed.iter().find(|(closed, _)| *closed == key);
        if closed.is_some_and(|(_, typed)| typed.is_some()) && resolution.by == Decider::Terminal {
            resolution.by = Decider::Beckon;
        }
        (closed.is_some() || self.get(&key).is_some()).then_some((key, resolution))
    }

    /// The request that a dialog is for. Dialogs come in the order asked, so of two alike it is the older.
    pub fn on_screen(&self, shown: &Shown) -> Option<&RequestKey> {
        self.open
            .iter()
            .find(|request| request.is(shown))
            .map(|request| &request.key)
    }
}

fn decided(record: &Value, result: &Value) -> Resolution {
    let decision = &record["permissionDecision"];
    let denied = decision["decision"] == "reject" || record["toolDenialKind"].is_string();
    let by = match decision["source"].text() {
        "hook" => Decider::Beckon,
        source if source.starts_with("user") || record["toolDenialKind"] == "user-rejected" => {
            Decider::Terminal
        }
        "" => Decider::Unknown,
        _ => Decider::Agent,
    };
    let outcome = match () {
        () if denied => Outcome::Denied,
        () if decision.is_null() && result["is_error"] == true => return Resolution::WITHDRAWN,
        () if record["toolUseResult"]["answers"].is_object() => Outcome::Answered,
        () => Outcome::Allowed,
    };
    Resolution { outcome, by }
}

impl Request {
    pub fn hook_id(&self) -> &str {
        self.event["hook_id"].text()
    }

    pub fn hides_dialog(&self) -> bool {
        hook::hides_dialog(&self.event)
    }

    pub fn kind(&self) -> Kind {
        match self.event["tool_name"].text() {
            "" => Kind::Form,
            "AskUserQuestion" => Kind::Question,
            "ExitPlanMode" => Kind::Plan,
            _ => Kind::Permission,
        }
    }

    /// Whether a dialog could be this request's.
    pub fn is(&self, shown: &Shown) -> bool {
        let (input, body) = (
            &self.event["tool_input"],
            shown.body.concat().replace('│', ""),
        );
        let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let from_subagent = contains(&body, "· from the");
        shown.kind == self.kind()
            && match (shown.kind, self.event["tool_name"].text()) {
                (Kind::Plan, _) => true,
                (Kind::Form, _) => contains(&body, self.event["mcp_server_name"].text()),
                (Kind::Question, _) => {
                    let review = shown
                        .choices
                        .first()
                        .is_some_and(|first| first.label() == "Submit answers");
                    review
                        || input["questions"]
                            .list()
                            .iter()
                            .any(|it| contains(&body, it["question"].text()))
                }
                _ if from_subagent && !self.event["agent_id"].is_string() => false,
                (_, "Bash") => shows(&shown.subject(), &input["command"].text().replace('│', "")),
                (_, tool) => match (
                    prompts::path_in(input),
                    input["url"].as_str(),
                    tool.strip_prefix("mcp__"),
                ) {
                    (.., Some(names)) => {
                        let body = body.to_lowercase();
                        body.contains("(mcp)")
                            && names
                                .split('_')
                                .all(|word| contains(&body, &word.to_lowercase()))
                    }
                    (Some(path), ..) => {
                        !body.trim_start().starts_with("Bash") && contains(&body, &name(path))
                    }
                    (_, Some(url), _) => contains(&body, url),
                    _ => contains(&body, tool),
                },
            }
    }
}
