//! The main job under each of Claude Code's settings that changes its screen, its keys or its hooks.

use beckon_testkit::{Session, Terminal, World, eventually};
use beckon_web::ws_types::{
    Action, Answer, InteractivePrompt, ItemBody,
    calls::{Interrupt, StartSession},
    rollback::ApplyRollback,
};
use serde_json::{Value, json};

use crate::{allow, deny};

const SETTINGS: &str = "../home/.claude/settings.json";

/// Starts a session with the user's settings and arguments.
pub async fn session_with(world: &World, settings: Value, args: &[&str]) -> Session {
    world.write(SETTINGS, &settings.to_string());
    let request = StartSession {
        args: args.iter().map(|&arg| arg.into()).collect(),
        ..world.request("claude")
    };
    let session = world.launch(&request).await;
    session.idle().await;
    session
}

/// Waits for a row of any kind that holds this text.
pub async fn row_with(session: &Session, text: &str) {
    let holds = |body: &ItemBody| format!("{body:?}").contains(text);
    session.row(text, |row| holds(&row.body)).await;
}

/// Waits for a permission prompt, past any mirrored screen.
pub async fn call_prompt(session: &Session) -> InteractivePrompt {
    let asked = async || {
        let mut prompts = session.prompts().await.into_iter();
        prompts.find(|prompt| prompt.content.action.is_some())
    };
    eventually("a call is asked", asked).await
}

/// Presses Stop, and waits for the turn to end.
pub async fn stop(world: &World, session: &Session) {
    let session_id = session.id.clone();
    world.call(&Interrupt { session_id }).await;
    session.idle().await;
}

async fn main_job(world: &World, session: &Session) {
    let prompt = session.ask("run: touch allowed.txt").await;
    let action = Action::shell("touch allowed.txt");
    assert_eq!(prompt.content.action, Some(action));
    assert!(!world.has("allowed.txt"));
    session.answer(&prompt, allow()).await;
    session.reply("Done").await;
    assert!(world.has("allowed.txt"));
    assert_eq!(session.idle().await.trouble, None);
}

async fn stop_stops(world: &World, session: &Session) {
    session.send("say: 400").await;
    world.model.hears_message("say: 400").await;
    stop(world, session).await;
    assert!(!session.screen().contains("item 399"));
    session
        .row("the stop", |row| {
            format!("{:?}", row.body).contains("Interrupted")
        })
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_hooks_off_prompts_are_answered_in_the_pane_and_ask_is_refused() {
    let mut world = World::start().await;
    let session = session_with(&world, json!({"disableAllHooks": true}), &[]).await;
    main_job(&world, &session).await;
    row_with(&session, "hooks are off (disableAllHooks").await;
    assert!(session.state().await.modes.iter().all(|it| it.id != "ask"));
    let asking = StartSession {
        mode: Some("ask".into()),
        ..world.request("claude")
    };
    let refusal = world.client.call(&asking).await.unwrap_err().to_string();
    assert!(refusal.contains("disableAllHooks"), "{refusal}");

    let edit = session.ask("edit: notes.txt").await;
    assert!(edit.content.diff.as_ref().unwrap().contains("+BETA"));
    world.restart().await;
    assert_eq!(session.prompt().await, edit);
    session.answer(&edit, allow()).await;
    session.idle().await;
    assert!(world.read("notes.txt").contains("BETA"));

    let refused = deny().with_text("not that one");
    session.exchange("run: touch no.txt", refused).await;
    world.model.hears_result("not that one").await;
    session
        .exchange("ask: choice", Answer::option("Redis"))
        .await;
    world.model.hears_result("Redis").await;

    let before = session.state().await.conversation_id;
    session.turn("/clear").await;
    session.turn("afresh").await;
    session.reply("You said: afresh").await;
    assert_ne!(session.state().await.conversation_id, before);
    assert!(!world.has("no.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn bare_and_safe_mode() {
    for flag in ["--bare", "--safe-mode"] {
        let world = World::start().await;
        let session = session_with(&world, json!({}), &[flag]).await;
        main_job(&world, &session).await;
        let resumed = world.resume(&session).await;
        resumed.turn("again").await;
        assert_eq!(
            resumed.messages().await,
            ["run: touch allowed.txt", "again"]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn vim_mode_no_colour_a_status_line_and_the_inline_layout() {
    let mut world = World::prepare().await;
    world.env.insert("NO_COLOR".into(), "1".into());
    world.serve(&[]).await;
    let settings = json!({
        "editorMode": "vim", "tui": "default", "theme": "light-ansi", "language": "japanese",
        "prefersReducedMotion": true, "spinnerVerbs": {"mode": "replace", "verbs": ["Retrying"]},
        "statusLine": {"type": "command", "command": "echo plan mode on, esc to cancel"},
    });
    let args = [
        "--verbose",
        "--name",
        "mine",
        "--model",
        "sonnet",
        "--effort",
        "low",
    ];
    let session = session_with(&world, settings, &args).await;
    main_job(&world, &session).await;
    assert_eq!(session.state().await.mode.as_deref(), Some("manual"));
    stop_stops(&world, &session).await;
    session.tmux("send-keys", &["Escape"]);
    session.turn("in normal mode").await;
    session.reply("You said: in normal mode").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_bound_anew() {
    let world = World::start().await;
    let bind = |submit: &str| {
        let chat = json!({
            "enter": "chat:newline", submit: "chat:submit", "escape": null,
            "shift+tab": null, "ctrl+x ctrl+n": "chat:cycleMode",
        });
        let file = json!({"bindings": [{"context": "Chat", "bindings": chat}]});
        world.write("../home/.claude/keybindings.json", &file.to_string());
    };
    bind("meta+enter");
    let session = session_with(&world, json!({}), &[]).await;
    main_job(&world, &session).await;
    stop_stops(&world, &session).await;
    session.set_mode("plan").await;

    bind("ctrl+enter");
    let session = session_with(&world, json!({}), &[]).await;
    session.send("hello").await;
    session.reply("You said: hello").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_screen_readers_layout_with_and_without_hooks() {
    for hooks_off in [false, true] {
        let world = World::start().await;
        let settings = json!({"disableAllHooks": hooks_off});
        let session = session_with(&world, settings, &["--ax-screen-reader"]).await;
        main_job(&world, &session).await;
        let refused = deny().with_text("not that one");
        session.exchange("write: no.txt", refused).await;
        world.model.hears_result("not that one").await;

        let session_id = session.id.clone();
        let item_id = session.message("write: no.txt").await.id;
        let back: ApplyRollback =
            serde_json::from_value(json!({"sessionId": session_id, "itemId": item_id})).unwrap();
        world.call(&back).await;
        session
            .turn(&format!("{}the end", "a line\n".repeat(60)))
            .await;
        let heard = world.model.hears_message("the end").await;
        assert!(!heard.messages.concat().contains("no.txt"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn auto_mode_hands_a_call_to_the_user() {
    let world = World::start().await;
    world.write("../other/old.txt", "");
    let request = StartSession {
        mode: Some("auto".into()),
        ..world.request("claude")
    };
    let session = world.launch(&request).await;
    let doomed = world.path("../other/old.txt");
    session.send(&format!("run: rm {}", doomed.display())).await;
    // The scripted model has no safety check, which Claude Code asks about first.
    let terminal = Terminal::attach(&world, &session).await;
    terminal.shows("enter to stay in auto mode").await;
    terminal.pause().await;
    terminal.press("Enter");
    let prompt = call_prompt(&session).await;
    assert!(doomed.exists());
    session.answer(&prompt, allow()).await;
    session.idle().await;
    assert!(!doomed.exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn the_users_own_hook_and_ask_rule() {
    let world = World::start().await;
    let guard = "if grep -q secret; then echo No secrets >&2; exit 2; fi";
    let settings = json!({
        "hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": guard}]}]},
        "permissions": {"ask": ["Bash(touch *)"]},
    });
    let session = session_with(&world, json!({}), &["--settings", &settings.to_string()]).await;
    main_job(&world, &session).await;

    session.send("a secret").await;
    let has_failed = |state: &beckon_web::ws_types::Session| {
        let mut notes = state.queue.iter().filter_map(|it| it.note.as_ref());
        notes.any(|note| note.contains("No secrets"))
    };
    session.until("the message has failed", has_failed).await;
    row_with(&session, "No secrets").await;
    session.send("nothing private").await;
    session.reply("You said: nothing private").await;
    assert!(!format!("{:?}", world.model.heard()).contains("a secret"));
}
