//! One session of one agent, from its start to its judging. A longer conversation would only slow the agent down.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use beckon_testkit::{AGENTS, Session, WAIT_TIMEOUT};
use beckon_web::ws_types::{
    InteractivePrompt, PromptType, QueueState, QueuedMessage, Status,
    calls::{ArchiveSession, DeleteSession, ListPrompts, ListSessions, WithdrawMessage},
};
use tokio::time::{sleep, timeout};

use super::{
    Soak,
    judge::{Trial, file_of},
};

const TURNS: usize = 24;
/// How many commands or edits one message asks for.
const CHAIN: usize = 10;
/// An agent is frozen at about one command or edit in this many.
const STALL_EVERY: u32 = 100;
/// An answer that stays unconfirmed for this long never arrived, so the dialog is dismissed by hand.
const GIVE_UP_AFTER: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(40);

/// What one message has the agent ask.
#[derive(Clone, Copy, PartialEq)]
enum Task {
    Commands,
    /// Commands that a rule allows.
    Ruled,
    Edits,
    Question,
    Plan,
}

impl Task {
    fn pick(agent: &str) -> Self {
        match rand::random_range(0..10) {
            0 => Self::Ruled,
            1 | 2 => Self::Edits,
            3 if matches!(agent, "claude" | "gemini" | "opencode") => Self::Question,
            4 if AGENTS.contains(&agent) => Self::Plan,
            _ => Self::Commands,
        }
    }

    /// `name` is this turn's alone, and begins the name of each file that it writes.
    fn message(self, name: &str) -> String {
        let chain =
            |line: &dyn Fn(usize) -> String| Vec::from_iter((0..CHAIN).map(line)).join(" ;; ");
        match self {
            Self::Commands => format!(
                "run: {}",
                chain(&|n| format!("echo ran | tee -a {name}-{n}"))
            ),
            Self::Ruled => format!("run: {}", chain(&|n| format!("mktemp {name}-{n}.XXXX"))),
            Self::Edits => format!("write: {}", chain(&|n| format!("{name}-{n}.txt"))),
            Self::Question => format!("{name}\nask: choice"),
            Self::Plan => "plan".into(),
        }
    }
}

/// Runs one round, or less of one if the soak has had its number of prompts.
pub async fn run(soak: &Soak, agent: &str, prompts: usize) -> Result<()> {
    let session = soak.machine.read().await.session(agent).await;
    let mut trials = Vec::new();
    for turn in 0..TURNS {
        if soak.tally.borrow().prompts() >= prompts {
            break;
        }
        let name = format!("{}-{turn}", session.id);
        trials.extend(take_turn(soak, &session, Task::pick(agent), &name).await?);
    }
    let machine = soak.machine.read().await;
    let session_id = session.id.clone();
    machine
        .call(&ArchiveSession {
            session_id: session_id.clone(),
            archived: true,
        })
        .await;
    let ledger = session.ledger().await;
    soak.tally
        .borrow_mut()
        .judge(&machine, &session, &trials, &ledger)?;
    machine.call(&DeleteSession { session_id }).await;
    Ok(())
}

async fn take_turn(soak: &Soak, session: &Session, task: Task, name: &str) -> Result<Vec<Trial>> {
    // Kills fall on prompts and answers, and not on the typing of a message or a mode.
    let machine = soak.machine.read().await;
    let usual_mode = session.state().await.mode;
    if task == Task::Plan {
        session.set_mode("plan").await;
    }
    session.send(&task.message(name)).await;
    session
        .until("the message has gone", |it| it.queue.is_empty())
        .await;
    drop(machine);

    let mut trials: Vec<Trial> = Vec::new();
    while let Some(prompt) = next_prompt(soak, session).await? {
        let kind = prompt.content.prompt_type;
        let subject = file_of(&prompt).unwrap_or(name).to_owned();
        if let Some(reopened) = trials.last_mut().filter(|last| last.subject == subject) {
            reopened.answers.extend(soak.clients.race(&prompt).await);
            continue;
        }
        let is_stalled = kind == PromptType::Permission && rand::random_ratio(1, STALL_EVERY);
        let answers = match is_stalled {
            true => soak.clients.answer_stalled(&prompt).await,
            false => soak.clients.race(&prompt).await,
        };
        soak.tally.borrow_mut().count(&prompt, is_stalled);
        trials.push(Trial {
            request_id: prompt.request_id,
            subject,
            kind,
            answers,
            has_left_plan_mode: false,
        });
    }
    if let (Task::Plan, Some(mode)) = (task, usual_mode) {
        let _no_kills = soak.machine.read().await;
        let has_left = session.idle().await.mode.as_deref() != Some("plan");
        for trial in &mut trials {
            trial.has_left_plan_mode = has_left;
        }
        session.set_mode(&mode).await;
    }
    Ok(trials)
}

/// A plan's feedback follows its answer as a message. If a kill cuts that short, Beckon leaves it to the user.
async fn withdraw_if_unsure(soak: &Soak, session: &Session, message: &QueuedMessage) {
    if message.state != QueueState::Unsure {
        return;
    }
    let withdrawal = WithdrawMessage {
        session_id: session.id.clone(),
        message_id: message.message_id.clone(),
    };
    if soak.clients.machine.call(&withdrawal).await.is_ok() {
        soak.tally.borrow_mut().unsure_messages += 1;
    }
}

/// The next prompt that takes an answer, or `None` once the agent is idle.
async fn next_prompt(soak: &Soak, session: &Session) -> Result<Option<InteractivePrompt>> {
    let client = &soak.clients.machine;
    let looking = async {
        let mut since = Instant::now();
        loop {
            if let Ok(prompts) = client.call(&ListPrompts {}).await
                && let Ok(sessions) = client.call(&ListSessions {}).await
            {
                let state = sessions.iter().find(|it| it.session_id == session.id);
                let is_idle =
                    state.is_some_and(|it| it.status == Status::Idle && it.queue.is_empty());
                for message in state.iter().flat_map(|it| &it.queue) {
                    withdraw_if_unsure(soak, session, message).await;
                }
                let is_own = |it: &InteractivePrompt| {
                    it.session_id == session.id && it.content.screen.is_none()
                };
                match prompts.into_iter().find(is_own) {
                    Some(prompt) if prompt.takes_answers() => return Some(prompt),
                    Some(_) if since.elapsed() > GIVE_UP_AFTER => {
                        session.tmux("send-keys", &["Escape"]);
                        since = Instant::now();
                    }
                    None if is_idle => return None,
                    _ => {}
                }
            }
            sleep(POLL).await;
        }
    };
    let found = timeout(WAIT_TIMEOUT * 2, looking).await;
    found.with_context(|| {
        format!(
            "a prompt was lost: session {} waits on nothing that Beckon shows",
            session.id
        )
    })
}
