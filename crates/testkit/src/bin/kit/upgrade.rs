//! A live upgrade: a released binary starts the real agents, and is replaced while they wait.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use beckon_testkit::{AGENTS, Session, World, release};
use beckon_web::ws_types::{Answer, InteractivePrompt, Outcome, calls::StartSession};

#[derive(clap::Args)]
pub struct Args {
    /// The released binary
    release: PathBuf,
    /// Write the upgrade tests' fixtures, and upgrade nothing
    #[arg(long)]
    capture: bool,
}

/// A session of the release's that waits for an answer.
struct Waiting {
    session: Session,
    process: i32,
    prompt: InteractivePrompt,
}

pub async fn run(args: Args) -> Result<()> {
    let mut world = World::prepare().await;
    let current = world.binary.clone();
    install(&mut world, &args.release).await?;
    let mut all = Vec::new();
    for agent in AGENTS {
        all.push(work_until_waiting(&world, agent).await);
    }
    if args.capture {
        world.cli(&["token", "Phone"]).await;
        world.kill_server();
        release::capture_database(&world, "waiting.sql");
        drop(world);
        return capture_starts(&args.release).await;
    }
    install(&mut world, &current).await?;
    for waiting in all {
        check(&world, &waiting).await?;
        println!("{} came through the upgrade", waiting.session.agent);
    }
    Ok(())
}

/// Replaces the world's binary, as an installer does, and restarts the server.
async fn install(world: &mut World, binary: &Path) -> Result<()> {
    let copy = world.path("../bin/beckon.new");
    fs::copy(binary, &copy)?;
    world.binary = world.path(release::BINARY);
    fs::rename(copy, &world.binary)?;
    world.restart().await;
    Ok(())
}

/// Leaves a session with a history, an open prompt and a queued message.
async fn work_until_waiting(world: &World, agent: &str) -> Waiting {
    let request = StartSession {
        hold_network: agent == "claude",
        ..world.request(agent)
    };
    let session = world.launch(&request).await;
    session.idle().await;
    session.turn("Why does the client hammer the server?").await;
    let write = format!("write: {agent}.txt");
    session.exchange(&write, Answer::option("allow")).await;
    if agent != "codex" {
        let question = session.ask("ask: choice multi").await;
        let mut answer = Answer::default();
        for asked in &question.content.questions {
            let given = answer.answers.entry(asked.id.clone()).or_default();
            given.selected.push(asked.options[0].value.clone());
        }
        session.answer(&question, answer).await;
        session.idle().await;
    }
    session.turn("tasks").await;
    let commands = format!("run: touch {agent}-1.txt ;; touch {agent}-2.txt");
    let prompt = session.ask(&commands).await;
    session.send("queued before the upgrade").await;
    Waiting {
        process: session.process_id(),
        session,
        prompt,
    }
}

async fn check(world: &World, waiting: &Waiting) -> Result<()> {
    let session = &waiting.session;
    let agent = &session.agent;
    let prompt = session.prompt().await;
    // The first release gave a prompt no hash, and the upgrade adds it.
    ensure!(
        !prompt.content_hash.is_empty(),
        "{agent}'s prompt has no hash"
    );
    let expected = InteractivePrompt {
        content_hash: prompt.content_hash.clone(),
        ..waiting.prompt.clone()
    };
    ensure!(prompt == expected, "{agent}'s prompt is now {prompt:?}");
    session.choose(&prompt, "allow").await;
    world.gains(&format!("{agent}-1.txt")).await;
    session.choose(&session.prompt().await, "allow").await;
    world.gains(&format!("{agent}-2.txt")).await;
    session.reply("You said: queued before the upgrade").await;
    session.idle().await;
    ensure!(
        session.process_id() == waiting.process,
        "{agent} was restarted"
    );

    // Gemini CLI can only start in Ask mode. The others enforce it by a hook.
    if agent != "gemini" {
        session.set_mode("ask").await;
        session.turn("run: touch refused.txt").await;
        ensure!(!world.has("refused.txt"), "{agent} wrote in Ask mode");
    }

    let messages = session.messages().await;
    let mut distinct = messages.clone();
    distinct.sort();
    distinct.dedup();
    ensure!(
        distinct.len() == messages.len(),
        "{agent}'s chat repeats itself: {messages:?}"
    );
    let ledger = session.ledger().await;
    let allowed = ledger.iter().filter(|it| it.outcome == Outcome::Allowed);
    ensure!(allowed.count() == 3, "{agent}'s ledger is {ledger:?}");

    let before = session.state().await;
    world.cli(&["end", session.id.as_str()]).await;
    world.cli(&["resume", session.id.as_str()]).await;
    let after = session.idle().await;
    ensure!(
        after.mode == before.mode,
        "{agent} resumed in {:?}",
        after.mode
    );
    ensure!(
        after.holds_network == (agent == "claude"),
        "{agent}'s network hold changed"
    );
    let resumed = session.messages().await;
    ensure!(
        resumed == messages,
        "{agent} resumed with the chat {resumed:?}"
    );
    world.cli(&["end", session.id.as_str()]).await;
    Ok(())
}

async fn capture_starts(binary: &Path) -> Result<()> {
    for agent in AGENTS {
        let mut world = World::prepare().await;
        install(&mut world, binary).await?;
        let session = world.launch(&world.request(agent)).await;
        world.kill_server();
        release::capture_start(&world, &session);
    }
    Ok(())
}
