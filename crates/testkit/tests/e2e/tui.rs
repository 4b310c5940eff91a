//! `beckon chat`, in real tmux, against the real agents.

use beckon_testkit::{Terminal, World, browser::PHONE, until};

use crate::{allow, option, page_of};

for_each_agent!(answers_cancels_and_rolls_back);

/// Waits until the overlay takes keys.
async fn overlay(terminal: &Terminal, about: &str) {
    terminal.shows(about).await;
    terminal.shows("Enter chooses").await;
}

async fn say(terminal: &Terminal, text: &str) {
    terminal.type_text(text);
    terminal.press("Enter");
}

async fn answers_cancels_and_rolls_back(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let terminal = Terminal::run(&world, &["chat", session.id.as_str()]);
    let first_mode = if agent == "codex" {
        "Default mode"
    } else {
        "Manual mode"
    };
    terminal.shows(first_mode).await;
    say(&terminal, "keep this").await;
    terminal.shows("You said: keep this").await;

    for (file, keys) in [
        ("allowed.txt", &["Enter"][..]),
        ("denied.txt", &["j", "j", "Enter"]),
        ("escaped.txt", &["Escape"]),
    ] {
        say(&terminal, &format!("run: touch {file}")).await;
        overlay(&terminal, "❯ 1. Allow").await;
        keys.iter().for_each(|key| terminal.press(key));
        terminal.lacks("Enter chooses").await;
        session.idle().await;
        assert_eq!(world.has(file), file == "allowed.txt");
    }

    say(&terminal, "say: 900").await;
    terminal.shows("item 1 is done").await;
    terminal.press("Escape");
    session.idle().await;
    // An Esc that the client takes during a turn, this one or the next, would stop it.
    terminal.shows("· Idle ·").await;
    terminal.press("Escape");
    terminal.pause().await;

    session.exchange("run: touch later.txt", allow()).await;
    terminal
        .shows("Allowed by command line: touch later.txt")
        .await;
    say(&terminal, "/roll").await;
    terminal.shows("Go back to before which message?").await;
    say(&terminal, "later.txt").await;
    terminal.shows("Delete later.txt").await;
    terminal.press("Enter");
    terminal.shows("Went back.").await;
    assert!(world.has("allowed.txt") && !world.has("later.txt"));
    say(&terminal, "and now").await;
    let heard = world.model.hears_message("and now").await.messages.concat();
    assert!(heard.contains("keep this") && !heard.contains("later.txt"));

    session.idle().await;
    terminal.press("BTab");
    terminal.shows("Plan mode").await;
    say(&terminal, "write: planned.txt").await;
    // Plan mode refuses the edit, or at the least does not let it through unasked.
    session
        .until("the edit is stopped", |it| {
            it.last_message.starts_with("Done")
                || it.status == beckon_web::ws_types::Status::Waiting
        })
        .await;
    for prompt in session.prompts().await {
        session.choose(&prompt, "deny").await;
    }
    session.idle().await;
    assert!(!world.has("planned.txt"));
    terminal.shows("Idle").await;
    terminal.press("BTab");
    terminal
        .shows(if agent == "gemini" {
            "Manual mode"
        } else {
            "Ask mode"
        })
        .await;
    terminal.press("C-c");
    terminal.shows("[exit 0]").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn it_syncs_with_a_browser_and_survives_resizes_and_restarts() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    let terminal = Terminal::run(&world, &[]);
    terminal.shows("Resume a past conversation").await;
    terminal.press("Enter");
    session.send("run: touch tapped.txt").await;
    overlay(&terminal, "1 waiting").await;
    let page = page_of(&world, &session, PHONE).await;
    page.click(option("Allow")).await;
    terminal.lacks("Enter chooses").await;
    session.idle().await;

    world.kill_server();
    terminal.shows("Offline").await;
    terminal.tmux(&["resize-window", "-x", "50", "-y", "24"]);
    say(&terminal, "ask: choice multi").await;
    terminal.shows("Unsent").await;
    world.serve(&[]).await;
    overlay(&terminal, "Which database?").await;
    ["2", "Space", "3", "Enter"]
        .iter()
        .for_each(|key| terminal.press(key));
    world
        .model
        .hears_result(r#"="SQLite", "Which checks?"="Lint, Audit""#)
        .await;
    session.idle().await;

    terminal.tmux(&["resize-window", "-x", "100", "-y", "30"]);
    terminal.paste("two\nlines about ");
    terminal.type_text("@not");
    terminal.shows("@notes.txt").await;
    ["Tab", "Enter"].iter().for_each(|key| terminal.press(key));
    assert!(
        world
            .model
            .hears_message("two\nlines about `notes.txt`")
            .await
            .message()
            .contains("alpha\nbeta")
    );
    session.turn("hostile").await;
    terminal.shows("‹U+001B›").await;
    assert_ne!(
        terminal
            .tmux(&["display-message", "-p", "#{pane_title}"])
            .trim(),
        "hit"
    );

    say(&terminal, "/plan").await;
    terminal.shows("Plan mode").await;
    say(&terminal, "plan").await;
    overlay(&terminal, "Add a greeting").await;
    terminal.press("Tab");
    say(&terminal, "Add 2 tests").await;
    world.model.hears_result("Add 2 tests").await;
    session.idle().await;

    say(&terminal, "/attach").await;
    terminal.shows("plan mode on").await;
    terminal.press("C-\\");
    terminal.shows("Message, @file").await;
    terminal.press("Up");
    terminal.shows("│ plan").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn profiles_are_local_and_a_remote_server_needs_a_login() {
    let mut world = World::start().await;
    world.write(
        "../data/config.toml",
        "# Mine.\n[profiles.work]\nagent = 'claude' # the default\n",
    );
    let terminal = Terminal::run(&world, &["chat"]);
    terminal.shows("Resume a past conversation").await;
    terminal.press("Escape");
    let steps = [
        ("Message, @file", "/provider"),
        ("Launch profiles", "work"),
        ("Gateway", "model"),
        ("OK", "claude-haiku-4-5"),
        ("Start a session", "start"),
        ("In which folder?", ""),
    ];
    for (shown, typed) in steps {
        terminal.shows(shown).await;
        say(&terminal, typed).await;
    }
    terminal.shows("Manual mode").await;
    assert_eq!(
        world
            .read("../data/config.toml")
            .replace(" # the default", ""),
        "# Mine.\n[profiles.work]\nagent = \"claude\"\nmodel = \"claude-haiku-4-5\"\n"
    );
    let session = beckon_testkit::Session::new(
        &world,
        world
            .call(&beckon_web::ws_types::calls::ListSessions {})
            .await
            .remove(0),
    );
    session.shows("Haiku").await;

    let link = world
        .call(&beckon_web::ws_types::access::CreatePairing::default())
        .await
        .url;
    world.env.extend([
        (
            "BECKON_HOME".into(),
            world.path("../laptop").display().to_string(),
        ),
        ("NO_COLOR".into(), "1".into()),
    ]);
    world.cli(&["login", &link]).await;
    let remote = Terminal::run(&world, &["chat", session.id.as_str()]);
    remote.shows("Manual mode").await;
    remote.type_text("/");
    remote.shows("/rollback").await;
    assert!(
        !remote.screen().contains("/provider")
            && !remote.tmux(&["capture-pane", "-p", "-e"]).contains("[38;5")
    );
    say(&remote, "provider").await;
    remote.shows("/provider is not available here").await;

    let device_id = world
        .call(&beckon_web::ws_types::access::ListDevices {})
        .await
        .remove(0)
        .device_id;
    world
        .call(&beckon_web::ws_types::access::RevokeDevice { device_id })
        .await;
    until("it says how to log in", || {
        remote.screen().replace('\n', "").contains("beckon login")
    })
    .await;
    remote.shows("[exit 1]").await;
}
