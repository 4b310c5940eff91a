//! The real agents' prompts, answered through races, dropped sockets and server kills, and judged by their effects.
//!
//! Each command appends one line to a file of its own, so the file says how often it ran.

use std::time::Duration;

use anyhow::{Result, ensure};
use beckon_client::{Client, new_id};
use beckon_testkit::{AGENTS, PATIENCE, World};
use beckon_web::{
    state::text::command,
    ws_types::{
        Answer, AnswerResult, ClientMessage, InteractivePrompt, PromptResponse, SendMessage,
        ServerMessage, SessionId, Status,
        calls::{ListPrompts, ListSessions},
    },
};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

const CHAIN: usize = 10;

/// One prompt: the file that its command writes, and each answer with its result.
struct Trial {
    file: String,
    answers: Vec<(bool, AnswerResult)>,
}

async fn jitter(most_ms: u64) {
    sleep(Duration::from_millis(rand::random_range(0..most_ms))).await;
}

/// Answers as a tab does: again, under the same id, until there is a result.
async fn answer(client: &Client, prompt: &InteractivePrompt) -> (bool, AnswerResult) {
    let allows = rand::random_bool(0.7);
    let response = PromptResponse {
        request_id: prompt.request_id.clone(),
        response_id: new_id(),
        answer: Answer::option(if allows { "allow" } else { "deny" }),
    };
    loop {
        jitter(20).await;
        let Ok(mut socket) = client.connect().await else {
            continue;
        };
        if socket
            .send(&ClientMessage::PromptResponse(response.clone()))
            .await
            .is_err()
            || rand::random_bool(0.25)
        {
            continue;
        }
        while let Ok(Some(frame)) = socket.recv().await {
            if let ServerMessage::PromptResult(result) = frame {
                return (allows, result.result);
            }
        }
    }
}

/// The next prompt, or `None` once the agent is idle.
async fn next_prompt(client: &Client, id: &SessionId) -> Option<InteractivePrompt> {
    loop {
        if let (Ok(prompts), Ok(sessions)) = (
            client.call(&ListPrompts {}).await,
            client.call(&ListSessions {}).await,
        ) {
            let session = sessions
                .iter()
                .find(|session| session.session_id == *id)
                .unwrap();
            let settled = session.queue.is_empty();
            match prompts
                .into_iter()
                .find(|prompt| prompt.session_id == *id && prompt.content.screen.is_none())
            {
                None if session.status != Status::Idle || !settled => {}
                found => return found,
            }
        }
        sleep(Duration::from_millis(25)).await;
    }
}

async fn drive(
    client: Client,
    id: SessionId,
    count: usize,
    quiet: &tokio::sync::RwLock<()>,
) -> Result<Vec<Trial>> {
    let (mut trials, mut made) = (Vec::<Trial>::new(), 0);
    loop {
        let next = timeout(PATIENCE * 2, next_prompt(&client, &id)).await;
        let Some(prompt) = next.map_err(|_| {
            anyhow::anyhow!("a prompt was lost: session {id} waits on nothing that Beckon shows")
        })?
        else {
            if trials.len() >= count {
                return Ok(trials);
            }
            let commands: Vec<_> = (made..made + CHAIN)
                .map(|number| format!("echo ran | tee -a {id}-{number}"))
                .collect();
            made += CHAIN;
            // Kills fall on prompts and answers, and not on the typing of a message.
            let _no_kill = quiet.read().await;
            let text = format!("run: {}", commands.join(" ;; "));
            client
                .call(&SendMessage {
                    session_id: id.clone(),
                    message_id: new_id(),
                    text,
                    attachments: Vec::new(),
                })
                .await?;
            timeout(PATIENCE, next_prompt(&client, &id)).await?;
            continue;
        };
        let file = command(&prompt.content)
            .and_then(|it| it.rsplit(' ').next())
            .unwrap_or_default()
            .to_owned();
        let answers =
            join_all((0..rand::random_range(1..=3)).map(|_| answer(&client, &prompt))).await;
        match trials.last_mut().filter(|last| last.file == file) {
            Some(reopened) => reopened.answers.extend(answers),
            None => trials.push(Trial { file, answers }),
        }
    }
}

pub async fn run(prompts: usize) -> Result<()> {
    let (mut world, quiet, mut kills) = (World::start().await, tokio::sync::RwLock::new(()), 0);
    let mut agents = Vec::new();
    for agent in AGENTS {
        agents.push(drive(
            world.client.clone(),
            world.session(agent).await.id,
            prompts.div_ceil(AGENTS.len()),
            &quiet,
        ));
    }
    let mut all = std::pin::pin!(futures_util::future::try_join_all(agents));
    let trials = loop {
        let kill = async {
            jitter(16_000).await;
            quiet.write().await
        };
        tokio::select! {
            trials = &mut all => break trials.inspect_err(|error| panic!("{error}"))?,
            _alone = kill => world.restart().await,
        }
        kills += 1;
    };
    let (mut lost, mut doubled, mut misdirected, mut unsure) = (0, 0, 0, 0);
    for Trial { file, answers } in trials.iter().flatten() {
        let (runs, with) = (world.read(file).lines().count(), |result| {
            answers.iter().filter(move |answer| answer.1 == result)
        });
        let delivered: Vec<_> = with(AnswerResult::Delivered)
            .map(|(allows, _)| *allows)
            .collect();
        let may_have_allowed = with(AnswerResult::Unsure).any(|(allows, _)| *allows);
        lost += usize::from(
            (delivered == [true] && runs == 0)
                || (delivered.is_empty() && with(AnswerResult::Unsure).count() == 0),
        );
        doubled += usize::from(runs > 1 || delivered.len() > 1);
        misdirected += usize::from(runs > 0 && delivered != [true] && !may_have_allowed);
        unsure += with(AnswerResult::Unsure).count();
    }
    let is_unasked = |name: String| {
        name.contains('-') && trials.iter().flatten().all(|trial| trial.file != name)
    };
    misdirected += world
        .path("")
        .read_dir()?
        .flatten()
        .filter(|file| is_unasked(file.file_name().to_string_lossy().into()))
        .count();
    let (count, answers) = (
        trials.iter().flatten().count(),
        trials
            .iter()
            .flatten()
            .map(|it| it.answers.len())
            .sum::<usize>(),
    );
    println!(
        "{count} prompts, {answers} answers, {kills} kills: {lost} lost, {doubled} doubled, {misdirected} misdirected; {unsure} reported as unsure"
    );
    ensure!(lost + doubled + misdirected == 0, "the soak failed");
    Ok(())
}
