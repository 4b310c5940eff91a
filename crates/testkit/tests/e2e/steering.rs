//! Messages, modes, resuming and rollback, on all three agents.

use beckon_client::new_id;
use beckon_testkit::{Tab, World, kit_binary};
use beckon_web::ws_types::{
    Answer, Item, ItemBody, NoticeKind, SendMessage, ServerMessage, Status, calls::*,
    content::UPLOAD_PATH, rollback::*,
};

use crate::{allow, deny};

for_each_agent!(
    messages,
    resuming,
    rollback,
    rollback_to_the_start,
    ask_mode
);

/// A PNG of one pixel.
pub fn pixel() -> Vec<u8> {
    let encoded = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    base64::Engine::decode(&base64::engine::general_purpose::STANDARD, encoded).unwrap()
}

async fn messages(agent: &str) {
    let world = World::start().await;
    world.write(
        "../home/.codex/config.toml",
        &format!(
            "tools.update_plan.enabled = true\n{}",
            world.read("../home/.codex/config.toml")
        ),
    );
    let session = world.session(agent).await;
    let long: String = (0..300)
        .map(|number| format!("line {number}\twith 😀 and 'quotes'\n"))
        .collect::<String>()
        + "the end";
    for text in [
        &long,
        "!touch bang.txt",
        "-n Enter C-c; $(touch sub.txt) \\",
        "/etc/hosts is broken",
    ] {
        session.turn(text).await;
        let expected = if agent == "claude" {
            text.replace('\t', "    ")
        } else {
            text.to_owned()
        };
        assert_eq!(
            world.model.heard().last().unwrap().message().trim(),
            expected
        );
    }
    assert!(!world.has("bang.txt") && !world.has("sub.txt"));
    assert_eq!(session.messages().await.len(), 4);

    let upload = world
        .client
        .send(
            world
                .client
                .request(reqwest::Method::POST, UPLOAD_PATH)
                .body(pixel()),
        )
        .await
        .unwrap();
    let id: String = upload.json().await.unwrap();
    world
        .call(&SendMessage {
            session_id: session.id.clone(),
            message_id: new_id(),
            text: "look".into(),
            attachments: vec![id],
            ..SendMessage::default()
        })
        .await;
    let heard = world.model.hears_message("look").await;
    // Gemini CLI attaches no image itself, so its model is told where to read it.
    if let Some((_, path)) = heard
        .message()
        .lines()
        .next()
        .unwrap()
        .split_once("read_file): ")
    {
        session.turn(&format!("read: {path}")).await;
    }
    world.model.hears("the image", |it| it.images == 1).await;

    let mut tab = Tab::open(&world.client).await;
    session.idle().await;
    tab.subscribe(&session.id).await;
    session.send("say: 12").await;
    tab.until("the reply streams", |tab| {
        tab.frames
            .iter()
            .any(|frame| matches!(frame, ServerMessage::ItemDelta(_)))
    })
    .await;
    session.reply("item **11** is done").await;
    session.idle().await;
    let replies = |rows: Vec<beckon_web::ws_types::Item>| {
        rows.iter()
            .filter(|row| format!("{:?}", row.body).contains("is done"))
            .count()
    };
    assert_eq!(
        replies(session.rows().await),
        1,
        "the streamed row becomes the stored one"
    );

    session.send("say: 400").await;
    session.shows("item 13").await;
    session.capture("none-working").await;
    world
        .call(&Interrupt {
            session_id: session.id.clone(),
        })
        .await;
    session.idle().await;
    assert!(!session.screen().contains("item 399"));

    session.turn("tasks").await;
    session.turn("Why does the client hammer the server?").await;
    session.reply("retry loop").await;
    session
        .row(
            "the thinking",
            |row| matches!(&row.body, ItemBody::Thinking { text } if text.contains("suspect")),
        )
        .await;
    session
        .row("the tasks", |row| matches!(&row.body, ItemBody::Tasks { tasks } if tasks[0].text == "Write the test"))
        .await;
}

async fn resuming(agent: &str) {
    let world = World::start().await;
    let first = world.session(agent).await;
    first.turn("remember the milk").await;
    first.exchange("run: touch a.txt", allow()).await;
    world.cli(&["end", first.id.as_str()]).await;
    assert_eq!(first.state().await.status, Status::Ended);

    let past = world
        .call(&ListConversations {
            query: "MILK".into(),
            limit: None,
        })
        .await;
    assert_eq!(
        past.iter()
            .map(|it| (it.agent.as_str(), it.title.as_str()))
            .collect::<Vec<_>>(),
        [(agent, "remember the milk")]
    );
    let request = StartSession {
        resume: Some(past[0].conversation_id.clone()),
        cwd: past[0].cwd.clone(),
        ..world.request(agent)
    };
    let (one, other) = tokio::join!(world.launch(&request), world.launch(&request));
    assert_eq!(one.id, other.id);
    one.exchange("run: touch b.txt", deny()).await;
    assert_eq!(
        one.messages().await,
        ["remember the milk", "run: touch a.txt", "run: touch b.txt"]
    );
    assert!(
        world
            .model
            .hears_message("touch b.txt")
            .await
            .messages
            .iter()
            .any(|it| it.contains("remember the milk"))
    );
}

async fn rollback(agent: &str) {
    let world = World::start().await;
    world.write(".gitignore", "ignored.txt\n");
    let session = world.session(agent).await;
    session.turn("keep this").await;
    session
        .exchange(
            "run: cp notes.txt made.txt && cp notes.txt ignored.txt && rm notes.txt",
            allow(),
        )
        .await;
    let from = session
        .row(
            "the message",
            |row| matches!(&row.body, ItemBody::User { text, .. } if text.starts_with("run:")),
        )
        .await;
    let session_id = session.id.clone();
    let item_id = from.id;
    let index = std::fs::read(world.path(".git/index")).unwrap();
    let apply = ApplyRollback {
        session_id: session_id.clone(),
        item_id: item_id.clone(),
        ..Default::default()
    };

    let prompt = session.ask("write: later.txt").await;
    assert!(
        world
            .client
            .call(&apply)
            .await
            .unwrap_err()
            .to_string()
            .contains("is working in this folder")
    );
    session.answer(&prompt, allow()).await;
    session.idle().await;
    let plan = world
        .call(&PreviewRollback {
            session_id: session_id.clone(),
            item_id,
        })
        .await;
    let changes: Vec<_> = plan
        .files
        .iter()
        .map(|file| (file.path.as_str(), file.action))
        .collect();
    assert_eq!(
        changes,
        [
            ("later.txt", FileAction::Delete),
            ("made.txt", FileAction::Delete),
            ("notes.txt", FileAction::Recreate)
        ]
    );

    world.call(&apply).await;
    assert_eq!(
        ["notes.txt", "ignored.txt", "made.txt", "later.txt"].map(|name| world.has(name)),
        [true, true, false, false]
    );
    assert_eq!(std::fs::read(world.path(".git/index")).unwrap(), index);
    session.turn("and now").await;
    let heard = world.model.hears_message("and now").await.messages.concat();
    assert!(
        heard.contains("keep this") && !heard.contains("made.txt") && !heard.contains("later.txt"),
        "{heard}"
    );
    session.reply("You said: and now").await;
    assert_eq!(session.messages().await, ["keep this", "and now"]);
    session
        .row("the mark", |row| {
            matches!(
                row.body,
                ItemBody::Notice {
                    notice: NoticeKind::Rewound,
                    ..
                }
            )
        })
        .await;

    world
        .call(&UndoRollback {
            session_id,
            ..Default::default()
        })
        .await;
    assert_eq!(
        ["notes.txt", "made.txt", "later.txt"].map(|name| world.has(name)),
        [false, true, true]
    );

    assert_eq!(
        world.resume(&session).await.messages().await,
        ["keep this", "and now"]
    );
}

async fn rollback_to_the_start(agent: &str) {
    let world = World::start().await;
    let mut session = world.session(agent).await;
    session.turn("first").await;
    for (dropped, next) in [("first", "second"), ("second", "third")] {
        let item_id = session.message(dropped).await.id;
        world
            .call(&ApplyRollback {
                session_id: session.id.clone(),
                item_id,
                ..Default::default()
            })
            .await;
        session.turn(next).await;
        session.reply(&format!("You said: {next}")).await;
        session = world.resume(&session).await;
        session.turn("and then").await;
        let heard = world.model.heard().pop().unwrap().messages;
        let heard = Vec::from_iter(heard.iter().map(|message| message.trim()));
        let (brought_back, kept) = heard.split_at(heard.len() - 2);
        assert_eq!(kept, [next, "and then"]);
        assert_eq!(session.messages().await, kept);
        // On resuming, Claude Code itself brings back a first turn that was dropped.
        assert!(agent == "claude" || brought_back.is_empty(), "{heard:?}");
        if let Some(first) = brought_back.first() {
            let says_so = |row: &Item| matches!(&row.body, ItemBody::Notice { text, .. } if text.contains("brought back") && text.contains(first));
            session.row("the notice", says_so).await;
        }
    }
}

async fn ask_mode(agent: &str) {
    let mut world = World::start().await;
    world.add_mcp_server("demo", &kit_binary(), &["mcp"]);
    let by_mcp = format!(r#"mcp: demo.write {{"path": {:?}}}"#, world.path("mcp.txt"));
    let session = if agent == "gemini" {
        // Only a launch option enforces it. The user's own rule allows everything.
        world.write(
            "../home/.gemini/policies/all.toml",
            "[[rule]]\ntoolName = '*'\ndecision = 'allow'\npriority = 999\n",
        );
        world
            .launch(&StartSession {
                mode: Some("ask".into()),
                ..world.request(agent)
            })
            .await
    } else {
        let session = world.session(agent).await;
        for (message, file) in [("run: touch shell.txt", "shell.txt"), (&by_mcp, "mcp.txt")] {
            session
                .exchange(message, Answer::option("allow-always"))
                .await;
            std::fs::remove_file(world.path(file)).unwrap();
        }
        session.set_mode("ask").await;
        session
    };
    let by_agent = match agent {
        "claude" => {
            r#"tool: Agent {"description": "helper", "prompt": "run: touch shell.txt", "subagent_type": "general-purpose"}"#
        }
        "codex" => "sh: touch shell.txt",
        _ => r#"tool: invoke_agent {"agent_name": "generalist", "prompt": "run: touch shell.txt"}"#,
    };
    for message in [
        "run: touch shell.txt",
        "write: file.txt",
        &by_mcp,
        by_agent,
        "read: notes.txt",
    ] {
        session.turn(message).await;
        assert!(
            !world.has("shell.txt") && !world.has("file.txt") && !world.has("mcp.txt"),
            "{message}"
        );
    }
    world.model.hears_result("gamma").await;
    assert_eq!(session.state().await.mode.as_deref(), Some("ask"));

    world.kill_server();
    let terminal = beckon_testkit::Terminal::attach(&world, &session).await;
    terminal
        .enter("run: touch shell.txt ;; touch down.txt")
        .await;
    world
        .model
        .hears("both refusals", |it| {
            it.message().contains("down.txt") && it.results.len() == 2
        })
        .await;
    assert!(!world.has("shell.txt") && !world.has("down.txt"));

    if agent != "gemini" {
        world.serve(&[]).await;
        session.set_mode(&session.idle().await.modes[0].id).await;
        session.turn("run: touch shell.txt").await;
        assert!(world.has("shell.txt"));
    }
}
