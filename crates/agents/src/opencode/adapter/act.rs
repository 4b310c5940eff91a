//! The calls that answer, send, stop and change a session.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use beckon_web::ws_types::{Answer, Effect, ItemId, PromptContent};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{OpenCodeAdapter, Pending};
use crate::{
    Committed, Event, Message, Prepared, RequestKey, Resolution, SendResult,
    opencode::{
        api,
        catalog::COMPACT,
        messages::ModelRef,
        prompts,
        requests::{self, Request, Verdict},
    },
    support::{may_be_command, prompts::follow_up},
};

/// After this, an answer is in doubt. Its call goes on, and says later what came of it.
const VERDICT_TIMEOUT: Duration = Duration::from_secs(6);

impl OpenCodeAdapter {
    /// The call that replies to a request. A form is dismissed by one with no body.
    fn reply_call(&self, request: &Request, body: Option<Value>) -> RequestBuilder {
        let path = request.path();
        match body {
            Some(body) => (self.api.request(Method::POST, &format!("{path}/reply"))).json(&body),
            None => self.api.request(Method::DELETE, &path),
        }
    }

    pub(super) fn prepare_reply<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        ensure!(self.is_synced, "Beckon has not reached OpenCode's server");
        let Some(request) = self.requests.get(key) else {
            return Ok(Prepared::gone(Resolution::UNKNOWN));
        };
        let body = match &request.form {
            Some(form) => prompts::filled_in(form, content, answer)?,
            None => Some(prompts::decision(content, answer)),
        };
        let call = self.reply_call(request, body);
        let session = request.session.clone();
        // Only a permission's rejection has a field for a reason.
        let reason = follow_up(content, answer).filter(|_| request.form.is_some());
        let settles_others = content.effect_of(answer) != Some(Effect::Allow);
        Ok(Prepared::new(async move {
            self.requests.begin_reply(key);
            if settles_others {
                self.requests.expect_others_to_follow(&session);
            }
            let committed = self.commit(key, call).await;
            if let Some(reason) = reason.filter(|_| committed == Committed::Taken) {
                self.backlog.push_back(Pending::Report(Box::new(reason)));
            }
            committed
        }))
    }

    async fn commit(&mut self, key: &RequestKey, call: RequestBuilder) -> Committed {
        let sender = self.sender.clone();
        let replied_key = key.clone();
        tokio::spawn(async move {
            let verdict = verdict(call).await;
            // If the adapter has gone, the next one lists what still waits.
            let _ = sender.send(Pending::Verdict(replied_key, verdict));
        });
        let Ok(verdict) = timeout(VERDICT_TIMEOUT, self.verdict_of(key)).await else {
            return Committed::InDoubt("OpenCode's server has not replied yet.".into());
        };
        let (committed, failure) = requests::committed(self.requests.judge(key, verdict));
        if let Some(delivery) = failure {
            let key = key.clone();
            let event = Box::new(Event::Delivery { key, delivery });
            self.backlog.push_front(Pending::Report(event));
        }
        committed
    }

    async fn verdict_of(&mut self, key: &RequestKey) -> Verdict {
        loop {
            match self
                .receiver
                .recv()
                .await
                .expect("the adapter has a sender")
            {
                Pending::Verdict(known, verdict) if known == *key => return verdict,
                other => self.backlog.push_back(other),
            }
        }
    }

    pub(super) async fn send_message(&mut self, message: &Message) -> Result<SendResult> {
        let message = message.with_files_named();
        let mut files = Vec::new();
        for image in &message.images {
            let uri = url::Url::from_file_path(image);
            let uri = uri.map_err(|()| anyhow!("cannot attach {}", image.display()))?;
            files.push(json!({"uri": uri.as_str()}));
        }
        let text = message.text.trim_start();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let command = word.strip_prefix('/').filter(|_| may_be_command(text));
        let (call, body) = match command {
            None => ("prompt", json!({"text": message.text, "files": files})),
            Some(name) if self.catalog.has_command(name) => (
                "command",
                json!({"name": name, "text": rest, "files": files}),
            ),
            Some(COMPACT) => (COMPACT, json!({})),
            Some(_) => anyhow::bail!(
                "OpenCode's server has no command {word}. If its terminal has, type it there."
            ),
        };
        match self.api.post(&self.path(call), body).await {
            // A command need not begin a turn. If it does, an event says so.
            Ok(_) if command.is_some() => {}
            Ok(_) => self.note_turn(true),
            Err(error) if may_have_arrived(&error) => {
                return Ok(SendResult::Unsure(format!("{error:#}")));
            }
            Err(error) => return Err(error),
        }
        Ok(SendResult::Delivered)
    }

    /// A request that is left open would stay in the terminal as a dead dialog, so each is rejected first.
    pub(super) async fn stop_turn(&mut self) -> Result<()> {
        self.requests.begin_stop();
        for request in self.requests.all() {
            let body = request
                .form
                .is_none()
                .then(|| json!({"decision": "reject"}));
            let call = self.reply_call(request, body).timeout(VERDICT_TIMEOUT);
            // Rejecting one closes the rest, so most of these come too late.
            verdict(call).await;
        }
        let path = self.path("interrupt");
        self.api.call(Method::POST, &path, None).await?;
        Ok(())
    }

    pub(super) async fn choose_agent(&mut self, mode: &str) -> Result<()> {
        let agent = self.catalog.agent_of(mode);
        let agent = agent.with_context(|| format!("this OpenCode has no agent {mode:?}"))?;
        let body = json!({"agent": agent});
        self.api.post(&self.path("agent"), body).await?;
        self.read_settings().await
    }

    pub(super) async fn choose_model(
        &mut self,
        name: Option<&str>,
        effort: Option<&str>,
    ) -> Result<()> {
        let current = self.model.as_ref().map(ModelRef::name);
        let name = name
            .or(current.as_deref())
            .context("OpenCode has no model")?;
        let known = self.catalog.model(name);
        let known = known.with_context(|| format!("OpenCode has no model {name:?}"))?;
        let has_effort = |effort: &str| known.variants.iter().any(|it| it.id == effort);
        ensure!(effort.is_none_or(has_effort), "{name} has no such effort");
        let model = ModelRef {
            variant: effort.map(str::to_owned),
            ..known.reference.clone()
        };
        let body = json!({"model": model});
        self.api.post(&self.path("model"), body).await?;
        self.read_settings().await
    }

    /// Without `files: false` OpenCode would put the files back too.
    pub(super) async fn go_back(&mut self, message: &ItemId) -> Result<()> {
        let body = json!({"messageID": message, "files": false});
        self.api.post(&self.path("revert/stage"), body).await?;
        let path = self.path("revert/commit");
        self.api.call(Method::POST, &path, None).await?;
        let from = message.clone();
        self.report.send(Event::Truncate { from });
        Ok(())
    }
}

async fn verdict(call: RequestBuilder) -> Verdict {
    match call.send().await {
        Ok(response) => match response.status() {
            status if status.is_success() => Verdict::Accepted,
            StatusCode::NOT_FOUND | StatusCode::CONFLICT => Verdict::TooLate,
            status if status.is_client_error() => Verdict::Refused(api::refusal(response).await),
            _ => Verdict::Lost,
        },
        Err(error) if error.is_connect() => {
            Verdict::Refused("OpenCode's server cannot be reached.".into())
        }
        Err(_) => Verdict::Lost,
    }
}

/// Whether a call failed with no word from the server, after a connection was made.
fn may_have_arrived(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<reqwest::Error>();
    error.is_some_and(|it| !it.is_connect())
}
