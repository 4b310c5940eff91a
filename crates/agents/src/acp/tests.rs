//! The client against frames in the shapes that real agents send.

use beckon_web::ws_types::{
    Action, Answer, Effect, ItemBody, NoticeKind, PromptContent, PromptType, QuestionAnswer,
    TaskState, ToolState,
};
use serde_json::{Value, json};

use super::{
    Definition,
    client::{Client, Setup},
    journal::JournalLine,
    settings::Setting,
};
use crate::{Delivery, Event, RequestKey, Resolution};

struct Talk {
    client: Client,
    events: Vec<Event>,
}

impl Talk {
    fn greeted(setup: Setup, greeting: Value) -> Self {
        let mut talk = Self {
            client: Client::new(setup),
            events: Vec::new(),
        };
        talk.call(json!({"result": greeting}));
        talk
    }

    /// A session in the middle of a turn.
    fn working() -> Self {
        let setup = Setup {
            definition: Definition::qwen(),
            ..Setup::default()
        };
        let mut talk = Self::greeted(setup, json!({"protocolVersion": 1}));
        let modes = json!([{"id": "default", "name": "Default"}, {"id": "yolo", "name": "YOLO"}]);
        let modes = json!({"currentModeId": "default", "availableModes": modes});
        talk.call(json!({"result": {"sessionId": "s", "modes": modes}}));
        talk.send(
            talk.client
                .prompt(vec![json!({"type": "text", "text": "go"})]),
        );
        talk
    }

    fn record(&mut self, record: JournalLine) {
        self.events.extend(self.client.read(record));
    }

    fn send(&mut self, frame: Value) {
        self.record(JournalLine::Client(frame.to_string()));
    }

    fn hear(&mut self, frame: Value) {
        self.record(JournalLine::Agent(frame.to_string()));
    }

    /// Sends the call that is due, and gives it this reply.
    fn call(&mut self, mut reply: Value) -> Value {
        let call = self.client.due().unwrap();
        reply["id"] = call["id"].clone();
        self.send(call.clone());
        self.hear(reply);
        call
    }

    fn update(&mut self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        self.hear(json!({"method": "session/update", "params": {"update": update}}));
    }

    fn request(&mut self, method: &str, params: Value) -> (RequestKey, PromptContent) {
        self.hear(json!({"id": 0, "method": method, "params": params}));
        match self.events.last() {
            Some(Event::Asked { key, content }) => (key.clone(), (**content).clone()),
            other => panic!("{other:?}"),
        }
    }

    fn permission(&mut self, call: Value, options: &[(&str, &str)]) -> (RequestKey, PromptContent) {
        let option = |(id, kind): &(&str, &str)| json!({"optionId": id, "name": format!("Its {id}"), "kind": kind});
        let options: Vec<_> = options.iter().map(option).collect();
        let params = json!({"toolCall": call, "options": options});
        self.request("session/request_permission", params)
    }

    fn result(&self, key: &RequestKey, answer: Answer) -> Value {
        self.client.requests.reply(key, &answer).unwrap()["result"].take()
    }

    fn rows(&self) -> Vec<ItemBody> {
        let entries = self.events.iter().filter_map(|event| match event {
            Event::Item(entry) => Some(entry.clone()),
            _ => None,
        });
        let page = crate::HistoryPage::new(entries, 0);
        page.entries.into_iter().map(|it| it.body).collect()
    }
}

const USUAL: &[(&str, &str)] = &[("no", "reject_once"), ("yes", "allow_once")];

fn command(input: Value) -> Value {
    json!({"toolCallId": "c", "kind": "execute", "title": "Tidy up", "rawInput": input})
}

#[test]
fn a_request_with_only_an_id_is_built_from_the_merged_call() {
    let mut talk = Talk::working();
    talk.update(
        "tool_call",
        json!({"toolCallId": "c", "kind": "execute", "title": "bash"}),
    );
    talk.update(
        "tool_call_update",
        json!({"toolCallId": "c", "rawInput": {"command": "rm a"}}),
    );
    let (key, content) = talk.permission(json!({"toolCallId": "c"}), USUAL);
    assert!(matches!(content.action, Some(Action::Shell { command, .. }) if command == "rm a"));
    assert!(!content.from_screen);
    let labels: Vec<_> = content.options.iter().map(|it| &*it.label).collect();
    assert_eq!(labels, ["Its yes", "Its no"]);

    talk.send(
        talk.client
            .requests
            .reply(&key, &Answer::option("deny"))
            .unwrap(),
    );
    let taken = Event::Delivery {
        key,
        delivery: Delivery::Taken,
    };
    assert!(!talk.events.contains(&taken), "it has not been read yet");
    talk.record(JournalLine::Read(json!(0)));
    assert!(talk.events.contains(&taken));
    talk.update(
        "tool_call_update",
        json!({"toolCallId": "c", "status": "completed"}),
    );
    assert!(matches!(&talk.rows()[1], ItemBody::Tool(call) if call.state == ToolState::Denied));
}

#[test]
fn no_rule_may_allow_what_the_agent_has_not_told_whole() {
    let twice = [("yes", "allow_once"), ("and-switch", "allow_once")];
    let (_, content) = Talk::working().permission(command(json!({"command": "ls"})), &twice);
    let effects: Vec<_> = content.options.iter().map(|it| it.effect).collect();
    assert_eq!(effects, [Effect::Allow, Effect::Mode, Effect::Deny]);
    assert!(content.from_screen);

    let with_more = command(json!({"command": "ls", "env": {"PATH": "/tmp"}}));
    assert!(Talk::working().permission(with_more, USUAL).1.from_screen);

    let (_, content) = Talk::working().permission(command(Value::Null), USUAL);
    assert_eq!(content.action, Some(Action::Other), "a title is no command");
    assert_eq!(content.warnings.len(), 1);
}

#[test]
fn a_denial_that_was_not_offered_cancels() {
    let mut talk = Talk::working();
    let offered = [("yes", "allow_once"), ("never", "reject_always")];
    let (key, content) = talk.permission(command(json!({"command": "ls"})), &offered);
    let first_denial = Answer::option(&content.option_with(Effect::Deny).unwrap().value);
    assert_eq!(
        talk.result(&key, first_denial)["outcome"]["outcome"],
        "cancelled"
    );
}

#[test]
fn a_plan_and_questions_are_told_from_permissions() {
    let mut talk = Talk::working();
    let text = json!([{"type": "content", "content": {"type": "text", "text": "# Plan"}}]);
    let plan = json!({"toolCallId": "p", "kind": "switch_mode", "content": text});
    let (key, content) = talk.permission(plan, USUAL);
    assert_eq!(
        (content.prompt_type, &*content.description),
        (PromptType::Plan, "# Plan")
    );
    assert_eq!(
        talk.result(&key, Answer::text("shorter"))["outcome"]["optionId"],
        "no"
    );

    let asked = json!([{"question": "Which?", "options": [{"label": "A"}, {"label": "B"}]}]);
    let meta = json!({"qwenInteractionKind": "user_question"});
    let call = json!({"toolCallId": "q", "rawInput": {"questions": asked}, "_meta": meta});
    let mut talk = Talk::working();
    let (key, content) = talk.permission(call, USUAL);
    assert_eq!(content.prompt_type, PromptType::Question);
    assert_eq!(
        talk.result(&key, Answer::option("B")),
        json!({"outcome": {"outcome": "selected", "optionId": "yes"}, "answers": {"0": "B"}})
    );
}

#[test]
fn a_forms_field_for_ones_own_answer_is_its_questions_text() {
    let mut talk = Talk::working();
    let choice = json!({"type": "string", "description": "Which?", "oneOf": [{"const": "A"}]});
    let schema = json!({"properties": {"q0": choice, "q0_custom": {"type": "string"}}});
    let params = json!({"message": "Questions", "requestedSchema": schema});
    let (key, content) = talk.request("elicitation/create", params);
    assert_eq!(content.questions.len(), 1);
    let own = QuestionAnswer {
        selected: Vec::new(),
        text: Some("Mine".into()),
    };
    let answer = Answer {
        answers: [("q0".to_owned(), own)].into(),
        ..Answer::default()
    };
    assert_eq!(
        talk.result(&key, answer)["content"],
        json!({"q0_custom": "Mine"})
    );
}

#[test]
fn however_a_request_is_withdrawn_it_is_owed_one_reply_and_takes_no_answer() {
    let withdrawals: [fn(&mut Talk); 4] = [
        |talk| talk.hear(json!({"id": 0, "method": "session/request_permission"})),
        |talk| talk.send(talk.client.cancel()),
        |talk| talk.hear(json!({"method": "$/cancel_request", "params": {"requestId": 0}})),
        |talk| talk.hear(json!({"id": 3, "result": {"stopReason": "end_turn"}})),
    ];
    for withdraw in withdrawals {
        let mut talk = Talk::working();
        let (key, _) = talk.permission(command(json!({"command": "ls"})), USUAL);
        withdraw(&mut talk);
        assert!(
            talk.client
                .requests
                .reply(&key, &Answer::option("allow"))
                .is_err()
        );
        let resolution = Resolution::WITHDRAWN;
        assert!(talk.events.contains(&Event::Resolved { key, resolution }));
        let owed = talk.client.due().unwrap();
        assert_eq!(owed["result"]["outcome"]["outcome"], "cancelled");
        talk.send(owed);
        assert_eq!(talk.client.due(), None);
    }
}

#[test]
fn thoughts_text_and_tasks_are_rows_in_their_order() {
    let mut talk = Talk::working();
    for (kind, text) in [
        ("agent_thought_chunk", "Hm"),
        ("agent_thought_chunk", "m."),
        ("agent_message_chunk", "On it."),
    ] {
        talk.update(kind, json!({"content": {"type": "text", "text": text}}));
    }
    for status in ["pending", "completed"] {
        talk.update(
            "plan",
            json!({"entries": [{"content": "Test", "status": status}]}),
        );
    }
    talk.hear(json!({"id": 3, "error": {"code": -32603, "message": "Failed", "data": {"details": "400"}}}));
    assert!(matches!(
        &talk.rows()[1..],
        [
            ItemBody::Thinking { text: thought },
            ItemBody::Assistant { .. },
            ItemBody::Tasks { tasks },
            ItemBody::Notice { notice: NoticeKind::Error, text },
        ] if thought == "Hmm." && tasks[0].state == TaskState::Done && text == "Failed: 400"
    ));
    assert!(talk.client.is_idle());
}

#[test]
fn only_a_mode_that_is_known_to_ask_is_shown_so() {
    let mut talk = Talk::working();
    let change = talk.client.change(Setting::Mode, "yolo").unwrap().unwrap();
    talk.send(change.clone());
    talk.hear(json!({"id": change["id"], "result": {}}));
    let Some(Event::Modes { current, available }) = talk.events.last() else {
        panic!("{:?}", talk.events);
    };
    let unasked: Vec<_> = available.iter().map(|it| it.acts_unasked).collect();
    assert_eq!((current.as_str(), unasked), ("yolo", vec![false, true]));
}

#[test]
fn a_replayed_conversation_is_shown_once() {
    for (has_rows, expected) in [(false, 1), (true, 0)] {
        let setup = Setup {
            resume: Some("s".into()),
            has_rows,
            ..Setup::default()
        };
        let greeting = json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}});
        let mut talk = Talk::greeted(setup, greeting);
        let load = talk.client.due().unwrap();
        talk.send(load.clone());
        for text in ["<session_context> It is Monday.", "hello"] {
            talk.update("user_message_chunk", json!({"content": {"text": text}}));
        }
        talk.hear(json!({"id": load["id"], "result": null}));
        assert!(talk.client.is_idle());
        assert_eq!(talk.rows().len(), expected);
    }
}
