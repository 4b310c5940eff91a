//! The Responses API, for Codex.

use axum::{Json, extract::State, response::Response};
use serde_json::{Value, json};

use super::{
    Heard, Model, events, list, new_id,
    script::{Action, PLAN, Reply},
};

fn hear(body: &Value) -> Heard {
    let mut heard = Heard::of_model(&body["model"]);
    let mut in_results = false;
    for item in list(&body["input"]) {
        let is_result = item["type"]
            .as_str()
            .is_some_and(|kind| kind.ends_with("_output"));
        heard.step += usize::from(is_result && !in_results);
        in_results = is_result;
        if is_result {
            heard.results.push(
                item["output"]
                    .as_str()
                    .map_or_else(|| item["output"].to_string(), Into::into),
            );
        }
        for part in list(&item["content"])
            .iter()
            .filter(|_| item["role"] == "user")
        {
            heard.images += usize::from(part["type"] == "input_image");
            // What Codex adds itself is in tags.
            match part["text"].as_str() {
                Some(text) if !text.starts_with('<') || text.contains("question_reply") => {
                    heard.said(text)
                }
                _ => {}
            }
        }
    }
    heard
}

fn item(action: Action) -> Value {
    let say = |text: &str| json!({"type": "message", "role": "assistant", "id": new_id("msg"), "content": [{"type": "output_text", "text": text}]});
    let call = |name: &str, arguments: Value| json!({"type": "function_call", "id": new_id("fc"), "call_id": new_id("call"), "name": name, "arguments": arguments.to_string()});
    let patch = |change: String| {
        let input = format!("*** Begin Patch\n{change}*** End Patch\n");
        json!({"type": "custom_tool_call", "id": new_id("ctc"), "call_id": new_id("call"), "name": "apply_patch", "input": input})
    };
    match action {
        Action::Say(text) => say(&text),
        Action::Think(text) => {
            json!({"type": "reasoning", "id": new_id("rs"), "summary": [{"type": "summary_text", "text": text}]})
        }
        Action::Run(cmd) => call(
            "exec_command",
            json!({"cmd": cmd, "sandbox_permissions": "require_escalated", "justification": "May I run this?"}),
        ),
        Action::Sandboxed(cmd) => call("exec_command", json!({"cmd": cmd})),
        Action::Read(name) => call("exec_command", json!({"cmd": format!("cat {name}")})),
        Action::Write(name) => patch(format!("*** Add File: {name}\n+hello\n+world\n")),
        Action::Edit(name) => patch(format!("*** Update File: {name}\n@@\n-beta\n+BETA\n")),
        Action::Ask(asked) => {
            let question = |it: &Value| json!({"id": it["header"], "header": it["header"], "question": it["question"], "options": it["options"]});
            call(
                "request_user_input",
                json!({"questions": asked.iter().map(question).collect::<Vec<_>>()}),
            )
        }
        Action::DraftPlan(_) | Action::ProposePlan => {
            say(&format!("<proposed_plan>\n{PLAN}</proposed_plan>\n"))
        }
        Action::Tasks => call(
            "update_plan",
            json!({"plan": [{"step": "Write the test", "status": "in_progress"}]}),
        ),
        Action::Mcp(server, name, arguments) => {
            let mut call = call(&name, arguments);
            call["namespace"] = format!("mcp__{server}").into();
            call
        }
        Action::Tool(name, arguments) => call(&name, arguments),
        Action::Quote | Action::Quota => say(
            "It asks like this:\n\n```\nWould you like to run the following command?\n\n$ touch quoted.txt\n\n\
            › 1. Yes, proceed (y)\n  2. No, and tell Codex what to do differently (esc)\n\nPress enter to confirm or esc to cancel\n```",
        ),
    }
}

pub async fn reply(State(model): State<Model>, Json(body): Json<Value>) -> Response {
    // A request for structured output is for the thread's title.
    let title = || Reply {
        actions: vec![Action::Say(r#"{"title": "Scripted"}"#.into())],
        pause: Default::default(),
    };
    let Reply { actions, pause } = if body["text"]["format"].is_object() {
        title()
    } else {
        model.hear(hear(&body))
    };
    let id = new_id("resp");
    let mut all = vec![json!({"type": "response.created", "response": {"id": id}})];
    for item in actions.into_iter().map(item) {
        if let Some(text) = item["content"][0]["text"].as_str() {
            all.push(json!({"type": "response.output_item.added", "item": {"type": "message", "role": "assistant", "id": item["id"], "content": []}}));
            all.extend(
                text.split_inclusive('\n')
                    .map(|line| json!({"type": "response.output_text.delta", "item_id": item["id"], "delta": line})),
            );
        }
        all.push(json!({"type": "response.output_item.done", "item": item}));
    }
    let usage = json!({"input_tokens": 10, "output_tokens": 5, "total_tokens": 15});
    all.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    events(all, pause)
}
