//! The Gemini API, for Gemini CLI.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};

use super::{
    Heard, Model, events, list,
    script::{Action, Reply},
};

fn hear(call: &str, body: &Value) -> Heard {
    let mut heard = Heard::of_model(&call.split(':').next().into());
    for content in list(&body["contents"]) {
        heard.step += usize::from(content["role"] == "model");
        let mut in_file = false;
        for part in list(&content["parts"])
            .iter()
            .filter(|_| content["role"] == "user")
        {
            let text = part["text"].as_str().unwrap_or_default();
            heard.images += part.to_string().matches("\"inlineData\"").count();
            in_file |= text.contains("--- Content from referenced files");
            if part["functionResponse"].is_object() {
                let response = &part["functionResponse"]["response"];
                heard.results.push(
                    response["output"]
                        .as_str()
                        .map_or_else(|| response.to_string(), Into::into),
                );
            } else if in_file {
                heard.results.push(text.into());
            } else if !text.trim().is_empty()
                && !text.starts_with("System:")
                && !text.starts_with("<session_context>")
            {
                heard.said(text);
            }
        }
    }
    heard
}

fn parts(action: Action) -> Vec<Value> {
    let call =
        |name: &str, args: Value| vec![json!({"functionCall": {"name": name, "args": args}})];
    match action {
        Action::Say(text) => text
            .split_inclusive('\n')
            .map(|line| json!({"text": line}))
            .collect(),
        Action::Think(text) => {
            vec![json!({"text": format!("**Thinking** {text}"), "thought": true})]
        }
        Action::Run(command) | Action::Sandboxed(command) => {
            call("run_shell_command", json!({"command": command}))
        }
        Action::Write(name) => call(
            "write_file",
            json!({"file_path": name, "content": "hello\nworld\n"}),
        ),
        Action::Read(name) => call("read_file", json!({"file_path": name})),
        Action::Edit(name) => call(
            "replace",
            json!({"file_path": name, "instruction": "Shout", "old_string": "beta", "new_string": "BETA"}),
        ),
        Action::Ask(mut questions) => {
            for question in questions
                .iter_mut()
                .filter(|question| question["type"].is_null())
            {
                question["type"] = if list(&question["options"]).is_empty() {
                    "text"
                } else {
                    "choice"
                }
                .into();
            }
            call("ask_user", json!({"questions": questions}))
        }
        Action::DraftPlan(plan) => call(
            "write_file",
            json!({"file_path": "plan.md", "content": plan}),
        ),
        Action::ProposePlan => call("exit_plan_mode", json!({"plan_filename": "plan.md"})),
        Action::Tasks => call(
            "write_todos",
            json!({"todos": [{"description": "Write the test", "status": "in_progress"}]}),
        ),
        Action::Mcp(server, name, args) => call(&format!("mcp_{server}_{name}"), args),
        Action::Tool(name, args) => call(&name, args),
        Action::Quote | Action::Quota => {
            let rows = [
                "Allow execution of [Shell]?",
                "● 1. Allow once",
                "  2. No, suggest changes (esc)",
            ]
            .map(|row| format!("│ {row:33}│\n"));
            vec![
                json!({"text": format!("It asks like this:\n\n```\n╭{0}╮\n{1}╰{0}╯\n```", "─".repeat(34), rows.concat())}),
            ]
        }
    }
}

fn candidate(part: Value, last: bool) -> Value {
    let usage = json!({"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15});
    let mut response = json!({"candidates": [{"content": {"role": "model", "parts": [part]}}], "usageMetadata": usage});
    if last {
        response["candidates"][0]["finishReason"] = "STOP".into();
    }
    response
}

pub async fn reply(
    State(model): State<Model>,
    Path(call): Path<String>,
    Json(body): Json<Value>,
) -> Response {
    if call.ends_with(":countTokens") {
        return Json(json!({"totalTokens": 10})).into_response();
    }
    if !call.ends_with(":streamGenerateContent") {
        // One answer for every question on the side: which model, who speaks next, whether this is a loop.
        let aside = json!({"reasoning": "", "model_choice": "flash", "next_speaker": "user", "complexity_reasoning": "",
            "complexity_score": 1, "unproductive_state_analysis": "", "unproductive_state_confidence": 0});
        return Json(candidate(json!({"text": aside.to_string()}), true)).into_response();
    }
    let heard = hear(&call, &body);
    if heard.message().trim() == "overloaded" {
        let error = json!({"error": {"code": 500, "status": "INTERNAL", "message": "Try again."}});
        return (StatusCode::INTERNAL_SERVER_ERROR, Json(error)).into_response();
    }
    let Reply { actions, pause } = model.hear(heard);
    if matches!(actions[..], [Action::Quota]) {
        let details = json!([{"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]}]);
        let error = json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "No quota is left.", "details": details}});
        return (StatusCode::TOO_MANY_REQUESTS, Json(error)).into_response();
    }
    let parts: Vec<_> = actions.into_iter().flat_map(parts).collect();
    let count = parts.len();
    events(
        parts
            .into_iter()
            .zip(1..)
            .map(|(part, number)| candidate(part, number == count))
            .collect(),
        pause,
    )
}
