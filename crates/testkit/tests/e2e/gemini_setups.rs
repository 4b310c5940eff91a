//! Gemini CLI under the settings and flags that change its screen, its keys or its files.

use beckon_testkit::{Session, Terminal, World};
use beckon_web::ws_types::{
    Action, Answer, AnswerResult, ItemBody, Outcome,
    calls::{Interrupt, StartSession},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{allow, deny, form};

/// A world with these settings added to the user's, section by section.
async fn world_with(settings: Value, env: &[(&str, &str)]) -> World {
    let mut world = World::prepare().await;
    world.env.remove("COLORTERM");
    for &(name, value) in env {
        world.env.insert(name.into(), value.into());
    }
    world.edit_json("../home/.gemini/settings.json", |all| {
        for (section, values) in settings.as_object().unwrap() {
            for (name, value) in values.as_object().unwrap() {
                all[section][name] = value.clone();
            }
        }
    });
    world.serve(&[]).await;
    world
}

async fn launch(world: &World, args: &[&str]) -> Session {
    let request = StartSession {
        args: args.iter().map(|&arg| arg.into()).collect(),
        ..world.request("gemini")
    };
    world.launch(&request).await
}

async fn main_job(world: &World, session: &Session) {
    let prompt = session.exchange("run: touch made.txt", allow()).await;
    assert_eq!(prompt.content.action, Some(Action::shell("touch made.txt")));
    assert!(world.has("made.txt"));
    assert_eq!(session.ledger().await.len(), 1);
}

async fn stops_a_turn(world: &World, session: &Session) {
    session.send("say: 400").await;
    session.shows("is done").await;
    let session_id = session.id.clone();
    world.call(&Interrupt { session_id }).await;
    session.idle().await;
    assert!(!session.screen().contains("item 399"));
}

async fn shows_output(session: &Session, part: &str) {
    let has_part =
        |body: &ItemBody| matches!(body, ItemBody::Tool(call) if call.output.contains(part));
    session.row(part, |row| has_part(&row.body)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn vim_mode_and_the_users_own_keys_without_true_colour() {
    let world = world_with(json!({"general": {"vimMode": true}}), &[]).await;
    let bindings = json!([
        {"command": "-input.submit", "key": "enter"},
        {"command": "input.newline", "key": "enter"},
        {"command": "-input.newline", "key": "ctrl+enter"},
        {"command": "input.submit", "key": "ctrl+enter"},
        {"command": "-app.cycleApprovalMode", "key": "shift+tab"},
        {"command": "app.cycleApprovalMode", "key": "f2"},
    ]);
    world.write("../home/.gemini/keybindings.json", &bindings.to_string());
    let session = launch(&world, &[]).await;
    main_job(&world, &session).await;
    stops_a_turn(&world, &session).await;
    session.exchange("ask: choice", Answer::text("2")).await;
    world.model.hears_result(r#"{"0":"2"}"#).await;
    session.set_mode("plan").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_alternate_buffer_with_no_colour_and_everything_hidden() {
    let settings = json!({
        "ui": {
            "useAlternateBuffer": true,
            "hideWindowTitle": true,
            "hideFooter": true,
            "hideBanner": true,
            "showShortcutsHint": false,
            "collapseDrawerDuringApproval": false,
        },
        "security": {"enablePermanentToolApproval": true, "autoAddToPolicyByDefault": true},
    });
    let world = world_with(settings, &[("NO_COLOR", "1")]).await;
    let session = launch(&world, &[]).await;
    main_job(&world, &session).await;
    session.exchange("edit: notes.txt", allow()).await;
    assert!(world.read("notes.txt").contains("BETA"));
    assert!(!world.has("../home/.gemini/policies/auto-saved.toml"));
    let answers = form(&[("0", &["Redis"], None), ("1", &["Lint"], None)]);
    session.exchange("ask: choice multi", answers).await;
    world.model.hears_result(r#""Redis","1":"Lint""#).await;
    stops_a_turn(&world, &session).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn screen_reader_mode_from_the_trust_dialog_on() {
    let settings = json!({"security": {"folderTrust": {"enabled": true}}});
    let world = world_with(settings, &[]).await;
    let session = launch(&world, &["--screen-reader"]).await;
    let trust = session.prompt().await;
    assert_eq!(trust.content.title, "Trust this folder");
    session.answer(&trust, allow()).await;
    session.exchange("write: made.txt", allow()).await;
    assert!(world.has("made.txt"));

    let question = session.ask("ask: choice").await;
    assert!(question.content.warnings[0].contains("Press Stop"));
    let refused = session.try_answer(&question, Answer::option("Redis")).await;
    assert_eq!(refused.result, AnswerResult::Failed);
    let session_id = session.id.clone();
    world.call(&Interrupt { session_id }).await;
    session.turn("Redis, please").await;
    world.model.hears_message("Redis, please").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_tall_question_in_a_small_terminal_and_a_sub_agents_command() {
    let ui = json!({"theme": "GitHub Light", "useBackgroundColor": false, "loadingPhrases": "all"});
    let mut world = world_with(json!({"ui": ui}), &[]).await;
    let session = launch(&world, &["--model", "gemini-2.5-pro"]).await;
    session.idle().await;
    let _terminal = Terminal::attach(&world, &session).await;
    session.resize(80, 24).await;
    let text = "A line of the question.\n".repeat(42);
    let option = |label| json!({"label": label, "description": "One way"});
    let options = ["Red", "Green", "Blue"].map(option);
    let tall = json!({"header": "Tall", "question": text, "type": "choice", "options": options});
    let ask = format!("tool: ask_user {}", json!({"questions": [tall]}));
    session.exchange(&ask, Answer::option("Blue")).await;
    world.model.hears_result("Blue").await;

    let task = r#"tool: invoke_agent {"agent_name": "generalist", "prompt": "run: touch sub.txt"}"#;
    let prompt = session.ask(task).await;
    assert_eq!(prompt.content.action, Some(Action::shell("touch sub.txt")));
    world.restart().await;
    assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));
    session.answer(&prompt, allow()).await;
    world.gains("sub.txt").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_blocked_messages_and_retries_say_what_happened() {
    let filter = "if grep -q forbidden; then echo Not here >&2; exit 2; fi";
    let hooks = json!({"BeforeAgent": [{"hooks": [{"type": "command", "command": filter}]}]});
    let world = world_with(json!({"hooks": hooks}), &[]).await;
    let session = launch(&world, &[]).await;
    session.turn("/help").await;
    shows_output(&session, "Basics").await;

    let terminal = Terminal::attach(&world, &session).await;
    terminal.enter("/mcp").await;
    shows_output(&session, "No MCP servers").await;
    terminal.press("!");
    terminal.enter("echo $((6 * 7))").await;
    shows_output(&session, "42").await;
    drop(terminal);
    session.turn("touch shell.txt").await;
    session.reply("You said: touch shell.txt").await;
    assert!(!world.has("shell.txt"));

    session.set_mode("plan").await;
    session.set_mode("default").await;
    assert_eq!(session.messages().await, ["touch shell.txt"]);

    session.send("overloaded").await;
    let is_retrying = |cause: &str| cause.contains("retrying");
    let state = session
        .until("the retry is shown", |it| {
            it.trouble.as_ref().is_some_and(|it| is_retrying(&it.cause))
        })
        .await;
    assert!(state.queue.is_empty(), "{:?}", state.queue);
    let session_id = session.id.clone();
    world.call(&Interrupt { session_id }).await;
    assert_eq!(session.idle().await.trouble, None);

    session.send("forbidden").await;
    let has_reason = |body: &ItemBody| matches!(body, ItemBody::Notice { text, .. } if text.contains("Not here"));
    session.row("the reason", |row| has_reason(&row.body)).await;
    let has_failed = |it: &beckon_web::ws_types::Session| format!("{it:?}").contains("Not here");
    session.until("the message has failed", has_failed).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_to_a_stopped_agent_is_in_doubt_until_it_goes_on() {
    let mut world = world_with(json!({}), &[]).await;
    let session = launch(&world, &[]).await;
    let prompt = session.ask("run: touch late.txt").await;
    // tmux continues a pane's first process as soon as it stops, so only those below it are stopped.
    let pane = session.process_id().to_string();
    let children = world.command("pgrep").args(["-P", &pane]).output().unwrap();
    let children = String::from_utf8(children.stdout).unwrap();
    let child = Pid::from_raw(children.trim().parse().unwrap()).unwrap();
    kill_process(child, Signal::STOP).unwrap();
    let first = session.try_answer(&prompt, allow()).await;
    assert_eq!(first.result, AnswerResult::Unsure);
    world.restart().await;
    let second = session.try_answer(&prompt, deny()).await;
    assert_eq!(second.result, AnswerResult::TooLate);
    assert!(!world.has("late.txt"));
    kill_process(child, Signal::CONT).unwrap();
    session.reply("Done").await;
    assert!(world.has("late.txt"));
    let outcomes: Vec<_> = session.ledger().await.iter().map(|it| it.outcome).collect();
    assert_eq!(outcomes, [Outcome::Allowed]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worktree_a_first_message_and_resuming_from_the_command_line() {
    let world = world_with(json!({"experimental": {"worktrees": true}}), &[]).await;
    let session = launch(&world, &["--worktree", "--yolo", "run: touch tree.txt"]).await;
    session.reply("Done").await;
    let state = session.idle().await;
    assert!(state.cwd.contains(".gemini/worktrees"), "{}", state.cwd);
    assert!(std::path::Path::new(&state.cwd).join("tree.txt").exists());
    assert_eq!(state.mode.as_deref(), Some("yolo"));
    let resumed = world.resume(&session).await;
    resumed.turn("again").await;
    let heard = world.model.hears_message("again").await;
    assert_eq!(heard.messages.len(), 2, "{:?}", heard.messages);

    let old = json!({
        "sessionId": "11111111-2222-4333-8444-555555555555",
        "projectHash": "hash",
        "startTime": jiff::Timestamp::now().to_string(),
        "lastUpdated": jiff::Timestamp::now().to_string(),
        "messages": [
            {"id": "one", "type": "user", "content": "from long ago"},
            {"id": "two", "type": "gemini", "content": "I remember."},
        ],
    });
    let file = "../home/.gemini/tmp/project/chats/session-2025-01-01T00-00-11111111.json";
    world.write(file, &format!("{old:#}"));
    let latest = launch(&world, &["--resume", "latest"]).await;
    latest.reply("I remember.").await;
    latest.turn("and now").await;
    assert_eq!(latest.messages().await, ["from long ago", "and now"]);
}
