//! A burst of requests to one host is one prompt. Once that is shown, later requests make another.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use beckon_agents::support::prompts::permission;
use beckon_web::ws_types::{
    Action, Actor, ActorKind, Answer, Effect, Outcome, PromptContent, PromptOption, PromptResponse,
    Question, RequestId, Session, SessionId,
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{oneshot, watch};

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
    /// Changes when a rule has been added.
    rules_added: watch::Sender<()>,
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
    let id = &session.session_id;
    let content = content(target, &lines)?;
    let mut held = proxy.hub.hold(id, content, proxy.timeout_of(id)).ok()?;
    let request_id = held.request_id.clone();
    let (answer, by) = tokio::select! {
        biased;
        answer = held.answer() => answer?,
        never = allow_once_covered(proxy, session, target, request_id) => match never {},
        _ = join_all(batch.iter_mut().map(|request| request.verdict.closed())) => return None,
    };
    if held.content.effect_of(&answer) == Some(Effect::AllowAlways) {
        match rules::add(&proxy.db, &session.cwd, target) {
            Ok(()) => proxy.batches.rules_added.send_replace(()),
            Err(error) => tracing::error!("cannot store the rule: {error:#}"),
        }
    }
    for (index, request) in batch.into_iter().enumerate() {
        let verdict = verdict(&held.content, &answer, &by, index);
        // Its caller may have hung up.
        let _ = request.verdict.send(verdict);
    }
    Some(())
}

/// Answers a prompt as a person would, as soon as a rule covers its requests.
async fn allow_once_covered(
    proxy: &Proxy,
    session: &Session,
    target: &Target,
    request_id: RequestId,
) -> Infallible {
    let mut rules_added = proxy.batches.rules_added.subscribe();
    while !rules::covers(&proxy.db, &session.cwd, target) {
        // The proxy holds the sender.
        let _ = rules_added.changed().await;
    }
    let response = PromptResponse {
        request_id,
        answer: Answer::option(PromptOption::ALLOW),
        ..PromptResponse::default()
    };
    let by = Actor {
        kind: ActorKind::Rule,
        name: Some(format!("the rule for {}:{}", target.host, target.port)),
    };
    if let Err(error) = proxy.hub.answer(response, by).await {
        tracing::warn!("a rule cannot answer: {error:#}");
    }
    std::future::pending().await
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

fn verdict(content: &PromptContent, answer: &Answer, by: &Actor, index: usize) -> Verdict {
    let is_allowed = match content.questions.get(index) {
        Some(request) => content.allows(request, answer),
        None => content.outcome_of(answer) == Outcome::Allowed,
    };
    match &answer.text_value {
        _ if is_allowed => Ok(()),
        _ if by.kind == ActorKind::Timer => Err("Nobody allowed this request in time.".into()),
        Some(reason) => Err(format!("The user denied this request: {reason}")),
        None => Err("The user denied this request.".into()),
    }
}
