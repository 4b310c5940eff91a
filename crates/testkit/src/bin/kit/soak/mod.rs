//! The real agents' prompts, answered through races, dropped sockets, stalls and server kills, and
//! judged by their effects.
//!
//! Each command appends one line to a file of its own, so the file says how often it ran.

mod stall;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use beckon_client::{Client, new_id};
use beckon_testkit::{AGENTS, PROTOCOL_AGENTS, Session, WAIT_TIMEOUT, World};
use beckon_web::{
    state::text::command,
    ws_types::{
        Answer, AnswerResult, ClientMessage, Decision, InteractivePrompt, Outcome, PromptResponse,
        ServerMessage, Status,
        calls::{ListPrompts, ListSessions},
    },
};
use futures_util::future::{join_all, try_join_all};
use tokio::{
    sync::RwLock,
    time::{sleep, timeout},
};

use self::stall::Stall;

/// How many commands one message asks for.
const CHAIN: usize = 10;
/// An agent is frozen at its second prompt, and at one in this many after that.
const STALL_EVERY: usize = 50;
/// Longer than any adapter waits for an agent to confirm an answer.
const STALL: Duration = Duration::from_secs(14);
/// An answer that stays unconfirmed for this long never arrived, so the dialog is dismissed by hand.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);

/// One prompt: the file that its command writes, and each answer that it got.
struct Trial {
    file: String,
    answers: Vec<Given>,
    stalled: bool,
}

struct Given {
    allows: bool,
    result: AnswerResult,
}

#[derive(Default)]
struct Tally {
    prompts: usize,
    answers: usize,
    stalls: usize,
    unsure: usize,
    lost: usize,
    doubled: usize,
    misdirected: usize,
    misrecorded: usize,
}

async fn jitter(most_ms: u64) {
    sleep(Duration::from_millis(rand::random_range(0..most_ms))).await;
}

/// Answers as a tab does: again, under the same id, until there is a result.
async fn answer(client: &Client, prompt: &InteractivePrompt, allows: bool) -> Given {
    let response = ClientMessage::PromptResponse(PromptResponse {
        request_id: prompt.request_id.clone(),
        response_id: new_id(),
        answer: Answer::option(if allows { "allow" } else { "deny" }),
        ..PromptResponse::default()
    });
    loop {
        jitter(20).await;
        let Ok(mut socket) = client.connect().await else {
            continue;
        };
        if socket.send(&response).await.is_err() || rand::random_bool(0.25) {
            continue;
        }
        while let Ok(Some(frame)) = socket.recv().await {
            if let ServerMessage::PromptResult(told) = frame {
                let result = told.result;
                return Given { allows, result };
            }
        }
    }
}

async fn race(client: &Client, prompt: &InteractivePrompt) -> Vec<Given> {
    let one = |_| answer(client, prompt, rand::random_bool(0.7));
    join_all((0..rand::random_range(1..=3)).map(one)).await
}

/// Allows while the agent is frozen, and denies just before it wakes.
async fn answer_stalled(client: &Client, prompt: &InteractivePrompt) -> Vec<Given> {
    let stall = Stall::begin(&prompt.session_id);
    let second = async {
        sleep(STALL).await;
        answer(client, prompt, false).await
    };
    let wake = async {
        sleep(STALL + Duration::from_secs(1)).await;
        drop(stall);
    };
    let (first, second, ()) = tokio::join!(answer(client, prompt, true), second, wake);
    vec![first, second]
}

/// The next prompt that takes an answer, or `None` once the agent is idle.
async fn next_prompt(client: &Client, session: &Session) -> Option<InteractivePrompt> {
    let mut since = Instant::now();
    loop {
        if let Ok(prompts) = client.call(&ListPrompts {}).await
            && let Ok(sessions) = client.call(&ListSessions {}).await
        {
            let state = sessions.iter().find(|it| it.session_id == session.id);
            let is_idle = state.is_some_and(|it| it.status == Status::Idle && it.queue.is_empty());
            let is_own =
                |it: &InteractivePrompt| it.session_id == session.id && it.content.screen.is_none();
            match prompts.into_iter().find(is_own) {
                Some(prompt) if prompt.unconfirmed.is_none() => return Some(prompt),
                Some(_) if since.elapsed() > GIVE_UP_AFTER => {
                    session.tmux("send-keys", &["Escape"]);
                    since = Instant::now();
                }
                None if is_idle => return None,
                _ => {}
            }
        }
        sleep(Duration::from_millis(25)).await;
    }
}

fn file_of(prompt: &InteractivePrompt) -> &str {
    let line = command(&prompt.content).unwrap_or_default();
    line.rsplit(' ').next().unwrap_or_default()
}

/// Has one agent ask `count` times. The server is not killed while `no_kills` is held for reading.
async fn drive(
    client: Client,
    session: &Session,
    count: usize,
    no_kills: &RwLock<()>,
) -> Result<Vec<Trial>> {
    let id = &session.id;
    let mut trials: Vec<Trial> = Vec::new();
    let mut numbers = 0..;
    loop {
        let next = timeout(WAIT_TIMEOUT * 2, next_prompt(&client, session)).await;
        let lost = || format!("a prompt was lost: session {id} waits on nothing that Beckon shows");
        let Some(prompt) = next.with_context(lost)? else {
            if trials.len() >= count {
                return Ok(trials);
            }
            let line = |number: usize| format!("echo ran | tee -a {id}-{number}");
            let commands: Vec<_> = numbers.by_ref().take(CHAIN).map(line).collect();
            // Kills fall on prompts and answers, and not on the typing of a message.
            let _no_kill = no_kills.read().await;
            session
                .send(&format!("run: {}", commands.join(" ;; ")))
                .await;
            timeout(WAIT_TIMEOUT, next_prompt(&client, session)).await?;
            continue;
        };
        let file = file_of(&prompt).to_owned();
        if let Some(reopened) = trials.last_mut().filter(|last| last.file == file) {
            reopened.answers.extend(race(&client, &prompt).await);
            continue;
        }
        let stalled = trials.len() % STALL_EVERY == 1;
        let answers = if stalled {
            answer_stalled(&client, &prompt).await
        } else {
            race(&client, &prompt).await
        };
        trials.push(Trial {
            file,
            answers,
            stalled,
        });
    }
}

fn judge(world: &World, trials: &[Trial], ledger: &[Decision]) -> Result<Tally> {
    let runs_of = |file: &str| world.read(file).lines().count();
    let mut tally = Tally::default();
    for trial in trials {
        let runs = runs_of(&trial.file);
        let allows_with = |result| -> Vec<bool> {
            let given = trial.answers.iter().filter(|it| it.result == result);
            given.map(|it| it.allows).collect()
        };
        let delivered = allows_with(AnswerResult::Delivered);
        let unsure = allows_with(AnswerResult::Unsure);
        let was_ignored = delivered == [true] && runs == 0;
        let was_never_answered = delivered.is_empty() && unsure.is_empty();
        let may_be_allowed =
            delivered == [true] || (delivered.is_empty() && unsure.contains(&true));
        tally.prompts += 1;
        tally.answers += trial.answers.len();
        tally.stalls += usize::from(trial.stalled);
        tally.unsure += unsure.len();
        tally.lost += usize::from(was_ignored || was_never_answered);
        tally.doubled += usize::from(runs > 1 || delivered.len() > 1);
        tally.misdirected += usize::from(runs > 0 && !may_be_allowed);
    }
    for file in world.path("").read_dir()? {
        let name = file?.file_name().to_string_lossy().into_owned();
        let is_unasked = name.contains('-') && trials.iter().all(|trial| trial.file != name);
        tally.misdirected += usize::from(is_unasked);
    }
    for decision in ledger.iter().filter(|it| it.outcome != Outcome::Unknown) {
        let has_run = runs_of(file_of(&decision.prompt)) > 0;
        tally.misrecorded += usize::from(has_run != (decision.outcome == Outcome::Allowed));
    }
    Ok(tally)
}

pub async fn run(prompts: usize) -> Result<()> {
    let mut world = World::start().await;
    let mut sessions = Vec::new();
    for agent in AGENTS.into_iter().chain(PROTOCOL_AGENTS) {
        sessions.push(world.session(agent).await);
    }
    let each = prompts.div_ceil(sessions.len());
    let no_kills = RwLock::new(());
    let client = world.client.clone();
    let agents = sessions
        .iter()
        .map(|it| drive(client.clone(), it, each, &no_kills));
    let mut all = std::pin::pin!(try_join_all(agents));
    let mut kills = 0;
    let trials = loop {
        let kill = async {
            jitter(16_000).await;
            no_kills.write().await
        };
        tokio::select! {
            // A panic shows the panes and the log.
            trials = &mut all => break trials.unwrap(),
            _alone = kill => world.restart().await,
        }
        kills += 1;
    };
    let trials: Vec<_> = trials.into_iter().flatten().collect();
    let mut ledger = Vec::new();
    for session in &sessions {
        ledger.extend(session.ledger().await);
    }
    let Tally {
        prompts,
        answers,
        stalls,
        unsure,
        lost,
        doubled,
        misdirected,
        misrecorded,
    } = judge(&world, &trials, &ledger)?;
    println!("{prompts} prompts, {answers} answers, {kills} kills, {stalls} stalls");
    println!(
        "{lost} lost, {doubled} doubled, {misdirected} misdirected, {misrecorded} misrecorded"
    );
    println!("{unsure} reported as unsure");
    ensure!(
        lost + doubled + misdirected + misrecorded == 0,
        "the soak failed"
    );
    Ok(())
}
