//! A burst of requests to one host is one prompt. Once that is shown, later requests make another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use beckon_agents::support::prompts::permission;
use beckon_web::ws_types::{
    Action, Actor, ActorKind, Answer, Effect, PromptContent, PromptOption, Question, Session,
    SessionId,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;

use super::{Proxy, Target, rules};

const GATHER: Duration = Duration::from_millis(400);
/// How many requests may be held at once, for each session.
pub const MAX_HELD: usize = 64;

/// The reason, if a request may not go.
type Verdict = Result<(), String>;

struct Waiting {
    /// The method and path, or that it is a tunnel.
    line: String,
    verdict: oneshot::Sender<Verdict>,
}

/// The requests that no prompt shows yet.
type Gathering = HashMap<(SessionId, Target), Vec<Waiting>>;

#[derive(Clone, Default)]
pub struct Batches {
    gathering: Arc<Mutex<Gathering>>,
    /// Each held request keeps a clone of its session's.
    held: Arc<Mutex<HashMap<SessionId, Arc<()>>>>,
}

impl Batches {
    /// Waits for a request's verdict, or gives `None` at once if too many are held. Dropping it withdraws the request.
    pub async fn hold(
        &self,
        proxy: &Proxy,
        session: &Session,
        target: &Target,
        line: String,
    ) -> Option<Verdict> {
        let place = self
            .held
            .lock()
            .entry(session.session_id.clone())
            .or_default()
            .clone();
        if Arc::strong_count(&place) - 1 > MAX_HELD {
            return None;
        }
        let (key, (verdict, decided)) = (
            (session.session_id.clone(), target.clone()),
            oneshot::channel(),
        );
        let is_first = {
            let mut gathering = self.gathering.lock();
            let batch = gathering.entry(key.clone()).or_default();
            batch.push(Waiting { line, verdict });
            batch.len() == 1
        };
        if is_first {
            let (this, proxy, session) = (self.clone(), proxy.clone(), session.clone());
            tokio::spawn(async move {
                tokio::time::sleep(GATHER).await;
                let batch = this.gathering.lock().remove(&key).unwrap_or_default();
                ask(&proxy, &session, &key.1, batch).await;
            });
        }
        Some(
            decided
                .await
                .unwrap_or_else(|_| Err("The session has ended.".into())),
        )
    }
}

async fn ask(
    proxy: &Proxy,
    session: &Session,
    target: &Target,
    mut batch: Vec<Waiting>,
) -> Option<()> {
    batch.retain(|request| !request.verdict.is_closed());
    let lines: Vec<_> = batch.iter().map(|request| request.line.as_str()).collect();
    let mut held = proxy
        .hub
        .hold(
            &session.session_id,
            content(target, &lines)?,
            proxy.timeout_of(&session.session_id),
        )
        .ok()?;
    let (answer, by) = tokio::select! {
        answer = held.answer() => answer?,
        _ = join_all(batch.iter_mut().map(|request| request.verdict.closed())) => return None,
    };
    if held.content.effect_of(&answer) == Some(Effect::AllowAlways)
        && let Err(error) = rules::add(&proxy.db, &session.cwd, target)
    {
        tracing::error!("cannot store the rule: {error:#}");
    }
    for (index, request) in batch.into_iter().enumerate() {
        let _ = request.verdict.send(verdict(&answer, &by, index));
    }
    Some(())
}

fn content(Target { host, port }: &Target, lines: &[&str]) -> Option<PromptContent> {
    let input = json!({"host": host, "port": port, "requests": lines});
    let mut content = permission(
        "Reach the network",
        "Network",
        input,
        Some(format!("{host}:{port} in this project")),
    );
    content.action = Some(Action::Network {
        host: host.clone(),
        url: None,
    });
    content.description = match lines {
        [] => return None,
        [only] => format!("{host}:{port}\n{only}"),
        _ => format!(
            "{host}:{port}\n{} requests. Decide for all of them, or one by one.",
            lines.len()
        ),
    };
    let one = |(index, line): (usize, &&str)| Question {
        id: index.to_string(),
        title: (*line).to_owned(),
        options: vec![PromptOption::allow(), PromptOption::deny()],
        ..Question::default()
    };
    content.questions = lines
        .iter()
        .enumerate()
        .filter(|_| lines.len() > 1)
        .map(one)
        .collect();
    Some(content)
}

fn verdict(answer: &Answer, by: &Actor, index: usize) -> Verdict {
    let own = || answer.answers.get(&index.to_string())?.selected.first();
    match (
        answer
            .selected_option
            .as_ref()
            .or_else(own)
            .map(String::as_str),
        &answer.text_value,
    ) {
        (Some(PromptOption::ALLOW | PromptOption::ALLOW_ALWAYS), _) => Ok(()),
        _ if by.kind == ActorKind::Timer => Err("Nobody allowed this request in time.".into()),
        (_, Some(reason)) => Err(format!("The user denied this request: {reason}")),
        (_, None) => Err("The user denied this request.".into()),
    }
}
