//! What Beckon says of a Codex session is what happened: through stalls, restarts, denials and changes of mode.

use std::fs;

use beckon_testkit::{Session, Terminal, World, eventually};
use beckon_web::ws_types::{Action, ActorKind, Answer, AnswerResult, Outcome, calls::StartSession};
use rustix::process::{Pid, Signal, kill_process};

use crate::{allow, command, deny};

/// Sends a signal to each of the session's own processes.
fn signal(session: &Session, signal: Signal) {
    let mark = format!("BECKON_SESSION={}", session.id);
    for entry in fs::read_dir("/proc").unwrap().flatten() {
        let environment = fs::read(entry.path().join("environ")).unwrap_or_default();
        let program = fs::read_link(entry.path().join("exe")).unwrap_or_default();
        if program.ends_with("codex") && String::from_utf8_lossy(&environment).contains(&mark) {
            let pid = entry.file_name().to_str().unwrap().parse().unwrap();
            kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_to_a_frozen_codex_stays_in_doubt_until_it_acts() {
    let mut world = World::start().await;
    let session = world.session("codex").await;
    for (file, restarts) in [("first.txt", false), ("second.txt", true)] {
        let prompt = session.ask(&format!("run: echo ran | tee -a {file}")).await;
        signal(&session, Signal::STOP);
        let allowed = session.try_answer(&prompt, allow()).await;
        assert_eq!(allowed.result, AnswerResult::Unsure, "{}", allowed.message);
        if restarts {
            world.restart().await;
        }
        let says_why = |it: &beckon_web::ws_types::Session| it.trouble.is_some();
        session
            .until("it says that Codex is silent", says_why)
            .await;
        let denied = session.try_answer(&prompt, deny()).await;
        assert_eq!(denied.result, AnswerResult::TooLate, "{}", denied.message);
        assert!(!world.has(file));

        signal(&session, Signal::CONT);
        let decided = async || {
            let mut ledger = session.ledger().await.into_iter();
            ledger.find(|it| {
                it.prompt.request_id == prompt.request_id && it.outcome != Outcome::Unknown
            })
        };
        let decision = eventually("the ledger says what Codex did", decided).await;
        assert_eq!(decision.outcome, Outcome::Allowed);
        assert_eq!(decision.by.kind, ActorKind::Device);
        assert_eq!(session.idle().await.trouble, None);
        assert_eq!(world.read(file), "ran\n");
    }
    assert_eq!(session.ledger().await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_prompt_comes_back_as_itself() {
    let mut world = World::start().await;
    world.add_mcp_server("demo", &beckon_testkit::kit_binary(), &["mcp"]);
    let session = world.session("codex").await;
    let grant = r#"tool: request_permissions {"permissions": {"network": {"enabled": true}}}"#;
    let later = r#"tool: request_user_input_async {"questions": [{"title": "Which?", "options": ["Red"]}]}"#;
    let tool = format!(r#"mcp: demo.write {{"path": {:?}}}"#, world.path("mcp.txt"));
    for (mode, message, answer) in [
        ("default", "write: edit.txt", allow()),
        ("default", &tool, allow()),
        ("default", grant, deny()),
        ("default", later, Answer::option("Red")),
        ("plan", "ask: choice", Answer::option("Redis")),
        ("plan", "plan", Answer::option("implement")),
    ] {
        session.set_mode(mode).await;
        let prompt = session.ask(message).await;
        world.restart().await;
        session.answer(&prompt, answer).await;
        session.idle().await;
    }
    assert!(world.has("edit.txt") && world.has("mcp.txt"));
    assert_eq!(session.ledger().await.len(), 6);

    // This one is asked while the server is down.
    let terminal = Terminal::attach(&world, &session).await;
    world.kill_server();
    terminal.enter("write: unseen.txt").await;
    terminal.shows("Yes, proceed").await;
    world.serve(&[]).await;
    let prompt = session.prompt().await;
    let paths = vec![world.path("unseen.txt").display().to_string()];
    assert_eq!(prompt.content.action, Some(Action::Edit { paths }));
    assert!(prompt.content.diff.unwrap().contains("+hello"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_reasons_for_denials_come_before_the_next_step_and_in_order() {
    let world = World::start().await;
    let session = world.session("codex").await;
    let first = session.ask("run: touch 1 ;; touch 2 ;; touch 3").await;
    let in_folder = Action::Shell {
        command: "touch 1".into(),
        cwd: Some(world.root.join("project").display().to_string()),
        permissions: Vec::new(),
    };
    assert_eq!(first.content.action, Some(in_folder));
    let reason = "stop, leave that file";
    session.answer(&first, deny().with_text(reason)).await;
    session.idle().await;
    let [_, next] = &world.model.heard()[..] else {
        panic!("{:?}", world.model.heard())
    };
    assert!(next.message().contains(reason));

    session.send("together: touch a ;; touch b").await;
    let two = async || Some(session.prompts().await).filter(|open| open.len() == 2);
    let both = eventually("both ask", two).await;
    for (prompt, reason) in both.iter().zip(["one", "two"]) {
        session.answer(prompt, deny().with_text(reason)).await;
    }
    session.idle().await;
    let heard = world.model.heard();
    let [.., one, two] = &heard[3].messages[..] else {
        panic!("{heard:?}")
    };
    assert!(
        one.contains(command(&both[0])) && one.ends_with("one"),
        "{one}"
    );
    assert!(
        two.contains(command(&both[1])) && two.ends_with("two"),
        "{two}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn ask_mode_is_what_its_label_says_after_a_resume_and_in_a_new_conversation() {
    let world = World::start().await;
    let session = world.session("codex").await;
    let is_in_ask = async |session: &Session| {
        assert_eq!(session.idle().await.mode.as_deref(), Some("ask"));
        session.turn("run: touch refused.txt").await;
        assert!(!world.has("refused.txt"));
    };
    let leaves_ask = async |session: &Session, file: &str| {
        session.set_mode("default").await;
        session.exchange(&format!("write: {file}"), allow()).await;
        assert!(world.has(file));
    };
    session.turn("hello").await;
    session.set_mode("ask").await;
    let session = world.resume(&session).await;
    is_in_ask(&session).await;
    leaves_ask(&session, "resumed.txt").await;

    session.set_mode("ask").await;
    let first = session.state().await.conversation_id.unwrap();
    session.turn("/new").await;
    assert_ne!(session.state().await.conversation_id.unwrap(), first);
    is_in_ask(&session).await;
    leaves_ask(&session, "new.txt").await;

    // The first conversation was left in Ask, and nothing but Codex's own settings says so.
    session.turn(&format!("/resume {first}")).await;
    let is_back = |it: &beckon_web::ws_types::Session| it.conversation_id.as_ref() == Some(&first);
    session.until("it is in the first again", is_back).await;
    is_in_ask(&session).await;
    leaves_ask(&session, "back.txt").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_that_is_open_in_a_bare_codex_is_not_resumed_unwarned() {
    let mut world = World::start().await;
    let session = world.session("codex").await;
    session.turn("remember this").await;
    let id = session.state().await.conversation_id.unwrap();
    world.cli(&["end", session.id.as_str()]).await;

    let beckon = std::mem::replace(&mut world.binary, which::which("codex").unwrap());
    let bare = Terminal::run(&world, &["--no-daemon", "resume", &id]);
    world.binary = beckon;
    bare.shows("You said: remember this").await;
    let request = StartSession {
        resume: Some(id),
        ..world.request("codex")
    };
    let refusal = world.client.call(&request).await.unwrap_err().to_string();
    assert!(refusal.contains("outside Beckon"), "{refusal}");

    bare.enter("/quit").await;
    bare.shows("[exit 0]").await;
    world.launch(&request).await.idle().await;
}
