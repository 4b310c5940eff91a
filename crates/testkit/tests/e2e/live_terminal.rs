//! Watching a session's terminal, and typing into it.

use beckon_testkit::{
    Session, World,
    browser::{Engine, PHONE, button, css, field},
    eventually, until,
};
use beckon_web::ws_types::{
    ActorKind, Outcome, PromptType,
    terminal::{GetScreen, KeyTarget, Keystroke, TerminalKind, TerminalScreen, TypeKeys, Typed},
};

use crate::{dialog_text, option, page_in, page_of};

for_each_agent!(keys_arrive_in_order_and_never_reach_the_next_dialog);
for_each_engine!(a_shell_runs_in_the_sessions_folder_with_secrets_masked);

const TYPE_HERE: &str = "Type into the terminal";

async fn screen_with(world: &World, session: &Session, text: &str) -> TerminalScreen {
    let request = GetScreen {
        session_id: session.id.clone(),
        ..GetScreen::default()
    };
    eventually(text, async || {
        let screen = world.call(&request).await;
        let shown: String = screen.lines.iter().flatten().map(|it| &*it.text).collect();
        shown.contains(text).then_some(screen)
    })
    .await
}

async fn type_keys(
    world: &World,
    session: &Session,
    target: KeyTarget,
    keys: Vec<Keystroke>,
) -> Typed {
    let request = TypeKeys {
        session_id: session.id.clone(),
        terminal: TerminalKind::Agent,
        target,
        keys,
    };
    world.call(&request).await
}

async fn keys_arrive_in_order_and_never_reach_the_next_dialog(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let message = "run: mktemp -p . same.XXX ;; mktemp -p . same.XXX";
    let letters = message.chars().map(Keystroke::Char).collect();
    let typed = type_keys(&world, &session, KeyTarget::INPUT, letters).await;
    assert_eq!((typed.count, typed.refusal), (message.len(), None));
    let screen = screen_with(&world, &session, message).await;
    assert!(
        screen
            .lines
            .iter()
            .flatten()
            .any(|it| it.style.foreground.is_some() || it.style.dim)
    );
    // The agents take an Enter that follows text at once for part of a paste.
    tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    type_keys(&world, &session, KeyTarget::INPUT, vec![Keystroke::Enter]).await;

    let first = session.prompt().await;
    let late = type_keys(
        &world,
        &session,
        KeyTarget::INPUT,
        vec![Keystroke::Char('1')],
    );
    screen_with(&world, &session, dialog_text(&session)).await;
    assert_eq!(
        late.await.count,
        0,
        "a key for the composer answers no dialog"
    );
    // A dialog ignores keys at first.
    tokio::time::sleep(std::time::Duration::from_millis(900)).await;
    let target = screen_with(&world, &session, dialog_text(&session))
        .await
        .target;
    let typed = type_keys(&world, &session, target, vec![Keystroke::Enter; 3]).await;
    assert_eq!(typed.count, 1, "{typed:?}");
    eventually("the next is asked", async || {
        (session.prompt().await.request_id != first.request_id).then_some(())
    })
    .await;
    screen_with(&world, &session, dialog_text(&session)).await;
    let repeat = type_keys(&world, &session, target, vec![Keystroke::Enter]).await;
    assert_eq!(repeat.count, 0);
    let ledger = session.ledger().await;
    assert_eq!((ledger.len(), ledger[0].by.kind), (1, ActorKind::Terminal));
    assert_eq!(session.prompts().await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_dialog_opens_in_it_takes_a_word_and_is_recorded() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let page = page_of(&world, &session, PHONE).await;
    session.send("/config").await;
    page.find(css(".sheet .cells").with_text("Auto-compact"))
        .await;
    page.find(".key[aria-disabled=false]").await;
    page.type_text(field(TYPE_HERE), "verbose").await;
    page.lacks(css(".cells").with_text("Auto-compact")).await;
    page.find(css(".cells").with_text("verbose")).await;
    let fits =
        "const it = document.querySelector('.screen'); return it.scrollWidth <= it.clientWidth";
    assert_eq!(page.eval(fits).await, true);
    page.assert_accessible().await;
    page.record("unknown-dialog", PHONE).await;

    page.click(option("Esc")).await;
    let decision = eventually("it is recorded", async || session.ledger().await.pop()).await;
    assert_eq!(
        (decision.prompt.content.prompt_type, decision.outcome),
        (PromptType::Screen, Outcome::Answered)
    );
    assert_eq!(decision.by.name.unwrap(), "Chrome on Linux");
    assert!(
        decision
            .answer
            .unwrap()
            .text_value
            .unwrap()
            .ends_with("Esc")
    );
    assert!(
        decision
            .prompt
            .content
            .screen
            .unwrap()
            .text
            .contains("verbose")
    );
}

async fn a_shell_runs_in_the_sessions_folder_with_secrets_masked(engine: Engine) {
    let world = World::start().await;
    let session = world.session("codex").await;
    let page = page_in(engine, &world, &session, PHONE).await;
    page.click(button("Changes")).await;
    page.click(button("Terminal")).await;
    page.find(css(".cells").with_text("OpenAI Codex")).await;
    page.record("terminal", PHONE).await;
    page.click(css(".segments label").with_text("Shell")).await;
    page.lacks(css(".cells").with_text("OpenAI Codex")).await;
    page.find(".cells span").await;
    page.find(".key[aria-disabled=false]").await;

    world.write("secret.txt", "token: sk-abcdefghijklmnop\n");
    page.type_text(
        field(TYPE_HERE),
        "cat secret.txt; echo $$ > pid; yes >/dev/null\n",
    )
    .await;
    page.find(css(".cells").with_text("•••")).await;
    assert!(!page.find(".cells").await.contains("abcdef"));
    page.click(button("Ctrl")).await;
    page.type_text(field(TYPE_HERE), "c").await;
    page.find(css(".cells").with_text("^C")).await;
    page.type_text(field(TYPE_HERE), "touch after.txt\n").await;
    world.gains("after.txt").await;
    page.record("shell", PHONE).await;

    page.click(button("Close the pane")).await;
    let clients = || session.tmux("display-message", &["-p", "#{session_attached}"]);
    until("nobody watches", || clients().trim() == "1").await;
    let status = format!("/proc/{}/cwd", world.read("pid").trim());
    assert!(std::fs::exists(&status).unwrap());
    world.cli(&["end", session.id.as_str()]).await;
    until("the shell has gone", || {
        !std::fs::exists(&status).unwrap_or(false)
    })
    .await;
}
