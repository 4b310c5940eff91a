//! `use_chat` and each form of the overlay, in a real browser.
#![cfg(target_arch = "wasm32")]

use std::sync::Arc;

use beckon_web::{
    components::InteractivePromptOverlay,
    hooks::{Chat, Connection, use_chat},
    ws_types::{Answer, InteractivePrompt},
};
use leptos::prelude::*;
use serde_json::{Value, json};
use wasm_bindgen::JsCast;
use wasm_bindgen_test::*;
use web_sys::{Event, EventInit, HtmlElement, KeyboardEvent, KeyboardEventInit};

wasm_bindgen_test_configure!(run_in_browser);

async fn until(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..1000 {
        if condition() {
            return;
        }
        let pause = js_sys::Promise::new(&mut |resolve, _| {
            let _ = window().set_timeout_with_callback_and_timeout_and_arguments_0(&resolve, 10);
        });
        wasm_bindgen_futures::JsFuture::from(pause).await.unwrap();
    }
    panic!("gave up waiting until {what}");
}

fn prompt(id: &str, session: &str, fields: Value) -> Value {
    let mut prompt = json!({"type": "INTERACTIVE_PROMPT", "requestId": id, "sessionId": session, "promptType": "permission", "title": "A title"});
    prompt
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    prompt
}

fn options(labels: &[(&str, &str)]) -> Value {
    labels
        .iter()
        .map(|(label, effect)| json!({"value": label.to_lowercase(), "label": label, "effect": effect}))
        .collect()
}

struct Overlay {
    answers: ArcRwSignal<Vec<Answer>>,
    _mounted: Box<dyn std::any::Any>,
}

impl Overlay {
    fn show(fields: Value) -> Self {
        let prompt: Arc<InteractivePrompt> = Arc::new(
            serde_json::from_value(prompt(&beckon_web::browser::new_id(), "s", fields)).unwrap(),
        );
        let answers = ArcRwSignal::new(Vec::new());
        let given = answers.clone();
        let mounted = leptos::mount::mount_to(document().body().unwrap(), move || {
            view! { <InteractivePromptOverlay prompt on_respond=Callback::new(move |answer| given.write().push(answer)) /> }
        });
        Self {
            answers,
            _mounted: Box::new(mounted),
        }
    }

    fn all(&self, selector: &str) -> Vec<HtmlElement> {
        let found = document()
            .query_selector_all(&format!("[role=dialog] {selector}"))
            .unwrap();
        (0..found.length())
            .map(|index| found.get(index).unwrap().unchecked_into())
            .collect()
    }

    fn text(&self, selector: &str) -> Vec<String> {
        self.all(selector)
            .iter()
            .map(|element| element.text_content().unwrap())
            .collect()
    }

    async fn click(&self, label: &str) {
        let find = || {
            self.all("button:enabled")
                .into_iter()
                .find(|button| button.text_content().unwrap() == label)
        };
        until(label, || find().is_some()).await;
        find().unwrap().click();
    }

    fn type_in(&self, selector: &str, text: &str) {
        let field = self.all(selector).remove(0);
        let bubbling = EventInit::new();
        bubbling.set_bubbles(true);
        js_sys::Reflect::set(&field, &"value".into(), &text.into()).unwrap();
        field
            .dispatch_event(&Event::new_with_event_init_dict("input", &bubbling).unwrap())
            .unwrap();
    }

    fn take(&self) -> Vec<Answer> {
        std::mem::take(&mut self.answers.write())
    }
}

#[wasm_bindgen_test]
async fn a_permission_shows_its_whole_command_and_its_countdown() {
    let command = "echo <b>\n".repeat(100);
    let deadline = js_sys::Date::now() as u64 + 119_900;
    let choices = options(&[
        ("Allow", "allow"),
        ("Always Allow", "allow-always"),
        ("Deny", "deny"),
    ]);
    let overlay = Overlay::show(
        json!({"toolName": "Bash", "toolInput": {"command": command}, "options": choices, "textInput": {}, "deadline": deadline}),
    );
    assert_eq!(
        (
            overlay.text(".badge.orange"),
            overlay.text("details[open] pre")
        ),
        (vec!["Permission".into()], vec![command])
    );
    assert_eq!(overlay.text(".option"), ["Allow", "Always Allow", "Deny"]);
    until("it counts down", || {
        overlay.text("[role=timer]")[0].starts_with("1:5")
    })
    .await;
    overlay.type_in("textarea", "not now");
    overlay.click("Deny").await;
    overlay.click("Allow").await;
    overlay.click("Allow without my text").await;
    assert_eq!(
        overlay.take(),
        [
            Answer::option("deny").with_text("not now"),
            Answer::option("allow")
        ]
    );
}

#[wasm_bindgen_test]
async fn a_tap_that_began_before_it_appeared_answers_nothing() {
    let overlay = Overlay::show(json!({"options": options(&[("Allow", "allow")])}));
    let pointer = |name| window().dispatch_event(&Event::new(name).unwrap()).unwrap();
    overlay.all(".option")[0].click();
    pointer("pointerdown");
    until("it is armed", || !overlay.all(".option:enabled").is_empty()).await;
    pointer("pointerup");
    overlay.all(".option")[0].click();
    assert_eq!(overlay.take(), []);
    pointer("pointerdown");
    pointer("pointerup");
    overlay.all(".option")[0].click();
    assert_eq!(overlay.take(), [Answer::option("allow")]);
}

#[wasm_bindgen_test]
async fn a_question_takes_text_but_not_from_an_input_methods_enter() {
    let overlay =
        Overlay::show(json!({"promptType": "question", "textInput": {"placeholder": "Name"}}));
    assert_eq!(overlay.text(".badge.blue"), ["Question"]);
    overlay.type_in("textarea", "名前");
    overlay.click("Submit").await;
    for composing in [true, false] {
        let enter = KeyboardEventInit::new();
        enter.set_key("Enter");
        enter.set_is_composing(composing);
        enter.set_bubbles(true);
        overlay.all("textarea")[0]
            .dispatch_event(
                &KeyboardEvent::new_with_keyboard_event_init_dict("keydown", &enter).unwrap(),
            )
            .unwrap();
    }
    assert_eq!(overlay.take(), [Answer::text("名前"), Answer::text("名前")]);
}

#[wasm_bindgen_test]
async fn several_questions_are_one_answer() {
    let checks = json!({"id": "a", "title": "Checks", "multiSelect": true, "options": options(&[("Lint", "answer"), ("Audit", "answer")])});
    let overlay = Overlay::show(
        json!({"promptType": "question", "questions": [checks, {"id": "b", "title": "Name", "textInput": {}}]}),
    );
    overlay
        .all("[type=checkbox]")
        .iter()
        .for_each(HtmlElement::click);
    overlay.type_in("input.field", "web");
    overlay.click("Submit").await;
    assert_eq!(
        json!(overlay.take()),
        json!([{"answers": {"a": {"selected": ["lint", "audit"]}, "b": {"text": "web"}}}])
    );
}

#[wasm_bindgen_test]
async fn a_plan_has_buttons_above_its_feedback() {
    let blocks = json!([{"kind": "html", "html": "<h1>Steps</h1>"}]);
    let overlay = Overlay::show(
        json!({"promptType": "plan", "blocks": blocks, "options": options(&[("Approve", "allow")]), "textInput": {}}),
    );
    assert_eq!(
        overlay.text(":is(.badge.purple, h1, .option, .answer-bar ~ * textarea)"),
        ["Plan", "Steps", "Approve", ""]
    );
    overlay.type_in("textarea", "Add tests");
    overlay.click("Send").await;
    assert_eq!(overlay.take(), [Answer::text("Add tests")]);
}

#[wasm_bindgen_test]
async fn loops_folders_diffs_and_unknown_kinds_are_shown_and_answered() {
    let cases = [
        (
            json!({"promptType": "loop-detected"}),
            ".badge.yellow",
            vec!["Loop detected"],
        ),
        (
            json!({"folder": {"requested": "/etc", "root": "/work"}}),
            "dd",
            vec!["/etc", "/work"],
        ),
        (
            json!({"diff": "@@ -3 +3 @@\n-old\n+new\n"}),
            ":is(.removed, .added)",
            vec!["3−old", "3+new"],
        ),
        (
            json!({"promptType": "from-the-future"}),
            ".badge",
            vec!["Request"],
        ),
    ];
    for (mut fields, selector, shown) in cases {
        fields["options"] = options(&[("Stop", "unheard-of")]);
        let overlay = Overlay::show(fields);
        assert_eq!(overlay.text(selector), shown);
        overlay.click("Stop").await;
        assert_eq!(overlay.take(), [Answer::option("stop")]);
    }
}

#[wasm_bindgen_test]
fn use_chat_follows_its_own_prompts_and_clears_one_that_it_answers() {
    let _ = leptos::mount::mount_to(document().body().unwrap(), || {
        let connection = Connection::provide();
        let sent = RwSignal::new(Vec::<Value>::new());
        connection.set_transport(move |frame| sent.write().push(serde_json::json!(frame)));
        let receive = |frame: Value| connection.receive(&frame.to_string());
        let chat = use_chat("s".into());
        let other = use_chat("t".into());
        let open = |chat: Chat| {
            chat.prompts
                .get_untracked()
                .iter()
                .map(|prompt| prompt.request_id.to_string())
                .collect::<Vec<_>>()
        };

        receive(json!({"type": "HELLO", "protocol": 1, "now": 0}));
        [("1", "s"), ("2", "t"), ("3", "s")]
            .iter()
            .for_each(|(id, session)| receive(prompt(id, session, json!({}))));
        assert_eq!(
            (open(chat), open(other)),
            (vec!["1".into(), "3".into()], vec!["2".into()])
        );
        receive(json!({"type": "PROMPT_DISMISSED", "requestId": "1", "sessionId": "s"}));
        assert_eq!(open(chat), ["3"]);

        chat.respond_prompt("3".into(), Answer::option("allow"));
        let response = sent.write().pop().unwrap();
        assert_eq!(
            [
                &response["type"],
                &response["requestId"],
                &response["selectedOption"]
            ],
            ["PROMPT_RESPONSE", "3", "allow"]
        );
        assert!(open(chat).is_empty());
        receive(
            json!({"type": "PROMPT_RESULT", "requestId": "3", "responseId": response["responseId"], "result": "failed"}),
        );
        assert_eq!(
            open(chat),
            ["3"],
            "an answer that was not taken brings its prompt back"
        );
        receive(json!({"type": "HELLO", "protocol": 1, "now": 0, "openPrompts": ["2"]}));
        assert_eq!((open(chat).len(), open(other).len()), (0, 1));
    });
}

#[wasm_bindgen_test]
fn streamed_html_becomes_what_was_sent_and_keeps_the_nodes_that_did_not_change() {
    let element = document().create_element("div").unwrap();
    let steps = [
        "<ul><li>one</li><li>t</li></ul>",
        "<ul><li>one</li><li>two <b>x</b></li><li>three</li></ul>",
        "<ul><li>one</li><li><a href=\"a\">two</a></li></ul><p>after</p>",
        "<ul><li>one</li><li><a href=\"b\">two</a></li></ul>",
        "<ol start=\"2\"><li>one</li></ol>",
        "",
    ];
    let first_items = steps.map(|html| {
        beckon_web::browser::morph::set_html(&element, html);
        assert_eq!(element.inner_html(), html);
        element.query_selector("li").unwrap()
    });
    assert!(first_items[0].is_some() && first_items[0] == first_items[3]);
}
