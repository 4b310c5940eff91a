//! ACP agents: what the real ones offer, and stand-ins that behave as no agent should.

use beckon_testkit::{
    Session, Terminal, World,
    browser::{Browser, PHONE, button, css, field},
    eventually,
};
use beckon_web::ws_types::{
    AnswerResult, ItemBody, ModeKind, Outcome, Status,
    calls::{Interrupt, ListConversations, ListSlashCommands, StartSession},
    usage::{ListModels, SetModel},
};
use rustix::process::Signal;

use crate::{allow, command, deny, form, labels, option};

/// An agent that opens a session, and runs this shell code on its first message.
async fn stand_in(world: &World, name: &str, on_message: &str) -> Session {
    let script = format!(
        r#"read -r _; echo '{{"id":1,"result":{{"protocolVersion":1}}}}'
        read -r _; echo '{{"id":2,"result":{{"sessionId":"{name}"}}}}'
        read -r _; {on_message}
        while read -r _; do :; done"#
    );
    world.write_script(&format!("../bin/{name}"), &script);
    world.define_agent(name, &format!("command = ['{name}']"));
    let session = world.session(name).await;
    session.send("go").await;
    session
}

async fn notice(session: &Session, part: &str) {
    let fits =
        |body: &ItemBody| matches!(body, ItemBody::Notice { text, .. } if text.contains(part));
    session.row(part, |row| fits(&row.body)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_misbehaves_says_so_and_harms_no_other() {
    let world = World::start().await;
    let bystander = world.session("copilot").await;
    let prompt = bystander.ask("run: touch safe.txt").await;
    let ends_turn = r#"echo '{"id":3,"result":{"stopReason":"end_turn"}}'"#;

    let noisy = format!("yes 'Loading...' | head -n 100000; {ends_turn}");
    let noisy = stand_in(&world, "noisy", &noisy).await;
    notice(&noisy, "printed a line that is not ACP: Loading...").await;
    assert!(
        noisy.idle().await.acts_unasked(),
        "nothing says that it asks"
    );
    assert!(noisy.rows().await.len() < 30);

    let huge = format!("head -c 40000000 /dev/zero | tr '\\0' x; echo; {ends_turn}");
    let huge = stand_in(&world, "huge", &huge).await;
    notice(&huge, "a line of more than 30 MiB").await;
    huge.idle().await;

    let crashes = stand_in(&world, "crashes", "echo 'out of cheese' >&2; exit 7").await;
    let ended = crashes.until("it has ended", |it| it.status == Status::Ended);
    let exit = ended.await.exit.unwrap();
    assert_eq!(exit.code, Some(7));
    assert!(exit.output.contains("out of cheese"), "{exit:?}");

    let mute = stand_in(&world, "mute", "exec >&-").await;
    let says_why = |cause: &str| cause.contains("has closed its output");
    mute.until("it says why", |it| {
        it.trouble.as_ref().is_some_and(|it| says_why(&it.cause))
    })
    .await;

    let hangs = stand_in(&world, "hangs", "").await;
    hangs.message("go").await;
    let session_id = hangs.id.clone();
    let refusal = world
        .client
        .call(&Interrupt { session_id })
        .await
        .unwrap_err();
    assert!(refusal.to_string().contains("has not"), "{refusal}");
    world.cli(&["end", hangs.id.as_str()]).await;

    bystander.answer(&prompt, allow()).await;
    world.gains("safe.txt").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn copilot_has_its_own_options_modes_and_commands() {
    let mut world = World::start().await;
    let session = world.session("copilot").await;
    let terminal = Terminal::run(&world, &["attach", session.id.as_str()]);
    terminal.shows("Copilot CLI").await;
    terminal
        .enter("together: touch one.txt ;; touch two.txt")
        .await;
    let both = eventually("both are open", async || {
        Some(session.prompts().await).filter(|all| all.len() == 2)
    })
    .await;
    drop(terminal);
    assert_eq!(labels(&both[0]), ["Allow once", "Always allow", "Deny"]);
    session.answer(&both[1], allow()).await;

    // A frozen agent has not read its answer, also after a restart, and takes no other.
    session.signal_below_pane(Signal::STOP);
    let result = session.try_answer(&both[0], allow()).await.result;
    assert_eq!(result, AnswerResult::Unsure);
    world.restart().await;
    let result = session.try_answer(&both[0], deny()).await.result;
    assert_ne!(result, AnswerResult::Delivered);
    session.signal_below_pane(Signal::CONT);
    let state = session.idle().await;
    assert!(world.has("one.txt") && world.has("two.txt"));
    let ledger = session.ledger().await;
    assert!(ledger.iter().all(|it| it.outcome == Outcome::Allowed));
    assert!(state.usage.context_limit.is_some());

    let session_id = session.id.clone();
    let commands = world.call(&ListSlashCommands { session_id }).await;
    assert!(commands.iter().any(|it| it.name == "usage"));
    assert!(state.modes.iter().any(|it| it.kind == ModeKind::Plan));
    let autopilot = state.modes.iter().find(|it| it.label == "Autopilot");
    session.set_mode(&autopilot.unwrap().id).await;
    assert!(session.idle().await.acts_unasked());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_needs_a_sign_in_says_how() {
    let mut world = World::prepare().await;
    world
        .env
        .retain(|name, _| !name.starts_with("COPILOT_PROVIDER") && name != "COPILOT_OFFLINE");
    world.serve(&[]).await;
    let session = world.launch(&world.request("copilot")).await;
    let says_how = |fix: &str| fix.contains("copilot login");
    session
        .until("it says how", |it| {
            it.trouble.as_ref().is_some_and(|it| says_how(&it.fix))
        })
        .await;
}

/// Of the agents that are tested, only OpenCode has forms, efforts and a list of sessions in its ACP mode.
#[tokio::test(flavor = "multi_thread")]
async fn forms_models_and_a_conversation_from_the_agents_own_list() {
    let world = World::start().await;
    let asks = r#"'{"permission": {"bash": "ask"}}'"#;
    let entry = format!("command = ['opencode', 'acp']\nenv.OPENCODE_CONFIG_CONTENT = {asks}");
    world.define_agent("mine", &entry);
    let session = world.session("mine").await;
    let answers = form(&[("q0", &[], Some("DuckDB")), ("q1", &["Lint"], None)]);
    session.exchange("ask: choice multi", answers).await;
    assert!(world.model.hears_result("DuckDB").await.results[0].contains("Lint"));

    let session_id = session.id.clone();
    let models = world.call(&ListModels { session_id }).await;
    assert!(models.iter().any(|it| it.id == "local/other"), "{models:?}");
    let change = SetModel {
        session_id: session.id.clone(),
        model: Some("local/other".into()),
        effort: None,
    };
    world.call(&change).await;
    let prompt = session.exchange("run: touch a.txt", allow()).await;
    assert_eq!(command(&prompt), "touch a.txt");
    assert_eq!(world.model.hears_message("a.txt").await.model, "other");

    let conversation = session.state().await.conversation_id;
    world.cli(&["end", session.id.as_str()]).await;
    world.define_agent("second", &entry);
    let second = world.session("second").await;
    eventually("the agent has listed it", async || {
        let listed = world.call(&ListConversations::default()).await;
        let mut own = listed.into_iter().filter(|it| it.agent == "second");
        own.find(|it| Some(&it.conversation_id) == conversation.as_ref())
    })
    .await;
    world.cli(&["end", second.id.as_str()]).await;
    let request = StartSession {
        resume: conversation,
        ..world.request("second")
    };
    let loaded = world.launch(&request).await;
    loaded.idle().await;
    assert_eq!(
        loaded.messages().await,
        ["ask: choice multi", "run: touch a.txt"]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_app_starts_one_and_shows_its_own_options() {
    let world = World::start().await;
    world.define_agent(
        "mine",
        "command = ['gemini', '--acp']\nlabel = 'My own agent'",
    );
    world.session("opencode").await;
    let page = Browser::start().await.pair(&world, PHONE).await;
    page.click(button("New session")).await;
    page.click(css("label").with_text("OpenCode")).await;
    page.shows("Ask first").await;
    page.click(css("label").with_text("My own agent")).await;
    page.type_text(field("First message"), "run: touch made.txt")
        .await;
    page.assert_accessible().await;
    page.record("new-acp-session", PHONE).await;
    page.click(button("Start")).await;
    page.find(option("Reject")).await;
    page.record("acp-prompt", PHONE).await;
    page.click(option("Allow for this session")).await;
    page.shows("Done:").await;
    page.shows("Acts unasked").await;
    page.record("acp-chat", PHONE).await;
    assert!(world.has("made.txt"));
}
