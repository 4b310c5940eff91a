//! The chat-completions API, for OpenCode and Copilot CLI.

use axum::{Json, extract::State, response::Response};
use serde_json::{Value, json};

use super::{
    Heard, Model, events, list, new_id,
    script::{Action, Reply},
};

fn text_of(message: &Value) -> String {
    let parts = list(&message["content"]).iter();
    let texts = parts.filter_map(|part| part["text"].as_str());
    let texts = texts.chain(message["content"].as_str());
    texts.collect::<Vec<_>>().join("\n")
}

/// What an agent adds to a message is in tags, each on lines of its own.
fn without_additions(text: &str) -> String {
    let mut kept = Vec::new();
    let mut closing: Option<String> = None;
    for line in text.lines() {
        let opened = line
            .strip_prefix('<')
            .and_then(|it| it.split(['>', ' ']).next());
        closing = closing.or(opened.map(|tag| format!("</{tag}>")));
        match &closing {
            Some(tag) if line.contains(tag) => closing = None,
            Some(_) => {}
            None => kept.push(line),
        }
    }
    kept.join("\n").trim().to_owned()
}

fn hear(body: &Value) -> Heard {
    let mut heard = Heard::of_model(&body["model"]);
    for message in list(&body["messages"]) {
        let text = text_of(message);
        match message["role"].as_str() {
            Some("tool") => heard.results.push(text),
            Some("assistant") => heard.step += 1,
            Some("user") => {
                let parts = list(&message["content"]).iter();
                heard.images += parts.filter(|part| part["type"] == "image_url").count();
                let said = without_additions(&text);
                if !said.is_empty() {
                    heard.said(&said);
                }
            }
            _ => {}
        }
    }
    heard
}

/// The change to the reply that does this. Only Copilot CLI has a tool named `bash`.
fn delta(index: usize, action: Action, is_copilot: bool) -> Vec<Value> {
    let call = |name: &str, arguments: Value| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        let call =
            json!({"index": index, "id": new_id("call"), "type": "function", "function": function});
        vec![json!({"tool_calls": [call]})]
    };
    let greeting = "hello\nworld\n";
    match (action, is_copilot) {
        (Action::Say(text), _) => {
            let lines = text.split_inclusive('\n');
            lines.map(|line| json!({"content": line})).collect()
        }
        (Action::Think(text), _) => vec![json!({"reasoning_content": text})],
        (Action::Run(command) | Action::Sandboxed(command), true) => call(
            "bash",
            json!({"command": command, "description": "A scripted command"}),
        ),
        (Action::Run(command) | Action::Sandboxed(command), false) => {
            call("shell", json!({"command": command}))
        }
        (Action::Read(path), true) => call("view", json!({"path": path})),
        (Action::Read(path), false) => call("read", json!({"path": path})),
        (Action::Write(path), true) => call("create", json!({"path": path, "file_text": greeting})),
        (Action::Write(path), false) => call("write", json!({"path": path, "content": greeting})),
        (Action::Edit(path), true) => call(
            "edit",
            json!({"path": path, "old_str": "beta", "new_str": "BETA"}),
        ),
        (Action::Edit(path), false) => call(
            "edit",
            json!({"path": path, "oldString": "beta", "newString": "BETA"}),
        ),
        (Action::Ask(asked), _) => {
            let question = |it: &Value| json!({"header": it["header"], "question": it["question"], "options": it["options"], "multiple": it["multiSelect"]});
            let questions: Vec<_> = asked.iter().map(question).collect();
            call("question", json!({"questions": questions}))
        }
        (Action::Tool(name, arguments), _) => call(&name, arguments),
        (other, _) => vec![json!({"content": format!("This agent cannot do {other:?}")})],
    }
}

pub async fn reply(State(model): State<Model>, Json(body): Json<Value>) -> Response {
    let tools = list(&body["tools"]);
    // A request with no tools is for a title or a summary.
    let Reply { actions, pause } = match tools.is_empty() {
        true => Reply {
            actions: vec![Action::Say("Scripted".into())],
            pause: Default::default(),
        },
        false => model.hear(hear(&body)),
    };
    let is_copilot = tools.iter().any(|tool| tool["function"]["name"] == "bash");
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let mut calls = 0;
    for action in actions {
        deltas.extend(delta(calls, action, is_copilot));
        calls = deltas
            .iter()
            .filter(|it| it["tool_calls"].is_array())
            .count();
    }
    let id = new_id("chat");
    let chunk = |delta: Value, finish: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish});
        json!({"id": id, "object": "chat.completion.chunk", "created": 0, "model": body["model"], "choices": [choice]})
    };
    let mut all: Vec<_> = deltas.into_iter().map(|it| chunk(it, None)).collect();
    let mut last = chunk(
        json!({}),
        Some(if calls > 0 { "tool_calls" } else { "stop" }),
    );
    last["usage"] = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
    all.push(last);
    events(all, pause)
}
