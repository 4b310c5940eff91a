//! A burst of requests to one host is one prompt. Once that is shown, later requests make another.

use std::{collections::HashMap, sync::Arc, time::Duration};

use beckon_agents::prompts::permission;
use beckon_web::ws_types::{
    Action, Actor, ActorKind, Answer, Effect, Outcome, PromptContent, PromptOption, Question,
    Session, SessionId,
    rules::{RuleEffect, RuleKind, Scope, Terms},
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;

use super::{Proxy, Target};
use crate::actions::Surroundings;

const GATHER: Duration = Duration::from_millis(400);
/// How many requests may be held at once, for each session.
pub const MAX_HELD: usize = 64;

/// The reason, if a request may not go.
pub type Clearance = Result<(), String>;

struct Waiting {
    /// The method and path, or that it is a tunnel.
    line: String,
    passage: oneshot::Sender<Clearance>,
}

/// The requests that no prompt shows yet.
type Gathering = HashMap<(SessionId, Target), Vec<Waiting>>;

/// The requests that are still gathering, and those that a prompt holds.
#[derive(Clone, Default)]
pub struct Batches {
    gathering: Arc<Mutex<Gathering>>,
    /// Each held request keeps a clone of its session's.
    held: Arc<Mutex<HashMap<SessionId, Arc<()>>>>,
}

impl Batches {
    /// Waits for a request's passage, or gives `None` at once if too many are held. Dropping it withdraws the request.
    pub async fn hold(
        &self,
        proxy: &Proxy,
        session: &Session,
        target: &Target,
        line: String,
    ) -> Option<Clearance> {
        let place = self
            .held
            .lock()
            .entry(session.session_id.clone())
            .or_default()
            .clone();
        if Arc::strong_count(&place) - 1 > MAX_HELD {
            return None;
        }
        let (key, (passage, decided)) = (
            (session.session_id.clone(), target.clone()),
            oneshot::channel(),
        );
        let is_first = {
            let mut gathering = self.gathering.lock();
            let batch = gathering.entry(key.clone()).or_default();
            batch.push(Waiting { line, passage });
            batch.len() == 1
        };
        if is_first {
            let this = self.clone();
            let proxy = proxy.clone();
            let session = session.clone();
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
    batch.retain(|request| !request.passage.is_closed());
    let lines: Vec<_> = batch.iter().map(|request| request.line.as_str()).collect();
    let id = &session.session_id;
    let content = content(target, &lines)?;
    let mut held = proxy.hub.hold(id, content, proxy.timeout_of(id)).ok()?;
    let (answer, by) = tokio::select! {
        biased;
        answer = held.answer() => answer?,
        _ = join_all(batch.iter_mut().map(|request| request.passage.closed())) => return None,
    };
    if held.content.effect_of(&answer) == Some(Effect::AllowAlways)
        && let Err(error) = proxy.hub.add_rule(allowance(session, target), None)
    {
        tracing::error!("cannot store the rule: {error:#}");
    }
    for (index, request) in batch.into_iter().enumerate() {
        let passage = passage(&held.content, &answer, &by, index);
        // Its caller may have hung up.
        let _ = request.passage.send(passage);
    }
    Some(())
}

/// What Always Allow means.
fn allowance(session: &Session, Target { host, port }: &Target) -> Terms {
    let project = Surroundings::of(session.cwd.as_ref()).project;
    Terms {
        effect: RuleEffect::Allow,
        kind: RuleKind::Host,
        pattern: format!("{}:{port}", host.trim_end_matches('.')),
        scope: Scope::Project {
            folder: project.display().to_string(),
        },
        reason: String::new(),
    }
}

/// The prompt for these requests, if there are any.
pub fn content(Target { host, port }: &Target, lines: &[&str]) -> Option<PromptContent> {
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

/// What an answer means for one of its prompt's requests.
pub fn passage(content: &PromptContent, answer: &Answer, by: &Actor, index: usize) -> Clearance {
    let is_allowed = match content.questions.get(index) {
        Some(request) => content.allows(request, answer),
        None => content.outcome_of(answer) == Outcome::Allowed,
    };
    match &answer.text_value {
        _ if is_allowed => Ok(()),
        _ if by.kind == ActorKind::Timer => Err("Nobody allowed this request in time.".into()),
        Some(reason) if by.kind == ActorKind::Rule => Err(reason.clone()),
        Some(reason) => Err(format!("The user denied this request: {reason}")),
        None => Err("The user denied this request.".into()),
    }
}
