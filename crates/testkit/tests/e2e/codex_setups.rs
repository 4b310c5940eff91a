//! Codex under its own flags and settings, and with its older files.

use std::sync::{Arc, Mutex};

use axum::{
    http::{HeaderMap, StatusCode},
    routing::post,
};
use beckon_testkit::{Session, Terminal, World, eventually, kit_binary, new_tmux};
use beckon_web::ws_types::{
    Action, Answer, Capability, Item, ItemBody,
    calls::{Interrupt, StartSession},
};
use serde_json::json;

use crate::{allow, serve, steering::pixel};

const CONFIG: &str = "../home/.codex/config.toml";

/// Settings that change what the terminal UI draws, and which keys it takes.
const OTHER_LOOKS_AND_KEYS: &str = "
[tui]
vim_mode_default = true
alternate_screen = 'never'
animations = false
status_line = []
terminal_title = []
theme = 'github'
[tui.keymap.composer]
submit = 'alt-enter'
[tui.keymap.editor]
insert_newline = 'enter'
[tui.keymap.approval]
approve = 'f8'
[[hooks.UserPromptSubmit]]
hooks = [{ type = 'command', command = 'grep -q password || exit 0; echo No secrets >&2; exit 2' }]
";

async fn start(world: &World, args: &[&str]) -> Session {
    let request = StartSession {
        args: args.iter().map(|&arg| arg.into()).collect(),
        ..world.request("codex")
    };
    let session = world.launch(&request).await;
    session.idle().await;
    session
}

/// Only a session with an app-server can go back.
async fn has_server(session: &Session) -> bool {
    session.state().await.can(Capability::Rollback)
}

async fn notice(session: &Session, part: &str) {
    let fits =
        |row: &Item| matches!(&row.body, ItemBody::Notice { text, .. } if text.contains(part));
    session.row(part, fits).await;
}

async fn stop(world: &World, session: &Session) {
    let session_id = session.id.clone();
    world.call(&Interrupt { session_id }).await;
    session.idle().await;
}

async fn with_other_looks_and_keys(args: &[&str]) -> (World, Session) {
    let mut world = World::prepare().await;
    world.use_tmux(&new_tmux());
    world.env.remove("COLORTERM");
    world.env.insert("NO_COLOR".into(), "1".into());
    world.write(CONFIG, &(world.read(CONFIG) + OTHER_LOOKS_AND_KEYS));
    world.serve(&[]).await;
    let args = [args, &["--dangerously-bypass-hook-trust"]].concat();
    let session = start(&world, &args).await;

    session.turn("my password is hunter2").await;
    notice(&session, "No secrets").await;
    notice(&session, "my password is hunter2").await;
    assert!(world.model.heard().is_empty());

    session.send("say: 400").await;
    session.shows("item 2").await;
    stop(&world, &session).await;
    session.turn("/pwd").await;
    notice(&session, "Current working directory").await;
    session.exchange("run: touch allowed.txt", allow()).await;
    assert!(world.has("allowed.txt"));
    (world, session)
}

#[tokio::test(flavor = "multi_thread")]
async fn other_looks_keys_and_hooks_with_a_server() {
    let (_world, session) = with_other_looks_and_keys(&[]).await;
    assert!(has_server(&session).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn other_looks_keys_and_hooks_from_the_pane() {
    let args = ["--add-dir", "../home", "-s", "workspace-write"];
    let (world, session) = with_other_looks_and_keys(&args).await;
    assert!(!has_server(&session).await);
    session.turn("sh: touch ../home/added.txt").await;
    assert!(world.has("../home/added.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn flags_reach_the_server_and_a_resume_keeps_them() {
    let world = World::start().await;
    let mock = format!("{}/v1", world.model.url);
    world.write(
        CONFIG,
        &world.read(CONFIG).replace(&mock, "http://127.0.0.1:9/v1"),
    );
    std::fs::write(world.path("pixel.png"), pixel()).unwrap();
    let provider = format!("model_providers.mine={{name='mine',base_url='{mock}'}}");
    let server = format!(
        "mcp_servers.demo={{command={:?},args=['mcp']}}",
        kit_binary()
    );
    let args = [
        ["-c", &provider, "-c", "model_provider=mine"],
        ["-c", &server, "--no-daemon", "--search"],
        ["-s", "workspace-write", "-m", "gpt-6-luna"],
        ["--image", "pixel.png", "--", "what is this?"],
    ];
    let session = start(&world, &args.concat()).await;
    assert_eq!(world.model.hears_message("what is this?").await.images, 1);
    session.reply("what is this?").await;
    assert!(has_server(&session).await);

    let session = world.resume(&session).await;
    assert!(has_server(&session).await);
    session.turn("sh: touch inside.txt").await;
    let write = format!(r#"mcp: demo.write {{"path": {:?}}}"#, world.path("mcp.txt"));
    let prompt = session.exchange(&write, allow()).await;
    let called = Action::Mcp {
        server: "demo".into(),
        tool: "write".into(),
    };
    assert_eq!(prompt.content.action, Some(called));
    assert!(world.has("inside.txt") && world.has("mcp.txt"));
    let heard = world.model.heard().pop().unwrap().messages;
    assert_eq!(heard.iter().filter(|it| it.contains("what is")).count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_profile_a_worktree_and_a_resume_with_a_sandbox_use_the_pane() {
    let mut world = World::prepare().await;
    world.use_tmux(&new_tmux());
    world.serve(&[]).await;
    let settings = world.read(CONFIG);
    world.write("../home/.codex/mine.config.toml", &settings);
    world.write(
        CONFIG,
        &settings.replace(&world.model.url, "http://127.0.0.1:9"),
    );

    let apart = start(&world, &["-p", "mine", "--worktree"]).await;
    let here = start(&world, &["-p", "mine"]).await;
    let beside = start(&world, &["-p", "mine"]).await;
    here.exchange("run: touch here.txt", allow()).await;
    beside.turn("hello").await;
    apart.exchange("run: touch apart.txt", allow()).await;
    let worktree = std::path::PathBuf::from(apart.state().await.cwd);
    assert!(worktree.join("apart.txt").exists() && !world.has("apart.txt"));
    assert_eq!(here.messages().await, ["run: touch here.txt"]);
    assert_eq!(beside.messages().await, ["hello"]);

    world.cli(&["end", apart.id.as_str()]).await;
    world.cli(&["resume", apart.id.as_str()]).await;
    apart.exchange("run: touch again.txt", allow()).await;
    assert!(worktree.join("again.txt").exists());

    let id = here.state().await.conversation_id.unwrap();
    world.cli(&["end", here.id.as_str()]).await;
    let resumed = start(
        &world,
        &["resume", &id, "-p", "mine", "-s", "workspace-write"],
    )
    .await;
    resumed.turn("sh: touch unasked.txt").await;
    assert!(world.has("here.txt") && world.has("unasked.txt"));
    assert_eq!(resumed.state().await.conversation_id, Some(id));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_of_a_trusted_repository_then_resume_and_fork_as_typed() {
    let world = World::start().await;
    world.write("sub/.keep", "");
    let first = start(&world, &["-C", "sub"]).await;
    first.exchange("run: touch first.txt", allow()).await;
    let id = first.state().await.conversation_id;
    world.cli(&["end", first.id.as_str()]).await;

    let resumed = start(&world, &["-C", "sub", "resume", "--last", "and now?"]).await;
    resumed.reply("and now?").await;
    assert_eq!(resumed.state().await.conversation_id, id);
    let so_far = ["run: touch first.txt", "and now?"];
    assert_eq!(resumed.messages().await, so_far);

    let fork = start(&world, &["fork", "--last", "--cd=sub"]).await;
    fork.exchange("run: touch fork.txt", allow()).await;
    assert_ne!(fork.state().await.conversation_id, id);
    assert_eq!(world.model.heard().pop().unwrap().messages[..2], so_far);
    assert!(world.has("sub/first.txt") && world.has("sub/fork.txt"));
    assert!(has_server(&resumed).await && has_server(&fork).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn from_the_pane_trust_a_plan_and_a_new_conversation() {
    let world = World::start().await;
    world.write(
        CONFIG,
        world.read(CONFIG).split("[projects").next().unwrap(),
    );
    world.write("../home/.codex/empty.config.toml", "");
    let request = StartSession {
        args: vec!["-p".into(), "empty".into()],
        message: "hello".into(),
        ..world.request("codex")
    };
    let session = world.launch(&request).await;
    let trust = session.prompt().await;
    assert!(trust.content.folder.is_some() && world.model.heard().is_empty());
    session.answer(&trust, allow()).await;
    session.reply("hello").await;

    session.set_mode("plan").await;
    let plan = session.exchange("plan", Answer::option("implement")).await;
    assert!(plan.content.description.contains("Add a greeting"));
    world.model.hears_message("Implement the plan").await;

    let first = session.idle().await.conversation_id;
    session.exchange("/new", Answer::option("here")).await;
    session.exchange("write: new.txt", allow()).await;
    assert_ne!(session.state().await.conversation_id, first);
    assert_eq!(
        world.model.heard().pop().unwrap().messages,
        ["write: new.txt"]
    );
    assert!(world.has("new.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_retrying_model_says_so_and_hears_codexs_own_name() {
    let world = World::start().await;
    let names = Arc::new(Mutex::new(Vec::new()));
    let heard = names.clone();
    let fail = move |headers: HeaderMap| {
        heard.lock().unwrap().push(headers["originator"].clone());
        std::future::ready(StatusCode::INTERNAL_SERVER_ERROR)
    };
    let port = serve(axum::Router::new().route("/v1/responses", post(fail))).await;
    let failing = format!("http://127.0.0.1:{port}");
    world.write(
        CONFIG,
        &world.read(CONFIG).replace(&world.model.url, &failing),
    );
    world.write("../home/.codex/empty.config.toml", "");

    for args in [&[][..], &["-p", "empty"]] {
        let session = start(&world, args).await;
        session.send("hello").await;
        let retrying = session.until("it says so", |it| it.trouble.is_some()).await;
        let cause = retrying.trouble.unwrap().cause;
        assert!(
            cause.contains("retrying") && cause.contains("high demand"),
            "{cause}"
        );
        stop(&world, &session).await;
        session
            .until("that is over", |it| it.trouble.is_none())
            .await;
    }
    let mut names = names.lock().unwrap().clone();
    names.dedup();
    assert_eq!(names, ["codex-tui"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_leave_their_output_in_the_chat() {
    let world = World::start().await;
    let session = world.session("codex").await;
    world.write("notes.txt", "alpha\nchanged\n");
    for (command, output) in [
        ("/status", "Token usage"),
        ("/nosuchcommand", "Unrecognized command"),
        ("/diff", "changed"),
        ("/mcp", "MCP"),
    ] {
        session.turn(command).await;
        notice(&session, output).await;
    }
    session.turn("hello").await;
    session.reply("hello").await;

    let terminal = Terminal::attach(&world, &session).await;
    terminal.enter("/pwd").await;
    notice(&session, "/pwd\n• Current working directory").await;
    terminal.press("!");
    terminal.shows("Shell mode").await;
    terminal.enter("echo $((6 * 7))").await;
    let printed = |row: &Item| matches!(&row.body, ItemBody::Tool(call) if call.output == "42\n");
    session.row("what it printed", printed).await;
    assert_eq!(world.model.heard().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_in_the_older_format_is_resumed() {
    let world = World::start().await;
    let id = "0199aaaa-bbbb-7ccc-8ddd-eeeeffff0000";
    let time = "2025-12-10T10:00:00.000Z";
    let meta = json!({"id": id, "timestamp": time, "cwd": world.path(""), "originator": "codex_cli_rs",
        "cli_version": "0.66.0", "source": "cli", "model_provider": "mock"});
    let said = json!([{"type": "input_text", "text": "an old question"}]);
    let records = [
        ("session_meta", meta),
        (
            "response_item",
            json!({"type": "message", "role": "user", "content": said}),
        ),
        (
            "event_msg",
            json!({"type": "user_message", "message": "an old question", "images": []}),
        ),
        (
            "event_msg",
            json!({"type": "agent_message", "message": "an old reply"}),
        ),
    ];
    let line = |(kind, payload)| {
        format!(
            "{}\n",
            json!({"timestamp": time, "type": kind, "payload": payload})
        )
    };
    let file = format!("../home/.codex/sessions/2025/12/10/rollout-2025-12-10T10-00-00-{id}.jsonl");
    world.write(&file, &records.map(line).concat());

    let request = StartSession {
        resume: Some(id.into()),
        ..world.request("codex")
    };
    let session = world.launch(&request).await;
    session.idle().await;
    session.reply("an old reply").await;
    session.exchange("run: touch new.txt", allow()).await;
    assert!(world.has("new.txt"));
    let both = async || Some(session.messages().await).filter(|all| all.len() > 1);
    let messages = eventually("both messages show", both).await;
    assert_eq!(messages, ["an old question", "run: touch new.txt"]);
}
