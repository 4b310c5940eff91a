//! The model, the effort, the context, further modes and attached files.

use beckon_client::new_id;
use beckon_testkit::World;
use beckon_web::ws_types::{
    SendMessage,
    calls::StartSession,
    content::UPLOAD_PATH,
    usage::{ListModels, SetModel},
};

use crate::{allow, sh};

for_each_agent!(a_model_is_changed_for_one_session, any_file_is_attached);

const SETTINGS: &str =
    "cd; cat .claude/settings.json .codex/config.toml .gemini/settings.json 2>&1 || true";

async fn a_model_is_changed_for_one_session(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    session.turn("hello").await;
    let has_context = |it: &beckon_web::ws_types::Session| it.usage.context_tokens > Some(0);
    let before = session
        .until("it tells of its context", has_context)
        .await
        .usage;
    assert!(before.model.is_some(), "{before:?}");
    let settings = sh(&world, SETTINGS);
    let first = world.model.heard().pop().unwrap().model;

    let session_id = session.id.clone();
    let models = world.call(&ListModels { session_id }).await;
    let wanted = match agent {
        "claude" => "sonnet",
        "gemini" => "flash-lite",
        _ => &models.iter().find(|it| it.id != first).unwrap().id,
    };
    let effort = (agent != "gemini").then(|| "low".to_owned());
    world
        .call(&SetModel {
            session_id: session.id.clone(),
            model: Some(wanted.into()),
            effort: effort.clone(),
        })
        .await;
    session.turn("again").await;
    let heard = world.model.hears_message("again").await;
    assert!(
        heard.model.contains(wanted) && heard.model != first,
        "{heard:?}"
    );
    let shows_it = |it: &beckon_web::ws_types::Session| {
        let model = it.usage.model.clone().unwrap_or_default();
        model.to_lowercase().contains(wanted) && it.usage.effort == effort
    };
    session.until("the new model is shown", shows_it).await;
    assert_eq!(sh(&world, SETTINGS), settings, "the user's defaults stay");

    world.cli(&["end", session.id.as_str()]).await;
    world.resume(&session).await.turn("resumed").await;
    assert_eq!(
        world.model.hears_message("resumed").await.model,
        heard.model
    );
}

async fn any_file_is_attached(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    session.turn("hello").await;
    let address = format!("{UPLOAD_PATH}?name=..%2Fmy%20notes.csv");
    let request = world.client.request(reqwest::Method::POST, &address);
    let reply = world.client.send(request.body("a,secret")).await.unwrap();
    world
        .call(&SendMessage {
            session_id: session.id.clone(),
            message_id: new_id(),
            text: "look".into(),
            attachments: vec![reply.json().await.unwrap()],
            now: false,
        })
        .await;
    let heard = world.model.hears_message("my_notes.csv").await;
    let (_, path) = heard.message().split_once("Attached file: ").unwrap();
    assert_eq!(world.read(path.trim()), "a,secret");
    assert_eq!(session.idle().await.queue, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_users_own_status_line_still_shows() {
    let world = World::start().await;
    let command = r#"sed -n 's/.*"display_name":"\([A-Za-z]*\).*/mine \1/p'"#;
    world.edit_json("../home/.claude/settings.json", |settings| {
        settings["statusLine"] = serde_json::json!({"type": "command", "command": command});
    });
    let args = ["new", "claude", "--detach", "--trust", "--model", "haiku"];
    let id = world.cli(&args).await;
    let mut sessions = world
        .call(&beckon_web::ws_types::calls::ListSessions {})
        .await;
    let session = beckon_testkit::Session::new(&world, sessions.pop().unwrap());
    assert_eq!(id.trim(), session.id.as_str());
    session.shows("mine Haiku").await;
    let state = session.until("it has a limit", |it| it.usage.context_limit.is_some());
    assert!(state.await.usage.model.unwrap().starts_with("Haiku"));
}

#[tokio::test(flavor = "multi_thread")]
async fn codex_has_its_presets_and_comes_back_from_them() {
    let world = World::start().await;
    let request = StartSession {
        mode: Some("full-access".into()),
        ..world.request("codex")
    };
    let session = world.launch(&request).await;
    session.turn("sh: touch ../outside.txt").await;
    assert!(world.has("../outside.txt") && session.state().await.acts_unasked());
    session.set_mode("read-only").await;
    session.turn("sh: touch inside.txt").await;
    assert!(!world.has("inside.txt"));
    session.set_mode("default").await;
    session.exchange("run: touch asked.txt", allow()).await;
    assert!(world.has("asked.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_modes_that_never_ask_can_be_started_in() {
    let world = World::start().await;
    for (agent, mode, runs) in [("gemini", "yolo", true), ("claude", "dontAsk", false)] {
        let request = StartSession {
            mode: Some(mode.into()),
            ..world.request(agent)
        };
        let session = world.launch(&request).await;
        session.turn(&format!("run: touch {mode}")).await;
        assert_eq!(session.state().await.mode.unwrap(), mode);
        assert_eq!((world.has(mode), session.ledger().await.len()), (runs, 0));
    }
}
