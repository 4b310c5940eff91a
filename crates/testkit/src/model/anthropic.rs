//! The Messages API, for Claude Code.

use std::sync::LazyLock;

use axum::{
    Json,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use regex_lite::Regex;
use serde_json::{Value, json};

use super::{
    Heard, Model, events, list, new_id,
    script::{Action, Reply},
};

/// A message that ends in this is answered with a server error, however often it is tried.
const BREAK_DOWN: &str = "break down";

static REMINDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?s)<system-reminder>.*?</system-reminder>").unwrap());
static FOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"Primary working directory: (.*?)\\n").unwrap());
static PLAN_FILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"/[\w./-]+/plans/[\w-]+\.md").unwrap());

/// How Claude Code passes on a message that came in mid-turn.
static STEERED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"sent a new message while you were working:\\n(.*?)\\n\\n").unwrap()
});

fn hear(body: &Value) -> Heard {
    let mut heard = Heard::of_model(&body["model"]);
    for message in list(&body["messages"]) {
        let plain = [json!({"type": "text", "text": message["content"]})];
        let blocks = if message["content"].is_string() {
            &plain
        } else {
            list(&message["content"])
        };
        heard.step += usize::from(message["role"] == "assistant");
        let mut after_result = false;
        for block in blocks.iter().filter(|_| message["role"] == "user") {
            let text = REMINDER.replace_all(block["text"].as_str().unwrap_or_default(), "");
            heard.images += usize::from(block["type"] == "image");
            after_result &= !text.starts_with("[Request interrupted");
            if block["type"] == "tool_result" {
                heard.results.push(
                    block["content"]
                        .as_str()
                        .map_or_else(|| block["content"].to_string(), Into::into),
                );
                after_result = true;
            } else if after_result {
                heard.results.push(text.into());
            } else if !text.trim().is_empty() && !text.starts_with("[Image: source") {
                heard.said(&text);
            }
        }
        if let Some(found) = STEERED.captures(&message.to_string()) {
            heard.said(found[1].trim());
        }
    }
    heard
}

fn block(action: Action, request: &str) -> Value {
    let found = |pattern: &Regex, group: usize| {
        pattern
            .captures_iter(request)
            .last()
            .map_or(String::new(), |it| it[group].to_owned())
    };
    let path = |name: &str| std::path::Path::new(&found(&FOLDER, 1)).join(name);
    let tool = |name: &str, input| json!({"type": "tool_use", "id": new_id("toolu"), "name": name, "input": input});
    match action {
        Action::Say(text) => json!({"type": "text", "text": text}),
        Action::Think(text) => {
            json!({"type": "thinking", "thinking": text, "signature": "scripted"})
        }
        Action::Run(command) | Action::Sandboxed(command) => {
            tool("Bash", json!({"command": command}))
        }
        Action::Write(name) => tool(
            "Write",
            json!({"file_path": path(&name), "content": "hello\nworld\n"}),
        ),
        Action::Read(name) => tool("Read", json!({"file_path": path(&name)})),
        Action::Edit(name) => tool(
            "Edit",
            json!({"file_path": path(&name), "old_string": "beta", "new_string": "BETA"}),
        ),
        Action::Ask(questions) => tool("AskUserQuestion", json!({"questions": questions})),
        Action::DraftPlan(plan) => tool(
            "Write",
            json!({"file_path": found(&PLAN_FILE, 0), "content": plan}),
        ),
        Action::ProposePlan => tool("ExitPlanMode", json!({})),
        Action::Tasks => tool(
            "TodoWrite",
            json!({"todos": [{"content": "Write the test", "activeForm": "Writing", "status": "in_progress"}]}),
        ),
        Action::Mcp(server, name, input) => tool(&format!("mcp__{server}__{name}"), input),
        Action::Tool(name, input) => tool(&name, input),
        Action::Quote | Action::Quota => {
            let dialog = " Bash command\n\n touch quoted.txt\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n tab to amend · esc to cancel";
            json!({"type": "text", "text": format!("It asks like this:\n\n```\n{}\n{dialog}\n```", "─".repeat(40))})
        }
    }
}

pub async fn reply(State(model): State<Model>, Json(body): Json<Value>) -> Response {
    let is_turn = !list(&body["tools"]).is_empty();
    if is_turn && hear(&body).message().trim().ends_with(BREAK_DOWN) {
        let error = json!({"type": "error", "error": {"type": "api_error", "message": "Broken"}});
        return (StatusCode::INTERNAL_SERVER_ERROR, Json(error)).into_response();
    }
    // A request with no tools is for something on the side, such as a title.
    let aside = || Reply {
        actions: vec![Action::Say("Scripted".into())],
        pause: Default::default(),
    };
    let Reply { actions, pause } = if list(&body["tools"]).is_empty() {
        aside()
    } else {
        model.hear(hear(&body))
    };
    let request = body.to_string();
    let blocks: Vec<_> = actions
        .into_iter()
        .map(|action| block(action, &request))
        .collect();
    let stop = if blocks.iter().any(|block| block["type"] == "tool_use") {
        "tool_use"
    } else {
        "end_turn"
    };
    let usage = json!({"input_tokens": 10, "output_tokens": 10});
    let mut message = json!({"id": new_id("msg"), "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage});
    if body["stream"] != true {
        (message["content"], message["stop_reason"]) = (blocks.into(), stop.into());
        return Json(message).into_response();
    }
    let mut all = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in blocks.into_iter().enumerate() {
        let deltas = match block["type"].as_str() {
            Some("text") => {
                let text = std::mem::replace(&mut block["text"], "".into());
                text.as_str()
                    .unwrap()
                    .split_inclusive('\n')
                    .map(|line| json!({"type": "text_delta", "text": line}))
                    .collect()
            }
            Some("thinking") => vec![
                json!({"type": "thinking_delta", "thinking": std::mem::replace(&mut block["thinking"], "".into())}),
                json!({"type": "signature_delta", "signature": "scripted"}),
            ],
            _ => vec![
                json!({"type": "input_json_delta", "partial_json": std::mem::replace(&mut block["input"], json!({})).to_string()}),
            ],
        };
        all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        all.extend(
            deltas.into_iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    all.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]);
    events(all, pause)
}
